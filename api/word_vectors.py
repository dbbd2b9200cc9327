"""Word vectors for a fit, on the scale that the topic embeddings' ball presumes."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from topyro import limits
from topyro.corpus import Corpus, word_vectors
from topyro.inference.assemble import Spec
from topyro.models.design import unigram_of
from topyro.state import State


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
