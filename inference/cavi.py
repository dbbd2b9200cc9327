"""Coordinate-ascent variational inference: a pass over the corpus, then each site's update."""

from itertools import count
from typing import Any

from topyro.inference.assemble import gradient_sites
from topyro.inference.loop import Keep, Steps
from topyro.inference.problem import Parts, ready_for_passes
from topyro.inference.sites import Params


def cavi(problem: Any, params: Params, keep: Keep | None = None) -> Steps:
    """`problem` is a `Problem`, or a `ShardedProblem`, which has the same two half-steps."""
    require_conjugate(problem.parts, "cavi")
    params = ready_for_passes(params)
    for passes in count():
        if keep:
            keep(params)
        counts, elbo = problem.expect(params)
        yield params, elbo, passes
        params = problem.maximise(params, counts)


def require_conjugate(parts: Parts, engine: str) -> None:
    if sites := gradient_sites(parts):
        raise ValueError(
            f"'{engine}' has no update for the prior or guide of {', '.join(map(repr, sites))}. "
            "Use inference='natural-svi', which takes gradient steps for just that site, or 'svi'."
        )
