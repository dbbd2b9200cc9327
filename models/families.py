"""Variational families: a distribution whose arguments are parameters to be fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import Distribution, biject_to, constraints, transforms

from topyro.models.distributions import LogisticNormal, OnGrid, StickBreaking, VonMisesFisher
from topyro.models.distributions.sphere import Ball, Sphere, is_sphere
from topyro.models.special import into_ball, onto_sphere, safe_log


class Onto(constraints.Constraint):
    """A parameter that `forward` keeps in its set. It need not be one to one.

    An optimum may lie on the surface of a ball or at a corner of the simplex, which a bijection
    would send to infinity.
    """

    def __init__(self, forward: Callable, inverse: Callable = lambda y: y) -> None:
        self.forward, self.inverse = forward, inverse

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (), ((), {"forward": self.forward, "inverse": self.inverse})


class _OntoTransform(transforms.Transform):
    def __init__(self, onto: Onto) -> None:
        self.onto = onto

    def __call__(self, x: Any) -> Array:
        return self.onto.forward(x)

    def _inverse(self, y: Any) -> Array:
        return self.onto.inverse(y)

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (), ((), {"onto": self.onto})


biject_to.register(Onto, _OntoTransform)
PROBABILITIES = Onto(jax.nn.softmax, safe_log)


def _for_parameter(support: constraints.Constraint) -> constraints.Constraint:
    if isinstance(support, Ball):
        return Onto(partial(into_ball, radius=support.radius))
    if is_sphere(support):
        return Onto(onto_sphere)
    if support is constraints.simplex:
        return PROBABILITIES
    return constraints.real if constraints.is_dependent(support) else support


@biject_to.register(Ball)
@biject_to.register(Sphere)
def _onto_support(support: constraints.Constraint) -> transforms.Transform:
    """`render_model` asks for a map onto each support. This has no Jacobian, so NUTS refuses it."""
    return biject_to(_for_parameter(support))


def unwrapped(distribution: Distribution) -> Distribution:
    """The distribution inside `expand` and `to_event`."""
    while isinstance(distribution, dist.ExpandedDistribution | dist.Independent):
        distribution = distribution.base_dist
    return distribution


@dataclass(frozen=True)
class Family:
    """Starting values and constraints by argument name, and how to build from them."""

    start: dict[str, Any]
    supports: dict[str, constraints.Constraint]
    build: Callable[..., Distribution]

    def declare(self, prefix: str) -> Distribution:
        """The family at its current `numpyro.param` values, named `prefix.argument`."""
        arguments = {
            name: numpyro.param(f"{prefix}.{name}", start, constraint=self.supports[name])
            for name, start in self.start.items()
        }
        return self.build(**arguments)


def family_like(
    example: Distribution, shape: tuple[int, ...] | None = None, event_dim: int | None = None
) -> Family:
    """The family of `example`, starting from it, with its own arguments for a site of `shape`."""
    shape = example.shape() if shape is None else shape
    event_dim = example.event_dim if event_dim is None else event_dim
    base = unwrapped(example)
    if isinstance(base, dist.Delta):
        return point(jnp.broadcast_to(1.0 * base.v, shape), constraints.real, event_dim)
    batch_shape = shape[: len(shape) - base.event_dim]
    start, supports = {}, {}
    for name, value in base.get_args().items():
        support = base.arg_constraints[name]
        own_shape = jnp.shape(value)[jnp.ndim(value) - support.event_dim :]
        start[name] = jnp.broadcast_to(1.0 * value, batch_shape + own_shape)
        supports[name] = _for_parameter(support)
    make = partial(OnGrid, base.values) if isinstance(base, OnGrid) else type(base)
    return Family(start, supports, lambda **args: make(**args).to_event(event_dim - base.event_dim))


def point(start: Any, support: constraints.Constraint, event_dim: int) -> Family:
    """A point estimate."""
    return Family(
        {"value": start},
        {"value": _for_parameter(support)},
        lambda value: dist.Delta(value, event_dim=event_dim),
    )


def family_for(
    prior: Distribution, shape: tuple[int, ...], guide: Distribution | None = None
) -> Family:
    """The family for a site of `shape`: the user's `guide`, or one that suits the prior.

    Proportions get the prior's own family where that is conjugate, and a logistic normal
    otherwise. Directions get von Mises-Fisher, a grid gets a grid and a Gamma a Gamma. All else
    is a point estimate, as the papers have it for embeddings and block rates.
    """
    base = unwrapped(prior)
    if guide is None:
        if isinstance(base, dist.Dirichlet | StickBreaking | OnGrid | dist.Gamma):
            guide = base
        elif base.support is constraints.simplex:
            guide = LogisticNormal(np.zeros(shape[-1]), 0.5)
        elif is_sphere(base.support):
            guide = VonMisesFisher(np.full(shape[-1], shape[-1] ** -0.5), 1.0)
    if guide is not None and not isinstance(unwrapped(guide), dist.Delta):
        return family_like(guide, shape, prior.event_dim)
    support = _for_parameter(base.support)
    start = biject_to(support)(jnp.zeros(shape)) if guide is None else unwrapped(guide).v
    return point(jnp.broadcast_to(1.0 * start, shape), support, prior.event_dim)
