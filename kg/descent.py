"""The loss of a batch, and gradient steps that touch only the rows which the batch names."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from topyro.kg.batches import Batch
from topyro.kg.methods import Method
from topyro.kg.paths import RECURRENCE_RATE, Paths, path_loss
from topyro.kg.scores import PRECISION, Scalar, score_all

HEAD_WEIGHT = 0.05  # more raises TransE's MRR and lowers its Hits@10


class Tables(NamedTuple):
    """What is learned, or anything of the same structure. Every array has a row per item."""

    entities: Any
    relations: Any
    recurrence: Any = None  # PTransE's RNN matrix, as a table of one row


class State(NamedTuple):
    tables: Tables
    squares: Tables  # Adagrad's sum of mean squared gradients, for each row
    average: Tables  # of the tables at the end of each round, leaning to the later ones
    n_rounds: Array


def initial_state(tables: Tables) -> State:
    """A copy of `tables` on the device, with nothing accumulated."""
    squares = jax.tree.map(lambda table: np.zeros(len(table), table.dtype), tables)
    return jax.tree.map(jnp.array, State(tables, squares, tables, jnp.int32(0)))


def triple_loss(method: Method, n_entities: int, rows: Tables, batch: Batch) -> Scalar:
    """−Σ log softmax(true tail) over the batch, plus the penalty.

    The softmax runs over all entities, and the shared negatives estimate its normaliser. The head
    itself joins them: it is the likeliest wrong answer, and a uniform draw rarely finds it. It
    stays out for a symmetric relation, where no translation can put both ends before each other.
    """
    size = batch.heads.size
    heads, tails, negatives = jnp.split(rows.entities, [size, 2 * size])
    heads, tails = heads.reshape(*batch.heads.shape, -1), tails.reshape(*batch.heads.shape, -1)
    relations = jax.tree.map(lambda table: table[: len(heads)], rows.relations)

    pairwise = jax.vmap(jax.vmap(method.score, (0, None, 0)))
    true, itself = pairwise(heads, relations, tails), pairwise(heads, relations, heads)
    others = jax.vmap(partial(score_all, method.score), (0, 0, None))(heads, relations, negatives)
    rest = jax.nn.logsumexp(others, axis=-1) + jnp.log(n_entities / len(negatives))
    rest = jnp.where(
        batch.directed[:, None], jnp.logaddexp(rest, itself + jnp.log(HEAD_WEIGHT)), rest
    )
    losses = optax.losses.sigmoid_binary_cross_entropy(true - rest, 1.0)
    penalties = cubes(heads) + cubes(tails) + cubes(jax.tree.leaves(relations)[0])[:, None]
    return jnp.sum(batch.real * (losses + method.penalty * penalties))


def cubes(vectors: Float[Array, "... dim"]) -> Float[Array, "..."]:
    """Σ|x|³, the penalty of Lacroix et al. (2018)."""
    return jnp.sum(jnp.abs(vectors) ** 3, axis=-1)


def adagrad(
    table: Array, squares: Array, index: Int[Array, "rows"], gradient: Array, rate: float
) -> tuple[Array, Array]:
    """Adagrad with one accumulator a row, on the rows in `index` only.

    optax's optimisers pass over the whole table, so a step would cost more as the graph grows.
    """
    inner = tuple(range(1, gradient.ndim))
    squares = squares.at[index].add(jnp.mean(gradient**2, axis=inner))
    scale = jnp.expand_dims(jax.lax.rsqrt(squares[index] + 1e-9), inner)
    return table.at[index].add(-rate * scale * gradient), squares


def step(method: Method, state: State, data: tuple[Batch, Paths | None]) -> tuple[State, Scalar]:
    """Gather a batch's rows, differentiate with respect to them, and scatter the update back."""
    tables, (batch, paths) = state.tables, data

    def loss(rows: Tables) -> Scalar:
        total = triple_loss(method, len(tables.entities), rows, batch)
        if method.composition and paths is not None:
            vectors = rows.relations[len(batch.relations) :].reshape(*paths.relations.shape, -1)
            total += path_loss(method.composition, vectors, rows.recurrence[0], paths.weights)
        return total

    index = Tables(
        jnp.concatenate([batch.heads.ravel(), batch.tails.ravel(), batch.negatives]),
        batch.relations if paths is None else jnp.append(batch.relations, paths.relations),
        jnp.zeros(1, dtype=int),
    )
    rates = Tables(method.learning_rate, method.relation_rate, RECURRENCE_RATE)
    index, rates = jax.tree.broadcast(index, tables), jax.tree.broadcast(rates, tables)
    value, gradient = jax.value_and_grad(loss)(jax.tree.map(lambda t, i: t[i], tables, index))
    updated = jax.tree.map(adagrad, tables, state.squares, index, gradient, rates)
    tables, squares = jax.tree.transpose(jax.tree.structure(tables), None, updated)
    return state._replace(tables=tables, squares=squares), value


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def descend(
    method: Method, state: State, batches: Batch, paths: Paths | None
) -> tuple[State, Scalar]:
    """Take a round of steps, using up `state`. Returns the new one and a triple's mean loss."""
    with jax.default_matmul_precision(PRECISION):
        state, losses = jax.lax.scan(partial(step, method), state, (batches, paths))
    # Rare hard negatives keep the rows jittering, so their average ranks better than any one round.
    average = optax.incremental_update(state.tables, state.average, 3 / (state.n_rounds + 3))
    state = state._replace(average=average, n_rounds=state.n_rounds + 1)
    return state, losses.sum() / batches.real.sum()
