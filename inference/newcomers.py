"""A first place for documents that a fit has not seen, from their words alone."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from topyro.inference.cete import CommunityMixture
from topyro.inference.kernel import Weights, expected_counts, float_type
from topyro.inference.lda import per_document
from topyro.inference.plain_em import EM_ALPHA, SMOOTHING
from topyro.inference.problem import Documents, Parts
from topyro.inference.sites import DirichletSite, Params
from topyro.inference.start import community_word_logs

EM_STEPS = 12


@jax.jit
def first_table(parts: Parts, params: Params) -> Array:
    """What `first_rows` needs to know of the topics: words × communities, or words × topics."""
    if isinstance(parts.mixture, CommunityMixture):
        return community_word_logs(parts, params)
    if not isinstance(parts.words, DirichletSite):
        return parts.tables(params).words.scaled
    counts = params[f"{parts.words.name}.concentration"]
    smoothed = counts + SMOOTHING * jnp.minimum(1.0, counts.mean())  # as in plain EM
    return (smoothed / smoothed.sum(1, keepdims=True)).T


def first_rows(
    parts: Parts, params: Params, documents: Documents, table: Array
) -> tuple[Params, Any]:
    """The documents' own parameters, with each community's log likelihood or the counts by word."""
    words = documents.words
    if isinstance(parts.mixture, CommunityMixture):
        evidence = words.by_doc @ np.asarray(table)
        return _by_community(parts, params, evidence), evidence
    counts = np.zeros((words.shape[0], table.shape[1]), float_type())
    for left in reversed(range(EM_STEPS)):
        weights = Weights(counts + EM_ALPHA), Weights(table)
        counts, by_word, _ = expected_counts(words, *weights, by_item=not left, normaliser=False)
    return _by_document(parts, params, counts), by_word


@jax.jit
def _by_community(parts: Any, params: Params, evidence: Array) -> Params:
    return {"community.probs": jax.nn.softmax(parts.mixture.weights.moments(params) + evidence)}


@jax.jit
def _by_document(parts: Parts, params: Params, counts: Array) -> Params:
    params = parts.mixture.update_documents(params, counts, None)
    return {name: value for name, value in params.items() if per_document(name)}
