"""Linking the words of documents to entities through a table of aliases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.counts import as_counts, move_columns
from topyro.corpus.tables import read_table
from topyro.corpus.tokens import Tokenizer, TokenStream, count_matrix, fold
from topyro.corpus.vocabulary import check_distinct, positions_in

Phrases = dict[tuple[str, ...], int]


@dataclass(frozen=True, repr=False)
class Aliases:
    """The names under which entities appear in text, as `(entity, alias)` pairs.

    An alias that is listed for several entities goes to the first.
    """

    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def read(cls, path: Any, *, encoding: str | None = None) -> "Aliases":
        """Read a table with the columns `entity` and `alias`, with or without a header."""
        table = read_table(path, ("entity", "alias"), encoding=encoding)
        return cls.from_pairs(zip(table["entity"], table["alias"], strict=True))

    @classmethod
    def from_pairs(cls, pairs: Iterable[Sequence[Any]]) -> "Aliases":
        """Collect `(entity, alias)` pairs in order, without repeats."""
        return cls(tuple(dict.fromkeys((str(entity), str(alias)) for entity, alias in pairs)))

    def __len__(self) -> int:
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"Aliases({len(self):,} aliases of {len(self.entities):,} entities)"

    @cached_property
    def _names(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for entity, alias in self.pairs:
            names.setdefault(entity, alias)
        return names

    @property
    def entities(self) -> tuple[str, ...]:
        """The entities that have an alias, in order of appearance."""
        return tuple(self._names)

    def name_of(self, entity: str) -> str:
        """A readable name: the first alias, or else the id."""
        return self._names.get(entity, entity).replace("_", " ").strip()

    def restricted(self, entity_ids: Iterable[str]) -> "Aliases":
        """Only these entities' aliases. A shared alias passes to the first entity that is left."""
        kept = set(entity_ids)
        return Aliases(tuple(pair for pair in self.pairs if pair[0] in kept))


@dataclass(frozen=True, eq=False, repr=False)
class Mentions:
    """How often each document mentions each entity: `counts` is documents × `entities`.

    Of the corpus's `n_tokens` tokens (stop words included), `n_linked_tokens` are in a mention.
    `linked_tokens` has that number per document, where mentions can span several tokens.
    """

    counts: sparse.csr_array
    entities: tuple[str, ...]
    names: tuple[str, ...]
    n_linked_tokens: int
    n_tokens: int
    linked_tokens: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"Mentions({self.counts.sum():,} mentions of {len(self.entities):,} entities)"

    def subset(self, rows: np.ndarray, n_tokens: int) -> "Mentions":
        """The mentions of the documents at `rows`, which hold `n_tokens` tokens."""
        counts = self.counts[rows]
        linked = None if self.linked_tokens is None else self.linked_tokens[rows]
        n_linked = int((counts if linked is None else linked).sum())
        return Mentions(counts, self.entities, self.names, n_linked, n_tokens, linked)

    def aligned(self, entities: Sequence[str]) -> "Mentions":
        """The same mentions with a column for each of `entities`. Others are left out."""
        counts = move_columns(self.counts, positions_in(entities, self.entities), len(entities))
        names = dict(zip(self.entities, self.names, strict=True))
        shown = tuple(names.get(entity, entity) for entity in entities)
        return replace(self, counts=counts, entities=tuple(entities), names=shown)


def as_mentions(given: Any, n_docs: int, n_tokens: int) -> Mentions:
    """Check a `Mentions`, a pair `(counts, entity ids)`, or counts of entities "0", "1", ..."""
    if isinstance(given, Mentions):
        mentions = replace(given, counts=as_counts(given.counts, "mention counts"))
    else:
        matrix, labels = given if isinstance(given, tuple) else (given, None)
        counts = as_counts(matrix, "mention counts")
        entities = tuple(map(str, range(counts.shape[1]) if labels is None else labels))
        mentions = Mentions(counts, entities, entities, int(counts.sum()), n_tokens)
    if mentions.counts.shape != (n_docs, len(mentions.entities)):
        raise ValueError(
            f"The mention counts have shape {mentions.counts.shape}, but there are {n_docs:,} "
            f"documents and {len(mentions.entities):,} entities."
        )
    check_distinct(mentions.entities, "entities")
    return mentions


