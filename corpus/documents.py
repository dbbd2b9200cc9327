"""Reading documents and their ids."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from topyro.corpus import cells, files
from topyro.corpus.chunks import chunks, table_chunks
from topyro.corpus.tables import Table, header_row
from topyro.corpus.vocabulary import check_distinct

TEXT_NAMES = ("text", "abstract", "body", "content", "document", "texts", "abstracts")
ID_NAMES = ("id", "doc id", "document id", "paper id", "article id")
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".tex", "")


Documents = tuple[tuple[str, ...], tuple[str, ...]]


def read_documents(
    source: Any,
    *,
    text_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    for_links: bool = False,
) -> Documents:
    """Read `(ids, texts)` from a table, a DataFrame, a file of one document per line or a folder.

    Without an id column, ids are row numbers from 0, a DataFrame's index, or file names. If the
    ids are `for_links`, row numbers do not stand in while another column might hold the real ids.
    """
    ids: list[str] = []
    texts: list[str] = []
    options = text_column, id_column, encoding, separator
    for some_ids, some_texts in document_chunks(source, *options, for_links=for_links, whole=True):
        ids += some_ids
        texts += some_texts
    return checked_ids(tuple(ids)), tuple(texts)


def document_chunks(
    source: Any,
    text_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    *,
    for_links: bool = False,
    whole: bool = False,
) -> Iterator[Documents]:
    """`read_documents` a chunk at a time, with ids that are not yet known to be distinct.

    A source that is read `whole` is quicker, but limited in size.
    """
    names = (text_column,) if text_column else TEXT_NAMES
    if isinstance(source, str | os.PathLike):
        if Path(source).is_dir():
            return _from_folder(Path(source), encoding, whole)
        if files.format_suffix(source) in _TEXT_SUFFIXES and not (text_column or separator):
            lines = _without_blank_end(
                files.read_text(source, encoding).split("\n")
                if whole
                else files.read_lines(source, encoding)
            )
            top = list(islice(lines, 10))
            if not (id_column or _has_header(top)):
                return _from_lines(chain(top, lines), source)
    elif not hasattr(source, "columns"):
        raise ValueError(
            f"Documents are read from a path or a DataFrame, not from a {type(source).__name__}. "
            "For strings in memory, use Corpus.from_texts."
        )
    tables = table_chunks(source, [names], encoding=encoding, separator=separator, whole=whole)
    index = source.index if hasattr(source, "iloc") else None
    return _from_tables(tables, names, id_column, index, for_links)


def as_ids(ids: Iterable[Any] | None, n_docs: int) -> tuple[str, ...]:
    """One distinct string per document; by default the row numbers."""
    if ids is None:
        return _row_numbers(0, n_docs)
    names = _as_names(ids)
    if len(names) != n_docs:
        raise ValueError(f"There are {len(names):,} ids for {n_docs:,} documents.")
    return checked_ids(names)


def checked_ids(names: tuple[str, ...]) -> tuple[str, ...]:
    if not all(names):
        raise ValueError(f"The document at row {names.index('')} has no id.")
    check_distinct(names, "document ids")
    return names


def as_texts(texts: Iterable[Any]) -> tuple[str, ...]:
    """One string per document. None and NaN stand for an empty document."""
    if (
        isinstance(texts, str | bytes)
        or not isinstance(texts, Iterable)
        or hasattr(texts, "columns")
    ):
        raise ValueError(
            "Expected a list of texts. Write [text] for one document, and use Corpus.read for a "
            "file or a DataFrame."
        )
    if isinstance(texts, Mapping | set | frozenset):
        raise ValueError(
            f"Expected a list of texts, not a {type(texts).__name__}. For a dictionary from ids to "
            "texts, write Corpus.from_texts(documents.values(), documents.keys())."
        )
    strings = []
    for row, text in enumerate(texts):
        if not isinstance(text, str) and (hasattr(text, "__len__") or cells.cell_text(text)):
            raise ValueError(
                f"Each document must be a string, but the one at row {row} is of type "
                f"{type(text).__name__}. Join lists of tokens with spaces, and pass "
                "tokenizer=str.split to keep them as they are."
            )
        strings.append(cells.cell_text(text))
    if not strings:
        raise ValueError("There are no documents.")
    return tuple(strings)


def _without_blank_end(lines: Iterable[str]) -> Iterator[str]:
    """The lines of `text.rstrip()`."""
    held: list[str] = []
    for line in lines:
        if line.strip():
            yield from held
            held.clear()
        held.append(line)
    if held and held[0].strip():
        yield held[0].rstrip()


def _from_lines(lines: Iterable[str], path: files.PathLike) -> Iterator[Documents]:
    n_docs, tabbed = 0, True
    for texts in chunks(lines, len):
        tabbed = tabbed and all(re.match(r"\S+\t", line) for line in texts if line)
        yield _row_numbers(n_docs, len(texts)), tuple(texts)
        n_docs += len(texts)
    if not n_docs:
        raise ValueError(f"{path} is empty.")
    if n_docs > 1 and tabbed:
        raise ValueError(
            f"Every line of {path} starts with a word and a tab, so it seems to be a table. Add a "
            "header that calls its columns id and text, or name yours with --text-column."
        )


def _from_tables(
    tables: Iterable[Table],
    names: tuple[str, ...],
    id_column: str | None,
    index: Any,
    for_links: bool,
) -> Iterator[Documents]:
    n_docs = 0
    for table in tables:
        text_position = _text_position(table, names)
        if not (texts := tuple(table.column(text_position))):
            continue
        ids = _find_ids(table, id_column, index)
        if ids is None and for_links and not n_docs:
            _refuse_hidden_ids(table, text_position)
        yield _row_numbers(n_docs, len(texts)) if ids is None else _as_names(ids), texts
        n_docs += len(texts)
    if not n_docs:
        raise ValueError(f"{table.name} has a header but no documents.")


def _row_numbers(first: int, n_docs: int) -> tuple[str, ...]:
    return tuple(map(str, range(first, first + n_docs)))


def _as_names(ids: Iterable[Any]) -> tuple[str, ...]:
    return tuple(cells.cell_text(name).strip() for name in ids)


def _find_ids(table: Table, id_column: str | None, index: Any) -> Iterable[Any] | None:
    """The id column, or else a DataFrame's `index` if that says more than the row number."""
    position = table.find((id_column,) if id_column else ID_NAMES)
    if position is not None:
        return table.filled(position, "id")
    if id_column and id_column != getattr(index, "name", None):
        raise ValueError(
            f"{table.name} has no column {id_column!r} (--id-column): "
            f"its columns are {table.shown_header()}."
        )
    if index is None or index.name:
        return index
    return index if index.is_unique and index.tolist() != list(range(len(index))) else None


