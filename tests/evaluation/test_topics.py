from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.evaluation import match_topics, top_words, topic_diversity


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 15))
def test_top_words_are_the_head_of_a_stable_sort(weights, n):
    vocabulary = [f"w{i}" for i in range(len(weights))]
    order = sorted(range(len(weights)), key=lambda i: -weights[i])
    assert top_words([weights], vocabulary, n) == [[vocabulary[i] for i in order[:n]]]


def test_diversity_is_the_share_of_distinct_words():
    assert topic_diversity([["a", "b"], ["b", "c"]]) == 0.75


@given(st.integers(0, 1000), st.integers(4, 5))
def test_matching_is_the_best_of_all_assignments(seed, n_topics_b):
    rng = np.random.default_rng(seed)
    a, b = rng.dirichlet(np.ones(6), 4), rng.dirichlet(np.ones(6), n_topics_b)

    def hellinger(order):
        return np.linalg.norm(np.sqrt(a) - np.sqrt(b[list(order)]), axis=1) / np.sqrt(2)

    best = min(permutations(range(n_topics_b), 4), key=lambda order: hellinger(order).sum())
    permutation, distances = match_topics(a, b)
    assert tuple(permutation) == best
    np.testing.assert_allclose(distances, hellinger(best))


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="topics × words"):
        top_words(np.ones((3, 2)), ["a", "b", "c"])
    with pytest.raises(ValueError, match="list of words for each topic"):
        topic_diversity(["cat", "dog"])
    with pytest.raises(ValueError, match="same words"):
        match_topics(np.ones((2, 3)), np.ones((2, 4)))
