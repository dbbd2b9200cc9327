"""Filtered ranks of true heads and tails, and the metrics made from them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from topyro.corpus import Vectors
from topyro.kg.batches import PADDING, chunk_rows, chunk_size
from topyro.kg.graph import Graph, both_directions, require_overlap
from topyro.kg.scores import Score, score_all

MOST_SCORES_AT_ONCE = 2**23
LARGEST_BLOCK = 128


@dataclass(frozen=True)
class Embedding:
    """A trained graph.

    Attributes:
        graph: the training triples.
        score: the method's score function.
        entity_vectors: a labelled vector for each of `graph.entities`.
        relations: the parameters of `graph.relations`, then those of their inverses.
        history: a record for each round of training.
    """

    graph: Graph
    score: Score
    entity_vectors: Vectors
    relations: Any
    history: tuple[dict[str, float], ...] = ()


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
        for row, scores in zip(rows[rows != PADDING], np.asarray(block), strict=False):
            target, removed = scores[queries[row, 2]], scores[answers[row]]
            # Counting from below sends a NaN score to the bottom, not to the top.
            below = np.count_nonzero(scores < target) - np.count_nonzero(removed < target)
            tied = np.count_nonzero(scores == target) - np.count_nonzero(removed == target)
            ranks[row] = 1 + len(scores) - len(removed) - below - tied / 2
    return ranks


@partial(jax.jit, static_argnums=0)
def block_scores(
    score: Score, entities: Array, relations: Any, heads: Array, relation: int
) -> Array:
    """The scores of every entity as the tail of each of `heads`."""
    parameters = jax.tree.map(lambda table: table[relation], relations)
    return score_all(score, entities[heads], parameters, entities)
