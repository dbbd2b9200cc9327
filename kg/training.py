"""The one trainer that every method shares."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np

from topyro.corpus import Vectors
from topyro.corpus.progress import progress_bar
from topyro.kg.batches import rounds
from topyro.kg.descent import Tables, descend, initial_state
from topyro.kg.graph import Graph, both_directions, require_overlap
from topyro.kg.methods import METHODS, Method, small_vectors
from topyro.kg.paths import COMPOSITIONS, draw_paths, initial_recurrence
from topyro.kg.ranking import Embedding, metrics, other_answers, tail_ranks
from topyro.kg.scores import Score
from topyro.kg.stopping import ROUNDS_A_CHECK, has_stalled, is_best

MOST_VALIDATION_TRIPLES = 2000
LARGEST_DIM = 2000


def train(
    graph: Graph,
    method: str | Method | Score = "transe",
    dim: int = 100,
    valid: Graph | None = None,
    random_state: int | None = 0,
    progress: bool = False,
    *,
    composition: str | None = None,
    max_rounds: int = 200,
) -> Embedding:
    """Embed a graph. Every triple is trained on, and every entity gets a vector.

    Args:
        method: a name in `METHODS`, a `Method`, or just a score function.
        valid: held-out triples. Training stops when their filtered MRR stalls, and returns the
            vectors that ranked them best. Without them it stops when the training loss stalls.
        composition: how PTransE joins two relations: "add", "multiply" or "rnn" (its default).
        max_rounds: a limit on rounds, each an epoch, or several epochs of a small graph.
    """
    method = resolve(method, composition)
    if not 1 <= dim <= LARGEST_DIM or max_rounds < 1:
        raise ValueError(f"dim must lie between 1 and {LARGEST_DIM}, and max_rounds be positive.")
    rng = np.random.default_rng(random_state)
    tables = initial_tables(graph, method, dim, rng)
    if method.start is not None:
        first = train(
            graph, method.start, dim, valid, random_state, progress, max_rounds=max_rounds
        )
        tables = Tables(first.entity_vectors.values, (first.relations, *tables.relations[1:]))
    validate = None if valid is None else validator(graph, valid, method.score)

    history: list[dict[str, float]] = []
    best: Tables | None = None
    with progress_bar("Embedding", None, progress) as advance:
        for current, loss in islice(descent(graph, method, tables, rng), max_rounds):
            record = {"loss": loss}
            if validate and (len(history) + 1) % ROUNDS_A_CHECK == 0:
                record |= validate(current)
            history.append(record)
            advance(f"loss {loss:.3f}")
            if is_best(history):
                best = jax.tree.map(jnp.copy, current)
            if has_stalled(history):
                break
    tables = jax.tree.map(np.array, best or current)
    vectors = Vectors(graph.entities, tables.entities)
    return Embedding(
        graph, method.score, vectors, tables.relations, tuple(history), jax.default_backend()
    )


def resolve(method: str | Method | Score, composition: str | None) -> Method:
    """The method that a name or a bare score function stands for."""
    if isinstance(method, str):
        if method.lower() not in METHODS:
            raise ValueError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        method = METHODS[method.lower()]
    elif not isinstance(method, Method):
        method = Method(method)
    if composition is None:
        return method
    if method.composition is None:
        raise ValueError("A composition applies to the method ptranse only.")
    if composition.lower() not in COMPOSITIONS:
        choices = ", ".join(COMPOSITIONS)
        raise ValueError(f"There is no composition {composition!r}. Choose from {choices}.")
    return replace(method, composition=composition.lower())


def initial_tables(graph: Graph, method: Method, dim: int, rng: np.random.Generator) -> Tables:
    """Random parameters for the entities, and for the relations and their inverses."""
    return Tables(
        small_vectors(rng, (len(graph.entities), dim)),
        method.relations(rng, (2 * len(graph.relations), dim)),
        initial_recurrence(dim) if method.composition else None,
    )


def descent(
    graph: Graph, method: Method, tables: Tables, rng: np.random.Generator
) -> Iterator[tuple[Tables, float]]:
    """Yield the averaged tables and the mean loss of each round. The next uses the tables up."""
    n_relations = 2 * len(graph.relations)
    triples = both_directions(graph.triples, len(graph.relations))
    kinds, weights = np.empty((0, 3), dtype=np.int32), np.empty(0)
    if method.composition:
        from topyro.kg.allocation import path_weights  # spares the other methods Numba's import

        kinds, weights = path_weights(triples, n_relations, rng)
    state = initial_state(tables)
    for batches in rounds(triples, len(graph.entities), method.negatives, rng):
        sizes = batches.real.sum(axis=(1, 2))
        paths = draw_paths(kinds, weights, n_relations, sizes, rng) if len(kinds) else None
        state, loss = descend(method, state, batches, paths)
        if not math.isfinite(loss):
            raise ValueError(
                "The loss is not finite. Check the score, or lower the learning rates."
            )
        yield state.average, float(loss)


def validator(graph: Graph, valid: Graph, score: Score) -> Callable[[Tables], dict[str, float]]:
    """A function from tables to the filtered metrics of a fixed sample of `valid`."""
    require_overlap(graph, valid, "validation")
    triples, n_relations = graph.encode(valid)[0], len(graph.relations)
    sample = triples[:: math.ceil(len(triples) / MOST_VALIDATION_TRIPLES)]
    queries = both_directions(sample, n_relations)
    true = both_directions(np.concatenate([graph.triples, triples]), n_relations)
    answers = other_answers(queries, true)

    def validate(tables: Tables) -> dict[str, float]:
        return metrics(tail_ranks(score, tables.entities, tables.relations, queries, answers))

    return validate
