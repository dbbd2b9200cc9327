"""A file from which a killed fit goes on to the same result."""

import glob
import json
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from topyro.corpus.archives import write_archive
from topyro.inference.loop import History
from topyro.inference.sites import Params

SPACING = 20  # a write waits this many times as long as the last one took


class Checkpoint:
    """The state before some iteration, and the history up to it.

    `key` holds a hash for each thing that decides the result. A file with others is refused.
    """

    def __init__(self, path: Path, key: dict[str, str], max_iter: int) -> None:
        self.path, self.key, self.history = path, key, History()
        self._rng_state: Any = None
        self._due = 0.0
        if not path.exists():
            return
        with self._opened() as archive:
            header = json.loads(archive["header"].tobytes())
            differing = [name for name in key if header["checkpoint"][name] != key[name]]
        if differing:
            raise ValueError(
                f"{path} is the checkpoint of a fit with other {differing[0]}. Delete it to start "
                "afresh, or name another file."
            )
        if (done := len(header["history"]["elbo"])) >= max_iter:
            raise ValueError(f"{path} is {done} iterations on, which is past max_iter={max_iter}.")

    def start(self, afresh: Callable[[], Params], rng: np.random.Generator) -> Params:
        """The saved parameters, with `rng` and `history` as they were, or else a new start."""
        if not self.path.exists():
            params = afresh()
            self.history, self._rng_state = History(), rng.bit_generator.state
            return params
        with self._opened() as archive:
            header = json.loads(archive["header"].tobytes())
            self.history = History(**header["history"])
            rng.bit_generator.state = self._rng_state = header["rng"]
            return self._under(archive, "params")

    def keep(self, params: Params, shards: Iterable[Params] = ()) -> None:
        """Write the state, if it is time to. `shards` gives each shard's own parameters."""
        if (began := time.monotonic()) < self._due:
            return
        for unfinished in self.path.parent.glob(f".{'[0-9a-f]' * 8}-{glob.escape(self.path.name)}"):
            unfinished.unlink()  # left by a kill in the middle of a write
        header = {"checkpoint": self.key, "history": asdict(self.history), "rng": self._rng_state}
        arrays = (
            (f"{group}/{name}", value)
            for group, own in chain([("params", params)], enumerate(shards))
            for name, value in own.items()
        )
        encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
        write_archive(self.path, chain([("header", encoded)], arrays))
        self._due = time.monotonic() + SPACING * (time.monotonic() - began)

    def shards(self, n_shards: int) -> Iterator[Params]:
        with self._opened() as archive:
            for number in range(n_shards):
                yield self._under(archive, str(number))

    @staticmethod
    def _under(archive: Any, group: str) -> Params:
        names = (name for name in archive.files if name.startswith(f"{group}/"))
        return {name.removeprefix(f"{group}/"): archive[name] for name in names}

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                yield archive
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
            raise ValueError(
                f"{self.path} is not a whole checkpoint, so it is neither used nor replaced. "
                "Name another file, or delete this one."
            ) from None
