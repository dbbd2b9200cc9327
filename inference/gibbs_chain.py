"""One collapsed Gibbs chain: its state, a sweep, Minka's update of α, and its log joint."""

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from topyro.inference import gibbs_sweeps as sweeps
from topyro.inference.gibbs_entities import TopicDirections, VectorMentions
from topyro.inference.gibbs_lanes import lane_table
from topyro.inference.gibbs_sweeps import Priors, Tokens

MINKA_STEPS = 10
SMALLEST_ALPHA = 1e-4  # an unused topic's α would reach 0, and could never be used again


def unroll(counts: sparse.csr_array) -> Tokens:
    """A token for each count."""
    if not ((counts.data >= 0) & (counts.data == np.round(counts.data))).all():
        raise ValueError("Gibbs sampling needs whole-number counts: use CAVI for weighted words.")
    if counts.data.sum(dtype=np.float64) >= 2**31:
        raise ValueError("Gibbs sampling handles fewer than 2³¹ tokens: use CAVI.")
    repeats = counts.data.astype(np.int64)
    doc_start = np.concatenate([[0], np.cumsum(repeats)])[counts.indptr]
    docs = np.repeat(np.arange(counts.shape[0], dtype=np.uint32), np.diff(doc_start))
    return Tokens(docs, np.repeat(counts.indices.astype(np.uint32), repeats), doc_start)


def minka_update(alpha: np.ndarray, doc_topic: np.ndarray) -> np.ndarray:
    """Steps of `α_k ← α_k Σ_d [ψ(n_dk + α_k) - ψ(α_k)] / Σ_d [ψ(n_d + Σα) - ψ(Σα)]`.

    The sums run over distinct counts, which are far fewer than documents.
    """
    if not doc_topic.any():
        return alpha
    topic, count, n_docs = _tally(doc_topic)
    _, length, n_of_length = _tally(doc_topic.sum(axis=1, keepdims=True))
    for _ in range(MINKA_STEPS):
        gain = n_docs * (digamma(count + alpha[topic]) - digamma(alpha[topic]))
        scale = n_of_length @ (digamma(length + alpha.sum()) - digamma(alpha.sum()))
        alpha = np.maximum(alpha * np.bincount(topic, gain, len(alpha)) / scale, SMALLEST_ALPHA)
    return alpha


def _tally(table: np.ndarray) -> tuple[np.ndarray, ...]:
    """`(column, value, how many rows hold it)` for the distinct values of each column."""
    sizes = table.max(axis=0, initial=0) + 1
    starts = np.cumsum(sizes) - sizes
    frequency = np.bincount((table + starts).ravel())
    seen = np.flatnonzero(frequency)
    column = np.searchsorted(starts, seen, side="right") - 1
    return column, seen - starts[column], frequency[seen]


def _log_rising(base: np.ndarray, count: np.ndarray) -> np.ndarray:
    """log of `base (base + 1) … (base + count - 1)`."""
    return gammaln(base + count) - gammaln(base)


