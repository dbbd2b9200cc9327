"""Tables that stay on disk."""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

BLOCK_BYTES = 2**24


class Spill:
    """Arrays by name and shard, in files that have no name, so that a killed job leaves none.

    The shards of one name are first put in order, and keep their shapes when they are put again.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder if folder and os.access(folder, os.W_OK) else None
        self._files: dict[str, IO[bytes]] = {}
        self._layouts: dict[str, list[tuple[int, tuple[int, ...], np.dtype]]] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, _close, self._files)

    def put(self, name: str, number: int, values: Any) -> None:
        values = np.ascontiguousarray(values)
        with self._lock:
            if name not in self._files:
                self._files[name] = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
            file, layouts = self._files[name], self._layouts.setdefault(name, [])
            if number == len(layouts):
                layouts.append((file.seek(0, os.SEEK_END), values.shape, values.dtype))
            file.seek(layouts[number][0])
            file.write(values.astype(layouts[number][2], copy=False).reshape(-1).data)

    def get(self, name: str, first: int, stop: int | None = None) -> np.ndarray:
        """One shard's array, or those up to `stop` on top of each other."""
        layouts = self._layouts[name][first : stop or first + 1]
        offset, shape, dtype = layouts[0]
        shape = (sum(layout[1][0] for layout in layouts), *shape[1:])
        raw = np.empty(int(np.prod(shape)) * dtype.itemsize + 64, np.uint8)
        aligned = raw[-raw.ctypes.data % 64 :][: len(raw) - 64]  # JAX takes it without a copy
        with self._lock:
            self._files[name].seek(offset)
            self._files[name].readinto(aligned.data)  # type: ignore[attr-defined]
        return aligned.view(dtype).reshape(shape)

    def mapped(self, name: str) -> np.ndarray:
        """All the shards as one read-only table, which keeps its file for as long as it lives."""
        layouts = self._layouts[name]
        shape = (sum(layout[1][0] for layout in layouts), *layouts[0][1][1:])
        self._files[name].flush()
        return np.memmap(self._files[name], layouts[0][2], "r", shape=shape)

    def mapped_tables(self) -> dict[str, np.ndarray]:
        return {name: self.mapped(name) for name in self._files}


def _close(files: dict[str, IO[bytes]]) -> None:
    for file in files.values():
        file.close()


def is_mapped(table: Any) -> bool:
    return isinstance(getattr(table, "base", None), mmap.mmap) and not table.flags.writeable


def blocks(table: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """A mapped table by blocks of rows, whose pages are given back after each; any other whole."""
    if not is_mapped(table):
        yield slice(None), table
        return
    size = max(1, BLOCK_BYTES // max(table[:1].nbytes, 1))
    for first in range(0, len(table), size):
        yield slice(first, first + size), np.asarray(table[first : first + size])
        _release(table)


def copy_of(table: Any, first: int, stop: int) -> np.ndarray:
    """These rows, in memory."""
    rows = np.array(np.asarray(table)[first:stop])
    _release(table)
    return rows


def _release(table: Any) -> None:
    """Pages that have been read count as the process's memory until they are given back."""
    if is_mapped(table) and hasattr(mmap, "MADV_DONTNEED"):
        table.base.madvise(mmap.MADV_DONTNEED)


def rows_of(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`table[rows]` for rising rows, with one block of a mapped table in memory at a time."""
    chosen = np.zeros(len(table), bool)
    chosen[rows] = True
    return np.concatenate([block[chosen[span]] for span, block in blocks(table)])
