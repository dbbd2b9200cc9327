"""Time to equal quality and peak memory: LDA at its defaults against four other libraries.

Quality is accuracy where a data set has a published split, and otherwise NPMI. The target is the
lower of our final quality and the best that the peer reaches, and each side's time is when it
first gets there. Every peer is allowed three times our time, and the finalists ten times,
but none more than half a minute.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from scipy import sparse

from topyro.corpus.extras import install_command
from topyro.evaluation import coherence, top_words
from topyro.experiments.cache import cache_path
from topyro.experiments.datasets import Dataset, load
from topyro.experiments.grid import THREAD_LIMITS, Run, grid_command
from topyro.experiments.measure import quality
from topyro.experiments.race_entrants import PEERS, THREADS, mixtures
from topyro.experiments.study_inputs import linked_documents
from topyro.experiments.tables import print_table, save_figure, save_table

DATA_SETS = ("20ng", "ohsumed", "hep-th")
TOPICS = (20, 100, 500)
HEAT, FINAL = (1, 3), (5.5, 10)  # checkpoints, in multiples of our default fit's time
LONGEST = 30.0  # seconds
OURS = "topyro"
Curve = list[dict[str, Any]]  # checkpoints in order of time


class Outcome(NamedTuple):
    target: float
    our_seconds: float
    peer_seconds: float
    bound: str  # "≥" if the peer never got to our quality, "≤" if it did before any checkpoint


def compare(ours: Curve, theirs: Curve) -> Outcome:
    best = max(point["quality"] for point in theirs)
    target = min(ours[-1]["quality"], best)
    bound = "≥" if best < ours[-1]["quality"] else "≤" if theirs[0]["quality"] >= target else ""
    return Outcome(target, first_reached(ours, target), first_reached(theirs, target), bound)


def first_reached(curve: Curve, target: float) -> float:
    """Between two checkpoints, quality is taken to rise with the logarithm of time."""
    first = next(n for n, point in enumerate(curve) if point["quality"] >= target)
    around = curve[max(first - 1, 0) : first + 1]
    qualities, seconds = ([point[name] for point in around] for name in ("quality", "seconds"))
    return float(np.exp(np.interp(target, qualities, np.log(seconds))))


def _dataset(name: str, quick: bool) -> Dataset:
    return linked_documents(quick) if quick else load(name)


def timing(data: str, quick: bool, **entry: Any) -> dict[str, Curve]:
    """An entrant's checkpoints. One that crashes keeps those that it reached."""
    folder = cache_path("race-snapshots", entry | {"data": data}, "", quick)
    folder.mkdir(parents=True, exist_ok=True)
    sparse.save_npz(folder / "counts.npz", _dataset(data, quick).corpus.counts, compressed=False)
    module, settings = "topyro.experiments.race_entrants", entry | {"folder": str(folder)}
    threads = dict.fromkeys(THREAD_LIMITS, str(THREADS))
    with tempfile.TemporaryDirectory() as empty:
        environment = threads | {"JAX_COMPILATION_CACHE_DIR": empty}
        command = [sys.executable, "-m", module, json.dumps(settings)]
        process = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE)
    (folder / "counts.npz").unlink()
    curve = [json.loads(line) for line in process.stdout.splitlines()]
    if process.returncode:
        message = f"{entry['entrant']} ended with status {process.returncode} on {data}."
        if not curve or entry["entrant"] == OURS:
            raise ValueError(f"{message} The race needs its peers: {install_command('peers')}")
        print(message, file=sys.stderr)
    return {"curve": curve}


def score(data: str, entrant: str, snapshot: str, quick: bool) -> dict[str, float]:
    dataset, tables = _dataset(data, quick), np.load(snapshot)
    if dataset.is_train is None:
        words = top_words(tables["topic_word"], dataset.corpus.vocabulary)
        return dict.fromkeys(("quality", "NPMI"), coherence(words, dataset.corpus).mean())
    scores = quality(dataset, mixtures(entrant, tables, dataset.corpus), tables["topic_word"])
    return {"quality": scores["accuracy"], "NPMI": scores["NPMI"]}


def checkpoints(run: Run, cell: dict, entrant: str, limits: Sequence[float] = ()) -> Curve:
    return run.each(timing, [cell | {"entrant": entrant, "limits": list(limits)}])["curve"][0]


def allowances(our_seconds: float) -> tuple[list[float], list[float]]:
    """The seconds of the checkpoints in a heat, and in a final if there is room for one."""
    heat = [min(our_seconds, LONGEST / HEAT[-1]) * multiple for multiple in HEAT]
    final = [min(our_seconds * multiple, LONGEST) for multiple in FINAL]
    return heat, final if final[0] < LONGEST else []


def scored(run: Run, cell: dict, entrant: str, curve: Curve, goal: float = np.inf) -> Curve:
    """The end of a curve, back to a point below the target. Scoring costs more than some fits."""
    done: Curve = []
    for point in reversed(curve):
        settings = {"data": cell["data"], "entrant": entrant, "snapshot": point["snapshot"]}
        figures = run.each(score, [settings]).iloc[0]
        done.insert(0, point | {name: figures[name] for name in ("quality", "NPMI")})
        if done[0]["quality"] < min(goal, max(later["quality"] for later in done)):
            break
    return done


def heats(run: Run, cell: dict) -> dict[str, Curve]:
    ours = scored(run, cell, OURS, checkpoints(run, cell, OURS)[1:])
    goal, (heat, _) = ours[-1]["quality"], allowances(ours[-1]["seconds"])
    return {OURS: ours} | {
        peer: scored(run, cell, peer, checkpoints(run, cell, peer, heat), goal) for peer in PEERS
    }


