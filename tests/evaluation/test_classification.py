import numpy as np
import pytest

from topyro.evaluation import network_scores, split_accuracy


def test_accuracy_is_scored_on_the_labelled_test_documents_only():
    doc_topic = np.eye(2)[[0, 1] * 10 + [0, 0, 1, 1, 1]]
    labels = ["a", "b"] * 10 + ["a", "b", "b", "b", None]
    assert split_accuracy(doc_topic, labels, np.arange(25) < 20) == 0.75


def test_network_scores_are_macro_averages_without_unlabelled_documents():
    # "c" looks like the commoner "a", so a split has 8 right "a", 4 right "b" and 2 lost "c".
    doc_topic = np.eye(2)[[0] * 40 + [1] * 20 + [0] * 10 + [1] * 99]
    labels = ["a"] * 40 + ["b"] * 20 + ["c"] * 10 + [None] * 90 + [np.nan] * 9
    expected = ((0.8 + 1) / 3, 2 / 3, (16 / 18 + 1) / 3)
    assert network_scores(doc_topic, labels) == pytest.approx(expected)


def test_sqrt_scores_the_square_roots():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=150)
    doc_topic = np.array([rng.dirichlet(0.3 + 0.4 * np.eye(5)[label]) for label in labels])
    rooted = network_scores(doc_topic, labels, sqrt=True)
    assert rooted == network_scores(np.sqrt(doc_topic), labels)
    assert rooted != network_scores(doc_topic, labels)


@pytest.mark.parametrize(
    ("labels", "is_train", "cause"),
    [
        ("aba", [True, True, False], "a row for each"),
        ("abab", [0, 1, 2, 3], "True or False"),
        ("abab", [True] * 4, "to score"),
    ],
)
def test_bad_input_is_named(labels, is_train, cause):
    with pytest.raises(ValueError, match=cause):
        split_accuracy(np.eye(4), list(labels), is_train)
