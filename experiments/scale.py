"""Streamed and distributed CeTe on planted corpora."""

import os
import tempfile
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
import psutil
import typer
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

import topyro
from topyro.corpus.extras import require
from topyro.evaluation import match_topics, top_words
from topyro.experiments.measure import markdown, time_command, timed
from topyro.experiments.planted import Planted
from topyro.experiments.tables import QUICK_NOTE
from topyro.limits import check_choice
from topyro.refitting import continued

BASE = Planted(documents=40_000, links=200_000, topics=20, communities=20)
SHARED = Planted(documents=400_000, links=2_000_000, topics=100, communities=100)
LARGE = Planted(documents=1_000_000, links=5_000_000, topics=100, communities=100)
TINY = Planted(600, 3000, topics=4, communities=4, words=300, length=50, dim=10, shard_size=300)
PASSES = 6


def scale(
    parts: Annotated[str, typer.Option(help="Any of growth, workers and large.")] = (
        "growth,workers,large"
    ),
    quick: Annotated[bool, typer.Option("--quick", help="Try it on tiny corpora.")] = False,
    sample_only: Annotated[
        bool, typer.Option("--sample-only", help="Only write the corpora to the cache.")
    ] = False,
) -> None:
    """Time and memory against size, two Dask workers against one, and a million documents."""
    base = TINY if quick else BASE
    larger = {
        f"10 × {size}": replace(base, **{size: 10 * getattr(base, size)})
        for size in ("documents", "links", "topics")
    }
    plans = {
        "growth": (_growth, {"base": base} | larger),
        "workers": (_workers, {"workers": TINY if quick else SHARED}),
        "large": (_large, {"large": TINY if quick else LARGE}),
    }
    for part in parts.split(","):
        check_choice("--parts", part, *plans)
    for part in parts.split(","):
        measure, corpora = plans[part]
        for planted in corpora.values():
            planted.folder(quick)
        if not sample_only:
            table = measure(corpora, quick).map("{:,.4g}".format)
            print(f"{part}{QUICK_NOTE if quick else ''}\n\n{markdown(table)}\n", flush=True)


def _by_command(planted: Planted, quick: bool, *options: Any) -> tuple[Any, dict[str, float]]:
    """`topyro fit` in a new process, with all its output. It is given the planted word vectors."""
    folder = planted.folder(quick)
    sizes = "--model", "cete", "--topics", planted.topics, "--communities", planted.communities
    given = folder / "shards", "--word-vectors", folder / "vectors.txt", *sizes, *options
    with tempfile.TemporaryDirectory(dir=folder) as out:
        before = os.times()
        figures = time_command("fit", *given, cache=f"{out}/compiled", out=out)
        figures["CPU seconds"] = sum(os.times()[2:4]) - sum(before[2:4])
        model = topyro.load(out)
    return model, figures | {"seconds a pass": _seconds_a_pass(model)}


def _seconds_a_pass(model: Any) -> float:
    """The first update compiles, so it is left out."""
    return float(np.median(np.diff(model.history_.seconds)[1:]))


def _growth(corpora: dict[str, Planted], quick: bool) -> pd.DataFrame:
    rows = [_by_command(planted, quick, "--max-iter", PASSES)[1] for planted in corpora.values()]
    table = pd.DataFrame(rows, list(corpora))[["seconds a pass", "peak GB"]]
    return table.join(table / table.iloc[0], rsuffix=", times the base")


def _large(corpora: dict[str, Planted], quick: bool) -> pd.DataFrame:
    model, figures = _by_command(planted := corpora["large"], quick)
    truth = planted.topic_word()
    order, distances = match_topics(truth, model.topic_word_)
    # Within half the distance between the closest two, no other planted topic can be nearer.
    closest = pdist(np.sqrt(truth / 2)).min()
    tops = (top_words(table, model.vocabulary_) for table in (truth, model.topic_word_[order]))
    shared = [len(set(ours) & set(theirs)) for ours, theirs in zip(*tops, strict=True)]
    found = model.doc_community_.argmax(axis=1)
    figures |= {
        "iterations": len(model.elbo_),
        "smallest rise of the ELBO": np.diff(model.elbo_).min(),
        "topics recovered": np.sum(distances < closest / 2),
        "top ten words found, mean": float(np.mean(shared)),
        "Hellinger between the closest planted topics": closest,
        "median Hellinger": np.median(distances),
        "largest Hellinger": distances.max(),
        "ARI of communities": adjusted_rand_score(planted.members(), found),
    }
    return pd.DataFrame({f"{planted.documents:,} documents": figures})


def _workers(corpora: dict[str, Planted], quick: bool) -> pd.DataFrame:
    """The same passes from one start. Each worker has one thread, and where it can, one core."""
    dask = require("distributed", "dask", "Timing workers")
    planted, rows = corpora["workers"], {}
    shards = topyro.Shards(planted.folder(quick) / "shards")
    settings: dict[str, Any] = {"word_vectors": planted.vectors(), "max_iter": 1}
    start = topyro.CeTe(planted.topics, planted.communities, **settings).fit(shards)
    for n_workers in (1, 2):
        with (
            dask.LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                env={"NUMBA_NUM_THREADS": "1"},
            ) as cluster,
            dask.Client(cluster, set_as_default=False) as client,
        ):
            for number, address in enumerate(client.nthreads()):
                client.run(_keep_to_one_core, number, workers=[address])
            model, seconds = timed(
                lambda: continued(start, shards, client=client, max_iter=PASSES, tol=0)
            )
        rows[f"{n_workers} worker{'s' * (n_workers > 1)}"] = {
            "seconds a pass": _seconds_a_pass(model),
            "seconds in all": seconds,
        }
    table = pd.DataFrame(rows).T
    return table.join(table.iloc[0] / table, rsuffix=", speed-up")


def _keep_to_one_core(number: int) -> None:
    """XLA has no setting for its number of threads."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        for thread in psutil.Process().threads():
            os.sched_setaffinity(thread.id, {cores[number % len(cores)]})
