"""Topics for new documents, with everything that the documents share held fixed.

Documents go through in blocks of one size, for a fixed number of steps. So a document's result
does not depend on the others, and a new batch compiles nothing.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from topyro.inference.cete import MEMBERS, CommunityMixture
from topyro.inference.device import full_precision, jit
from topyro.inference.joint import JointMixture
from topyro.inference.joint_fold_in import Around, by_interests, surroundings
from topyro.inference.joint_interests import word_tables
from topyro.inference.kernel import Weights, float_type
from topyro.inference.lda import own_rows, per_document
from topyro.inference.plain_em import folded_in
from topyro.inference.pointers import editable, even_pointers
from topyro.inference.problem import Documents, Parts, Tables, traced
from topyro.inference.sites import Params
from topyro.inference.start import community_word_logs, for_documents
from topyro.models.distributions.links import block_matrix

BLOCK = 512
EM_STEPS = 20
STEPS = 30
WORDS_BESIDE_LINKS = 0.2  # a fit starts a linked document near its neighbours, and so does this


class Neighbours(NamedTuple):
    """How new documents stand to the fitted ones."""

    links: sparse.csr_array  # new × fitted
    fitted_row: np.ndarray  # where a new document is a fitted one; otherwise −1
    interests: np.ndarray | None = None  # of the fitted documents, as Joint reports them


@full_precision()
def fold_in(
    parts: Parts,
    params: Params,
    documents: Documents,
    neighbours: Neighbours | None = None,
    twins: np.ndarray | None = None,
) -> np.ndarray:
    """Documents × topics. `twins` has the row of a fitted document with the same words, or −1."""
    shared = {name: value for name, value in traced(params).items() if not per_document(name)}
    shared = jax.device_put(shared)
    tables, n_docs = _tables(parts, shared), documents.words.shape[0]
    if isinstance(parts.mixture, CommunityMixture):
        link_field = _link_field(parts.mixture, params, neighbours, n_docs)
        first_field = _first_field(parts, params, documents, link_field, neighbours)
    elif isinstance(parts.mixture, JointMixture):
        link_field = _link_field(parts.mixture.communities, params, neighbours, n_docs)
        around = surroundings(parts.mixture, params, neighbours, link_field)
        word_logs = word_tables(parts, shared)[1]
    results = []
    for first in range(0, n_docs, BLOCK):
        rows = np.arange(first, min(first + BLOCK, n_docs))
        block = documents.batch(rows, BLOCK)
        if isinstance(parts.mixture, CommunityMixture):
            fields = _padded((first_field, link_field), rows)
            result = _by_community(parts, shared, tables, block, *fields)
        elif isinstance(parts.mixture, JointMixture):
            counts, near = _first_counts(tables, block), Around(*_padded(around, rows))
            result = by_interests(parts.mixture, shared, tables, word_logs, block, counts, near)
        else:
            counts = _first_counts(tables, block)
            if twins is not None and twins[rows].max() >= 0:
                counts = _as_fitted(parts, params, tables, block, twins[rows], counts)
            result = _by_document(parts, shared, tables, block, counts)
        results.append(np.asarray(result)[: len(rows)])
    return np.concatenate(results)


def _padded(tables: tuple, rows: np.ndarray) -> list[Array]:
    padding = (0, BLOCK - len(rows)), (0, 0)
    return jax.device_put([np.pad(table[rows], padding, "edge") for table in tables])


def _first_counts(tables: Tables, block: Documents) -> Any:
    return folded_in(block.words, tables.words, EM_STEPS).by_doc


def _as_fitted(
    parts: Parts, params: Params, tables: Tables, block: Documents, twins: np.ndarray, counts: Any
) -> np.ndarray:
    """With few words to a topic, a document has many optima. Its twin's is the one to start in."""
    twins = np.pad(twins, (0, BLOCK - len(twins)), constant_values=-1)
    docs = _doc_weights(parts, {name: table[twins] for name, table in own_rows(params).items()})
    fitted = Documents(block.words).expect(docs, tables, by_item=False, normaliser=False)[0].docs
    return np.where(twins[:, None] >= 0, fitted, counts)


