"""Link prediction with the seven embeddings, and a race against PyKEEN."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from topyro import kg
from topyro.corpus.extras import require
from topyro.experiments.datasets import dataset_dir

# Called after each epoch with the entity and relation vectors; true means stop.
Watcher = Callable[[Any, Any], bool]

TARGETS = (0.85, 0.9, 0.92)


def main(
    dataset: Annotated[str, typer.Option(help="wn18, wn18rr or umls.")] = "wn18",
    method: Annotated[list[str] | None, typer.Option(show_default="all seven")] = None,
    dim: int = 100,
    seed: int = 0,
    vectors: Annotated[Path | None, typer.Option(help="A folder for METHOD.txt.")] = None,
    pykeen: Annotated[bool, typer.Option(help="Race PyKEEN instead.")] = False,
    limit: Annotated[float, typer.Option(help="Seconds of training for each racer.")] = 35,
) -> None:
    """Filtered link prediction on the whole test set, with each method's defaults."""
    folder = dataset_dir(dataset)
    graph, valid, test = (kg.Graph.read(folder / f"{s}.tsv.gz") for s in ("train", "valid", "test"))
    if pykeen:
        race(graph, valid, method or list(PYKEEN_SETTINGS), dim, seed, limit)
        return
    print("| Method | MRR | Hits@1 | Hits@10 | Not ranked | Rounds | Seconds |")
    print("|---|---|---|---|---|---|---|")
    for name in method or kg.METHODS:
        started = time.perf_counter()
        embedding = kg.train(graph, name, dim, valid, seed, progress=True)
        seconds = time.perf_counter() - started
        scores = kg.evaluate(embedding, test, known=valid)
        print(
            f"| {name} | {scores['mrr']:.3f} | {scores['hits_at_1']:.3f} "
            f"| {scores['hits_at_10']:.4f} | {scores['skipped_triples']} "
            f"| {len(embedding.history)} | {seconds:.1f} |",
            flush=True,
        )
        if vectors is not None:
            embedding.entity_vectors.write(vectors / f"{name}.txt")


def race(
    graph: kg.Graph, valid: kg.Graph, methods: list[str], dim: int, seed: int, limit: float
) -> None:
    """Print the seconds that each library needs to reach each validation Hits@10 in TARGETS."""
    if unknown := set(methods) - set(PYKEEN_SETTINGS):
        raise ValueError(f"PyKEEN is set up for {', '.join(PYKEEN_SETTINGS)}, not {unknown.pop()}.")
    require("pykeen.training", "pykeen", "The race")  # imports are not timed, for either library

    print(
        "| Method | Library |", " | ".join(f"Seconds to {t}" for t in TARGETS), "| Best Hits@10 |"
    )
    print("|---" * (len(TARGETS) + 3) + "|")
    for name in methods:
        racers = {
            "topyro": (run_topyro, kg.METHODS[name].score),
            "PyKEEN": (run_pykeen, PYKEEN_SCORES[name]),
        }
        for library, (run, score) in racers.items():
            curve = learning_curve(partial(run, graph, name, dim, seed), graph, valid, score, limit)
            cells = [
                next((f"{s:.1f}" for s, hits in curve if hits >= target), f"> {curve[-1][0]:.0f}")
                for target in TARGETS
            ]
            best = max(hits for _, hits in curve)
            print(f"| {name} | {library} | {' | '.join(cells)} | {best:.3f} |", flush=True)


def learning_curve(
    run: Callable[[Watcher], None], graph: kg.Graph, valid: kg.Graph, score: Any, limit: float
) -> list[tuple[float, float]]:
    """(Seconds, Hits@10) as `run` trains. One evaluator serves both libraries, off the clock."""
    from topyro.kg.descent import Tables
    from topyro.kg.training import validator

    validate = validator(graph, valid, score)
    curve: list[tuple[float, float]] = []
    started = time.perf_counter()

    def watch(entities: Any, relations: Any) -> bool:
        nonlocal started
        seconds = time.perf_counter() - started
        if not curve or seconds >= min(1.1 * curve[-1][0], limit):
            curve.append((seconds, validate(Tables(entities, relations))["hits_at_10"]))
            started = time.perf_counter() - seconds
        return seconds >= limit or curve[-1][1] >= max(TARGETS)

    run(watch)
    return curve


def run_topyro(graph: kg.Graph, name: str, dim: int, seed: int, watch: Watcher) -> None:
    """Train with the defaults, compilation included."""
    from topyro.kg.training import descent, initial_tables

    method, rng = kg.METHODS[name], np.random.default_rng(seed)
    for tables, _ in descent(graph, method, initial_tables(graph, method, dim, rng), rng):
        if watch(tables.entities, tables.relations):
            return


# The best of thirteen trials of losses, penalties, batch sizes, negatives and rates on WN18's
# validation triples. Large batches and the fused optimiser spread the cost of a dense update.
PYKEEN_SETTINGS: dict[str, dict[str, Any]] = {
    "transe": {
        "batch_size": 4096,
        "negatives": 4,
        "rate": 0.005,
        "model": {
            "loss": "nssa",
            "loss_kwargs": {"margin": 9, "adversarial_temperature": 0.5},
            "entity_constrainer": None,
        },
    },
    "distmult": {
        "batch_size": 4096,
        "negatives": 4,
        "rate": 0.01,
        "model": {
            "loss": "crossentropy",
            "regularizer_kwargs": {"weight": 0.05, "p": 2.0, "normalize": True},
            "entity_constrainer": None,
        },
    },
}
PYKEEN_SCORES = {
    "transe": lambda head, relation, tail: -abs(head + relation - tail).sum(),
    "distmult": lambda head, relation, tail: (head * relation) @ tail,
}


def run_pykeen(graph: kg.Graph, name: str, dim: int, seed: int, watch: Watcher) -> None:
    """Train with PyKEEN's sampled-negative loop."""
    import torch
    from pykeen.models import model_resolver
    from pykeen.training import SLCWATrainingLoop
    from pykeen.training.callbacks import TrainingCallback
    from pykeen.triples import CoreTriplesFactory

    settings = PYKEEN_SETTINGS[name]
    triples = CoreTriplesFactory.create(torch.tensor(graph.triples, dtype=torch.long))
    model = model_resolver.make(
        name, settings["model"], triples_factory=triples, embedding_dim=dim, random_seed=seed
    )

    class Watch(TrainingCallback):
        def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
            entities = model.entity_representations[0]().detach().numpy()
            relations = model.relation_representations[0]().detach().numpy()
            # PyKEEN ranks heads with the same vectors: DistMult is symmetric, TransE steps back.
            if watch(
                entities, np.concatenate([relations, -relations if name == "transe" else relations])
            ):
                raise StopIteration

    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=torch.optim.Adam(model.parameters(), lr=settings["rate"], fused=True),
        negative_sampler_kwargs={"num_negs_per_pos": settings["negatives"]},
        automatic_memory_optimization=False,
    )
    with suppress(StopIteration):
        loop.train(
            triples,
            10**6,
            settings["batch_size"],
            use_tqdm=False,
            pin_memory=False,
            callbacks=Watch(),
        )
