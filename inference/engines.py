"""One entry point for the four engines, which all start from and end in the same parameters."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from topyro.inference.assemble import Spec, assemble, gradient_sites
from topyro.inference.cavi import cavi, require_conjugate
from topyro.inference.loop import TOL, History, Keep, run
from topyro.inference.natural import natural_svi
from topyro.inference.problem import Documents, Parts, Problem
from topyro.inference.sites import Params
from topyro.inference.svi import gradient_svi
from topyro.models.design import Design, pointing

ENGINES = ("cavi", "svi", "natural-svi", "gibbs")
MAX_ITER = {"cavi": 200, "svi": 100, "natural-svi": 100, "gibbs": 1000}


@dataclass(frozen=True)
class Data:
    """A corpus as the engines read it."""

    counts: Any
    links: np.ndarray | None = None
    mentions: Any = None

    def documents(self, spec: Spec) -> Documents:
        if spec.links_only:
            return Documents.of(sparse.csr_array((self.counts.shape[0], 1)))
        if spec.variant != "b":
            return Documents.of(self.counts, self.mentions)
        return Documents.of(self.counts, pointing(self.mentions, self.counts), pointers=True)

    def problem(self, spec: Spec) -> Problem:
        return Problem(assemble(spec, self.counts.shape[0], self.links), self.documents(spec))

    def design(self, spec: Spec) -> Design:
        return Design.from_counts(
            self.counts,
            word_vectors=spec.word_vectors,
            links=self.links,
            mentions=self.mentions,
            entity_vectors=spec.entity_vectors,
            pointers=spec.variant == "b",
        )


@dataclass(frozen=True)
class Options:
    max_iter: int | None = None
    tol: float = TOL
    batch_size: int | None = None
    optimiser: Any = None
    n_chains: int = 2
    progress: bool = False
    keep: Keep | None = None  # with `history`, for a checkpoint
    history: History | None = None


@dataclass(frozen=True)
class Fit:
    params: Params
    history: History
    traces: dict[str, np.ndarray] = field(default_factory=dict)  # Gibbs: chains × draws × …


def choose_engine(inference: str, spec: Spec, parts: Parts) -> str:
    """The engine to run, once it is known to apply. "auto" is the fastest that does."""
    if inference == "auto":
        return "natural-svi" if gradient_sites(parts) else "cavi"
    if inference == "gibbs" and not has_gibbs(spec):
        raise ValueError("Gibbs sampling is for LDA and KGE-LDA. Use inference='cavi'.")
    if inference == "svi" and spec.bernoulli:
        raise ValueError("Gradient SVI needs Poisson links. Use inference='cavi' or 'natural-svi'.")
    if inference in ("cavi", "gibbs"):
        require_conjugate(parts, inference)
    return inference


def has_gibbs(spec: Spec) -> bool:
    if spec.word_vectors is not None:
        return False
    return spec.n_communities is None and (spec.variant is None or spec.entity_vectors is not None)


def fit(
    engine: str,
    spec: Spec,
    data: Data,
    problem: Problem,
    params: Params,
    options: Options,
    rng: np.random.Generator,
) -> Fit:
    max_iter = options.max_iter or MAX_ITER[engine]
    if engine == "gibbs":
        from topyro.inference.gibbs_engine import gibbs

        return Fit(*gibbs(problem, params, max_iter, options.n_chains, options.progress, rng))
    if engine == "cavi":
        steps = cavi(problem, params, options.keep)
    elif engine == "natural-svi":
        steps = natural_svi(problem, params, rng, options.batch_size, options.keep)
    else:
        program, design = spec.program(), data.design(spec)
        steps = gradient_svi(
            *program, design, params, rng, options.optimiser, options.batch_size, problem.elbo
        )
    size = np.size(data.links) if spec.links_only else problem.documents.n_tokens  # type: ignore[arg-type]
    return Fit(*run(steps, max_iter, options.tol * size, engine, options.progress, options.history))
