"""The seven methods: a score, how its relations start, and its defaults."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topyro.kg import scores

Shape = tuple[int, int]  # rows, dimension
Table = NDArray[np.float32]


def small_vectors(rng: np.random.Generator, shape: Shape) -> Table:
    """Random vectors near the origin."""
    return 0.01 * rng.standard_normal(shape, dtype=np.float32)


def scalings(rng: np.random.Generator, shape: Shape) -> Table:
    """Random vectors with coordinates of order one, for relations that multiply."""
    return 2 * rng.standard_normal(shape, dtype=np.float32)


def hyperplanes(rng: np.random.Generator, shape: Shape) -> tuple[Table, Table]:
    """TransH's translations and normals."""
    return small_vectors(rng, shape), rng.standard_normal(shape, dtype=np.float32)


def projections(rng: np.random.Generator, shape: Shape) -> tuple[Table, Table]:
    """TransR's translations and matrices, which start as the identity."""
    return small_vectors(rng, shape), np.tile(np.eye(shape[1], dtype=np.float32), (shape[0], 1, 1))


@dataclass(frozen=True)
class Method:
    """An embedding method. Only `score` is needed: `Method(my_score)` is a complete one.

    Attributes:
        score: the plausibility of one triple, as in `topyro.kg.scores`.
        relations: makes the relations' parameters: an array, or a tuple of arrays, with a row each.
        learning_rate: Adagrad's, for the entities.
        relation_rate: Adagrad's, for the relations.
        penalty: the weight of Σ|x|³ over the parameters of each triple.
        negatives: how many candidate tails a batch shares. Just under a power of two is quicker
            than the power itself, at which the rows of the score matrix collide in the cache.
        start: a method to train first. Its entities, and its relation vectors as the first of
            this method's relation parameters, are the starting point.
        composition: "add", "multiply" or "rnn" to learn from two-step paths, as PTransE does.
    """

    score: scores.Score
    relations: Callable[[np.random.Generator, Shape], Any] = scalings
    learning_rate: float = 0.3
    relation_rate: float = 0.3
    penalty: float = 0.02
    negatives: int = 496
    start: "Method | None" = None
    composition: str | None = None


TRANSE = Method(
    scores.transe, small_vectors, learning_rate=0.2, relation_rate=0.1, penalty=0.005, negatives=240
)

METHODS = {
    "transe": TRANSE,
    "transh": replace(TRANSE, score=scores.transh, relations=hyperplanes),
    "transr": replace(
        TRANSE, score=scores.transr, relations=projections, relation_rate=0.02, start=TRANSE
    ),
    "ptranse": replace(TRANSE, composition="rnn"),
    "distmult": Method(scores.distmult, negatives=240),
    "hole": Method(scores.hole),
    "analogy": Method(scores.analogy),
}
