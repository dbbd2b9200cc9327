"""Distributions over topic proportions, for use in place of the Dirichlet."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random
from numpyro.distributions import Beta, Distribution, MultivariateNormal, constraints
from numpyro.distributions.util import validate_sample

from topyro.models.special import safe_log


class LogisticNormal(Distribution):
    """softmax(η) for a Gaussian η: the prior of Blei and Lafferty's correlated topic model.

    η has mean `loc`, standard deviations `scale`, and correlations whose Cholesky factor is
    `correlation_tril` (none by default). It has one entry per topic, so that no topic serves
    as the reference; the density is that of the contrasts η_k − η_K.
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "scale": constraints.independent(constraints.positive, 1),
        "correlation_tril": constraints.corr_cholesky,
    }
    reparametrized_params = ["loc", "scale", "correlation_tril"]
    support = constraints.simplex

    def __init__(
        self, loc: Any, scale: Any = 1.0, correlation_tril: Any = None, *, validate_args: Any = None
    ) -> None:
        shape = lax.broadcast_shapes(jnp.shape(loc), jnp.shape(scale))
        self.loc, self.scale = jnp.broadcast_to(loc, shape), jnp.broadcast_to(scale, shape)
        self.correlation_tril = correlation_tril
        super().__init__(shape[:-1], shape[-1:], validate_args=validate_args)

    def get_args(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_args().items() if value is not None}

    @property
    def contrast_covariance(self) -> Array:
        """The covariance of η_k − η_K."""
        tril = self.correlation_tril
        root = self.scale[..., None] * (jnp.eye(self.event_shape[0]) if tril is None else tril)
        root = root[..., :-1, :] - root[..., -1:, :]
        return root @ jnp.swapaxes(root, -1, -2)

    @property
    def contrast_log_det(self) -> Array:
        if self.correlation_tril is not None:
            return jnp.linalg.slogdet(self.contrast_covariance)[1]
        return 2 * jnp.log(self.scale).sum(-1) + jnp.log(jnp.sum(self.scale**-2.0, -1))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        noise = random.normal(key, self.shape(sample_shape))
        if self.correlation_tril is not None:
            noise = noise @ self.correlation_tril.T
        draws = jax.nn.softmax(self.loc + self.scale * noise)
        return jnp.maximum(draws, jnp.finfo(draws.dtype).tiny)

    @validate_sample
    def log_prob(self, value: Array) -> Array:
        logs = safe_log(value)
        offset = logs - self.loc
        if self.correlation_tril is not None:
            contrasts = MultivariateNormal(0.0, self.contrast_covariance)
            return contrasts.log_prob(offset[..., :-1] - offset[..., -1:]) - logs.sum(-1)
        precision = self.scale**-2.0  # without correlations no K × K matrix is needed
        shift = jnp.sum(precision * offset, -1, keepdims=True) / precision.sum(-1, keepdims=True)
        distance = jnp.sum(precision * (offset - shift) ** 2, -1)
        constant = (self.event_shape[0] - 1) * math.log(2 * math.pi)
        return -0.5 * (distance + self.contrast_log_det + constant) - logs.sum(-1)


class StickBreaking(Distribution):
    """θ_k = v_k Π_(j<k) (1 − v_j) with v_k ~ Beta, and the last topic taking what is left.

    K − 1 breaks give K topics. `StickBreaking(ones(K - 1), c)` is a truncated Dirichlet process
    of concentration c, which favours the early topics.
    """

    arg_constraints = {
        "concentration1": constraints.independent(constraints.positive, 1),
        "concentration0": constraints.independent(constraints.positive, 1),
    }
    reparametrized_params = ["concentration1", "concentration0"]
    support = constraints.simplex

    def __init__(
        self, concentration1: Any, concentration0: Any, *, validate_args: Any = None
    ) -> None:
        self.concentration1, self.concentration0 = jnp.broadcast_arrays(
            1.0 * jnp.asarray(concentration1), 1.0 * jnp.asarray(concentration0)
        )
        *batch, breaks = self.concentration1.shape
        super().__init__(tuple(batch), (breaks + 1,), validate_args=validate_args)

    @property
    def breaks(self) -> Beta:
        return Beta(self.concentration1, self.concentration0)

    @staticmethod
    def log_pieces(log_taken: Array, log_left: Array) -> Array:
        """log θ from log v and log(1 − v); being linear, it maps expectations too."""
        zero = jnp.zeros((*log_taken.shape[:-1], 1), log_taken.dtype)
        before = jnp.concatenate([zero, jnp.cumsum(log_left, -1)], -1)
        return jnp.concatenate([log_taken, zero], -1) + before

    def _pieces(self, taken: Array) -> Array:
        return jnp.exp(self.log_pieces(safe_log(taken), safe_log(1 - taken)))

    @property
    def mean(self) -> Array:
        return self._pieces(self.breaks.mean)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return self._pieces(self.breaks.sample(key, sample_shape))

    @validate_sample
    def log_prob(self, value: Array) -> Array:
        stick = lax.cumsum(jnp.asarray(value), value.ndim - 1, reverse=True)[..., :-1]
        return jnp.sum(self.breaks.log_prob(value[..., :-1] / stick) - jnp.log(stick), -1)
