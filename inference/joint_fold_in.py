"""Joint's topics for new documents, which borrow from fitted neighbours and lend them nothing."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from topyro.inference.cete import MEMBERS
from topyro.inference.device import jit
from topyro.inference.joint import (
    INTERESTS,
    JointMixture,
    evidence,
    interest_weights,
    step,
)
from topyro.inference.joint_interests import reported_interests
from topyro.inference.kernel import Weights, float_type
from topyro.inference.problem import Documents, Tables
from topyro.inference.sites import Params

STEPS = 30


class Around(NamedTuple):
    """For each new document, what its walks find among the fitted ones."""

    own_share: Any  # the chance that a walk stays at home
    weights: Any  # the rest of L L G
    means: Any  # the rest of L L ψ, with the reported ψ
    fitted: Any  # the interests of a document that was fitted, and otherwise zeros
    reported: Any  # and those that were reported for it
    link_field: Any
    degree: Any


def surroundings(
    mixture: JointMixture, params: Params, neighbours: Any, link_field: np.ndarray
) -> Around:
    n_docs, n_topics = len(link_field), params[INTERESTS].shape[1]
    zeros = np.zeros((n_docs, n_topics), float_type())
    if neighbours is None:
        return Around(1 + zeros[:, :1], zeros, zeros, zeros, zeros, link_field, zeros[:, :1])
    degree = neighbours.links.sum(axis=1)
    average = sparse.diags_array(1 / np.maximum(degree, 1)) @ neighbours.links
    # Interests fitted among neighbours hold their tokens too, and do not serve without the links.
    unlinked = np.diff(np.asarray(mixture.links.network.offsets))[neighbours.fitted_row] == 0
    as_fitted = (neighbours.fitted_row >= 0) & ((degree > 0) | unlinked)
    offered = _offered(mixture, params, neighbours.interests.astype(zeros.dtype))
    tables = (
        np.where(degree > 0, (1 - float(mixture.link_weight)) ** 2, 1.0)[:, None],
        *(average @ np.asarray(table) for table in offered),
        params[INTERESTS][neighbours.fitted_row] * as_fitted[:, None],
        neighbours.interests[neighbours.fitted_row],
        link_field,
        degree[:, None],
    )
    return Around(*(table.astype(zeros.dtype) for table in tables))


@jit
def _offered(mixture: JointMixture, params: Params, interests: Array) -> list[Array]:
    """By way of a neighbour: staying and then moving there, or moving there and stepping on."""
    network, weight = mixture.links.network, mixture.link_weight
    tables = interest_weights(params), interests
    return [weight * ((1 - weight) * table + step(network, weight, table)) for table in tables]


def by_interests(
    mixture: JointMixture,
    params: Params,
    tables: Tables,
    word_logs: Array,
    block: Documents,
    counts: Array,
    around: Around,
) -> Array:
    """θ for a block of documents, from a first guess at their topic counts."""
    own, docs = _first(mixture, params, counts, around)
    for _ in range(STEPS):
        counts = block.expect(docs, tables, by_item=False, normaliser=False)[0].docs
        own, docs = _update(mixture, params | own, counts, docs, around)
    fitted = counts, around.degree[:, 0]
    interests = reported_interests(mixture, params | own, block, (tables, word_logs), fitted)
    return _blended(interests, around)


@jit
def _blended(interests: Array, around: Around) -> Array:
    own = jnp.where(around.fitted > 0, around.reported, interests)
    return around.own_share * own + around.means


@jit
def _first(mixture: JointMixture, params: Params, counts: Array, around: Around) -> tuple:
    counts = around.own_share * counts
    fit = counts @ jnp.log(mixture.profiles.mean(params)).T
    logits = mixture.communities.weights.moments(params) + around.link_field + fit
    return _with(mixture, params, logits, counts, around)


@jit
def _update(
    mixture: JointMixture, params: Params, counts: Array, docs: Weights, around: Around
) -> tuple:
    logits = mixture.communities.log_memberships(params, evidence(params), around.link_field)
    kept = around.own_share * interest_weights(params) * counts / docs.scaled
    return _with(mixture, params, logits, kept, around)


def _with(
    mixture: JointMixture, params: Params, logits: Array, counts: Array, around: Around
) -> tuple[Params, Weights]:
    memberships = {MEMBERS: jax.nn.softmax(logits)}
    interests = mixture.with_interests(params | memberships, counts)[INTERESTS]
    own = memberships | {INTERESTS: jnp.where(around.fitted > 0, around.fitted, interests)}
    return own, Weights(around.own_share * interest_weights(own) + around.weights)
