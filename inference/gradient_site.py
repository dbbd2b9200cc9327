"""A site with any prior and guide, fitted by gradient steps while the others keep theirs exact."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.tree_util import Partial, register_dataclass
from numpyro.distributions import Delta, Distribution, biject_to

from topyro.inference.sites import Params
from topyro.models.design import STATIC
from topyro.models.distributions import LogisticNormal, OnGrid
from topyro.models.expectations import exact_kl, expected_log
from topyro.models.families import Family, family_like, unwrapped
from topyro.models.priors import Prior
from topyro.models.special import safe_log

N_DRAWS = 32
N_STEPS = 8
FIRST_STEP = 0.02
MOST_GROWTH = 1.75


def expectation(q: Distribution, function: Callable[[Array], Any]) -> Any:
    """E_q function(x): exact for a point or a grid, and otherwise over fixed draws.

    The draws are the same in every call and for every row, so that the objective holds still
    and a document's result does not depend on its place in a batch.
    """
    if isinstance(q, Delta):
        return function(q.v)
    if isinstance(q, OnGrid):
        return jax.tree.map(lambda table: jnp.exp(q.log_probs) @ table, function(q.values))

    def add(totals: Any, key: Array) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, totals, function(_draw(q, key))), None

    keys = jax.random.split(jax.random.key(0), N_DRAWS)
    shapes = jax.eval_shape(lambda: function(_draw(q, keys[0])))
    totals, _ = lax.scan(jax.checkpoint(add), jax.tree.map(jnp.zeros_like, shapes), keys)
    return jax.tree.map(lambda total: total / N_DRAWS, totals)


def _draw(q: Distribution, key: Array) -> Array:
    base = unwrapped(q)
    if not base.has_rsample:
        raise ValueError(f"A {type(base).__name__} guide has no gradient for this prior.")
    if not q.batch_shape:
        return q.sample(key)
    return jax.vmap(lambda row: type(base)(**row).sample(key))(base.get_args())


def log_moments(q: Distribution) -> Array:
    """E log x, for proportions."""
    exact = expected_log(q)
    return expectation(q, safe_log) if exact is None else exact


def mean_of(q: Distribution) -> Array:
    if isinstance(q, LogisticNormal):  # it has no closed form, and this is the usual stand-in
        return jax.nn.softmax(q.loc + q.scale**2 / 2)
    return q.mean


def _divergence(q: Distribution, prior: Distribution) -> Array:
    exact = exact_kl(q, prior)
    return expectation(q, lambda x: q.log_prob(x) - prior.log_prob(x)) if exact is None else exact


@register_dataclass
@dataclass(frozen=True)
class GradientSite:
    """`statistic(q)` gives the moments that the likelihood is linear in."""

    name: str = field(metadata=STATIC)
    batch_shape: tuple[int, ...] = field(metadata=STATIC)
    prior: Prior
    statistic: Partial

    def _family(self, learned_prior: bool = False) -> tuple[Family, str]:
        if learned_prior:
            return family_like(self.prior.distribution), f"{self.name}.prior"
        return self.prior.family(self.batch_shape), self.name

    def _current(self, params: Params, learned_prior: bool = False) -> Distribution:
        family, prefix = self._family(learned_prior)
        return family.build(**{name: params[f"{prefix}.{name}"] for name in family.start})

    def start(self) -> Params:
        families = [self._family(), *([self._family(True)] if self.prior.learn else [])]
        return {f"{p}.{name}": value for f, p in families for name, value in f.start.items()}

    def moments(self, params: Params) -> Any:
        return self.statistic(self._current(params))

    def mean(self, params: Params) -> Array:
        return mean_of(self._current(params))

    def kl(self, params: Params) -> Array:
        prior = self._current(params, True) if self.prior.learn else self.prior.distribution
        return _divergence(self._current(params), prior)

    def update(self, params: Params, statistics: Any) -> Params:
        def loss(params: Params) -> Array:
            return self.kl(params).sum() - optax.tree.vdot(statistics, self.moments(params))

        return _descend(loss, params, *self._family())

    def update_prior(self, params: Params) -> Params:
        if not self.prior.learn:
            return params
        return _descend(lambda params: self.kl(params).sum(), params, *self._family(True))


def _descend(loss: Callable, params: Params, family: Family, prefix: str) -> Params:
    """A few steps of Fahlman's Quickprop: a secant step for each coordinate, of bounded growth.

    It needs no learning rate and keeps no state between calls, and no row sees another.
    """
    maps = {f"{prefix}.{name}": biject_to(support) for name, support in family.supports.items()}

    def constrained(free: Params) -> Params:
        return params | {name: maps[name](value) for name, value in free.items()}

    def step(number: int, state: tuple[Params, Params, Params]) -> tuple[Params, Params, Params]:
        def resized(size: Array, slope: Array, before: Array) -> Array:
            growth = jnp.minimum(jnp.abs(slope) / (jnp.abs(slope - before) + 1e-30), MOST_GROWTH)
            return jnp.where(number == 0, FIRST_STEP, jnp.clip(size * growth, 1e-5, 0.5))

        free, sizes, before = state
        slopes = jax.grad(lambda x: loss(constrained(x)))(free)
        sizes = jax.tree.map(resized, sizes, slopes, before)
        free = jax.tree.map(lambda x, size, slope: x - size * jnp.sign(slope), free, sizes, slopes)
        return free, sizes, slopes

    free = {name: maps[name].inv(params[name]) for name in maps}
    return constrained(lax.fori_loop(0, N_STEPS, step, (free, free, free))[0])
