"""The pass of `pointers.py` in JAX, for a GPU.

Each document has an entities × words block of pointers. Blocks are padded to powers of two, and
those of one shape go through the three matrix products together, a bounded number at a time.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from scipy import sparse

from topyro.inference.device import wide_sum
from topyro.inference.kernel import Expected, SparseCounts, Weights
from topyro.models.special import safe_log

MOST_POINTERS = 2**30 - 1  # so that every position, padding included, fits 32 bits
PAIRS_AT_ONCE = 2**22  # or one document's, if it has more
SHORTEST_SIDE = 32  # each shape is compiled, so small documents share one


class DevicePointers:
    """Pointers that stay on the device, where each pass edits them in place.

    They are padded to a power of two, so that shards and blocks of new documents share their code.
    The last place is always spare.
    """

    def __init__(self, pointers: Any) -> None:
        self.size = len(pointers)
        if self.size > MOST_POINTERS:
            raise ValueError(
                f"KGE-LDA(b) has {self.size:,} pairs of a word and an entity here, and a GPU takes "
                f"at most {MOST_POINTERS:,} at once. Fit on shards, or use variant 'a'."
            )
        pad: Any = np.pad if isinstance(pointers, np.ndarray) else jnp.pad
        self.values = jax.new_ref(pad(pointers, (0, 2 ** self.size.bit_length() - self.size)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values[...], dtype)[: self.size]


class Rows(NamedTuple):
    """Rows of a sparse matrix, padded to one length with counts of zero."""

    items: Int[Array, "documents length"]
    counts: Float[Array, "documents length"]


class Group(NamedTuple):
    """Documents whose blocks share a padded shape. Those that only fill it up have no counts."""

    docs: Int[Array, " documents"]
    offsets: Int[Array, " documents"]
    words: Rows
    mentions: Rows


_SENT: WeakKeyDictionary[SparseCounts, tuple[Any, Any, list[Group]]] = WeakKeyDictionary()


def pass_in_blocks(
    words: SparseCounts,
    mentions: SparseCounts,
    weights: tuple[Weights, Weights],
    entity_logs: Any,
    pointers: Any,
    offsets: np.ndarray,
    advance: bool,
) -> tuple[Expected, Any]:
    """`pointer_pass`. Pointers in NumPy go to the device and back; `DevicePointers` stay there."""
    held = pointers if isinstance(pointers, DevicePointers) else DevicePointers(pointers)
    tables, sums = _begin(*weights, entity_logs)
    for group in _sent_once(words, mentions, offsets):
        sums = _add_group(held.values, sums, group, tables, advance)
    if advance and isinstance(pointers, np.ndarray):
        pointers[:] = held
    by_doc, by_word, by_entity, bounds = sums
    return Expected(by_doc, by_word, wide_sum(bounds)), by_entity


def _sent_once(words: SparseCounts, mentions: SparseCounts, offsets: np.ndarray) -> list[Group]:
    """The groups of these documents, which stay on the device as long as `words` lives."""
    known = _SENT.get(words)
    if known is None or known[0] is not mentions or known[1] is not offsets:
        groups = jax.device_put(list(_groups(words.by_doc, mentions.by_doc, offsets)))
        known = _SENT[words] = mentions, offsets, groups
    return known[2]


def _groups(words: Any, mentions: Any, offsets: np.ndarray) -> Iterator[Group]:
    lengths = np.column_stack([np.diff(words.indptr), np.diff(mentions.indptr)])
    shapes = 2 ** np.ceil(np.log2(np.maximum(lengths, SHORTEST_SIDE))).astype(int)
    for shape in np.unique(shapes, axis=0):
        alike = np.flatnonzero((shapes == shape).all(axis=1) & (lengths[:, 0] > 0))
        size = int(np.clip(PAIRS_AT_ONCE // shape.prod(), 1, len(lengths)))
        for first in range(0, len(alike), size):
            docs = alike[first : first + size]
            rows = _rows(words[docs], size, shape[0]), _rows(mentions[docs], size, shape[1])
            places: Any = np.int32(np.pad([docs, offsets[docs]], [(0, 0), (0, size - len(docs))]))
            yield Group(places[0], places[1], *rows)


def _rows(matrix: sparse.csr_array, size: int, length: int) -> Rows:
    filled = np.arange(length) < np.diff(matrix.indptr)[:, None]
    items, counts = np.zeros((size, length), np.int32), np.zeros((size, length), matrix.dtype)
    items[filled.nonzero()], counts[filled.nonzero()] = matrix.indices, matrix.data
    return Rows(items, counts)  # type: ignore[arg-type]


@jax.jit
def _begin(docs: Weights, words: Weights, entity_logs: Array) -> tuple[tuple, tuple]:
    """Each table as logarithms below their row's largest, with that largest; and empty sums."""
    best = entity_logs.max(axis=1)
    tables = [(jnp.log(weights.scaled), weights.log_scale) for weights in (docs, words)]
    tables.append((entity_logs - best[:, None], best))
    return tuple(tables), tuple(map(jnp.zeros_like, [*(t for t, _ in tables), docs.log_scale]))


@partial(jax.jit, donate_argnums=1)
def _add_group(pointers: Any, sums: tuple, group: Group, tables: tuple, advance: bool) -> tuple:
    """The two updates of `pointers.py`. Axes: d documents, e entities, w words, k topics."""
    (word, word_count), (entity, entity_count) = group.words, group.mentions
    (doc_logs, doc_top), (word_logs, word_top), (entity_logs, entity_top) = tables
    is_word = word_count[:, None, :] > 0
    in_block = jnp.arange(entity.shape[1])[:, None] * is_word.sum(-1, keepdims=True)
    at = group.offsets[:, None, None] + in_block + jnp.arange(word.shape[1])
    is_pair = is_word & (entity_count[..., None] > 0)
    at = jnp.where(is_pair, at, pointers.size - 1)
    before, fit = jnp.where(is_pair, pointers[at], 0), entity_logs[entity]

    chances, log_prior = _normalised(before), safe_log(_normalised(word_count))
    divergence = jnp.sum(chances * (safe_log(chances) - log_prior[:, None, :]), -1)
    pull = jnp.einsum("dew,dek->dwk", chances, entity_count[..., None] * fit)
    logits = pull / jnp.where(word_count > 0, word_count, 1)[..., None]
    logits += doc_logs[group.docs, None] + word_logs[word]
    normaliser = jax.nn.logsumexp(logits, -1) + doc_top[group.docs, None] + word_top[word]
    bounds = jnp.sum(word_count * normaliser, -1)
    bounds += jnp.sum(entity_count * (entity_top[entity] - divergence), -1)

    topics = jax.nn.softmax(logits)
    agreement = jnp.where(is_word, jnp.einsum("dek,dwk->dew", fit, topics), -jnp.finfo(fit).max)
    moved = word_count[:, None, :] * jnp.exp(agreement - agreement.max(-1, keepdims=True))
    pointers[at] = after = jnp.where(advance, moved, before)

    by_word = word_count[..., None] * topics
    by_entity = entity_count[..., None] * (_normalised(after) @ topics)
    terms = (group.docs, by_word.sum(1)), (word, by_word), (entity, by_entity), (group.docs, bounds)
    return tuple(total.at[rows].add(term) for total, (rows, term) in zip(sums, terms, strict=True))


def _normalised(weights: Array) -> Array:
    totals = weights.sum(-1, keepdims=True)
    return weights / jnp.where(totals > 0, totals, 1)
