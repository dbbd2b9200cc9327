"""A model's parts with its data, and the two half-steps that every closed-form engine shares."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from topyro.inference.cete import CommunityMixture
from topyro.inference.device import jit, wide_sum
from topyro.inference.joint import JointMixture
from topyro.inference.kernel import SparseCounts, Weights, expected_counts
from topyro.inference.lda import DocumentMixture
from topyro.inference.pointers import editable, pair_offsets, pointer_pass
from topyro.inference.sites import Params, Site, flat
from topyro.models.design import STATIC
from topyro.models.special import transposed

POINTERS = "pointer.probs"


class Counts(NamedTuple):
    """Expected counts by topic: documents, words and entities × topics."""

    docs: Any
    words: Any
    entities: Any = None


class Tables(NamedTuple):
    """What the pass needs to know of the topics."""

    words: Weights
    entities: Any = None  # weights, or for the pointer pass their logarithms


@register_dataclass
@dataclass(frozen=True)
class Parts:
    """Where the pass gets its weights: the models differ in nothing else."""

    mixture: DocumentMixture | CommunityMixture | JointMixture
    words: Site
    entities: Site | None = None
    pointers: bool = field(default=False, metadata=STATIC)

    @property
    def emissions(self) -> list[Site]:
        return [self.words] if self.entities is None else [self.words, self.entities]

    def tables(self, params: Params) -> Tables:
        words = Weights.from_logs(self.words.moments(params).T)
        if self.entities is None:
            return Tables(words)
        logs = self.entities.moments(params).T
        return Tables(words, logs if self.pointers else Weights.from_logs(logs))

    def doc_weights(self, params: Params, rows: Array | None = None) -> Weights:
        return Weights.from_logs(self.mixture.log_weights(params, rows))

    def elbo_terms(self, params: Params) -> Array:
        """All of the ELBO but the tokens' part."""
        return flat(self.mixture.elbo(params), *(-site.kl(params) for site in self.emissions))

    def update_topics(self, params: Params, counts: Counts) -> Params:
        for site, by_item in zip(self.emissions, counts[1:], strict=False):
            params = site.update(params, transposed(by_item))
        return params

    def update_priors(self, params: Params) -> Params:
        for part in (self.mixture, *self.emissions):
            params = part.update_prior(params)
        return params

    def update_shared(self, params: Params, counts: Counts, statistics: Any) -> Params:
        """Update all that the documents share, from sums over them."""
        params = self.mixture.update(self.update_topics(params, counts), statistics)
        return self.update_priors(params)


@dataclass(frozen=True)
class Documents:
    """The counts of a corpus, or of a minibatch."""

    words: SparseCounts
    mentions: SparseCounts | None = None
    offsets: np.ndarray | None = None  # of each document's pointers, in KGE-LDA(b)

    @classmethod
    def of(cls, words: Any, mentions: Any = None, pointers: bool = False) -> "Documents":
        documents = cls(SparseCounts(words), None if mentions is None else SparseCounts(mentions))
        if not pointers:
            return documents
        assert documents.mentions is not None
        offsets = pair_offsets(documents.words.by_doc, documents.mentions.by_doc)
        return replace(documents, offsets=offsets)

    def batch(self, rows: np.ndarray, size: int) -> "Documents":
        """The documents at `rows`, then empty ones up to `size`, so that batches share a shape."""

        def cut(counts: SparseCounts) -> SparseCounts:
            matrix = counts.by_doc[rows]
            matrix.resize((size, counts.shape[1]))
            return SparseCounts(matrix)

        offsets = (
            None if self.offsets is None else np.pad(self.offsets[rows], (0, size - len(rows)))
        )
        return Documents(cut(self.words), self.mentions and cut(self.mentions), offsets)

    @property
    def n_tokens(self) -> float:
        return sum(counts.doc_totals.sum() for counts in (self.words, self.mentions) if counts)

    def expect(
        self,
        docs: Weights,
        tables: Tables,
        pointers: Any = None,
        *,
        by_item: bool = True,
        normaliser: bool = True,
        advance: bool = True,
    ) -> tuple[Counts, float]:
        """Expected counts with assignments at their optimum, and the tokens' part of the ELBO."""
        if self.offsets is not None:
            assert self.mentions is not None and pointers is not None
            words, by_entity = pointer_pass(
                self.words,
                self.mentions,
                (docs, tables.words),
                tables.entities,
                pointers,
                self.offsets,
                advance,
            )
            return Counts(words.by_doc, words.by_item, by_entity), words.log_normaliser
        wanted: dict[str, Any] = {"by_item": by_item, "normaliser": normaliser}
        words = expected_counts(self.words, docs, tables.words, **wanted)
        if self.mentions is None:
            return Counts(words.by_doc, words.by_item), words.log_normaliser
        mentions = expected_counts(self.mentions, docs, tables.entities, **wanted)
        counts = Counts(words.by_doc + mentions.by_doc, words.by_item, mentions.by_item)
        return counts, (words.log_normaliser + mentions.log_normaliser if normaliser else 0.0)


def traced(params: Params) -> Params:
    """The parameters that jitted code sees. Pointers stay outside, where the pass edits them."""
    return {name: value for name, value in params.items() if name != POINTERS}


def ready_for_passes(params: Params) -> Params:
    """The parameters with any pointers where passes edit them, which may be on a GPU."""
    return params | {POINTERS: editable(params[POINTERS])} if POINTERS in params else params


@jit
def _before_pass(parts: Parts, params: Params) -> tuple[Weights, Tables, Array]:
    return parts.doc_weights(params), parts.tables(params), parts.elbo_terms(params)


@jit
def _after_pass(parts: Parts, params: Params, counts: Counts) -> Params:
    statistics = parts.mixture.statistics(params, counts.docs, None)
    params = parts.update_shared(params, counts, statistics)
    return parts.mixture.update_documents(params, counts.docs, None)


@dataclass(frozen=True)
class Problem:
    """One model on one corpus."""

    parts: Parts
    documents: Documents

    def expect(self, params: Params, advance: bool = True) -> tuple[Counts, float]:
        """The expected counts and the ELBO at `params`. `advance` also updates ready pointers."""
        docs, tables, terms = _before_pass(self.parts, traced(params))
        pointers = ready_for_passes(params).get(POINTERS)
        counts, tokens = self.documents.expect(docs, tables, pointers, advance=advance)
        return counts, float(tokens + wide_sum(terms))

    def maximise(self, params: Params, counts: Counts) -> Params:
        """Update every site in turn, given the expected counts."""
        return params | _after_pass(self.parts, traced(params), counts)

    def elbo(self, params: Params) -> float:
        """The ELBO that all the variational engines report."""
        return self.expect(params, advance=False)[1]
