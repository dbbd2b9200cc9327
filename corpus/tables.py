"""One reader for tables as people save them: delimited text, xlsx, JSON, Parquet or a DataFrame."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from topyro.corpus import cells
from topyro.corpus.cells import ONE_COLUMN, SPACES, Rows
from topyro.corpus.files import format_suffix, read_text

Names = Sequence[str]

SEPARATORS = ("\t", ",", ";", "|")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".numbers", ".doc", ".docx", ".pdf")
NOT_BY_ROWS = (".json", *_WORKBOOKS, *_UNREAD)  # formats that can only be opened whole
PREVIEW_LINES = 5000
_PREVIEW_ROWS = 60
_MAX_TITLE_ROWS = 5
COMMENT = re.compile(r"^[#%](?:[#% ].*)?$", re.MULTILINE)
_WEIGHT = re.compile(r"[-+.,\deE]*|\{.*")  # The braces are NetworkX's edge attributes.
_OTHER_NAMES = {
    "source": ("from", "src", "citing", "from node id", "source id", "citing id", "from id"),
    "target": ("to", "dst", "cited", "to node id", "target id", "cited id", "to id"),
    "head": ("subject", "h", "source", "from", "head id", "head entity"),
    "relation": ("predicate", "r", "property", "rel", "type", "relation id", "relationship"),
    "tail": ("object", "t", "target", "to", "tail id", "tail entity"),
    "entity": ("id", "entity id"),
    "alias": ("aliases", "name", "label", "mention", "surface form"),
}


@dataclass(frozen=True)
class Table:
    """Columns of strings under a header. If `headed` is false, `header` is the first data row."""

    name: str
    header: Sequence[str]
    column: Callable[[int], list[str]]
    row_numbers: Sequence[int] | None = None
    headed: bool = True

    def find(self, names: Names) -> int | None:
        """The column called by the earliest of `names`, ignoring case, spaces and punctuation."""
        for name in names:
            matches = [i for i, cell in enumerate(self.header) if _key(cell) == _key(name)]
            if len(matches) > 1:
                matches = [i for i in matches if self.header[i] == name] or matches
            if len(matches) > 1:
                raise ValueError(f"{self.name} has several columns called {name!r}. Rename one.")
            if matches:
                return matches[0]
        return None

    def filled(self, column: int, what: str) -> list[str]:
        """A column without surrounding spaces, in which an empty cell is an error."""
        values = list(map(str.strip, self.column(column)))
        if not all(values):
            index = values.index("")
            row = self.row_numbers[index] if self.row_numbers else index + 1
            raise ValueError(f"{self.name}, row {row}, has no {what}. Fill it in or delete it.")
        return values

    def shown_header(self) -> str:
        return ", ".join(repr(cell[:30]) for cell in self.header[:12])


def read_table(
    path: Any,
    columns: Names,
    *,
    encoding: str | None = None,
) -> dict[str, list[str]]:
    """Read `columns` of a table as `{column: [a string per row]}`, in the order of `columns`.

    `path` is delimited text (tabs, commas, semicolons, bars or spaces; gzip, bzip2 or xz too),
    xlsx, JSON Lines, Parquet or a DataFrame. A header that names every column, in any order and
    case or by a usual synonym ("subject" for "head"), picks them out. Otherwise the table must have
    just these columns, in this order. Blank rows, a title above the table and "# comments" are
    skipped, and cells are stripped. An empty cell or a row of another width is a ValueError that
    names the row.

        heads, relations, tails = read_table("train.tsv", ("head", "relation", "tail")).values()
    """
    table = load_table(path, with_synonyms(columns), edge_list=True, encoding=encoding)
    return pick_columns(table, columns)


def pick_columns(table: Table, columns: Names, weighted: bool = False) -> dict[str, list[str]]:
    """`columns` by name, or else by position. If `weighted`, a column of numbers may follow."""
    found = [table.find(names) for names in with_synonyms(columns)] if table.headed else []
    positions = [position for position in found if position is not None]
    if len(positions) < len(columns):
        first = int(table.header[0] == "")  # pandas and R write row labels under an empty name.
        positions = list(range(first, first + len(columns)))
        surplus = table.header[first + len(columns) :]
        harmless = not any(surplus) or (weighted and _WEIGHT.fullmatch(surplus[0].strip()))
        # "head, tail, kind" is a header in another order, not a row of data.
        half_named = len(set(map(_key, table.header)) & set(columns)) > 1
        if len(table.header) <= positions[-1] or not harmless or half_named:
            raise ValueError(
                f"{table.name} needs the {len(columns)} columns {', '.join(columns)}, but its "
                f"first row is {table.shown_header()}. Add a header with those names."
            )
    return {name: table.filled(i, name) for name, i in zip(columns, positions, strict=True)}


def load_table(
    source: Any,
    wanted: Sequence[Names],
    *,
    encoding: str | None = None,
    separator: str | None = None,
    edge_list: bool = False,
) -> Table:
    """Find the table in `source`. Its header is a row with one name from each group of `wanted`.

    An `edge_list` may have comments, and spaces between its columns.
    """
    if not isinstance(source, str | os.PathLike):
        return _named_table("The DataFrame", cells.read_frame(source))
    name, suffix = str(source), format_suffix(source)
    if suffix in (*JSON_LINES, ".json"):
        return _named_table(name, cells.read_json(source, encoding))
    if suffix in PARQUET:
        return _named_table(name, cells.read_parquet(source))
    if suffix in _WORKBOOKS:
        return grid_table(name, _choose_sheet(cells.read_sheets(source), wanted, name), wanted)
    if suffix in _UNREAD:
        raise ValueError(f"{name}: {suffix} files are not read. Save it as xlsx, CSV or text.")
    text = read_text(source, encoding)
    lines = (COMMENT.sub("", text) if edge_list else text).split("\n")
    separator = choose_separator(separator, lines, wanted, edge_list)
    return grid_table(name, cells.split_lines(lines, separator, name), wanted)


def header_row(rows: Rows, wanted: Sequence[Names]) -> int | None:
    """The widest row near the top that names every wanted column, unless it looks like data."""
    rows = rows[:_PREVIEW_ROWS]
    widths = [max((i for i, cell in enumerate(row, 1) if cell.strip()), default=0) for row in rows]

    def is_header(index: int) -> bool:
        keys = {_key(cell) for cell in rows[index] if len(cell) < 200}
        # A title may be as wide as the header ("Exported:,3 May"), but so is the real header
        # above a cell that happens to say "Abstract". Only the first choice of names outranks it.
        as_wide = sum(width >= widths[index] for width in widths[:index])
        if all(_key(names[0]) in keys for names in wanted):
            return as_wide <= _MAX_TITLE_ROWS
        return as_wide == 0 and all(keys.intersection(map(_key, names)) for names in wanted)

    return max(filter(is_header, range(len(rows))), key=widths.__getitem__, default=None)


def with_synonyms(columns: Names) -> list[Names]:
    return [(column, *_OTHER_NAMES.get(column, ())) for column in columns]


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower()) or name


def _given_separator(separator: str | None) -> str | None:
    separator = {"\\t": "\t", "tab": "\t", "space": SPACES}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"--separator must be one character, or 'tab', not {separator!r}.")
    return separator


def choose_separator(
    given: str | None, lines: list[str], wanted: Sequence[Names], edge_list: bool
) -> str:
    """The separator that reveals a header, or else that cuts the most rows to one width."""
    if given := _given_separator(given):
        return given
    candidates = (*SEPARATORS, SPACES) if edge_list else SEPARATORS
    top = [line for line in lines[:PREVIEW_LINES] if line.strip()]
    previews = {mark: cells.split_lines(top, mark, "", _PREVIEW_ROWS) for mark in candidates}
    headers = {mark: header_row(rows, wanted) for mark, rows in previews.items()}
    for mark, header in headers.items():
        if header is not None and len(previews[mark][header]) > 1:
            return mark
    if not edge_list and headers["\t"] is not None:
        return ONE_COLUMN

    def evenness(mark: str) -> float:
        fewest = 2 if mark == "\t" else max(2, len(wanted))
        widths = Counter(len(row) for row in previews[mark] if len(row) >= fewest)
        share = max(widths.values(), default=0) / max(len(previews[mark]), 1)
        # Names hold spaces and commas, but hardly ever tabs.
        return share * {"\t": 2, SPACES: 0.5}.get(mark, 1)

    return max(candidates, key=evenness)


def _choose_sheet(sheets: dict[str, Rows], wanted: Sequence[Names], name: str) -> Rows:
    filled = [title for title, rows in sheets.items() if any(map(any, rows))]
    titles = [title for title in filled if header_row(sheets[title], wanted) is not None] or filled
    if len(titles) > 1:
        raise ValueError(
            f"{name} has several sheets ({', '.join(titles)}), and not exactly one has a column "
            f"called {wanted[0][0]!r}. Save the sheet that you mean as a file of its own."
        )
    return sheets[titles[0]] if titles else []


def _named_table(name: str, columns: cells.NamedColumns) -> Table:
    if not columns[0]:
        raise ValueError(f"{name} is empty.")
    return Table(name, *columns)


def grid_table(name: str, rows: Rows, wanted: Sequence[Names]) -> Table:
    """The table in a grid, below any title."""
    filled = (number for number, row in enumerate(rows, 1) if "".join(row).strip())
    numbers = list(islice(filled, _PREVIEW_ROWS))
    if not numbers:
        raise ValueError(f"{name} is empty.")
    top = [rows[number - 1] for number in numbers]
    start = header_row(top, wanted)
    headed = start is not None
    if start is None:
        widths = [sum(map(bool, map(str.strip, row))) for row in top]
        usual = Counter(reversed(widths)).most_common(1)[0][0]
        start = widths.index(usual) if usual < 2 else next(i for i, n in enumerate(widths) if n > 1)
    return table_under(name, top[start], headed, rows[numbers[start] - 1 :], numbers[start])


def table_under(name: str, header: Sequence[str], headed: bool, rows: Rows, first: int) -> Table:
    """Drop the header and blank rows from rows numbered from `first`, and check the rest."""
    # With no other cell on its line, an empty text is written as "".
    empty_text = ("",) if len(header) == 1 else None
    numbers = [n for n, row in enumerate(rows, first) if "".join(row).strip() or row == empty_text]
    if headed:  # Files that were joined end to end repeat their header.
        numbers = [number for number in numbers if rows[number - first] != header]
    body = [rows[number - first] for number in numbers]

    def uneven(index: int) -> ValueError:
        return ValueError(
            f"{name}, row {numbers[index]}, has {len(body[index])} cells where the first row "
            f"({', '.join(header)[:80]}) has {len(header)}. Put quotes around any cell that holds "
            "the separator or a line break, or name the right separator with --separator."
        )

    if max(map(len, body), default=0) > len(header):
        for index, row in enumerate(body):
            if "".join(row[len(header) :]).strip():
                raise uneven(index)

    def column(position: int) -> list[str]:
        try:
            return [row[position] for row in body]
        except IndexError:
            raise uneven(next(i for i, row in enumerate(body) if len(row) <= position)) from None

    return Table(name, header, column, numbers, headed)
