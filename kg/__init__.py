"""Knowledge graphs: reading, embedding, ranking, entity linking, and extension from text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from topyro.kg.extension import Extension, extend
from topyro.kg.graph import Graph
from topyro.kg.linking import aliases_for, link_entities
from topyro.kg.parsing import parse_texts, read_conllu

if TYPE_CHECKING:
    from topyro.kg.methods import METHODS, Method
    from topyro.kg.ranking import Embedding, evaluate, rank
    from topyro.kg.training import train

__all__ = [
    "METHODS",
    "Embedding",
    "Extension",
    "Graph",
    "Method",
    "aliases_for",
    "evaluate",
    "extend",
    "link_entities",
    "parse_texts",
    "rank",
    "read_conllu",
    "train",
]

_NEED_JAX = {
    "METHODS": "methods",
    "Method": "methods",
    "Embedding": "ranking",
    "evaluate": "ranking",
    "rank": "ranking",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _NEED_JAX:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_JAX[name]}"), name)
