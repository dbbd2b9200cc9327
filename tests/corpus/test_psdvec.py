from itertools import permutations

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from topyro.corpus import Corpus, psdvec
from topyro.corpus.psdvec import (
    document_cooccurrences,
    fit_core,
    regress_on_core,
    smoothed_pmi,
    window_cooccurrences,
)


def planted(n_docs=300, n_topics=5, n_words=30, length=20):
    rng = np.random.default_rng(0)
    return Corpus.from_texts(
        " ".join(f"t{row % n_topics}w{word}" for word in rng.integers(n_words, size=length))
        for row in range(n_docs)
    )


def test_cooccurrences_agree_with_enumerating_pairs():
    texts = ["aa the bb aa cc dd aa", "", "dd", "cc bb"]
    corpus, order = Corpus.from_texts(texts), np.array([0, 2, 1, 3])
    windows, documents = np.zeros((2, 4, 4))
    for text in texts:
        ranks = [["aa", "cc", "bb", "dd"].index(word) for word in text.split() if word != "the"]
        for i, j in permutations(range(len(ranks)), 2):
            windows[ranks[i], ranks[j]] += abs(i - j) <= 2
            documents[ranks[i], ranks[j]] += 1 / (len(ranks) - 1)
    pairs = window_cooccurrences(corpus, order, n_core=3, window=2)
    np.testing.assert_array_equal(np.vstack([pairs.block(0, 1), pairs.block(1, 4)]), windows[:, :3])
    np.testing.assert_array_equal(pairs.totals, windows.sum(axis=1))
    pairs = document_cooccurrences(corpus.counts[:, order], n_core=3)
    weighted = ~np.eye(4, 3, dtype=bool)
    np.testing.assert_allclose(pairs.block(0, 4)[weighted], documents[:, :3][weighted], rtol=1e-6)
    np.testing.assert_allclose(pairs.totals, documents.sum(axis=1))


def test_smoothed_pmi_by_hand():
    pmi, weights = smoothed_pmi(np.array([[6, 2, 0]]), np.array([6.0, 8.0, 2.0]), 1, 0.1)
    np.testing.assert_allclose(pmi[0, [0, 2]], np.log([0.9 * 2 + 0.1, 0.1]), rtol=1e-6)
    np.testing.assert_allclose(weights[0] ** 2, [1.9 * 3 / 16, 0, 0.1 / 16], rtol=1e-6)


def test_with_equal_weights_the_core_is_the_positive_part_of_the_spectrum():
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((60, 60)))[0]
    spectrum = np.r_[9, 6, 4, -50, -20, rng.uniform(-1, 1, 55)]
    vectors = fit_core((axes * spectrum) @ axes.T, np.ones((60, 60)), 3, 15, rng)
    expected = (axes[:, :3] * spectrum[:3]) @ axes[:, :3].T
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=1e-3)


def test_the_core_ignores_entries_without_weight():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((60, 3))
    hidden = np.triu(rng.random((60, 60)) < 0.2)
    hidden |= hidden.T
    vectors = fit_core(np.where(hidden, 99, truth @ truth.T), 1.0 - hidden, 3, 60, rng)
    np.testing.assert_allclose(vectors @ vectors.T, truth @ truth.T, atol=1e-3)


def test_regression_solves_each_words_normal_equations():
    rng = np.random.default_rng(0)
    core, pmi = rng.standard_normal((200, 20)), rng.standard_normal((7, 200))
    weights = np.outer(rng.random(7), rng.random(200)) * rng.uniform(1, 3, (7, 200))
    expected = [
        np.linalg.solve(core.T @ (w[:, None] * core) + 0.5 * np.eye(20), core.T @ (w * g))
        for w, g in zip(weights, pmi, strict=True)
    ]
    np.testing.assert_allclose(regress_on_core(pmi, weights, core, 0.5), expected, atol=1e-3)


@pytest.mark.parametrize("from_counts", [False, True])
def test_neighbours_share_a_planted_topic_inside_and_outside_the_core(from_counts):
    corpus = planted()
    if from_counts:
        corpus = Corpus.from_counts(corpus.counts, corpus.vocabulary)
    vectors = psdvec(corpus, dim=10, core_size=60)
    assert vectors.labels == corpus.vocabulary
    unit = vectors.values / np.linalg.norm(vectors.values, axis=1, keepdims=True)
    topics = np.array([word[1] for word in vectors.labels])
    assert np.all(topics[np.argsort(-unit @ unit.T)[:, :10]] == topics[:, None])


def test_one_seed_gives_one_result_for_any_thread_count():
    corpus = planted(n_words=250)
    with threadpool_limits(1):
        alone = psdvec(corpus, dim=20, core_size=600).values
    with threadpool_limits(3):
        np.testing.assert_array_equal(psdvec(corpus, dim=20, core_size=600).values, alone)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("texts", [["aa"], ["aa bb"], ["aa", "", "bb"], ["aa bb", "cc dd", "ee"]])
def test_tiny_corpora_get_few_finite_dimensions(texts):
    corpus = Corpus.from_texts(texts)
    for values in (psdvec(corpus).values, psdvec(Corpus.from_counts(corpus.counts)).values):
        assert len(values) == len(corpus.vocabulary) and 1 <= values.shape[1] <= 2
        assert np.isfinite(values).all()
