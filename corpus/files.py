"""Opening users' files, compressed or not, and writing results atomically."""

import bz2
import gzip
import io
import lzma
import os
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

PathLike = str | os.PathLike[str]

MAX_INPUT_BYTES = 2**30
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ADVICE = (
    "Save it as UTF-8, or name its encoding with --encoding: cp1252 for a CSV file from "
    "Excel on Windows, utf-16 for Excel's Unicode text."
)


def format_suffix(path: PathLike) -> str:
    """The suffix that names the format: ".csv" for both `a.CSV` and `a.csv.gz`."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


@contextmanager
def open_binary(path: PathLike, mode: str = "rb") -> Iterator[IO[bytes]]:
    """Open a file, through gzip, bzip2 or xz if its suffix says so."""
    path = Path(path)
    if mode == "rb" and not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if path.is_dir():
        raise ValueError(f"{path} is a folder, but a file is needed here.")
    if path.suffix.lower() == ".zip":
        raise ValueError(f"{path} is a zip archive. Unpack it and give the file inside.")
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, mode) as file:
            yield file
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None):  # The system's errors have a number; gzip's do not.
            raise
        raise ValueError(f"{path} is cut short or is not a {path.suffix} file: {error}") from None


def check_size(n_bytes: int, name: object) -> None:
    """Refuse an input that is too large to hold in memory as Python strings."""
    if n_bytes > MAX_INPUT_BYTES:
        raise ValueError(
            f"{name} holds more than {MAX_INPUT_BYTES / 2**30:g} GiB, the limit for one input. "
            "Documents and links in delimited text, JSON Lines or Parquet can be read in pieces: "
            "use --shards FOLDER, or Shards.read."
        )


def read_bytes(path: PathLike) -> bytes:
    """The uncompressed content of a file of at most `MAX_INPUT_BYTES`."""
    with open_binary(path) as file:
        check_size(Path(path).stat().st_size, path)
        blocks, n_bytes = [], 0
        while block := file.read(2**24):
            n_bytes += len(block)
            check_size(n_bytes, path)
            blocks.append(block)
    return b"".join(blocks)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The text of a file (UTF-8 by default), with "\\n" line ends and no byte-order mark."""
    encoding, data = encoding or "utf-8", read_bytes(path)
    try:
        text = data.decode(encoding)
    except (LookupError, UnicodeDecodeError) as error:
        raise _undecodable(error, path, encoding) from None
    return unix_line_ends(_checked_opening(text, path, encoding))


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """The lines of `read_text` one by one, without their ends, from a file of any size."""
    encoding, n_lines = encoding or "utf-8", 0
    with open_binary(path) as file:
        try:
            for n_lines, line in enumerate(io.TextIOWrapper(file, encoding), 1):
                text = line if n_lines > 1 else _checked_opening(line, path, encoding)
                yield text.removesuffix("\n")
        except (LookupError, UnicodeDecodeError) as error:
            raise _undecodable(error, path, encoding, n_lines) from None


def _undecodable(error: Exception, path: PathLike, encoding: str, before: int = 0) -> ValueError:
    if not isinstance(error, UnicodeDecodeError):
        return ValueError(f"--encoding {encoding!r} is not a known encoding.")
    line = before + error.object.count(b"\n", 0, error.start) + 1
    return ValueError(f"{path}, line {line}, is not {encoding} text. {_ADVICE}")


def _checked_opening(text: str, path: PathLike, encoding: str) -> str:
    if "\0" in text[:4]:
        raise ValueError(f"{path} is not {encoding} text: it starts with a zero byte. {_ADVICE}")
    return text.removeprefix("\ufeff")


def unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, and rename it to `path` if the block succeeds.

    The sibling ends like `path`, so writers that go by suffix behave the same. The caller creates
    it, so it has normal permissions. After a failure it is removed and `path` is untouched.
    """
    path = Path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder.")
    temporary = path.with_name(f".{secrets.token_hex(4)}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