class ChainState:
    """The topic of every token, and the counts that follow from them.

    `beta` is [1, topics] or [words, topics]. `doc_topic`, `word_topic` and `entity_topic` hold
    the current counts; `doc_topic` includes mentions in KGE-LDA(a), where θ generates them.
    """

    def __init__(
        self,
        words: Tokens,
        start: tuple[np.ndarray, np.ndarray],
        alpha: np.ndarray,
        beta: np.ndarray,
        entities: tuple[VectorMentions, Tokens] | None,
        rng: np.random.Generator,
    ) -> None:
        doc_weights, word_weights = (np.ascontiguousarray(w, np.float64) for w in start)
        n_words, n_topics = word_weights.shape
        self.words, self.beta, self.rng = words, beta, rng
        self.priors = Priors(
            lane_table(1, n_topics, np.float32),
            lane_table(len(beta), n_topics, np.float32),
            np.broadcast_to(beta, word_weights.shape).sum(axis=0),
        )
        self.priors.beta[:, :n_topics] = beta
        self.set_alpha(alpha)

        self.word_topics = sweeps.first_topics(words, doc_weights, word_weights, self._key())
        self._doc_lanes = lane_table(len(doc_weights), n_topics, np.int32)
        self._word_lanes = lane_table(n_words, n_topics, np.int32)
        sweeps.add_counts(self._doc_lanes, words.doc, self.word_topics)
        sweeps.add_counts(self._word_lanes, words.item, self.word_topics)
        self.doc_topic = self._doc_lanes[:, :n_topics]
        self.word_topic = self._word_lanes[:, :n_topics]
        self.topic_total = self.word_topic.sum(axis=0, dtype=np.int32)

        self.directions = None
        if entities is not None:
            model, self.mentions = entities
            self.entity_topic = np.ones((len(model.vectors), n_topics))
            self.mention_topics = sweeps.first_topics(
                self.mentions, doc_weights, self.entity_topic, self._key()
            )
            if model.variant == "a":
                sweeps.add_counts(self._doc_lanes, self.mentions.doc, self.mention_topics)
            self.directions = TopicDirections(model, self._count_entities(), rng)

    def set_alpha(self, alpha: np.ndarray) -> None:
        self.alpha = alpha
        self.priors.alpha[0, : len(alpha)] = alpha

    def sweep(self) -> None:
        """Redraw every topic assignment, and then μ and κ."""
        if self.directions is None:
            self._sweep_words(None)
            return
        table = self.directions.table()
        from_theta = self.directions.model.variant == "a"
        alpha = self.priors.alpha if from_theta else np.zeros_like(self.priors.alpha)
        mentions, topics, doc_topic = self.mentions, self.mention_topics, self._doc_lanes
        sweeps.sweep_mentions(mentions, topics, doc_topic, alpha, table, from_theta, self._key())
        if from_theta:
            self._sweep_words(None)
        else:
            pointers, targets = sweeps.point_mentions(
                mentions, topics, self.words, self.word_topics, doc_topic, table, self._key()
            )
            self._sweep_words(pointers)
            self.mention_topics = self.word_topics[targets]
        self.directions.redraw(self._count_entities(), self.rng)

    def log_joint(self) -> float:
        """log p(words, topics) with θ and φ integrated out, plus the entities' part.

        In KGE-LDA(b) it leaves out the pointers' uniform prior, which is constant.
        """
        topic, count, n_docs = _tally(self.doc_topic)
        used = self.word_topic > 0
        beta = np.broadcast_to(self.beta, used.shape)[used]
        return float(
            n_docs @ _log_rising(self.alpha[topic], count)
            - _log_rising(self.alpha.sum(), self.doc_topic.sum(axis=1)).sum()
            + _log_rising(beta, self.word_topic[used]).sum()
            - _log_rising(self.priors.beta_total, self.topic_total).sum()
            + (self.directions.log_joint() if self.directions else 0)
        )

    def word_probabilities(self, words: np.ndarray) -> np.ndarray:
        """E[φ_kw | topics] for a topics × n array of words."""
        topics = np.arange(len(words))[:, None]
        beta = np.broadcast_to(self.beta, self.word_topic.shape)[words, topics]
        totals = self.topic_total + self.priors.beta_total
        return (self.word_topic[words, topics] + beta) / totals[:, None]

    def _sweep_words(self, pointers: sweeps.Pointers | None) -> None:
        counts = self._doc_lanes, self._word_lanes, self.topic_total
        sweeps.sweep_words(
            self.words, self.word_topics, *counts, self.priors, pointers, self._key()
        )

    def _count_entities(self) -> np.ndarray:
        self.entity_topic[:] = 0
        sweeps.add_counts(self.entity_topic, self.mentions.item, self.mention_topics)
        return self.entity_topic

    def _key(self) -> np.uint64:
        return np.uint64(self.rng.bit_generator.random_raw())
