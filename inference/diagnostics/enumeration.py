"""CeTe's communities for a few linked documents, by summing over every joint assignment.

The guide treats documents as independent, and a community as independent of its words' topics.
Here topics are summed out and the links within the group are exact. The tables stay at their
means, and documents outside the group keep their fitted memberships.
"""

from itertools import combinations
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from topyro.corpus.links import adjacency
from topyro.inference.assemble import assemble
from topyro.inference.cete import MEMBERS
from topyro.inference.diagnostics.posterior import NotApplicable, Posterior
from topyro.inference.problem import Parts
from topyro.inference.sites import Params
from topyro.models.distributions.links import block_matrix

GROUP_SIZE = 8
MOST_CANDIDATES = 4  # communities per document, which makes 4⁸ = 65,536 assignments


def linked_groups(posterior: Posterior, n_groups: int, rng: np.random.Generator) -> list[list[int]]:
    """Disjoint groups, each grown along links from a random document, or from several."""
    graph = adjacency(posterior.data.links, posterior.n_docs)
    untaken = dict.fromkeys(rng.permutation(posterior.n_docs).tolist())
    groups: list[list[int]] = []
    while untaken and len(groups) < n_groups:
        group: list[int] = []
        while untaken and len(group) < GROUP_SIZE:
            near = [doc for doc in graph[group].indices.tolist() if doc in untaken] if group else []
            group.append(near[0] if near else next(iter(untaken)))
            del untaken[group[-1]]
        groups.append(group)
    return groups


def exact_memberships(posterior: Posterior, groups: list[list[int]]) -> np.ndarray:
    """The groups' documents × communities.

    With more than four communities, a document is confined to the guide's favourite and the
    three others that its words and links favour most.
    """
    spec, params, data = posterior.spec, posterior.params, posterior.data
    if spec.n_communities is None:
        raise NotApplicable("Only CeTe's communities are enumerated, and this model has none.")
    if spec.links_only:
        raise NotApplicable(
            "This weighs a document's words beside its links. DCSBM reads no words."
        )
    if spec.link_weight is not None:
        raise NotApplicable(
            "In Joint a community reaches the words through interests that neighbours share, and "
            "these cannot be summed out exactly."
        )
    parts: Any = assemble(spec, posterior.n_docs, data.links)
    weights, community_word, log_rates, rates = (
        np.asarray(table, float) for table in _tables(parts, params)
    )
    graph, guide = adjacency(data.links, posterior.n_docs), np.asarray(params[MEMBERS])
    propensity = np.asarray(parts.mixture.links.network.propensity, float)
    own = np.log(weights) + data.counts @ np.log(np.maximum(community_word, 1e-300)).T
    merit = own + np.asarray(_field(parts, params, guide))
    merit[np.arange(len(guide)), guide.argmax(axis=1)] = np.inf

    def pair(i: int, j: int) -> np.ndarray:
        """What one pair's link, or its absence, says for each two communities."""
        if graph[i, j] and spec.bernoulli:
            return log_rates
        rate = propensity[i] * propensity[j] * rates
        return np.log1p(-rate) if spec.bernoulli else graph[i, j] * log_rates - rate

    results = []
    for group in groups:
        outside = guide.copy()
        outside[group] = 0
        single = (own + np.asarray(_field(parts, params, outside)))[group]
        pairs = {(a, b): pair(group[a], group[b]) for a, b in combinations(range(len(group)), 2)}
        candidates = np.argsort(-merit[group], axis=1)[:, :MOST_CANDIDATES]
        results.append(_marginals(single, pairs, candidates))
    return np.concatenate(results)


def _marginals(
    single: np.ndarray, pairs: dict[tuple[int, int], np.ndarray], candidates: np.ndarray
) -> np.ndarray:
    """Of exp(Σ_a single[a, z_a] + Σ_ab pairs[a, b][z_a, z_b]), with an axis for each z_a."""
    axes = np.ix_(*candidates)
    log_joint = sum(single[a, axis] for a, axis in enumerate(axes))
    log_joint = log_joint + sum(table[axes[a], axes[b]] for (a, b), table in pairs.items())
    joint, result = special.softmax(log_joint), np.zeros_like(single)
    for a, communities in enumerate(candidates):
        result[a, communities] = np.moveaxis(joint, a, 0).reshape(len(communities), -1).sum(axis=1)
    return result


@jax.jit
def _tables(parts: Any, params: Params) -> tuple:
    mixture = parts.mixture
    topic_word = jnp.exp(parts.words.moments(params))
    blocks = map(block_matrix, mixture.links.rates.moments(params))
    return mixture.weights.mean(params), mixture.topics.mean(params) @ topic_word, *blocks


@jax.jit
def _field(parts: Parts, params: Params, memberships: Any) -> jax.Array:
    return parts.mixture.links.field(params, memberships)  # type: ignore[union-attr]
