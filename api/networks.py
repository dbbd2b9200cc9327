"""CeTe's inputs: word vectors on the scale that its ball presumes, and links of new documents."""

import warnings
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from topyro import limits
from topyro.corpus import Corpus, read_links, word_vectors
from topyro.corpus.links import adjacency
from topyro.inference.assemble import Spec
from topyro.inference.fold_in import Neighbours
from topyro.models.design import unigram_of
from topyro.state import State, fingerprints


def with_word_vectors(
    model: Any, spec: Spec, corpus: Corpus, rng: np.random.Generator, earlier: State | None
) -> tuple[Spec, dict[str, Any]]:
    """`spec` with the vectors that `model` asks for, or with an `earlier` fit's, and notes."""
    limits.check_count("dim", model.dim)
    unigram = unigram_of(corpus.counts.sum(axis=0))
    if earlier is not None:
        return replace(spec, word_vectors=earlier.spec.word_vectors, unigram=unigram), {}
    vectors, notes = whitened_vectors(corpus, model.word_vectors, model.dim, unigram, rng)
    return replace(spec, word_vectors=vectors, unigram=unigram), notes


def whitened_vectors(
    corpus: Corpus, source: Any, dim: int, unigram: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, Any]]:
    """Word vectors with mean 0 and covariance I under the unigram weights.

    Whatever their source, one radius then suits the topic embeddings, and a gradient step from
    the origin is already Newton's.
    """
    vectors, notes = word_vectors(corpus, source, dim, int(rng.integers(2**31)))
    with threadpool_limits(1):  # so that rounding does not depend on the number of cores
        centred = vectors - unigram @ vectors
        variances, axes = np.linalg.eigh((centred.T * unigram) @ centred)
        kept = variances > max(1e-9 * variances[-1], 1e-20)
        if not kept.any():
            return np.zeros((len(vectors), 1), np.float32), notes
        return (centred @ (axes[:, kept] / np.sqrt(variances[kept]))).astype(np.float32), notes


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
    return notes | used | {"neighbours": Neighbours(neighbours, np.where(same, namesake, -1))}
