"""A knowledge graph: named entities, named relations, and triples that index them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from topyro.corpus.cells import cell_text
from topyro.corpus.files import PathLike, atomic_path, format_suffix, open_binary
from topyro.corpus.tables import read_table
from topyro.corpus.tokens import numbered_stream
from topyro.corpus.vocabulary import positions_in

Triple = tuple[str, str, str]
COLUMNS = ("head", "relation", "tail")
_RELATION_HEADINGS = ("relation", "relationship", "rel", "predicate")
_NEEDS_QUOTES = re.compile(r'^#|["\t\r\n]')


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Distinct triples, as rows of (head, relation, tail) that index `entities` and `relations`.

    Everything is in order of first appearance. Iterating gives the triples by name.
    """

    entities: tuple[str, ...]
    relations: tuple[str, ...]
    triples: NDArray[np.int32]

    @classmethod
    def read(cls, path: Any, *, encoding: str | None = None) -> "Graph":
        """Read a table with the columns head, relation and tail, with or without a header."""
        heads, relations, tails = read_table(path, COLUMNS, encoding=encoding).values()
        # A header such as "e1, relation, e2" names too few columns for the table reader to see it.
        start = int(
            any(
                name.lower() in _RELATION_HEADINGS and relations.count(name) == 1
                for name in relations[:1]
            )
        )
        if len(heads) == start:
            raise ValueError(f"{path} has a header but no triples.")
        del heads[:start], relations[:start], tails[:start]
        graph = cls._from_columns(heads, relations, tails)
        _check_column_order(graph, path)
        return graph

    @classmethod
    def from_triples(cls, triples: Iterable[Sequence[Any]]) -> "Graph":
        """Collect (head, relation, tail) triples. Names become strings, and repeats merge."""
        names = list(chain.from_iterable(map(_names, triples)))
        if not names:
            raise ValueError("A graph needs at least one triple.")
        return cls._from_columns(names[::3], names[1::3], names[2::3])

    @classmethod
    def _from_columns(cls, heads: list[str], relations: list[str], tails: list[str]) -> "Graph":
        ends = numbered_stream([chain.from_iterable(zip(heads, tails, strict=True))])
        kinds = numbered_stream([relations])
        triples = np.column_stack([ends.tokens[::2], kinds.tokens, ends.tokens[1::2]])
        return cls(ends.types, kinds.types, _distinct(triples))

    def __len__(self) -> int:
        return len(self.triples)

    def __iter__(self) -> Iterator[Triple]:
        for head, relation, tail in self.triples.tolist():
            yield self.entities[head], self.relations[relation], self.entities[tail]

    def __repr__(self) -> str:
        return f"Graph({self.describe()})"

    def describe(self) -> str:
        """The graph's size, in words."""
        sizes = f"{len(self.entities):,} entities, {len(self.relations):,} relations"
        return f"{len(self):,} triples, {sizes}"

    def write(self, path: PathLike) -> None:
        """Write tab-separated triples atomically, compressed if the suffix says so."""
        check_output_format(path)
        # Bare lines are what other programs expect, but would not read back with names like these.
        quoted = any(map(_NEEDS_QUOTES.search, self.entities + self.relations))
        with (
            atomic_path(path) as temporary,
            open_binary(temporary, "wb") as file,
            io.TextIOWrapper(file, encoding="utf-8", newline="") as text,
        ):
            quoting: Literal[0, 1] = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
            writer = csv.writer(text, delimiter="\t", lineterminator="\n", quoting=quoting)
            writer.writerows(chain([COLUMNS] if quoted else [], self))

    def relation_counts(self) -> Counter[str]:
        """How many triples each relation has."""
        return Counter(
            dict(zip(self.relations, np.bincount(self.triples[:, 1]).tolist(), strict=True))
        )

    def encode(self, other: "Graph") -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """The triples of `other` whose names this graph has, in its indices, and a mask of them."""
        entities = positions_in(self.entities, other.entities)
        relations = positions_in(self.relations, other.relations)
        heads, kinds, tails = other.triples.T
        triples = np.column_stack([entities[heads], relations[kinds], entities[tails]])
        seen = np.all(triples >= 0, axis=1)
        return triples[seen].astype(np.int32), seen


def require_overlap(graph: Graph, held_out: Graph, role: str) -> None:
    """Refuse held-out triples of which none can be ranked."""
    if not graph.encode(held_out)[1].any():
        raise ValueError(
            f"No {role} triple has entities and a relation that occur in the training triples. "
            "Check that both use the same names, in the order head, relation, tail."
        )


def check_output_format(path: PathLike) -> None:
    """Refuse a name that promises a format other than tab-separated text."""
    if format_suffix(path) in (".csv", ".xlsx", ".parquet", ".json", ".jsonl"):
        raise ValueError(f"Triples are written with tabs. End {path} in .tsv or .tsv.gz.")


def both_directions(triples: NDArray[np.int32], n_relations: int) -> NDArray[np.int32]:
    """The triples, then each one reversed under an inverse relation, numbered r + n_relations."""
    return np.concatenate([triples, triples[:, ::-1] + np.array([0, n_relations, 0], np.int32)])


def _distinct(triples: NDArray[np.int32]) -> NDArray[np.int32]:
    """The first of each triple's repeats, in order."""
    order = np.lexsort((triples[:, 1], triples[:, 0].astype(np.int64) << 32 | triples[:, 2]))
    repeated = ~np.diff(triples[order], axis=0).any(axis=1)
    return np.delete(triples, order[1:][repeated], axis=0)


def _check_column_order(graph: Graph, path: Any) -> None:
    """Refuse a table whose relations stand first or last, as those of KB2E and OpenKE do."""
    first, last = (set(compress(graph.entities, np.bincount(graph.triples[:, n]))) for n in (0, 2))
    middle = set(graph.relations)
    for place, outer, other in (("first", first, last), ("last", last, first)):
        middle_holds_entities = len(middle & other) > max(len(middle) / 4, 2)
        if middle_holds_entities and len(outer) < len(middle) and outer.isdisjoint(middle | other):
            raise ValueError(
                f"{path} seems to have its relations, such as {min(outer)!r}, in the {place} "
                "column. Add a header that says which column is head, relation and tail."
            )


def _names(triple: Sequence[Any]) -> list[str]:
    names = [] if isinstance(triple, str) else [cell_text(name).strip() for name in triple]
    if len(names) != 3 or not all(names):
        raise ValueError(f"A triple needs a head, a relation and a tail, but one is {triple!r}.")
    return names
