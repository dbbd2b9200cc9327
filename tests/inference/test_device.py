"""The back end for GPUs, run on the CPU: it agrees with Numba, and keeps its tables to itself."""

from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import shop
import transfers
from numpy.testing import assert_allclose

import topyro
from topyro.inference import device, engines, pointer_blocks
from topyro.inference.kernel import SparseCounts, Weights
from topyro.inference.pointers import editable, pair_offsets, pointer_pass

# With how many numbers an iteration may send: `advance` for each pointer pass, a scale and a rate
# for each natural step, and for gradient SVI the order of the batches and a zero to pad with.
FITS = [
    *((name, "cavi", 0) for name in ("lda", "kge-lda-a", "cete", "joint")),
    ("kge-lda-b", "cavi", 1),
    ("kge-lda-b", "natural-svi", 5 + 2 * 2),
    ("kge-lda-b", "svi", 1 + 2),
]


@pytest.fixture(autouse=True)
def numba_unless_asked(monkeypatch):
    monkeypatch.delenv(device.VARIABLE, raising=False)


def test_the_recorder_sees_each_way_of_moving_an_array(capfd):
    double = jax.jit(lambda x: 2 * x)
    arrays = [double(np.ones(size)) for size in (3, 4, 5, 6)]
    with transfers.recorded(capfd) as moved:
        np.asarray(arrays[0]), np.isfinite(arrays[1]), arrays[2].tolist(), double(arrays[3])
        double(np.ones(3)), jax.device_put(np.ones((2, 4)))
    assert moved == transfers.Transfers(n_sent=2, fetched=[3, 4, 5])


@pytest.mark.parametrize(("name", "engine", "n_sent"), FITS)
def test_a_fit_agrees_with_numba_and_moves_only_scalars(name, engine, n_sent, monkeypatch, capfd):
    def fit():
        settings = {"inference": engine, "batch_size": 30, "max_iter": 5, "tol": 0}
        model = topyro.Joint(3, **settings) if name == "joint" else shop.model(name, **settings)
        return model.fit(shop.corpus())

    def watched(steps, *arguments):
        assert jax.config.jax_default_matmul_precision == "highest"
        taken = list(islice(steps, 3))  # these send the corpus, and compile
        with transfers.recorded(capfd) as moved:
            taken += islice(steps, 2)
        assert set(moved.fetched) == {1}
        assert moved.n_sent == 2 * n_sent
        return run(iter(taken), *arguments)

    with jax.default_matmul_precision("highest"):  # so that the two fits share compiled code
        expected, run = fit(), engines.run
    monkeypatch.setenv(device.VARIABLE, "jax")
    monkeypatch.setattr(engines, "run", watched)
    found = fit()
    assert_allclose(found.elbo_, expected.elbo_, rtol=1e-5)
    assert_allclose(found.doc_topic_, expected.doc_topic_, atol=1e-4)
    assert_allclose(found.topic_word_, expected.topic_word_, atol=1e-4)
    assert found.summary_["device"] == "cpu"
    assert jax.config.jax_default_matmul_precision is None


@pytest.mark.parametrize("advance", [True, False])
@pytest.mark.parametrize("hold", [editable, np.array])
def test_pointers_in_blocks_equal_numbas(advance, hold, monkeypatch):
    """Three shapes, several groups of one, and documents without mentions or without words."""
    rng = np.random.default_rng(0)
    shares = [[0.1, 0.2, 0.9, 0, 0.2, 0.3, 0.9], [0.1, 0, 0.2, 0, 0.3, 0.1, 1]]
    words, mentions = rng.integers(1, 4, (2, 7, 50)) * (np.c_[*shares] > rng.random((2, 7, 50)).T).T
    logs = [rng.normal(-20, 3, (rows, 5)) for rows in (7, 50, 50)]
    monkeypatch.setattr(pointer_blocks, "PAIRS_AT_ONCE", 3 * 32 * 32)

    def run():
        matrices = SparseCounts(words), SparseCounts(mentions)
        offsets = pair_offsets(*(matrix.by_doc for matrix in matrices))
        pointers = hold(np.random.default_rng(1).exponential(size=offsets[-1]))
        weights = tuple(map(jax.jit(Weights.from_logs), logs[:2]))
        counts, by_entity = pointer_pass(*matrices, weights, logs[2], pointers, offsets, advance)
        return *counts, by_entity, np.asarray(pointers)

    with jax.enable_x64():
        expected = run()
        monkeypatch.setenv(device.VARIABLE, "jax")
        for found, wanted in zip(run(), expected, strict=True):
            assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)


def test_too_many_pointers_for_32_bits_are_refused():
    with pytest.raises(ValueError, match="Fit on shards"):
        pointer_blocks.DevicePointers(np.broadcast_to(np.float32(1), 2**30))


def test_the_devices_sum_keeps_what_float32_would_lose(monkeypatch):
    monkeypatch.setenv(device.VARIABLE, "jax")
    assert device.wide_sum(jnp.array([2.0**30, 0.25])) == 2**30 + 0.25


def test_a_precision_that_the_user_chose_is_kept(monkeypatch):
    monkeypatch.setenv(device.VARIABLE, "jax")
    with jax.default_matmul_precision("tensorfloat32"), device.full_precision():
        assert jax.config.jax_default_matmul_precision == "tensorfloat32"


def test_an_unknown_back_end_is_refused(monkeypatch):
    monkeypatch.setenv(device.VARIABLE, "cuda")
    with pytest.raises(ValueError, match="TOPYRO_BACKEND must be 'jax' or unset"):
        device.passes_in_jax()
