"""Deciding which words of a text stand for which entities of a graph."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

from topyro.corpus import Aliases, Corpus
from topyro.kg.wordnet import PART_OF, PARTS, SYNSET_NAME, WN18_NAME, is_word, wordnet_aliases

WHAT_TO_SUPPLY = (
    "Give --aliases a table with the columns entity and alias that lists the words for each "
    "entity, or use --aliases wordnet if the entities are WordNet synsets."
)

_URI = re.compile(r"(?:\w+://|/).*?([^/#]+)/?|[a-z]+:([^\s/]+)")
_QUALIFIER = re.compile(r"[ _]\([^()]*\)$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")


def aliases_for(
    entity_ids: Iterable[str], aliases: Any = None, words: Iterable[str] | None = None
) -> Aliases:
    """The aliases under which to look for these entities in text.

    Args:
        entity_ids: the entities of a graph, or the labels of their vectors.
        aliases: None to use the entities' own names; an `Aliases`, or the path of a table with the
            columns entity and alias; or "wordnet" to link synsets by lemma and sense.
        words: the corpus's vocabulary, whose inflected forms "wordnet" then links too.
    """
    entities = list(entity_ids)
    if aliases is None:
        found = name_aliases(entities)
        if not found:
            raise ValueError(
                f"Entities such as {_examples(entities)} have no names to look for in text. "
                + WHAT_TO_SUPPLY
            )
        return found
    if isinstance(aliases, str) and aliases.lower() == "wordnet":
        return wordnet_aliases(entities, () if words is None else words)
    table = aliases if isinstance(aliases, Aliases) else Aliases.read(aliases)
    if not (found := table.restricted(entities)):
        raise ValueError(
            f"The alias table names none of the entities: it has {_examples(table.entities)}, and "
            f"the graph has {_examples(entities)}. Its columns are entity, then alias. Check "
            "letter case and leading zeros."
        )
    return found


def link_entities(corpus: Corpus, entity_ids: Iterable[str], aliases: Any = None) -> Corpus:
    """The corpus with its mentions of these entities. `aliases` is as in `aliases_for`."""
    found = aliases_for(entity_ids, aliases, corpus.vocabulary)
    linked = corpus.with_mentions(found)
    if not (linked.mentions and linked.mentions.n_linked_tokens):
        raise nothing_linked(found)
    return linked


def nothing_linked(aliases: Aliases) -> ValueError:
    """The error for documents in which no alias occurs."""
    tried = _examples([alias for _, alias in aliases.pairs[:3]])
    return ValueError(
        f"No entity is mentioned in the documents under names such as {tried}. {WHAT_TO_SUPPLY}"
    )


def name_aliases(entity_ids: Sequence[str]) -> Aliases:
    """Aliases read off the ids. Of entities that share one, the plainest or first sense gets it."""
    ranked = [(rank, entity, name) for entity in entity_ids for rank, name in names_in(entity)]
    ranked.sort(key=lambda row: row[0])
    return Aliases.from_pairs((entity, name) for _, entity, name in ranked if is_word(name))


def names_in(entity: str) -> list[tuple[tuple[int, int], str]]:
    """The names that an id spells out, each after its rank among rival entities."""
    name = entity.removeprefix("<").removesuffix(">")
    if match := _URI.fullmatch(name):
        name = unquote(match[1] or match[2])
    if match := SYNSET_NAME.fullmatch(name) or WN18_NAME.fullmatch(name):
        rank = int(match["sense"]), PARTS.index(PART_OF[match["part"]])
        return [(rank, match["lemma"].replace("_", " "))]
    name = name.replace("_", " ").strip()
    bare = _QUALIFIER.sub("", name)
    return [((0, 0), name), ((0, 1), bare), ((0, 2), _CAMEL_HUMP.sub(" ", bare))]


def _examples(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:3])) or "nothing"
