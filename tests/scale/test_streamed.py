"""Fits on shards against the same fits in memory."""

import copy
import json
import pickle

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import shop
from shop_shards import SHARD_SIZE, assert_same_fit, in_memory, model, noisy_corpus, shards_of
from typer.testing import CliRunner

import topyro
from topyro import limits, streaming
from topyro.cli import app
from topyro.corpus import archives, mapped
from topyro.inference.sharded import disk, steps
from topyro.report import content
from topyro.report.sampling import within_memory


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return shards_of(noisy_corpus(), tmp_path_factory.mktemp("shards"))


@pytest.mark.parametrize("name", ["lda", "cete", "kge-lda-b", "joint"])
def test_a_streamed_fit_equals_the_fit_in_memory(name, shards, monkeypatch):
    monkeypatch.setattr(disk, "EXCHANGE_BYTES", 2 * SHARD_SIZE * 3 * 4)  # two shards at a time
    streamed = model(name).fit(shards)
    assert_same_fit(streamed, in_memory(name))
    assert mapped.is_mapped(streamed.doc_topic_)
    counts = dict(streamed.summary_["counts"])
    assert (counts.pop("shards"), counts.pop("sampled_documents")) == (3, shop.N_DOCS)
    assert counts == in_memory(name).summary_["counts"]


def test_the_memberships_step_is_halved_as_in_memory(tmp_path, monkeypatch):
    """Where everyone wants to differ from their neighbours, a full step overshoots."""
    tried, gain = [], steps.gain
    monkeypatch.setattr(steps, "gain", lambda *given: tried.append(given[0].given) or gain(*given))
    rates = np.array([1e-3, 3, 3, 1e-3, 3, 1e-3])
    cete = model("cete", init="random", priors={"block_rates": rates})
    corpus = noisy_corpus()
    expected = cete.fit(corpus).elbo_
    np.testing.assert_allclose(cete.fit(shards_of(corpus, tmp_path)).elbo_, expected, rtol=1e-5)
    assert min(tried) < 1


@pytest.mark.parametrize("name", ["cete", "kge-lda-b", "joint"])
def test_a_start_from_a_sample_finds_the_themes(name, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "SAMPLE_DOCUMENTS", SHARD_SIZE)
    fitted = model(name).fit(shards_of(shop.corpus(), tmp_path))
    topics = np.array([shop.topic_of(fitted, theme[0]) for theme in shop.THEMES])
    rows = np.flatnonzero(~fitted.empty_documents_)
    assert sorted(topics) == [0, 1, 2] and fitted.ids_ == shop.IDS
    np.testing.assert_array_equal(fitted.doc_topic_[rows].argmax(axis=1), topics[rows % 3])
    assert np.all(np.diff(fitted.elbo_) > -1e-3)
    if name != "kge-lda-b":  # only its links say where this document belongs
        assert fitted.doc_topic_[shop.LINKED_EMPTY].argmax() == topics[0]


def test_mapped_results_are_saved_reported_and_continued(shards, tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_BYTES", 100)
    monkeypatch.setattr(archives, "LARGEST_LOADED", 800)
    monkeypatch.setattr(content, "MAX_DOCUMENTS", 10)
    fitted = model("cete").fit(shards)
    fitted.save(tmp_path / "model.npz")
    loaded = topyro.load(tmp_path / "model.npz")
    assert mapped.is_mapped(loaded.doc_topic_)
    np.testing.assert_array_equal(loaded.doc_topic_, fitted.doc_topic_)
    pd.testing.assert_frame_equal(loaded.topics(), in_memory("cete").topics(), atol=1e-4)

    part = within_memory(fitted._fitted())
    rows = [shop.IDS.index(name) for name in part.ids]
    assert len(rows) < 40 and "random sample" in part.summary["warnings"][-1]
    assert set(fitted.top_documents(0, content.N_TOP_DOCUMENTS)["id"]) <= set(part.ids)
    assert part.texts == [shards.texts[row] for row in rows]
    np.testing.assert_array_equal(part.doc_topic, fitted.doc_topic_[rows])

    loaded.set_params(warm_start=True).fit(shards)
    assert loaded.elbo_[0] == pytest.approx(fitted.elbo_[-1], rel=1e-6)


def test_what_cannot_be_streamed_is_refused(shards, monkeypatch):
    with pytest.raises(ValueError, match="'cavi', not by 'gibbs'"):
        model("lda", inference="gibbs").fit(shards)
    with pytest.raises(ValueError, match="'alpha' has none"):
        model("lda", priors={"alpha": dist.Gamma(2.0, 2.0)}).fit(shards)
    with pytest.raises(ValueError, match="Only fit and transform"):
        in_memory("lda").perplexity(shards)
    monkeypatch.setattr(limits, "available_bytes", lambda: 1000)
    with pytest.raises(MemoryError, match="--shards FOLDER"):
        model("lda").fit(shop.corpus())


def test_the_command_streams_a_fit_and_a_transform(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    corpus = noisy_corpus()
    pd.DataFrame({"id": corpus.ids, "text": corpus.texts}).to_csv("docs.csv", index=False)
    options = "--topics", 3, "--max-iter", 4, "--checkpoint", "out/kept.npz", "--out", "out"
    run("fit", "docs.csv", "--shards", "shards", "--shard-size", SHARD_SIZE, *options)
    table = pd.read_csv("out/doc_topics.csv", dtype={"id": str}, index_col="id")
    expected = topyro.LDA(3, max_iter=4).fit(corpus)
    assert list(table.index) == shop.IDS
    np.testing.assert_allclose(table, expected.doc_topic_, atol=1e-4)
    assert "checkpoint" not in json.loads((tmp_path / "out/summary.json").read_text())["settings"]
    with pytest.raises(ValueError, match="--min-df cannot apply"):
        run("fit", "shards", "--min-df", 2, *options)

    monkeypatch.setattr("topyro.corpus.sharding.SHARD_SIZE", 25)
    run("transform", "out", "docs.csv", "--out", "new.csv")
    new = expected.transform(corpus)
    np.testing.assert_allclose(pd.read_csv("new.csv", index_col="id"), new, atol=1e-4)
    np.testing.assert_allclose(expected.transform(topyro.Shards("shards")), new, atol=1e-6)


def test_a_streamed_fit_can_be_pickled_and_resumed_by_the_command(shards, tmp_path):
    fitted = pickle.loads(pickle.dumps(model("lda").fit(shards)))
    assert list(fitted._fitted().texts) == list(noisy_corpus().texts)
    fitted.save(tmp_path / "lda.npz")
    options = "--resume", str(tmp_path / "lda.npz"), "--out", str(tmp_path), "--max-iter", "2"
    result = CliRunner().invoke(app, ["fit", str(shards.folder), *options], catch_exceptions=False)
    assert "Continuing lda" in result.output


def test_a_streamed_fit_goes_on_under_a_prior_of_another_family(shards):
    settings = {"warm_start": True, "priors": {"block_rates": dist.Gamma(1.0, 1.0)}}
    streamed, whole = (
        copy.copy(in_memory("cete")).set_params(**settings).fit(X) for X in (shards, noisy_corpus())
    )
    np.testing.assert_allclose(streamed.elbo_, whole.elbo_, rtol=1e-5)
