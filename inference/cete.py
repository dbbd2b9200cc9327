"""CeTe's coordinate ascent: equations (6) to (11) of the paper in order, then their assembly.

The paper's n, τ, β and γ are the parameters of `community_weights`, `community`, `word_topic`
and `community_topic`. Equations (6) and (9) give statistics, to which a site adds its prior.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import register_dataclass
from jaxtyping import Float

from topyro.inference.links import BernoulliLinks, Memberships, PoissonLinks
from topyro.inference.sites import Constant, Params, Site, flat, put, take
from topyro.models.design import STATIC
from topyro.models.special import (
    column_sums,
    gammaln,
    into_ball,
    length,
    row_sums,
    safe_log,
    transposed,
)

DocCounts = Float[Array, "documents topics"]  # Σ_j β_ijk, from the sparse pass
Embedding = Float[Array, "topics dim"]

MEMBERS = "community.probs"  # τ
LONG_DOCUMENT = 500.0  # L₀ of equation (11)
MOST_HALVINGS = 12


def community_sizes(memberships: Memberships) -> Array:
    """Equation (6): n_q = n⁰_q + Σ_i τ_iq."""
    return column_sums(memberships)


def community_logits(
    log_weights: Array, counts: DocCounts, log_community_topic: Array, link_field: Memberships
) -> Memberships:
    """Equation (7): log τ_iq = E log α_q + Σ_jk β_ijk E log η_qk + what the links say."""
    return log_weights + counts @ log_community_topic.T + link_field


def document_log_weights(memberships: Memberships, log_community_topic: Array) -> DocCounts:
    """Equation (8), the document's half: Σ_q τ_iq E log η_qk."""
    return memberships @ log_community_topic


def word_log_weights(word_vectors: Array, log_unigram: Array, embedding: Embedding) -> Array:
    """Equation (8), the word's half: v_w·t_k + r_k, with r_k from (4), plus log u_w."""
    logits = embedding @ word_vectors.T + log_unigram
    return logits - jax.nn.logsumexp(logits, axis=1, keepdims=True)


def community_topic_counts(memberships: Memberships, counts: DocCounts) -> Array:
    """Equation (9): γ_qk = ρ_k + Σ_ij τ_iq β_ijk."""
    return transposed(memberships) @ counts


def embedding_gradient(observed: Embedding, sizes: Array, expected_vector: Embedding) -> Embedding:
    """Equation (10): Σ_ij β_ijk v_(w_ij) + m_k ∂r_k/∂t_k, where ∂r_k/∂t_k = −E[v | k]."""
    return observed - sizes[:, None] * expected_vector


def scheduled_step(embedding: Embedding, gradient: Embedding, rate: Array, radius: Array) -> Array:
    """Equation (11): a gradient step, then back into the ball. It may lower the ELBO."""
    return into_ball(embedding + rate * gradient, radius)


def scheduled_rate(lengths: Any, n_topics: int) -> Any:
    """λ(1, L_i) = L₀ λ₀ / max(L_i, L₀), averaged: (10) already sums over the documents.

    The paper gives no λ₀. One over a topic's mean size is Newton's step from the origin.
    """
    return (LONG_DOCUMENT / lengths.clip(min=LONG_DOCUMENT)).mean() * n_topics / lengths.sum()


def halve_until_gain(gain: Callable[[Array], Array], step: Array) -> Array:
    """Halve each of `step` until its `gain` is not negative; 0 if that never happens."""

    def halve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        step, done, tries = state
        step = jnp.where(done, step, step / 2)
        return step, done | (gain(step) >= 0), tries + 1

    def unfinished(state: tuple[Array, Array, Array]) -> Array:
        return ~jnp.all(state[1]) & (state[2] < MOST_HALVINGS)

    step, done, _ = lax.while_loop(unfinished, halve, (2 * step, step < 0, jnp.array(0)))
    return jnp.where(done, step, 0.0)


@register_dataclass
@dataclass(frozen=True)
class EmbeddedTopics:
    """Topics as points among the word vectors, standing where a table of words could."""

    word_vectors: Constant  # words × dimensions
    log_unigram: Constant
    radius: Constant
    n_topics: int = field(metadata=STATIC)
    rate: Constant | None = None  # the paper's schedule, in place of the line search

    def start(self) -> Params:
        origin = jnp.zeros((self.n_topics, self.word_vectors.shape[1]))
        schedule = {} if self.rate is None else {"topic_embedding.step": jnp.ones(())}
        return {"topic_embedding.value": origin} | schedule

    def moments(self, params: Params) -> Array:
        embedding = params["topic_embedding.value"]
        return word_log_weights(self.word_vectors, self.log_unigram, embedding)

    def mean(self, params: Params) -> Array:
        return jnp.exp(self.moments(params))

    def kl(self, params: Params) -> Array:
        """−log Unif(B_λ) for each topic: the log of the ball's volume."""
        half = self.word_vectors.shape[1] / 2
        log_volume = half * jnp.log(jnp.pi * self.radius**2) - gammaln(half + 1)
        return jnp.broadcast_to(log_volume, (self.n_topics,))

    def update(self, params: Params, statistics: Float[Array, "topics words"]) -> Params:
        embedding, probs = params["topic_embedding.value"], self.mean(params)
        sizes, centre = row_sums(statistics), probs @ self.word_vectors
        gradient = embedding_gradient(statistics @ self.word_vectors, sizes, centre)
        if self.rate is None:
            slope = gradient / jnp.maximum(sizes, 1e-10)[:, None]
            return params | {"topic_embedding.value": self._search(embedding, slope, probs, centre)}
        step = params["topic_embedding.step"]
        embedding = scheduled_step(embedding, gradient, self.rate / step, self.radius)
        return params | {"topic_embedding.value": embedding, "topic_embedding.step": step + 1}

    def _search(self, embedding: Embedding, slope: Embedding, probs: Array, centre: Array) -> Array:
        """Newton's step along the gradient, or along the ball's surface, halved until it gains.

        A step only mixes t and its direction, so a trial needs no new product with the vectors.
        """
        outward = jnp.sum(slope * embedding, 1) / self.radius**2
        outward = jnp.where(length(embedding) > 0.9999 * self.radius, jnp.maximum(outward, 0), 0)
        direction = slope - outward[:, None] * embedding
        scores, change = (
            x @ self.word_vectors.T - jnp.sum(x * centre, 1, keepdims=True)
            for x in (embedding, direction)
        )
        squared = length(direction) ** 2
        newton = squared / (jnp.sum(probs * change**2, 1) + outward * squared + 1e-20)

        def gain(step: Array) -> Array:
            moved = embedding + step[:, None] * direction
            shrink = jnp.minimum(1.0, self.radius / length(moved))[:, None]
            tilt = (shrink - 1) * scores + shrink * step[:, None] * change
            residual = jnp.log1p(jnp.sum(probs * jnp.expm1(tilt), 1))
            return jnp.sum(slope * (shrink * moved - embedding), 1) - residual

        step = halve_until_gain(gain, jnp.minimum(newton, self.radius / length(direction)))
        return into_ball(embedding + step[:, None] * direction, self.radius)

    def update_prior(self, params: Params) -> Params:
        return params


