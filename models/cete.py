"""CeTe: community-enhanced topic embedding (Jin et al., 2019)."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro import plate, sample
from numpyro.distributions import Categorical, Delta, Dirichlet

from topyro.models.design import Design
from topyro.models.distributions import BlockLinks, Pick
from topyro.models.families import family_like
from topyro.models.lda import topic_assignments
from topyro.models.priors import ALPHA_START, Priors


def cete(
    design: Design,
    n_topics: int,
    n_communities: int,
    priors: Mapping[str, Any] | None = None,
    bernoulli: bool = False,
) -> None:
    """A document's community decides both whom it links to and which topics its words have.

    The comments number the steps of the paper's generative process. Links are Poisson unless
    `bernoulli`, since the paper's deg_i deg_j π exceeds 1 on real networks. The context term of
    equation (5) depends on nothing latent, so it is left out.
    """
    prior, words = Priors(priors, _sites(design, n_topics, n_communities)), design.words
    alpha = prior.hyperparameter("alpha", ALPHA_START)  # the paper's ρ
    block_rates = prior.hyperparameter("block_rates", 1.0)  # π

    community_weights = prior.sample("community_weights")  # 1: Dirichlet(1)
    with plate("communities", n_communities):
        community_topic = prior.sample("community_topic", Dirichlet(alpha))  # 2
    with plate("topics", n_topics):
        topic_embedding = prior.sample("topic_embedding")  # 3: UniformBall(7)
    with plate("documents", design.n_docs):
        community = sample("community", Categorical(community_weights))  # 4a

    network = BlockLinks(community, block_rates, design.degrees, design.link_capacity, bernoulli)
    sample("links", network, obs=design.links)  # 4b

    topic_word = embedded_topics(topic_embedding, design.word_vectors, design.unigram)
    with words.plate("words"):  # 4c
        word_topic = sample("word_topic", Pick(Categorical(community_topic), community, words.doc))
        sample("word", Pick(Categorical(topic_word), word_topic), obs=words.item)


def embedded_topics(topic_embedding: Array, word_vectors: Array, unigram: Array) -> Array:
    """Equations (2) and (3): P(w | k) = u_w exp(v_w·t_k + r_k), where r_k normalises."""
    return jax.nn.softmax(topic_embedding @ word_vectors.T + jnp.log(unigram))


def cete_guide(
    design: Design,
    n_topics: int,
    n_communities: int,
    priors: Mapping[str, Any] | None = None,
    bernoulli: bool = False,
) -> None:
    """q(α) q(H) q(Z) q(G), with the paper's parameters n, γ, τ and β, and a point for T."""
    q = Priors(priors, _sites(design, n_topics, n_communities))
    q.factor("alpha")
    q.factor("block_rates")

    q.factor("community_weights", Dirichlet(jnp.ones(n_communities)))  # n
    with plate("communities", n_communities):
        q.factor("community_topic", Dirichlet(jnp.ones((n_communities, n_topics))))  # γ
    with plate("topics", n_topics):
        origin = jnp.zeros((n_topics, design.word_vectors.shape[1]))
        q.factor("topic_embedding", Delta(origin, event_dim=1))  # T
    with plate("documents", design.n_docs):
        even = Categorical(jnp.full((design.n_docs, n_communities), 1 / n_communities))
        sample("community", family_like(even).declare("community"))  # τ
    with design.words.plate("words"):
        topic_assignments("word_topic", design.words, n_topics)  # β


def cete_sites(dim: int, n_topics: int, n_communities: int) -> dict[str, tuple]:
    """The sites that take a prior, with the batch and event shapes that the prior may have."""
    return {
        "alpha": ((), (n_topics,)),
        "block_rates": ((), (n_communities * (n_communities + 1) // 2,)),
        "community_weights": ((), (n_communities,)),
        "community_topic": ((n_communities,), (n_topics,)),
        "topic_embedding": ((n_topics,), (dim,)),
    }


def _sites(design: Design, n_topics: int, n_communities: int) -> dict[str, tuple]:
    return cete_sites(design.word_vectors.shape[1], n_topics, n_communities)
