"""Shards in the memory of Dask workers.

Each worker is home to a run of shards, which the driver sends it once: no shared folder is needed.
A task makes a new `Home` from the old one, on that same worker.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
from distributed import KilledWorker
from scipy import sparse

from topyro.inference.sharded.place import DOCUMENTS, ShardsLost, Source, Task, summed
from topyro.inference.sites import Params

SECONDS_FOR_A_WORKER = 60
_ADJACENCY = "adjacency"


@dataclass(frozen=True, eq=False)
class Home:
    """A worker's shards. Dask looks inside lists and dictionaries, but leaves this whole."""

    shards: Sequence[Params]
    requests: Sequence[np.ndarray] = ()  # for each home, the rows of this one that its links reach
    term: Any = None


class Cluster:
    def __init__(self, client: Any, source: Source) -> None:
        self._client, self._source = client, source
        self._homes: dict[str, Any] = {}  # a future for each worker's address
        self._sizes: list[int] = []

    def fill(self, shards: Iterable[Params]) -> None:
        self._homes, shards, bounds = {}, iter(shards), np.array(self._source.bounds)
        try:
            self._client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise ConnectionError("The Dask cluster has no workers.") from None
        workers = sorted(self._client.nthreads())[: len(bounds) - 1]
        runs = np.array_split(np.arange(len(bounds) - 1), len(workers))
        edges = bounds[[*(run[0] for run in runs), -1]]
        self._sizes = list(map(len, runs))
        with self._watched():
            pieces, reached = [], []
            for worker, run in zip(workers, runs, strict=True):
                linked = np.zeros(bounds[-1], bool)
                for number in run:
                    linked[self._source.adjacency(number).indices] = True
                rows = np.flatnonzero(linked)
                reached.append(np.split(rows, rows.searchsorted(edges[1:-1])))
                pieces.append(
                    [
                        self._send(Home([self._shard(number, tables, rows)]), worker)
                        for number, tables in zip(run, islice(shards, len(run)), strict=True)
                    ]
                )
            for home, worker in enumerate(workers):
                requests = self._send(Home([], [r[home] - edges[home] for r in reached]), worker)
                self._homes[worker] = self._on(worker, _joined, requests, *pieces[home])

    def run(self, task: Task) -> Any:
        with self._watched():
            terms = []
            for worker, home in self._homes.items():
                self._homes[worker] = self._on(worker, _run, home, self._send(task, worker))
                terms.append(self._on(worker, getattr, self._homes[worker], "term"))
            return summed(map(self._result, terms))

    def exchange(self, name: str, into: str) -> None:
        with self._watched():
            homes = list(self._homes.items())
            for number, (worker, home) in enumerate(homes):
                parts = [self._on(other, _requested, own, name, number) for other, own in homes]
                self._homes[worker] = self._on(worker, _with_neighbours, home, into, *parts)

    def tables(self, names: Sequence[str]) -> Iterator[Params]:
        for (worker, home), size in zip(self._homes.items(), self._sizes, strict=True):
            for number in range(size):
                with self._watched():
                    tables = self._result(self._on(worker, _tables, home, number, *names))
                yield tables

    def _shard(self, number: int, tables: Params, reached: np.ndarray) -> Params:
        """With links that point into the `reached` rows, in the order in which those arrive."""
        links = self._source.adjacency(number)
        columns = reached.searchsorted(links.indices).astype(links.indices.dtype)
        links = sparse.csr_array(
            (links.data, columns, links.indptr), (links.shape[0], len(reached))
        )
        return tables | {DOCUMENTS: self._source.documents(number), _ADJACENCY: links}

    def _send(self, value: Any, worker: str) -> Any:
        return self._client.scatter([value], workers=[worker], hash=False, timeout=2)[0]

    def _on(self, worker: str, function: Callable, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, workers=[worker], pure=False)

    def _result(self, future: Any) -> Any:
        """Wait, but not for a worker that has left: its tasks would never run."""
        while True:
            try:
                future.exception(timeout=1)
                return future.result()
            except TimeoutError:
                if not self._homes.keys() <= self._client.nthreads().keys():
                    raise ConnectionError("a worker has left") from None

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except (CancelledError, KilledWorker, OSError) as error:
            raise ShardsLost(f"The Dask cluster lost shards: {error!r}") from error


def _joined(requests: Home, *pieces: Home) -> Home:
    return replace(requests, shards=[piece.shards[0] for piece in pieces])


def _run(home: Home, task: Task) -> Home:
    shards = []

    def terms() -> Iterator[Any]:
        for shard in home.shards:
            tables, term = task(shard.__getitem__)
            shards.append(shard | tables)
            yield term

    return replace(home, term=summed(terms()), shards=shards)


def _requested(home: Home, name: str, by: int) -> np.ndarray:
    rows, tables = home.requests[by], [shard[name] for shard in home.shards]
    firsts = np.cumsum([0, *map(len, tables)])
    spans = pairwise(rows.searchsorted(firsts))
    return np.concatenate(
        [t[rows[a:b] - first] for t, first, (a, b) in zip(tables, firsts, spans, strict=False)]
    )


def _with_neighbours(home: Home, into: str, *parts: np.ndarray) -> Home:
    rows = np.concatenate(parts)
    sums = (shard[_ADJACENCY].astype(rows.dtype) @ rows for shard in home.shards)
    return replace(home, shards=[s | {into: n} for s, n in zip(home.shards, sums, strict=True)])


def _tables(home: Home, number: int, *names: str) -> Params:
    return {name: home.shards[number][name] for name in names}
