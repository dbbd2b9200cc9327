"""Gibbs sampling as an engine: from variational parameters to chains, and back."""

import time
from typing import Any

import jax
import numpy as np

from topyro.inference.entities import SphereTopics
from topyro.inference.gibbs import Interrupted, VectorMentions, sample_chains
from topyro.inference.loop import History
from topyro.inference.problem import Counts, Problem
from topyro.inference.sites import Params
from topyro.inference.start import params_from_counts
from topyro.models.special import vmf_log_peak

_log_peak = jax.jit(vmf_log_peak, static_argnums=0)


def gibbs(
    problem: Problem,
    params: Params,
    n_sweeps: int,
    n_chains: int,
    progress: bool,
    rng: np.random.Generator,
) -> tuple[Params, History, dict[str, np.ndarray]]:
    """Chains from one start. The first one's mean counts after burn-in become the parameters."""
    began = time.perf_counter()
    parts: Any = problem.parts
    mixtures, topics = parts.mixture.site, parts.words
    start = np.asarray(mixtures.mean(params)), np.asarray(topics.mean(params)).T
    history, beta = History(), np.asarray(topics.prior.mean(params))
    try:
        chains = sample_chains(
            problem.documents.words.by_doc.astype(np.int32),
            [start] * n_chains,
            alpha=np.ravel(mixtures.prior.mean(params)),
            beta=np.broadcast_to(beta, start[1].T.shape) if np.ptp(beta) else beta.flat[0],
            learn_alpha=mixtures.prior.name is not None,
            entities=_mentions(problem),
            n_sweeps=n_sweeps,
            burn_in=n_sweeps // 2,
            seed=int(rng.integers(2**31)),
            progress=progress,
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
    return params_from_counts(problem, counts, learned), history, traces


def _mentions(problem: Problem) -> VectorMentions | None:
    sphere: Any = problem.parts.entities
    if not isinstance(problem.parts.entities, SphereTopics):
        return None
    assert problem.documents.mentions is not None
    concentration = np.asarray(sphere.direction.prior_concentration)
    natural = concentration[..., None] * np.asarray(sphere.direction.prior_direction)
    if natural.ndim > 1 or sphere.kappa.prior_logits.ndim > 1:
        raise ValueError("Gibbs sampling needs all topics to share their entity priors.")
    grid = np.asarray(sphere.kappa.values, float)
    return VectorMentions(
        problem.documents.mentions.by_doc.astype(np.int32),
        np.asarray(sphere.vectors),
        "b" if problem.parts.pointers else "a",
        natural,
        grid,
        np.asarray(jax.nn.log_softmax(sphere.kappa.prior_logits)),
        np.asarray(_log_peak(sphere.kappa.dim, grid)) - grid,
    )
