"""A fit as an ArviZ DataTree."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from arviz_base import from_dict
from numpyro.distributions import Dirichlet, Distribution

from topyro import limits
from topyro.diagnostics.findings import posterior_of
from topyro.inference.diagnostics.posterior import (
    draw,
    draw_dirichlet,
    guide_factors,
    is_point,
    rows_of,
)
from topyro.inference.diagnostics.predictive import frequency_ranks, predictive_statistics
from topyro.models.distributions.links import block_matrix
from topyro.models.families import unwrapped

MOST_VALUES = 125_000_000  # half a gigabyte
DEFAULT_DOCUMENTS = 100
DEFAULT_PER_TOPIC, DEFAULT_ITEMS = 3, 200
DIMS = {
    "alpha": ["topic"],
    "doc_topic": ["document", "topic"],
    "doc_interests": ["document", "topic"],
    "topic_word": ["topic", "word"],
    "topic_entity": ["topic", "entity"],
    "topic_direction": ["topic", "dimension"],
    "kappa": ["topic"],
    "doc_community": ["document"],  # the site "community", whose name a dimension has taken
    "community_weights": ["community"],
    "community_topic": ["community", "topic"],
    "topic_embedding": ["topic", "dimension"],
    "block_rates": ["community", "other_community"],
    "topic_share": ["topic"],
    "word_probability": ["topic", "place"],
    "word_frequency": ["rank"],
}


def to_arviz(
    model: Any,
    X: Any = None,
    *,
    sites: Sequence[str] | None = None,
    documents: Sequence[str] | None = None,
    words: Sequence[str] | None = None,
    n_draws: int = 200,
    n_predictive: int = 30,
    random_state: int = 0,
) -> Any:
    """Draws from a fit, as a DataTree with named dimensions.

    A variational fit gives one chain of independent draws from its guide, about which R-hat and
    ESS say nothing; its point estimates go in `constant_data`. Gibbs sampling gives its traces,
    to which `documents`, `words` and `n_draws` do not apply.

    Args:
        X: the fitted documents. They add the statistics of the predictive checks, as
            `observed_data`, and `n_predictive` draws in each of the two predictive groups.
        sites: the variables to export; by default all.
        documents: the ids to export; by default the first 100.
        words: the words to export; by default each topic's top three, 200 at most.
    """
    limits.check_count("n_draws", n_draws)
    limits.check_count("n_predictive", n_predictive)
    state, rng = model._state, np.random.default_rng(random_state)
    posterior = None if X is None else posterior_of(model, X)
    coords: dict[str, Any] = {}
    if state.fit.traces:
        if documents is not None or words is not None:
            raise ValueError("Gibbs sampling traces no documents, and only each topic's top words.")
        groups = _from_chains(state.fit.traces, sites)
    else:
        groups, coords = _from_guide(model, sites, documents, words, n_draws, rng)
    if posterior is not None:
        coords["rank"] = frequency_ranks(state.spec.n_words)
        seed = rng.integers(2**31)  # one seed, so that both groups describe the same documents
        for name, prior in [("prior_predictive", True), ("posterior_predictive", False)]:
            rng = np.random.default_rng(seed)
            observed, drawn = predictive_statistics(posterior, n_predictive, rng, prior)
            groups[name] = {statistic: values[None] for statistic, values in drawn.items()}
        groups["observed_data"] = observed
    filled = {name: group for name, group in groups.items() if group}
    tree = from_dict(filled, coords=coords, dims=DIMS)
    if "word_probability" in groups["posterior"]:
        traced = np.array(model.vocabulary_)[state.fit.traces["traced_words"]]
        tree["posterior"].coords["word"] = (("topic", "place"), traced)
    tree.attrs |= {"model": model.name, "inference": model.summary_["settings"]["inference"]}
    return tree


def _from_chains(traces: Mapping[str, np.ndarray], sites: Sequence[str] | None) -> dict[str, Any]:
    variables = {name: values for name, values in traces.items() if name in DIMS}
    return {"posterior": _chosen(variables, sites), "sample_stats": {"lp": traces["log_joint"]}}


def _from_guide(
    model: Any, sites: Any, documents: Any, words: Any, n_draws: int, rng: np.random.Generator
) -> tuple[dict[str, Any], dict[str, Any]]:
    fitted = model._state.fitted
    labels = {"document": fitted.ids, "word": fitted.vocabulary, "entity": fitted.entity_ids}
    first = fitted.ids[:DEFAULT_DOCUMENTS]
    kept = {
        "document": _positions(first if documents is None else documents, fitted.ids, "documents"),
        "word": _leading(fitted.topic_word)
        if words is None
        else _positions(words, fitted.vocabulary, "words"),
    }
    if fitted.topic_entity is not None:
        kept["entity"] = _leading(fitted.topic_entity)
    rows = kept["document"]
    factors = guide_factors(model._state.spec, rows_of(model.params_, rows), len(rows))
    if "community" in factors:
        factors["doc_community"] = factors.pop("community")
    factors = _chosen(factors, sites)
    columns = {name: kept.get(DIMS[name][-1]) if len(DIMS[name]) > 1 else None for name in factors}
    n_values = sum(
        _size(q, columns[name]) * (1 if is_point(q) else n_draws) for name, q in factors.items()
    )
    if n_values > MOST_VALUES:
        raise ValueError(
            f"These draws would take {4 * n_values / 1e9:,.1f} GB, and the limit is "
            f"{4 * MOST_VALUES / 1e9} GB. Choose fewer sites, documents, words or draws."
        )
    groups: dict[str, Any] = {"posterior": {}, "constant_data": {}}
    for name, factor in factors.items():
        values = _draws(factor, columns[name], 1 if is_point(factor) else n_draws, rng)
        if name == "block_rates":
            values = np.asarray(jax.vmap(block_matrix)(jax.device_put(values)))
        if is_point(factor):
            groups["constant_data"][name] = values[0]
        else:
            groups["posterior"][name] = values[None]
    return groups, {dim: [labels[dim][at] for at in places] for dim, places in kept.items()}


def _draws(
    factor: Distribution, columns: np.ndarray | None, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """One draw at a time, so that only the wanted columns are ever stored."""
    base: Any = unwrapped(factor)
    if columns is not None and isinstance(base, Dirichlet):
        # Merging the other columns of a Dirichlet leaves a Dirichlet, so they need no draws.
        rest = np.delete(base.concentration, columns, axis=1).sum(axis=1, dtype=float)
        merged = np.column_stack([base.concentration[:, columns], np.maximum(rest, 1e-30)])
        draws = (draw_dirichlet(merged, rng)[:, :-1] for _ in range(n_draws))
    else:
        wanted = slice(None) if columns is None else columns
        draws = (draw(factor, rng)[..., wanted] for _ in range(n_draws))
    return np.stack([x.astype(np.float32) if x.dtype.kind == "f" else x for x in draws])


def _size(factor: Distribution, columns: np.ndarray | None) -> int:
    shape = factor.shape()
    return int(np.prod(shape if columns is None else (*shape[:-1], len(columns))))


def _chosen(variables: dict[str, Any], sites: Sequence[str] | None) -> dict[str, Any]:
    names = list(variables) if sites is None else [sites] if isinstance(sites, str) else sites
    for name in names:
        limits.check_choice("A site of this fit", name, *variables)
    return {name: variables[name] for name in names}


def _positions(wanted: Any, labels: Sequence[str], what: str) -> np.ndarray:
    position = {label: at for at, label in enumerate(labels)}
    wanted = [wanted] if isinstance(wanted, str) else list(dict.fromkeys(map(str, wanted)))
    if unknown := [label for label in wanted if label not in position]:
        raise ValueError(f"The model does not have these {what}: {unknown[:5]}.")
    if not wanted:
        raise ValueError(f"Give one or more {what}, or leave their sites out with `sites`.")
    return np.array([position[label] for label in wanted])


def _leading(table: np.ndarray) -> np.ndarray:
    """The columns that lead some row: every row's first, then every row's second, and so on."""
    ranked = np.argsort(-table, axis=1, kind="stable")[:, :DEFAULT_PER_TOPIC].T.ravel()
    return np.array(list(dict.fromkeys(ranked.tolist()))[:DEFAULT_ITEMS])
