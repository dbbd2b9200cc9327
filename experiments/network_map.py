"""Figure 2 of CeTe's paper: a map of 500 topic embeddings, with three close groups spelled out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topyro import load
from topyro.experiments.cache import cached_file
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.network_grid import METHODS, chosen, dataset
from topyro.experiments.tables import print_table, save_figure, save_table
from topyro.report import maps, rankings
from topyro.report.fitted import Fitted

N_TOPICS, STAND_IN_TOPICS = 500, 30
N_GROUPS, GROUP_SIZE, N_WORDS = 3, 5, 5
GREY = "#9aa5b4"
PANEL = 355  # the width of the lists of words, in the map's pixels


def close_groups(correlations: np.ndarray, shares: np.ndarray, size: int = GROUP_SIZE) -> list:
    """The tightest sets of a topic and its nearest, each unlike the earlier sets.

    Only the larger half of the topics count, since topics that no document uses are all alike.
    """
    large = rankings.largest(shares, len(shares) // 2)
    groups = [large[rankings.largest(correlations[topic, large], size)] for topic in large]
    found: list[np.ndarray] = []
    for group in sorted(groups, key=lambda group: -correlations[np.ix_(group, group)].min()):
        if all(correlations[np.ix_(group, other)].mean() < 0 for other in found):
            found.append(group)
    return found[:N_GROUPS]


def draw(fitted: Fitted, groups: list[np.ndarray]) -> Any:
    """The report's map, grey but for the groups, whose words stand beside it."""
    from topyro.report import plots

    discs, words = maps.topic_map(fitted), maps.topic_labels(fitted, N_WORDS)
    colours = np.full(len(words), GREY)
    for group, colour in zip(groups, maps.PALETTE, strict=False):
        colours[group] = colour
    unlabelled = replace(discs, colours=colours, label_zooms=np.full(len(words), np.inf))
    figure, axes = plots._discs(unlabelled, tint=0.7)
    (left, right), (width, height) = axes.get_xlim(), figure.get_size_inches()
    axes.set_xlim(left, right + PANEL)
    figure.set_size_inches(width + PANEL / plots.DPI, height)
    downwards = sorted(groups, key=lambda group: -discs.points[group, 1].mean())
    for group, level in zip(downwards, maps.SIZE[1] * np.array([0.8, 0.5, 0.2]), strict=False):
        style = {"color": colours[group[0]], "linewidth": 1}
        axes.annotate(
            "\n".join(" ".join(words[topic]) for topic in group),
            discs.points[group].mean(axis=0),
            (right, level),
            va="center",
            linespacing=1.6,
            fontsize=8,
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.6", "facecolor": "white", "edgecolor": style["color"]},
            arrowprops={"arrowstyle": "-", "relpos": (0, 0.5), "shrinkB": 10} | style,
        )
    return figure


def fitted_model(network: str, quick: bool) -> Path:
    n_topics = STAND_IN_TOPICS if quick else N_TOPICS

    def write(path: Path) -> None:
        METHODS["CeTe"](dataset(network, quick)[0].corpus, n_topics, 0).save(path)

    return cached_file("cete-map", {"network": network, "K": n_topics}, ".npz", write, quick)


@grid_command(seeds=1)
def topic_map(run: Run, name: str = "dblp") -> None:
    """CeTe's Figure 2, from one fit. It prints the three groups, and --out gets the picture."""
    (name,) = chosen(run, [name], [])
    fitted = load(fitted_model(name, run.quick))._fitted()
    correlations, words = maps.topic_correlations(fitted), maps.topic_labels(fitted, N_WORDS)
    groups = close_groups(correlations, rankings.topic_shares(fitted))
    rows = [
        (number, topic, f"{correlations[group[0], topic]:.2f}", " ".join(words[topic]))
        for number, group in enumerate(groups, 1)
        for topic in group
    ]
    table = pd.DataFrame(rows, columns=["group", "topic", "cosine with the first", "words"])
    print_table(run, f"Close groups among {len(words)} topics of {name}", table.set_index("group"))
    save_table(run, "cete-topic-map", table)
    save_figure(run, "cete-topic-map", draw(fitted, groups))
