"""`Problem`'s two half-steps, as sums over shards."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from topyro.inference.cete import MEMBERS, MOST_HALVINGS, communities_of
from topyro.inference.device import jit
from topyro.inference.joint import JointMixture
from topyro.inference.joint_interests import word_tables
from topyro.inference.kernel import float_type
from topyro.inference.lda import DocumentMixture, per_document
from topyro.inference.problem import POINTERS, Counts, Parts, Tables
from topyro.inference.sharded import steps
from topyro.inference.sharded.place import Place, Source, Step, Task
from topyro.inference.sites import DirichletSite, Params, flat


class ShardedProblem:
    """One model on the shards of one place.

    The `params` that come and go have tables of no rows in place of the documents' own, which
    stay with their shards. `parts` is assembled for no documents.
    """

    def __init__(self, parts: Parts, source: Source, place: Place) -> None:
        self.parts, self.source, self.place = parts, source, place
        self.n_shards = len(source.bounds) - 1
        self._total: Any = None

    def fill(self, shards: Iterable[Params]) -> None:
        """Start each shard afresh, with these parameters of its own."""
        degrees = (np.diff(self.source.adjacency(n).indptr) for n in range(self.n_shards))
        self.place.fill(
            own | {steps.DEGREE: degree.astype(float_type())}
            for own, degree in zip(shards, degrees, strict=True)
        )

    def rows(self, params: Params, *others: str) -> Iterator[Params]:
        """Each shard's own parameters, and these other tables."""
        return self.place.tables([*filter(per_document, params), *others])

    def state(self, params: Params) -> Iterator[Params]:
        """All that `fill` needs to go on from here."""
        return self.rows(params, *[POINTERS] * self.parts.pointers)

    def run(self, step: Step, params: Params, given: Any = None) -> Any:
        own = tuple(filter(per_document, params))
        topics = tuple(name for name in params if name.startswith("topic_"))
        shared = steps.Shared(
            replace(self.parts, words=None, entities=None),  # type: ignore[arg-type]
            {name: value for name, value in params.items() if name not in own + topics},
            own,
            self.source.n_links,
            self._total,
            given,
        )
        return self.place.run(Task(step, shared, float_type() == np.float64))

    def publish(self, step: Step, params: Params, given: Any = None, name: str = MEMBERS) -> None:
        """Run a step that changes memberships, or proposes to, and tell the linked documents."""
        self._total = self.run(step, params, given)
        if communities_of(self.parts):
            self.place.exchange(name, steps.NEIGHBOURS)

    def walk(self, method: Callable, params: Params, numbers: range, *tables: str) -> None:
        """For Joint, work out in turn these of the sums over neighbours that `method` asks for."""
        for number in numbers if isinstance(self.parts.mixture, JointMixture) else ():
            self.run(steps.ask, params, (method, number, tables))
            self.place.exchange(steps.ASKED, steps.WALK[number])

    def results(self, params: Params) -> list[str]:
        """After `expect`, give each shard its tables of topics by document, and name them."""
        if joint := isinstance(self.parts.mixture, JointMixture):
            given = jax.tree.map(np.asarray, word_tables(self.parts, params))
            self.run(steps.soften, params, given)
        self.walk(steps.doc_topic_of, params, range(2), steps.COUNTS)
        self.run(steps.doc_topic, params)
        return ["doc_topic", "doc_interests"] if joint else ["doc_topic"]

    def expect(self, params: Params, advance: bool = True) -> tuple[Any, float]:
        """The sums that `maximise` needs, and the ELBO."""
        self.walk(Parts.doc_weights, params, range(2))
        tables, *terms = _before_pass(self.parts, params)
        given = jax.tree.map(np.asarray, tables), advance
        counts, statistics, elbo = self.run(steps.expect, params, given)
        # Every shard has counted the mixture's own KL, which is all the ELBO of no documents.
        of_mixture, of_topics = (np.asarray(term).sum(dtype=np.float64) for term in terms)
        return (counts, *statistics), float(elbo - (self.n_shards - 1) * of_mixture + of_topics)

    def maximise(self, params: Params, sums: Any) -> Params:
        params = _after_pass(self.parts, params, *sums, float(self.source.bounds[-1]))
        if not communities_of(self.parts):
            self.run(steps.update, params)
            return params
        # The way back starts with the two steps that `expect` took, whose sums still hold.
        self.walk(steps.interests_of, params, range(2, 4), steps.COUNTS)
        self.publish(steps.propose, params, name=steps.CHANGE)
        halves = (0.5**n for n in range(MOST_HALVINGS))
        step = next((step for step in halves if self.run(steps.gain, params, step) >= 0), 0.0)
        self.publish(steps.move, params, step)
        return params


def without_rows(params: Params) -> Params:
    return {
        name: np.array(value[:0]) if per_document(name) else value
        for name, value in params.items()
        if name != POINTERS
    }


@register_dataclass
@dataclass(frozen=True)
class _Pooled(DirichletSite):
    """All the documents' θ as their prior sees them: by the mean of E log θ."""

    mean_logs: Array

    def moments(self, params: Params) -> Array:
        return self.mean_logs


@jit
def _before_pass(parts: Parts, params: Params) -> tuple[Tables, Array, Array]:
    of_topics = flat(*(-site.kl(params) for site in parts.emissions))
    return parts.tables(params), parts.mixture.elbo(params), of_topics


@jit
def _after_pass(
    parts: Any, params: Params, counts: Counts, statistics: Any, logs: Any, n_docs: float
) -> Params:
    if logs is not None:
        pooled = _Pooled(parts.mixture.site.name, parts.mixture.site.prior, logs / n_docs)
        parts = replace(parts, mixture=DocumentMixture(pooled))
    return parts.update_shared(params, counts, statistics)
