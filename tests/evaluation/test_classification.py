import numpy as np
import pytest
from sklearn.svm import LinearSVC

from topyro.evaluation import network_scores, sparse_svm, split_accuracy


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


@pytest.mark.parametrize("n_classes", [2, 4])
def test_newtons_method_finds_liblinears_classifier(n_classes):
    rng = np.random.default_rng(n_classes)
    labels = rng.integers(n_classes, size=400)
    roots = np.sqrt([rng.dirichlet(0.3 + 0.4 * np.eye(8)[label]) for label in labels])
    features, signs = np.column_stack([roots, np.ones(400)]), np.where(labels == 0, 1.0, -1.0)
    peer = LinearSVC(penalty="l1", dual=False, tol=1e-8, max_iter=100_000).fit(roots, signs)
    weights = sparse_svm.minimise(features, signs, features.T @ features)
    np.testing.assert_allclose(weights, [*peer.coef_[0], *peer.intercept_], atol=2e-3)
    scores = network_scores(roots, labels, newton=True)
    assert scores == pytest.approx(network_scores(roots, labels), abs=0.004)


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
