"""Shards that are streamed from disk, a few at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from topyro.corpus.chunks import in_threads
from topyro.corpus.mapped import Spill
from topyro.inference.sharded.place import DOCUMENTS, Source, Task, summed
from topyro.inference.sites import Params
from topyro.inference.threads import n_threads

MOST_AT_ONCE = 4  # shards in hand, so that one's reading overlaps another's arithmetic
EXCHANGE_BYTES = 2**29


class Disk:
    def __init__(self, source: Source) -> None:
        self._source, self._spill = source, Spill(source.folder)
        self._numbers = range(len(source.bounds) - 1)

    def fill(self, shards: Iterable[Params]) -> None:
        for number, tables in enumerate(shards):
            self._keep(number, tables)

    def run(self, task: Task) -> Any:
        def terms() -> Iterator[Any]:
            results = self._each(lambda number: task(partial(self._entry, number)))
            for number, (tables, term) in enumerate(results):
                self._keep(number, tables)
                yield term

        return summed(terms())

    def exchange(self, name: str, into: str) -> None:
        """Links point anywhere, so the table is held in long runs, and each shard reads each."""
        largest = int(np.diff(self._source.bounds).argmax())
        per_run = max(1, EXCHANGE_BYTES // self._spill.get(name, largest).nbytes)
        for first in self._numbers[::per_run]:
            add_run = partial(
                self._sums, into, first, self._spill.get(name, first, first + per_run)
            )
            self.fill({into: sums} for sums in self._each(add_run))
            del add_run  # before the next run is read

    def tables(self, names: Sequence[str]) -> Iterator[Params]:
        return ({name: self._spill.get(name, number) for name in names} for number in self._numbers)

    def _sums(self, into: str, first: int, rows: np.ndarray, number: int) -> np.ndarray:
        start = self._source.bounds[first]
        links = self._source.adjacency(number)[:, start : start + len(rows)]
        sums = links.astype(rows.dtype) @ rows
        return sums + self._spill.get(into, number) if first else sums

    def _each(self, function: Any) -> Iterator[Any]:
        return in_threads(function, self._numbers, min(n_threads(), MOST_AT_ONCE))

    def _entry(self, number: int, name: str) -> Any:
        if name == DOCUMENTS:
            return self._source.documents(number)
        return self._spill.get(name, number)

    def _keep(self, number: int, tables: Params) -> None:
        for name, table in tables.items():
            self._spill.put(name, number, table)