def _refuse_hidden_ids(table: Table, text_position: int) -> None:
    for position, name in enumerate(table.header):
        values = table.column(position)
        distinct = len(set(values)) == len(values) and all(values)
        if distinct and position != text_position and tuple(values) != as_ids(None, len(values)):
            raise ValueError(
                f"Links need ids, but {table.name} has no column called 'id'. If {name!r} or "
                "another column holds them, name it with --id-column; otherwise add one."
            )


def _has_header(lines: list[str]) -> bool:
    """Whether a .txt file is a table, such as Excel's "Text (Tab delimited)"."""
    return any(
        header_row([line.split(mark) for line in lines[:10]], wanted) is not None
        and sum(mark in line for line in lines[:10]) > 1
        for mark, wanted in (
            ("\t", [TEXT_NAMES]),
            (",", [TEXT_NAMES, ID_NAMES]),
            (";", [TEXT_NAMES, ID_NAMES]),
        )
    )


def _text_position(table: Table, names: tuple[str, ...]) -> int:
    found = {name: table.find((name,)) for name in names} if table.headed else {}
    present = [name for name, position in found.items() if position is not None]
    if len(present) > 1 and present[0] != names[0]:
        raise ValueError(
            f"{table.name} has several columns that may hold the text ({', '.join(present)}). "
            "Choose one with --text-column."
        )
    position = found[present[0]] if present else None
    if position is None and table.headed and len(table.header) == 1 and names == TEXT_NAMES:
        position = 0
    if position is None:
        raise ValueError(
            f"{table.name} has no column called {names[0]!r}: its first row is "
            f"{table.shown_header()}. Name the column of text with --text-column, or add a header. "
            "If the columns are cut wrongly, use --separator."
        )
    return position


def _from_folder(folder: Path, encoding: str | None, whole: bool) -> Iterator[Documents]:
    """Each text file below `folder` is a document, and its path without ".txt" is its id."""
    paths = {}
    for path in sorted(folder.rglob("*")):
        relative, suffix = path.relative_to(folder), files.format_suffix(path)
        hidden = any(part.startswith((".", "__MACOSX")) for part in relative.parts)
        if path.is_file() and not hidden and (suffix in _TEXT_SUFFIXES or suffix[1:].isdigit()):
            name = unicodedata.normalize("NFC", relative.as_posix())  # macOS splits accents.
            paths[path] = name[: name.lower().rindex(suffix)] if suffix[1:].isalpha() else name
    if not paths:
        raise ValueError(
            f"The folder {folder} has no text files ({', '.join(_TEXT_SUFFIXES[:-1])} or no "
            "suffix). To read a table in it, give the table's own path."
        )
    if whole:
        files.check_size(sum(path.stat().st_size for path in paths), folder)
    size = 0
    for path, name in paths.items():
        text = files.read_text(path, encoding)
        size += len(text)
        if whole:
            files.check_size(size, folder)
        yield _as_names([name]), (text,)
