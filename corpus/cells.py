"""The cells of delimited text, workbooks, JSON and Parquet, as strings."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from topyro.corpus.files import PathLike, check_size, read_bytes, read_text, unix_line_ends

Rows = Sequence[Sequence[str]]
NamedColumns = tuple[list[str], Callable[[int], list[str]]]

SPACES = " "
ONE_COLUMN = "\x1f"  # A separator that text does not hold.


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
    if separator == SPACES:
        lines = [" ".join(line.split()) for line in lines[:limit]]
    rows: list[tuple[str, ...]] = []
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=separator,
        skipinitialspace=separator != ONE_COLUMN,
        strict=limit is None,
    )
    # The csv module's limit on a cell is global, and shorter than many documents.
    previous_limit = csv.field_size_limit(2**31 - 1)
    try:
        rows.extend(map(tuple, islice(reader, limit)))  # The garbage collector skips tuples.
    except csv.Error:
        if separator in ",;":
            raise ValueError(
                f"{name}, row {len(rows) + 1}: a cell opens with a quotation mark that is not "
                'closed at its end. Put the whole cell in quotes, and double those inside it ("").'
            ) from None
        # Most programs that write tabs do no quoting, so there a quotation mark is plain text.
        return [line.split(separator) for line in lines]
    finally:
        csv.field_size_limit(previous_limit)
    return rows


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
    records = list(_json_records(read_text(path, encoding), path))
    names = list({name: None for record in records for name in record})
    return names, lambda column: [cell_text(record.get(names[column])) for record in records]


def _json_records(text: str, path: PathLike) -> Iterator[dict[str, Any]]:
    decoder, position = json.JSONDecoder(strict=False), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise ValueError(f"{path}, line {error.lineno}, is not JSON: {error.msg}.") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                line = text.count("\n", 0, position) + 1
                raise ValueError(f"{path}, line {line}: expected a JSON object with named fields.")
            yield record
        position = end


def read_parquet(path: PathLike) -> NamedColumns:
    """The columns of a Parquet file. Only those asked for are decoded."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(read_bytes(path)))
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_size(sum(group.total_byte_size for group in groups), path)
    names = file.schema_arrow.names
    return names, lambda column: list(map(cell_text, file.read([names[column]])[0].to_pylist()))


def read_frame(frame: Any) -> NamedColumns:
    """The columns of a pandas or Polars DataFrame."""
    names = list(frame.columns)
    return list(map(str, names)), lambda i: list(map(cell_text, frame[names[i]].to_list()))
