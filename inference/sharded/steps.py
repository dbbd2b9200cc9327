"""What one shard does in a pass. Each step calls the mixture's own methods on the shard's rows.

A document sees the others through two sums, `neighbours` and `total`. On a shard they have been
worked out beforehand, and `Surroundings` hands them back in the network's place.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from topyro.inference.cete import Move
from topyro.inference.lda import DocumentMixture, per_document
from topyro.inference.links import Network
from topyro.inference.pointers import even_pointers
from topyro.inference.problem import POINTERS, Parts, Tables
from topyro.inference.sharded.place import DOCUMENTS, NEIGHBOURS, Shard
from topyro.inference.sites import Params
from topyro.models.special import row_sums

COUNTS, DEGREE, LINKED = "counts", "degree", "linked"  # tables of a shard


class Shared(NamedTuple):
    """What every shard is told."""

    parts: Parts  # without the sites of the topics, which stay with the driver
    params: Params  # the mixture's, apart from those with a row per document
    own: tuple[str, ...]  # the names of those
    n_links: int
    total: Any  # Σ_j c_j x_j, for the table x that was last exchanged
    given: Any = None  # the step's own argument


@register_dataclass
@dataclass(frozen=True)
class Surroundings(Network):
    """The network as a shard sees it, for one table."""

    degree: Any
    sums: Any
    everywhere: Any

    def neighbours(self, values: Array) -> Array:
        return self.sums

    def total(self, values: Array) -> Array:
        return self.everywhere

    def constant(self) -> Array:
        return jax.scipy.special.xlogy(self.degree, self.propensity)


def is_linked(parts: Parts) -> bool:
    return hasattr(parts.mixture, "linked_rows")


def on_shard(shared: Shared, shard: Shard, links: bool = True) -> tuple[Parts, Params]:
    """The parts and parameters of a problem that is just this shard."""
    params = shared.params | {name: shard(name) for name in shared.own}
    if not (links and is_linked(shared.parts)):
        return shared.parts, params
    sums = shard(DEGREE), shard(NEIGHBOURS), shared.total
    network = Surroundings(None, None, _propensity(shared, shard), *sums)
    parts = jax.tree.map(
        lambda node: network if isinstance(node, Network) else node,
        shared.parts,
        is_leaf=lambda node: isinstance(node, Network),
    )
    return parts, params


def _propensity(shared: Shared, shard: Shard) -> np.ndarray:
    return shard(DEGREE) / max(2 * shared.n_links, 1) ** 0.5


def to_keep(shared: Shared, shard: Shard, params: Params) -> tuple[Params, Any]:
    """A shard's new parameters, with what its neighbours read of them and its part of `total`."""
    own = {name: value for name, value in params.items() if per_document(name)}
    if not is_linked(shared.parts):
        return own, None
    tables, total = _offered(shared, shard, _linked_rows(shared.parts, params))
    return own | tables, total


def _offered(shared: Shared, shard: Shard, rows: Array) -> tuple[Params, Array]:
    return {LINKED: rows}, _total(Network(None, None, _propensity(shared, shard)), rows)


def offer(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    return to_keep(shared, shard, on_shard(shared, shard, links=False)[1])


def point_evenly(shared: Shared, shard: Shard) -> tuple[Params, None]:
    return {
        POINTERS: even_pointers((documents := shard(DOCUMENTS)).words, documents.mentions)
    }, None


def expect(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    """The pass: counts by word and entity, the mixture's statistics, and the ELBO."""
    tables: Tables
    tables, advance = shared.given
    parts, params = on_shard(shared, shard)
    pointers = np.array(shard(POINTERS)) if parts.pointers else None
    docs, terms = _before_pass(parts, params)
    counts, tokens = shard(DOCUMENTS).expect(docs, tables, pointers, advance=advance)
    elbo = tokens + np.asarray(terms).sum(dtype=np.float64)
    kept = {COUNTS: counts.docs} | ({} if pointers is None else {POINTERS: pointers})
    return kept, (counts._replace(docs=None), _statistics(parts, params, counts.docs), elbo)


def update(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    """For documents that do not read each other."""
    return to_keep(shared, shard, _updated(*on_shard(shared, shard), shard(COUNTS)))


def propose(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    """The change is what is exchanged next, since the gain of a step depends on the neighbours'."""
    move = _proposed(*on_shard(shared, shard), shard(COUNTS))
    tables, total = _offered(shared, shard, move.change)
    return tables | {"logits": move.logits}, total


def gain(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    return {}, np.float64(_gain(*on_shard(shared, shard), _move(shard), shared.given))


def move(shared: Shared, shard: Shard) -> tuple[Params, Any]:
    parts, params = on_shard(shared, shard, links=False)
    return to_keep(shared, shard, _moved(parts, params, _move(shard), shared.given))


def _move(shard: Shard) -> Move:
    return Move(shard(LINKED), shard("logits"))


@jax.jit
def _before_pass(parts: Parts, params: Params) -> tuple:
    return parts.doc_weights(params), parts.mixture.elbo(params)


@jax.jit
def _statistics(parts: Parts, params: Params, counts: Array) -> tuple:
    """The mixture's statistics, and Σ_d E log θ_d, from which α is learned."""
    mixture = parts.mixture
    logs = row_sums(mixture.site.moments(params).T) if type(mixture) is DocumentMixture else None
    return mixture.statistics(params, counts, None), logs


def _own(params: Params) -> Params:
    return {name: value for name, value in params.items() if per_document(name)}


_total = jax.jit(Network.total)
_linked_rows = jax.jit(lambda parts, params: parts.mixture.linked_rows(params))
_updated = jax.jit(lambda parts, params, n: _own(parts.mixture.update_documents(params, n, None)))
_proposed = jax.jit(lambda parts, params, counts: parts.mixture.propose(params, counts, None))
_gain = jax.jit(lambda parts, params, move, step: parts.mixture.gain(params, move, None)(step))
_moved = jax.jit(lambda parts, params, move, step: _own(parts.mixture.moved(params, move, step)))
