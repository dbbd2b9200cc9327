"""All that a fitted estimator knows, which is also all that a saved model holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from topyro.corpus import Aliases, Corpus, Tokenizer, Vectors
from topyro.evaluation import coherence, top_words
from topyro.inference.assemble import Spec
from topyro.inference.blend import word_probabilities
from topyro.inference.cete import MEMBERS, communities_of
from topyro.inference.device import jit
from topyro.inference.engines import Data, Fit
from topyro.inference.joint import JointMixture
from topyro.inference.joint_interests import reported_interests, word_tables
from topyro.inference.problem import Counts, Parts, Problem, traced
from topyro.inference.sites import Params
from topyro.report import Fitted


@dataclass(frozen=True)
class Linker:
    """Finds entities in new text: any that has an alias and a vector, mentioned before or not."""

    aliases: Aliases | None  # None where the user supplies the mentions
    vectors: Vectors  # of no dimensions for a table of entities

    def mentions(self, corpus: Corpus) -> Any:
        """Documents × the entities of `vectors`."""
        if self.aliases is not None:
            corpus = corpus.with_mentions(self.aliases)
        if corpus.mentions is None:
            raise ValueError(
                "This model was fitted on a Corpus that brought its own mentions, so new "
                "documents need theirs too: pass Corpus.from_texts(texts).with_mentions(aliases), "
                "or give the estimator the aliases before the fit."
            )
        return corpus.mentions.aligned(self.vectors.labels).counts


@dataclass(frozen=True)
class Prepared:
    """An estimator's settings and corpus, turned into what the engines take."""

    spec: Spec
    data: Data
    notes: dict[str, Any]
    linker: Linker | None = None
    entity_ids: tuple[str, ...] | None = None
    entity_names: tuple[str, ...] | None = None


@dataclass(frozen=True)
class State:
    spec: Spec
    fit: Fit
    fitted: Fitted
    tokenizer: Tokenizer
    fingerprints: np.ndarray
    linker: Linker | None = None

    @cached_property
    def distinct_fingerprints(self) -> tuple[np.ndarray, np.ndarray]:
        """In order, with the first document that has each."""
        return np.unique(self.fingerprints, return_index=True)

    def word_vectors(self) -> Vectors:
        """Those that the fit used, as an estimator takes them."""
        assert self.spec.word_vectors is not None
        return Vectors(tuple(self.fitted.vocabulary), self.spec.word_vectors)


def fingerprints(counts: Any) -> np.ndarray:
    """A 64-bit hash of each document's counts, by which a fitted document is known again."""
    keys = np.arange(1, counts.shape[1] + 1, dtype=np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys *= np.uint64(factor)
        keys ^= keys >> np.uint64(31)
    return counts.astype(np.uint64) @ keys


def with_same_words(state: State, counts: Any) -> np.ndarray:
    """For each document, the first fitted one that has its words, or else −1."""
    known, first = state.distinct_fingerprints
    place = np.searchsorted(known, own := fingerprints(counts)).clip(max=len(known) - 1)
    return np.where((known[place] == own) & (np.diff(counts.indptr) > 0), first[place], -1)


def as_rows(table: Any) -> np.ndarray:
    """Rows that sum to 1 in float64. A row of zeros becomes even."""
    table = np.array(table, np.float64, order="C")
    table[~table.any(axis=1)] = 1.0
    return np.divide(table, table.sum(axis=1, keepdims=True), out=table)


def entity_tables(mentions: np.ndarray) -> dict[str, np.ndarray]:
    """From topics × entities of expected mentions."""
    return {"topic_entity": as_rows(mentions), "topic_mentions": mentions.sum(axis=1, dtype=float)}


@jit
def _means(parts: Parts, params: Params, counts: Counts) -> dict[str, Any]:
    means = {
        "doc_topic": parts.mixture.doc_topic(params, counts.docs),
        "topic_word": word_probabilities(parts.words, params),
    }
    if not (mixture := communities_of(parts)):
        return means
    if isinstance(parts.mixture, JointMixture):
        means["doc_interests"] = counts.docs
    return means | {
        "community_topic": mixture.topics.mean(params),
        "doc_community": params[MEMBERS],
    }


def results(corpus: Corpus, prepared: Prepared, problem: Problem, fit: Fit) -> Fitted:
    """The tables that users read, from the variational parameters."""
    counts, _ = problem.expect(fit.params, advance=False)
    if isinstance(mixture := problem.parts.mixture, JointMixture):
        of_words = word_tables(problem.parts, fit.params)
        own = counts.docs, np.diff(np.asarray(mixture.links.network.offsets))
        interests = reported_interests(mixture, fit.params, problem.documents, of_words, own)
        counts = counts._replace(docs=interests)
    means = _means(problem.parts, traced(fit.params), counts)
    tables = {name: as_rows(table) for name, table in means.items()}
    if prepared.spec.links_only:
        tables["topic_word"] = as_rows((corpus.counts.T @ tables["doc_topic"]).T)
    if counts.entities is not None:
        tables |= entity_tables(np.asarray(counts.entities).T)
    for name in ("topic_embedding.value", "topic_embedding.loc"):
        if name in fit.params:
            tables["topic_embeddings"] = np.asarray(fit.params[name])
    word_counts = corpus.counts.sum(axis=0).astype(np.int64)
    # A fixed vocabulary can hold words that never occur, of which the corpus says nothing.
    seen = np.flatnonzero(word_counts)
    words = top_words(tables["topic_word"][:, seen], [corpus.vocabulary[w] for w in seen])
    return Fitted(
        ids=corpus.ids,
        vocabulary=corpus.vocabulary,
        doc_lengths=corpus.counts.sum(axis=1).astype(np.int64),
        word_counts=word_counts,
        coherence=coherence(words, corpus),
        elbo=np.array(fit.history.elbo),
        texts=corpus.texts,
        links=prepared.data.links,
        entity_ids=prepared.entity_ids,
        entity_names=prepared.entity_names,
        **tables,  # type: ignore[arg-type]
    )
