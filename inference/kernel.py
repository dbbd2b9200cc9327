"""The sparse pass that serves nearly every model.

Given counts X[d, w] and positive weights A[d, k] and P[w, k], a token's responsibilities are
A[d, k] P[w, k] / Σ_k A[d, k] P[w, k]. The pass sums them by document and by item, and never
stores them. It runs in Numba on a CPU, and in JAX on other devices and under autodiff.
"""

from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numba
import numpy as np
from jax import Array, lax
from scipy import sparse

from topyro.inference.device import passes_in_jax, wide_sum
from topyro.inference.gibbs_lanes import LANES, prefetch
from topyro.inference.threads import n_threads, over_rows

_JAX_CHUNK = 1 << 15  # non-zeros at a time, which bounds memory
_ENTRIES_PER_THREAD = 30_000  # below this a thread costs more than it saves
_AHEAD = 8  # entries between asking memory for a row and using it
_ROW_COST = 4  # in entries: a vocabulary ends in many short rows


def float_type() -> np.dtype:
    """float32, or float64 where the user has enabled it in JAX."""
    return np.dtype(jax.dtypes.canonicalize_dtype(np.float64))


class SparseCounts:
    """A documents × items matrix, in the layouts that the back ends read."""

    def __init__(self, counts: Any) -> None:
        self.by_doc = sparse.csr_array(counts, dtype=float_type()).sorted_indices()
        self.by_doc.indices, self.by_doc.indptr = sparse.safely_cast_index_arrays(self.by_doc)
        self.shape = self.by_doc.shape
        self.doc_totals = self.by_doc.sum(axis=1, dtype=np.float64)
        self.item_totals = self.by_doc.sum(axis=0, dtype=np.float64)

    @cached_property
    def by_item(self) -> sparse.csr_array:
        return self.by_doc.T.tocsr()

    @cached_property
    def chunks(self) -> tuple[Array, ...]:
        """Documents, items and counts as chunks × entries, padded with counts of zero."""
        entries = self.by_doc.tocoo()
        with jax.ensure_compile_time_eval():
            return tuple(
                jnp.asarray(np.pad(column, (0, -entries.nnz % _JAX_CHUNK)).reshape(-1, _JAX_CHUNK))
                for column in (entries.row, entries.col, entries.data)
            )


class Weights(NamedTuple):
    """Rows of weights, each divided by its largest so that none overflows or vanishes."""

    scaled: Any  # rows × topics
    log_scale: Any = None  # needed only for the normaliser

    @classmethod
    def from_logs(cls, logs: Array) -> "Weights":
        top = lax.stop_gradient(jnp.max(logs, axis=1))
        floor = 0.48 * float(np.log(jnp.finfo(logs.dtype).tiny))  # a product of two stays normal
        return cls(jnp.exp(jnp.maximum(logs - top[:, None], floor)), top)


class Expected(NamedTuple):
    """Expected counts, and Σ_dw X_dw log Σ_k A_dk P_wk."""

    by_doc: Any
    by_item: Any
    log_normaliser: Any


def expected_counts(
    counts: SparseCounts,
    docs: Weights,
    items: Weights,
    *,
    by_item: bool = True,
    normaliser: bool = True,
) -> Expected:
    """One pass. A caller that needs no counts by item, or no normaliser, saves their cost."""
    traced = isinstance(docs.scaled, jax.core.Tracer) or isinstance(items.scaled, jax.core.Tracer)
    if traced or passes_in_jax():
        doc_counts, item_counts, logs = _jax_pass(counts.chunks, docs, items, by_item, normaliser)
        add: Any = jnp.sum if traced else wide_sum
        return Expected(doc_counts, item_counts, add(logs) if normaliser else None)
    doc_weights, item_weights = np.asarray(docs.scaled), np.asarray(items.scaled)
    doc_counts, sums = _numba_pass(counts.by_doc, doc_weights, item_weights)
    # The transposed pass gives the other margin. No two threads then add to one row, so the
    # result does not depend on their number.
    item_counts = _numba_pass(counts.by_item, item_weights, doc_weights)[0] if by_item else None
    if not normaliser:
        return Expected(doc_counts, item_counts, None)
    # In float64, or rounding would hide a rise.
    total = np.sum(counts.by_doc.data * np.log(sums, out=sums), dtype=np.float64)
    total += np.sum(counts.doc_totals * np.asarray(docs.log_scale))
    total += np.sum(counts.item_totals * np.asarray(items.log_scale))
    return Expected(doc_counts, item_counts, total)


