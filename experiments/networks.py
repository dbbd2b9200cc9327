"""CeTe on citation networks: Table 2 of its paper (Jin et al., 2019), ablations and speed."""

import tempfile
from itertools import product
from typing import Annotated, Any

import pandas as pd
import typer

from topyro import CeTe
from topyro.experiments import network_peers
from topyro.experiments.datasets import dataset_dir
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.measure import print_means, time_command, timed
from topyro.experiments.network_grid import (
    ABLATIONS,
    METHODS,
    SQUARE_ROOTS,
    chosen,
    dataset,
    fit,
    results,
    scores,
)
from topyro.experiments.tables import Published, show, summarise

Networks = Annotated[list[str] | None, typer.Argument(help="hep-small, hep-large, cora or dblp.")]

SEEDS = 3
# Precision, recall and F1. The paper's DBLP set is not our `dblp`, so its column is left out.
TABLE_2 = {
    "LDA": {"hep-small": (0.287, 0.287, 0.281), "hep-large": (0.414, 0.411, 0.401)},
    "Gibbs LDA": {"hep-small": (0.399, 0.400, 0.396), "hep-large": (0.346, 0.405, 0.346)},
    "Doc2Vec": {"hep-small": (0.454, 0.438, 0.431), "hep-large": (0.385, 0.394, 0.350)},
    "LF-LDA": {"hep-small": (0.619, 0.575, 0.569), "hep-large": (0.419, 0.418, 0.405)},
    "RTM": {"hep-small": (0.565, 0.550, 0.553), "hep-large": (0.407, 0.411, 0.393)},
    "DCSBM": {"hep-small": (0.451, 0.487, 0.439), "hep-large": (0.359, 0.358, 0.325)},
    "TopicVec": {"hep-small": (0.624, 0.600, 0.599), "hep-large": (0.405, 0.417, 0.393)},
    "CeTe": {"hep-small": (0.671, 0.650, 0.654), "hep-large": (0.437, 0.433, 0.417)},
}
FIGURES = ("precision", "recall", "F1")
# On these, the ablations are fewer, and RTM, which takes minutes, has one seed.
LARGE = ("hep-large", "dblp")
LARGE_ABLATIONS = ("CeTe", "random start", "no links", "the paper's schedule")
PEER_SETTINGS: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "RTM, defaults": ("rtm", [{}, {}]),
    "RTM, Gibbs": ("rtm", [{"inference": "gibbs", "alpha": 0.1}, {"e_sweeps": 10}]),
    "RTM, logistic link": ("rtm", [network_peers.RTM | {"link": "logistic"}]),
    **{f"RTM, α = {a}": ("rtm", [network_peers.RTM | {"alpha": a}]) for a in (0.1, 0.25, 0.5, 1)},
    "RTM, 50 passes": ("rtm", [network_peers.RTM, network_peers.single_passes(50)]),
    "RTM, its own 750 passes": ("rtm", [network_peers.RTM, {}]),
    "Doc2Vec, defaults": ("doc2vec", [{}]),
    "Doc2Vec, DM, 40 epochs": ("doc2vec", [{"epochs": 40}]),
    **{f"Doc2Vec, DBOW, {n} epochs": ("doc2vec", [{"dm": 0, "epochs": n}]) for n in (20, 40)},
}


def published(figure: str) -> Published:
    return {
        (method, network): figures[FIGURES.index(figure)]
        for method, row in TABLE_2.items()
        for network, figures in row.items()
        if figure in FIGURES
    }


@grid_command(SEEDS)
def table_2(run: Run, names: Networks = None) -> None:
    """CeTe's Table 2: how well each method's features classify the documents."""
    names = list(chosen(run, names, ["hep-small", "hep-large", "cora", "dblp"]))
    cells = [
        {"method": method, "network": network, "seed": seed}
        for seed, method, network in product(range(run.seeds), METHODS, names)
        if not (seed and method == "RTM" and network in LARGE)
    ]
    found = run.each(fit, cells)
    note = " (dblp is not the paper's DBLP set)" if "dblp" in names else ""
    for figure in ("F1", SQUARE_ROOTS, "precision", "recall"):
        table = summarise(
            found.dropna(subset=figure), "method", "network", figure, published(figure)
        )
        name = "cete-" + figure.lower().replace(" ", "-")
        show(run, name, f"Macro {figure}{note}", table, plot=figure == "F1")


@grid_command(SEEDS)
def ablations(run: Run, names: Networks = None) -> None:
    """CeTe with one thing changed at a time: its start, steps, links and number of communities."""
    cells = product(ABLATIONS, chosen(run, names, ["hep-small", "cora", "hep-large"]))
    found = results(run, [cell for cell in cells if _affordable(*cell, run.quick)])
    for figure in ("F1", "NPMI"):
        table = summarise(found.dropna(subset=figure), "method", "network", figure)
        name = f"cete-ablations-{figure.lower()}"
        show(run, name, f"CeTe's ablations: {figure}", table, plot=figure == "F1")


def _affordable(method: str, network: str, quick: bool) -> bool:
    if quick:  # each Q compiles afresh
        return not method.startswith("Q = ") or method == "Q = 5"
    return network not in LARGE or method in LARGE_ABLATIONS


@grid_command(SEEDS)
def networks(run: Run, names: Networks = None, without_links: bool = True) -> None:
    """CeTe at its defaults, with and without the links."""
    methods = ["CeTe", "no links"][: 1 + without_links]
    cells = product(chosen(run, names, ["cora", "hep-small"]), methods)
    found = results(run, [(method, network) for network, method in cells])
    found["run"] = found["network"] + ", " + found["method"]
    _show_figures(run, "cete-networks", "CeTe", found, "run", ["F1", SQUARE_ROOTS, "NPMI"])


def fit_peer(peer: str, options: list[dict], seed: int, quick: bool) -> dict[str, float]:
    data, n_topics = dataset("scipy", quick)
    return scores(getattr(network_peers, peer)(data.corpus, n_topics, seed, *options), data.labels)


@grid_command(seeds=1)
def peer_settings(run: Run) -> None:
    """Settings of RTM and Doc2Vec on SciPy's docstrings, a network that no other table scores."""
    cells = [{"peer": peer, "options": options} for peer, options in PEER_SETTINGS.values()]
    found = run.grid(fit_peer, cells).assign(setting=list(PEER_SETTINGS) * run.seeds)
    _show_figures(
        run, "cete-peer-settings", "Peers on SciPy's docstrings", found, "setting", ["F1"]
    )


def _show_figures(
    run: Run, name: str, title: str, found: pd.DataFrame, row: str, figures: list[str]
) -> None:
    table = summarise(found.melt(row, figures, "figure"), row, "figure", "value")
    show(run, name, title, table, plot=False)


def network_speed(names: list[str]) -> None:
    """CeTe as a whole command, and as a second fit in one process."""
    rows = []
    for name in names:
        (data, n_topics), folder = dataset(name, quick=False), dataset_dir(name)
        command = "fit", folder / "docs.jsonl.gz", "--links", folder / "links.tsv.gz"
        with tempfile.TemporaryDirectory() as cache:
            for run in ("first run", "compiled code cached"):
                figures = time_command(
                    *command, "--model", "cete", "--topics", n_topics, cache=cache
                )
                rows.append((f"{name}, `topyro fit`, {run}", figures))
        seconds = [timed(CeTe(n_topics).fit, data.corpus)[1] for _ in range(2)]
        rows.append((f"{name}, warm fit", {"seconds": seconds[1]}))
    print_means(rows)
