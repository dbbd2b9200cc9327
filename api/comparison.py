"""Several fits side by side: one model under each engine, or at several sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topyro import limits
from topyro.corpus import Corpus, as_corpus
from topyro.diagnostics import plots
from topyro.diagnostics.findings import section
from topyro.evaluation import match_topics, top_words, topic_diversity
from topyro.inference.diagnostics.held_out_links import auc, link_rates, non_links
from topyro.inference.engines import ENGINES
from topyro.refitting import continued, unfitted, with_same_vectors

MOST_HELD_OUT = 2_000
FEWEST_LINKS = 20
PERPLEXITY_TOLERANCE = 0.02
_FORMATS = {
    "perplexity": "{:,.1f}",
    "elbo": "{:,.0f}",
    "seconds": "{:,.1f}",
    **dict.fromkeys(["npmi", "distance", "diversity", "link_auc", "link_auc_error"], "{:.3f}"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """A `table` with a row per engine, its fitted `models`, and why any was `skipped`."""

    table: pd.DataFrame
    models: dict[str, Any]
    skipped: dict[str, str]

    def plot(self) -> Figure:
        """The variational engines' ELBO against seconds and against passes over the corpus."""
        histories = {engine: model.history_ for engine, model in self.models.items()}
        return plots.elbo_curves({name: past for name, past in histories.items() if past.elbo})

    def __repr__(self) -> str:
        reasons = "\n".join(f"{engine}: {reason}" for engine, reason in self.skipped.items())
        ending = f"\n\n{section('Left out', reasons)}" if reasons else ""
        return _as_text(self.table.reset_index()) + ending


def compare(
    model: Any, X: Any, engines: Sequence[str] | None = None, held_out: float = 0.1
) -> Comparison:
    """Fit copies of `model` with each engine, all from one start and with one set of vectors.

    The table has `perplexity` on documents left out of the fits, mean `npmi`, the mean Hellinger
    `distance` to the first engine's matched topics, the last `elbo`, `passes` over the corpus,
    and `seconds` after the shared start, with whatever the start left to compile.

    Args:
        model: an estimator, which is left as it is. Its `random_state` decides split and start.
        engines: any of "cavi", "svi", "natural-svi" and "gibbs"; by default all that apply.
        held_out: the share of documents to leave out, 2,000 at most.
    """
    engines = ENGINES if engines is None else [engines] if isinstance(engines, str) else engines
    for engine in engines:
        limits.check_choice("An engine", engine, *ENGINES)
    if not len(engines):
        raise ValueError(f"Give one or more engines of {', '.join(ENGINES)}.")
    unfitted(model, inference="auto")._options()  # bad settings are no fault of any one engine
    train, test = _split_documents(as_corpus(X), held_out, _rng(model))
    # A fit's first iteration only scores its start.
    start = unfitted(model, inference="auto", max_iter=1).fit(train)
    models, skipped = {}, {}
    for engine in dict.fromkeys(engines):
        try:
            models[engine] = continued(start, train, inference=engine, max_iter=model.max_iter)
        except (ValueError, MemoryError, FloatingPointError) as reason:
            skipped[engine] = str(reason)
    if not models:
        raise ValueError(" ".join(["No engine could fit this model.", *skipped.values()]))
    reference = next(iter(models.values())).topic_word_
    rows = [
        {
            "engine": engine,
            "perplexity": np.nan if fitted._state.spec.links_only else fitted.perplexity(test),
            "npmi": fitted.coherence_.mean(),
            "distance": match_topics(reference, fitted.topic_word_)[1].mean(),
            "elbo": fitted.elbo_[-1] if len(fitted.elbo_) else np.nan,
            "passes": round(fitted.history_.passes[-1]),
            "seconds": fitted.history_.seconds[-1],
            "converged": fitted.summary_["convergence"]["converged"],
        }
        for engine, fitted in models.items()
    ]
    return Comparison(pd.DataFrame(rows).set_index("engine"), models, skipped)


