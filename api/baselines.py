"""Baselines of CeTe's paper, as estimators. The programs are in models/baselines.py."""

import numbers
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from topyro import limits
from topyro.corpus import Corpus
from topyro.estimator import TopicModel
from topyro.estimators import WithCommunities
from topyro.inference.assemble import Spec
from topyro.inference.engines import Data
from topyro.models.baselines import EMBEDDING_SHARE
from topyro.state import Prepared, State
from topyro.word_vectors import with_word_vectors


@dataclass(repr=False, eq=False)
class TopicVec(TopicModel):
    """LDA with CeTe's embedded topics, and no links. `word_vectors` and `dim` are as in `CeTe`."""

    name: ClassVar[str] = "topicvec"

    _: KW_ONLY
    word_vectors: Any = None
    dim: int = 100

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        prepared = super()._prepare(corpus, rng, earlier)
        spec, notes = with_word_vectors(self, prepared.spec, corpus, rng, earlier)
        return replace(prepared, spec=spec, notes=notes)

    @property
    def topic_embeddings_(self) -> Any:
        """Topics × dimensions, among the centred and whitened word vectors."""
        return self._state.fitted.topic_embeddings


@dataclass(repr=False, eq=False)
class LFLDA(TopicVec):
    """Latent-feature LDA: each topic is a blend of LDA's table and TopicVec's embedding.

    Args:
        embedding_share: the probability that a word comes from the embedding, the paper's λ.
        beta: the concentration of the table's prior, as in `LDA`.
    """

    name: ClassVar[str] = "lf-lda"

    _: KW_ONLY
    embedding_share: float = EMBEDDING_SHARE
    beta: Any = None

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        share: Any = self.embedding_share
        if not isinstance(share, numbers.Real) or not 0 < float(share) < 1:
            raise ValueError(
                f"embedding_share must be between 0 (LDA) and 1 (TopicVec), not {share!r}."
            )
        prepared = super()._prepare(corpus, rng, earlier)
        return replace(prepared, spec=replace(prepared.spec, embedding_share=float(share)))


class DCSBM(WithCommunities):
    """The degree-corrected block model: `n_topics` communities, from links alone.

    Each community stands as a topic, so `doc_topic_` holds the memberships. Words play no part in
    the fit: `topic_word_` only counts them afterwards, by community.
    """

    name = "dcsbm"

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        limits.check_count("n_topics", self.n_topics, limits.MOST_COMMUNITIES)
        links = self._links(corpus, self.n_topics, earlier)
        if links is None or not len(links):
            raise ValueError("DCSBM needs a Corpus with links, since it reads nothing else.")
        spec = super()._prepare(corpus, rng, earlier).spec
        spec = replace(spec, n_communities=self.n_topics, links_only=True)
        return Prepared(spec, Data(corpus.counts, links), {})

    def _new_documents(self, corpus: Corpus, links: Any) -> tuple[Spec, Data, dict[str, Any]]:
        if links is None and corpus.links is None:
            raise ValueError("DCSBM places new documents by their links alone: give links=.")
        return super()._new_documents(corpus, links)

    def perplexity(self, X: Any, random_state: int = 0) -> float:
        raise ValueError("DCSBM is no model of words, so it has no perplexity. CeTe has one.")
