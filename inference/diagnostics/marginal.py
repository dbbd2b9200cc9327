"""LDA, TopicVec and KGE-LDA(a) with topic assignments summed out, read from the program itself.

A token's likelihood is then Σ_k θ_k φ_kw: the model's own, where the ELBO has a bound on it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import CategoricalProbs, Distribution

from topyro.inference.diagnostics.posterior import (
    NotApplicable,
    Posterior,
    draw,
    in_float64,
    means,
    run,
)
from topyro.inference.sites import Params
from topyro.models.design import Design

_DRAWS_AT_A_TIME = 100


class Marginal(NamedTuple):
    """The priors of some sites, and a row for each distinct word or entity of each document."""

    priors: dict[str, Distribution]
    doc: Array
    repeats: Array
    likelihood: Array  # tokens × topics, each row divided by exp(log_scale)
    log_scale: Array

    def log_likelihood(self, doc_topic: Array) -> Array:
        mixed = jnp.sum(doc_topic[self.doc] * self.likelihood, axis=1)
        return self.repeats @ (jnp.log(mixed) + self.log_scale)


def require_marginal(posterior: Posterior) -> None:
    spec = posterior.spec
    if spec.link_weight is not None:
        raise NotApplicable(
            "In Joint a document's interests depend on a discrete community, and its neighbours "
            "borrow them. This check needs each document to have a mixture that stands alone."
        )
    if spec.n_communities is not None:
        name = "DCSBM" if spec.links_only else "CeTe"
        raise NotApplicable(f"{name}'s documents have a community, not a mixture of their own.")
    if spec.embedding_share is not None:
        raise NotApplicable(
            "In LF-LDA each word also tosses a coin between table and embedding, and this check "
            "sums out only topics."
        )
    if spec.variant == "b":
        raise NotApplicable(
            "In this variant mentions share their words' topics, so these cannot be summed out "
            "one at a time."
        )
    if "doc_topic.value" in posterior.params:
        raise NotApplicable("The guide for 'doc_topic' is a point, which has no spread to check.")


def marginal(program: Any, design: Design, values: Params, free: tuple[str, ...]) -> Marginal:
    """The program at `values`, with the priors of the `free` sites."""
    sites, columns = run(program, design, values), []
    for name, tokens in [("word", design.words), ("mention", design.mentions)]:
        if tokens is not None:
            by_topic = _by_topic(sites[name]["fn"].components, sites[name]["value"])
            columns.append((tokens.doc, tokens.count, *by_topic))
    priors = {name: sites[name]["fn"] for name in free}
    return Marginal(priors, *map(jnp.concatenate, zip(*columns, strict=True)))


def _by_topic(components: Distribution, observed: Array) -> tuple[Array, Array]:
    if isinstance(components, CategoricalProbs):
        return components.probs[:, observed].T, jnp.zeros(len(observed))
    logs = components.log_prob(observed[:, None])
    top = jax.lax.stop_gradient(logs.max(axis=1))
    return jnp.exp(logs - top[:, None]), top


def with_topics_held(posterior: Posterior, held: Params) -> Marginal:
    """The documents' problem once all that they share is `held`. Call it with float64 on."""
    program, design = posterior.spec.program()[0], posterior.design()
    read = jax.jit(lambda values: marginal(program, design, values, ("doc_topic",)))
    return read(in_float64(posterior.params) | held)


def document_log_weights(
    posterior: Posterior, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Documents × draws of log p(θ, tokens | topics) − log q(θ), with topics at their means."""
    require_marginal(posterior)
    factors = posterior.factors()
    held, guide = means(factors), in_float64(factors["doc_topic"])
    blocks = []
    with jax.enable_x64(True):  # a sparse mixture's small shares underflow in float32
        problem = jax.device_get(with_topics_held(posterior, held))
        tokens = [np.flatnonzero(problem.doc == doc) for doc in range(posterior.n_docs)]
        for _ in range(-(-n_draws // _DRAWS_AT_A_TIME)):
            mixtures = draw(guide, rng, (_DRAWS_AT_A_TIME,))
            ratios = np.array(_log_ratio(problem.priors["doc_topic"], guide, mixtures)).T
            for doc, own in enumerate(tokens):
                logs = np.log(mixtures[:, doc] @ problem.likelihood[own].T) + problem.log_scale[own]
                ratios[doc] += logs @ problem.repeats[own]
            blocks.append(ratios)
    return np.concatenate(blocks, axis=1)[:, :n_draws]


@jax.jit
def _log_ratio(prior: Distribution, guide: Distribution, value: Array) -> Array:
    return prior.log_prob(value) - guide.log_prob(value)
