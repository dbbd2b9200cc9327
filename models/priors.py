"""The priors of each site: their defaults, and how `priors=` replaces them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_dataclass
from numpyro.distributions import Distribution, constraints

from topyro.models.design import STATIC
from topyro.models.distributions import OnGrid, UniformBall, VonMisesFisher
from topyro.models.distributions.sphere import is_sphere
from topyro.models.families import Family, family_for, family_like, point, unwrapped

ALPHA_START = 0.1
BETA = 0.01
RADIUS = 7.0
KAPPA_LIMIT = 5.0
DIRECTION_CONCENTRATION = 0.01


@register_dataclass
@dataclass(frozen=True)
class Prior:
    """A site's prior, with options. A bare distribution in `priors=` is `Prior(distribution)`.

    `guide` is the variational family, given as the distribution that it starts from. With
    `learn`, the prior's own arguments are fitted too, starting from the values given.
    """

    distribution: Distribution
    guide: Distribution | None = None
    learn: bool = field(default=False, metadata=STATIC)

    def current(self, site: str) -> Distribution:
        """The distribution, at the current `numpyro.param` values if it is learned."""
        if self.learn:
            return family_like(self.distribution).declare(f"{site}.prior")
        return self.distribution

    def family(self, batch_shape: tuple[int, ...]) -> Family:
        shape = batch_shape + self.distribution.event_shape
        return family_for(self.distribution, shape, self.guide)


# The hyperparameter that a site's default prior takes, which a swapped prior leaves unused.
_HYPERPARAMETER_OF = {
    "doc_topic": "alpha",
    "community_topic": "alpha",
    "topic_word": "beta",
}


class Priors:
    """`priors=` checked against the sites of one model, given as {name: (batch, event) shapes}."""

    def __init__(self, given: Mapping[str, Any] | None, sites: Mapping[str, tuple]) -> None:
        self.sites = sites
        self.given = {name: self._checked(name, value) for name, value in (given or {}).items()}
        for site, hyperparameter in _HYPERPARAMETER_OF.items():
            if site in self.given and hyperparameter in self.given:
                raise ValueError(f"Give a prior for '{site}' or for '{hyperparameter}', not both.")

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self.sites:
            raise ValueError(f"No site '{name}' in this model. It has: {', '.join(self.sites)}.")
        batch_shape, event_shape = self.sites[name]
        if isinstance(value, Distribution):
            value = Prior(value)
        if not isinstance(value, Prior):
            return _fixed(name, value, batch_shape, event_shape)
        if value.learn and not set(signature(type(unwrapped(value.distribution))).parameters) <= {
            *unwrapped(value.distribution).arg_constraints,
            "validate_args",
        }:
            raise ValueError(f"The prior for '{name}' has arguments that cannot be learned.")
        if name == "beta":
            raise ValueError("'beta' takes numbers. Give a distribution for 'topic_word' instead.")
        prior = value.distribution
        if name == "kappa" and value.guide is None and not isinstance(prior, OnGrid):
            prior = OnGrid.approximating(prior)
        if prior.event_dim == 0 and event_shape and _fits(prior.batch_shape[-1:], event_shape):
            prior = prior.expand(prior.batch_shape[:-1] + event_shape).to_event(1)
        if prior.event_shape != event_shape or not _fits(prior.batch_shape, batch_shape):
            raise ValueError(
                f"The prior for '{name}' has shape {value.distribution.shape()}, but the site "
                f"has shape {batch_shape + event_shape}."
            )
        for role, distribution in [("prior", prior), ("guide", value.guide)]:
            if distribution is not None:
                _check_support(name, role, unwrapped(distribution))
        if name == "alpha" and value.guide is None:
            return replace(value, distribution=prior, guide=dist.Delta(ALPHA_START))
        return replace(value, distribution=prior)

    def prior(self, name: str) -> Prior:
        """The site's prior. For a Dirichlet with a hyperparameter, it has the starting value."""
        if name not in self.given:
            return self._checked(name, _default(name, self.sites[name][1]))
        given = self.given[name]
        return given if isinstance(given, Prior) else Prior(OnGrid(given.reshape(1), np.zeros(1)))

    def sample(self, name: str, default: Distribution | None = None) -> Array:
        """In a program: draw the site from the user's prior, or else from `default`."""
        if default is not None and name not in self.given:
            return numpyro.sample(name, default)
        return numpyro.sample(name, self.prior(name).current(name))

    def hyperparameter(self, name: str, start: float, learn: bool = True) -> Any:
        """In a program: the user's value, a draw from their prior, or a fitted parameter."""
        given, shape = self.given.get(name), self.sites[name][1]
        if isinstance(given, Prior):
            return self.sample(name)
        if given is not None or not learn:
            return (start if given is None else given) * np.ones(shape)
        return point(jnp.full(shape, start), constraints.positive, 1).declare(name).v

    def factor(self, name: str, default: Distribution | None = None) -> None:
        """In a guide: the site's factor, of `default`'s family unless its prior was swapped.

        A hyperparameter has no default, and has a factor only when it has a prior.
        """
        if name in self.given and (default is not None or isinstance(self.given[name], Prior)):
            numpyro.sample(name, self.prior(name).family(self.sites[name][0]).declare(name))
        elif isinstance(default, dist.Delta):
            support = self.prior(name).distribution.support
            numpyro.sample(name, point(default.v, support, default.event_dim).declare(name))
        elif default is not None:
            numpyro.sample(name, family_like(default).declare(name))


def _default(name: str, event_shape: tuple[int, ...]) -> Distribution:
    if name == "kappa":
        return dist.Uniform(0.0, KAPPA_LIMIT)
    (size,) = event_shape
    if name == "topic_embedding":
        return UniformBall(RADIUS, size)
    if name == "topic_direction":
        return VonMisesFisher(np.full(size, size**-0.5), DIRECTION_CONCENTRATION)
    concentration = {"community_weights": 1.0, "topic_word": BETA, "topic_entity": BETA}
    return dist.Dirichlet(np.full(size, concentration.get(name, ALPHA_START)))


def _fits(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in pairs)


def _fixed(name: str, value: Any, batch_shape: tuple, event_shape: tuple) -> np.ndarray:
    if name not in ("alpha", "beta", "kappa", "block_rates"):
        raise ValueError(f"The prior for '{name}' must be a NumPyro distribution.")
    value = np.asarray(value, float)
    shape = () if name == "kappa" else batch_shape + event_shape
    if not _fits(value.shape, shape):
        raise ValueError(f"'{name}' has shape {value.shape}, but must be a number or fit {shape}.")
    if not np.all((value >= 1e-10) & (value <= 1e10)):
        raise ValueError(f"'{name}' must be positive: between 1e-10 and 1e10.")
    return value


def _check_support(name: str, role: str, distribution: Distribution) -> None:
    support = distribution.support
    if name == "topic_embedding" or isinstance(distribution, dist.Delta):
        fits, wanted = not support.is_discrete, "real numbers"
    elif name == "topic_direction":
        fits, wanted = is_sphere(support), "unit vectors"
    elif name in ("alpha", "kappa", "block_rates"):
        fits, wanted = bool(np.all(getattr(support, "lower_bound", -1) >= 0)), "positive numbers"
    else:
        fits, wanted = support is constraints.simplex, "proportions"
    if not fits or (role == "prior" and isinstance(distribution, dist.Delta)):
        kind = type(distribution).__name__
        raise ValueError(f"The {role} for '{name}' must spread over {wanted}; {kind} does not.")
