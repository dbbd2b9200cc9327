"""The network as one shard sees it.

A document sees the others only through the sums `neighbours` and `total`. A method runs on a shard
unchanged if those have been worked out beforehand. And if it is run with the first few, what it
asks to have summed next is the table that the shards must exchange.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from topyro.inference.device import jit
from topyro.inference.links import Network
from topyro.inference.problem import Parts
from topyro.inference.sites import Params


class View(NamedTuple):
    degree: Array
    n_links: float  # of the whole network
    sums: tuple[Array, ...]  # what the calls of `neighbours` get, in order
    total: Any


@dataclass(frozen=True)
class Surroundings(Network):
    view: View
    asked: list[Array] = field(default_factory=list)

    @classmethod
    def seen_in(cls, view: View) -> "Surroundings":
        return cls(None, view.degree / jnp.sqrt(jnp.maximum(2 * view.n_links, 1)), view)

    def degrees(self) -> Array:
        return self.view.degree

    def neighbours(self, values: Array) -> Array:
        self.asked.append(values)
        known = self.view.sums[len(self.asked) - 1 :]
        return known[0] if known else jnp.zeros_like(values)

    def total(self, values: Array) -> Array:
        return self.view.total


@jit(static_argnums=(0, 1))
def evaluate(
    method: Callable, ask: bool, parts: Parts, view: View | None, params: Params, *arguments: Any
) -> Any:
    """The method's result, or if asked, its first table without a sum. XLA drops all the rest."""
    if view is None:
        return method(parts, params, *arguments)
    network = Surroundings.seen_in(view)
    parts = jax.tree.map(
        lambda node: network if isinstance(node, Network) else node,
        parts,
        is_leaf=lambda node: isinstance(node, Network),
    )
    result = method(parts, params, *arguments)
    assert ask or len(network.asked) == len(view.sums), "a sum over neighbours has no answer"
    return network.asked[len(view.sums)] if ask else result


@jit
def share_of_total(view: View, values: Array) -> Array:
    return Network.total(Surroundings.seen_in(view), values)