def link_stream(stream: TokenStream, aliases: Aliases, tokenizer: Tokenizer) -> Mentions:
    """Find aliases in the token stream: the longest first, and of two as long the earlier."""
    phrases = _phrases(aliases, tokenizer)
    words = list(dict.fromkeys(word for phrase in phrases for word in phrase))
    types = list(map(fold, stream.types)) if tokenizer.custom else stream.types
    tokens = positions_in(words, types)[stream.tokens]
    entity_at = np.full(len(tokens), -1, np.int32)
    free = np.ones(len(tokens), bool)
    linked = np.zeros(len(stream), np.int64)
    matches = _matches(tokens, stream.offsets, phrases, words)
    for length, (starts, entities) in reversed(list(enumerate(matches, 1))):
        chosen = np.flatnonzero(np.all([free[starts + i] for i in range(length)], axis=0))
        chosen = chosen[_without_overlaps(starts[chosen], length)]
        starts = starts[chosen]
        entity_at[starts] = entities[chosen]
        linked += length * np.diff(np.searchsorted(starts, stream.offsets))
        for i in range(length):
            free[starts + i] = False
    counts = count_matrix(entity_at, stream.offsets, len(aliases.entities))
    return replace(_mentioned(counts, aliases, linked.sum(), len(tokens)), linked_tokens=linked)


def link_counts(
    counts: sparse.csr_array, vocabulary: Sequence[str], aliases: Aliases, tokenizer: Tokenizer
) -> Mentions:
    """Link the words of a vocabulary. Without word order, only whole entries can match."""
    phrases = _phrases(aliases, Tokenizer(tokenizer.stop_words))
    columns = [phrases.get(tuple(fold(word).split()), -1) for word in vocabulary]
    linked = move_columns(counts, np.array(columns, np.int32), len(aliases.entities))
    return _mentioned(linked, aliases, linked.sum(), counts.sum())


def _mentioned(counts: sparse.csr_array, aliases: Aliases, n_linked: int, n_all: int) -> Mentions:
    """Keep the columns of the entities that are mentioned."""
    columns = np.flatnonzero(np.bincount(counts.indices, minlength=counts.shape[1]))
    every_entity = aliases.entities
    entities = tuple(every_entity[column] for column in columns)
    names = tuple(map(aliases.name_of, entities))
    return Mentions(counts[:, columns], entities, names, int(n_linked), int(n_all))


def _phrases(aliases: Aliases, tokenizer: Tokenizer) -> Phrases:
    """Each alias as tokens, with the position of its entity in `aliases.entities`."""
    stream = tokenizer.stream(alias.replace("_", " ") for _, alias in aliases.pairs)
    types = list(map(fold, stream.types))
    words, offsets = [types[token] for token in stream.tokens.tolist()], stream.offsets.tolist()
    owners = positions_in(aliases.entities, [entity for entity, _ in aliases.pairs]).tolist()
    phrases: Phrases = {}
    for owner, start, end in zip(owners, offsets, offsets[1:], strict=False):
        phrase = tuple(words[start:end])
        if len(phrase) > 1:
            phrases.setdefault(phrase, owner)
            phrases.setdefault(("_".join(phrase),), owner)  # The text may have underscores too.
        elif phrase and not tokenizer.is_stop_word(phrase[0]):
            phrases.setdefault(phrase, owner)
    return phrases


def _matches(
    tokens: np.ndarray, offsets: np.ndarray, phrases: Phrases, words: list[str]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For lengths 1, 2, ...: where a phrase of that length starts, and its entity.

    All positions walk down a trie of the phrases together. Node w is the one-word prefix
    `words[w]`, and the edge from a node along a word has the key `node * len(words) + word`.
    """
    number = {word: index for index, word in enumerate(words)}
    children: dict[int, int] = {}
    ends = {}
    for phrase, entity in phrases.items():
        node = number[phrase[0]]
        for word in phrase[1:]:
            node = children.setdefault(node * len(words) + number[word], len(words) + len(children))
        ends[node] = entity
    entity_of = np.full(len(words) + len(children), -1, np.int32)
    entity_of[list(ends)] = list(ends.values())
    keys, targets = np.array(sorted(children.items()), np.int64).reshape(-1, 2).T.copy()
    has_children = np.isin(np.arange(len(entity_of)), keys // max(len(words), 1))
    following = np.append(tokens, np.int32(-1))
    following[offsets] = -1  # A phrase never runs on into the next document.

    starts = np.flatnonzero(tokens >= 0)
    nodes = tokens[starts]
    matches: list[tuple[np.ndarray, np.ndarray]] = []
    while len(starts):
        complete = np.flatnonzero(entity_of[nodes] >= 0)
        matches.append((starts[complete], entity_of[nodes[complete]]))
        alive = np.flatnonzero(has_children[nodes])
        alive = alive[following[starts[alive] + len(matches)] >= 0]
        wanted = (
            nodes[alive].astype(np.int64) * len(words) + following[starts[alive] + len(matches)]
        )
        edges = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = keys[edges] == wanted
        starts, nodes = starts[alive[found]], targets[edges[found]]
    return matches


def _without_overlaps(starts: np.ndarray, length: int) -> np.ndarray:
    """Which of these sorted spans of one length are taken, going from left to right."""
    taken = np.ones(len(starts), bool)
    end = 0
    for index in np.flatnonzero(np.diff(starts) < length):
        if taken[index]:
            end = starts[index] + length
        taken[index + 1] = starts[index + 1] >= end
    return taken
