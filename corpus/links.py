"""Links between documents, from an edge list, pairs, a matrix or a graph."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.cells import cell_text
from topyro.corpus.chunks import table_chunks
from topyro.corpus.tables import pick_columns, with_synonyms
from topyro.corpus.tokens import numbered_stream
from topyro.corpus.vocabulary import positions_in

Links = tuple[np.ndarray, dict[str, Any]]
Ends = tuple[tuple[str, ...], np.ndarray]  # distinct ids, and which each link's two ends are

LINK_NOTES = (
    "self_links",
    "merged_links",
    "unknown_links",
    "unknown_link_ids",
    "unknown_link_examples",
    "zero_padded_link_ids",
)


def read_links(
    source: Any, ids: Sequence[str], *, encoding: str | None = None, whole: bool = True
) -> Links:
    """Undirected links as sorted, distinct pairs of rows (i < j), and counts of what was left out.

    `source` is an edge list (a path or a DataFrame), a NetworkX graph, pairs of ids, pairs of row
    numbers, or a documents × documents matrix. Direction and weights are ignored. Links to ids
    that are not in `ids` are counted and left out, with a warning; if no link is left, that is an
    error. Unless it is read `whole`, a file is read in chunks and may be of any size.
    """
    if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
        return _from_ids(_read_ends(source, ids, encoding, whole), ids)
    if sparse.issparse(source):
        return _from_matrix(source, len(ids))
    if hasattr(source, "edges"):
        return _from_ids(_numbered(map(cell_text, edge) for edge in source.edges()), ids)
    pairs = source if isinstance(source, np.ndarray) else np.array(list(source), dtype=object)
    if pairs.size == 0:
        return links_from_rows(np.empty((0, 2), int), len(ids))
    if pairs.shape == (len(ids), len(ids)) and len(ids) > 2 and pairs.dtype.kind in "biuf":
        return _from_matrix(pairs, len(ids))
    _check_pairs(pairs)
    ends = pairs.ravel().tolist()
    if any(isinstance(end, str) for end in ends):
        return _from_ids(_numbered([(cell_text(end).strip() for end in ends)]), ids)
    return _from_numbers(np.array(ends).reshape(-1, 2), ids)


def links_from_rows(pairs: np.ndarray, n_docs: int) -> Links:
    """Check pairs of row numbers, drop self-links, and merge repeated and reversed links."""
    _check_pairs(pairs)
    outside = pairs[(pairs < 0) | (pairs >= n_docs)]
    if len(outside):
        raise ValueError(
            f"A link points at row {outside[0]}, but the documents have rows 0 to {n_docs - 1}. "
            "If the numbers are ids, give them as strings."
        )
    first, second = pairs.astype(np.int64).T
    keys = np.sort(
        (np.minimum(first, second) * n_docs + np.maximum(first, second))[first != second]
    )
    distinct = keys[np.diff(keys, prepend=-1) > 0]
    notes = {"self_links": len(pairs) - len(keys), "merged_links": len(keys) - len(distinct)}
    return np.column_stack(np.divmod(distinct, n_docs)).astype(np.int32), notes


def links_among(links: np.ndarray, rows: np.ndarray, n_docs: int) -> np.ndarray:
    """The links that join two of `rows`, as pairs of positions in `rows`."""
    new_row = np.full(n_docs, -1, np.int32)
    new_row[rows] = np.arange(len(rows))
    pairs = new_row[links]
    return links_from_rows(pairs[np.all(pairs >= 0, axis=1)], len(rows))[0]


def adjacency(links: np.ndarray | None, n_docs: int) -> sparse.csr_array:
    """Documents × documents, True where a link joins them in either direction."""
    ends = np.zeros((2, 0), int) if links is None else np.concatenate([links, links[:, ::-1]]).T
    return sparse.csr_array((np.ones(ends.shape[1], bool), ends), shape=(n_docs, n_docs))


def adjacency_by_rows(links: np.ndarray, n_docs: int) -> Callable[[int, int], sparse.csr_array]:
    """A function from `first` and `stop` to those rows of the symmetric matrix of links."""
    upper = sparse.csr_array((np.ones(len(links), bool), links.T), (n_docs, n_docs))
    lower = upper.T.tocsr()
    return lambda first, stop: upper[first:stop] + lower[first:stop]


def _check_pairs(pairs: np.ndarray) -> None:
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"Links must be pairs, one per row, but these have shape {pairs.shape}.")


def _from_matrix(matrix: Any, n_docs: int) -> Links:
    if matrix.shape != (n_docs, n_docs):
        raise ValueError(
            f"A matrix of links needs a row and a column for each of the {n_docs:,} documents, "
            f"but this one has shape {matrix.shape}."
        )
    entries = sparse.coo_array(matrix)
    if not np.all(entries.data >= 0):
        raise ValueError("The matrix of links has negative or NaN entries.")
    return links_from_rows(np.column_stack(entries.nonzero()), n_docs)


def _from_numbers(pairs: np.ndarray, ids: Sequence[str]) -> Links:
    """Numbers may be rows or ids. Take the reading that is possible, and never guess."""
    if pairs.dtype.kind not in "iuf" or not np.all(pairs == np.round(pairs)):
        raise ValueError("Links must be pairs of ids or of whole row numbers, with none missing.")
    numbers, inverse = np.unique(pairs.astype(np.int64), return_inverse=True)
    as_ids = positions_in(ids, list(map(str, numbers.tolist())))
    if np.any(as_ids < 0) or np.array_equal(as_ids, numbers):
        return links_from_rows(pairs.astype(np.int64), len(ids))
    if numbers[0] >= 0 and numbers[-1] < len(ids):
        raise ValueError(
            "The numbers in the links could be ids or row numbers, and the two differ. Give ids "
            "as strings, or pass an array of row numbers to Corpus.with_links."
        )
    return links_from_rows(as_ids[inverse].reshape(-1, 2), len(ids))


def _read_ends(source: Any, ids: Sequence[str], encoding: str | None, whole: bool) -> Ends:
    columns = "source", "target"
    tables = table_chunks(
        source, with_synonyms(columns), encoding=encoding, edge_list=True, whole=whole
    )
    first = next(tables)
    names, ends = _numbered(
        chain.from_iterable(zip(*pick_columns(table, columns, weighted=True).values(), strict=True))
        for table in chain([first], tables)
    )
    if first.headed:
        return names, ends
    # A header of any other names is two words that are no ids and appear nowhere else.
    named = len(ends) > 2 and all(
        names[end][0].isalpha() and names[end] not in ids and np.sum(ends == end) == 1
        for end in ends[:2]
    )
    if not (named or first.header[0] == ""):
        return names, ends
    used = np.bincount(ends[2:], minlength=len(names)) > 0
    return tuple(compress(names, used)), (np.cumsum(used, dtype=np.int32) - 1)[ends[2:]]


def _numbered(chunks: Iterable[Iterable[str]]) -> Ends:
    stream = numbered_stream(chunks)
    return stream.types, stream.tokens


def _from_ids(ends: Ends, ids: Sequence[str]) -> Links:
    names, positions = ends
    rows = positions_in(ids, names)
    n_padded = 0
    if np.any(rows < 0) and _lost_leading_zeros(names, ids):
        padded = positions_in(ids, [name.zfill(len(ids[0])) for name in names])
        n_padded, rows = int(np.sum((padded != rows)[positions])), padded
    unknown = [names[position] for position in np.flatnonzero(rows < 0)]
    pairs = rows[positions].reshape(-1, 2)
    known = np.all(pairs >= 0, axis=1)
    if unknown == [str(len(ids))] and ids[0] == "0" and "0" not in names:
        raise ValueError(
            f"The links seem to number the documents from 1 to {len(ids)}, but their ids run from "
            "0. Subtract 1 in the links, or give the documents an id column."
        )
    if unknown:
        examples = f"such as {', '.join(map(repr, unknown[:5]))}"
        if not known.any():
            raise ValueError(
                f"None of the {len(pairs):,} links joins two of the documents. They name ids "
                f"{examples}, but the documents have ids such as {', '.join(map(repr, ids[:5]))}. "
                "Check --id-column, letter case and leading zeros."
            )
        warnings.warn(
            f"{np.sum(~known):,} of {len(pairs):,} links were left out, because they name "
            f"{len(unknown):,} ids that no document has, {examples}.",
            stacklevel=3,
        )
    links, notes = links_from_rows(pairs[known], len(ids))
    return links, notes | {
        "unknown_links": int(np.sum(~known)),
        "unknown_link_ids": len(unknown),
        "unknown_link_examples": unknown[:5],
        "zero_padded_link_ids": n_padded,
    }


def _lost_leading_zeros(ends: Sequence[str], ids: Sequence[str]) -> bool:
    """Whether ids are numbers of one width, which the links never write with a leading zero.

    Spreadsheets and SNAP do this to arXiv numbers, and it leaves no doubt which id is meant.
    """
    one_width = len(set(map(len, ids))) == 1 and all(map(str.isdigit, ids))
    return one_width and not any(end.startswith("0") and end != "0" for end in ends)
