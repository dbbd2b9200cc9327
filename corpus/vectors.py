"""Labelled vectors, and the word2vec and GloVe text formats."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

import numpy as np

from topyro.corpus.files import PathLike, atomic_path, format_suffix, open_binary
from topyro.corpus.tokens import fold
from topyro.corpus.vocabulary import positions_in

_UNDECODED = re.compile("[\\udc80-\\udcff]")
_BINARY_ADVICE = (
    "If it is in word2vec's binary format, convert it with gensim: "
    "KeyedVectors.load_word2vec_format(path, binary=True).save_word2vec_format(new_path)."
)


@dataclass(frozen=True, eq=False, repr=False)
class Vectors:
    """A float32 row of `values` for each word or entity in `labels`."""

    labels: tuple[str, ...]
    values: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(map(str, self.labels)))
        object.__setattr__(self, "values", np.asarray(self.values, np.float32))
        if self.values.ndim != 2 or len(self.values) != len(self.labels):
            raise ValueError(
                f"Vectors need a row for each of the {len(self.labels):,} labels, but the values "
                f"have shape {self.values.shape}."
            )
        finite = np.isfinite(self.values).all(axis=1)
        if not finite.all():
            raise ValueError(f"The vector of {self.labels[finite.argmin()]!r} is NaN or infinite.")

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Vectors({len(self):,} labels, {self.values.shape[1]} dimensions)"

    @classmethod
    def read(
        cls, path: PathLike, *, only: Collection[str] | None = None, encoding: str | None = None
    ) -> "Vectors":
        """Read lines of a label and its numbers, with or without word2vec's header line.

        The file may be compressed. A label may hold spaces; one that ends in a decimal number, such
        as "Web 2.0", needs a tab after it. With `only`, other labels (in any letter case) are left
        out, so a huge file costs little time and memory.
        """
        if format_suffix(path) == ".bin":
            raise ValueError(f"{path} is not a text file of vectors. {_BINARY_ADVICE}")
        wanted = None if only is None else set(map(fold, only))
        labels, rows, n_lines = [], [], 0
        with open_binary(path) as file:
            lines = _numbered_lines(file, path, encoding or "utf-8")
            top = list(islice(lines, 20))
            n_promised, dim = _layout([line for _, line in top], path)
            for number, line in chain(top[n_promised is not None :], lines):
                n_lines += 1
                if wanted is not None and _can_skip(line, dim, wanted):
                    continue
                label, row = _parse(line, dim, f"{path}, line {number}")
                if wanted is None or fold(label) in wanted:
                    labels.append(label)
                    rows.append(row)
        if n_promised is not None and n_lines < n_promised:
            raise ValueError(
                f"{path} has {n_lines:,} vectors, but line 1 promises {n_promised:,}. The file may "
                "be cut short; if you shortened it yourself, delete that line."
            )
        return cls(tuple(labels), np.array(rows, np.float32).reshape(len(labels), dim))

    def write(self, path: PathLike) -> None:
        """Write word2vec's text format atomically, with digits enough to read back exactly."""
        for label in self.labels:
            if not label or label != label.strip() or set(label) & set("\t\r\n"):
                raise ValueError(f"The label {label!r} cannot stand on a line of a vector file.")
        numbers = " ".join(["%.9g"] * self.values.shape[1])
        with atomic_path(path) as temporary, open_binary(temporary, "wb") as file:
            file.write(f"{len(self)} {self.values.shape[1]}\n".encode())
            for label, row in zip(self.labels, self.values, strict=True):
                gap = "\t" if _ends_like_a_value(label) else " "
                file.write(f"{label}{gap}{numbers % tuple(row.tolist())}\n".encode())

    def lookup(
        self, labels: Sequence[str], any_case: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row for each of `labels`, zero where there is none, and a mask of those found."""
        rows = positions_in(self.labels, labels, any_case)
        if any_case:
            rows = np.where(rows >= 0, rows, positions_in(self.labels, [*map(fold, labels)], True))
        found = rows >= 0
        values = np.zeros((len(labels), self.values.shape[1]), np.float32)
        values[found] = self.values[rows[found]]
        return values, found


def _numbered_lines(file: IO[bytes], path: PathLike, encoding: str) -> Iterator[tuple[int, str]]:
    # Bytes that do not decode become lone surrogates, so that their line can be named.
    with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
        for number, line in enumerate(text, 1):
            if not line.isascii() and _UNDECODED.search(line):
                raise ValueError(
                    f"{path}, line {number}, is not {encoding} text. Save the file as UTF-8. "
                    f"{_BINARY_ADVICE}"
                )
            line = line.removeprefix("\ufeff").strip(" \t\n")
            if line and not line.isspace():
                yield number, line


def _layout(lines: list[str], path: PathLike) -> tuple[int | None, int]:
    """The number of vectors that a header promises, if there is a header, and their dimension."""
    if not lines:
        raise ValueError(f"{path} is empty.")
    widths = [_trailing_numbers(line) for line in lines]
    first = lines[0].split()
    numbers = len(first) == 2 and all(map(str.isdecimal, first))
    # "7 3" is a vector rather than a header only if the other vectors have one dimension too.
    if numbers and (int(first[1]) == 1 or set(widths[1:]) != {1}):
        n_promised, dim = int(first[0]), int(first[1])
    else:
        n_promised, dim = None, max(widths, key=widths.count)
    if dim == 0:
        raise ValueError(
            f"{path} is not a file of vectors: each line needs a label and then numbers, with "
            f"spaces between them, but the first is {lines[0][:60]!r}."
        )
    return n_promised, dim


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _trailing_numbers(line: str) -> int:
    fields = line.split()[:0:-1]
    return next((n for n, field in enumerate(fields) if not _is_number(field)), len(fields))


def _ends_like_a_value(label: str) -> bool:
    """ "Apollo 11" is a label, but "word 0.25" is more likely a line with a number too many."""
    return any(
        word[-1].isdigit() and not word.isdecimal() and _is_number(word)
        for word in label.split()[1:][-1:]
    )


def _can_skip(line: str, dim: int, wanted: set[str]) -> bool:
    """Whether a line is not wanted and looks sound, which is far quicker to see than to parse."""
    label, _, numbers = line.partition(" ")
    sound = numbers.encode().translate(None, b"0123456789.eE+-") == b" " * (dim - 1)
    return sound and bool(numbers) and fold(label) not in wanted


def _parse(line: str, dim: int, where: str) -> tuple[str, np.ndarray]:
    label, *fields = line.rsplit(None, dim)
    if len(fields) == dim - 1 and line[0].isspace():  # GloVe has a no-break space as a word.
        label, fields = line[0], line.split()
    tab_ends_label = line.count("\t") == 1 and line.startswith(label + "\t")
    if len(fields) != dim or (_ends_like_a_value(label) and not tab_ends_label):
        raise ValueError(f"{where}, has {_trailing_numbers(line)} numbers instead of {dim}.")
    try:
        row = np.array(fields, np.float32)
    except ValueError as error:
        raise ValueError(f"{where}, is not a label and {dim} numbers: {error}") from None
    if not np.isfinite(row).all():
        raise ValueError(f"{where}, has a number that is NaN or infinite.")
    return label, row
