"""What one shard does in a pass. Each step calls the mixture's own methods on the shard's rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from topyro.inference.cete import MEMBERS, Move, communities_of
from topyro.inference.joint import JointMixture, evidence
from topyro.inference.joint_interests import reported_interests
from topyro.inference.lda import DocumentMixture, own_rows
from topyro.inference.pointers import even_pointers
from topyro.inference.problem import POINTERS, Parts
from topyro.inference.sharded.place import DOCUMENTS, Shard
from topyro.inference.sharded.surroundings import View, evaluate, share_of_total
from topyro.inference.sites import Params
from topyro.models.special import row_sums

# A shard's tables, beside its parameters.
COUNTS, DEGREE, CHANGE, LOGITS, ASKED = "counts", "degree", "change", "logits", "asked"
NEIGHBOURS = "neighbours"  # the sum of their memberships, or after a proposal, of their changes
WALK = tuple(f"walk {number}" for number in range(4))  # Joint's sums: two steps out, two back

Result = tuple[Params, Any]  # tables to keep, and a term of a sum


class Shared(NamedTuple):
    """What every shard is told."""

    parts: Parts  # without the sites of the topics, which stay with the driver
    params: Params  # the mixture's, apart from those with a row per document
    own: tuple[str, ...]  # the names of those
    n_links: int
    total: Any  # Σ_j c_j x_j, for the table x that NEIGHBOURS sums
    given: Any = None  # the step's own argument


class OnShard:
    """Calls methods as if the shard were the whole corpus."""

    def __init__(self, shared: Shared, shard: Shard) -> None:
        self._shared, self._shard = shared, shard
        self.params = shared.params | {name: shard(name) for name in shared.own}

    def __call__(
        self,
        method: Callable,
        *arguments: Any,
        sums: Sequence[str] = (NEIGHBOURS,),
        ask: bool = False,
    ) -> Any:
        """`method(parts, params, *arguments)`. `sums` names what its calls of `neighbours` get."""
        parts = self._shared.parts
        view = _view(self._shared, self._shard, sums) if communities_of(parts) else None
        return evaluate(method, ask, parts, view, self.params, *arguments)

    def walked(self, method: Callable, *arguments: Any, n_steps: int = 2) -> Any:
        """For a method that in Joint follows links, and in the other models does not."""
        joint = isinstance(self._shared.parts.mixture, JointMixture)
        return self(method, *arguments, sums=WALK[: n_steps * joint])


def _view(shared: Shared, shard: Shard, sums: Sequence[str]) -> View:
    tables = {name: shard(name) for name in set(sums)}
    total = shared.total if NEIGHBOURS in sums else None
    return View(shard(DEGREE), float(shared.n_links), tuple(map(tables.__getitem__, sums)), total)


def offered(shared: Shared, shard: Shard, tables: Params, name: str = MEMBERS) -> Result:
    """Keep `tables`, of which the one called `name` is about to be exchanged."""
    return tables, share_of_total(_view(shared, shard, ()), tables[name])


def offer(shared: Shared, shard: Shard) -> Result:
    if not communities_of(shared.parts):
        return {}, None
    return {}, offered(shared, shard, {MEMBERS: shard(MEMBERS)})[1]


def ask(shared: Shared, shard: Shard) -> Result:
    """The next table that a method wants summed over neighbours, given the sums so far."""
    method, number, names = shared.given
    table = OnShard(shared, shard)(method, *map(shard, names), sums=WALK[:number], ask=True)
    return {ASKED: table}, None


def point_evenly(shared: Shared, shard: Shard) -> Result:
    documents = shard(DOCUMENTS)
    return {POINTERS: even_pointers(documents.words, documents.mentions)}, None


def expect(shared: Shared, shard: Shard) -> Result:
    """The pass: counts by word and entity, the mixture's statistics, and the ELBO."""
    (tables, advance), here = shared.given, OnShard(shared, shard)
    pointers = np.array(shard(POINTERS)) if shared.parts.pointers else None
    docs = here.walked(Parts.doc_weights)
    counts, tokens = shard(DOCUMENTS).expect(docs, tables, pointers, advance=advance)
    terms, *statistics = here(_sums_of, counts.docs, sums=[NEIGHBOURS] * 2)
    elbo = tokens + np.asarray(terms).sum(dtype=np.float64)
    kept = {COUNTS: counts.docs} | ({} if pointers is None else {POINTERS: pointers})
    return kept, (counts._replace(docs=None), statistics, elbo)


def update(shared: Shared, shard: Shard) -> Result:
    """For documents that do not read each other."""
    return OnShard(shared, shard)(_updated, shard(COUNTS)), None


def propose(shared: Shared, shard: Shard) -> Result:
    """The change is exchanged next, since the gain of a step depends on the neighbours'."""
    here, counts, interests = OnShard(shared, shard), shard(COUNTS), {}
    if isinstance(shared.parts.mixture, JointMixture):
        here.params |= (interests := here.walked(interests_of, counts, n_steps=4))
    change, logits = here(_proposed, counts)
    return offered(shared, shard, interests | {CHANGE: change, LOGITS: logits}, CHANGE)


def gain(shared: Shared, shard: Shard) -> Result:
    proposal = Move(shard(CHANGE), shard(LOGITS))
    return {}, np.float64(OnShard(shared, shard)(_gain, proposal, shared.given))


def move(shared: Shared, shard: Shard) -> Result:
    moved = OnShard(shared, shard)(_moved, shard(CHANGE), shared.given, sums=())
    return offered(shared, shard, {MEMBERS: moved})


def soften(shared: Shared, shard: Shard) -> Result:
    """Joint's last pass, whose table takes the place of the counts."""
    mixture: Any = shared.parts.mixture
    params = OnShard(shared, shard).params
    fitted = shard(COUNTS), shard(DEGREE)
    table = reported_interests(mixture, params, shard(DOCUMENTS), shared.given, fitted)
    return {COUNTS: table, "doc_interests": table}, None


def doc_topic(shared: Shared, shard: Shard) -> Result:
    return {"doc_topic": OnShard(shared, shard).walked(doc_topic_of, shard(COUNTS))}, None


def _sums_of(parts: Parts, params: Params, counts: Array) -> tuple:
    """The ELBO's terms, the statistics, and Σ_d E log θ_d, from which α is learned."""
    mixture = parts.mixture
    logs = row_sums(mixture.site.moments(params).T) if type(mixture) is DocumentMixture else None
    return mixture.elbo(params), mixture.statistics(params, counts, None), logs


def _updated(parts: Parts, params: Params, counts: Array) -> Params:
    return own_rows(parts.mixture.update_documents(params, counts, None))


def interests_of(parts: Any, params: Params, counts: Array) -> Params:
    return own_rows(parts.mixture.update_interests(params, counts, None))


def _proposed(parts: Parts, params: Params, counts: Array) -> Move:
    joint = isinstance(parts.mixture, JointMixture)
    return communities_of(parts).propose(params, evidence(params) if joint else counts, None)


def _gain(parts: Parts, params: Params, proposal: Move, step: Array) -> Array:
    return communities_of(parts).gain(params, proposal, None)(step)


def _moved(parts: Parts, params: Params, change: Any, step: Array) -> Array:
    return communities_of(parts).moved(params, Move(change, None), step)[MEMBERS]  # type: ignore[arg-type]


def doc_topic_of(parts: Parts, params: Params, counts: Array) -> Array:
    return parts.mixture.doc_topic(params, counts)
