"""Copies of an estimator for fitting again, without training its vectors again."""

import copy
from typing import Any

from topyro.summary import PLACES


def unfitted(model: Any, **settings: Any) -> Any:
    """A fresh copy. Unlike scikit-learn's `clone`, it shares graphs and optimisers."""
    fresh = copy.copy(model)
    vars(fresh).pop("_fit_state", None)
    return fresh.set_params(warm_start=False, **dict.fromkeys(PLACES) | settings)


def with_same_vectors(fitted: Any, **settings: Any) -> Any:
    """A fresh copy that is given the word or entity vectors that `fitted` used."""
    state = fitted._state
    inputs: dict[str, Any] = {}
    if state.spec.word_vectors is not None:
        inputs = {"word_vectors": state.word_vectors()}
    if state.linker is not None:
        inputs |= {"aliases": state.linker.aliases, "graph": None}
        if state.spec.entity_vectors is not None:
            inputs["entity_vectors"] = state.linker.vectors
    return unfitted(fitted, **inputs | settings)


def continued(fitted: Any, X: Any, **settings: Any) -> Any:
    """A copy that has gone on from where `fitted` stopped, which stays as it is."""
    model = copy.copy(fitted).set_params(warm_start=True, **dict.fromkeys(PLACES) | settings)
    return model.fit(X).set_params(warm_start=False)


def quiet(model: Any) -> Any:
    """A copy without a progress bar, for a job that shows its own."""
    return copy.copy(model).set_params(progress=False)
