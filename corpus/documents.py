"""Reading documents and their ids."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from topyro.corpus import cells, files
from topyro.corpus.tables import Table, header_row, load_table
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
    names = (text_column,) if text_column else TEXT_NAMES
    if isinstance(source, str | os.PathLike):
        if Path(source).is_dir():
            return _read_folder(Path(source), encoding)
        if files.format_suffix(source) in _TEXT_SUFFIXES and not (text_column or separator):
            lines = files.read_text(source, encoding).rstrip().split("\n")
            if not (id_column or _has_header(lines)):
                return _from_lines(lines, source)
    elif not hasattr(source, "columns"):
        raise ValueError(
            f"Documents are read from a path or a DataFrame, not from a {type(source).__name__}. "
            "For strings in memory, use Corpus.from_texts."
        )
    table = load_table(source, [names], encoding=encoding, separator=separator)
    text_position = _text_position(table, names)
    texts = tuple(table.column(text_position))
    if not texts:
        raise ValueError(f"{table.name} has a header but no documents.")
    ids = _find_ids(table, id_column, source.index if hasattr(source, "iloc") else None)
    if ids is None and for_links:
        _refuse_hidden_ids(table, text_position)
    return as_ids(ids, len(texts)), texts


def as_ids(ids: Iterable[Any] | None, n_docs: int) -> tuple[str, ...]:
    """One distinct string per document; by default the row numbers."""
    if ids is None:
        return tuple(map(str, range(n_docs)))
    names = tuple(cells.cell_text(name).strip() for name in ids)
    if len(names) != n_docs:
        raise ValueError(f"There are {len(names):,} ids for {n_docs:,} documents.")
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


def _from_lines(lines: list[str], path: files.PathLike) -> Documents:
    if lines == [""]:
        raise ValueError(f"{path} is empty.")
    if len(lines) > 1 and all(re.match(r"\S+\t", line) for line in lines if line):
        raise ValueError(
            f"Every line of {path} starts with a word and a tab, so it seems to be a table. Add a "
            "header that calls its columns id and text, or name yours with --text-column."
        )
    return as_ids(None, len(lines)), tuple(lines)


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


def _read_folder(folder: Path, encoding: str | None) -> Documents:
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
    files.check_size(sum(path.stat().st_size for path in paths), folder)
    texts, size = [], 0
    for path in paths:
        texts.append(files.read_text(path, encoding))
        size += len(texts[-1])
        files.check_size(size, folder)
    return as_ids(paths.values(), len(paths)), tuple(texts)
