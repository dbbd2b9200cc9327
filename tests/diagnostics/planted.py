"""Small corpora whose topics and communities are known."""

import numpy as np

from topyro import Corpus, Vectors

WORDS_PER_TOPIC = 12


def planted(n_docs=60, n_topics=3, length=30, n_communities=0, mentions=False, seed=0):
    """Each topic favours its own words. Communities share a mixture, and link among themselves."""
    rng = np.random.default_rng(seed)
    topic_word = np.repeat(np.eye(n_topics), WORDS_PER_TOPIC, axis=1) + 0.05
    topic_word /= topic_word.sum(axis=1, keepdims=True)
    mixtures, links = rng.dirichlet(np.full(n_topics, 0.3), n_docs), None
    if n_communities:
        community = np.arange(n_docs) % n_communities
        mixtures = (0.85 * np.eye(n_topics) + 0.15 / n_topics)[community % n_topics]
        chance = np.where(community[:, None] == community, 8 * n_communities, 0.5) / n_docs
        links = np.argwhere(np.triu(rng.random(chance.shape) < chance, 1))
    counts = rng.multinomial(length, mixtures @ topic_word)
    entities = [f"e{k}" for k in range(n_topics)]
    mentioned = (rng.multinomial(3, mixtures), entities) if mentions else None
    vocabulary = [
        f"{'abcdefghijkl'[w % 12]}x{'abcdefghijkl'[w // 12]}" for w in range(12 * n_topics)
    ]
    corpus = Corpus.from_counts(counts, vocabulary, mentions=mentioned)
    return corpus if links is None else corpus.with_links(links)


def word_vectors(corpus):
    own = np.repeat(np.eye(len(corpus.vocabulary) // WORDS_PER_TOPIC), WORDS_PER_TOPIC, axis=0)
    noise = np.random.default_rng(0).normal(0, 0.02, own.shape)
    return Vectors(corpus.vocabulary, (own + noise).astype(np.float32))


def entity_vectors(corpus):
    entities = corpus.mentions.entities
    return Vectors(entities, np.eye(len(entities), dtype=np.float32))
