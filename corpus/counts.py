"""Checking a matrix of counts, once, so that no kernel ever meets a bad value or index."""

from typing import Any

import numpy as np
from scipy import sparse

_INT32_MAX = np.iinfo(np.int32).max


def as_counts(matrix: Any, what: str = "counts") -> sparse.csr_array:
    """A canonical int32 CSR copy of a dense or sparse matrix of whole, non-negative numbers."""
    if not sparse.issparse(matrix):
        try:
            matrix = np.asarray(matrix)
            matrix = matrix if matrix.dtype.kind in "biuc" else matrix.astype(np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"The {what} must be a matrix of numbers.") from None
    if matrix.ndim != 2 or matrix.shape[0] == 0 or matrix.dtype.kind == "c":
        raise ValueError(
            f"The {what} must be a real matrix with a row per document, but they have shape "
            f"{matrix.shape} and type {matrix.dtype}."
        )
    try:
        if sparse.issparse(matrix):
            matrix = matrix.copy()
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
        entries = sparse.coo_array(matrix)
    except ValueError as error:
        raise ValueError(f"The sparse matrix of {what} has a bad index: {error}") from None
    values = entries.data.astype(np.float64)
    for wrong, problem in (
        (~np.isfinite(values), "must be finite, not NaN or infinite"),
        (values < 0, "cannot be negative"),
        (
            values != np.round(values),
            "must be whole numbers. These look like TF-IDF or other weights, but a topic model "
            "explains how often each word occurs: use CountVectorizer, not TfidfVectorizer",
        ),
    ):
        if wrong.any():
            at = np.argmax(wrong)
            raise ValueError(
                f"Row {entries.row[at]}, column {entries.col[at]} holds {values[at]:g}, but "
                f"{what} {problem}."
            )
    if values.sum() > _INT32_MAX or max(entries.shape) > _INT32_MAX:
        raise ValueError(f"The {what} exceed the limit of {_INT32_MAX:,} tokens, rows or columns.")
    return _from_entries(values, entries.row, entries.col, entries.shape)


def move_columns(counts: sparse.csr_array, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Add each column c into column `columns[c]` of a new matrix, or drop it if that is -1."""
    entries = counts.tocoo()
    moved = columns[entries.col]
    kept = moved >= 0
    shape = (counts.shape[0], width)
    return _from_entries(entries.data[kept], entries.row[kept], moved[kept], shape)


def _from_entries(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    indices = (rows.astype(np.int32), columns.astype(np.int32))
    counts = sparse.csr_array((values.astype(np.int32), indices), shape=shape)
    counts.eliminate_zeros()
    return counts
