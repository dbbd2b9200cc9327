"""The sparse pass on both back ends, and the pointer pass in float32."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from topyro.inference.kernel import SparseCounts, Weights, expected_counts
from topyro.inference.pointers import pair_offsets, pointer_pass

weights = jax.jit(Weights.from_logs)


def draw(seed, density=0.5):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, (9, 13)) * (rng.random((9, 13)) < density)
    counts[0, 0] = 1
    return counts, *(rng.normal(-50, 4, (rows, 11)) for rows in counts.shape)


@pytest.mark.parametrize("backend", ["", "jax"], ids=["numba", "jax"])
@pytest.mark.parametrize(("wide", "error"), [(True, 1e-11), (False, 1e-4)])
@given(seed=st.integers(0, 10**6), density=st.floats(0, 1))
def test_both_back_ends_give_the_dense_result(backend, wide, error, seed, density):
    counts, docs, items = draw(seed, density)
    logs = docs[:, None] + items
    shares = counts[..., None] * softmax(logs, -1)
    with jax.enable_x64(wide), pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPYRO_BACKEND", backend)
        got = expected_counts(SparseCounts(counts), weights(docs), weights(items))
    assert_allclose(got.by_doc, shares.sum(1), atol=error)
    assert_allclose(got.by_item, shares.sum(0), atol=error)
    assert_allclose(got.log_normaliser, np.sum(counts * logsumexp(logs, -1)), rtol=error / 100)


def test_the_normalisers_gradient_is_the_expected_counts():
    counts, docs, items = draw(0)
    with jax.enable_x64():
        matrix = SparseCounts(counts)

        def run(docs, items):
            return expected_counts(matrix, weights(docs), weights(items))

        slopes = jax.jit(jax.grad(lambda *logs: run(*logs).log_normaliser, (0, 1)))(docs, items)
        expected = run(docs, items)
    assert_allclose(slopes[0], expected.by_doc, atol=1e-10)
    assert_allclose(slopes[1], expected.by_item, atol=1e-10)


def test_the_pointer_pass_in_float32_follows_float64():
    (counts, docs, items), (mentions, _, entities) = draw(1), draw(2)

    def run(kind):
        with jax.enable_x64(kind is np.float64):
            matrices = SparseCounts(counts), SparseCounts(mentions)
            offsets = pair_offsets(*(matrix.by_doc for matrix in matrices))
            pointers = np.random.default_rng(0).exponential(size=offsets[-1]).astype(kind)
            tables = (weights(docs), weights(items)), entities.astype(kind)
            words, by_entity = pointer_pass(*matrices, *tables, pointers, offsets, True)
            return *words, by_entity, pointers

    for narrow, wide in zip(run(np.float32), run(np.float64), strict=True):
        assert_allclose(narrow, wide, rtol=1e-6, atol=3e-4)
