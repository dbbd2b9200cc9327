"""KGE-LDA's mentions for a corpus on disk, of which a sample has been linked."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus import Shards, Vectors
from topyro.corpus.mapped import Spill
from topyro.corpus.shards import with_stream
from topyro.entities import linking_notes
from topyro.estimators import with_entity_vectors
from topyro.models.design import pointing
from topyro.state import Prepared


def link_shards(
    prepared: Prepared, shards: Shards, sampled: np.ndarray
) -> tuple[Prepared, Callable[[int], Any]]:
    """`prepared` for the entities of all the shards, and each shard's mentions by its number."""
    linker, spill = prepared.linker, Spill(shards.folder)
    if linker is None:
        return prepared, lambda number: None
    aliases, has_vectors = linker.aliases, prepared.spec.entity_vectors is not None
    own: Any = shards.shard(0, texts=False).mentions
    names = dict(zip(own.entities, own.names, strict=True)) if aliases is None else {}
    candidates = tuple(names) if aliases is None else aliases.entities
    if has_vectors:
        candidates = tuple(compress(candidates, linker.vectors.lookup(candidates)[1]))

    notes, mentioned = Counter[str](), np.zeros(len(candidates), bool)
    for number, shard in enumerate(shards):
        found: Any = (
            shard if aliases is None else with_stream(shard).with_mentions(aliases)
        ).mentions
        usable = found.aligned(candidates)
        notes.update(linking_notes(found, usable))
        if prepared.spec.variant == "b":
            lost = usable.counts.sum() - pointing(usable.counts, shard.counts).sum()
            notes["mentions_without_words"] += int(lost)
        mentioned[usable.counts.indices] = True
        for part in ("data", "indices", "indptr"):
            spill.put(part, number, getattr(usable.counts, part))
    entities, column = tuple(compress(candidates, mentioned)), np.cumsum(mentioned) - 1

    def mentions(number: int) -> sparse.csr_array:
        data, indices, indptr = (spill.get(part, number) for part in ("data", "indices", "indptr"))
        return sparse.csr_array((data, column[indices], indptr), (len(indptr) - 1, len(entities)))

    if not has_vectors:
        linker = replace(
            linker, vectors=Vectors(entities, np.zeros((len(entities), 0), np.float32))
        )
    of_sample = [mentions(n)[sampled[at] - first] for n, first, at in shards.locate(sampled)]
    return Prepared(
        with_entity_vectors(prepared.spec, linker.vectors.lookup(entities)[0]),
        replace(prepared.data, mentions=sparse.vstack(of_sample, "csr")),
        prepared.notes | notes | {"entities": len(entities)},
        linker,
        entities,
        tuple(map(names.__getitem__ if aliases is None else aliases.name_of, entities)),
    ), mentions
