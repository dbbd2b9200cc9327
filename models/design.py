"""What a program takes as given: lengths, degrees, vectors and, once observed, the data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
import numpyro
from jax.tree_util import register_dataclass
from scipy import sparse

STATIC = {"static": True}


@register_dataclass
@dataclass(frozen=True)
class Tokens:
    """One flat plate of words, or of entity mentions, in document order.

    A position stands for `count` tokens with one assignment between them, which is how the
    guides tie the repeats of a word in a document.
    """

    doc: Any
    item: Any  # the word or entity at each position; None when it is to be drawn
    count: Any
    row: Any  # the row of assignment probabilities that the guide uses at each position
    n_docs: int = field(metadata=STATIC)
    n_items: int = field(metadata=STATIC)
    n_rows: int = field(metadata=STATIC)

    @classmethod
    def from_counts(cls, counts: Any) -> "Tokens":
        """A position for each non-zero of a documents × items matrix."""
        entries = sparse.csr_array(counts).sorted_indices().tocoo()
        rows = np.arange(entries.nnz, dtype=np.int32)
        n_docs, n_items = map(int, entries.shape)
        return cls(entries.row, entries.col, entries.data * 1.0, rows, n_docs, n_items, len(rows))

    @classmethod
    def from_lengths(cls, lengths: Any, n_items: int = 0) -> "Tokens":
        """A position for each token of documents whose words are still to be drawn."""
        doc = np.repeat(np.arange(len(lengths)), lengths)
        size = len(doc)
        return cls(doc, None, np.ones(size), np.arange(size), len(lengths), n_items, size)

    def expanded(self) -> "Tokens":
        """A position for every single token."""
        at = np.repeat(np.arange(len(self.doc)), np.asarray(self.count).astype(int))
        item = None if self.item is None else self.item[at]
        return replace(self, doc=self.doc[at], item=item, count=np.ones(len(at)), row=self.row[at])

    def to_counts(self, items: Any) -> sparse.csr_array:
        """The documents × items matrix of one draw of `items`."""
        entries = (np.asarray(self.count).astype(np.int32), (self.doc, np.asarray(items)))
        return sparse.csr_array(entries, shape=(self.n_docs, self.n_items))

    def lengths(self) -> jax.Array:
        return jax.ops.segment_sum(self.count, self.doc, self.n_docs, indices_are_sorted=True)

    @contextmanager
    def plate(self, name: str) -> Iterator[None]:
        # NumPyro has no empty plate, so programs leave out a kind of token that never occurs.
        with numpyro.plate(name, len(self.doc)), numpyro.handlers.scale(scale=self.count):
            yield


@register_dataclass
@dataclass(frozen=True)
class Pairs:
    """Every mention beside every word position of its document, in mention order."""

    mention: Any
    token: Any
    row: Any  # the weight that the guide uses for each pair
    n_rows: int = field(metadata=STATIC)

    @classmethod
    def of(cls, words: Tokens, mentions: Tokens) -> "Pairs":
        bounds = np.searchsorted(words.doc, np.arange(words.n_docs + 1))
        first, sizes = bounds[mentions.doc], np.diff(bounds)[mentions.doc]
        mention = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        row = np.arange(len(mention), dtype=np.int32)
        token = row - np.repeat((np.cumsum(sizes) - sizes - first).astype(np.int32), sizes)
        return cls(mention, token, row, len(row))


@register_dataclass
@dataclass(frozen=True)
class Design:
    """The first argument of every program and guide. Each model reads the fields that it needs."""

    words: Tokens
    word_vectors: Any = None  # words × dimensions
    unigram: Any = None  # each word's share of the corpus
    degrees: Any = None
    links: Any = None  # pairs of documents, padded with −1; None when they are to be drawn
    mentions: Tokens | None = None
    entity_vectors: Any = None  # entities × dimensions, of unit length
    pairs: Pairs | None = None  # for the guide of variant (b)
    entity_dim: int = field(default=0, metadata=STATIC)
    link_capacity: int = field(default=0, metadata=STATIC)

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        *,
        word_vectors: Any = None,
        links: Any = None,
        mentions: Any = None,
        entity_vectors: Any = None,
        pointers: bool = False,
    ) -> "Design":
        """An observed corpus. `pointers` prepares variant (b), where a mention needs a word."""
        words = Tokens.from_counts(counts)
        totals = np.bincount(words.item, words.count, words.n_items)
        links = np.zeros((0, 2), int) if links is None else np.asarray(links)
        if links.size and links.max() >= words.n_docs:
            raise ValueError(f"A link names document {links.max()}, of only {words.n_docs}.")
        if mentions is not None:
            mentions = Tokens.from_counts(pointing(mentions, counts) if pointers else mentions)
        if entity_vectors is not None:
            entity_vectors = unit_rows(entity_vectors)
        for name, vectors, tokens in [
            ("word", word_vectors, words),
            ("entity", entity_vectors, mentions),
        ]:
            if vectors is not None and tokens is not None and len(vectors) != tokens.n_items:
                raise ValueError(f"{len(vectors)} {name} vectors for {tokens.n_items} columns.")
        return cls(
            words,
            word_vectors,
            unigram=unigram_of(totals),
            degrees=1.0 * np.bincount(links[links >= 0], minlength=words.n_docs),
            links=links,
            mentions=mentions,
            entity_vectors=entity_vectors,
            pairs=Pairs.of(words, mentions) if pointers else None,
            entity_dim=0 if entity_vectors is None else entity_vectors.shape[1],
            link_capacity=len(links),
        )

    @classmethod
    def from_lengths(
        cls,
        lengths: Any,
        n_words: int,
        *,
        word_vectors: Any = None,
        degrees: Any = None,
        n_mentions: Any = None,
        entity_dim: int = 0,
        n_entities: int = 0,
    ) -> "Design":
        """A corpus for `Predictive` to fill, with all words equally common."""
        degrees = np.zeros(len(lengths)) if degrees is None else 1.0 * np.asarray(degrees)
        return cls(
            Tokens.from_lengths(lengths, n_words),
            word_vectors,
            unigram=np.full(n_words, 1 / n_words),
            degrees=degrees,
            mentions=None if n_mentions is None else Tokens.from_lengths(n_mentions, n_entities),
            entity_dim=entity_dim,
        ).unobserved()

    def unobserved(self) -> "Design":
        """The same lengths and degrees, with words, links and mentions left to be drawn."""
        return replace(
            self,
            words=replace(self.words.expanded(), item=None),
            mentions=self.mentions and replace(self.mentions.expanded(), item=None),
            links=None,
            pairs=None,
            link_capacity=4 * int(np.sum(self.degrees)) + 100,  # eight times the usual number
        )

    @property
    def n_docs(self) -> int:
        return self.words.n_docs

    @property
    def n_words(self) -> int:
        return self.words.n_items

    @property
    def mention_vectors(self) -> jax.Array | None:
        """The observed unit vector of each mention."""
        if self.mentions is None or self.mentions.item is None:
            return None
        return jax.numpy.asarray(self.entity_vectors)[self.mentions.item]


def unigram_of(totals: np.ndarray) -> np.ndarray:
    """Each word's share. One that never occurs counts as a half, so that new text may use it."""
    totals = np.maximum(totals, 0.5)
    return totals / totals.sum()


def unit_rows(vectors: Any) -> np.ndarray:
    vectors = np.asarray(vectors, float)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not np.all(lengths > 0):
        raise ValueError("Entity vectors must be finite and not zero: a zero has no direction.")
    return vectors / lengths


def pointing(mentions: Any, counts: Any) -> sparse.csr_array:
    """The mentions that have a word in their document to point at."""
    has_words = np.diff(sparse.csr_array(counts).indptr) > 0
    kept = sparse.csr_array(sparse.csr_array(mentions).multiply(has_words[:, None]))
    kept.eliminate_zeros()
    return kept
