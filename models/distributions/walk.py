"""A lazy random walk along links, by which a token of Joint finds the document it borrows from."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import register_dataclass
from numpyro.distributions import Distribution, constraints

from topyro.models.design import STATIC
from topyro.models.distributions.discrete import draw_between, group_bounds
from topyro.models.special import safe_log


@register_dataclass
@dataclass(frozen=True)
class Walk:
    """Every move from a document: staying, or following one of its links.

    Move number i is document i's stay, so a document's number is also a move that ends there.
    """

    source: Any
    target: Any
    probability: Any
    n_docs: int = field(metadata=STATIC)

    @classmethod
    def along(cls, links: Any, n_docs: int, link_weight: float) -> "Walk":
        """Leave with probability `link_weight`, by any link alike. `links` may be padded."""
        docs, ends = jnp.arange(n_docs), jnp.maximum(jnp.concatenate([links, links[:, ::-1]]), 0)
        real = jnp.tile(1.0 * (links[:, 0] >= 0), 2)
        degree = jax.ops.segment_sum(real, ends[:, 0], n_docs)
        stay, leave = 1 - link_weight * (degree > 0), link_weight / jnp.maximum(degree, 1)
        return cls(
            jnp.concatenate([docs, ends[:, 0]]),
            jnp.concatenate([docs, ends[:, 1]]),
            jnp.concatenate([stay, real * leave[ends[:, 0]]]),
            n_docs,
        )

    def mean(self, table: Array) -> Array:
        """For each document, the expected row of `table` one step away."""
        reached = self.probability[:, None] * jnp.asarray(table)[self.target]
        return jax.ops.segment_sum(reached, self.source, self.n_docs)


class Step(Distribution):
    """For each token, the move that follows its `previous` one.

    A guide gives `towards`, a documents × topics table, and each token's `topic`. A move is then
    also in proportion to that topic's entry for the document that it reaches.
    """

    support = constraints.nonnegative_integer
    pytree_data_fields = ("walk", "previous", "towards", "topic")

    def __init__(self, walk: Walk, previous: Any, towards: Any = None, topic: Any = 0) -> None:
        self.walk, self.previous, self.towards, self.topic = walk, previous, towards, topic
        super().__init__(jnp.shape(previous))

    def _probs(self) -> Array:
        """Moves × topics, or × 1."""
        walk = self.walk
        if self.towards is None:
            return walk.probability[:, None]
        tilt = jnp.asarray(self.towards)[walk.target] / walk.mean(self.towards)[walk.source]
        return walk.probability[:, None] * tilt

    def log_prob(self, value: Array) -> Array:
        possible = self.walk.source[value] == self.walk.target[self.previous]
        return jnp.where(possible, safe_log(self._probs()[value, self.topic]), -jnp.inf)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        order = jnp.argsort(self.walk.source, stable=True)
        here = jnp.broadcast_to(self.walk.target[self.previous], sample_shape + self.batch_shape)
        first, last = group_bounds(self.walk.source, self.walk.n_docs, here)
        by_topic = jax.vmap(draw_between, (None, 1, None, None), -1)
        drawn = by_topic(key, self._probs()[order], first, last)
        topic = jnp.broadcast_to(self.topic, here.shape)[..., None]
        return order[jnp.take_along_axis(drawn, topic, -1)[..., 0]]
