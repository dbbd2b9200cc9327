"""Documents as points in a latent semantic space, and their clusters."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from topyro.corpus.links import adjacency

DIMENSIONS = (10, 100)  # as many as there are clusters, within these bounds
HOPS = 2
LINK_WEIGHT = 0.5


def latent_space(
    counts: sparse.csr_array,
    dim: int,
    rng: np.random.Generator,
    links: np.ndarray | None = None,
    most: int = DIMENSIONS[1],
) -> np.ndarray:
    """Unit rows from a truncated SVD of sublinear TF-IDF, averaged over two hops of `links`."""
    n_docs, n_words = counts.shape
    weights = counts.astype(np.float32)
    rarity = 1 + np.log((1 + n_docs) / (1 + np.bincount(weights.indices, minlength=n_words)))
    weights.data = (1 + np.log(weights.data)) * rarity.astype(np.float32)[weights.indices]
    lengths = np.sqrt((weights * weights).sum(axis=1))
    weights.data /= np.repeat(lengths, np.diff(weights.indptr))
    points = unit(_leading_components(weights, dim, rng, most))
    if links is None or not len(links):
        return points
    graph = _with_loops(links, n_docs)
    for _ in range(HOPS):
        points = graph @ points / graph.sum(axis=1)[:, None]
    return unit(points)


def beside_links(
    points: np.ndarray, links: np.ndarray | None, dim: int, rng: np.random.Generator
) -> np.ndarray:
    """`points` with spectral coordinates of the network, which part communities that write alike.

    Degrees are regularised by their mean, so that small components do not take every axis.
    """
    if links is None or not len(links):
        return points
    graph = _with_loops(links, len(points))
    degrees = graph.sum(axis=1)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    spectrum = _leading_components(sparse.csr_array(scale @ graph @ scale), dim, rng)
    spectrum = unit(graph @ spectrum) * (degrees > 1)[:, None]
    return np.hstack([points, LINK_WEIGHT * spectrum])


def _with_loops(links: np.ndarray, n_docs: int) -> sparse.csr_array:
    return adjacency(links, n_docs) + sparse.eye_array(n_docs, dtype=np.float32)


def unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def _leading_components(
    matrix: sparse.csr_array, dim: int, rng: np.random.Generator, most: int = DIMENSIONS[1]
) -> np.ndarray:
    dim = min(max(dim, DIMENSIONS[0]), most, *matrix.shape)
    with threadpool_limits(1):  # here and in k-means, threads would change the rounding
        left, scales, _ = randomized_svd(matrix, dim, n_iter=3, random_state=rng.integers(2**31))
    return left * scales


def cluster(
    points: np.ndarray,
    n_clusters: int,
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
    rough: bool = False,
) -> np.ndarray:
    """A k-means label for each point. With too few distinct points, some labels go unused.

    `rough` starts from random points and stops early, since k-means++ is slow for many clusters.
    """
    n_points = len(points) if weights is None else np.count_nonzero(weights)
    effort = {"init": "random", "n_init": 1, "max_iter": 10} if rough else {"max_iter": 30}
    means = KMeans(min(n_clusters, n_points), **effort, random_state=rng.integers(2**31))
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return means.fit_predict(points, sample_weight=weights)
