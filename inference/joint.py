"""Joint's side of coordinate ascent: interests around a community's profile, shared along links.

With L the matrix of one lazy step and G = exp E log ψ, a token's walk and topic are summed out
together, and the pass gets A = L L G. Its counts go back the same way to the documents that lent
them. Communities are CeTe's, with E log ψ as their evidence where CeTe has topic counts.
"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import register_dataclass
from jaxtyping import Float

from topyro.inference.cete import MEMBERS, CommunityMixture, DocCounts
from topyro.inference.links import Network
from topyro.inference.sites import (
    Concentration,
    Constant,
    DirichletSite,
    Params,
    Plain,
    flat,
    inverse_digamma,
    log_normaliser,
    put,
    take,
)
from topyro.models.joint import SMALLEST_LOG
from topyro.models.special import digamma, gammaln, row_sums, transposed

INTERESTS = "doc_interests.concentration"
LAST_COUNTS = "doc_topic.counts"  # of each document's own tokens, which minibatches renew in turn
PROFILES = "community_topic.value"
SMALLEST_SHARE = 1e-5  # of an even profile's; gradient steps need a profile's logarithm

Table = Float[Array, "documents topics"]
_INTERESTS = DirichletSite("doc_interests", Concentration(1.0))  # for its moments


def step(network: Network, link_weight: Array, table: Table) -> Table:
    """L X: stay, or with probability `link_weight` follow one of the links."""
    stay, leave = _chances(network, link_weight)
    return stay * table + leave * network.neighbours(table)


def step_back(network: Network, link_weight: Array, table: Table) -> Table:
    """Lᵀ X."""
    stay, leave = _chances(network, link_weight)
    return stay * table + network.neighbours(leave * table)


def _chances(network: Network, link_weight: Array) -> tuple[Array, Array]:
    degree = network.degrees()[:, None]
    return 1 - link_weight * (degree > 0), link_weight / jnp.maximum(degree, 1)


def borrowed(network: Network, link_weight: Array, table: Table) -> Table:
    """L L X: the expected row at the end of a token's walk."""
    return step(network, link_weight, step(network, link_weight, table))


def lent(network: Network, link_weight: Array, weights: Table, counts: DocCounts) -> DocCounts:
    """Expected tokens by the document that gave them their topic: G ∘ Lᵀ Lᵀ (counts / L L G)."""
    ratio = counts / borrowed(network, link_weight, weights)
    return weights * step_back(network, link_weight, step_back(network, link_weight, ratio))


def interest_weights(params: Params) -> Table:
    """G = exp E log ψ."""
    return jnp.exp(jnp.maximum(_INTERESTS.moments(params), SMALLEST_LOG))


def evidence(params: Params) -> Float[Array, "documents topics+1"]:
    """E log ψ and 1: what the log density of a Dirichlet is linear in."""
    logs = _INTERESTS.moments(params)
    is_log = jnp.arange(logs.shape[1] + 1) < logs.shape[1]
    # Without `where`, XLA pulls digamma into the next product, and stores each of its steps.
    return jnp.where(is_log, jnp.pad(logs, [(0, 0), (0, 1)]), 1.0)


