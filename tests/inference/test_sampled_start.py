"""The start of a fit with many topics or short documents."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import topyro
from topyro.evaluation import match_topics
from topyro.inference import sampled_start
from topyro.inference.assemble import Spec, assemble
from topyro.inference.gibbs_chain import unroll
from topyro.inference.kernel import SparseCounts
from topyro.inference.problem import Counts


def planted(n_topics=5, alpha=0.2):
    """Each topic has 11 words of its own."""
    rng = np.random.default_rng(0)
    mixtures = rng.dirichlet(np.full(n_topics, alpha), 401)
    return mixtures, rng.multinomial(60, np.repeat(mixtures, 11, axis=1) / 11)


def sample(counts, labels):
    tokens = unroll(sparse.csr_array(counts))
    return sampled_start.sample(tokens, labels, counts.shape[1], 5, np.random.default_rng(0))


def test_sweeps_keep_every_token_and_sort_out_the_words_that_clusters_mix():
    mixtures, counts = planted()
    by_doc, by_word = sample(counts, mixtures.argmax(1))
    assert_array_equal(by_doc.sum(1), counts.sum(1))
    assert_array_equal(by_word.sum(1), counts.sum(0))
    assert_array_equal(by_doc.sum(0), by_word.sum(0))
    assert adjusted_rand_score(by_word.argmax(1), np.arange(55) // 11) == 1
    assert by_word.max(1).sum() > 0.97 * counts.sum()  # the clusters alone give about 0.7


def test_the_number_of_threads_changes_nothing(monkeypatch):
    counts, results = np.tile(planted()[1], (5, 1)), []
    for n_threads in (1, 4):
        monkeypatch.setattr(sampled_start, "n_threads", lambda n=n_threads: n)
        results.append(np.vstack(sample(counts, np.arange(len(counts)) % 5)))
    assert_array_equal(*results)


def test_huge_counts_empty_documents_and_more_topics_than_documents():
    counts, rng = np.array([[10**9, 1, 0], [0, 0, 0], [2, 0, 0]]), np.random.default_rng(0)
    found = sampled_start.sampled_counts(SparseCounts(counts), np.eye(3), 201, rng)
    assert_allclose(found.docs.sum(1), counts.sum(1), rtol=1e-5)
    assert_allclose(found.words.sum(1), counts.sum(0), rtol=1e-5)


@pytest.mark.parametrize("alpha", [0.03, 0.1])
def test_a_learned_alpha_starts_near_the_truth_and_a_given_one_stays(alpha):
    by_doc = planted(30, alpha)[1].reshape(-1, 30, 11).sum(2)
    learned, given = (
        sampled_start.fitted_alpha(assemble(Spec(30, 9, priors), 401, None), Counts(by_doc, None))
        for priors in ({}, {"alpha": 0.5})
    )
    assert learned["alpha.value"].mean() == pytest.approx(alpha, rel=0.15)
    assert given == {}


def test_the_themes_of_titles_are_found():
    rng = np.random.default_rng(0)
    themes = rng.dirichlet(np.full(600, 0.02), 30)
    titles = rng.multinomial(5, themes[rng.integers(30, size=6000)])
    assert sampled_start.needs_sweeps(SparseCounts(titles), 30)
    assert not sampled_start.needs_sweeps(SparseCounts(10 * titles), 30)
    model = topyro.LDA(30).fit(sparse.csr_array(titles))
    assert np.median(match_topics(themes, model.topic_word_)[1]) < 0.2