@dataclass(frozen=True, repr=False, eq=False)
class SizeChoice:
    """A `table` with a row per fit, the sizes that it points to, and the `reason` in words."""

    table: pd.DataFrame
    n_topics: int
    n_communities: int | None
    reason: str

    def plot(self) -> Figure:
        """Each score against the size that it judges, with the choice marked."""
        table = self.table
        curves: list[Any] = []
        if "link_auc" in table:
            at = table["n_topics"].iloc[0]
            scores = table[table["n_topics"] == at].set_index("n_communities")["link_auc"]
            curves.append((scores, "Communities", "AUC of held-out links", self.n_communities))
            table = table[table["n_communities"] == self.n_communities]
        by_topics = table.set_index("n_topics").sort_index()
        labels = {"perplexity": "Held-out perplexity", "npmi": "NPMI", "diversity": "Diversity"}
        curves += [
            (by_topics[name], "Topics", label, self.n_topics) for name, label in labels.items()
        ]
        return plots.sizes(curves)

    def __repr__(self) -> str:
        return f"{_as_text(self.table)}\n\n{section('Recommendation', self.reason)}"


def choose_size(
    model: Any,
    X: Any,
    n_topics: Sequence[int] | None = None,
    n_communities: Sequence[int] | None = None,
    held_out: float = 0.1,
) -> SizeChoice:
    """Fit copies of `model` at several sizes, and recommend one.

    Communities are chosen first, at the middle number of topics: the fewest whose AUC on
    held-out links is within a standard error of the best. Then, among the numbers of topics
    whose held-out perplexity is within 2% of the best, the highest (1 + NPMI) × diversity wins.

    Args:
        n_topics: the numbers of topics to try; by default only the model's own.
        n_communities: for Joint and CeTe, the numbers of communities to try.
        held_out: the share of documents, and of the remaining links, to leave out.
    """
    if n_topics is None and n_communities is None:
        raise ValueError("Give the sizes to try, such as n_topics=[10, 20, 40].")
    if n_communities is not None and not hasattr(model, "n_communities"):
        raise ValueError(f"{type(model).__name__} takes no n_communities. Joint and CeTe do.")
    topic_sizes = _sizes("n_topics", model.n_topics if n_topics is None else n_topics)
    community_sizes = [] if n_communities is None else _sizes("n_communities", n_communities)
    rng = _rng(model)
    trials = _Trials(model, *_split_documents(as_corpus(X), held_out, rng))
    chosen, reasons = None, []
    if community_sizes:
        trials.hold_out_links(held_out, rng)
        middle = topic_sizes[len(topic_sizes) // 2]
        chosen, reason = _best_communities([trials.row(middle, size) for size in community_sizes])
        reasons.append(reason)
    best, reason = _best_topics([trials.row(size, chosen) for size in topic_sizes])
    reasons += [reason] * (n_topics is not None)
    table = pd.DataFrame(trials.rows.values())
    return SizeChoice(table, best["n_topics"], best.get("n_communities"), "\n".join(reasons))


class _Trials:
    """Fits at each size on one split. The first trains any vectors, and the rest reuse them."""

    def __init__(self, model: Any, train: Corpus, test: Corpus) -> None:
        self.model, self.train, self.test = unfitted(model), train, test
        self.test_pairs: tuple[np.ndarray, ...] = ()
        self.rows: dict[tuple[int, int | None], dict[str, Any]] = {}

    def hold_out_links(self, share: float, rng: np.random.Generator) -> None:
        links = self.train.links
        if links is None or len(links) < FEWEST_LINKS:
            raise ValueError(f"Choosing n_communities needs a Corpus with {FEWEST_LINKS} links.")
        held = rng.permutation(len(links)) < max(1, round(share * len(links)))
        self.test_pairs = links[held], non_links(links, len(self.train), rng)
        self.train = replace(self.train, links=links[~held])

    def row(self, n_topics: int, n_communities: int | None) -> dict[str, Any]:
        if (n_topics, n_communities) not in self.rows:
            sizes = {"n_communities": n_communities} if n_communities else {}
            fitted = unfitted(self.model, n_topics=n_topics, **sizes).fit(self.train)
            if not self.rows:
                self.model = with_same_vectors(fitted)
            self.rows[n_topics, n_communities] = {"n_topics": n_topics} | self._scores(fitted)
        return self.rows[n_topics, n_communities]

    def _scores(self, fitted: Any) -> dict[str, Any]:
        n_communities = fitted._state.spec.n_communities
        scores = {} if n_communities is None else {"n_communities": n_communities}
        scores["perplexity"] = fitted.perplexity(self.test)
        scores["npmi"] = fitted.coherence_.mean()
        scores["diversity"] = topic_diversity(top_words(fitted.topic_word_, fitted.vocabulary_))
        if self.test_pairs:
            network: Any = fitted.doc_community_, fitted.block_rates_, self.train.links
            rates = [link_rates(pairs, *network) for pairs in self.test_pairs]
            scores["link_auc"], scores["link_auc_error"] = auc(*rates)
        return scores


def _best_communities(rows: list[dict[str, Any]]) -> tuple[int, str]:
    top = max(rows, key=lambda row: row["link_auc"])
    best = next(row for row in rows if row["link_auc"] >= top["link_auc"] - top["link_auc_error"])
    return best["n_communities"], (
        f"{best['n_communities']} communities: the fewest that rank held-out links within a "
        f"standard error of the best (AUC {best['link_auc']:.3f}).{_at_edge(best, rows)}"
    )


def _best_topics(rows: list[dict[str, Any]]) -> tuple[dict[str, Any], str]:
    limit = (1 + PERPLEXITY_TOLERANCE) * min(row["perplexity"] for row in rows)
    good = [row for row in rows if row["perplexity"] <= limit]
    best = max(good, key=lambda row: round((1 + row["npmi"]) * row["diversity"], 2))
    why = (
        f"the most coherent and diverse of the {len(good)} sizes that predict held-out words "
        f"within {PERPLEXITY_TOLERANCE:.0%} of the best"
        if len(good) > 1
        else f"no other size predicts held-out words within {PERPLEXITY_TOLERANCE:.0%} as well"
    )
    return best, f"{best['n_topics']} topics: {why}.{_at_edge(best, rows)}"


def _at_edge(best: dict[str, Any], rows: list[dict[str, Any]]) -> str:
    if len(rows) > 1 and best is rows[-1]:
        return " That is the most that was tried, so more may do better."
    if len(rows) > 1 and best is rows[0]:
        return " That is the fewest that was tried, so fewer may do as well."
    return ""


def _sizes(name: str, given: Any) -> list[int]:
    sizes = list(given) if np.iterable(given) else [given]
    if not sizes:
        raise ValueError(f"{name} needs one or more sizes to try.")
    for size in sizes:
        limits.check_count(name, size)
    return sorted({int(size) for size in sizes})


def _rng(model: Any) -> np.random.Generator:
    return np.random.default_rng(model.random_state)


def _split_documents(
    corpus: Corpus, share: float, rng: np.random.Generator
) -> tuple[Corpus, Corpus]:
    """Documents to fit, and others to score, which need a word to see and a word to predict."""
    if not 0 < share <= 0.5:
        raise ValueError(f"held_out must be above 0 and at most 0.5, not {share!r}.")
    usable = np.flatnonzero(corpus.counts.sum(axis=1) >= 2)
    if len(usable) < 2:
        raise ValueError("Holding documents out needs at least two that have two words or more.")
    size = min(max(1, round(share * len(usable))), MOST_HELD_OUT)
    held = np.isin(np.arange(len(corpus)), rng.permutation(usable)[:size])
    return corpus.subset(~held), corpus.subset(held)


def _as_text(table: pd.DataFrame) -> str:
    def cell(column: str, value: Any) -> str:
        return "-" if pd.isna(value) else _FORMATS.get(column, "{}").format(value)

    cells = {column: [cell(column, value) for value in table[column]] for column in table}
    return pd.DataFrame(cells).to_string(index=False)
