import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import optimize, sparse, special

from topyro.evaluation import completion_perplexity, completion_split, fold_in, perplexity


@given(arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 6)))
def test_the_halves_are_equal_and_sum_to_the_document(counts):
    matrix = sparse.csr_matrix(counts)
    observed, held_out = (half.toarray() for half in completion_split(matrix, 0))
    assert (observed >= 0).all()
    np.testing.assert_array_equal(observed + held_out, counts)
    np.testing.assert_array_equal(held_out.sum(axis=1), counts.sum(axis=1) // 2)
    np.testing.assert_array_equal(completion_split(counts, 0)[1].toarray(), held_out)
    np.testing.assert_array_equal(matrix.toarray(), counts)


def test_every_token_is_equally_likely_to_be_held_out():
    _, held_out = completion_split(np.tile([1, 4, 2, 1], (4000, 1)), 0)
    np.testing.assert_allclose(held_out.mean(axis=0), [0.5, 2, 1, 0.5], atol=0.04)


def test_perplexity_is_the_dense_formula():
    rng = np.random.default_rng(0)
    doc_topic, topic_word = rng.dirichlet(np.ones(3), 5), rng.dirichlet(np.ones(7), 3)
    counts = rng.poisson(1, (5, 7))
    expected = np.exp(-(counts * np.log(doc_topic @ topic_word)).sum() / counts.sum())
    assert perplexity(doc_topic, topic_word, counts) == pytest.approx(expected)
    assert perplexity(9 * doc_topic, 4 * topic_word, counts) == pytest.approx(expected)


def test_an_impossible_word_makes_perplexity_infinite():
    assert completion_perplexity([[1, 0]], 1, [[2, 6]]) == np.inf


def test_fold_in_finds_the_maximum_that_an_optimiser_finds():
    topic_word = np.random.default_rng(0).dirichlet(np.ones(6), 3)
    alpha, counts = np.array([0.3, 1, 2]), np.array([4, 0, 1, 7, 0, 2])

    def loss(logits):
        mixture = special.softmax(logits)
        return -alpha @ np.log(mixture) - counts @ np.log(mixture @ topic_word)

    best = special.softmax(optimize.minimize(loss, np.zeros(3)).x)
    mixtures = fold_in(topic_word, alpha, [counts, 0 * counts])
    np.testing.assert_allclose(mixtures, [best, alpha / alpha.sum()], atol=1e-4)


def test_true_topics_beat_blurred_ones_but_never_the_true_mixtures():
    rng = np.random.default_rng(0)
    topic_word, doc_topic = rng.dirichlet(np.full(60, 0.1), 8), rng.dirichlet(np.full(8, 0.3), 500)
    counts = rng.multinomial(20, doc_topic @ topic_word)
    oracle = perplexity(doc_topic, topic_word, completion_split(counts, 0)[1])
    score = completion_perplexity(topic_word, 0.3, counts, 0)
    assert oracle < score < completion_perplexity(topic_word + 0.01, 0.3, counts, 0)
    assert completion_perplexity(np.ones((8, 60)), 0.3, counts, 0) == pytest.approx(60)


@pytest.mark.parametrize(
    ("topic_word", "alpha", "counts", "cause"),
    [
        ([[1, 1]], 1, [[1, 2, 3]], "model's vocabulary"),
        ([[1, 1]], [1, 1], [[1, 2]], "alpha"),
        ([[1, 1]], 0, [[1, 2]], "alpha"),
        ([[1, np.nan]], 1, [[1, 2]], "finite"),
        ([[1, 1]], 1, [[0.5, 2]], "whole-number"),
        ([[1, 1]], 1, [[-1, 2]], "non-negative"),
        ([[1, 1]], 1, [[1, 0]], "two words"),
    ],
)
def test_bad_input_is_named(topic_word, alpha, counts, cause):
    with pytest.raises(ValueError, match=cause):
        completion_perplexity(topic_word, alpha, counts)
