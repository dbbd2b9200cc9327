"""Which words, entities and documents stand for a topic: every table and plot asks here."""

from dataclasses import dataclass, replace

import numpy as np

from topyro.corpus.mapped import blocks
from topyro.corpus.ranking import largest
from topyro.report.fitted import Fitted


def topic_shares(fitted: Fitted) -> np.ndarray:
    """Each topic's share of the words of the corpus."""
    lengths = fitted.doc_lengths.astype(fitted.doc_topic.dtype)
    words = np.sum([lengths[span] @ rows for span, rows in blocks(fitted.doc_topic)], 0, float)
    return words / words.sum()


def top_words(fitted: Fitted, n: int, relevance: float = 1.0) -> list[np.ndarray]:
    """Each topic's best words, as positions in the vocabulary.

    Words are ranked by λ log p(w | k) + (1 − λ) log(p(w | k) / p(w)), with λ = `relevance`
    (Sievert and Shirley, 2014). That is the order of p(w | k) / count(w)^(1 − λ).
    """
    if not 0 <= relevance <= 1:
        raise ValueError(f"relevance must be between 0 and 1, not {relevance}.")
    # A word of a given vocabulary that never occurs would otherwise have an infinite lift.
    counts = np.where(fitted.word_counts > 0, fitted.word_counts, np.inf)
    weights = (counts ** (relevance - 1.0)).astype(fitted.topic_word.dtype)
    return [largest(probabilities * weights, n) for probabilities in fitted.topic_word]


def keywords(fitted: Fitted, n: int, relevance: float = 1.0) -> list[list[str]]:
    """The words that `top_words` points at."""
    return [[fitted.vocabulary[w] for w in words] for words in top_words(fitted, n, relevance)]


def top_entities(fitted: Fitted, n: int) -> list[list[tuple[str, str, float]]]:
    """Id, name and share of each topic's most mentioned entities; none without a graph."""
    if fitted.topic_entity is None or fitted.entity_ids is None:
        return [[] for _ in fitted.topic_word]
    ids = fitted.entity_ids
    names = ids if fitted.entity_names is None else fitted.entity_names
    return [
        [(ids[e], names[e], float(shares[e])) for e in largest(shares, n) if shares[e] > 0]
        for shares in fitted.topic_entity
    ]


def top_documents(fitted: Fitted, topic: int, n: int) -> np.ndarray:
    """Rows of the documents with the largest share of a topic, among those that have words."""
    n_topics = len(fitted.topic_word)
    if not 0 <= topic < n_topics:
        raise ValueError(f"There is no topic {topic}: topics run from 0 to {n_topics - 1}.")
    return largest(np.where(fitted.doc_lengths > 0, fitted.doc_topic[:, topic], -np.inf), n)


def similar_documents(fitted: Fitted, row: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the nearest other documents with words, and their similarity Σ_k √(θ_ik θ_jk)."""
    roots = np.sqrt(fitted.doc_topic)
    similarity = np.where(fitted.doc_lengths > 0, roots @ roots[row], -np.inf)
    similarity[row] = -np.inf
    rows = largest(similarity, n)
    return rows, similarity[rows]


@dataclass(frozen=True)
class Communities:
    """The network with each document in its most probable community."""

    of_document: np.ndarray
    sizes: np.ndarray
    topic_shares: np.ndarray  # communities × topics
    links: np.ndarray  # links × 2 document rows
    link_counts: np.ndarray  # communities × communities, symmetric, each link counted once
    occupied: np.ndarray  # the communities that have documents, largest first


def communities(fitted: Fitted) -> Communities:
    """Sizes of the communities, and the links within and between them."""
    if fitted.doc_community is None or fitted.community_topic is None:
        raise ValueError("This model has no communities. Fit Joint or CeTe to a corpus with links.")
    n = len(fitted.community_topic)
    members = fitted.doc_community.argmax(axis=1)
    sizes = np.bincount(members, minlength=n)
    links = np.empty((0, 2), int) if fitted.links is None else fitted.links
    counts = np.bincount(members[links[:, 0]] * n + members[links[:, 1]], minlength=n * n)
    counts = counts.reshape(n, n)
    counts = counts + counts.T - np.diag(counts.diagonal())
    occupied = largest(sizes, int(np.count_nonzero(sizes)))
    return Communities(members, sizes, fitted.community_topic, links, counts, occupied)


def communities_as_topics(fitted: Fitted, found: Communities) -> Fitted:
    """The fit with each community's mixture of words as a topic, so that words can be ranked."""
    return replace(fitted, topic_word=found.topic_shares @ fitted.topic_word)


def community_grid(found: Communities, n_columns: int = 40) -> tuple[np.ndarray, np.ndarray]:
    """The communities and topics of a heat map, ordered so that its weight lies on a diagonal.

    Hundreds of columns cannot be read, so each community brings its leading topics in turn.
    """
    shares = found.topic_shares[found.occupied]
    in_turn = np.argsort(-shares, axis=1, kind="stable").T.ravel()
    topics = np.array(list(dict.fromkeys(in_turn))[: max(n_columns, len(shares))])
    shown = shares[:, topics]
    return found.occupied, topics[np.lexsort((-shown.max(axis=0), shown.argmax(axis=0)))]
