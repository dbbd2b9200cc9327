"""The graph trainer's time for a triple, on a million entities against WN18's forty thousand."""

import time
from itertools import islice
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import pandas as pd
import typer

from topyro import kg
from topyro.experiments.cache import cached_file
from topyro.experiments.datasets import dataset_dir
from topyro.experiments.measure import in_gigabytes, markdown, timed
from topyro.experiments.tables import QUICK_NOTE
from topyro.kg.batches import rounds
from topyro.kg.descent import descend, initial_state
from topyro.kg.graph import both_directions
from topyro.kg.training import initial_tables

LARGE = {"entities": 1_000_000, "triples": 5_000_000, "relations": 100}
TINY = {"entities": 300, "triples": 1500, "relations": 4}
DEGREE_TAIL = 1.5  # Pareto's exponent: below 2, the degrees have no finite variance
DIM = 100
SMALL_EPOCHS = 4


def large_graph(
    epochs: Annotated[int, typer.Option(min=1, help="To time on the large graph.")] = 1,
    quick: Annotated[bool, typer.Option("--quick", help="Try it on tiny graphs.")] = False,
) -> None:
    """Time and memory of the graph trainer on a million entities, against WN18."""
    small = _sampled_file(TINY, quick) if quick else dataset_dir("wn18") / "train.tsv.gz"
    large = _sampled_file(TINY if quick else LARGE, quick)
    columns = {}
    for title, path, n_epochs in (("WN18", small, SMALL_EPOCHS), ("generated", large, epochs)):
        graph, seconds = timed(kg.Graph.read, path)
        figures = {
            "entities": len(graph.entities),
            "triples": len(graph),
            "largest degree": np.bincount(graph.triples[:, ::2].ravel()).max(),
            "seconds to read": seconds,
        }
        for name in ("transe", "distmult"):
            times = _train(graph, kg.METHODS[name], n_epochs)
            figures |= {f"{name}, {what}": value for what, value in times.items()}
        columns[title] = figures | {"peak GB so far": _peak_gigabytes()}
    table = pd.DataFrame(columns).eval("ratio = generated / WN18")
    cells = table.map(lambda x: f"{x:,.0f}" if x >= 100 else f"{x:.3g}")
    print(f"Graph trainer{QUICK_NOTE if quick else ''}\n\n{markdown(cells)}")


def _train(graph: kg.Graph, method: "kg.Method", n_epochs: int) -> dict[str, float]:
    """An epoch's time includes its shuffling and averaging. Compiling belongs to the set-up."""
    began, rng = time.perf_counter(), np.random.default_rng(0)
    state = initial_state(initial_tables(graph, method, DIM, rng))
    triples = both_directions(graph.triples, len(graph.relations))
    shuffled = rounds(triples, len(graph.entities), method.negatives, rng)
    take_round = descend.lower(method, state, next(shuffled), None).compile()
    ready, n_triples = time.perf_counter(), 0
    for batches in islice(shuffled, n_epochs):
        state, _ = jax.block_until_ready(take_round(state, batches, None))
        n_triples += batches.real.sum() // 2  # each is trained in both directions
    microseconds = 1e6 * (time.perf_counter() - ready) / n_triples
    return {"seconds to set up": ready - began, "µs a triple": microseconds}


def _peak_gigabytes() -> float:
    import resource  # which Windows lacks

    return in_gigabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def sample_triples(entities: int, triples: int, relations: int) -> np.ndarray:
    """Distinct triples that name every entity. Degrees are Pareto's, and relations Zipf's."""
    rng = np.random.default_rng(0)
    weights = 1 + rng.pareto(DEGREE_TAIL, entities), 1 / np.arange(1, relations + 1)

    def drawn(weight: np.ndarray, size: int) -> np.ndarray:
        counts = rng.multinomial(size, weight / weight.sum())
        return rng.permutation(np.repeat(np.arange(len(weight)), counts))

    shape, keys, heads = (entities, relations, entities), np.empty(0, np.int64), np.arange(entities)
    while len(heads):  # repeats are drawn again
        new = heads, drawn(weights[1], len(heads)), drawn(weights[0], len(heads))
        keys = pd.unique(np.append(keys, np.ravel_multi_index(new, shape)))
        heads = drawn(weights[0], triples - len(keys))
    return np.column_stack(np.unravel_index(rng.permutation(keys), shape)).astype(np.int32)


def _sampled_file(sizes: dict[str, int], quick: bool) -> Path:
    def write(path: Path) -> None:
        entities = tuple(f"Q{number}" for number in range(sizes["entities"]))
        relations = tuple(f"P{number}" for number in range(sizes["relations"]))
        kg.Graph(entities, relations, sample_triples(**sizes)).write(path)

    return cached_file("graph", sizes, ".tsv", write, quick)
