"""The interests that Joint reports, from one softer pass after the fit.

Mean field is too sure of itself. A token votes for its own topic and a document for its own
community, until a title has one of each, and E[ψ] shows nothing of the readings that lost. So the
reported interests are prior + counts as in the fit, with each term freed of that vote. They
predict held-out words better than the guide's mean does, and approach it as a document grows.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from topyro.inference.device import jit
from topyro.inference.joint import INTERESTS, JointMixture, Table
from topyro.inference.kernel import Weights
from topyro.inference.problem import Documents, Tables
from topyro.inference.sites import Params
from topyro.models.special import row_sums

SPARE_TOKENS = 1.0  # that each topic is given in each document, against a token's own vote


@jit
def word_tables(parts: Any, params: Params) -> tuple[Tables, Array]:
    """The pass's tables, and words × communities: log Σ_k E[ψ_k | q] P(w | k), up to a constant."""
    tables = parts.tables(params)
    return tables, jnp.log(tables.words.scaled @ parts.mixture.profiles.mean(params).T)


def softened(
    mixture: JointMixture, params: Params, documents: Documents, tables: Tables, word_logs: Any
) -> Table:
    """Each document's own tokens by topic, plus its prior. Without tokens, its row is zero."""
    docs = Weights(np.asarray(params[INTERESTS]) + SPARE_TOKENS)
    counts = documents.expect(docs, tables, by_item=False, normaliser=False)[0].docs
    return _with_prior(mixture, params, counts, documents.words.by_doc @ np.asarray(word_logs))


@jit
def _with_prior(mixture: JointMixture, params: Params, counts: Table, evidence: Array) -> Table:
    """Here the words choose the community with their topics summed out."""
    memberships = jax.nn.softmax(mixture.communities.weights.moments(params) + evidence)
    prior = memberships @ mixture.profiles.concentration(params)
    return jnp.where(row_sums(counts)[:, None] > 0, prior + counts, 0.0)
