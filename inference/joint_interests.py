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

from topyro.inference.cete import MEMBERS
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


def reported_interests(
    mixture: JointMixture,
    params: Params,
    documents: Documents,
    of_words: tuple[Tables, Any],
    fitted: tuple[Table, Any],
) -> Table:
    """`of_words` is from `word_tables`, and `fitted` has the fit's own counts and the degrees."""
    docs = _weights(mixture, params, fitted[0])
    soft = documents.expect(docs, of_words[0], by_item=False, normaliser=False)[0].docs
    evidence = documents.words.by_doc @ np.asarray(of_words[1])
    return _shares(mixture, params, soft, evidence, *fitted)


@jit
def _weights(mixture: JointMixture, params: Params, own: Table) -> Weights:
    return Weights(params[MEMBERS] @ mixture.profiles.concentration(params) + own + SPARE_TOKENS)


@jit
def _shares(
    mixture: JointMixture, params: Params, soft: Table, evidence: Array, own: Table, degree: Array
) -> Table:
    # Own tokens tell of θ, and not of ψ, so what the walks moved in the fit is moved here too.
    priors, walks = mixture.profiles.concentration(params), mixture.link_weight * degree > 0
    lent = jnp.maximum(params[INTERESTS] - params[MEMBERS] @ priors, 0.0)
    counts = jnp.where(walks[:, None], jnp.maximum(soft + lent - own, 0.0), soft)
    # The words choose the community with their topics summed out.
    memberships = jax.nn.softmax(mixture.communities.weights.moments(params) + evidence)
    table = memberships @ priors + counts
    # Mean field would put a document that nothing is known of in one arbitrary community.
    unknown = mixture.communities.weights.mean(params) @ priors
    without_tokens = jnp.where(degree[:, None] > 0, params[INTERESTS], unknown)
    table = jnp.where(row_sums(soft)[:, None] > 0, table, without_tokens)
    return table / row_sums(table)[:, None]
