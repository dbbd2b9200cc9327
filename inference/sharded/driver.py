"""A whole fit on shards: its start, its checkpoints, and going on after a worker is lost."""

import tempfile
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from topyro.corpus.mapped import copy_of
from topyro.inference.cavi import cavi
from topyro.inference.checkpoints import Checkpoint
from topyro.inference.engines import MAX_ITER, Fit, Options
from topyro.inference.lda import own_rows
from topyro.inference.loop import run
from topyro.inference.problem import Parts
from topyro.inference.sharded import steps
from topyro.inference.sharded.disk import Disk
from topyro.inference.sharded.place import ShardsLost, Source
from topyro.inference.sharded.problem import ShardedProblem, without_rows
from topyro.inference.sharded.start import fold_in_shards
from topyro.inference.sites import Params

Result = TypeVar("Result")

MOST_LOSSES = 3  # in a row, with no iteration gained


def fit_sharded(
    parts: Parts,
    source: Source,
    start: Callable[[], Params],
    options: Options,
    finish: Callable[[ShardedProblem, Fit], Result],
    rng: np.random.Generator,
    checkpoint: Checkpoint | None = None,
    client: Any = None,
) -> Result:
    """Coordinate ascent from `start()`, which has rows for all the documents or for a sample.

    `finish` reads the results while the shards are still in place. A fit on a cluster always keeps
    a checkpoint, and after a loss it spreads that over the workers that are left.
    """
    max_iter, first, losses = options.max_iter or MAX_ITER["cavi"], None, []

    def remembered_start() -> Params:
        nonlocal first
        first = first or start()
        return first

    with ExitStack() as stack:
        if client is None:
            problem = ShardedProblem(parts, source, Disk(source))
        else:
            from topyro.inference.sharded.cluster import Cluster

            problem = ShardedProblem(parts, source, Cluster(client, source))
            if checkpoint is None:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="topyro-"))
                checkpoint = Checkpoint(Path(folder, "checkpoint.npz"), {}, max_iter)
        while True:
            try:
                params = _placed(problem, remembered_start, checkpoint, rng)
                return finish(problem, _ascend(problem, params, max_iter, options, checkpoint))
            except ShardsLost as lost:
                assert checkpoint is not None
                losses.append(done := len(checkpoint.history.elbo))
                if losses.count(done) == MOST_LOSSES:
                    raise
                warnings.warn(f"{lost}. The fit goes on from its checkpoint.", stacklevel=2)


def _placed(
    problem: ShardedProblem,
    start: Callable[[], Params],
    checkpoint: Checkpoint | None,
    rng: np.random.Generator,
) -> Params:
    """Give every shard its first parameters, and return the shared ones."""
    if checkpoint is None:
        return _spread(problem, start())
    resumed = checkpoint.path.exists()
    params = checkpoint.start(lambda: _spread(problem, start()), rng)
    if resumed:
        problem.fill(checkpoint.shards(problem.n_shards))
        problem.publish(steps.offer, params)
    return params


def _spread(problem: ShardedProblem, start: Params) -> Params:
    own, params, bounds = own_rows(start), without_rows(start), problem.source.bounds
    if all(len(table) == bounds[-1] for table in own.values()):
        problem.fill(
            {name: copy_of(table, *span) for name, table in own.items()}
            for span in pairwise(bounds)
        )
        problem.publish(steps.offer, params)
    else:
        problem.fill([{}] * problem.n_shards)
        params = fold_in_shards(problem, params)
    if problem.parts.pointers:
        problem.run(steps.point_evenly, params)
    return params


def _ascend(
    problem: ShardedProblem,
    params: Params,
    max_iter: int,
    options: Options,
    checkpoint: Checkpoint | None,
) -> Fit:
    def keep(params: Params) -> None:
        if checkpoint is not None:
            checkpoint.keep(params, problem.state(params))

    tol, history = options.tol * problem.source.n_tokens, getattr(checkpoint, "history", None)
    fit = Fit(*run(cavi(problem, params, keep), max_iter, tol, "cavi", options.progress, history))
    if fit.history.interrupted:  # perhaps in the middle of an exchange
        problem.publish(steps.offer, fit.params)
    return fit
