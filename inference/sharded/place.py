"""What the driver asks of the place where shards live."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import add
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from scipy import sparse

from topyro.inference.device import full_precision
from topyro.inference.problem import Documents
from topyro.inference.sites import Params

DOCUMENTS = "documents"  # of a shard's entries, the one that is no table

Shard = Callable[[str], Any]  # gives the shard's documents, or one of its tables, by name
Step = Callable[[Any, Shard], tuple[Params, Any]]  # tables to keep, and a term of a sum


class Source(NamedTuple):
    """A corpus that is read a shard at a time."""

    bounds: Sequence[int]  # each shard's first row, then the number of documents
    documents: Callable[[int], Documents]
    adjacency: Callable[[int], sparse.csr_array]  # a shard's documents × all documents
    n_tokens: float
    n_links: int
    folder: Path | None = None  # for temporary files


@dataclass(frozen=True, eq=False)
class Task:
    """A step, with what all the shards are told. It changes nothing, so it may run twice."""

    step: Step
    shared: Any
    double: bool  # JAX's precision, which other threads and processes do not inherit

    def __call__(self, shard: Shard) -> tuple[Params, Any]:
        with jax.enable_x64(self.double), full_precision():
            return jax.tree.map(np.asarray, self.step(self.shared, shard))


class Place(Protocol):
    def fill(self, shards: Iterable[Params]) -> None:
        """Start afresh, with these tables for each shard."""

    def run(self, task: Task) -> Any:
        """Run the task on every shard, keep its tables there, and return the sum of its terms."""

    def exchange(self, name: str, into: str) -> None:
        """Make the table `into`: for each document, the sum of its neighbours' rows of `name`."""

    def tables(self, names: Sequence[str]) -> Iterator[Params]:
        """These tables of each shard in turn."""


class ShardsLost(ConnectionError):
    """A place no longer has all its shards."""


def summed(terms: Iterable[Any]) -> Any:
    """The sum of trees of arrays, in order."""
    terms = iter(terms)
    total = next(terms)
    for term in terms:
        total = jax.tree.map(add, total, term)
    return total
