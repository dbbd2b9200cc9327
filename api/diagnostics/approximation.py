"""How far is the mean-field guide from the posterior that it stands for?"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from topyro import limits
from topyro.diagnostics import plots
from topyro.diagnostics.findings import Finding, posterior_of, require_variational
from topyro.inference.diagnostics.convergence import chain_statistics, pareto_khat
from topyro.inference.diagnostics.enumeration import exact_memberships, linked_groups
from topyro.inference.diagnostics.marginal import document_log_weights
from topyro.inference.diagnostics.nuts import is_small, sample_nuts
from topyro.inference.diagnostics.posterior import draw

KHAT_LIMIT = 0.7
FEWEST_NUTS_DRAWS = 20
NOTABLE_SHARE = 0.05


def document_khat(
    model: Any, X: Any, n_documents: int = 100, n_draws: int = 2000, random_state: int = 0
) -> Finding:
    """Pareto k-hat of random documents' q(θ), against their posterior given the mean topics.

    Over a whole corpus the weights of all documents multiply, and k-hat fails for any guide.
    """
    require_variational(model)
    limits.check_count("n_documents", n_documents)
    limits.check_count("n_draws", n_draws)
    posterior, rng = posterior_of(model, X), np.random.default_rng(random_state)
    rows = posterior.sample_documents(n_documents, rng)
    log_weights = document_log_weights(posterior.of_documents(rows), n_draws, rng)
    khat = np.array([pareto_khat(weights) for weights in log_weights])
    lengths = model._state.fitted.doc_lengths[rows]
    table = pd.DataFrame({"khat": khat, "length": lengths}, _ids(model, rows))
    good = khat <= KHAT_LIMIT
    verdict = (
        "For most documents the guide's draws could be reweighted into the posterior. That rules "
        "out a gross miss, but its intervals may still be much too narrow."
        if good.mean() > 0.5
        else "For most documents the guide misses part of the posterior, as mean-field guides "
        "usually do. Its mixtures can serve as estimates, but its intervals are too narrow."
    )
    text = (
        f"Pareto k-hat is at most {KHAT_LIMIT} for {good.sum()} of {len(rows)} documents "
        f"(median {np.quantile(khat, 0.5, method='lower'):.2f}).\n{verdict}"
    )
    plot = partial(plots.histogram, khat, KHAT_LIMIT, "Pareto k-hat", "Documents")
    return Finding("The guide's tails, by document", text, table, plot)


def against_nuts(
    model: Any, X: Any, n_documents: int = 8, n_draws: int = 600, random_state: int = 0
) -> Finding:
    """The guide's topic mixtures against those of NUTS, for LDA, TopicVec and KGE-LDA(a).

    A small problem, of at most 2,000 unknowns, is sampled whole. In a larger one the topics are
    held at their means, and `n_documents` random documents are sampled.
    """
    require_variational(model)
    limits.check_count("n_documents", n_documents)
    limits.check_count("n_draws", n_draws)
    if n_draws < FEWEST_NUTS_DRAWS:
        raise ValueError(f"NUTS needs n_draws of at least {FEWEST_NUTS_DRAWS}, not {n_draws}.")
    posterior, rng = posterior_of(model, X), np.random.default_rng(random_state)
    whole = is_small(posterior)
    rows = np.arange(posterior.n_docs) if whole else posterior.sample_documents(n_documents, rng)
    posterior = posterior.of_documents(rows)
    draws, divergences = sample_nuts(posterior, n_draws, int(rng.integers(2**31)), not whole)
    exact, guide = draws["doc_topic"], draw(posterior.factors()["doc_topic"], rng, (2000,))
    halves = exact[n_draws % 2 :].reshape(2, -1, *exact.shape[1:])
    columns = {
        "guide_mean": guide.mean(axis=0),
        "nuts_mean": exact.mean(axis=0),
        "guide_sd": guide.std(axis=0),
        "nuts_sd": exact.std(axis=0),
        "r_hat": chain_statistics(halves)["r_hat"],
    }
    table = _by_document(columns, _ids(model, rows), "topic")
    pairs = {
        name: (table[f"nuts_{column}"].to_numpy(), table[f"guide_{column}"].to_numpy())
        for name, column in [("Mean share", "mean"), ("Standard deviation", "sd")]
    }
    text = _nuts_text(table, len(rows), whole, divergences / n_draws)
    return Finding("The guide against NUTS", text, table, partial(plots.agreement, pairs, "NUTS"))


def _nuts_text(table: pd.DataFrame, n_docs: int, whole: bool, divergent: float) -> str:
    misplaced = (table["guide_mean"] - table["nuts_mean"]).abs().sum() / (2 * n_docs)
    notable = table[table["nuts_mean"] >= min(NOTABLE_SHARE, table["nuts_mean"].max())]
    spread, r_hat = (notable["guide_sd"] / notable["nuts_sd"]).median(), notable["r_hat"].max()
    scope = "the whole problem" if whole else f"{n_docs} documents, with the topics held fixed"
    text = (
        f"On {scope}, the guide puts {misplaced:.0%} of a document's mixture on other topics than "
        f"NUTS does."
    )
    if np.isfinite(spread):
        text += f" For the larger shares, its standard deviations are {spread:.2f} times NUTS's."
    if r_hat > 1.1 or divergent > 0.02:
        text += (
            f"\nNUTS itself had trouble (worst R-hat {r_hat:.2f}, {divergent:.0%} of draws "
            "divergent), so these figures are rough."
        )
    return text


def against_enumeration(model: Any, X: Any, n_groups: int = 10, random_state: int = 0) -> Finding:
    """CeTe's memberships against exact ones, for `n_groups` groups of eight linked documents.

    Each group's joint assignments are enumerated, with the rest of the fit held as it is.
    """
    limits.check_count("n_groups", n_groups)
    posterior = posterior_of(model, X)
    groups = linked_groups(posterior, n_groups, np.random.default_rng(random_state))
    exact, rows = exact_memberships(posterior, groups), np.concatenate(groups)
    guide = model.doc_community_[rows]
    table = _by_document({"guide": guide, "exact": exact}, _ids(model, rows), "community")
    same = guide.argmax(axis=1) == exact.argmax(axis=1)
    sure, should_be = guide.max(axis=1).mean(), exact[np.arange(len(rows)), guide.argmax(1)].mean()
    text = (
        f"The guide picks the same community as enumeration for {same.sum()} of {len(rows)} "
        f"documents. On average it gives its pick probability {sure:.2f}, and enumeration gives "
        f"it {should_be:.2f}."
    )
    if sure - should_be > 0.05:
        text += "\nThe guide is too sure: read its memberships as labels, not as probabilities."
    plot = partial(plots.agreement, {"Membership": (exact.ravel(), guide.ravel())}, "enumeration")
    return Finding("The guide against enumeration", text, table, plot)


def _ids(model: Any, rows: np.ndarray) -> pd.Index:
    return pd.Index(model.ids_, name="document")[rows]


def _by_document(columns: dict[str, np.ndarray], ids: pd.Index, across: str) -> pd.DataFrame:
    """A row for each cell of some documents × `across` tables."""
    width = next(iter(columns.values())).shape[1]
    index = pd.MultiIndex.from_product([ids, pd.RangeIndex(width, name=across)])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