class Move(NamedTuple):
    """The full step of every τ, and the logarithm of where it ends."""

    change: Memberships
    logits: Memberships


@register_dataclass
@dataclass(frozen=True)
class CommunityMixture:
    """Each document takes its topic mixture from its community, which also explains its links."""

    weights: Site
    topics: Site
    links: PoissonLinks | BernoulliLinks
    n_communities: int = field(metadata=STATIC)

    def start(self) -> Params:
        return self.weights.start() | self.topics.start() | self.links.rates.start()

    def log_weights(self, params: Params, rows: Array | None) -> DocCounts:
        return document_log_weights(_memberships(params, rows), self.topics.moments(params))

    def doc_topic(self, params: Params, counts: DocCounts) -> DocCounts:
        """Normalised expected counts; for a document without words, Σ_q τ_q E[η_q]."""
        totals = counts.sum(1, keepdims=True)
        expected = _memberships(params) @ self.topics.mean(params)
        return jnp.where(totals > 0, counts / jnp.maximum(totals, 1e-10), expected)

    def elbo(self, params: Params) -> Array:
        memberships = _memberships(params)
        logits = self.weights.moments(params) + self.links.field(params, memberships) / 2
        documents = jnp.sum(memberships * (logits - safe_log(memberships)), 1)
        kl = flat(self.weights.kl(params), self.topics.kl(params), self.links.rates.kl(params))
        return flat(documents, self.links.network.constant(), -kl)

    def statistics(self, params: Params, counts: DocCounts, rows: Array | None) -> Any:
        memberships, own = _memberships(params), _memberships(params, rows)
        links = self.links.statistics(memberships, put(jnp.zeros_like(memberships), rows, own))
        return community_sizes(own), community_topic_counts(own, counts), links

    def update(self, params: Params, statistics: Any) -> Params:
        params = self.weights.update(params, statistics[0])
        params = self.topics.update(params, statistics[1])
        return self.links.update(params, statistics[2])

    def log_memberships(self, params: Params, counts: DocCounts, link_field: Array) -> Array:
        moments = self.weights.moments(params), self.topics.moments(params)
        return jax.nn.log_softmax(community_logits(moments[0], counts, moments[1], link_field))

    def update_documents(self, params: Params, counts: DocCounts, rows: Array | None) -> Params:
        """Move every τ towards (7) at once, and halve the step until the ELBO does not fall.

        Links couple the documents, so the full step can overshoot. The links' term is quadratic
        in τ, which makes the gain of any step exact and cheap.
        """
        move = self.propose(params, counts, rows)
        step = halve_until_gain(self.gain(params, move, rows), jnp.ones(()))
        return self.moved(params, move, step)

    def propose(self, params: Params, counts: DocCounts, rows: Array | None) -> Move:
        memberships = _memberships(params)
        link_field = take(self.links.field(params, memberships), rows)
        logits = self.log_memberships(params, counts, link_field)
        change = put(jnp.zeros_like(memberships), rows, jnp.exp(logits) - take(memberships, rows))
        return Move(change, logits)

    def gain(self, params: Params, move: Move, rows: Array | None) -> Callable[[Array], Array]:
        """The ELBO's rise as a function of the step. It is a sum over documents."""
        coupling = jnp.sum(move.change * self.links.field(params, move.change)) / 2

        def uncoupled(step: Array | float) -> Array:
            moved = take(_memberships(params) + step * move.change, rows)
            return moved * (move.logits - safe_log(moved))

        return lambda step: jnp.sum(uncoupled(step) - uncoupled(0.0)) + step**2 * coupling

    def moved(self, params: Params, move: Move, step: Array) -> Params:
        memberships = _memberships(params) + step * move.change
        return params | {MEMBERS: jnp.maximum(memberships, 0.0)}

    def update_prior(self, params: Params) -> Params:
        for site in (self.weights, self.topics, self.links.rates):
            params = site.update_prior(params)
        return params


def _memberships(params: Params, rows: Array | None = None) -> Memberships:
    return take(params[MEMBERS], rows)


def communities_of(parts: Any) -> Any:
    """The model's `CommunityMixture`, or None."""
    mixture = getattr(parts.mixture, "communities", parts.mixture)
    return mixture if isinstance(mixture, CommunityMixture) else None
