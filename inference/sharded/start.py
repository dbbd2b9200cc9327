"""From a fit of a sample to a start for every document."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from topyro.inference.cete import MEMBERS, communities_of
from topyro.inference.device import jit
from topyro.inference.fold_in import WORDS_BESIDE_LINKS
from topyro.inference.newcomers import by_evidence, first_rows, first_table
from topyro.inference.problem import Parts
from topyro.inference.sharded import steps
from topyro.inference.sharded.place import DOCUMENTS, Shard
from topyro.inference.sharded.problem import ShardedProblem
from topyro.inference.sharded.steps import OnShard, Result, Shared, offered
from topyro.inference.sites import Params
from topyro.models.special import transposed

ROUNDS_WITH_LINKS = 2


def fold_in_shards(problem: ShardedProblem, params: Params) -> Params:
    """Place each document by its words, and then by its neighbours too."""
    by_word = problem.run(_by_words, params, np.asarray(first_table(problem.parts, params)))
    if by_word is not None:
        # The sample's own table would lock each rare word into the topic of its few tokens.
        params = _with_words(problem.parts, params, by_word)
    problem.publish(steps.offer, params)
    for _ in range(ROUNDS_WITH_LINKS if problem.source.n_links else 0):
        # The sample has too few links to tell a rare pair of communities from an impossible one.
        params = _with_rates(problem.parts, params, problem.run(_count_links, params))
        problem.publish(_by_links, params)
    return params


def _by_words(shared: Shared, shard: Shard) -> Result:
    own, evidence, by_word = first_rows(shared.parts, shared.params, shard(DOCUMENTS), shared.given)
    return own | ({} if evidence is None else {"evidence": evidence}), by_word


def _count_links(shared: Shared, shard: Shard) -> Result:
    return {}, OnShard(shared, shard)(_links_by_block)


def _by_links(shared: Shared, shard: Shard) -> Result:
    here = OnShard(shared, shard)
    logits = here(_beside_links, shard("evidence"))
    return offered(shared, shard, by_evidence(shared.parts, here.params, logits))


@jit
def _with_words(parts: Parts, params: Params, by_word: Array) -> Params:
    return parts.words.update(params, transposed(by_word))


@jit
def _with_rates(parts: Parts, params: Params, statistics: Any) -> Params:
    return communities_of(parts).links.update(params, statistics)


def _links_by_block(parts: Parts, params: Params) -> Any:
    return communities_of(parts).links.statistics(params[MEMBERS], params[MEMBERS])


def _beside_links(parts: Parts, params: Params, evidence: Array) -> Array:
    links = communities_of(parts).links
    weight = jnp.where(links.network.degrees()[:, None] > 0, WORDS_BESIDE_LINKS, 1.0)
    return links.field(params, params[MEMBERS]) + weight * evidence
