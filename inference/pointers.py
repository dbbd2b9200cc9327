"""The pass of KGE-LDA(b), on Blei and Jordan's (2003) bound for correspondence LDA.

With word counts X, mention counts Y and an entity's expected log likelihood ℓ_ek, a mention of
e points at word w of its document with probability λ_ew. In each document the pass sets

    r_wk ∝ A_k P_wk exp(Σ_e Y_e λ_ew ℓ_ek / X_w),    then    λ_ew ∝ X_w exp(Σ_k r_wk ℓ_ek).

That is three matrix products of distinct words × distinct entities × topics. They run in
Numba here, and on other devices in JAX, in `pointer_blocks.py`.
"""

import math
from typing import Any

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from topyro.inference.device import passes_in_jax
from topyro.inference.kernel import Expected, SparseCounts, Weights
from topyro.inference.pointer_blocks import DevicePointers, pass_in_blocks
from topyro.inference.simd import exp, larger, log
from topyro.inference.threads import over_rows

_MOST_PARTS = 8  # parts have their own sums, and their number must not depend on the threads'
_PAIRS_PER_PART = 1_000_000
_FAST: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}


def pair_offsets(words: Any, mentions: Any) -> np.ndarray:
    """Where each document's entities × words block starts in the flat array of pointers."""
    sizes = np.diff(words.indptr).astype(np.int64) * np.diff(mentions.indptr)
    return np.concatenate([[0], np.cumsum(sizes)])


def even_pointers(words: SparseCounts, mentions: SparseCounts) -> np.ndarray:
    """Pointers that favour no token: λ_ew ∝ X_w."""
    offsets = pair_offsets(words.by_doc, mentions.by_doc)
    pointers = np.empty(offsets[-1], words.by_doc.dtype)
    _fill_evenly(pointers, offsets, words.by_doc.indptr, words.by_doc.data)
    return pointers


def editable(pointers: Any) -> Any:
    """The pointers in the form in which passes edit them, with no copy if they have it already."""
    if not passes_in_jax():
        return np.require(pointers, requirements="W")
    return pointers if isinstance(pointers, DevicePointers) else DevicePointers(pointers)


