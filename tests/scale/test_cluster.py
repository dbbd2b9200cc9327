"""Fits on a real cluster of worker processes, on the loopback interface."""

import json
import os
import pickle
import signal

import pytest
from shop_shards import assert_same_fit, in_memory, model, noisy_corpus, shards_of
from sklearn.base import clone

import topyro
from topyro import placement
from topyro.inference import checkpoints
from topyro.inference.sharded import ShardedProblem

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["env"] = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_single_process_fit(client, tmp_path, monkeypatch):
    name = "kge-lda-b"
    monkeypatch.setattr(placement, "FEWEST_SHARDS", 3)
    fitted = clone(model(name, client=client)).fit(noisy_corpus())
    assert_same_fit(fitted, in_memory(name))
    assert fitted.client is client and pickle.loads(pickle.dumps(fitted)).client is None
    fitted.save(tmp_path / "model.npz")
    assert topyro.load(tmp_path / "model.npz").client is None
    assert "client" not in json.dumps(fitted.summary_).lower()


def test_killing_a_worker_loses_nothing(client, tmp_path, monkeypatch):
    maximise, homes = ShardedProblem.maximise, []

    def maximise_after_a_kill(problem, *arguments):
        homes.append(set(problem.place._homes))
        if len(homes) == 3:
            os.kill(client.run(os.getpid)[min(homes[0])], signal.SIGKILL)
        return maximise(problem, *arguments)

    monkeypatch.setattr(checkpoints, "SPACING", 0)
    monkeypatch.setattr(ShardedProblem, "maximise", maximise_after_a_kill)
    with pytest.warns(UserWarning, match="goes on from its checkpoint"):
        fitted = model("joint", client=client).fit(shards_of(noisy_corpus(), tmp_path))
    assert_same_fit(fitted, in_memory("joint"))
    assert len(homes[0]) == 2 and min(homes[0]) not in homes[-1]
    assert len(homes) == 6  # five updates, of which one was begun twice
