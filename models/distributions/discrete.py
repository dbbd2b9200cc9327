"""Discrete choices: of a component, of a token, of a point on a grid."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from numpyro.distributions import CategoricalProbs, Distribution, Independent, constraints

from topyro.models.design import Pairs, Tokens
from topyro.models.special import safe_log

GRID_SIZE = 256


def draw_between(key: Array, weights: Array, first: Array, last: Array) -> Array:
    """Positions in `first..last`, in proportion to `weights`, by bisection on running sums."""
    ends = jnp.cumsum(1.0 * weights)
    low = ends[first] - weights[first]
    target = low + random.uniform(key, first.shape) * (ends[last] - low)
    return jnp.clip(jnp.searchsorted(ends, target, side="right"), first, last)


def group_bounds(labels: Array, n_groups: int, wanted: Array) -> tuple[Array, Array]:
    """The first and last position of each `wanted` group, once `labels` are sorted."""
    sizes = jnp.bincount(labels, length=n_groups)
    stops = jnp.cumsum(sizes)
    return (stops - sizes)[wanted], stops[wanted] - 1


class Pick(Distribution):
    """For each token, the one of a batch of `components` that its indices select.

    `Pick(Categorical(table), z)` is `Categorical(table[z])`, and `Pick(Categorical(table), z,
    doc)` is `Categorical(table[z[doc]])`. Keeping table and indices apart avoids an array of
    tokens × vocabulary, and lets `MeanFieldELBO` sum over the indices exactly.
    """

    pytree_data_fields = ("components", "indices")

    def __init__(self, components: Distribution, *indices: Any) -> None:
        if len(components.batch_shape) != 1:
            raise ValueError("Pick needs components with exactly one batch dimension.")
        self.components, self.indices = components, indices
        super().__init__(jnp.shape(indices[-1]), components.event_shape)

    @property
    def support(self) -> constraints.Constraint:
        return self.components.support

    @property
    def has_rsample(self) -> bool:
        return self.components.has_rsample

    @property
    def row(self) -> Array:
        row = jnp.asarray(self.indices[-1])
        for index in reversed(self.indices[:-1]):
            row = jnp.asarray(index)[row]
        return row

    def _picked(self) -> Distribution:
        wrapped, arguments = isinstance(self.components, Independent), {}
        base = self.components.base_dist if wrapped else self.components
        for name, value in base.get_args().items():
            event_dim = base.arg_constraints[name].event_dim
            shape = base.batch_shape + jnp.shape(value)[jnp.ndim(value) - event_dim :]
            arguments[name] = jnp.broadcast_to(value, shape)[self.row]
        return type(base)(**arguments).to_event(self.event_dim - base.event_dim)

    def log_prob(self, value: Array) -> Array:
        if isinstance(self.components, CategoricalProbs):
            return safe_log(jnp.asarray(self.components.probs)[self.row, value])
        return self._picked().log_prob(value)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        if not isinstance(self.components, CategoricalProbs):
            return self._picked().sample(key, sample_shape)
        # Bisect within each row: one running sum over all rows would lose rare words to rounding.
        ends, row = jnp.cumsum(self.components.probs, -1), self.row
        target = random.uniform(key, sample_shape + self.batch_shape) * ends[row, -1]

        def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
            low, high = bounds
            middle = (low + high) // 2
            above = (ends[row, middle] <= target) & (low < high)
            return jnp.where(above, middle + 1, low), jnp.where(above, high, middle)

        low, size = jnp.zeros(target.shape, int), ends.shape[-1]
        return lax.fori_loop(0, size.bit_length(), halve, (low, low + size - 1))[0]


class TokenOfDocument(Distribution):
    """The position of a token drawn uniformly from each of the documents `doc`."""

    support = constraints.nonnegative_integer
    pytree_data_fields = ("tokens", "doc")

    def __init__(self, tokens: Tokens, doc: Any) -> None:
        self.tokens, self.doc = tokens, doc
        super().__init__(jnp.shape(doc))

    def log_prob(self, value: Array) -> Array:
        share = jnp.asarray(self.tokens.count)[value] / self.tokens.lengths()[self.doc]
        return jnp.where(jnp.asarray(self.tokens.doc)[value] == self.doc, jnp.log(share), -jnp.inf)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        doc = jnp.broadcast_to(self.doc, sample_shape + self.batch_shape)
        first = jnp.searchsorted(self.tokens.doc, doc)
        last = jnp.searchsorted(self.tokens.doc, doc, side="right") - 1
        return draw_between(key, jnp.asarray(self.tokens.count), first, last)


class Pointers(Distribution):
    """A Categorical per mention over the tokens of its document, with one weight per pair."""

    support = constraints.nonnegative_integer
    pytree_data_fields = ("probs", "pairs")

    def __init__(self, weights: Any, pairs: Pairs, n_mentions: int) -> None:
        totals = jax.ops.segment_sum(weights, pairs.mention, n_mentions, indices_are_sorted=True)
        self.probs, self.pairs = weights / totals[pairs.mention], pairs
        super().__init__((n_mentions,))

    def _first_pair(self, offset: int = 0) -> Array:
        return jnp.searchsorted(self.pairs.mention, jnp.arange(self.batch_shape[0]) + offset)

    def log_prob(self, value: Array) -> Array:
        first = self._first_pair()
        return safe_log(self.probs[first + value - jnp.asarray(self.pairs.token)[first]])

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        first = jnp.broadcast_to(self._first_pair(), sample_shape + self.batch_shape)
        pair = draw_between(key, self.probs, first, self._first_pair(1) - 1)
        return jnp.asarray(self.pairs.token)[pair]


@jax.jit
def _log_densities(distribution: Distribution, values: Array) -> Array:
    return jax.vmap(distribution.log_prob, out_axes=-1)(values)


class OnGrid(Distribution):
    """A positive number confined to increasing `values`, with probabilities softmax(`logits`)."""

    arg_constraints = {"logits": constraints.real_vector}
    support = constraints.positive
    pytree_data_fields = ("values", "logits")

    def __init__(self, values: Any, logits: Any) -> None:
        self.values, self.logits = values, logits
        super().__init__(jnp.shape(logits)[:-1])

    @classmethod
    def approximating(cls, prior: Distribution) -> "OnGrid":
        """`prior` on a geometric grid over the part of its support within [0.01, 100000]."""
        with jax.ensure_compile_time_eval():
            low = max(float(np.min(getattr(prior.support, "lower_bound", 0.0))), 1e-2)
            high = min(float(np.max(getattr(prior.support, "upper_bound", np.inf))), 1e5)
            if low >= high:
                raise ValueError("A prior on a grid needs some mass between 0.01 and 100000.")
            edges = np.geomspace(low, high, GRID_SIZE + 1)
            values = np.sqrt(edges[1:] * edges[:-1])
            log_density = np.asarray(_log_densities(prior, values))
        return cls(values, np.maximum(log_density, -1e30) + np.log(np.diff(edges)))

    @property
    def log_probs(self) -> Array:
        return jax.nn.log_softmax(self.logits)

    @property
    def mean(self) -> Array:
        return jnp.exp(self.log_probs) @ self.values

    def log_prob(self, value: Array) -> Array:
        nearest = jnp.argmin(jnp.abs(jnp.asarray(value)[..., None] - self.values), -1)
        return jnp.sum(jax.nn.one_hot(nearest, len(self.values)) * self.log_probs, -1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        index = random.categorical(key, self.logits, shape=sample_shape + self.batch_shape)
        return jnp.asarray(self.values)[index]
