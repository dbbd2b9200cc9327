"""Latent Dirichlet allocation (Blei, Ng and Jordan, 2003)."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array
from numpyro import param, plate, sample
from numpyro.distributions import Categorical, Dirichlet

from topyro.models.design import Design, Tokens
from topyro.models.distributions import Pick
from topyro.models.families import PROBABILITIES
from topyro.models.priors import ALPHA_START, BETA, Priors


def lda(design: Design, n_topics: int, priors: Mapping[str, Any] | None = None) -> None:
    """Each document mixes topics, and each word comes from one topic of its document."""
    prior, words = Priors(priors, lda_sites(design.n_docs, design.n_words, n_topics)), design.words
    alpha = prior.hyperparameter("alpha", ALPHA_START)
    beta = prior.hyperparameter("beta", BETA, learn=False)

    with plate("topics", n_topics):
        topic_word = prior.sample("topic_word", Dirichlet(beta))
    with plate("documents", design.n_docs):
        doc_topic = prior.sample("doc_topic", Dirichlet(alpha))
    with words.plate("words"):
        word_topic = sample("word_topic", Pick(Categorical(doc_topic), words.doc))
        sample("word", Pick(Categorical(topic_word), word_topic), obs=words.item)


def lda_guide(design: Design, n_topics: int, priors: Mapping[str, Any] | None = None) -> None:
    """q(φ) q(θ) q(z): Dirichlets with parameters λ and γ, and a Categorical for each word."""
    q = Priors(priors, lda_sites(design.n_docs, design.n_words, n_topics))
    q.factor("alpha")

    with plate("topics", n_topics):
        q.factor("topic_word", Dirichlet(jnp.ones((n_topics, design.n_words))))
    with plate("documents", design.n_docs):
        q.factor("doc_topic", Dirichlet(jnp.ones((design.n_docs, n_topics))))
    with design.words.plate("words"):
        topic_assignments("word_topic", design.words, n_topics)


def topic_assignments(name: str, tokens: Tokens, n_topics: int) -> Array:
    """In a guide: a Categorical for each token, shared by the repeats of a word in a document.

    `MeanFieldELBO` sets a site marked "optimal" to its optimum, and never stores its `probs`.
    """
    start = jnp.full((tokens.n_rows, n_topics), 1 / n_topics)
    probs = param(f"{name}.probs", start, constraint=PROBABILITIES)
    return sample(name, Pick(Categorical(probs), tokens.row), infer={"optimal": True})


def lda_sites(n_docs: int, n_words: int, n_topics: int) -> dict[str, tuple]:
    """The sites that take a prior, with the batch and event shapes that the prior may have."""
    return {
        "alpha": ((), (n_topics,)),
        "beta": ((n_topics,), (n_words,)),
        "topic_word": ((n_topics,), (n_words,)),
        "doc_topic": ((n_docs,), (n_topics,)),
    }
