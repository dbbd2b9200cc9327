"""How well a block model ranks links that its fit never saw."""

import numpy as np

from topyro.corpus.links import adjacency

NON_LINKS = 20_000
DEGREE_SMOOTHING = 1.0  # or a document whose only link is held out would have rate zero


def non_links(links: np.ndarray, n_docs: int, rng: np.random.Generator) -> np.ndarray:
    """Random pairs of different documents that no link joins."""
    pairs = rng.integers(n_docs, size=(NON_LINKS, 2))
    pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & ~adjacency(links, n_docs)[tuple(pairs.T)]]
    if not len(pairs):
        raise ValueError("Every two documents are linked, so links cannot tell communities apart.")
    return pairs


def link_rates(
    pairs: np.ndarray, memberships: np.ndarray, block_rates: np.ndarray, fitted_links: np.ndarray
) -> np.ndarray:
    """deg_i deg_j τ_i π τ_j, with smoothed degrees from the fitted links alone."""
    degrees = np.bincount(fitted_links.ravel(), minlength=len(memberships)) + DEGREE_SMOOTHING
    weighted = degrees[:, None] * memberships
    return np.sum((weighted @ block_rates)[pairs[:, 0]] * weighted[pairs[:, 1]], axis=1)


def auc(of_links: np.ndarray, of_non_links: np.ndarray) -> tuple[float, float]:
    """The chance that a link outscores a non-link, and its standard error over the links."""
    ordered = np.sort(of_non_links)
    below, up_to = np.searchsorted(ordered, of_links), np.searchsorted(ordered, of_links, "right")
    shares = (below + up_to) / (2 * len(ordered))
    return float(shares.mean()), float(shares.std() / np.sqrt(len(shares)))
