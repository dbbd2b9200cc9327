"""Held-out perplexity by document completion: see half of a document, predict the other half."""

from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topyro.evaluation.topics import as_distributions

FOLD_IN_STEPS = 200
FOLD_IN_TOLERANCE = 1e-6  # on the largest change in a topic's proportion


def completion_split(
    counts: Any, random_state: int | np.random.Generator | None = 0
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Deal each document's tokens at random into `(observed, held_out)`, which sum to `counts`.

    The halves are equal, but an odd token is observed.
    """
    counts = _as_counts(counts)
    if (counts.data % 1).any():
        raise ValueError("Document completion needs whole-number counts.")
    counts = counts.astype(np.int64)
    held_out = counts.copy()
    rng = np.random.default_rng(random_state)
    for row in np.split(held_out.data, held_out.indptr[1:-1]):
        row[:] = rng.multivariate_hypergeometric(row, row.sum() // 2)
    held_out.eliminate_zeros()
    return counts - held_out, held_out


def perplexity(doc_topic: ArrayLike, topic_word: ArrayLike, held_out: Any) -> float:
    """`exp(-Σ_dw X_dw log Σ_k θ_dk φ_kw / Σ_dw X_dw)`: infinite if a token has probability 0."""
    held_out = _as_counts(held_out)
    word_topic = _word_topic(topic_word, held_out)
    mixtures = as_distributions(doc_topic, "doc_topic")
    if mixtures.shape != (held_out.shape[0], word_topic.shape[1]):
        raise ValueError(
            f"doc_topic must be {held_out.shape[0]} documents × {word_topic.shape[1]} topics, "
            f"but has shape {mixtures.shape}."
        )
    if not held_out.nnz:
        raise ValueError("No tokens are held out: supply a document with at least two words.")
    probabilities = _word_probabilities(held_out.indptr, held_out.indices, mixtures, word_topic)
    if not probabilities.all():
        return np.inf
    return float(np.exp(-np.average(np.log(probabilities), weights=held_out.data)))


def fold_in(topic_word: ArrayLike, alpha: ArrayLike, counts: Any) -> np.ndarray:
    """Documents × topics proportions under fixed topics, by EM from the prior mean.

    Iterates `θ_k ∝ α_k + Σ_w X_w θ_k φ_kw / Σ_l θ_l φ_lw`. The fixed point maximises the
    concave `Σ_k α_k log θ_k + Σ_w X_w log Σ_k θ_k φ_kw`, so it is unique and owes nothing to
    the engine that made the topics.
    """
    counts = _as_counts(counts)
    word_topic = _word_topic(topic_word, counts)
    n_topics = word_topic.shape[1]
    prior = np.asarray(alpha, dtype=np.float64)
    if prior.shape not in ((), (n_topics,)) or not (np.isfinite(prior) & (prior > 0)).all():
        raise ValueError(f"alpha must be a positive number, or one for each of {n_topics} topics.")
    return _fold_in(
        counts.indptr, counts.indices, counts.data, word_topic, np.full(n_topics, prior)
    )


def completion_perplexity(
    topic_word: ArrayLike,
    alpha: ArrayLike,
    counts: Any,
    random_state: int | np.random.Generator | None = 0,
) -> float:
    """Score any library's topics on documents left out of its fit: split, fold in, predict."""
    observed, held_out = completion_split(counts, random_state)
    return perplexity(fold_in(topic_word, alpha, observed), topic_word, held_out)


def _as_counts(counts: Any) -> sparse.csr_array:
    """A canonical copy, so that a seed's split does not depend on how the matrix was stored."""
    counts = sparse.csr_array(counts, dtype=np.float64, copy=True)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    if counts.ndim != 2 or not (np.isfinite(counts.data) & (counts.data > 0)).all():
        raise ValueError("Counts must be a documents × words matrix of non-negative numbers.")
    return counts


def _word_topic(topic_word: ArrayLike, counts: sparse.csr_array) -> np.ndarray:
    topics = as_distributions(topic_word, "topic_word")
    if topics.shape[1] != counts.shape[1]:
        raise ValueError(
            f"topic_word has {topics.shape[1]} words and the counts have {counts.shape[1]}: "
            "count the documents with the model's vocabulary."
        )
    return np.ascontiguousarray(topics.T)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@numba.njit(cache=True, nogil=True)
def _word_probabilities(
    indptr: np.ndarray, words: np.ndarray, doc_topic: np.ndarray, word_topic: np.ndarray
) -> np.ndarray:
    probabilities = np.empty(len(words))
    for doc in range(len(doc_topic)):
        for entry in range(indptr[doc], indptr[doc + 1]):
            probabilities[entry] = _dot(doc_topic[doc], word_topic[words[entry]])
    return probabilities


@numba.njit(cache=True, nogil=True)
def _fold_in(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    word_topic: np.ndarray,
    alpha: np.ndarray,
) -> np.ndarray:
    doc_topic = np.empty((len(indptr) - 1, len(alpha)))
    for doc in range(len(doc_topic)):
        mixture = alpha / alpha.sum()
        for _ in range(FOLD_IN_STEPS):
            pull = np.zeros(len(alpha))
            for entry in range(indptr[doc], indptr[doc + 1]):
                topics = word_topic[words[entry]]
                probability = _dot(mixture, topics)
                if probability > 0:  # a word that no topic has says nothing about the mixture
                    weight = counts[entry] / probability
                    for k in range(len(alpha)):
                        pull[k] += weight * topics[k]
            previous, mixture = mixture, alpha + mixture * pull
            mixture /= mixture.sum()
            if np.abs(mixture - previous).max() < FOLD_IN_TOLERANCE:
                break
        doc_topic[doc] = mixture
    return doc_topic
