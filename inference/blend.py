"""LF-LDA's side of coordinate ascent: topics that are part table and part embedding."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import register_dataclass

from topyro.inference.cete import EmbeddedTopics
from topyro.inference.sites import Constant, Params, Site, flat


@register_dataclass
@dataclass(frozen=True)
class BlendedTopics:
    """With the coin summed out, a word's weight is (1 − λ) exp E log φ_kw + λ P(w | t_k).

    The coin's optimum depends on topic and word alone, so it splits the pass's expected counts.
    """

    table: Site
    embedded: Site
    share: Constant  # λ

    def start(self) -> Params:
        return self.table.start() | self.embedded.start()

    def _sides(self, params: Params) -> tuple[Array, Array]:
        table, embedded = self.table.moments(params), self.embedded.moments(params)
        return jnp.log1p(-self.share) + table, jnp.log(self.share) + embedded

    def moments(self, params: Params) -> Array:
        return jnp.logaddexp(*self._sides(params))

    def mean(self, params: Params) -> Array:
        embedded = word_probabilities(self.embedded, params)
        return (1 - self.share) * self.table.mean(params) + self.share * embedded

    def kl(self, params: Params) -> Array:
        return flat(self.table.kl(params), self.embedded.kl(params))

    def update(self, params: Params, statistics: Array) -> Params:
        log_odds = jnp.subtract(*self._sides(params))
        params = self.table.update(params, statistics * jax.nn.sigmoid(log_odds))
        return self.embedded.update(params, statistics * jax.nn.sigmoid(-log_odds))

    def update_prior(self, params: Params) -> Params:
        return self.embedded.update_prior(self.table.update_prior(params))


def word_probabilities(words: Site, params: Params) -> Array:
    """Topics × words. Under gradient steps, an embedding's `mean` would be the embedding's own."""
    if isinstance(words, EmbeddedTopics) or getattr(words, "name", None) == "topic_embedding":
        return jax.nn.softmax(words.moments(params))
    return words.mean(params)
