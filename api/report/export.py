"""The CSV files of a fit."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import starmap
from pathlib import Path
from typing import IO, Any

import numpy as np

from topyro.corpus.files import atomic_path
from topyro.corpus.mapped import blocks
from topyro.report import rankings
from topyro.report.fitted import Fitted

WORDS_PER_TOPIC = 20
CELLS_PER_BLOCK = 250_000

# Apostrophes that are already there get one more, so that two ids never become one.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
SIGNED_NUMBER = re.compile(r"[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# Spreadsheets in many countries split a line at semicolons or tabs.
NEEDS_QUOTES = re.compile(r'[,";\t\r\n]')


def write_tables(fitted: Fitted, folder: str | Path) -> None:
    """Write `doc_topics.csv` and `topics.csv` into a folder."""
    write_doc_topics(fitted.ids, fitted.doc_topic, Path(folder, "doc_topics.csv"))
    ranked = np.array(rankings.top_words(fitted, WORDS_PER_TOPIC))
    topics, ranks = np.indices(ranked.shape).reshape(2, -1)
    columns = {
        "topic": topics,
        "rank": ranks + 1,
        "word": [fitted.vocabulary[word] for word in ranked.flat],
        "probability": fitted.topic_word[topics, ranked.ravel()].astype(np.float32),
    }
    _write_csv([columns], "word", Path(folder, "topics.csv"))


def write_doc_topics(ids: Sequence[str], doc_topic: np.ndarray, path: str | Path) -> None:
    """Write a row per document: `id`, `topic_0`, `topic_1` and so on, in single precision."""
    write_batches(((ids[span], rows) for span, rows in blocks(doc_topic)), path)


def write_batches(batches: Iterable[tuple[Sequence[str], np.ndarray]], path: str | Path) -> None:
    """`write_doc_topics` for batches of ids and rows, each written as it comes."""

    def columns(ids: Sequence[str], doc_topic: np.ndarray) -> dict[str, Any]:
        by_topic = np.asarray(doc_topic).T.astype(np.float32, order="C")
        return {"id": ids, **{f"topic_{topic}": shares for topic, shares in enumerate(by_topic)}}

    _write_csv(starmap(columns, batches), "id", Path(path))


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if FORMULA.match(cell) and not SIGNED_NUMBER.fullmatch(cell) else cell


def _write_csv(batches: Iterable[dict[str, Any]], text_column: str, path: Path) -> None:
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        for number, columns in enumerate(batches):
            if not number:
                file.write(",".join(columns).encode() + b"\n")
            _write_rows(columns, text_column, file)


def _write_rows(columns: dict[str, Any], text_column: str, file: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import csv

    texts = [as_text(cell) for cell in columns[text_column]]
    table = pa.table(columns | {text_column: pa.array(texts, pa.string())})
    # Arrow quotes either every string or none.
    quoting = "needed" if NEEDS_QUOTES.search("".join(texts)) else "none"
    options = csv.WriteOptions(include_header=False, quoting_style=quoting)

    def formatted(block: pa.RecordBatch) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        csv.write_csv(block, sink, options)
        return sink.getvalue()

    pieces = table.to_batches(max(1, CELLS_PER_BLOCK // len(columns)))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        file.writelines(pool.map(formatted, pieces))