def _by_document(
    parts: Parts, params: Params, tables: Tables, block: Documents, counts: Any
) -> Array:
    pointers = None
    if parts.pointers:
        assert block.mentions is not None
        block = Documents.of(block.words.by_doc, block.mentions.by_doc, pointers=True)
        pointers = editable(even_pointers(block.words, block.mentions))  # type: ignore[arg-type]
    own = _first_rows(parts)
    for _ in range(STEPS):
        own, docs = _update_mixtures(parts, params | own, counts)
        counts = block.expect(docs, tables, pointers, by_item=False, normaliser=False)[0].docs
    return _doc_topic(parts, params | _update_mixtures(parts, params | own, counts)[0], counts)


def _first_field(
    parts: Parts, params: Params, documents: Documents, field: Any, neighbours: Neighbours | None
) -> np.ndarray:
    """What decides a document's first community, which (7) and (8) then seldom leave.

    A new document goes by each community's whole likelihood. A fitted one starts where it was.
    """
    weight = np.where(field.any(axis=1, keepdims=True), WORDS_BESIDE_LINKS, 1.0)
    word_logs = np.asarray(community_word_logs(parts, params))
    first = (field + weight * (documents.words.by_doc @ word_logs)).astype(field.dtype)
    if neighbours is not None:
        known = neighbours.fitted_row >= 0
        first[known] = np.log(params[MEMBERS][neighbours.fitted_row[known]] + 1e-30)
    return first


def _by_community(
    parts: Parts, params: Params, tables: Tables, block: Documents, first: Any, field: Any
) -> Array:
    counts = np.zeros((BLOCK, tables.words.scaled.shape[1]), float_type())
    for step in range(STEPS):
        memberships, docs = _update_memberships(parts, params, counts, field if step else first)
        counts = block.expect(docs, tables, by_item=False, normaliser=False)[0].docs
    return _doc_topic(parts, params | {MEMBERS: memberships}, counts)


def _link_field(
    mixture: CommunityMixture, params: Params, neighbours: Neighbours | None, n_docs: int
) -> np.ndarray:
    """What links to fitted documents say, in the Poisson form, whose rates both forms share."""
    memberships, network = np.asarray(params[MEMBERS]), mixture.links.network
    if neighbours is None:
        return np.zeros((n_docs, memberships.shape[1]), memberships.dtype)
    log_rates, rates = map(np.asarray, _block_moments(mixture, traced(params)))
    exposure = np.asarray(network.propensity) @ memberships @ rates
    propensity = neighbours.links.sum(axis=1) / np.sqrt(max(network.n_ends, 1))
    field = neighbours.links @ (memberships @ log_rates) - propensity[:, None] * exposure
    return field.astype(memberships.dtype)


_tables, _doc_weights = jit(Parts.tables), jit(Parts.doc_weights)


@jit
def _block_moments(mixture: CommunityMixture, params: Params) -> list[Array]:
    return [block_matrix(moment) for moment in mixture.links.rates.moments(params)]


@jit
def _first_rows(parts: Parts) -> Params:
    return own_rows(for_documents(parts.mixture.start(), BLOCK))


@jit
def _update_mixtures(parts: Parts, params: Params, counts: Array) -> tuple[Params, Weights]:
    params = parts.mixture.update_documents(params, counts, None)
    return own_rows(params), parts.doc_weights(params)


@jit
def _update_memberships(parts: Parts, params: Params, counts: Array, field: Array) -> tuple:
    memberships = jnp.exp(parts.mixture.log_memberships(params, counts, field))  # type: ignore[union-attr]
    return memberships, parts.doc_weights(params | {MEMBERS: memberships})


@jit
def _doc_topic(parts: Parts, params: Params, counts: Array) -> Array:
    return parts.mixture.doc_topic(params, counts)
