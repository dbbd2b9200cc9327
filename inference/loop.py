"""The one loop that drives every variational engine."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from topyro.corpus.progress import progress_bar
from topyro.inference.sites import Params

Steps = Iterator[tuple[Params, float, float]]  # parameters, their ELBO, passes over the corpus
Keep = Callable[[Params], None]  # is given what an engine needs to go on, before each iteration

TOL = 1e-3  # nats per token and iteration
PATIENCE = 3


@dataclass
class History:
    """A row per iteration. The first is the start's."""

    elbo: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    passes: list[float] = field(default_factory=list)
    converged: bool = False
    interrupted: bool = False


def run(
    steps: Steps,
    max_iter: int,
    tol: float,
    title: str = "Fitting",
    progress: bool = False,
    history: History | None = None,
) -> tuple[Params, History]:
    """Take steps until the ELBO moves by less than `tol` nats per iteration.

    Ctrl-C ends the loop with the last whole step, and is recorded for the caller to pass on.
    A resumed fit brings its `history`.
    """
    history, params = history or History(), None
    began, done = time.perf_counter() - max(history.seconds, default=0), len(history.elbo)
    try:
        with progress_bar(title, max_iter - done, progress) as advance:
            for step in steps:
                params, elbo, passes = step
                if not np.isfinite(elbo):
                    raise not_finite(params, len(history.elbo))
                history.elbo.append(elbo)
                history.seconds.append(time.perf_counter() - began)
                history.passes.append(done + passes)
                advance(f"ELBO {elbo:,.0f}")
                recent = history.elbo[-1 - PATIENCE :]
                if len(recent) > PATIENCE and np.ptp(recent) < PATIENCE * tol:
                    history.converged = True
                if history.converged or len(history.elbo) >= max_iter:
                    break
    except KeyboardInterrupt:
        if params is None:
            raise
        history.interrupted = True
    assert params is not None
    return params, history


def not_finite(params: Params, step: int, sites: list[str] | None = None) -> FloatingPointError:
    """The error for a fit that has produced a NaN, naming the sites whose parameters hold it."""
    broken = [name.split(".")[0] for name, value in params.items() if np.isnan(value).any()]
    where = ", ".join(f"'{site}'" for site in dict.fromkeys(sites or broken)) or "the ELBO"
    return FloatingPointError(
        f"The fit stopped at step {step}: {where} is not finite. Check that site's prior, or "
        "lower the learning rate."
    )
