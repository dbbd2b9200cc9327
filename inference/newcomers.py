"""A first place for documents that a fit has not seen, from their words alone."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from topyro.inference.cete import MEMBERS, CommunityMixture, communities_of
from topyro.inference.device import jit
from topyro.inference.joint import LAST_COUNTS, JointMixture
from topyro.inference.kernel import Weights
from topyro.inference.lda import own_rows
from topyro.inference.plain_em import SMOOTHING, folded_in
from topyro.inference.problem import Documents, Parts
from topyro.inference.sites import DirichletSite, Params
from topyro.inference.start import community_word_logs

EM_STEPS = 12


class Placed(NamedTuple):
    own: Params  # the documents' parameters
    evidence: Any  # documents × communities: log likelihoods, in a model that has communities
    by_word: Any  # expected counts, where plain EM gave them


@jit
def first_table(parts: Parts, params: Params) -> Array:
    """What `first_rows` needs to know of the topics: words × communities, or words × topics."""
    if isinstance(parts.mixture, CommunityMixture):
        return community_word_logs(parts, params)
    if not isinstance(parts.words, DirichletSite):
        return parts.tables(params).words.scaled
    counts = params[f"{parts.words.name}.concentration"]
    smoothed = counts + SMOOTHING * jnp.minimum(1.0, counts.mean())  # as in plain EM
    return (smoothed / smoothed.sum(1, keepdims=True)).T


def first_rows(parts: Parts, params: Params, documents: Documents, table: Array) -> Placed:
    words = documents.words
    if isinstance(parts.mixture, CommunityMixture):
        evidence = words.by_doc @ np.asarray(table)
        return Placed(by_evidence(parts, params, evidence), evidence, None)
    counts, by_word, _ = folded_in(words, Weights(table), EM_STEPS, by_item=True)
    rows, evidence = _by_counts(parts, params, counts)
    return Placed(rows, evidence, by_word)


@jax.jit
def by_evidence(parts: Parts, params: Params, evidence: Array) -> Params:
    """Memberships from each community's log likelihood, and Joint's interests around them."""
    logits = communities_of(parts).weights.moments(params) + evidence
    params = params | {MEMBERS: jax.nn.softmax(logits)}
    if isinstance(parts.mixture, JointMixture):
        params = parts.mixture.with_interests(params, params[LAST_COUNTS])
    return own_rows(params)


@jit
def _by_counts(parts: Parts, params: Params, counts: Array) -> tuple[Params, Any]:
    if not isinstance(parts.mixture, JointMixture):
        return own_rows(parts.mixture.update_documents(params, counts, None)), None
    evidence = counts @ jnp.log(parts.mixture.profiles.mean(params)).T
    return by_evidence(parts, params | {LAST_COUNTS: counts}, evidence), evidence
