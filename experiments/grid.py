"""Grids of runs: seeded, cached by their settings, resumable and parallel.

A grid is a top-level function, `job(**settings, seed, quick)`, which returns a dictionary of
figures, and a list of settings, one for each cell. Both must be plain JSON data.
"""

import inspect
import json
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from topyro.cli.places import connected
from topyro.corpus.progress import progress_bar
from topyro.experiments.cache import cache_path, store

Job = Callable[..., Mapping[str, Any]]
Settings = Mapping[str, Any]

QUICK_SEEDS = 2
# The libraries read these as they load. NPROC sizes XLA's pool.
THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NPROC")


@dataclass(frozen=True)
class Run:
    """The options that every grid command shares."""

    quick: bool = False
    seeds: int = 1
    workers: int = 1
    scheduler: str | None = None
    out: Path | None = None

    def alone(self) -> "Run":
        """For timings, which cannot share the machine."""
        return replace(self, workers=1, scheduler=None)

    def grid(self, job: Job, cells: Sequence[Settings]) -> pd.DataFrame:
        """Each cell with each seed. Seeds go in turn, so a stopped run leaves whole tables."""
        return self.each(job, [{**cell, "seed": s} for s in range(self.seeds) for cell in cells])

    def each(self, job: Job, cells: Sequence[Settings]) -> pd.DataFrame:
        """A row of settings and figures for each cell. Only the cells not yet cached are run."""
        name = f"{job.__module__.rpartition('.')[2]}.{job.__name__}"
        paths = [cache_path(name, cell, ".json", self.quick) for cell in cells]
        missing = {path: cell for path, cell in zip(paths, cells, strict=True) if not path.exists()}
        if paths:
            n_runs = len(set(paths))
            found = f"{n_runs - len(missing):,} of {n_runs:,} runs are already in {paths[0].parent}"
            print(found, file=sys.stderr, flush=True)
        with progress_bar(name, len(missing), True) as advance:
            for path, figures in self._finishing(job, missing):
                _save(path, missing[path], figures)
                advance("")
        records = [json.loads(path.read_bytes()) for path in paths]
        return pd.DataFrame([record["settings"] | record["figures"] for record in records])

    def _finishing(self, job: Job, cells: dict[Path, Settings]) -> Iterator[tuple[Path, Any]]:
        """Figures as they come. They are saved here, so a cluster needs no shared disk."""
        if not cells or (self.workers == 1 and self.scheduler is None):
            yield from ((path, job(**cell, quick=self.quick)) for path, cell in cells.items())
            return
        with _cluster(self.scheduler) if self.scheduler else _processes(self.workers) as pool:
            paths = {pool.submit(job, **c, quick=self.quick): path for path, c in cells.items()}
            try:
                yield from ((paths[future], future.result()) for future in as_completed(paths))
            finally:
                for future in paths:
                    future.cancel()


def _save(path: Path, settings: Settings, figures: Mapping[str, Any]) -> None:
    record = {"settings": dict(settings), "figures": dict(figures)}
    text = json.dumps(record, default=lambda array: array.tolist())
    store(path, lambda temporary: temporary.write_text(text, encoding="utf-8"))


@contextmanager
def _processes(n_workers: int) -> Iterator[Executor]:
    """Workers of one thread each, since whole runs share cores better than one run's threads."""
    before = {name: os.environ[name] for name in THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    try:
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
        with ProcessPoolExecutor(n_workers, context, _end_with_parent) as pool:
            yield pool
    finally:
        for name in THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    with connected(address) as client, client.get_executor(pure=False) as pool:
        yield pool


def grid_command(seeds: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Make `command(run, ...)` a Typer command with the shared options, and this many seeds."""

    def shared(
        *,
        quick: Annotated[
            bool, typer.Option("--quick", help="Try the command on tiny stand-in data.")
        ] = False,
        n_seeds: Annotated[
            int | None, typer.Option("--seeds", min=1, help="Per cell.", show_default=str(seeds))
        ] = None,
        workers: Annotated[
            int | None, typer.Option(min=1, help="Processes.", show_default="one for each core")
        ] = None,
        scheduler: Annotated[
            str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
        ] = None,
        out: Annotated[
            Path | None, typer.Option(file_okay=False, help="A folder for tables and plots.")
        ] = None,
    ) -> Run:
        from topyro.inference.threads import n_threads  # loads JAX, which a worker may not need

        if out is not None:
            out.mkdir(parents=True, exist_ok=True)  # a failure should come before the work
        n_seeds = n_seeds or (min(seeds, QUICK_SEEDS) if quick else seeds)
        return Run(quick, n_seeds, workers or (1 if quick else n_threads()), scheduler, out)

    options = inspect.signature(shared).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_options(**given: Any) -> None:
            run = shared(**{name: given.pop(name) for name in options if name in given})
            command(run, **given)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*own, *options.values()]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate
