"""From a fit of a sample to a start for every document."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from topyro.inference.fold_in import WORDS_BESIDE_LINKS
from topyro.inference.newcomers import first_rows, first_table
from topyro.inference.problem import Parts
from topyro.inference.sharded import steps
from topyro.inference.sharded.place import DOCUMENTS, Shard
from topyro.inference.sharded.problem import ShardedProblem
from topyro.inference.sharded.steps import Shared, on_shard, to_keep
from topyro.inference.sites import Params
from topyro.models.special import transposed

ROUNDS_WITH_LINKS = 2


def fold_in_shards(problem: ShardedProblem, params: Params) -> Params:
    """Place each document by its words, and then by its neighbours too."""
    table = jax.tree.map(np.asarray, first_table(problem.parts, params))
    if not steps.is_linked(problem.parts):
        # The sample's own table would lock each rare word into the topic of its few tokens.
        return _with_words(problem.parts, params, problem.run(_by_counts, params, table))
    problem.publish(_by_words, params, table)
    for _ in range(ROUNDS_WITH_LINKS if problem.source.n_links else 0):
        # The sample has too few links to tell a rare pair of communities from an impossible one.
        params = _with_rates(problem.parts, params, problem.run(_link_statistics, params))
        problem.publish(_by_links, params)
    return params


def _by_counts(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    return first_rows(shared.parts, shared.params, shard(DOCUMENTS), shared.given)


def _by_words(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    own, evidence = first_rows(shared.parts, shared.params, shard(DOCUMENTS), shared.given)
    tables, total = to_keep(shared, shard, own)
    return tables | {"evidence": evidence}, total


def _link_statistics(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    return {}, _links_by_block(*on_shard(shared, shard))


def _by_links(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    return to_keep(shared, shard, _beside_links(*on_shard(shared, shard), shard("evidence")))


@jax.jit
def _with_words(parts: Parts, params: Params, by_word: Array) -> Params:
    return parts.words.update(params, transposed(by_word))


@jax.jit
def _links_by_block(parts: Any, params: Params) -> Any:
    return parts.mixture.links.statistics(*[params["community.probs"]] * 2)


@jax.jit
def _with_rates(parts: Any, params: Params, statistics: Any) -> Params:
    return parts.mixture.links.update(params, statistics)


@jax.jit
def _beside_links(parts: Any, params: Params, evidence: Array) -> Params:
    links = parts.mixture.links
    weight = jnp.where(links.network.propensity[:, None] > 0, WORDS_BESIDE_LINKS, 1.0)
    logits = links.field(params, params["community.probs"]) + weight * evidence
    return {"community.probs": jax.nn.softmax(parts.mixture.weights.moments(params) + logits)}
