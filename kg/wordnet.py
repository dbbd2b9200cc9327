"""Aliases for entities that are WordNet 3.0 synsets, by lemma and sense."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from topyro.corpus import Aliases
from topyro.corpus.extras import require

SYNSET_NAME = re.compile(r"(?P<lemma>.+)\.(?P<part>[nvasr])\.(?P<sense>\d\d)")
WN18_NAME = re.compile(r"__(?P<lemma>.+)_(?P<part>NN|VB|JJ|RB)_(?P<sense>\d+)")
OFFSET = re.compile(r"(?P<before>[nvasr]?)(?P<offset>\d{1,8})(?:-(?P<after>[nvasr]))?")

PARTS = "nvar"  # noun, verb, adjective, adverb: also the order of preference
PART_OF = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r", "s": "a"} | {part: part for part in PARTS}

Synset = tuple[str, int]  # part of speech, offset


class Sense(NamedTuple):
    """One meaning of a lemma, and how often WordNet's tagged texts use it."""

    lemma: str
    part: str
    number: int
    offset: int
    uses: int

    def preference(self) -> tuple[int, int, int]:
        return -self.uses, self.number, PARTS.index(self.part)


def wordnet_aliases(entity_ids: Sequence[str], words: Iterable[str] = ()) -> Aliases:
    """Give each lemma, and each inflected form in `words`, to its most used sense in the graph."""
    wordnet = load_wordnet()
    senses = read_senses(wordnet)
    owners = synset_owners(entity_ids, senses, wordnet)
    usable = [s for s in senses if (s.part, s.offset) in owners and is_word(s.lemma)]
    best: dict[tuple[str, str], Sense] = {}
    for sense in sorted(usable, key=Sense.preference):
        best.setdefault((sense.lemma, sense.part), sense)

    readings = [(sense, sense.lemma) for sense in best.values()]
    for word in words:
        lemmas = [(wordnet.morphy(word.lower(), part), part) for part in PARTS]
        readings += [(best[lemma], word.lower()) for lemma in lemmas if lemma in best]
    # A lemma comes before its inflections, since an entity is shown under its first alias.
    readings.sort(key=lambda reading: reading[0].preference())
    return Aliases.from_pairs((owners[s.part, s.offset], alias) for s, alias in readings)


def is_word(name: str) -> bool:
    """False for numbers and lone letters, which in running text are rarely the entity."""
    return any(map(str.isalpha, name)) and not (len(name) == 1 and name.isascii())


def load_wordnet() -> Any:
    wordnet = require("nltk.corpus", "wordnet", "Linking through WordNet").wordnet
    try:
        wordnet.ensure_loaded()
    except LookupError:
        raise FileNotFoundError(
            "NLTK has no copy of WordNet. Get it with: python -m nltk.downloader wordnet"
        ) from None
    return wordnet


def read_senses(wordnet: Any) -> list[Sense]:
    """Every sense, from WordNet's sense index: far quicker than building NLTK's synsets."""
    with wordnet.open("index.sense") as file:
        found = re.findall(r"^(\S+)%(\d)\S+ (\d+) (\d+) (\d+)", file.read(), re.MULTILINE)
    return [
        Sense(lemma, "nvara"[int(part) - 1], int(number), int(offset), int(uses))
        for lemma, part, offset, number, uses in found
    ]


def synset_owners(
    entity_ids: Sequence[str], senses: list[Sense], wordnet: Any
) -> dict[Synset, str]:
    """The entity that stands for each synset. A bare offset stands for all synsets that have it."""
    from nltk.corpus.reader.wordnet import WordNetError

    existing = {(sense.part, sense.offset) for sense in senses}
    offsets = {(sense.lemma, sense.part, sense.number): sense.offset for sense in senses}

    def synsets(entity: str) -> list[Synset]:
        if match := OFFSET.fullmatch(entity):
            parts = PART_OF.get(match["before"] or match["after"], PARTS)
            return [(part, int(match["offset"])) for part in parts]
        if match := WN18_NAME.fullmatch(entity):
            part = PART_OF[match["part"]]
            return [(part, offsets.get((match["lemma"].lower(), part, int(match["sense"])), -1))]
        if match := SYNSET_NAME.fullmatch(entity):
            with suppress(WordNetError):
                return [(PART_OF[match["part"]], wordnet.synset(entity).offset())]
        return []

    owners = {s: entity for entity in entity_ids for s in synsets(entity) if s in existing}
    known = set(owners.values())
    if unknown := [entity for entity in entity_ids if entity not in known]:
        problem = (
            f"{len(unknown):,} of {len(entity_ids):,} entities, such as {unknown[0]!r}, are no "
            "synsets of WordNet 3.0 (written as 02084071, n02084071, dog.n.01 or __dog_NN_1)."
        )
        # A few row numbers, or offsets of another version, would match by chance.
        if len(unknown) > len(known):
            raise ValueError(f"{problem} Give --aliases a table with the columns entity and alias.")
        warnings.warn(f"{problem} They are not linked.", stacklevel=2)
    return owners
