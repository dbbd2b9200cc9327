"""Do corpora drawn from the model look like the real one?"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from topyro import limits
from topyro.diagnostics import plots
from topyro.diagnostics.findings import Finding, posterior_of
from topyro.inference.diagnostics.predictive import frequency_ranks, predictive_statistics

CLOSE = 0.05  # a large corpus makes any gap significant, so small ones are called small
# Each statistic's name in words, its format, and what it means when the model has too little.
_STATISTICS = {
    "distinct_words": ("Distinct words", ",.0f", ""),
    "common_word_share": ("Share of the commonest 1% of words", ".1%", ""),
    "burstiness": (
        "Repeats of a word within a document",
        ".1%",
        " Words come in bursts that the topics do not explain.",
    ),
    "links": ("Linked pairs", ",.0f", " That also costs it triangles."),
    "triangles": (
        "Triangles",
        ",.0f",
        " Linked documents share more neighbours than the block model predicts.",
    ),
    "within_communities": ("Links within communities", ".1%", ""),
}


def posterior_predictive(model: Any, X: Any, n_draws: int = 30, random_state: int = 0) -> Finding:
    """Compare the data with corpora that the program draws from the fitted posterior.

    Documents keep their lengths and expected degrees. Words are compared on random documents of
    at most 200,000 tokens in all, and links on the whole network.
    """
    return _check(model, X, n_draws, random_state, prior=False)


def prior_predictive(model: Any, X: Any, n_draws: int = 30, random_state: int = 0) -> Finding:
    """As `posterior_predictive`, from the priors. What is learned has its starting value."""
    return _check(model, X, n_draws, random_state, prior=True)


def _check(model: Any, X: Any, n_draws: int, random_state: int, prior: bool) -> Finding:
    limits.check_count("n_draws", n_draws)
    posterior, rng = posterior_of(model, X), np.random.default_rng(random_state)
    observed, drawn = predictive_statistics(posterior, n_draws, rng, prior)
    rows = {name: _row(observed[name], drawn[name]) for name in _STATISTICS if name in observed}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("statistic")
    lines = [_sentence(name, row, explain=not prior) for name, row in rows.items()]
    if prior:
        lines.append("Gaps are usual here: they show what the data had to teach the model.")
    labels = {name: entry[0] for name, entry in _STATISTICS.items()}
    plot = partial(
        plots.predictive, observed, drawn, frequency_ranks(posterior.spec.n_words), labels
    )
    source = "the priors" if prior else "the fitted model"
    return Finding(
        f"The data beside {n_draws} corpora from {source}", "\n".join(lines), table, plot
    )


def _row(observed: np.ndarray, drawn: np.ndarray) -> dict[str, float]:
    return {
        "observed": float(observed),
        "mean": drawn.mean(),
        "low": drawn.min(),
        "high": drawn.max(),
        "p_value": np.mean(drawn >= observed),
    }


def _sentence(name: str, row: dict[str, float], explain: bool) -> str:
    label, style, too_little = _STATISTICS[name]
    observed, low, high = row["observed"], row["low"], row["high"]
    if low <= observed <= high:
        verdict = "a match."
    elif abs(row["mean"] - observed) <= CLOSE * observed:
        verdict = "close."
    elif high < observed:
        verdict = "the model falls short." + explain * too_little
    else:
        verdict = "the model overshoots."
    return f"{label}: {observed:{style}}, against {low:{style}} to {high:{style}} drawn; {verdict}"
