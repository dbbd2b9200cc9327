"""The cells of delimited text, workbooks, JSON and Parquet, as strings."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from topyro.corpus.files import PathLike, check_size, read_bytes, read_text, unix_line_ends

Rows = Sequence[Sequence[str]]
NamedColumns = tuple[list[str], Callable[[int], list[str]]]

SPACES = " "
ONE_COLUMN = "\x1f"  # A separator that text does not hold.
_ROWS_AT_ONCE = 64


def cell_text(value: Any) -> str:
    """A value as its owner would type it: "" if missing, and 7 rather than 7.0."""
    if isinstance(value, str):
        return str(value)
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return " ".join(map(cell_text, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def split_lines(lines: list[str], separator: str, name: object, limit: int | None = None) -> Rows:
    """Parse delimited lines; with a `limit`, only the first rows, forgiving stray quotes."""
    try:
        return list(islice(quoted_rows(lines, separator, name, strict=limit is None), limit))
    except csv.Error:
        return list(unquoted_rows(lines, separator))


def quoted_rows(
    lines: Iterable[str], separator: str, name: object, strict: bool = True
) -> Iterator[tuple[str, ...]]:
    """Rows whose cells may stand in quotes. `csv.Error` means that `unquoted_rows` applies."""
    reader = csv.reader(
        (line + "\n" for line in _single_spaced(lines, separator)),
        delimiter=separator,
        skipinitialspace=separator != ONE_COLUMN,
        strict=strict,
    )
    for first in count(1, _ROWS_AT_ONCE):
        rows: list[tuple[str, ...]] = []
        # The csv module's limit on a cell is global, and shorter than many documents.
        previous_limit = csv.field_size_limit(2**31 - 1)
        try:
            rows.extend(map(tuple, islice(reader, _ROWS_AT_ONCE)))  # The collector skips tuples.
        except csv.Error:
            if separator not in ",;":
                raise
            raise ValueError(
                f"{name}, row {first + len(rows)}: a cell opens with a quotation mark that is not "
                'closed at its end. Put the whole cell in quotes, and double those inside it ("").'
            ) from None
        finally:
            csv.field_size_limit(previous_limit)
        if not rows:
            return
        yield from rows


def unquoted_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Most programs that write tabs do no quoting, so there a quotation mark is plain text."""
    return (line.split(separator) for line in _single_spaced(lines, separator))


def _single_spaced(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (" ".join(line.split()) for line in lines) if separator == SPACES else lines


def read_sheets(path: PathLike) -> dict[str, Rows]:
    """The rows of each visible sheet of an xlsx workbook."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    def shown(cell: Any) -> str:
        text = unix_line_ends(unescape(cell_text(cell.value)))
        padded = text.isdigit() and set(cell.number_format or "") == {"0"}  # 7 shown as 007
        return text.zfill(len(cell.number_format)) if padded else text

    data = io.BytesIO(read_bytes(path))
    sheets: dict[str, Rows] = {}
    try:
        check_size(sum(member.file_size for member in ZipFile(data).infolist()), path)
        for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs record a wrong size.
                rows = [[shown(cell) for cell in row] for row in sheet.iter_rows()]
                width = max(map(len, rows), default=0)
                sheets[sheet.title] = [
                    row + [""] * (width - len(row)) if any(row) else [] for row in rows
                ]
    except (BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook: {error}") from None
    return sheets


def read_json(path: PathLike, encoding: str | None) -> NamedColumns:
    """The fields of JSON objects that stand one per line, or in one array."""
    records = list(json_records([read_text(path, encoding)], path))
    return json_columns(records, json_names(records))


def json_names(records: Iterable[dict[str, Any]]) -> list[str]:
    return list({name: None for record in records for name in record})


def json_columns(records: list[dict[str, Any]], names: list[str]) -> NamedColumns:
    return names, lambda column: [cell_text(record.get(names[column])) for record in records]


def json_records(blocks: Iterable[str], path: PathLike) -> Iterator[dict[str, Any]]:
    """The objects in a text that comes as blocks of whole lines."""
    decoder, blocks = json.JSONDecoder(strict=False), iter(blocks)
    text, position, lines_before = "", 0, 0
    while True:
        if position < len(text) and text[position].isspace():
            position += 1
            continue
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cut_short = error.pos == len(text) or error.msg.startswith("Unterminated")
            if cut_short and (block := next(blocks, None)) is not None:
                lines_before += text.count("\n", 0, position)
                text, position = text[position:] + block, 0
                check_size(len(text), f"One record of {path}")
                continue
            if position == len(text):
                return
            line = lines_before + error.lineno
            raise ValueError(f"{path}, line {line}, is not JSON: {error.msg}.") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                line = lines_before + text.count("\n", 0, position) + 1
                raise ValueError(f"{path}, line {line}: expected a JSON object with named fields.")
            yield record
        position = end


def read_parquet(path: PathLike) -> NamedColumns:
    """The columns of a Parquet file. Only those asked for are decoded."""
    import pyarrow as pa

    file = open_parquet(pa.BufferReader(read_bytes(path)), path)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(sum(group.total_byte_size for group in groups), path)
    names = file.schema_arrow.names
    return names, lambda column: list(map(cell_text, file.read([names[column]])[0].to_pylist()))


def open_parquet(stream: Any, path: PathLike, **options: Any) -> Any:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        return parquet.ParquetFile(stream, **options)
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None


def read_frame(frame: Any) -> NamedColumns:
    """The columns of a pandas or Polars DataFrame."""
    names = list(frame.columns)
    return list(map(str, names)), lambda i: list(map(cell_text, frame[names[i]].to_list()))
