"""Fetching a data set from its publisher. Its folder appears whole and checked, or not at all."""

import hashlib
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

from topyro.corpus.extras import require
from topyro.corpus.files import open_binary
from topyro.experiments.conversions import Files
from topyro.experiments.sources import SHA256, SOURCES, Source

ALTERNATIVE = "You can instead set TOPYRO_DATA to a folder of data sets: see docs/data.md."
MALFORMED = (ValueError, LookupError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def download(name: str, folder: Path, downloads: Path) -> None:
    """Make `folder`. The publisher's files stay in `downloads`, since some sets share them."""
    if name not in SOURCES:
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join(SOURCES)}.")
    source = SOURCES[name]
    paths = [_fetch(address, downloads) for address in source.addresses]
    try:
        files = _convert(source, paths)
    except MALFORMED as error:
        for path in paths:  # or a server's error page would stand in for the data for good
            path.unlink(missing_ok=True)
        raise ValueError(
            f"What came from {' and '.join(source.addresses)} is not the expected {name} "
            f"({type(error).__name__}: {error}). {ALTERNATIVE}"
        ) from error
    _write_folder(files, folder)


def _fetch(address: str, downloads: Path) -> Path:
    pooch = require("pooch", "data", "Downloading data", ALTERNATIVE)
    name = f"{hashlib.sha256(address.encode()).hexdigest()[:8]}-{address.rsplit('/', 1)[1]}"
    store = pooch.create(downloads, "", registry={name: SHA256.get(address)}, urls={name: address})
    try:
        return Path(store.fetch(name))
    except (OSError, ValueError) as error:  # the latter is a wrong checksum
        raise OSError(f"Could not download {address} ({error}). {ALTERNATIVE}") from error


def _convert(source: Source, paths: list[Path]) -> Files:
    files = source.convert(*paths)
    for name, expected in source.n_lines.items():
        if (found := files[name].count(b"\n")) != expected:
            raise ValueError(f"{name} would have {found:,} lines, not {expected:,}")
    return files


def _write_folder(files: Files, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch) / folder.name
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            with open_binary(draft / name, "wb") as file:
                file.write(content)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise a parallel run has just made it
                raise
