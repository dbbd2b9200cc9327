"""Corpora of any size from CeTe's generative story, written straight to shards."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from topyro.corpus import Corpus, Shards, Vectors
from topyro.corpus.links import links_from_rows
from topyro.corpus.sharding import SHARD_SIZE, holds_shards
from topyro.corpus.tokens import count_matrix
from topyro.experiments.cache import cache_path

TOPIC_LENGTH = 3.0  # of an embedding among standard normal word vectors
LEADING_TOPIC = 3.0  # a community's concentration on its own topic, against 1 on all together
WITHIN = 0.7  # the share of links that are drawn inside a community
ZIPF_SHIFT = 30  # as if the commonest words had gone as stop words
DEGREE_TAIL = 2.0  # Pareto's exponent, so that the density of degrees falls as their cube


@dataclass(frozen=True)
class Planted:
    """Documents have log-normal lengths with a mean of `length`."""

    documents: int
    links: int
    topics: int
    communities: int
    words: int = 50_000
    length: int = 100
    dim: int = 100
    shard_size: int = SHARD_SIZE

    def folder(self, quick: bool) -> Path:
        """The shards, with `vectors.txt` beside them. They are sampled once and cached."""
        folder = cache_path("planted", asdict(self), "", quick)
        if not holds_shards(folder / "shards"):
            folder.mkdir(parents=True, exist_ok=True)
            self.vectors().write(folder / "vectors.txt")
            rng, members = np.random.default_rng(3), self.members()
            Shards.write(self._corpora(members, rng), folder / "shards", self._links(members, rng))
        return folder

    def vectors(self) -> Vectors:
        values = np.random.default_rng(0).standard_normal((self.words, self.dim), np.float32)
        return Vectors(tuple(f"w{rank}" for rank in range(self.words)), values)

    def topic_word(self) -> np.ndarray:
        """P(w | k) ∝ u_w exp(v_w·t_k), with Zipf's law for u."""
        directions = np.random.default_rng(1).standard_normal((self.topics, self.dim))
        embedding = TOPIC_LENGTH * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        log_unigram = -np.log(ZIPF_SHIFT + np.arange(self.words))
        return softmax(embedding @ self.vectors().values.T + log_unigram, axis=1)

    def members(self) -> np.ndarray:
        """Each document's community. The order is random, so nearly all links cross shards."""
        rng = np.random.default_rng(2)
        sizes = rng.dirichlet(np.full(self.communities, 10.0))
        return rng.choice(self.communities, self.documents, p=sizes)

    def _corpora(self, members: np.ndarray, rng: np.random.Generator) -> Iterator[Corpus]:
        own_topic = np.eye(self.topics)[np.arange(self.communities) % self.topics]
        mixtures = [rng.dirichlet(1 / self.topics + LEADING_TOPIC * own) for own in own_topic]
        # A token's topic is summed out, which leaves each community a distribution of words.
        cumulative, words = np.cumsum(mixtures @ self.topic_word(), axis=1), self.vectors().labels
        for first in range(0, self.documents, self.shard_size):
            own = members[first : first + self.shard_size]
            lengths = rng.poisson(self.length * rng.lognormal(-0.125, 0.5, len(own)))
            of_token = np.repeat(own, lengths)
            tokens = np.empty(len(of_token), np.int32)
            for community, table in enumerate(cumulative):
                at = np.flatnonzero(of_token == community)
                tokens[at] = table.searchsorted(table[-1] * rng.random(len(at)))
            counts = count_matrix(tokens, np.cumsum([0, *lengths]), self.words)
            yield Corpus(tuple(map(str, range(first, first + len(own)))), None, words, counts)

    def _links(self, members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Both ends in proportion to a heavy-tailed weight: the degree-corrected block model."""
        order = np.argsort(members, kind="stable")
        before = np.cumsum([0, *(1 + rng.pareto(DEGREE_TAIL, self.documents))])
        edges = before[members[order].searchsorted(np.arange(self.communities + 1))]

        def drawn(low: np.ndarray, high: np.ndarray) -> np.ndarray:
            return order[before.searchsorted(rng.uniform(low, high), "right") - 1]

        links = np.empty((0, 2), np.int32)
        while missing := self.links - len(links):  # repeats and self-links are drawn again
            anywhere = np.zeros(missing), np.full(missing, before[-1])
            source = drawn(*anywhere)
            own = edges[members[source]], edges[members[source] + 1]
            target = drawn(*np.where(rng.random(missing) < WITHIN, own, anywhere))
            links = links_from_rows(np.vstack([links, np.c_[source, target]]), self.documents)[0]
        return links