@jax.jit(static_argnums=(3, 4))
def _jax_pass(
    chunks: tuple[Array, ...], docs: Weights, items: Weights, by_item: bool, normaliser: bool
) -> tuple[Any, Any, Array]:
    """The normaliser has a sum for each place in a chunk, so that their roundings cancel."""

    def add(totals: tuple, chunk: tuple[Array, ...]) -> tuple[tuple, None]:
        (doc, item, count), (doc_counts, item_counts, logs) = chunk, totals
        joint = docs.scaled[doc] * items.scaled[item]
        sums = joint.sum(axis=1)
        shares = joint * (count / sums)[:, None]
        if by_item:
            item_counts = item_counts.at[item].add(shares)
        if normaliser:
            logs += count * (jnp.log(sums) + docs.log_scale[doc] + items.log_scale[item])
        return (doc_counts.at[doc].add(shares), item_counts, logs), None

    empty = docs.scaled, items.scaled if by_item else None, np.zeros(_JAX_CHUNK, docs.scaled.dtype)
    return lax.scan(add, jax.tree.map(jnp.zeros_like, empty), chunks)[0]


def _numba_pass(
    counts: sparse.csr_array, own: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    totals, sums = _aligned_like(own), np.empty_like(counts.data)
    arrays = counts.indptr, counts.indices, counts.data, own, other, totals, sums
    n_parts = max(1, min(n_threads(), counts.nnz // _ENTRIES_PER_THREAD))
    work = counts.indptr + _ROW_COST * np.arange(len(counts.indptr))
    over_rows(lambda first, stop: _sum_rows(first, stop, *arrays), work, n_parts)
    return totals, sums


def _aligned_like(array: np.ndarray) -> np.ndarray:
    """An empty array on a 64-byte boundary, which JAX takes over without a copy."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sum_rows(
    first: int,
    stop: int,
    indptr: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Four entries at a time hide each other's latency; a row's last is repeated to fill up."""
    n_topics, zero, unsigned = own.shape[1], own.dtype.type(0), np.uint32  # no check for < 0
    for row in range(first, stop):
        totals[row] = zero
        last = indptr[row + 1] - 1
        for n in range(indptr[row], last + 1, 4):
            a, b = unsigned(n), unsigned(min(n + 1, last))
            c, d = unsigned(min(n + 2, last)), unsigned(min(n + 3, last))
            wa, wb = unsigned(columns[a]), unsigned(columns[b])
            wc, wd = unsigned(columns[c]), unsigned(columns[d])
            _fetch_two(other, columns, n + _AHEAD)
            sa = sb = sc = sd = zero
            for k in range(n_topics):
                weight = own[row, k]
                sa += weight * other[wa, k]
                sb += weight * other[wb, k]
                sc += weight * other[wc, k]
                sd += weight * other[wd, k]
            sums[a], sums[b], sums[c], sums[d] = sa, sb, sc, sd
            _fetch_two(other, columns, n + _AHEAD + 2)
            ra, rb = counts[a] / sa, counts[b] / sb if b > a else zero
            rc, rd = counts[c] / sc if c > b else zero, counts[d] / sd if d > c else zero
            for k in range(n_topics):
                totals[row, k] += (
                    ra * other[wa, k] + rb * other[wb, k] + rc * other[wc, k] + rd * other[wd, k]
                )
        for k in range(n_topics):
            totals[row, k] *= own[row, k]


@numba.njit(inline="always")
def _fetch_two(table: np.ndarray, columns: np.ndarray, entry: int) -> None:
    """The pass waits mostly for memory, whose rows come in an order that no processor foresees."""
    last, unsigned = len(columns) - 1, np.uint32
    a, b = columns[unsigned(min(entry, last))], columns[unsigned(min(entry + 1, last))]
    for k in range(0, table.shape[1], LANES):
        prefetch(table, unsigned(a), k)
        prefetch(table, unsigned(b), k)
