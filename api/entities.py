"""KGE-LDA's inputs: from a graph or vectors, and aliases, to each document's mentions."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from topyro import kg
from topyro.corpus import Aliases, Corpus, Mentions, Vectors
from topyro.state import Linker, State

Linked = tuple[Linker, Mentions, dict[str, Any]]


def link_for_fit(
    model: Any, corpus: Corpus, rng: np.random.Generator, earlier: State | None
) -> Linked:
    """The linker for new text, the corpus's mentions, and counts of both."""
    if earlier is not None and earlier.linker is not None:
        linker = earlier.linker
        corpus = corpus if linker.aliases is None else corpus.with_mentions(linker.aliases)
        if corpus.mentions is None:
            raise ValueError("warm_start needs the Corpus with the mentions that were fitted.")
        mentions = corpus.mentions.aligned(earlier.fitted.entity_ids or ())
        return linker, mentions, linking_notes(corpus.mentions, mentions)

    graph = _graph(model.graph)
    wants_vectors = hasattr(model, "entity_vectors")
    vectors = _given_vectors(model.entity_vectors, graph) if wants_vectors else None
    known = vectors.labels if vectors is not None else None if graph is None else graph.entities
    aliases = _aliases(model.aliases, known, corpus)
    if aliases is not None:
        corpus = kg.link_entities(corpus, aliases.entities, aliases)
    found = corpus.mentions
    assert found is not None
    if wants_vectors and vectors is None:  # only now, so that a failure to link costs no training
        assert graph is not None
        seed = int(rng.integers(2**31))
        embedding = kg.train(graph, model.method, model.dim, None, seed, model.progress)
        vectors = embedding.entity_vectors

    if vectors is None:
        vectors = Vectors(found.entities, np.zeros((len(found.entities), 0), np.float32))
    else:
        labels = vectors.labels if aliases is None else aliases.entities
        vectors = Vectors(tuple(labels), vectors.lookup(labels)[0])
    usable = vectors.lookup(found.entities)[1] & (found.counts.sum(axis=0) > 0)
    if not usable.any():
        raise ValueError(
            "The corpus mentions no entity that has a vector. Check the entities' ids."
        )
    mentions = found.aligned([found.entities[column] for column in np.flatnonzero(usable)])
    if not wants_vectors:
        vectors = Vectors(mentions.entities, vectors.values[usable])
    return Linker(aliases, vectors), mentions, linking_notes(found, mentions)


def centred(linked: Linked) -> Linked:
    """Vectors around the mean mention, or every topic would point at the common entities.

    The origin counts as one more mention, so that a lone entity keeps its direction.
    """
    linker, mentions, notes = linked
    totals, vectors = mentions.counts.sum(axis=0, dtype=float), linker.vectors
    centre = totals @ vectors.lookup(mentions.entities)[0] / (totals.sum() + 1)
    moved = Vectors(vectors.labels, (vectors.values - centre).astype(np.float32))
    return Linker(linker.aliases, moved), mentions, notes


def _graph(source: Any) -> kg.Graph | None:
    if source is None or isinstance(source, kg.Graph):
        return source
    return kg.Graph.read(source) if _is_table(source) else kg.Graph.from_triples(source)


def _is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def _given_vectors(source: Any, graph: kg.Graph | None) -> Vectors | None:
    """The user's vectors, without any of length zero, which have no direction."""
    if (source is None) == (graph is None):
        raise ValueError(
            "This model needs either a graph (--graph) or entity vectors (--entity-vectors)"
            + (". With aliases alone, use ci-lda or corr-lda." if graph is None else ", not both.")
        )
    if source is None:
        return None
    if not isinstance(source, Vectors | str | os.PathLike):
        raise ValueError("entity_vectors must be a path, or Vectors(entity ids, values).")
    vectors = source if isinstance(source, Vectors) else Vectors.read(source)
    if vectors.values.shape[1] < 2:
        raise ValueError("Entity vectors need at least two dimensions to have a direction.")
    kept = np.flatnonzero(vectors.values.any(axis=1))
    return Vectors(tuple(vectors.labels[row] for row in kept), vectors.values[kept])


def _aliases(source: Any, entities: Any, corpus: Corpus) -> Aliases | None:
    """None means that the corpus's own mentions serve."""
    if source is None and corpus.mentions is not None:
        return None
    if isinstance(source, Mapping):
        raise ValueError("Give aliases as a list of (entity, alias) pairs, not as a dictionary.")
    if not (source is None or isinstance(source, Aliases) or _is_table(source)):
        source = Aliases.from_pairs(source)
    if entities is not None:
        return kg.aliases_for(entities, source, corpus.vocabulary)
    if source is None:
        raise ValueError(
            "This model needs entities: give aliases, a graph, or a Corpus with mentions."
        )
    if isinstance(source, str) and source.lower() == "wordnet":
        raise ValueError("Aliases from WordNet need a graph of its synsets (--graph).")
    return source if isinstance(source, Aliases) else Aliases.read(source)


def linking_notes(found: Mentions, used: Mentions) -> dict[str, Any]:
    return {
        "entities": len(used.entities),
        "mentions": int(used.counts.sum()),
        "linked_tokens": found.n_linked_tokens,
        "tokens_before_filters": found.n_tokens,
        "mentions_without_vectors": int(found.counts.sum() - used.counts.sum()),
    }
