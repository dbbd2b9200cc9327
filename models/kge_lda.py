"""KGE-LDA: LDA whose topics also emit knowledge-graph embeddings (Yao et al., 2017)."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from numpyro import param, plate, sample
from numpyro.distributions import Categorical, Dirichlet, constraints

from topyro.models.design import Design, Tokens
from topyro.models.distributions import OnGrid, Pick, Pointers, TokenOfDocument, VonMisesFisher
from topyro.models.lda import lda_guide, lda_sites, topic_assignments
from topyro.models.priors import ALPHA_START, BETA, Priors


def kge_lda(
    design: Design, n_topics: int, priors: Mapping[str, Any] | None = None, variant: str = "a"
) -> None:
    """Words as in LDA, and for each mention a unit vector near its topic's direction.

    In variant (a) a mention draws its topic from the document's mixture. In (b) it takes the
    topic of one of the document's words. A design without entity vectors (`entity_dim` 0) gives
    each topic a table of entities instead: that is CI-LDA for (a), and Corr-LDA for (b).
    """
    prior = Priors(priors, _sites(design, n_topics))
    words, mentions = design.words, _mentions(design)
    alpha = prior.hyperparameter("alpha", ALPHA_START)
    beta = prior.hyperparameter("beta", BETA, learn=False)

    with plate("topics", n_topics):
        topic_word = prior.sample("topic_word", Dirichlet(beta))
        if design.entity_dim:
            direction = prior.sample("topic_direction")  # VonMisesFisher(μ₀, 0.01)
            kappa = prior.sample("kappa")  # Uniform(0, 5), on a grid
            entities, observed = VonMisesFisher(direction, kappa), design.mention_vectors
        else:
            entities, observed = Categorical(prior.sample("topic_entity")), mentions.item
    with plate("documents", design.n_docs):
        doc_topic = prior.sample("doc_topic", Dirichlet(alpha))
    with words.plate("words"):
        word_topic = sample("word_topic", Pick(Categorical(doc_topic), words.doc))
        sample("word", Pick(Categorical(topic_word), word_topic), obs=words.item)
    with mentions.plate("mentions"):
        if variant == "a":
            mention_topic = sample("mention_topic", Pick(Categorical(doc_topic), mentions.doc))
            sample("mention", Pick(entities, mention_topic), obs=observed)
        else:
            pointer = sample("pointer", TokenOfDocument(words, mentions.doc))
            sample("mention", Pick(entities, word_topic, pointer), obs=observed)


def kge_lda_guide(
    design: Design, n_topics: int, priors: Mapping[str, Any] | None = None, variant: str = "a"
) -> None:
    """LDA's guide, times q(μ) q(κ) and a factor for each mention's topic or pointer."""
    q, mentions = Priors(priors, _sites(design, n_topics)), _mentions(design)
    shared = lda_sites(design.n_docs, design.n_words, n_topics)
    lda_guide(design, n_topics, {name: p for name, p in (priors or {}).items() if name in shared})

    with plate("topics", n_topics):
        if design.entity_dim:
            sphere_factors(q, design.entity_dim, n_topics)
        else:
            q.factor("topic_entity", Dirichlet(jnp.ones((n_topics, mentions.n_items))))
    with mentions.plate("mentions"):
        if variant == "a":
            topic_assignments("mention_topic", mentions, n_topics)
        else:
            if (pairs := design.pairs) is None:
                raise ValueError("Variant (b) needs Design.from_counts(..., pointers=True).")
            probs = param("pointer.probs", jnp.ones(pairs.n_rows), constraint=constraints.positive)
            sample("pointer", Pointers(probs[pairs.row], pairs, len(mentions.doc)))


def sphere_factors(q: Priors, dim: int, n_topics: int) -> None:
    """In a guide's plate of topics: q(μ) q(κ)."""
    q.factor("topic_direction", VonMisesFisher(jnp.full((n_topics, dim), dim**-0.5), 1.0))
    grid = Priors(None, q.sites).prior("kappa").distribution.values
    q.factor("kappa", OnGrid(grid, jnp.zeros((n_topics, len(grid)))))


def entity_sites(n_entities: int, dim: int, n_topics: int) -> dict[str, tuple]:
    """The sites that KGE-LDA has beyond LDA's, or with no dimensions those of a table."""
    if not dim:
        return {"topic_entity": ((n_topics,), (n_entities,))}
    return {"topic_direction": ((n_topics,), (dim,)), "kappa": ((n_topics,), ())}


def _mentions(design: Design) -> Tokens:
    if design.mentions is None:
        raise ValueError("KGE-LDA needs a Design with mentions.")
    return design.mentions


def _sites(design: Design, n_topics: int) -> dict[str, tuple]:
    entities = entity_sites(_mentions(design).n_items, design.entity_dim, n_topics)
    return lda_sites(design.n_docs, design.n_words, n_topics) | entities
