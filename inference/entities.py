"""KGE-LDA's topics on the sphere: closed-form updates of the directions μ and concentrations κ."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import register_dataclass
from jaxtyping import Float

from topyro.inference.sites import Constant, Params, Plain, Site, flat
from topyro.models.design import STATIC
from topyro.models.special import length, row_sums, vmf_log_peak, vmf_mean_length


@register_dataclass
@dataclass(frozen=True)
class Directions(Plain):
    """q(μ_k) is von Mises-Fisher with natural parameter C₀ μ₀ + E[κ_k] Σ_e N_ek x_e."""

    prior_direction: Constant
    prior_concentration: Constant

    def mean(self, params: Params) -> Array:
        """E[μ], which is shorter than 1."""
        direction = params["topic_direction.direction"]
        shrink = vmf_mean_length(direction.shape[1], params["topic_direction.concentration"])
        return shrink[:, None] * direction

    moments = mean

    def kl(self, params: Params) -> Array:
        mean, dim = self.mean(params), self.prior_direction.shape[-1]

        def expected_log_density(direction: Array, concentration: Array) -> Array:
            cosine = jnp.sum(direction * mean, -1)
            return vmf_log_peak(dim, concentration) - concentration * (1 - cosine)

        own = params["topic_direction.direction"], params["topic_direction.concentration"]
        prior = self.prior_direction, self.prior_concentration
        return expected_log_density(*own) - expected_log_density(*prior)

    def update(self, params: Params, statistics: Array) -> Params:
        natural = self.prior_concentration[..., None] * self.prior_direction + statistics
        return params | {
            "topic_direction.direction": natural / length(natural)[:, None],
            "topic_direction.concentration": length(natural),
        }


def kappa_statistic(dim: int, kappa: Array) -> tuple[Array, Array]:
    """What a mention's log likelihood, log C_d(κ) + κ − κ (1 − μ·x), needs of κ."""
    return vmf_log_peak(dim, kappa), kappa


@register_dataclass
@dataclass(frozen=True)
class KappaGrid(Plain):
    """κ has no conjugate prior. On a grid, its update is exact for any prior."""

    values: Float[Array, " grid"]
    prior_logits: Array
    dim: int = field(metadata=STATIC)
    n_topics: int = field(metadata=STATIC)

    def start(self) -> Params:
        shape = (self.n_topics, len(self.values))
        return {"kappa.logits": jnp.broadcast_to(self.prior_logits, shape)}

    def moments(self, params: Params) -> Any:
        probs = jax.nn.softmax(params["kappa.logits"])
        return tuple(probs @ table for table in kappa_statistic(self.dim, self.values))

    def mean(self, params: Params) -> Array:
        return self.moments(params)[1]

    def kl(self, params: Params) -> Array:
        logs = jax.nn.log_softmax(params["kappa.logits"])
        return jnp.sum(jnp.exp(logs) * (logs - jax.nn.log_softmax(self.prior_logits)), -1)

    def update(self, params: Params, statistics: tuple[Array, Array]) -> Params:
        tables = kappa_statistic(self.dim, self.values)
        likelihood = sum(map(jnp.outer, statistics, tables))
        return params | {"kappa.logits": jax.nn.log_softmax(self.prior_logits + likelihood)}


@register_dataclass
@dataclass(frozen=True)
class SphereTopics:
    """Directions and concentrations together, standing where a table of entities could."""

    vectors: Constant  # entities × dimensions
    direction: Site
    kappa: Site

    def start(self) -> Params:
        return self.direction.start() | self.kappa.start()

    def moments(self, params: Params) -> Float[Array, "topics entities"]:
        """ℓ_ek = E[log C_d(κ_k)] + E[κ_k] E[μ_k]·x_e."""
        peak, kappa = self.kappa.moments(params)
        cosine = self.direction.moments(params) @ self.vectors.T
        return peak[:, None] - kappa[:, None] * (1 - cosine)

    def mean(self, params: Params) -> Array:
        return jax.nn.softmax(self.moments(params))

    def kl(self, params: Params) -> Array:
        return flat(self.direction.kl(params), self.kappa.kl(params))

    def update(self, params: Params, statistics: Float[Array, "topics entities"]) -> Params:
        sizes, resultant = row_sums(statistics), statistics @ self.vectors
        params = self.direction.update(params, self.kappa.moments(params)[1][:, None] * resultant)
        agreement = jnp.sum(self.direction.moments(params) * resultant, -1)
        return self.kappa.update(params, (sizes, agreement - sizes))

    def update_prior(self, params: Params) -> Params:
        return self.kappa.update_prior(self.direction.update_prior(params))