@register_dataclass
@dataclass(frozen=True)
class Profiles(Plain):
    """Each community's Dirichlet, a_q = α + s η_q, with η a point estimate.

    Its moments are a − 1 and the log normaliser, and its statistics sums of `evidence`.
    """

    alpha: Constant
    strength: Constant

    def concentration(self, params: Params) -> Array:
        return self.alpha + self.strength * params[PROFILES]

    def moments(self, params: Params) -> Array:
        concentration = self.concentration(params)
        return jnp.column_stack([concentration - 1, log_normaliser(concentration)])

    def mean(self, params: Params) -> Array:
        return self.concentration(params) / (self.alpha.sum() + self.strength)

    def kl(self, params: Params) -> Array:
        return jnp.zeros(())

    def update(self, params: Params, statistics: Array) -> Params:
        """At the optimum ψ(a_qk) = mean E log ψ_dk + λ_q, or η_qk is at its floor: bisect on λ."""
        mean_logs = statistics[:, :-1] / jnp.maximum(statistics[:, -1:], 1e-20)
        mean_logs -= mean_logs.max(1, keepdims=True)

        def profile(shift: Array) -> Array:
            shares = (inverse_digamma(mean_logs + shift) - self.alpha) / self.strength
            return jnp.maximum(shares, SMALLEST_SHARE / len(self.alpha))

        def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            over = row_sums(profile(middle))[:, None] > 1
            return jnp.where(over, ends[0], middle), jnp.where(over, middle, ends[1])

        low, high = digamma(self.alpha.min()), digamma(self.alpha.max() + self.strength)
        ends = tuple(jnp.full_like(mean_logs[:, :1], end) for end in (low, high))
        shares = profile(lax.fori_loop(0, jnp.finfo(mean_logs.dtype).nmant, halve, ends)[1])
        return params | {PROFILES: shares / row_sums(shares)[:, None]}


@register_dataclass
@dataclass(frozen=True)
class JointMixture:
    """A document's θ blends its own interests ψ with those of the documents around it."""

    communities: CommunityMixture  # whose `topics` are `Profiles`
    link_weight: Constant

    @property
    def links(self) -> Any:
        return self.communities.links

    @property
    def profiles(self) -> Any:
        return self.communities.topics

    def start(self) -> Params:
        return self.communities.start()

    def seeded(self, params: Params, counts: DocCounts) -> Params:
        """Every parameter, from memberships and a first guess at each document's counts."""
        pooled = transposed(params[MEMBERS]) @ counts + self.profiles.alpha
        guesses = {PROFILES: pooled / row_sums(pooled)[:, None], LAST_COUNTS: counts}
        params = self.with_interests(params | guesses, counts)
        return self.update(params, self.statistics(params, counts, None)) | guesses

    def log_weights(self, params: Params, rows: Array | None) -> Table:
        weights = borrowed(self.links.network, self.link_weight, interest_weights(params))
        return take(jnp.log(weights), rows)

    def doc_topic(self, params: Params, interests: Table) -> Table:
        """θ = L L ψ, for the ψ of joint_interests.py."""
        return borrowed(self.links.network, self.link_weight, interests)

    def elbo(self, params: Params) -> Array:
        """−KL of ψ from its community's Dirichlet, entry by entry so that large terms cancel."""
        own, memberships = params[INTERESTS], params[MEMBERS]
        priors = self.profiles.concentration(params)
        entries = gammaln(own) - memberships @ gammaln(priors)
        entries += (memberships @ priors - own) * _INTERESTS.moments(params)
        totals = memberships @ gammaln(row_sums(priors)) - gammaln(row_sums(own))
        return flat(row_sums(entries), totals, self.communities.elbo(params))

    def statistics(self, params: Params, counts: DocCounts, rows: Array | None) -> Any:
        return self.communities.statistics(params, take(evidence(params), rows), rows)

    def update(self, params: Params, statistics: Any) -> Params:
        return self.communities.update(params, statistics)

    def with_interests(self, params: Params, lent_counts: DocCounts) -> Params:
        """γ_d = Σ_q τ_dq a_q + the tokens that took their topic from d."""
        prior = params[MEMBERS] @ self.profiles.concentration(params)
        return params | {INTERESTS: prior + lent_counts}

    def update_interests(self, params: Params, counts: DocCounts, rows: Array | None) -> Params:
        counts = put(params[LAST_COUNTS], rows, counts)
        given = lent(self.links.network, self.link_weight, interest_weights(params), counts)
        return self.with_interests(params | {LAST_COUNTS: counts}, given)

    def update_documents(self, params: Params, counts: DocCounts, rows: Array | None) -> Params:
        params = self.update_interests(params, counts, rows)
        return self.communities.update_documents(params, take(evidence(params), rows), rows)

    def update_prior(self, params: Params) -> Params:
        return self.communities.update_prior(params)
