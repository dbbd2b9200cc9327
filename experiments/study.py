"""The commands that repeat the KGE-LDA study of Brambilla and Altinel on 20 Newsgroups."""

from dataclasses import replace
from itertools import chain, product
from typing import Annotated, NamedTuple

import pandas as pd
import typer

from topyro.experiments import study_claims as claims
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.measure import with_spread
from topyro.experiments.study_grid import (
    GIBBS,
    OF_ONE_STATE,
    TABLES,
    TOPICS,
    Cell,
    fit,
    results,
    time_fit,
)
from topyro.experiments.study_published import ACCURACY, MINUTES, PMI
from topyro.experiments.tables import (
    dot_plot,
    print_table,
    save_figure,
    save_table,
    show,
    summarise,
)

ONE_STATE = f"{GIBBS}, one state"
SAMPLED = [*product([GIBBS, ONE_STATE], TOPICS)]


class Measure(NamedTuple):
    title: str
    digits: int
    published: claims.Figures
    table_numbers: tuple[int, int, int]  # of the methods, the extended graph, and d = 100


MEASURES = {
    "accuracy": Measure("accuracy", 3, ACCURACY, (7, 9, 11)),
    "PMI": Measure("PMI on 20 Newsgroups (the study's is on Wikipedia)", 1, PMI, (6, 8, 10)),
}


@grid_command(seeds=5)
def study(
    run: Run,
    gibbs_seeds: Annotated[
        int, typer.Option(min=1, help="The most seeds for the slow row of Gibbs sampling.")
    ] = 3,
) -> None:
    """The KGE-LDA study's Tables 6 to 11, with controls, and tests of its conclusions."""
    fits = results(run, fit, chain(*TABLES.values()))
    sampled = results(
        replace(run, seeds=min(run.seeds, gibbs_seeds)), fit, product([GIBBS], TOPICS)
    )
    one_state = {name: sampled[name + OF_ONE_STATE] for name in MEASURES}
    fits = pd.concat([fits, sampled, sampled.assign(model=ONE_STATE, **one_state)])
    for name in MEASURES:
        _show_tables(run, fits, name)
        _show_claims(run, fits, name)
    best = claims.against_best(claims.by_seed(fits, "accuracy"), ACCURACY)
    _report(run, "study-best", "Accuracy against the study's best", best, 3)


def _show_tables(run: Run, fits: pd.DataFrame, name: str) -> None:
    title, digits, published, numbers = MEASURES[name]
    # The study's TransE(a) is the very experiment that the sampled rows repeat.
    beside = {**published, **{(row, K): published["TransE(a)", K] for row, K in SAMPLED}}
    table = summarise(fits, "model", "K", name, beside)
    parts = TABLES["methods"] + SAMPLED, TABLES["extended"], TABLES["wide"]
    for number, cells in zip(numbers, parts, strict=True):
        if len(part := _cells(table, cells)):
            show(run, f"study-table-{number}", f"Table {number}: {title}", part, digits)
    starts = _cells(table, TABLES["start"])
    show(run, f"study-starts-{name.lower()}", f"Starts: {title}", starts, digits, plot=False)


def _cells(table: pd.DataFrame, cells: list[Cell]) -> pd.DataFrame:
    """The lines of `table` for these cells, in their order."""
    return pd.DataFrame(cells, columns=["model", "K"]).merge(table)


def _show_claims(run: Run, fits: pd.DataFrame, name: str) -> None:
    title, digits, published, _ = MEASURES[name]
    runs = claims.by_seed(fits, name)
    found = claims.differences(runs, claims.CLAIMS | claims.GAINS, published)
    heading = f"Differences in {title}, with the margins of their 95% intervals"
    _report(run, f"study-differences-{name.lower()}", heading, found, digits + 1)
    heading = f"The best row's lead in {title}, and the p-value of all rows being equal"
    _report(run, f"study-leads-{name.lower()}", heading, claims.leads(runs, published), digits + 1)


def _report(run: Run, name: str, title: str, table: pd.DataFrame, digits: int) -> None:
    text = table.map(lambda x: with_spread(x, digits=digits) if isinstance(x, float) else x)
    print_table(run, title, text.set_index(table.columns[0]))
    save_table(run, name, table.round(digits + 1))


@grid_command(seeds=1)
def study_times(run: Run) -> None:
    """The study's Tables 12 and 13. Fits take turns and have every core, whatever --workers is."""
    fits = results(run.alone(), time_fit, MINUTES)
    published = {cell: 60.0 * minutes for cell, minutes in MINUTES.items()}
    table, title = summarise(fits, "model", "K", "seconds", published), "Tables 12 and 13: seconds"
    show(run, "study-tables-12-13", title, table, digits=1, plot=False)
    if run.out is not None:
        figure = dot_plot(table, title)
        for ax in figure.axes:
            ax.set(xscale="log", xlim=(1, 1e5))
        save_figure(run, "study-tables-12-13", figure)
