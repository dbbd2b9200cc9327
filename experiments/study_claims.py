"""Which of the study's conclusions stand out from the noise, in its figures and in ours."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from topyro.experiments.study_grid import (
    DEFAULTS,
    EMBEDDINGS,
    EXTENDED,
    GIBBS,
    SHUFFLED,
    TOPICS,
    WIDE,
    Cell,
)
from topyro.experiments.study_published import N_RUNS

Figures = Mapping[Cell, tuple[float, float]]
Contrast = tuple[list[Cell], list[Cell]]  # the mean of these cells, less the mean of those


class Estimate(NamedTuple):
    difference: float
    margin: float  # half of a 95% confidence interval


class Lead(NamedTuple):
    best: str
    lead: float  # over the mean of the rows
    by_chance: float  # the lead that the best of so many equal rows has on average
    p: float  # of an F test that all the rows are equal


def _rows(first: Iterable[str], second: Iterable[str], topics: Iterable[int] = TOPICS) -> Contrast:
    return [*product(first, topics)], [*product(second, topics)]


def _topics(rows: Iterable[str], first: int, second: int) -> Contrast:
    return [*product(rows, [first])], [*product(rows, [second])]


def _having(part: str, rows: Iterable[str] = EMBEDDINGS) -> list[str]:
    return [row for row in rows if part in row]


_TRANSE = ["TransE(a)", "TransE(b)"]
_WIDE_TRANSE = [f"{row}, d = 100" for row in _TRANSE]
CLAIMS = {
    "KGE-LDA − LDA": _rows(EMBEDDINGS, ["LDA"]),
    "TransE − shuffled": _rows(_TRANSE, SHUFFLED),
    "(a) − (b)": _rows(_having("(a)"), _having("(b)")),
    "Analogy(b) − TransE(b)": _rows(["Analogy(b)"], ["TransE(b)"]),
    "HolE − other methods": _rows(_having("HolE"), [r for r in EMBEDDINGS if "HolE" not in r]),
    "extended − original graph": _rows(EXTENDED, _TRANSE),
    "the same, d = 100": _rows(_having("extended", WIDE), _WIDE_TRANSE, (50, 100)),
    "d = 100 − d = 50": _rows(WIDE, [row.removesuffix(", d = 100") for row in WIDE], [50]),
    "K = 30 − K = 20": _topics(EMBEDDINGS, 30, 20),
    "K = 40 − K = 30": _topics(EMBEDDINGS, 40, 30),
    "K = 50 − K = 40": _topics(EMBEDDINGS, 50, 40),
    "K = 100 − K = 50": _topics(WIDE, 100, 50),
}
GAINS = {
    f"{name}, K = {K}": _rows([first], [second], [K])
    for K in (20, 50)
    for name, first, second in [
        ("seeded − random start, LDA", "LDA", "LDA, random start"),
        ("seeded − random start, TransE(a)", "TransE(a)", "TransE(a), random start"),
        ("TransE(a) − LDA, seeded", "TransE(a)", "LDA"),
        ("TransE(a) − LDA, random start", "TransE(a), random start", "LDA, random start"),
        ("our inference − the study's Gibbs", "TransE(a)", GIBBS),
    ]
}
CONTESTS = [(list(EMBEDDINGS), K) for K in TOPICS] + [(list(WIDE), 100)]


def by_seed(results: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Seeds × cells."""
    return results.pivot(index="seed", columns=["model", "K"], values=figure)


def paired(runs: pd.DataFrame, contrast: Contrast) -> Estimate:
    """Student's interval over seeds. Cells of one seed share a start, so they are one sample."""
    if not all(cell in runs for cells in contrast for cell in cells):
        return Estimate(np.nan, np.nan)
    first, second = (runs[cells].mean(axis=1, skipna=False) for cells in contrast)
    differences = (first - second).dropna()
    margin = stats.t.ppf(0.975, len(differences) - 1) * differences.sem()
    return Estimate(differences.mean(), margin)


def pooled(published: Figures, contrast: Contrast) -> Estimate:
    """The same from means and deviations of independent runs, with their variances pooled."""
    if not all(cell in published for cells in contrast for cell in cells):
        return Estimate(np.nan, np.nan)
    first, second = (np.array([published[cell] for cell in cells]) for cells in contrast)
    spreads = np.concatenate([first[:, 1], second[:, 1]])
    error = np.sqrt(np.mean(spreads**2) / N_RUNS * (1 / len(first) + 1 / len(second)))
    margin = stats.t.ppf(0.975, len(spreads) * (N_RUNS - 1)) * error
    return Estimate(first[:, 0].mean() - second[:, 0].mean(), margin)


def paired_lead(runs: pd.DataFrame) -> Lead:
    """For seeds × rows. What a seed adds to all the rows alike is no noise between them."""
    residuals = runs.sub(runs.mean(axis=1), axis=0)
    freedom = (len(runs) - 1) * (runs.shape[1] - 1)
    variance = ((residuals - residuals.mean()) ** 2).to_numpy().sum() / freedom
    return _lead(runs.mean(), variance / len(runs), freedom)


def pooled_lead(rows: Mapping[str, tuple[float, float]]) -> Lead:
    table = pd.DataFrame(rows, ["mean", "sd"]).T
    return _lead(table["mean"], (table["sd"] ** 2).mean() / N_RUNS, len(rows) * (N_RUNS - 1))


def _lead(means: pd.Series, variance: float, freedom: int) -> Lead:
    """`variance` is that of one mean. The expected largest of n normal draws is Blom's."""
    n = len(means)
    by_chance = stats.norm.ppf((n - 0.375) / (n + 0.25)) * np.sqrt(variance)
    p = stats.f.sf(means.var() / variance, n - 1, freedom)
    return Lead(str(means.idxmax()), means.max() - means.mean(), by_chance, p)


def differences(
    runs: pd.DataFrame, contrasts: Mapping[str, Contrast], published: Figures
) -> pd.DataFrame:
    """Each contrast that has our runs, as ours and as the study's."""
    lines = [(name, *paired(runs, c), *pooled(published, c)) for name, c in contrasts.items()]
    columns = ["contrast", "ours", "our margin", "published", "published margin"]
    return pd.DataFrame(lines, columns=columns).dropna(subset="ours")


def leads(runs: pd.DataFrame, published: Figures) -> pd.DataFrame:
    """For each K, how far the best embedding and variant leads, and how far chance would put it."""
    lines = []
    for rows, K in CONTESTS:
        lines.append((K, "published", *pooled_lead({row: published[row, K] for row in rows})))
        if len(runs) > 1 and all((row, K) in runs for row in rows):
            lines.append((K, "ours", *paired_lead(runs.xs(K, axis=1, level="K")[rows])))
    return pd.DataFrame(lines, columns=["K", "figures", "best", "lead", "by chance", "p"])


def against_best(runs: pd.DataFrame, published: Figures) -> pd.DataFrame:
    """The study's best mean at each K, against our defaults and our worst row at its settings."""
    means, lines = runs.mean(), []
    for K in sorted(set(means.index.get_level_values("K"))):
        best = max(mean for (_, topics), (mean, _) in published.items() if topics == K)
        ours = means.xs(K, level="K")
        worst = ours.reindex([*EMBEDDINGS, *EXTENDED, *WIDE]).min()
        lines.append((K, best, worst, *ours[list(DEFAULTS)]))
    return pd.DataFrame(lines, columns=["K", "the study's best", "our worst KGE-LDA", *DEFAULTS])
