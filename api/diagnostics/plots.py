"""The figures of diagnostics and comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from topyro.inference.loop import History
from topyro.report.maps import PALETTE
from topyro.report.plots import new_figure, tidy

INK = "#1b2430"
MOST_POINTS = 5_000


def elbo_curves(histories: Mapping[str, History]) -> Figure:
    figure, panels = _panels(2, width=4.2)
    for axes, clock, label in zip(
        panels, ("seconds", "passes"), ("Seconds, with compilation", "Passes"), strict=True
    ):
        for colour, (engine, history) in zip(PALETTE, histories.items(), strict=False):
            axes.plot(getattr(history, clock), history.elbo, ".-", ms=3, c=colour, label=engine)
        axes.set_xlim(left=0)
        axes.yaxis.set_major_formatter("{x:,.12g}")
        _label(axes, label, "ELBO")
    if histories:
        panels[0].legend(frameon=False, fontsize=8)
    return figure


def chains(log_joint: np.ndarray, r_hat: np.ndarray, limit: float) -> Figure:
    figure, (left, right) = _panels(2, width=4.2)
    for chain, values in enumerate(log_joint):
        left.plot(values, lw=1, c=PALETTE[chain % len(PALETTE)], label=f"chain {chain}")
    left.legend(frameon=False, fontsize=8)
    left.yaxis.set_major_formatter("{x:,.12g}")
    _label(left, "Draw, after burn-in", "Log joint")
    _histogram(right, r_hat, limit, "R-hat", "Quantities")
    return figure


def histogram(values: np.ndarray, limit: float, label: str, counted: str) -> Figure:
    figure, (axes,) = _panels(1, width=5)
    _histogram(axes, values, limit, label, counted)
    return figure


def predictive(
    observed: Mapping[str, np.ndarray],
    drawn: Mapping[str, np.ndarray],
    ranks: np.ndarray,
    labels: Mapping[str, str],
) -> Figure:
    """The rank-frequency curve, and a histogram for each other statistic."""
    names = [name for name in labels if name in observed]
    figure, (curve, *panels) = _panels(1 + len(names), n_columns=2 if len(names) == 3 else 4)
    lines = curve.plot(ranks, drawn["word_frequency"].T, c=PALETTE[0], lw=0.6, alpha=0.5)
    data = curve.plot(ranks, observed["word_frequency"], c=INK, lw=1.2)
    curve.set_xscale("log")
    curve.set_yscale("log", nonpositive="mask")
    curve.legend([data[0], lines[0]], ["the data", "drawn corpora"], frameon=False, fontsize=8)
    _label(curve, "Rank of the word", "Occurrences")
    for axes, name in zip(panels, names, strict=True):
        _histogram(axes, drawn[name], float(observed[name]), labels[name], "Drawn corpora")
    return figure


def agreement(pairs: Mapping[str, tuple[Any, Any]], reference: str) -> Figure:
    """For each quantity, the guide's values against the reference's."""
    figure, panels = _panels(len(pairs), width=3.6, height=3.4)
    for axes, (quantity, (exact, guide)) in zip(panels, pairs.items(), strict=True):
        shown = np.argsort(-np.maximum(exact, guide))[:MOST_POINTS]
        axes.axline((0, 0), slope=1, c=INK, lw=0.6)
        axes.scatter(exact[shown], guide[shown], s=12, c=PALETTE[0], alpha=0.5, lw=0)
        _label(axes, f"{quantity}, by {reference}", f"{quantity}, by the guide")
    return figure


def stability(shared: np.ndarray, limit: float) -> Figure:
    """`shared` is seeds × topics."""
    figure, (axes,) = _panels(1, width=7)
    order = np.argsort(-shared.mean(axis=0), kind="stable")
    places = np.arange(len(order))
    axes.bar(places, shared.mean(axis=0)[order], color=PALETTE[0], alpha=0.6)
    axes.plot(places, shared[:, order].T, ".", c=INK, ms=3)
    axes.axhline(limit, c=INK, lw=0.6)
    step = -(-len(order) // 25)
    axes.set_xticks(places[::step], order[::step])
    _label(axes, "Topic, steadiest first (a dot for each other seed)", "Top words that recur")
    return figure


def sizes(curves: list[tuple[pd.Series, str, str, int]]) -> Figure:
    """A panel for each (scores by size, name of the size, name of the score, chosen size)."""
    figure, panels = _panels(len(curves), width=2.8, n_columns=4)
    for axes, (scores, size, score, chosen) in zip(panels, curves, strict=True):
        axes.plot(scores.index, scores, "o-", c=PALETTE[0], ms=4)
        axes.axvline(chosen, c=INK, lw=0.6)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        _label(axes, size, score)
    return figure


def _panels(
    n: int, width: float = 3.2, height: float = 2.8, n_columns: int = 3
) -> tuple[Figure, list[Any]]:
    n_columns = min(n, n_columns)
    n_rows = -(-n // n_columns)
    figure = new_figure(width * n_columns, height * n_rows)
    return figure, [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(n)]


def _histogram(axes: Any, values: np.ndarray, mark: float, label: str, counted: str) -> None:
    finite = values[np.isfinite(values)]
    edges = np.histogram_bin_edges(np.append(finite, mark), 30)
    axes.hist(finite, edges, color=PALETTE[0])
    axes.axvline(mark, c=INK, lw=1.2)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _label(axes, label, counted)


def _label(axes: Any, x: str, y: str) -> None:
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)
    tidy(axes)
