"""Joint: one model for words, links, entities and word vectors."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array
from numpyro import deterministic, param, plate, sample
from numpyro.distributions import Categorical, Delta, Dirichlet, Uniform

from topyro.models.baselines import EMBEDDING_SHARE, dcsbm_guide, dcsbm_sites, embedded_sites
from topyro.models.cete import embedded_topics
from topyro.models.design import Design, Tokens
from topyro.models.distributions import (
    BlockLinks,
    EitherOf,
    Pick,
    RowsOf,
    Step,
    VonMisesFisher,
    Walk,
)
from topyro.models.expectations import expected_log
from topyro.models.families import PROBABILITIES, family_like
from topyro.models.kge_lda import entity_sites, sphere_factors
from topyro.models.lda import topic_assignments
from topyro.models.priors import BETA, Prior, Priors

ALPHA = 0.05
STRENGTH = 4.0  # how many tokens a community's profile is worth to each member
LINK_WEIGHT = 0.65
KAPPA_LIMIT = 10.0
SMALLEST_LOG = -40.0  # of a topic's weight, so that a sum of weights is never zero


def joint(
    design: Design,
    n_topics: int,
    n_communities: int,
    priors: Mapping[str, Any] | None = None,
    link_weight: float = LINK_WEIGHT,
    strength: float = STRENGTH,
) -> None:
    """A community gives a document its links and interests, and neighbours share their interests.

    Each token walks two lazy steps along the links, and takes its topic from the interests of the
    document where it stops. Entities are as in KGE-LDA(a), and word vectors as in LF-LDA.
    """
    prior, words = _priors(design, n_topics, n_communities, priors), design.words
    alpha = prior.hyperparameter("alpha", ALPHA, learn=False)
    beta = prior.hyperparameter("beta", BETA, learn=False)
    block_rates = prior.hyperparameter("block_rates", 1.0)
    even = jnp.full((n_communities, n_topics), 1 / n_topics)
    profiles = param("community_topic.value", even, constraint=PROBABILITIES)

    community_weights = prior.sample("community_weights")  # Dirichlet(1)
    with plate("documents", design.n_docs):
        community = sample("community", Categorical(community_weights))
        interests = sample("doc_interests", Pick(Dirichlet(alpha + strength * profiles), community))
    network = BlockLinks(community, block_rates, design.degrees, design.link_capacity)
    walk = Walk.along(sample("links", network, obs=design.links), design.n_docs, link_weight)
    deterministic("doc_topic", walk.mean(walk.mean(interests)))

    with plate("topics", n_topics):
        table = prior.sample("topic_word", Dirichlet(beta))
        topics, topic_word = Categorical(interests), Categorical(table)
        if design.word_vectors is not None:
            embedding = prior.sample("topic_embedding")  # UniformBall(7)
            topics = EitherOf(interests, EMBEDDING_SHARE)
            topic_word = RowsOf(
                table, embedded_topics(embedding, design.word_vectors, design.unigram)
            )
        if design.mentions is not None:
            entities = VonMisesFisher(prior.sample("topic_direction"), prior.sample("kappa"))
    with words.plate("words"):
        word_topic = borrowed_topic("word", words, walk, topics)
        sample("word", Pick(topic_word, word_topic), obs=words.item)
    if design.mentions is not None:
        with design.mentions.plate("mentions"):
            mention_topic = borrowed_topic("mention", design.mentions, walk, Categorical(interests))
            sample("mention", Pick(entities, mention_topic), obs=design.mention_vectors)


def borrowed_topic(kind: str, tokens: Tokens, walk: Walk, topics: Any) -> Array:
    first = sample(f"{kind}_first_step", Step(walk, tokens.doc))
    second = sample(f"{kind}_second_step", Step(walk, first))
    return sample(f"{kind}_topic", Pick(topics, walk.target, second))


def joint_guide(
    design: Design,
    n_topics: int,
    n_communities: int,
    priors: Mapping[str, Any] | None = None,
    link_weight: float = LINK_WEIGHT,
    strength: float = STRENGTH,
) -> None:
    """A factor for each site, except that a token's steps and topic share one."""
    q, blended = _priors(design, n_topics, n_communities, priors), design.word_vectors is not None
    of_links = {name: p for name, p in (priors or {}).items() if name in dcsbm_sites(n_communities)}
    dcsbm_guide(design, n_communities, of_links)

    with plate("topics", n_topics):
        q.factor("topic_word", Dirichlet(jnp.ones((n_topics, design.n_words))))
        if blended:
            origin = jnp.zeros((n_topics, design.word_vectors.shape[1]))
            q.factor("topic_embedding", Delta(origin, event_dim=1))
        if design.mentions is not None:
            sphere_factors(q, design.entity_dim, n_topics)
    with plate("documents", design.n_docs):
        even = Dirichlet(jnp.ones((design.n_docs, n_topics)))
        interests = family_like(even).declare("doc_interests")
        sample("doc_interests", interests)

    walk = Walk.along(design.links, design.n_docs, link_weight)
    logs = expected_log(interests)
    assert logs is not None
    weights = jnp.exp(jnp.maximum(logs, SMALLEST_LOG))
    with design.words.plate("words"):
        topic_and_steps("word", design.words, walk, jnp.tile(weights, 1 + blended))
    if design.mentions is not None:
        with design.mentions.plate("mentions"):
            topic_and_steps("mention", design.mentions, walk, weights)


def topic_and_steps(kind: str, tokens: Tokens, walk: Walk, weights: Array) -> None:
    """q(topic) q(steps | topic). At their optimum, steps lean towards the topic."""
    topic = topic_assignments(f"{kind}_topic", tokens, weights.shape[1])
    optimal = {"optimal": True}
    towards = Step(walk, tokens.doc, walk.mean(weights), topic)
    first = sample(f"{kind}_first_step", towards, infer=optimal)
    sample(f"{kind}_second_step", Step(walk, first, weights, topic), infer=optimal)


def joint_priors(
    given: Mapping[str, Any] | None,
    n_words: int,
    n_topics: int,
    n_communities: int,
    word_dim: int = 0,
    entity_dim: int = 0,
) -> Priors:
    """Joint's sites, with its own defaults. A dimension of 0 means that there are no vectors."""
    sites = embedded_sites(1, n_words, word_dim, n_topics, table=True) | dcsbm_sites(n_communities)
    sites = {name: shapes for name, shapes in sites.items() if name != "doc_topic"}
    defaults: dict[str, Any] = {"alpha": ALPHA}
    if not word_dim:
        del sites["topic_embedding"]
    if entity_dim:
        sites |= entity_sites(0, entity_dim, n_topics)
        defaults["kappa"] = Uniform(0.0, KAPPA_LIMIT)
    priors = Priors(defaults | dict(given or {}), sites)
    if isinstance(priors.given["alpha"], Prior):
        raise ValueError(
            "Joint's 'alpha' takes numbers. What it learns is the communities' profiles."
        )
    return priors


def _priors(design: Design, n_topics: int, n_communities: int, given: Any) -> Priors:
    word_dim = 0 if design.word_vectors is None else design.word_vectors.shape[1]
    return joint_priors(given, design.n_words, n_topics, n_communities, word_dim, design.entity_dim)
