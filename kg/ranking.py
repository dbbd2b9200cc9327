"""Filtered ranks of true heads and tails, and the metrics made from them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array
from numpy.typing import NDArray

from topyro.corpus import Vectors
from topyro.kg.batches import PADDING, chunk_rows, chunk_size
from topyro.kg.graph import Graph, both_directions, require_overlap
from topyro.kg.scores import PRECISION, Score, score_all

MOST_SCORES_AT_ONCE = 2**23
LARGEST_BLOCK = 128
TAILS_AT_ONCE = 8192
ANSWERS_AT_ONCE = 2048


@dataclass(frozen=True)
class Embedding:
    """A trained graph.

    Attributes:
        graph: the training triples.
        score: the method's score function.
        entity_vectors: a labelled vector for each of `graph.entities`.
        relations: the parameters of `graph.relations`, then those of their inverses.
        history: a record for each round of training.
        device: where it was trained, "cpu" or "gpu".
    """

    graph: Graph
    score: Score
    entity_vectors: Vectors
    relations: Any
    history: tuple[dict[str, float], ...] = ()
    device: str = "cpu"


def rank(embedding: Embedding, test: Graph, known: Graph | None = None) -> NDArray[np.float64]:
    """The filtered ranks of each test triple's tail and head, as two columns.

    Other true answers, from the training graph, `test` and `known`, do not compete. Tied entities
    share the mean of their ranks. A triple with an entity or a relation that training never saw
    has NaN.
    """
    graph = embedding.graph
    triples, seen = graph.encode(test)
    true = [graph.triples, triples] + ([] if known is None else [graph.encode(known)[0]])
    queries = both_directions(triples, len(graph.relations))
    answers = other_answers(queries, both_directions(np.concatenate(true), len(graph.relations)))
    entities = embedding.entity_vectors.values
    ranks = np.full((len(seen), 2), np.nan)
    found = tail_ranks(embedding.score, entities, embedding.relations, queries, answers)
    ranks[seen] = found.reshape(2, -1).T
    return ranks


def evaluate(embedding: Embedding, test: Graph, known: Graph | None = None) -> dict[str, float]:
    """Filtered MRR and Hits@k over both sides, with counts of what could not be ranked."""
    require_overlap(embedding.graph, test, "test")
    ranks = rank(embedding, test, known)
    ranked = ranks[~np.isnan(ranks[:, 0])]
    return {
        **metrics(ranked),
        "ranked_triples": len(ranked),
        "skipped_triples": len(ranks) - len(ranked),
        "unseen_entities": len(set(test.entities) - set(embedding.graph.entities)),
        "unseen_relations": len(set(test.relations) - set(embedding.graph.relations)),
    }


def metrics(ranks: NDArray[np.float64]) -> dict[str, float]:
    """The mean reciprocal rank, and the share of ranks within 1, 3 and 10."""
    hits = {f"hits_at_{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits}


def other_answers(queries: NDArray[np.int32], true: NDArray[np.int32]) -> list[NDArray[np.int32]]:
    """For each query, the distinct tails that are true of its head and relation."""

    def keys(triples: NDArray[np.int32]) -> NDArray[np.int64]:
        return triples[:, 0].astype(np.int64) << 32 | triples[:, 1]

    true = np.unique(true[np.isin(keys(true), keys(queries))], axis=0)
    starts = np.searchsorted(keys(true), keys(queries), side="left")
    stops = np.searchsorted(keys(true), keys(queries), side="right")
    return [true[start:stop, 2] for start, stop in zip(starts, stops, strict=True)]


def tail_ranks(
    score: Score,
    entities: Any,
    relations: Any,
    queries: NDArray[np.int32],
    answers: list[NDArray[np.int32]],
) -> NDArray[np.float64]:
    """Rank each query's tail among the entities that are not its `answers`, a block at a time."""
    entities, relations = jax.device_put((entities, relations))
    size = chunk_size(
        queries[:, 1], int(np.clip(MOST_SCORES_AT_ONCE // len(entities), 1, LARGEST_BLOCK))
    )
    ranks = np.empty(len(queries))
    for rows in chunk_rows(queries[:, 1], np.arange(len(queries)), size):
        block = block_scores(score, entities, relations, queries[rows, 0], queries[rows[0], 1])
        rows = rows[rows != PADDING]
        tails, removed = queries[rows, 2], [answers[row] for row in rows]
        for piece in _rivals_that_are_true(tails, removed, size):
            block = _struck_out(block, piece)
        below, tied = np.asarray(_tally(block, np.resize(tails, size)))[:, : len(rows)]
        # Counting from below sends a NaN score to the bottom, not to the top.
        ranks[rows] = 1 + len(entities) - np.array([*map(len, removed)]) - below - tied / 2
    return ranks


@partial(jax.jit, static_argnums=0)
def block_scores(
    score: Score, entities: Array, relations: Any, heads: Array, relation: int
) -> Array:
    """The scores of every entity as the tail of each of `heads`.

    A slice of the entities at a time, since most scores first transform all the tails they get.
    """
    vectors, parameters = entities[heads], jax.tree.map(lambda table: table[relation], relations)
    width = min(TAILS_AT_ONCE, len(entities))

    def fill(number: int, block: Array) -> Array:  # JAX moves the last slice back until it fits
        tails = lax.dynamic_slice_in_dim(entities, number * width, width)
        scores = score_all(score, vectors, parameters, tails)
        return lax.dynamic_update_slice_in_dim(block, scores, number * width, axis=1)

    with jax.default_matmul_precision(PRECISION):
        kind = jax.eval_shape(partial(score_all, score), vectors, parameters, vectors).dtype
        empty = jnp.empty((len(heads), len(entities)), kind)
        return lax.fori_loop(0, -(-len(entities) // width), fill, empty)


def _rivals_that_are_true(
    tails: NDArray[np.int32], answers: list[NDArray[np.int32]], size: int
) -> NDArray[np.intp]:
    """(Row, entity) for each answer but the row's own tail, padded with a row past the block."""
    rows = np.repeat(np.arange(len(tails)), [*map(len, answers)])
    pairs = np.column_stack([rows, np.concatenate(answers)])
    pairs = pairs[pairs[:, 1] != tails[rows]]
    padded = np.pad(pairs, [(0, -len(pairs) % ANSWERS_AT_ONCE), (0, 0)], constant_values=size)
    return padded.reshape(-1, ANSWERS_AT_ONCE, 2)


@partial(jax.jit, donate_argnums=0)
def _struck_out(block: Array, pairs: Array) -> Array:
    return block.at[pairs[:, 0], pairs[:, 1]].set(jnp.nan, mode="drop")


@jax.jit
def _tally(block: Array, tails: Array) -> Array:
    """How many other scores of each row lie below that of its tail, and how many equal it."""
    target = jnp.take_along_axis(block, tails[:, None], axis=1)
    hits = jnp.int32(block < target), jnp.int32(block == target)
    # Two separate sums would take twenty times as long on a CPU.
    below, equal = lax.reduce(hits, (np.int32(0),) * 2, partial(jax.tree.map, jnp.add), (1,))
    return jnp.stack([below, jnp.maximum(equal - 1, 0)])
