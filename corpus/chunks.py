"""Tables of any size, a chunk of rows at a time, by the rules of `tables.load_table`."""

import csv
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from topyro.corpus import cells, tables
from topyro.corpus.files import PathLike, format_suffix, open_binary, read_lines
from topyro.corpus.tables import Names, Table

Item = TypeVar("Item")

CHUNK_CHARACTERS = 2**22
FEWEST_ROWS = 200  # so that the first chunk shows the header and what is usual below it
_PARQUET_ROWS = 4096


def chunks(items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Consecutive items, in lists of a few million characters."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += characters(item) + 20  # an empty item takes memory too
        if size >= CHUNK_CHARACTERS and len(chunk) >= FEWEST_ROWS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def in_threads(function: Callable[[Any], Item], items: Iterable, n_threads: int) -> Iterator[Item]:
    """`map` in threads. Unlike an executor's, it draws items only as results are taken."""
    running: deque[Future[Item]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def table_chunks(
    source: Any,
    wanted: Sequence[Names],
    *,
    encoding: str | None = None,
    separator: str | None = None,
    edge_list: bool = False,
    whole: bool = False,
) -> Iterator[Table]:
    """At least one table, all with one header. Their rows together are those of `load_table`."""
    suffix = format_suffix(source) if isinstance(source, str | os.PathLike) else None
    # Chunks take several passes, and a pipe can be read only once.
    if whole or suffix is None or suffix in tables.NOT_BY_ROWS or not Path(source).is_file():
        options: dict[str, Any] = {"encoding": encoding, "separator": separator}
        return iter([tables.load_table(source, wanted, edge_list=edge_list, **options)])
    if suffix in tables.JSON_LINES:
        return _named(source, _json_chunks(source, encoding))
    if suffix in tables.PARQUET:
        return _named(source, _parquet_chunks(source))
    return _delimited(source, wanted, encoding, separator, edge_list)


def _delimited(
    path: PathLike, wanted: Sequence[Names], encoding: str | None, given: str | None, edges: bool
) -> Iterator[Table]:
    def lines() -> Iterator[str]:
        read = read_lines(path, encoding)
        return (tables.COMMENT.sub("", line) for line in read) if edges else read

    top = list(islice(lines(), tables.PREVIEW_LINES))
    name, separator = str(path), tables.choose_separator(given, top, wanted, edges)
    rows: Iterator[Sequence[str]] = cells.quoted_rows(lines(), separator, name)
    # One stray quotation mark anywhere decides how all the others are read.
    if separator not in ",;" and any('"' in line for line in lines()):
        try:
            deque(cells.quoted_rows(lines(), separator, name), maxlen=0)
        except csv.Error:
            rows = cells.unquoted_rows(lines(), separator)
    pieces = chunks(rows, lambda row: sum(map(len, row)))
    opening = next(pieces, [])
    table, n_rows = tables.grid_table(name, opening, wanted), len(opening)
    yield table
    for piece in pieces:
        yield tables.table_under(name, table.header, table.headed, piece, n_rows + 1)
        n_rows += len(piece)


def _named(path: PathLike, pieces: Iterable[tuple[cells.NamedColumns, int]]) -> Iterator[Table]:
    n_rows = 0
    for columns, size in pieces:
        yield Table(str(path), *columns, range(n_rows + 1, n_rows + 1 + size))
        n_rows += size
    if not n_rows:
        raise ValueError(f"{path} is empty.")


def _json_chunks(path: PathLike, encoding: str | None) -> Iterator[tuple[cells.NamedColumns, int]]:
    def records() -> Iterator[dict[str, Any]]:
        blocks = chunks(read_lines(path, encoding), len)
        return cells.json_records(("\n".join(chain(block, [""])) for block in blocks), path)

    names = cells.json_names(records())  # a field may first appear anywhere
    for piece in chunks(records(), lambda record: sum(map(len, map(str, record.values())))):
        yield cells.json_columns(piece, names), len(piece)


def _parquet_chunks(path: PathLike) -> Iterator[tuple[cells.NamedColumns, int]]:
    def columns(batch: Any) -> cells.NamedColumns:
        return batch.schema.names, lambda i: list(map(cells.cell_text, batch[i].to_pylist()))

    with open_binary(path) as stream:
        file = cells.open_parquet(stream, path, buffer_size=CHUNK_CHARACTERS, pre_buffer=False)
        for batch in file.iter_batches(_PARQUET_ROWS):
            yield columns(batch), len(batch)
