"""Documents as points in a latent semantic space, and their clusters."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from topyro.inference.threads import n_threads, over_rows

MOST_DIMENSIONS = 100
POWER_STEPS = 3
HOPS = 2
N_INIT = 1


def latent_space(
    counts: sparse.csr_array, dim: int, rng: np.random.Generator, links: np.ndarray | None = None
) -> np.ndarray:
    """Unit rows from a truncated SVD of sublinear TF-IDF, averaged over two hops of `links`."""
    n_docs, n_words = counts.shape
    weights = counts.astype(np.float32)
    rarity = 1 + np.log((1 + n_docs) / (1 + np.bincount(weights.indices, minlength=n_words)))
    weights.data = (1 + np.log(weights.data)) * rarity.astype(np.float32)[weights.indices]
    lengths = np.sqrt((weights * weights).sum(axis=1))
    weights.data /= np.repeat(lengths, np.diff(weights.indptr))
    points = unit(_leading_components(weights, min(dim, MOST_DIMENSIONS), rng))
    if links is None or not len(links):
        return points
    adjacency = sparse.csr_array((np.ones(len(links), np.float32), links.T), (n_docs, n_docs))
    adjacency = adjacency + adjacency.T + sparse.eye_array(n_docs, dtype=np.float32)
    for _ in range(HOPS):
        points = _product(adjacency, points) / adjacency.sum(axis=1)[:, None]
    return unit(points)


def unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def _product(matrix: sparse.csr_array, dense: np.ndarray) -> np.ndarray:
    def part(first: int, stop: int) -> np.ndarray:
        return matrix[first:stop] @ dense

    return np.concatenate(over_rows(part, matrix.indptr, n_threads()))


def _leading_components(
    weights: sparse.csr_array, dim: int, rng: np.random.Generator
) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    with threadpool_limits(1):
        u, s, _ = randomized_svd(
            weights,
            min(dim, *weights.shape),
            n_iter=POWER_STEPS,
            random_state=int(rng.integers(2**31)),
        )
    return u * s


def cluster(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    from sklearn.cluster import KMeans

    with threadpool_limits(1):
        return KMeans(
            n_clusters, n_init=N_INIT, max_iter=30, random_state=int(rng.integers(2**31))
        ).fit_predict(points)