def finals(run: Run, cell: dict) -> dict[str, Curve]:
    """The best peer runs on, and so does tomotopy, which can start behind and end ahead."""
    curves = heats(run, cell)
    ours = curves[OURS]
    heat, final = allowances(ours[-1]["seconds"])
    for peer in dict.fromkeys([ranked(curves)[0], "tomotopy"]):
        if final and compare(ours, curves[peer]).bound == "≥":
            curve = checkpoints(run, cell, peer, heat) + checkpoints(run, cell, peer, final)
            curves[peer] = scored(run, cell, peer, curve, ours[-1]["quality"])
    return curves


def ranked(curves: dict[str, Curve]) -> list[str]:
    """The peers from the best down: nearest to our quality, and then soonest there."""
    outcomes = {peer: compare(curves[OURS], curves[peer]) for peer in PEERS}
    return sorted(PEERS, key=lambda peer: (-outcomes[peer].target, outcomes[peer].peer_seconds))


def _rows(cell: dict, cold: dict, curves: dict[str, Curve]) -> list[dict[str, Any]]:
    """A row for each peer. Our memory is the first fit's, since each later one adds to the heap."""
    ours, rows = curves[OURS][-1], []
    for peer in ranked(curves):
        outcome, last = compare(curves[OURS], curves[peer]), curves[peer][-1]
        cold_seconds = outcome.our_seconds + cold["seconds"] - ours["seconds"]
        ratios = {
            "ratio": outcome.peer_seconds / outcome.our_seconds,
            "cold_ratio": outcome.peer_seconds / cold_seconds,
        }
        ends = {"our_fit_seconds": ours["seconds"], "our_cold_seconds": cold["seconds"]}
        for side, end, memory in (("our", ours, cold["GB"]), ("peer", last, last["GB"])):
            ends |= {f"{side}_quality": end["quality"], f"{side}_NPMI": end["NPMI"]}
            ends |= {f"{side}_GB": memory}
        rows.append(cell | {"peer": peer} | outcome._asdict() | ratios | ends)
    return rows


def _as_text(row: Any) -> dict[str, str]:
    return {
        "": f"{row.data}, K = {row.n_topics}",
        "Our fit, s (cold)": f"{row.our_fit_seconds:.1f} ({row.our_cold_seconds:.1f})",
        "Peer": row.peer,
        "Final quality": f"{row.our_quality:.3f} / {row.peer_quality:.3f}",
        "Seconds to the target": f"{row.our_seconds:.2f} / {row.peer_seconds:.1f}",
        "Ratio (cold)": f"{row.bound} {row.ratio:.1f} ({row.cold_ratio:.1f})".strip(),
        "NPMI": f"{row.our_NPMI:.3f} / {row.peer_NPMI:.3f}",
        "Peak GB": f"{row.our_GB:.2f} / {row.peer_GB:.2f}",
    }


def _plot(points: pd.DataFrame, quick: bool) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

    rows, columns = points["data"].nunique(), points["n_topics"].nunique()
    figure = Figure(figsize=(3 + 2.8 * columns, 1.5 + 2.4 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    panels, lines = points.groupby(["data", "n_topics"], sort=False), {}
    for ax, ((data, n_topics), panel) in zip(axes, panels, strict=True):
        for colour, (entrant, marker) in enumerate(zip([OURS, *PEERS], "os^Dv", strict=True)):
            for _, curve in panel[panel["entrant"] == entrant].groupby("seed"):
                style = {"color": f"C{colour}", "marker": marker, "ms": 4}
                (lines[entrant],) = ax.semilogx(curve["seconds"], curve["quality"], **style)
                if entrant == OURS:
                    ax.axhline(curve["quality"].iloc[-1], color="C0", lw=0.7, ls=":")
        measure = "NPMI" if _dataset(data, quick).is_train is None else "accuracy"
        ax.set(title=f"{data}, K = {n_topics}", xlabel="seconds", ylabel=measure)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines))
    figure.suptitle("Quality against time, on two threads")
    return figure


@grid_command(seeds=1)
def race(
    run: Run,
    data: Annotated[list[str] | None, typer.Option(help="Only this data set.")] = None,
    topics: Annotated[list[int] | None, typer.Option(min=1, help="Only this K.")] = None,
) -> None:
    """Time to equal quality, and peak memory, against tomotopy, topica, gensim and scikit-learn."""
    run = run.alone()
    names, sizes = (["stand-in"], [4]) if run.quick else (data or DATA_SETS, topics or TOPICS)
    rows, points = [], []
    for name, n_topics, seed in product(names, sizes, range(run.seeds)):
        cell = {"data": name, "n_topics": n_topics, "seed": seed}
        curves = finals(run, cell)
        rows += _rows(cell, checkpoints(run, cell, OURS)[0], curves)
        points += [cell | {"entrant": who} | point for who in curves for point in curves[who]]
    table, curves_table = pd.DataFrame(rows), pd.DataFrame(points).drop(columns=["snapshot", "GB"])
    best = table.groupby(["data", "n_topics", "seed"], sort=False).head(1)
    text = pd.DataFrame(map(_as_text, best.itertuples())).set_index("")
    print_table(run, "Ours / the best peer's. ≥ marks a peer that never reached our quality.", text)
    save_table(run, "race", table.round(4))
    save_table(run, "race-curves", curves_table.round(4))
    if run.out is not None:
        save_figure(run, "race", _plot(curves_table, run.quick))
