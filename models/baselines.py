"""Three of the models that CeTe's paper compares it with, each made of LDA's and CeTe's parts."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from numpyro import plate, sample
from numpyro.distributions import Categorical, Delta, Dirichlet

from topyro.models.cete import cete_sites, embedded_topics
from topyro.models.design import Design
from topyro.models.distributions import BlockLinks, EitherOf, Pick, RowsOf
from topyro.models.families import family_like
from topyro.models.lda import lda_sites, topic_assignments
from topyro.models.priors import ALPHA_START, BETA, Priors

EMBEDDING_SHARE = 0.6  # λ in Nguyen et al. (2015)


def topicvec(design: Design, n_topics: int, priors: Mapping[str, Any] | None = None) -> None:
    """TopicVec (Li et al., 2016): LDA whose topics are points among the word vectors."""
    prior, words = Priors(priors, _sites(design, n_topics)), design.words
    alpha = prior.hyperparameter("alpha", ALPHA_START)

    with plate("topics", n_topics):
        topic_embedding = prior.sample("topic_embedding")  # UniformBall(7)
    with plate("documents", design.n_docs):
        doc_topic = prior.sample("doc_topic", Dirichlet(alpha))

    topic_word = embedded_topics(topic_embedding, design.word_vectors, design.unigram)
    with words.plate("words"):
        word_topic = sample("word_topic", Pick(Categorical(doc_topic), words.doc))
        sample("word", Pick(Categorical(topic_word), word_topic), obs=words.item)


def topicvec_guide(design: Design, n_topics: int, priors: Mapping[str, Any] | None = None) -> None:
    """q(θ) q(z) as in LDA, and a point for T."""
    q = Priors(priors, _sites(design, n_topics))
    q.factor("alpha")

    with plate("topics", n_topics):
        q.factor("topic_embedding", _origin(design, n_topics))
    with plate("documents", design.n_docs):
        q.factor("doc_topic", Dirichlet(jnp.ones((design.n_docs, n_topics))))
    with design.words.plate("words"):
        topic_assignments("word_topic", design.words, n_topics)


def lflda(
    design: Design,
    n_topics: int,
    priors: Mapping[str, Any] | None = None,
    embedding_share: float = EMBEDDING_SHARE,
) -> None:
    """LF-LDA (Nguyen et al., 2015): a topic has a table and an embedding, and a coin picks one.

    A token draws its topic k and its coin together: `word_topic` is k for the table, and K + k,
    with probability `embedding_share`, for the embedding.
    """
    prior, words = Priors(priors, _sites(design, n_topics, table=True)), design.words
    alpha = prior.hyperparameter("alpha", ALPHA_START)
    beta = prior.hyperparameter("beta", BETA, learn=False)

    with plate("topics", n_topics):
        table = prior.sample("topic_word", Dirichlet(beta))
        topic_embedding = prior.sample("topic_embedding")  # UniformBall(7)
    with plate("documents", design.n_docs):
        doc_topic = prior.sample("doc_topic", Dirichlet(alpha))

    embedded = embedded_topics(topic_embedding, design.word_vectors, design.unigram)
    with words.plate("words"):
        word_topic = sample("word_topic", Pick(EitherOf(doc_topic, embedding_share), words.doc))
        sample("word", Pick(RowsOf(table, embedded), word_topic), obs=words.item)


def lflda_guide(
    design: Design,
    n_topics: int,
    priors: Mapping[str, Any] | None = None,
    embedding_share: float = EMBEDDING_SHARE,
) -> None:
    """q(φ) q(θ), a point for T, and one Categorical over a token's topic and coin."""
    q = Priors(priors, _sites(design, n_topics, table=True))
    q.factor("alpha")

    with plate("topics", n_topics):
        q.factor("topic_word", Dirichlet(jnp.ones((n_topics, design.n_words))))
        q.factor("topic_embedding", _origin(design, n_topics))
    with plate("documents", design.n_docs):
        q.factor("doc_topic", Dirichlet(jnp.ones((design.n_docs, n_topics))))
    with design.words.plate("words"):
        topic_assignments("word_topic", design.words, 2 * n_topics)


def dcsbm(design: Design, n_communities: int, priors: Mapping[str, Any] | None = None) -> None:
    """The degree-corrected stochastic block model (Karrer and Newman, 2011): links alone."""
    prior = Priors(priors, dcsbm_sites(n_communities))
    block_rates = prior.hyperparameter("block_rates", 1.0)

    community_weights = prior.sample("community_weights")  # Dirichlet(1)
    with plate("documents", design.n_docs):
        community = sample("community", Categorical(community_weights))

    network = BlockLinks(community, block_rates, design.degrees, design.link_capacity)
    sample("links", network, obs=design.links)


def dcsbm_guide(
    design: Design, n_communities: int, priors: Mapping[str, Any] | None = None
) -> None:
    """A Dirichlet for the communities' weights, and a Categorical for each document."""
    q = Priors(priors, dcsbm_sites(n_communities))
    q.factor("block_rates")

    q.factor("community_weights", Dirichlet(jnp.ones(n_communities)))
    with plate("documents", design.n_docs):
        even = Categorical(jnp.full((design.n_docs, n_communities), 1 / n_communities))
        sample("community", family_like(even).declare("community"))


def embedded_sites(n_docs: int, n_words: int, dim: int, n_topics: int, table: bool) -> dict:
    """The sites that take a prior in TopicVec, or with a `table` in LF-LDA."""
    sites = lda_sites(n_docs, n_words, n_topics) | cete_sites(dim, n_topics, 1)
    names = ["alpha", "doc_topic", "topic_embedding", *(["beta", "topic_word"] if table else [])]
    return {name: sites[name] for name in names}


def dcsbm_sites(n_communities: int) -> dict[str, tuple]:
    sites = cete_sites(1, 1, n_communities)
    return {name: sites[name] for name in ("block_rates", "community_weights")}


def _sites(design: Design, n_topics: int, table: bool = False) -> dict[str, tuple]:
    dim = design.word_vectors.shape[1]
    return embedded_sites(design.n_docs, design.n_words, dim, n_topics, table)


def _origin(design: Design, n_topics: int) -> Delta:
    return Delta(jnp.zeros((n_topics, design.word_vectors.shape[1])), event_dim=1)
