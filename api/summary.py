"""The record of a fit: its settings, its counts, how it ended, and what the user should know."""

import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from topyro.corpus import Corpus
from topyro.inference.engines import Fit
from topyro.inference.problem import Parts
from topyro.state import Prepared

PLACES = ("client", "checkpoint")  # settings that say where a fit runs, and are never recorded
_WARNINGS = {
    "documents_without_words": "documents have no word of the vocabulary",
    "self_links": "links from a document to itself were dropped",
    "unknown_links": "links were dropped for naming an unknown id",
    "words_without_vectors": "words had no vector, and took one from the words around them",
    "mentions_without_vectors": "mentions were skipped because their entity has no vector",
    "mentions_without_words": "mentions were skipped because their document has no words",
    "blocks_at_bound": "block rates sit at the bound that Bernoulli links impose",
}


def summarise(
    model: Any,
    engine: str,
    corpus: Corpus,
    prepared: Prepared,
    parts: Parts,
    fit: Fit,
    seconds: float,
) -> dict[str, Any]:
    history, data = fit.history, prepared.data
    counts = {
        "documents": len(corpus),
        "words": len(corpus.vocabulary),
        "tokens": int(corpus.counts.sum()),
        **({} if data.links is None else {"links": len(data.links)}),
        **corpus.notes,
        **prepared.notes,
    }
    if prepared.spec.bernoulli and "block_rates.value" in fit.params:
        bound = float(parts.mixture.links.bound)  # type: ignore[union-attr]
        counts["blocks_at_bound"] = int(np.sum(fit.params["block_rates.value"] > 0.999 * bound))
    warnings = [f"{counts[key]:,} {text}." for key, text in _WARNINGS.items() if counts.get(key)]
    if prepared.spec.n_topics > len(corpus):
        warnings.append("There are more topics than documents, so some are empty or alike.")
    if history.interrupted:
        warnings.append("The fit was interrupted before it converged.")
    elif history.elbo and not history.converged:
        warnings.append("The ELBO was still moving at the last iteration: raise max_iter.")
    settings = model.get_params(deep=False) | {"inference": engine}
    settings = {name: value for name, value in settings.items() if name not in PLACES}
    if prepared.spec.n_communities is not None:
        settings["n_communities"] = prepared.spec.n_communities
    return {
        "model": model.name,
        "settings": {name: _described(value) for name, value in settings.items()},
        "counts": counts,
        "convergence": {
            "converged": history.converged if history.elbo else None,
            "iterations": len(history.elbo) or int(sum(history.passes)),
            "elbo": history.elbo[-1] if history.elbo else None,
        },
        "device": "cpu" if engine == "gibbs" else jax.default_backend(),
        "fit_seconds": round(seconds, 3),
        "warnings": warnings,
    }


def _described(value: Any) -> Any:
    """A setting as JSON. A path shrinks to its file's name, since results get passed around."""
    if isinstance(value, str | os.PathLike):
        return Path(value).name
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, dict):
        return {name: _described(entry) for name, entry in value.items()}
    return type(getattr(value, "distribution", value)).__name__


def added_notes(notes: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """`transform`'s notes on two batches. Distinct words do not add, so the larger count stands."""
    most = max(notes, more, key=lambda each: each.get("unseen_words", -1))
    sums = ("unseen_tokens", "documents_without_words")
    return most | {name: notes.get(name, 0) + more[name] for name in sums}
