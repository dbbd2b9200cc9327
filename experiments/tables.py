"""A grid's results beside the published figures: printed, and as CSV files and plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from topyro.corpus.files import atomic_path
from topyro.experiments.grid import Run
from topyro.experiments.measure import markdown, with_spread

Published = Mapping[tuple[Any, Any], float | tuple[float, float]]  # a figure, or it and its sd
QUICK_NOTE = " (QUICK RUN on stand-in data: not a result)"


def summarise(
    results: pd.DataFrame, row: str, column: str, figure: str, published: Published | None = None
) -> pd.DataFrame:
    """A line for each cell: the mean and sample sd of `figure` over its runs, and the paper's."""
    groups = results.groupby([row, column], sort=False)[figure]
    table = groups.agg(mean="mean", sd="std", runs="count")
    theirs = [np.append((published or {}).get(cell, np.nan), np.nan)[:2] for cell in table.index]
    table[["published", "published sd"]] = theirs
    return table.reset_index()


def show(
    run: Run, name: str, title: str, table: pd.DataFrame, digits: int = 3, plot: bool = True
) -> None:
    """Print a table from `summarise`. With --out, write it as NAME.csv and draw it as NAME.png."""
    row, column = table.columns[:2]
    cells: dict[Any, dict[str, str]] = {}
    for label, heading, mean, sd, _, *theirs in table.itertuples(index=False):
        paper = "" if np.isnan(theirs[0]) else f" [{with_spread(theirs[0], theirs[1], digits)}]"
        text = with_spread(mean, sd, digits) + paper
        cells.setdefault(label, {})[_heading(column, heading)] = text
    legend = ". Published figures are in brackets." if table["published"].notna().any() else ""
    print_table(run, title + legend, pd.DataFrame(cells.values(), list(cells)).rename_axis(row))
    save_table(run, name, table.round(digits + 1))
    if plot and run.out is not None:
        save_figure(run, name, dot_plot(table, title))


def print_table(run: Run, title: str, cells: pd.DataFrame) -> None:
    print(f"{title}{QUICK_NOTE if run.quick else ''}\n\n{markdown(cells)}\n", flush=True)


def save_table(run: Run, name: str, table: pd.DataFrame) -> None:
    """With --out, write NAME.csv, or quick-NAME.csv."""
    if run.out is not None:
        with atomic_path(run.out / _file_name(run, name, ".csv")) as path:
            table.to_csv(path, index=False, lineterminator="\n")


def save_figure(run: Run, name: str, figure: Any) -> None:
    """With --out, write a Matplotlib figure as NAME.png, or quick-NAME.png."""
    if run.out is not None:
        if run.quick:
            figure.suptitle(figure.get_suptitle() + QUICK_NOTE)
        with atomic_path(run.out / _file_name(run, name, ".png")) as path:
            figure.savefig(path, dpi=90)


def dot_plot(table: pd.DataFrame, title: str) -> Any:
    """A panel for each column of a table from `summarise`, with each row's mean ± sd."""
    from matplotlib.figure import Figure

    row, column = table.columns[:2]
    labels, panels = list(table[row].unique()), table.groupby(column, sort=False)
    size = max(8, 2.5 + 2.2 * len(panels)), 1.5 + 0.26 * len(labels)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, (heading, cells) in zip(axes, panels, strict=True):
        y = [labels.index(label) for label in cells[row]]
        ax.errorbar(cells["mean"], y, xerr=cells["sd"], fmt="o", ms=4, label="ours, ± sd")
        if table["published"].notna().any():
            theirs = {"fmt": "s", "ms": 4, "color": "grey", "mfc": "white", "label": "published"}
            ax.errorbar(cells["published"], y, xerr=cells["published sd"], **theirs)
        ax.set_title(_heading(column, heading), fontsize="medium")
        ax.locator_params(axis="x", nbins=4)
        ax.grid(color="0.92")
    axes[0].set_yticks(range(len(labels)), map(str, labels))
    axes[0].set_ylim(len(labels) - 0.5, -0.5)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle(title)
    return figure


def _heading(column: str, value: Any) -> str:
    return value if isinstance(value, str) else f"{column} = {value}"


def _file_name(run: Run, name: str, suffix: str) -> str:
    return f"{'quick-' if run.quick else ''}{name}{suffix}"
