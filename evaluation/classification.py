"""How well a linear classifier recovers the documents' labels from their topics."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

N_SPLITS = 10
TEST_SHARE = 0.2


class NetworkScores(NamedTuple):
    """Macro averages over labels, then means over splits."""

    precision: float
    recall: float
    f1: float


def split_accuracy(
    doc_topic: ArrayLike, labels: Sequence[Any] | np.ndarray, is_train: ArrayLike
) -> float:
    """The 20 Newsgroups protocol: `LinearSVC` at its defaults, on a given train/test split."""
    from sklearn.svm import LinearSVC

    features, classes, labelled = _labelled(doc_topic, labels)
    train = np.asarray(is_train)
    if train.shape != labelled.shape or not np.isin(train, (False, True)).all():
        raise ValueError("is_train must hold True or False for each document.")
    train = train[labelled].astype(bool)
    if train.all() or not train.any():
        raise ValueError("is_train must leave labelled documents both to train on and to score.")
    classifier = LinearSVC(random_state=0).fit(features[train], classes[train])
    return float(classifier.score(features[~train], classes[~train]))


def network_scores(
    doc_topic: ArrayLike,
    labels: Sequence[Any] | np.ndarray,
    sqrt: bool = False,
    newton: bool = False,
) -> NetworkScores:
    """The network protocol: an L1 `LinearSVC` with C = 1, over ten stratified 80/20 splits.

    The splits depend on the labels alone, so every method meets the same ones. `sqrt` scores
    the square roots of the proportions, which have unit length like other methods' embeddings.
    `newton` finds the same classifier by a solver that is much faster on thousands of documents.
    """
    from sklearn.metrics import precision_recall_fscore_support
    from sklearn.model_selection import StratifiedShuffleSplit
    from sklearn.svm import LinearSVC

    from topyro.evaluation import sparse_svm

    features, classes, _ = _labelled(doc_topic, labels)
    if sqrt:
        if (features < 0).any():
            raise ValueError("sqrt=True is for proportions, but doc_topic has negative values.")
        features = np.sqrt(features)
    splits = StratifiedShuffleSplit(N_SPLITS, test_size=TEST_SHARE, random_state=0)
    scores = []
    for train, test in splits.split(features, classes):
        if newton:
            predicted = sparse_svm.predict(features[train], classes[train], features[test])
        else:
            classifier = LinearSVC(penalty="l1", C=1, dual=False, random_state=0)
            predicted = classifier.fit(features[train], classes[train]).predict(features[test])
        precision, recall, f1, _ = precision_recall_fscore_support(
            classes[test], predicted, average="macro", zero_division=0
        )
        scores.append((precision, recall, f1))
    return NetworkScores(*np.mean(scores, axis=0).tolist())


def _labelled(
    doc_topic: ArrayLike, labels: Sequence[Any] | np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features and class numbers of the documents whose label is not None or NaN, and a mask."""
    import pandas as pd

    features = np.asarray(doc_topic, dtype=np.float64)
    if features.ndim != 2 or len(features) != len(labels):
        raise ValueError(
            f"doc_topic must have a row for each of the {len(labels)} labels, "
            f"but has shape {features.shape}."
        )
    classes, _ = pd.factorize(np.asarray(labels, dtype=object), sort=True)
    labelled = classes >= 0
    return features[labelled], classes[labelled], labelled
