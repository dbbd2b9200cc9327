"""Topic models for documents with links or a knowledge graph.

Names load on first use: importing any `topyro.*` module runs this file, and `topyro --help`
must answer without JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from topyro.baselines import DCSBM, LFLDA, TopicVec
    from topyro.comparison import choose_size, compare
    from topyro.corpus import Aliases, Corpus, Shards, Vectors
    from topyro.demo_data import scipy_docs
    from topyro.estimators import CILDA, KGELDA, LDA, CeTe, CorrLDA
    from topyro.joint import Joint
    from topyro.models import Prior
    from topyro.saving import load

_MODULE_OF = {
    "Aliases": "corpus",
    "CILDA": "estimators",
    "CeTe": "estimators",
    "Corpus": "corpus",
    "CorrLDA": "estimators",
    "DCSBM": "baselines",
    "Joint": "joint",
    "KGELDA": "estimators",
    "LDA": "estimators",
    "LFLDA": "baselines",
    "Prior": "models",
    "Shards": "corpus",
    "TopicVec": "baselines",
    "Vectors": "corpus",
    "choose_size": "comparison",
    "compare": "comparison",
    "load": "saving",
    "scipy_docs": "demo_data",
}

__all__ = [
    "CILDA",
    "DCSBM",
    "KGELDA",
    "LDA",
    "LFLDA",
    "Aliases",
    "CeTe",
    "Corpus",
    "CorrLDA",
    "Joint",
    "Prior",
    "Shards",
    "TopicVec",
    "Vectors",
    "choose_size",
    "compare",
    "load",
    "scipy_docs",
]


def __getattr__(name: str) -> Any:
    if name == "diagnostics":
        return import_module("topyro.diagnostics")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'topyro' has no attribute {name!r}")
    return getattr(import_module(f"topyro.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
