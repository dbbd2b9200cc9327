"""Saved models: one NumPy archive of arrays and JSON, with no pickle. See docs/api.md."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any

import jax
import numpy as np
import numpyro.distributions
from numpyro.distributions import Distribution

from topyro.baselines import DCSBM, LFLDA, TopicVec
from topyro.corpus import Aliases, Tokenizer, Vectors
from topyro.corpus.archives import read_member, write_archive
from topyro.corpus.links import adjacency
from topyro.corpus.mapped import is_mapped
from topyro.estimator import TopicModel
from topyro.estimators import CILDA, KGELDA, LDA, CeTe, CorrLDA
from topyro.inference.assemble import Spec
from topyro.inference.engines import Fit
from topyro.inference.joint import INTERESTS
from topyro.inference.loop import History
from topyro.joint import Joint
from topyro.models import Prior, distributions
from topyro.report import Fitted
from topyro.state import Linker, State, as_rows
from topyro.summary import PLACES

FORMAT_VERSION = 3  # a field that an earlier version lacks takes its default, or see `_upgraded`

# A file can name these classes and NumPyro's distributions, and nothing else.
_RECORDS = {
    c.__name__: c for c in (Aliases, Fit, Fitted, History, Linker, Prior, Spec, State, Vectors)
}
_MODELS: dict[str, Any] = {
    c.__name__: c for c in (LDA, CeTe, KGELDA, CILDA, CorrLDA, Joint, TopicVec, LFLDA, DCSBM)
}
# What a fit needed of these settings is in its state. Paths stay out, since files get shared.
_INPUTS = ("graph", "aliases", "entity_vectors", "word_vectors", "optimiser", *PLACES)


class UnsavedPrior:
    """Stands for a distribution that a file cannot describe."""


def save(model: TopicModel, path: Any) -> None:
    state = model._state
    settings = {name: v for name, v in model.get_params(deep=False).items() if name not in _INPUTS}
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None
    if not isinstance(settings.get("method", ""), str):  # the user's own; its vectors are kept
        del settings["method"]
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format": "topyro",
        "version": FORMAT_VERSION,
        "model": next(c.__name__ for c in type(model).__mro__ if c in _MODELS.values()),
        "settings": encode(settings, arrays),
        "state": encode(replace(state, fitted=replace(state.fitted, texts=None)), arrays),
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    write_archive(path, arrays.items())


def load(path: Any, priors: dict[str, Any] | None = None) -> Any:
    """Open a saved model, or the folder that `topyro fit` wrote.

    `priors` supplies any prior that was of a class of the user's own, which a file cannot hold.
    """
    path = Path(path) / "model.npz" if Path(path).is_dir() else Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            version = header["version"]
            if version <= FORMAT_VERSION:
                model = _MODELS[header["model"]](**decode(header["settings"], archive))
                state = decode(header["state"], archive)
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a whole topyro model: it may be cut short or damaged ({error})."
        ) from None
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer topyro. This one reads up to "
            f"version {FORMAT_VERSION}: upgrade it."
        )
    for saved in (model.priors or {}, state.spec.priors):
        for name in saved:
            if any(isinstance(part, UnsavedPrior) for part in jax.tree.leaves(saved[name])):
                if name not in (priors or {}):
                    raise ValueError(
                        f"The prior for '{name}' was of a class that a file cannot hold. Give it "
                        f"again: topyro.load(path, priors={{'{name}': ...}})."
                    )
                saved[name] = (priors or {})[name]
    model._fit_state = _upgraded(state)
    return model.set_params(**_inputs_from(state, model.get_params()))


def _upgraded(state: State) -> State:
    """Up to version 2, Joint's `doc_topic` blended the guide's mean interests."""
    if INTERESTS not in state.fit.params or state.fitted.doc_interests is not None:
        return state
    fitted = state.fitted
    linked = np.diff(adjacency(fitted.links, len(fitted.ids)).indptr)[:, None] > 0
    interests = np.where(linked, as_rows(state.fit.params[INTERESTS]), fitted.doc_topic)
    return replace(state, fitted=replace(fitted, doc_interests=interests))


def _inputs_from(state: State, settings: dict[str, Any]) -> dict[str, Any]:
    """The vectors and aliases that the fit used, so that a clone fits the same model."""
    inputs: dict[str, Any] = {}
    if state.spec.word_vectors is not None and state.fitted.summary["settings"]["word_vectors"]:
        inputs["word_vectors"] = state.word_vectors()
    if state.linker is not None:
        inputs |= {"aliases": state.linker.aliases, "entity_vectors": state.linker.vectors}
    return {name: value for name, value in inputs.items() if name in settings}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`. Every mapping is tagged, so that no user's key can pass for a tag."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if hasattr(value, "__array__"):
        arrays[name := f"array_{len(arrays)}"] = value if is_mapped(value) else np.asarray(value)
        return {"array": name}
    if isinstance(value, Tokenizer):
        return {"tokenizer": value.to_json()}
    if isinstance(value, Mapping):
        return {"mapping": {name: encode(entry, arrays) for name, entry in value.items()}}
    if is_dataclass(value):
        entries = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        return {"record": type(value).__name__, "fields": encode(entries, arrays)}
    if isinstance(value, Distribution | UnsavedPrior):
        arguments = _arguments(value)
        if arguments is None:
            return {"unsaved": type(value).__name__}
        return {"distribution": type(value).__name__, "fields": encode(arguments, arrays)}
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    return [entry if isinstance(entry, str) else encode(entry, arrays) for entry in value]


def _distribution_class(name: str) -> Any:
    found = getattr(distributions, name, None) or getattr(numpyro.distributions, name, None)
    return found if isinstance(found, type) and issubclass(found, Distribution) else None


def _arguments(distribution: Any) -> dict[str, Any] | None:
    """What builds `distribution` again, if it is a known class that keeps its arguments."""
    if _distribution_class(type(distribution).__name__) is not type(distribution):
        return None
    names = [name for name in signature(type(distribution)).parameters if name != "validate_args"]
    if isinstance(distribution, numpyro.distributions.MultivariateNormal):
        names = ["loc", "scale_tril"]
    arguments = {name: getattr(distribution, name, UnsavedPrior()) for name in names}
    plain = np.ndarray | np.generic | jax.Array | int | float | tuple | None
    for value in arguments.values():
        if not isinstance(value, plain) and _arguments(value) is None:
            return None
    return arguments


def decode(value: Any, archive: Any) -> Any:
    if isinstance(value, list):
        return [entry if isinstance(entry, str) else decode(entry, archive) for entry in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return read_member(archive, value["array"])
    if "tuple" in value:
        return tuple(decode(value["tuple"], archive))
    if "tokenizer" in value:
        return Tokenizer.from_json(value["tokenizer"])
    if "mapping" in value:
        return {name: decode(entry, archive) for name, entry in value["mapping"].items()}
    if "unsaved" in value:
        return UnsavedPrior()
    make = (
        _RECORDS[value["record"]]
        if "record" in value
        else _distribution_class(value["distribution"])
    )
    return make(**decode(value["fields"], archive))
