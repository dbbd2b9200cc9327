"""The network protocol's classifier, solved by Newton's method.

`LinearSVC(penalty="l1", C=1)` minimises ‖w‖₁ + Σ max(0, 1 − y w·x)² one weight at a time over all
documents. Topic proportions sum to its intercept's column, so it zigzags for minutes and stops
short. Over the documents inside the margin the same objective is a lasso, whose steps need only
a Gram matrix of topics × topics.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

MOST_STEPS = 50
TOLERANCE = 1e-7  # of the objective, relative


def predict(train: np.ndarray, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Each class against the rest, with an intercept that is penalised as in `LinearSVC`."""
    train, test = (np.column_stack([rows, np.ones(len(rows))]) for rows in (train, test))
    names, gram = np.unique(classes), train.T @ train
    weights = [minimise(train, np.where(classes == name, 1.0, -1.0), gram) for name in names]
    return names[np.argmax(test @ np.transpose(weights), axis=1)]


def objective(weights: np.ndarray, margins: np.ndarray) -> float:
    return float(np.abs(weights).sum() + np.sum(np.maximum(1 - margins, 0) ** 2))


def minimise(features: np.ndarray, signs: np.ndarray, gram: np.ndarray) -> np.ndarray:
    weights, margins = np.zeros(features.shape[1]), np.zeros(len(signs))
    inside = np.ones(len(signs), bool)
    for _ in range(MOST_STEPS):
        change = _lasso(features, signs * inside, gram, weights) - weights
        slopes, before = signs * (features @ change), objective(weights, margins)
        step = 1.0
        while (after := objective(weights + step * change, margins + step * slopes)) > before:
            step /= 2
        weights, margins = weights + step * change, margins + step * slopes
        if before - after <= TOLERANCE * before:
            break
        entered, left = features[~inside & (margins < 1)], features[inside & (margins >= 1)]
        gram, inside = gram + entered.T @ entered - left.T @ left, margins < 1
    return weights


def _lasso(
    features: np.ndarray, targets: np.ndarray, gram: np.ndarray, start: np.ndarray
) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the next step carries on from here
        return lasso_path(
            features,
            targets,
            alphas=[0.5 / len(targets)],
            precompute=gram,
            Xy=targets @ features,
            coef_init=start.copy(),
            copy_X=False,
            check_input=False,
            tol=TOLERANCE,
            max_iter=300,
        )[1][:, 0]
