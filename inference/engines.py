"""One entry point for the four engines, which all start from and end in the same parameters."""

import time
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from scipy import sparse

from topyro.inference.assemble import Spec, assemble, gradient_sites
from topyro.inference.cavi import cavi, require_conjugate
from topyro.inference.entities import SphereTopics
from topyro.inference.loop import History, Keep, run
from topyro.inference.natural import natural_svi
from topyro.inference.problem import Counts, Documents, Parts, Problem
from topyro.inference.sites import Params
from topyro.inference.start import params_from_counts
from topyro.inference.svi import gradient_svi
from topyro.models.design import Design, pointing
from topyro.models.special import vmf_log_peak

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
    tol: float = 1e-3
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
        return _gibbs(problem, params, max_iter, options, rng)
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


def _gibbs(
    problem: Problem, params: Params, n_sweeps: int, options: Options, rng: np.random.Generator
) -> Fit:
    """Chains from one start. The first one's mean counts after burn-in become the parameters."""
    from topyro.inference.gibbs import Interrupted, VectorMentions, sample_chains

    began = time.perf_counter()
    parts: Any = problem.parts
    mixtures, topics, entities = parts.mixture.site, parts.words, None
    if isinstance(parts.entities, SphereTopics):
        sphere: Any = parts.entities
        assert problem.documents.mentions is not None
        natural = np.asarray(sphere.direction.prior_concentration)[..., None] * np.asarray(
            sphere.direction.prior_direction
        )
        if natural.ndim > 1 or sphere.kappa.prior_logits.ndim > 1:
            raise ValueError("Gibbs sampling needs all topics to share their entity priors.")
        grid = np.asarray(sphere.kappa.values, float)
        entities = VectorMentions(
            problem.documents.mentions.by_doc.astype(np.int32),
            np.asarray(sphere.vectors),
            "b" if parts.pointers else "a",
            natural,
            grid,
            np.asarray(jax.nn.log_softmax(sphere.kappa.prior_logits)),
            np.asarray(_log_peak(sphere.kappa.dim, grid)) - grid,
        )
    start = np.asarray(mixtures.mean(params)), np.asarray(topics.mean(params)).T
    history = History()
    try:
        chains = sample_chains(
            problem.documents.words.by_doc.astype(np.int32),
            [start] * options.n_chains,
            alpha=np.ravel(mixtures.prior.mean(params)),
            beta=np.broadcast_to(topics.prior.mean(params), start[1].T.shape),
            learn_alpha=mixtures.prior.name is not None,
            entities=entities,
            n_sweeps=n_sweeps,
            burn_in=n_sweeps // 2,
            seed=int(rng.integers(2**31)),
            progress=options.progress,
        )
        history.passes.append(n_sweeps)
    except Interrupted as stopped:
        chains, history.interrupted = [stopped.chain], True
    history.seconds.append(time.perf_counter() - began)
    first = chains[0]
    learned = {"alpha.value": first.alpha} if mixtures.prior.name else {}
    counts = Counts(first.doc_topic, first.word_topic, first.entity_topic)
    traces = {name: np.stack([chain.traces[name] for chain in chains]) for name in first.traces}
    if traces:
        traces["traced_words"] = first.traced_words
    return Fit(params_from_counts(problem, counts, learned), history, traces)


_log_peak = jax.jit(vmf_log_peak, static_argnums=0)
