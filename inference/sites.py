"""Latent sites with closed-form updates.

Every likelihood here is linear in a few *moments* of a site, such as E log θ, and the
coefficients are *statistics* of the other sites, such as expected counts. So each update
maximises ⟨statistics, moments⟩ − KL(q ‖ prior), and a site needs to know nothing else.

Sites are pytrees that hold priors. The variational parameters live in one flat dictionary,
under the names that the NumPyro guides give them.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import register_dataclass

from topyro.models.design import STATIC
from topyro.models.special import digamma, gammaln, row_sums, safe_log

Params = dict[str, Any]
Constant = Any  # a field of a part: NumPy when it is assembled, and a JAX array from then on

SMALLEST_CONCENTRATION = 1e-3


class Site(Protocol):
    def start(self) -> Params:
        """Parameters that the first update needs."""

    def moments(self, params: Params) -> Any: ...

    def mean(self, params: Params) -> Array: ...

    def kl(self, params: Params) -> Array:
        """Terms that sum to KL(q ‖ prior). The caller adds them in float64."""

    def update(self, params: Params, statistics: Any) -> Params: ...

    def update_prior(self, params: Params) -> Params:
        """Fit what is learned of the prior."""


def flat(*terms: Any) -> Array:
    return jnp.concatenate([jnp.ravel(term) for term in terms])


def take(values: Array, rows: Array | None) -> Array:
    """The `rows` of a minibatch, or all. Rows past the end pad a batch, and read as zeros."""
    return values if rows is None else values.at[rows].get(mode="fill", fill_value=0)


def put(values: Array, rows: Array | None, new: Array) -> Array:
    return new if rows is None else values.at[rows].set(new, mode="drop")


class Plain:
    """The defaults for a site that needs no start and learns no prior."""

    def start(self) -> Params:
        return {}

    def update_prior(self, params: Params) -> Params:
        return params


@register_dataclass
@dataclass(frozen=True)
class KnownProportions(Plain):
    """Rows of proportions that are given, where a model has nothing to learn."""

    value: Constant

    def moments(self, params: Params) -> Array:
        return safe_log(self.value)

    def mean(self, params: Params) -> Array:
        return self.value

    def kl(self, params: Params) -> Array:
        return jnp.zeros(())

    def update(self, params: Params, statistics: Array) -> Params:
        return params


def log_normaliser(concentration: Array) -> Array:
    """The log of a Dirichlet density's constant."""
    return gammaln(concentration.sum(-1)) - gammaln(concentration).sum(-1)


@register_dataclass
@dataclass(frozen=True)
class Concentration(Plain):
    """A Dirichlet prior's concentration: fixed, or if it has a `name`, a point estimate.

    Its moments are α and the log normaliser; their statistics are Σ E log θ and the row count.
    """

    value: Constant
    name: str | None = field(default=None, metadata=STATIC)

    def start(self) -> Params:
        return {f"{self.name}.value": self.value} if self.name else {}

    def mean(self, params: Params) -> Array:
        return params[f"{self.name}.value"] if self.name else self.value

    def moments(self, params: Params) -> tuple[Array, Array]:
        return self.mean(params), log_normaliser(self.mean(params))

    def kl(self, params: Params) -> Array:
        return jnp.zeros(())

    def update(self, params: Params, statistics: tuple[Array, float]) -> Params:
        """Minka's (2000) fixed point, ψ(α_k) = ψ(Σα) + mean E log θ_k. Each step gains."""
        if not self.name:
            return params
        mean_log = statistics[0] / statistics[1]

        def step(_: int, alpha: Array) -> Array:
            alpha = inverse_digamma(digamma(alpha.sum()) + mean_log)
            return jnp.maximum(alpha, SMALLEST_CONCENTRATION)

        return params | {f"{self.name}.value": lax.fori_loop(0, 20, step, self.mean(params))}


def inverse_digamma(y: Array) -> Array:
    def newton(_: int, x: Array) -> Array:
        value, slope = jax.jvp(digamma, (x,), (jnp.ones_like(x),))
        return x - (value - y) / slope

    guess = jnp.where(y >= -2.22, jnp.exp(y) + 0.5, -1 / (y + jnp.euler_gamma))
    return lax.fori_loop(0, 5, newton, guess)


@register_dataclass
@dataclass(frozen=True)
class DirichletSite:
    """Rows of proportions. The moments are E log x, and the statistics expected counts."""

    name: str = field(metadata=STATIC)
    prior: Site

    def start(self) -> Params:
        return self.prior.start()

    def _concentration(self, params: Params) -> Array:
        return params[f"{self.name}.concentration"]

    def moments(self, params: Params) -> Array:
        concentration = self._concentration(params)
        return digamma(concentration) - digamma(concentration.sum(-1, keepdims=True))

    def mean(self, params: Params) -> Array:
        return self._concentration(params) / self._concentration(params).sum(-1, keepdims=True)

    def kl(self, params: Params) -> Array:
        own = jnp.atleast_2d(self._concentration(params))
        prior, expected_normaliser = self.prior.moments(params)
        # Entry by entry, so that the many entries still at their prior cancel exactly.
        entries = gammaln(prior) - gammaln(own) + (own - prior) * self.moments(params)
        totals = gammaln(own.sum(-1)) - gammaln(prior.sum(-1))
        spread = log_normaliser(prior) - expected_normaliser  # zero unless α is uncertain
        return flat(row_sums(entries), totals + spread, self.prior.kl(params))

    def update(self, params: Params, statistics: Array) -> Params:
        return params | {f"{self.name}.concentration": self.prior.mean(params) + statistics}

    def update_prior(self, params: Params) -> Params:
        logs = jnp.atleast_2d(self.moments(params))
        params = self.prior.update(params, (row_sums(logs.T), float(len(logs))))
        return self.prior.update_prior(params)
