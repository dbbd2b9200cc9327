"""NumPy archives whose arrays may be too large to load."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from topyro.corpus.files import PathLike, atomic_path
from topyro.corpus.mapped import blocks, is_mapped

LARGEST_LOADED = 2**29  # a larger array is mapped


def write_archive(path: PathLike, arrays: Iterable[tuple[str, Any]]) -> None:
    """`np.savez`, atomically, for arrays that are mapped or that come one after another."""
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if not is_mapped(array):
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
                    continue
                header = np.lib.format.header_data_from_array_1_0(array)
                np.lib.format.write_array_header_1_0(member, header)
                for _, block in blocks(array):
                    member.write(block.tobytes())


def read_member(archive: Any, name: str) -> np.ndarray:
    """An array of an open `.npz` file. A very large one is mapped, from a temporary copy."""
    if archive.zip.getinfo(f"{name}.npy").file_size <= LARGEST_LOADED:
        return archive[name]
    with archive.zip.open(f"{name}.npy") as member, tempfile.TemporaryFile() as copy:
        np.lib.format.read_magic(member)
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
        if by_columns or dtype.hasobject:
            return archive[name]
        shutil.copyfileobj(member, copy)
        copy.flush()
        return np.memmap(copy, dtype, "r", shape=shape)
