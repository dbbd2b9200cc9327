"""The links of new documents to fitted ones."""

import warnings
from itertools import compress
from typing import Any

import numpy as np

from topyro.corpus import Corpus, read_links
from topyro.corpus.links import adjacency
from topyro.inference.fold_in import Neighbours
from topyro.state import State, fingerprints


def known_neighbours(state: State, corpus: Corpus, links: Any) -> dict[str, Any]:
    """New × fitted documents that are linked, under "neighbours", with notes on the rest.

    A new document is a fitted one if it has the same id and the same words. Only links that end
    at a fitted document count, so that no document's result depends on the rest of its batch.
    """
    if links is None and corpus.links is None:
        return {}
    n_known, n_new = len(state.fitted.ids), len(corpus)
    row_of = {name: row for row, name in enumerate(state.fitted.ids)}
    namesake = np.array([row_of.get(name, -1) for name in corpus.ids])
    same = (namesake >= 0) & (state.fingerprints[namesake] == fingerprints(corpus.counts))
    # Number the fitted documents first, then those that are really new.
    node = np.where(same, namesake, n_known + np.cumsum(~same) - 1)
    pairs = node[np.empty((0, 2), int) if corpus.links is None else corpus.links]
    notes: dict[str, Any] = {}
    if links is not None:
        if clashes := list(compress(corpus.ids, (namesake >= 0) & ~same))[:5]:
            raise ValueError(
                f"Links need distinct ids, but new documents share {clashes} with other, fitted "
                "ones. Give the new documents ids of their own."
            )
        given, notes = read_links(links, [*state.fitted.ids, *compress(corpus.ids, ~same)])
        pairs = np.unique(np.sort(np.concatenate([pairs, given]), axis=1), axis=0)
    if between_new := int(np.sum(pairs.min(axis=1) >= n_known)):
        warnings.warn(
            f"{between_new:,} links join two new documents. Only links to fitted ones are used.",
            stacklevel=2,
        )
    neighbours = adjacency(pairs, n_known + n_new)[node][:, :n_known].astype(float)
    used = {"links_used": neighbours.nnz, "links_between_new_documents": between_new}
    found = Neighbours(neighbours, np.where(same, namesake, -1), state.fitted.doc_interests)
    return notes | used | {"neighbours": found}
