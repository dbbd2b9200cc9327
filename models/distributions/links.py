"""The degree-corrected stochastic block model, as a distribution over edge lists."""

import math
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from numpyro.distributions import Distribution, constraints

from topyro.models.distributions.discrete import draw_between, group_bounds
from topyro.models.special import safe_log

_SURE = 1 - 1e-6  # where a Bernoulli rate is cut off, so that "no link" keeps a finite logarithm


def block_matrix(upper: Array) -> Array:
    """The symmetric Q × Q matrix whose upper triangle, row by row, is `upper`."""
    size = (math.isqrt(8 * upper.shape[-1] + 1) - 1) // 2
    position = np.zeros((size, size), int)
    position[np.triu_indices(size)] = np.arange(upper.shape[-1])
    return jnp.asarray(upper)[np.maximum(position, position.T)]


class BlockLinks(Distribution):
    """Links between documents, at rate deg_i deg_j π[z_i, z_j] / Σ deg for each pair i < j.

    `rates` is the upper triangle of π. Dividing by the total degree makes π = 1 mean "as often
    as chance" on a network of any size. The rate is a Poisson mean (Karrer and Newman, 2011),
    or with `bernoulli` a probability, cut off just below 1. A value is a list of `capacity` pairs
    of documents, padded with −1. No method visits all N² pairs.
    """

    support = constraints.independent(constraints.integer_greater_than(-1), 2)
    pytree_data_fields = ("community", "rates", "degrees")
    pytree_aux_fields = ("bernoulli",)

    def __init__(
        self, community: Any, rates: Any, degrees: Any, capacity: int, bernoulli: bool = False
    ) -> None:
        self.community, self.rates, self.degrees = community, rates, degrees
        self.bernoulli = bernoulli
        super().__init__((), (capacity, 2))

    @property
    def propensity(self) -> Array:
        return self.degrees / jnp.sqrt(jnp.maximum(jnp.sum(self.degrees), 1.0))

    def _rate(self, source: Array, target: Array) -> Array:
        community = jnp.asarray(self.community)
        block = block_matrix(self.rates)[community[source], community[target]]
        return self.propensity[source] * self.propensity[target] * block

    def log_prob(self, value: Array) -> Array:
        source, target = _in_order(value)
        present, rate = source >= 0, self._rate(source, target)
        blocks = block_matrix(self.rates)
        if self.bernoulli:
            odds = safe_log(jnp.minimum(rate, _SURE)) - _log_absent(rate)
            return jnp.sum(odds, where=present) + self._log_prob_of_no_links(blocks)
        totals = jax.ops.segment_sum(self.propensity, self.community, len(blocks))
        with_self = jnp.sum(self.propensity**2 * jnp.diag(blocks)[self.community])
        expected = (totals @ blocks @ totals - with_self) / 2
        return jnp.sum(safe_log(rate), where=present) - expected - log_repeats(value)

    def _log_prob_of_no_links(self, blocks: Array) -> Array:
        """Σ_(i<j) log(1 − rate), over documents grouped by degree and community."""
        # G distinct degrees sum to at least G(G − 1)/2, and the degrees sum to twice the links.
        size = min(len(self.degrees), 2 * math.isqrt(self.event_shape[0]) + 3)
        levels, level = jnp.unique(self.propensity, size=size, fill_value=0, return_inverse=True)
        members = jnp.zeros((size, len(blocks))).at[level, self.community].add(1.0)

        def against_all(own: Array) -> Array:
            absent = _log_absent(own * levels[:, None, None] * blocks)
            return jnp.einsum("hql,hl->q", absent, members)

        with_self = _log_absent(self.propensity**2 * jnp.diag(blocks)[self.community]).sum()
        total = (jnp.sum(members * lax.map(against_all, levels)) - with_self) / 2
        return jnp.where(level.max() < size, total, jnp.nan)  # degrees that no such network has

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        if not sample_shape:
            return self._sample_one(key)
        keys = random.split(key, math.prod(sample_shape))
        return jax.vmap(self._sample_one)(keys).reshape(self.shape(sample_shape))

    def _sample_one(self, key: Array) -> Array:
        """A Poisson total, then pairs of blocks, then endpoints in proportion to degree."""
        total_key, block_key, end_key, thin_key = random.split(key, 4)
        capacity, blocks = self.event_shape[0], block_matrix(self.rates)
        totals = jax.ops.segment_sum(self.propensity, self.community, len(blocks))
        expected = (totals[:, None] * blocks * totals).ravel() / 2
        # Bernoulli(p) is "Poisson(−log(1 − p)) > 0", which thinning gets from Poisson(excess p).
        largest = jnp.sort(self.propensity)[-2:].prod() * jnp.max(blocks)
        excess = _stretch(jnp.minimum(largest, _SURE)) if self.bernoulli else 1.0
        total = random.poisson(total_key, excess * expected.sum())
        jax.debug.callback(_warn_of_overflow, total, capacity)

        pair = random.choice(block_key, expected.size, (capacity,), p=expected)
        block = jnp.stack(jnp.divmod(pair, len(blocks)), -1)
        order = jnp.argsort(self.community)
        first, last = group_bounds(self.community, len(blocks), block)
        ends = order[draw_between(end_key, jnp.asarray(self.degrees)[order], first, last)]
        ends = jnp.stack(_in_order(ends), -1)
        keep = (jnp.arange(capacity) < total) & (ends[:, 0] != ends[:, 1])
        if not self.bernoulli:
            return jnp.where(keep[:, None], ends, -1)
        keep &= random.uniform(thin_key, (capacity,)) * excess < _stretch(self._rate(*ends.T))
        return jnp.unique(jnp.where(keep[:, None], ends, -1), axis=0, size=capacity, fill_value=-1)


def log_repeats(links: Array) -> Array:
    """Σ log x_ij! over the pairs of a padded edge list."""
    source, target = lax.sort(_in_order(links), num_keys=2)
    position = jnp.arange(len(source))
    fresh = (source != jnp.roll(source, 1)) | (target != jnp.roll(target, 1))
    rank = position - lax.cummax(jnp.where(fresh, position, 0)) + 1.0
    return jnp.sum(jnp.log(rank), where=source >= 0)


def _in_order(pairs: Array) -> tuple[Array, Array]:
    """The lower and the higher of each pair. XLA's sort is slow on so many short rows."""
    return jnp.minimum(*pairs.T), jnp.maximum(*pairs.T)


def _log_absent(rate: Array) -> Array:
    return jnp.log1p(-jnp.minimum(rate, _SURE))


def _stretch(rate: Array) -> Array:
    rate = jnp.maximum(rate, 1e-20)
    return -_log_absent(rate) / rate


def _warn_of_overflow(total: Any, capacity: Any) -> None:
    if total > capacity:
        warnings.warn(
            f"Drew {total} links but have room for {capacity}: raise `link_capacity`.", stacklevel=1
        )
