"""Extending a graph with the dependencies between entities that a corpus mentions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from topyro.corpus import ENGLISH_STOP_WORDS, Aliases
from topyro.corpus.tokens import fold
from topyro.kg.graph import Graph, Triple
from topyro.kg.linking import aliases_for, nothing_linked
from topyro.kg.parsing import Parse

PREFIX = "dep:"  # keeps dependency types apart from the graph's own relations


@dataclass(frozen=True)
class Extension:
    """An extended graph, and the counts behind it.

    Attributes:
        graph: the original triples, then the new ones.
        dependencies: how often each dependency between two entities occurred, before merging.
        n_tokens: the words and punctuation marks that were read.
        n_linked_tokens: those that are part of a mention.
    """

    graph: Graph
    dependencies: Counter[Triple]
    n_tokens: int
    n_linked_tokens: int


def extend(graph: Graph, parses: Iterable[Parse], aliases: Any = None) -> Extension:
    """Add (governor, "dep:TYPE", dependent) for each dependency whose two ends are entities.

    No entity is added, repeats merge, and a dependency of an entity on itself is left out.
    `aliases` is as in `aliases_for`.
    """
    found = aliases_for(graph.entities, aliases)
    index = phrase_index(found)
    dependencies: Counter[Triple] = Counter()
    n_tokens = n_linked = 0
    for words in parses:
        entities = link_words(words, index)
        dependencies.update(dependency_triples(words, entities))
        n_tokens += len(words)
        n_linked += len(words) - entities.count(None)
    if not n_linked:
        raise nothing_linked(found)
    return Extension(
        Graph.from_triples(chain(graph, dependencies)), dependencies, n_tokens, n_linked
    )


def dependency_triples(words: Parse, entities: list[str | None]) -> Iterator[Triple]:
    """The dependencies that join two different entities."""
    for word, dependent in zip(words, entities, strict=True):
        governor = None if word.head is None else entities[word.head]
        if governor and dependent and governor != dependent:
            yield governor, PREFIX + word.relation, dependent


Phrase = tuple[str, ...]


class PhraseIndex(NamedTuple):
    entities: dict[Phrase, str]
    beginnings: set[Phrase]


def pieces(text: str) -> Phrase:
    """Runs of letters and digits, and single marks: the same however a parser cuts "x-ray"."""
    return tuple(re.findall(r"[^\W_]+|[^\w\s]", fold(text)))


def phrase_index(aliases: Aliases) -> PhraseIndex:
    """The entity of each alias. As in `Corpus.with_mentions`, a stop word is no alias."""
    entities: dict[Phrase, str] = {}
    for entity, alias in aliases.pairs:
        if pieces(alias) and fold(alias) not in ENGLISH_STOP_WORDS:
            entities.setdefault(pieces(alias), entity)
    return PhraseIndex(entities, {phrase[:n] for phrase in entities for n in range(1, len(phrase))})


def link_words(words: Parse, index: PhraseIndex) -> list[str | None]:
    """Each word's entity: the longest alias, left to right, whose last word may be inflected."""
    forms = [pieces(word.form) for word in words]
    linked: list[str | None] = []
    while (start := len(linked)) < len(words):
        phrase: Phrase = ()
        mention: list[str | None] = [None]
        for end in range(start, len(words)):
            entity = index.entities.get(phrase + forms[end])
            if not entity and fold(words[end].form) not in ENGLISH_STOP_WORDS:
                entity = index.entities.get(phrase + pieces(words[end].lemma))
            if entity:
                mention = [entity] * (end + 1 - start)
            phrase += forms[end]
            if phrase not in index.beginnings:
                break
        linked += mention
    return linked
