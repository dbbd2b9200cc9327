"""Distributions on the sphere and in the ball."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax, random
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.util import validate_sample

from topyro.models.special import length, onto_sphere, vmf_log_peak, vmf_mean_length


class Sphere(constraints._Sphere):
    """NumPyro's unit sphere, as a type of our own, so that giving it a map leaves theirs alone."""


def is_sphere(support: constraints.Constraint) -> bool:
    return isinstance(support, constraints._Sphere)


class VonMisesFisher(Distribution):
    """Unit vectors around a direction: p(x) = C_d(κ) exp(κ μ·x), with κ the `concentration`.

    Draws use Wood's (1994) rejection sampler, and carry no gradient.
    """

    arg_constraints = {"direction": constraints.sphere, "concentration": constraints.positive}
    support = Sphere()

    def __init__(self, direction: Any, concentration: Any, *, validate_args: Any = None) -> None:
        self.direction, self.concentration = direction, concentration
        *batch, dim = jnp.shape(direction)
        if dim < 2:
            raise ValueError("Von Mises-Fisher directions need at least two dimensions.")
        batch_shape = lax.broadcast_shapes(tuple(batch), jnp.shape(concentration))
        super().__init__(batch_shape, (dim,), validate_args=validate_args)

    @validate_sample
    def log_prob(self, value: Array) -> Array:
        cosine = jnp.sum(self.direction * value, axis=-1)
        peak = vmf_log_peak(self.event_shape[0], self.concentration)
        return peak - self.concentration * (1.0 - cosine)

    @property
    def mean(self) -> Array:
        return vmf_mean_length(self.event_shape[0], self.concentration)[..., None] * self.direction

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        shape = sample_shape + self.batch_shape
        cosine_key, tangent_key = random.split(key)
        kappa = jnp.broadcast_to(1.0 * lax.stop_gradient(self.concentration), shape)
        drop = _one_minus_cosine(cosine_key, kappa, self.event_shape[0] - 1)[..., None]
        noise = random.normal(tangent_key, shape + self.event_shape)
        along = jnp.sum(noise * self.direction, axis=-1, keepdims=True)
        tangent = onto_sphere(noise - along * self.direction)
        return onto_sphere((1 - drop) * self.direction + jnp.sqrt(drop * (2 - drop)) * tangent)


def _one_minus_cosine(key: Array, kappa: Array, freedom: int) -> Array:
    """Wood's sampler, in distances from 1 so that a large κ loses no precision."""
    b = freedom / (2 * kappa + jnp.sqrt(4 * kappa**2 + freedom**2))
    centre = 2 * b / (1 + b)

    def propose(state: tuple[Array, Array]) -> tuple[Array, Array]:
        key, drop = state
        key, beta_key, accept_key = random.split(key, 3)
        z = random.beta(beta_key, freedom / 2, freedom / 2, kappa.shape)
        proposal = 2 * b * z / (1 - (1 - b) * z)
        overlap = (centre + proposal - centre * proposal) / (centre * (2 - centre))
        log_ratio = kappa * (centre - proposal) + freedom * jnp.log(overlap)
        reject = log_ratio < jnp.log(random.uniform(accept_key, kappa.shape))
        return key, jnp.where((drop < 0) & ~reject, proposal, drop)

    return lax.while_loop(lambda s: jnp.any(s[1] < 0), propose, (key, -jnp.ones_like(b)))[1]


class Ball(constraints.Constraint):
    """Vectors no longer than `radius`."""

    event_dim = 1

    def __init__(self, radius: Any) -> None:
        self.radius = radius

    def __call__(self, x: Array) -> Array:
        return length(x) <= self.radius * (1 + 1e-5)  # projection onto the surface rounds

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.zeros_like(prototype)

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (self.radius,), (("radius",), {})


class UniformBall(Distribution):
    """Uniform over the vectors of `dim` dimensions that are no longer than `radius`."""

    arg_constraints = {"radius": constraints.positive}
    reparametrized_params = ["radius"]
    pytree_aux_fields = ("dim",)

    def __init__(self, radius: Any, dim: int, *, validate_args: Any = None) -> None:
        self.radius, self.dim = radius, dim
        super().__init__(jnp.shape(radius), (dim,), validate_args=validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=1)
    def support(self) -> Ball:
        return Ball(self.radius)

    def log_prob(self, value: Array) -> Array:
        log_unit_volume = self.dim / 2 * math.log(math.pi) - math.lgamma(self.dim / 2 + 1)
        log_volume = log_unit_volume + self.dim * jnp.log(self.radius)
        return jnp.where(Ball(self.radius)(value), -log_volume, -jnp.inf)

    @property
    def mean(self) -> Array:
        return jnp.zeros(self.shape())

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        draws = random.ball(key, self.dim, shape=sample_shape + self.batch_shape)
        return draws * jnp.asarray(self.radius)[..., None]
