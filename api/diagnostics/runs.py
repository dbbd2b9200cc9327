"""Did the fit settle, and would another run agree with it?"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from topyro import limits
from topyro.diagnostics import plots
from topyro.diagnostics.findings import Finding, require_variational
from topyro.evaluation import match_topics, top_words
from topyro.inference.diagnostics.convergence import FEWEST_DRAWS, chain_statistics
from topyro.inference.diagnostics.posterior import NotApplicable
from topyro.refitting import with_same_vectors

R_HAT_LIMIT = 1.05
R_HAT_APART = 1.2
ESS_PER_CHAIN = 50
TOP_WORDS = 10
STABLE_WORDS = 5


def elbo_convergence(model: Any) -> Finding:
    """Whether a variational fit stopped because its ELBO had, or because its iterations ran out."""
    require_variational(model)
    history, engine = model.history_, model.summary_["settings"]["inference"]
    table = pd.DataFrame({name: getattr(history, name) for name in ("elbo", "seconds", "passes")})
    where = f"{history.elbo[-1]:,.0f} after {len(table):,} iterations of {engine}"
    text = (
        f"The ELBO settled at {where}: the last one moved it by "
        f"{abs(np.ptp(history.elbo[-2:]) / history.elbo[-1]):.1e} of itself."
        if history.converged
        else f"The ELBO had not settled, at {where}. Raise max_iter, or continue the fit."
    )
    return Finding("Convergence", text, table, partial(plots.elbo_curves, {engine: history}))


def chain_convergence(model: Any) -> Finding:
    """R-hat and effective sample sizes of what Gibbs sampling traced, with topics matched.

    The table has a row for the log joint, and for each topic's share, top words and κ.
    """
    traces = dict(model._state.fit.traces)
    if not traces:
        raise NotApplicable("R-hat and ESS are for Gibbs chains, and this fit has none.")
    words = np.array(model.vocabulary_, object)[traces.pop("traced_words")]
    n_chains, n_draws = traces["log_joint"].shape
    if n_chains < 2 or n_draws < FEWEST_DRAWS:
        raise NotApplicable(
            f"R-hat needs 2 chains of {FEWEST_DRAWS} draws, and this fit has {n_chains} of "
            f"{n_draws}. Raise n_chains or max_iter."
        )
    tables = []
    for name, draws in traces.items():
        columns = {
            "quantity": name,
            "topic": np.indices(draws.shape[2:])[0].ravel() if draws.ndim > 2 else None,
            "word": words.ravel() if name == "word_probability" else None,
        }
        scores = {score: values.ravel() for score, values in chain_statistics(draws).items()}
        tables.append(pd.DataFrame(columns | scores).astype({"topic": "Int64"}))
    table = pd.concat(tables, ignore_index=True)
    plot = partial(plots.chains, traces["log_joint"], table["r_hat"].to_numpy(), R_HAT_LIMIT)
    return Finding("Gibbs chains", _chain_text(table, n_chains, n_draws), table, plot)


def _chain_text(table: pd.DataFrame, n_chains: int, n_draws: int) -> str:
    table = table.dropna(subset="r_hat")
    if table.empty:
        return "Nothing that was traced ever changed, so R-hat and ESS are undefined."
    agree, ess = table["r_hat"] <= R_HAT_LIMIT, table["ess_bulk"].median()
    usual = table["r_hat"].quantile(0.9)  # with so few draws, some pass any limit by chance
    if usual > R_HAT_APART:
        verdict = (
            "The chains disagree: they drift, or each keeps to its own version of some topics. "
            "The topics are one plausible set, and the draws do not cover the posterior."
        )
    elif usual > R_HAT_LIMIT or ess < ESS_PER_CHAIN * n_chains:
        verdict = "The chains roughly agree, but move slowly. Raise max_iter for better intervals."
    else:
        verdict = "The chains agree and mix well."
    return (
        f"Over {n_chains} chains of {n_draws} draws, R-hat is at most {R_HAT_LIMIT} for "
        f"{agree.sum():,} of {len(table):,} traced quantities (median "
        f"{table['r_hat'].median():.2f}, worst {table['r_hat'].max():.2f}). The median effective "
        f"sample size is {ess:.0f}.\n{verdict}"
    )


def stability(model: Any, X: Any, n_seeds: int = 3, random_state: int = 0) -> Finding:
    """Fit again from `n_seeds` other seeds, with the same vectors, and match the topics.

    The table has each topic's mean Hellinger distance to its matches, and the mean number of
    its top ten words that they share.
    """
    limits.check_count("n_seeds", n_seeds)
    corpus = replace(model._fitted_corpus(X), links=model._state.fitted.links)
    own = top_words(model.topic_word_, model.vocabulary_, TOP_WORDS)
    one_chain = {"n_chains": 1} if hasattr(model, "n_chains") else {}
    distances, overlaps = [], []
    for seed in np.random.default_rng(random_state).integers(2**31, size=n_seeds).tolist():
        other = with_same_vectors(model, random_state=seed, **one_chain).fit(corpus)
        order, distance = match_topics(model.topic_word_, other.topic_word_)
        words = top_words(other.topic_word_[order], model.vocabulary_, TOP_WORDS)
        distances.append(distance)
        overlaps.append([len(set(a) & set(b)) for a, b in zip(own, words, strict=True)])
    shared, needed = np.array(overlaps), STABLE_WORDS * len(own[0]) / TOP_WORDS
    table = pd.DataFrame(
        {
            "distance": np.mean(distances, axis=0),
            "shared_words": shared.mean(axis=0),
            "top_words": [" ".join(words[:4]) for words in own],
        }
    ).rename_axis("topic")
    shaky = table[table["shared_words"] < needed].sort_values("shared_words", kind="stable")
    text = (
        f"{len(table) - len(shaky)} of {len(table)} topics come back from {n_seeds} other "
        f"seed{'s' * (n_seeds > 1)}, with at least half of their top {len(own[0])} words on "
        f"average. Matched topics are {table['distance'].mean():.2f} apart (Hellinger: 0 is the "
        "same, 1 shares no word)."
    )
    if len(shaky):
        named = "; ".join(f"{k} ({words})" for k, words in shaky["top_words"].head(3).items())
        text += f"\nRely least on topic{'s' * (len(shaky) > 1)} {named}."
    return Finding("Stability across seeds", text, table, partial(plots.stability, shared, needed))
