"""Each score against its paper's formula, written out with loops and full matrices."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.kg import METHODS
from topyro.kg.scores import score_all


def transe(h, r, t):
    return -sum((h[i] + r[i] - t[i]) ** 2 for i in range(len(h))) / 2


def transh(h, relation, t):
    r, w = relation
    plane = np.eye(len(h)) - np.outer(w, w) / (w @ w)
    return transe(plane @ h, plane @ r, plane @ t)


def transr(h, relation, t):
    r, matrix = relation
    return transe(matrix.T @ h, r, matrix.T @ t)


def distmult(h, r, t):
    return h @ np.diag(r) @ t


def hole(h, r, t):
    d = len(h)
    correlation = [sum(h[i] * t[(i + k) % d] for i in range(d)) for k in range(d)]
    return r @ correlation / np.sqrt(d)


def analogy(h, r, t):
    matrix, n_blocks = np.diag(r), len(h) // 4
    for i in range(n_blocks):
        x, y, block = r[i], r[n_blocks + i], [i, n_blocks + i]
        matrix[np.ix_(block, block)] = [[x, y], [-y, x]]
    return h @ matrix @ t


NAIVE = {f.__name__: f for f in (transe, transh, transr, distmult, hole, analogy)}
NAIVE["ptranse"] = transe
batched = jax.jit(score_all, static_argnums=0)


@pytest.mark.parametrize("name", METHODS)
@given(seed=st.integers(0, 2**32), dim=st.sampled_from([8, 9]))
def test_batched_score_equals_the_naive_formula(name, seed, dim):
    rng, method = np.random.default_rng(seed), METHODS[name]
    heads, tails = rng.normal(size=(2, dim)), rng.normal(size=(3, dim))
    shapes = method.relations(rng, (1, dim))
    relation = jax.tree.map(lambda table: rng.normal(size=table.shape[1:]), shapes)
    expected = [[NAIVE[name](head, relation, tail) for tail in tails] for head in heads]
    found = batched(method.score, heads, relation, tails)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
