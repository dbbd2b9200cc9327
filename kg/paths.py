"""PTransE (Lin et al., 2015): a relation should resemble the two-step paths that join its pairs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from numpy.typing import NDArray

from topyro.kg.scores import Matrix, Scalar, Vector, squared_distance

PATHS_A_STEP = 64
MARGIN = 1.0
RECURRENCE_RATE = 0.01

COMPOSITIONS: dict[str, Callable[[Vector, Vector, Matrix], Vector]] = {
    "add": lambda first, second, recurrence: first + second,
    "multiply": lambda first, second, recurrence: first * second,
    "rnn": lambda first, second, recurrence: jnp.tanh(jnp.append(first, second) @ recurrence),
}


class Paths(NamedTuple):
    """The paths of one step. A round stacks its steps along a leading axis."""

    relations: NDArray[np.int32]  # paths × (first step, second step, the pair's relation, a rival)
    weights: NDArray[np.float32]  # paths


def draw_paths(
    kinds: NDArray[np.int32],
    weights: NDArray[np.float64],
    n_relations: int,
    triples_a_step: NDArray[np.intp],
    rng: np.random.Generator,
) -> Paths:
    """Draw from what `path_weights` returns, so that each step estimates its triples' path loss."""
    shape = (len(triples_a_step), PATHS_A_STEP)
    drawn = kinds[rng.choice(len(kinds), shape, p=weights / weights.sum())]
    rivals = (drawn[..., 2] + rng.integers(1, n_relations, shape, dtype=np.int32)) % n_relations
    each = weights.sum() * triples_a_step / PATHS_A_STEP
    return Paths(
        np.dstack([drawn, rivals]), np.broadcast_to(each[:, None], shape).astype(np.float32)
    )


def initial_recurrence(dim: int) -> NDArray[np.float32]:
    """The RNN's matrix, as a table of one row. It starts by adding the two steps."""
    return np.tile(np.eye(dim, dtype=np.float32), (1, 2, 1))


def path_loss(
    composition: str,
    vectors: Float[Array, "paths 4 dim"],
    recurrence: Matrix,
    weights: ArrayLike,
) -> Scalar:
    """Σ weight · max(0, γ + ‖p − r‖² − ‖p − r′‖²) for a path p, its relation r and a rival r′."""

    def hinge(first: Vector, second: Vector, relation: Vector, rival: Vector) -> Scalar:
        path = COMPOSITIONS[composition](first, second, recurrence)
        return jax.nn.relu(
            MARGIN + squared_distance(path, relation) - squared_distance(path, rival)
        )

    return jnp.dot(weights, jax.vmap(hinge)(*vectors.swapaxes(0, 1)))
