"""CeTe's experiments: their tables, peers, case study and map, without a fit of our own models."""

import numpy as np
import pandas as pd
import pytest
import shop
import typer
from typer.testing import CliRunner

from topyro import Corpus
from topyro.experiments import network_cases, network_grid, network_map, network_peers, networks
from topyro.experiments.datasets import Dataset

LABELS = np.array([str(row % 3) for row in range(shop.N_DOCS)], dtype=object)


def test_table_2_sets_our_figures_beside_the_papers(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path))
    data = Dataset(shop.corpus(), LABELS, None)
    monkeypatch.setattr(network_grid, "dataset", lambda network, quick: (data, 3))
    monkeypatch.setitem(network_grid.ABLATIONS, "CeTe", network_grid.k_means)
    monkeypatch.setattr(networks, "METHODS", ["CeTe", "LSA"])
    app = typer.Typer()
    app.command()(networks.table_2)
    options = ["hep-small", "--seeds", "1", "--workers", "1", "--out", str(tmp_path)]
    result = CliRunner().invoke(app, options, catch_exceptions=False)

    assert "[0.654]" in result.stdout and "DBLP" not in result.stdout
    recall = pd.read_csv(tmp_path / "cete-recall.csv", index_col="method")
    assert recall["mean"].min() > 0.9
    assert recall["published"].dropna().to_dict() == {"CeTe": 0.650}
    assert list(pd.read_csv(tmp_path / "cete-f1-of-square-roots.csv")["method"]) == ["CeTe"]


def test_only_two_hops_place_a_document_without_words():
    hops, plain = (
        network_grid.METHODS[name](shop.corpus(), 3, 0) for name in ("LSA, two hops", "LSA")
    )
    assert hops[shop.LINKED_EMPTY] @ hops[0] > 0.9
    assert np.linalg.norm(plain[shop.LINKED_EMPTY]) < 1e-3


def test_peers_get_our_tokens_in_their_order():
    corpus = Corpus.from_texts(["plum the apple plum", "", "apple unique plum"], min_df=2)
    assert network_peers.word_lists(corpus) == [["plum", "apple", "plum"], [], ["apple", "plum"]]


@pytest.mark.parametrize(("method", "library"), [("RTM", "topica"), ("Doc2Vec", "gensim")])
def test_a_peer_gives_a_row_for_each_document_and_repeats_itself(method, library):
    pytest.importorskip(library)
    first, again, other = (network_grid.METHODS[method](shop.corpus(), 3, s) for s in (0, 0, 1))
    assert first.shape == (shop.N_DOCS, 3) and np.isfinite(first).all()
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_case_study_credits_the_model_that_was_right(monkeypatch):
    monkeypatch.setattr(network_cases, "TEST_SHARE", 0.3)
    theme, labels = np.arange(shop.N_DOCS) % 3, LABELS.copy()
    labels[:10] = None
    data, telling, blind = Dataset(shop.corpus(), labels, None), np.eye(3)[theme], np.ones((60, 1))
    cases = network_cases.judge(data, blind, telling, theme, seed=0)
    missed = cases[cases["TopicVec"] != cases["label"]]
    assert len(cases) == 15 and cases.index.min() >= 10 and len(missed) > 5

    counts = network_cases.tally(cases)
    assert counts["only CeTe right"] == len(missed) and counts["only TopicVec right"] == 0
    assert counts["only CeTe right, label leads its community"] == len(missed)
    for label, text in zip(cases["label"], cases["its labels"], strict=True):
        n_train = np.sum(labels == label) - np.sum(cases["label"] == label)
        assert text == f"{label}: 100% of {n_train}"
    swapped = network_cases.tally(network_cases.judge(data, telling, blind, theme, seed=0))
    assert swapped["only TopicVec right"] == len(missed)


def test_close_groups_are_distinct_and_skip_unused_topics():
    rng = np.random.default_rng(0)
    centres = np.eye(4) - 0.25
    used = np.repeat(centres[:3], 5, axis=0) + 0.05 * rng.normal(size=(15, 4))
    vectors = np.vstack([used, np.tile(centres[3], (15, 1))])
    groups = network_map.close_groups(np.corrcoef(vectors), np.repeat([1.0, 0.0], 15))
    assert sorted(map(sorted, groups)) == np.arange(15).reshape(3, 5).tolist()
