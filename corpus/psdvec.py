"""PSDVec word vectors (Li, Zhu and Miao, 2015), trained on the corpus itself.

With P_ij the share of co-occurrences that pair word i with word j, and p its marginal,

    P̃_ij = (1 − κ) P_ij + κ p_i p_j         smoothing
    G_ij = log(P̃_ij / (p_i p_j))            pointwise mutual information
    w_ij = min(1, √P̃_ij / cut), w_ii = 0    confidence in G_ij

the vectors minimise Σ_ij w_ij (G_ij − v_i·v_j)² + Σ_i μ_i ‖v_i‖². The most frequent words, the
core, are fitted together; each word is then a ridge regression on the core.

For corpora far smaller than Wikipedia, and for topics rather than syntax, this departs from the
paper: windows are wide and symmetric and skip words outside the vocabulary, the smoothing is
stronger, and one μ serves all words. The core's own words are regressed too: the descent stops
early, with short vectors, and this puts all words on one scale. For speed, eigenvectors come from
subspace iteration and regressions from conjugate gradients.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from topyro.corpus.corpus import Corpus
from topyro.corpus.vectors import Vectors

_BLOCK = 500  # Words handled at once; memory is this times the size of the core.
_CUT_QUANTILE = 0.999


class Cooccurrences(NamedTuple):
    """Words are numbered by falling frequency. `block(start, stop)` counts them with the core."""

    block: Callable[[int, int], np.ndarray]
    totals: np.ndarray


def psdvec(
    corpus: Corpus,
    dim: int = 100,
    *,
    window: int = 20,
    core_size: int = 2000,
    smoothing: float = 0.1,
    ridge: float = 1.0,
    n_iterations: int = 6,
    random_state: int | None = 0,
) -> Vectors:
    """A vector for every word of the vocabulary, in its order.

    Words co-occur within `window` words of each other, or anywhere in a document for a corpus from
    counts. A small vocabulary gets fewer than `dim` dimensions.
    """
    if min(dim, window, core_size, n_iterations) < 1 or not 0 < smoothing < 1 or not ridge > 0:
        raise ValueError(
            "PSDVec needs dim, window, core_size and n_iterations of at least 1, smoothing "
            "between 0 and 1, and a positive ridge."
        )
    order = np.argsort(-corpus.counts.sum(axis=0), kind="stable")
    n_core = min(max(core_size, 2 * dim), len(order))
    if corpus.stream is None:
        pairs = document_cooccurrences(corpus.counts[:, order], n_core)
    else:
        pairs = window_cooccurrences(corpus, order, n_core, window)

    def targets(start: int) -> tuple[np.ndarray, np.ndarray]:
        stop = min(start + _BLOCK, n_core if start < n_core else len(order))
        return smoothed_pmi(pairs.block(start, stop), pairs.totals, start, smoothing)

    # Threads take whole blocks and BLAS takes none, so the result is the same for any number.
    n_threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(n_threads, 8)) as pool:
        core_targets = list(pool.map(targets, range(0, n_core, _BLOCK)))
        pmi, weights = map(np.vstack, zip(*core_targets, strict=True))
        cut = np.quantile(weights, _CUT_QUANTILE) or np.float32(1)
        rng = np.random.default_rng(random_state)
        rank = min(dim, max(n_core // 2, 1))
        core = fit_core(pmi, np.minimum(weights / cut, 1), rank, n_iterations, rng)

        def regress(block: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            return regress_on_core(block[0], np.minimum(block[1] / cut, 1), core, ridge)

        rare = pool.map(lambda start: regress(targets(start)), range(n_core, len(order), _BLOCK))
        values = np.vstack([*pool.map(regress, core_targets), *rare])
    return Vectors(corpus.vocabulary, values[np.argsort(order)])


def window_cooccurrences(
    corpus: Corpus, order: np.ndarray, n_core: int, window: int
) -> Cooccurrences:
    """Count ordered pairs of words at most `window` apart in one document."""
    columns = corpus.word_columns()
    ranks = np.argsort(order).astype(np.int32)[columns[columns >= 0]]
    lengths = corpus.counts.sum(axis=1)
    documents = np.repeat(np.arange(len(lengths)), lengths)
    before = np.arange(len(ranks)) - (np.cumsum(lengths) - lengths)[documents]
    n_neighbours = np.minimum(before, window) + np.minimum(lengths[documents] - 1 - before, window)
    # Gaps between documents, like words outside the core, count in a spare last column.
    positions = np.arange(len(ranks)) + window * (documents + 1)
    contexts = np.full(len(ranks) + window * (len(lengths) + 1), n_core, np.int32)
    contexts[positions] = np.minimum(ranks, n_core)

    def block(start: int, stop: int) -> np.ndarray:
        chosen = np.flatnonzero((ranks >= start) & (ranks < stop))
        rows, centres = (ranks[chosen] - start).astype(np.intp) * (n_core + 1), positions[chosen]
        counts = np.zeros((stop - start) * (n_core + 1), np.int32)
        for distance in (*range(-window, 0), *range(1, window + 1)):
            np.add.at(counts, rows + contexts[centres + distance], np.int32(1))
        return counts.reshape(stop - start, -1)[:, :n_core]

    return Cooccurrences(block, np.bincount(ranks, n_neighbours, len(order)))


def document_cooccurrences(counts: sparse.csr_array, n_core: int) -> Cooccurrences:
    """Count pairs of tokens in a document, scaled so that each token has one partner in all."""
    lengths = counts.sum(axis=1)
    scale = np.where(lengths > 1, 1 / np.maximum(lengths - 1, 1), 0)
    partners = (sparse.diags_array(scale) @ counts[:, :n_core]).astype(np.float32)
    by_word = counts.T.tocsr().astype(np.float32)
    return Cooccurrences(
        lambda start, stop: (by_word[start:stop] @ partners).toarray(), by_word @ (lengths > 1)
    )


def smoothed_pmi(
    counts: np.ndarray, totals: np.ndarray, start: int, smoothing: float
) -> tuple[np.ndarray, np.ndarray]:
    """G and √P̃ between the words from `start` on and the core, with no weight on G_ii."""
    total = max(float(totals.sum()), 1.0)
    marginal = (np.maximum(totals, 0.5) / total).astype(np.float32)
    independent = np.outer(marginal[start : start + len(counts)], marginal[: counts.shape[1]])
    joint = counts.astype(np.float32) * ((1 - smoothing) / total) + smoothing * independent
    pmi, weights = np.log(joint / independent), np.sqrt(joint)
    np.fill_diagonal(weights[:, start:], 0)
    return pmi, weights


def fit_core(
    pmi: np.ndarray, weights: np.ndarray, dim: int, n_iterations: int, rng: np.random.Generator
) -> np.ndarray:
    """Weighted low-rank positive semidefinite approximation, by block coordinate descent.

    Each step fills in X = w G + (1 − w) V Vᵀ, and takes V from the largest positive eigenvalues
    of X. The eigenvectors are sought near those of the step before.
    """
    n_words = len(pmi)
    basis = rng.standard_normal((n_words, min(dim + 10, n_words)), np.float32)
    filled = weights * pmi
    for _ in range(n_iterations):
        # Plain powers of X would also find its large negative eigenvalues; the span of the old
        # basis and its image lets Rayleigh-Ritz pick the positive ones.
        span = np.linalg.qr(np.hstack([basis, filled @ basis]))[0]
        eigenvalues, rotation = np.linalg.eigh(span.T @ (filled @ span))
        basis = span @ rotation[:, ::-1][:, : basis.shape[1]]
        eigenvalues = eigenvalues[::-1][:dim].clip(0)
        vectors = basis[:, :dim] * np.sqrt(eigenvalues)
        fitted = vectors @ vectors.T
        filled = fitted + weights * (pmi - fitted)
    return vectors[:, : max(np.count_nonzero(eigenvalues > 1e-4 * eigenvalues[0]), 1)]


def regress_on_core(
    pmi: np.ndarray, weights: np.ndarray, core: np.ndarray, ridge: float, n_steps: int = 4
) -> np.ndarray:
    """Solve (Cᵀ diag(w_i) C + μ I) v_i = Cᵀ (w_i G_i) for all rows i by conjugate gradients.

    Rows of weights are nearly multiples of their mean, so one eigenbasis preconditions them all.
    """
    tiny = np.finfo(np.float32).tiny
    typical = weights.mean(axis=0)
    eigenvalues, rotation = np.linalg.eigh(core.T @ (typical[:, None] * core))
    core = core @ rotation
    diagonal = np.outer(weights.mean(axis=1) / (typical.mean() + tiny), eigenvalues) + ridge
    residual = (weights * pmi) @ core
    vectors, direction = np.zeros_like(residual), residual / diagonal
    error = np.sum(residual * direction, axis=1, keepdims=True)
    for _ in range(n_steps):
        image = (weights * (direction @ core.T)) @ core + ridge * direction
        step = error / (np.sum(direction * image, axis=1, keepdims=True) + tiny)
        vectors += step * direction
        residual -= step * image
        previous, error = error, np.sum(residual**2 / diagonal, axis=1, keepdims=True)
        direction = residual / diagonal + error / (previous + tiny) * direction
    return vectors @ rotation.T