def pointer_pass(
    words: SparseCounts,
    mentions: SparseCounts,
    weights: tuple[Weights, Weights],
    entity_logs: Any,
    pointers: Any,
    offsets: np.ndarray,
    advance: bool,
) -> tuple[Expected, Any]:
    """Expected word counts with the tokens' part of the ELBO, and expected counts by entity.

    The ELBO is that of the pointers given. With `advance` they are then updated, in place,
    since they can fill hundreds of megabytes.
    """
    if passes_in_jax():
        return pass_in_blocks(words, mentions, weights, entity_logs, pointers, offsets, advance)
    docs, items = weights
    doc_weights, word_weights = np.asarray(docs.scaled), np.asarray(items.scaled)
    entity_logs = np.asarray(entity_logs)
    best = entity_logs.max(axis=1)  # pointers and responsibilities sum to 1, so this moves out
    tables = np.log(doc_weights), np.log(word_weights), entity_logs - best[:, None]
    matrices = [(m.by_doc.indptr, m.by_doc.indices, m.by_doc.data) for m in (words, mentions)]
    by_doc = np.zeros_like(doc_weights)

    def part(first: int, stop: int) -> tuple[np.ndarray, np.ndarray, float]:
        totals = by_doc, np.zeros_like(word_weights), np.zeros_like(entity_logs)
        bound = _documents(first, stop, *matrices, tables, pointers, offsets, advance, totals)
        return totals[1], totals[2], bound

    work = pair_offsets(words.by_doc, mentions.by_doc) + words.by_doc.indptr
    with threadpool_limits(1, "blas"):
        parts = over_rows(part, work, min(_MOST_PARTS, 1 + int(work[-1]) // _PAIRS_PER_PART))
    by_word, by_entity, bound = (sum(column) for column in zip(*parts, strict=True))
    bound += np.sum(words.doc_totals * np.asarray(docs.log_scale))
    bound += np.sum(words.item_totals * np.asarray(items.log_scale))
    return Expected(by_doc, by_word, bound + np.sum(mentions.item_totals * best)), by_entity


@numba.njit(**_FAST)
def _fill_evenly(
    pointers: np.ndarray, offsets: np.ndarray, indptr: np.ndarray, counts: np.ndarray
) -> None:
    for doc in range(len(indptr) - 1):
        own = counts[indptr[doc] : indptr[doc + 1]]
        for start in range(offsets[doc], offsets[doc + 1], max(len(own), 1)):
            for w in range(len(own)):
                pointers[start + w] = own[w]


@numba.njit(**_FAST)
def _documents(
    first: int,
    stop: int,
    words: tuple,
    mentions: tuple,
    tables: tuple,
    pointers: np.ndarray,
    offsets: np.ndarray,
    advance: bool,
    totals: tuple,
) -> float:
    doc_logs, word_logs, entity_logs = tables
    by_doc, by_word, by_entity = totals
    n_topics, bound = doc_logs.shape[1], 0.0
    for doc in range(first, stop):
        span = slice(words[0][doc], words[0][doc + 1])
        word, word_count = words[1][span], words[2][span]
        span = slice(mentions[0][doc], mentions[0][doc + 1])
        entity, entity_count = mentions[1][span], mentions[2][span]
        shape = (len(entity), len(word))
        pointer = pointers[offsets[doc] : offsets[doc] + shape[0] * shape[1]].reshape(shape)
        fit = np.empty((len(entity), n_topics), entity_logs.dtype)
        pull = np.empty_like(fit)

        log_prior = np.log(word_count / word_count.sum())
        for e in range(len(entity)):
            total, divergence = _row_divergence(pointer[e], log_prior)
            bound -= entity_count[e] * divergence
            for k in range(n_topics):
                fit[e, k] = entity_logs[entity[e], k]
                pull[e, k] = fit[e, k] * entity_count[e] / total

        topics = np.zeros((len(word), n_topics), fit.dtype)
        if pointer.size:
            np.dot(pointer.T, pull, topics)
        for w in range(len(word)):
            own, share = word_logs[word[w]], np.reciprocal(word_count[w])
            for k in range(n_topics):
                topics[w, k] = topics[w, k] * share + doc_logs[doc, k] + own[k]
        tops = _exp_rows(topics)
        for w in range(len(word)):
            total, own = topics[w].sum(), by_word[word[w]]
            bound += word_count[w] * (tops[w] + math.log(total))
            for k in range(n_topics):
                topics[w, k] /= total
                by_doc[doc, k] += word_count[w] * topics[w, k]
                own[k] += word_count[w] * topics[w, k]

        if not pointer.size:
            continue
        if advance:
            np.dot(fit, topics.T, pointer)
            _exp_rows(pointer)
            for e in range(len(entity)):
                for w in range(len(word)):
                    pointer[e, w] *= word_count[w]
        np.dot(pointer, topics, pull)
        for e in range(len(entity)):
            own, share = by_entity[entity[e]], entity_count[e] / pull[e].sum()
            for k in range(n_topics):
                own[k] += share * pull[e, k]
    return bound


@numba.njit(**_FAST)
def _row_divergence(weights: np.ndarray, log_prior: np.ndarray) -> tuple[float, float]:
    """The sum of a row of unnormalised pointers, and its KL from the prior."""
    total = weighted = weights.dtype.type(0)
    for w in range(len(weights)):
        total += weights[w]
        weighted += weights[w] * (log(weights[w]) - log_prior[w])
    return total, weighted / total - math.log(total)


@numba.njit(**_FAST)
def _exp_rows(logs: np.ndarray) -> np.ndarray:
    """Replace each row by exp(row − its largest), and return the largest."""
    tops = np.empty(len(logs), logs.dtype)
    for row in range(len(logs)):
        top = logs[row, 0]
        for column in range(logs.shape[1]):
            top = larger(top, logs[row, column])
        for column in range(logs.shape[1]):
            logs[row, column] -= top
        tops[row] = top
    flat = logs.reshape(-1)
    for n in range(len(flat)):
        flat[n] = exp(flat[n])
    return tops
