"""What the KGE-LDA study's fits read: 20 Newsgroups with its mentions, and WN18's vectors."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from topyro import kg
from topyro.corpus import Corpus, Vectors
from topyro.experiments.cache import cached_file
from topyro.experiments.datasets import Dataset, dataset_dir, load, use_wordnet
from topyro.kg.parsing import Word

STAND_IN = {"classes": 4, "words": 15, "documents": 160, "length": 30}


@cache
def linked_documents(quick: bool) -> Dataset:
    """The documents with their mentions, found through WordNet's lemmas and senses.

    Only the 8,819 entities that KGE-LDA's authors linked count, as in the study.
    """
    if quick:
        data = _stand_in_documents()
        return replace(data, corpus=kg.link_entities(data.corpus, data.corpus.vocabulary))
    use_wordnet()
    data, theirs = load("20ng"), Vectors.read(dataset_dir("wn18") / "transe-50.txt.gz").labels
    aliases = kg.aliases_for(_wn18("train").entities, "wordnet", data.corpus.vocabulary)
    return replace(data, corpus=data.corpus.with_mentions(aliases.restricted(theirs)))


@cache
def entity_vectors(method: str, dim: int, extended: bool, quick: bool) -> Vectors:
    """The vectors of the entities that the documents mention."""
    mentions = linked_documents(quick).corpus.mentions
    assert mentions is not None
    return Vectors.read(vector_file(method, dim, extended, quick), only=mentions.entities)


def vector_file(method: str, dim: int, extended: bool, quick: bool) -> Path:
    """What `topyro kg train --valid … --seed 0` writes. As in the study, it is trained once."""

    def train(path: Path) -> None:
        graph = kg.Graph.read(extended_graph(quick)) if extended else _graph(quick)
        if quick:
            embedding = kg.train(graph, method, dim, random_state=0, max_rounds=1)
        else:
            embedding = kg.train(graph, method, dim, _wn18("valid"), random_state=0)
        embedding.entity_vectors.write(path)

    settings = {"method": method, "dim": dim, "extended": extended, "seed": 0}
    return cached_file("wn18-vectors", settings, ".txt", train, quick)


def extended_graph(quick: bool) -> Path:
    """What `topyro kg extend --aliases wordnet` writes for WN18 and all of 20 Newsgroups."""
    settings = {"documents": "20ng", "aliases": "wordnet", "parser": "en_core_web_sm"}

    def extend(path: Path) -> None:
        texts = linked_documents(quick).corpus.texts
        assert texts is not None
        if quick:
            extension = kg.extend(_graph(quick), map(_stand_in_parse, texts))
        else:
            parses = kg.parse_texts(texts, settings["parser"], None, progress=True)
            extension = kg.extend(_graph(quick), parses, settings["aliases"])
        extension.graph.write(path)

    return cached_file("wn18-extended", settings, ".tsv.gz", extend, quick)


def _graph(quick: bool) -> kg.Graph:
    if not quick:
        return _wn18("train")
    return kg.Graph.from_triples((w, "kind of", own[0]) for own in _stand_in_words() for w in own)


def _wn18(split: str) -> kg.Graph:
    return kg.Graph.read(dataset_dir("wn18") / f"{split}.tsv.gz")


def _stand_in_words() -> list[list[str]]:
    return [[f"c{c}w{w}" for w in range(STAND_IN["words"])] for c in range(STAND_IN["classes"])]


def _stand_in_documents() -> Dataset:
    """Each document draws half of its words from its class, and half from any class."""
    rng, words = np.random.default_rng(0), np.array(_stand_in_words())
    rows = np.arange(STAND_IN["documents"])
    labels, shape = rows % len(words), (len(rows), STAND_IN["length"] // 2)
    own = words[labels[:, None], rng.integers(words.shape[1], size=shape)]
    texts = map(" ".join, np.hstack([own, rng.choice(words.ravel(), shape)]))
    return Dataset(Corpus.from_texts(texts), labels.astype(str), rows < 0.6 * len(rows))


def _stand_in_parse(text: str) -> list[Word]:
    """The second word depends on the first."""
    first, second = text.split()[:2]
    return [Word(first, first, None, "root"), Word(second, second, 0, "compound")]
