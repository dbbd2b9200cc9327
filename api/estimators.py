"""The estimators. Each names its settings, and says how a corpus becomes its model."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from topyro import limits
from topyro.corpus import Corpus
from topyro.entities import Linked, link_for_fit
from topyro.estimator import TopicModel
from topyro.inference.assemble import Spec
from topyro.inference.cete import scheduled_rate
from topyro.inference.engines import Data
from topyro.inference.pointers import pair_offsets
from topyro.models.design import pointing, unit_rows
from topyro.models.distributions.links import block_matrix
from topyro.networks import known_neighbours
from topyro.state import Prepared, State
from topyro.word_vectors import with_word_vectors


@dataclass(repr=False, eq=False)
class LDA(TopicModel):
    """Latent Dirichlet allocation: topics from words alone.

    `beta` is the concentration of the topics' prior, 0.01 by default. A topics × words matrix
    seeds chosen topics with chosen words.
    """

    name: ClassVar[str] = "lda"

    _: KW_ONLY
    beta: Any = None
    n_chains: int = 2


class WithCommunities(TopicModel):
    """What the models of links share."""

    def _n_communities(self, given: int | None, corpus: Corpus) -> int:
        size = max(1, min(self.n_topics, len(corpus) // 20, 100)) if given is None else given
        limits.check_count("n_communities", size, limits.MOST_COMMUNITIES)
        return int(size)

    def _links(
        self, corpus: Corpus, size: int, earlier: State | None, bernoulli: bool = False
    ) -> np.ndarray | None:
        """The links to fit, once `size` communities are known to fit in memory."""
        links = earlier.fitted.links if earlier and corpus.links is None else corpus.links
        n_links = 0 if links is None else len(links)
        extra = size * (10 * len(corpus) + 4 * n_links + bernoulli * 2 * size * n_links)
        limits.check_memory(self.inference, self.n_topics, sum(corpus.shape), n_links, extra=extra)
        return links

    def _new_documents(self, corpus: Corpus, links: Any) -> tuple[Spec, Data, dict[str, Any]]:
        return self._state.spec, Data(corpus.counts), known_neighbours(self._state, corpus, links)

    @property
    def doc_community_(self) -> Any:
        """Documents × communities: the paper's τ."""
        return self._state.fitted.doc_community

    @property
    def block_rates_(self) -> np.ndarray:
        """Communities × communities: how many times more often than chance they link."""
        return np.asarray(block_matrix(self._parts().mixture.links.rates.mean(self.params_)))


@dataclass(repr=False, eq=False)
class CeTe(WithCommunities):
    """Community-enhanced topic embedding: topics from words, word vectors and links.

    Args:
        n_communities: by default as many as topics, but at most one for every 20 documents.
        word_vectors: a word2vec or GloVe file, `Vectors`, or a sentence encoder's name. By
            default PSDVec vectors of `dim` dimensions are trained on the corpus.
        link_model: "poisson", or the paper's "bernoulli".
        embedding_step: "line-search", or the "schedule" of the paper's equation (11).
    """

    name: ClassVar[str] = "cete"

    n_communities: int | None = None
    _: KW_ONLY
    word_vectors: Any = None
    dim: int = 100
    link_model: str = "poisson"
    embedding_step: str = "line-search"

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        limits.check_choice("link_model", self.link_model, "poisson", "bernoulli")
        limits.check_choice("embedding_step", self.embedding_step, "line-search", "schedule")
        size = self._n_communities(self.n_communities, corpus)
        bernoulli = self.link_model == "bernoulli"
        links = self._links(corpus, size, earlier, bernoulli)
        spec = super()._prepare(corpus, rng, earlier).spec
        spec, notes = with_word_vectors(self, spec, corpus, rng, earlier)
        rate = scheduled_rate(corpus.counts.sum(axis=1), self.n_topics)
        spec = replace(
            spec,
            n_communities=size,
            bernoulli=bernoulli,
            embedding_rate=float(rate) if self.embedding_step == "schedule" else None,
        )
        return Prepared(spec, Data(corpus.counts, links), notes)

    @property
    def community_topic_(self) -> Any:
        """Communities × topics: E[η]."""
        return self._state.fitted.community_topic

    @property
    def topic_embeddings_(self) -> Any:
        """Topics × dimensions, among the centred and whitened word vectors."""
        return self._state.fitted.topic_embeddings


class WithMentions(TopicModel):
    """What the models of entities share."""

    def _with_mentions(
        self, prepared: Prepared, corpus: Corpus, linked: Linked, variant: str
    ) -> Prepared:
        linker, mentions, notes = linked
        counts, n_pairs = mentions.counts, 0
        if variant == "b":
            notes["mentions_without_words"] = int(
                counts.sum() - pointing(counts, corpus.counts).sum()
            )
            n_pairs = int(pair_offsets(corpus.counts, counts)[-1])
        n_rows, n_entries = sum(corpus.shape) + counts.shape[1], corpus.counts.nnz + counts.nnz
        limits.check_memory(self.inference, self.n_topics, n_rows, n_entries, n_pairs)
        spec = with_entity_vectors(
            replace(prepared.spec, variant=variant), linker.vectors.lookup(mentions.entities)[0]
        )
        data, notes = replace(prepared.data, mentions=counts), prepared.notes | notes
        return Prepared(spec, data, notes, linker, mentions.entities, mentions.names)

    def _new_documents(self, corpus: Corpus, links: Any) -> tuple[Spec, Data, dict[str, Any]]:
        spec, data, notes = super()._new_documents(corpus, links)
        if (linker := self._state.linker) is None:
            return spec, data, notes
        data = replace(data, mentions=linker.mentions(corpus))
        return with_entity_vectors(spec, linker.vectors.values), data, notes

    @property
    def entity_ids_(self) -> list[str]:
        """The entities that the fitted documents mention; after `partial_fit`, all that may be."""
        return list(self._state.fitted.entity_ids or ())

    @property
    def topic_entity_(self) -> Any:
        """Topics × entities: each topic's expected mentions, as shares."""
        return self._state.fitted.topic_entity


@dataclass(repr=False, eq=False)
class _WithEntities(WithMentions, LDA):
    _: KW_ONLY
    aliases: Any = None
    graph: Any = None

    def _variant(self) -> str:
        return "b" if self.name == "corr-lda" else "a"

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        prepared, variant = super()._prepare(corpus, rng, earlier), self._variant()
        limits.check_choice("variant", variant, "a", "b")
        linked = link_for_fit(self, corpus, rng, earlier)
        return self._with_mentions(prepared, corpus, linked, variant)


def with_entity_vectors(spec: Spec, vectors: np.ndarray) -> Spec:
    units = unit_rows(vectors) if vectors.shape[1] else None
    return replace(spec, n_entities=len(vectors), entity_vectors=units)


@dataclass(repr=False, eq=False)
class KGELDA(_WithEntities):
    """LDA whose topics also explain the knowledge-graph embeddings of the entities mentioned.

    Args:
        variant: "a" draws a mention's topic from the document's mixture, and "b" from its words.
        graph: a file of triples, a `Graph` or triples, to embed by `method` in `dim` dimensions.
        entity_vectors: a word2vec text file or `Vectors`, in place of a graph.
        aliases: an alias table or its file, or "wordnet". By default the corpus's own mentions
            are used, or else entities are found by their names.
    """

    _: KW_ONLY
    variant: str = "a"
    entity_vectors: Any = None
    method: str = "transe"
    dim: int = 50

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"kge-lda-{self.variant}"

    def _variant(self) -> str:
        return self.variant

    @property
    def kappa_(self) -> np.ndarray:
        """E[κ] for each topic: how closely its entities gather."""
        return np.asarray(self._parts().entities.kappa.mean(self.params_))

    @property
    def topic_directions_(self) -> np.ndarray:
        """Topics × dimensions: unit vectors along E[μ]."""
        return unit_rows(self._parts().entities.direction.mean(self.params_))


class CILDA(_WithEntities):
    """Conditionally independent LDA: KGE-LDA(a) with a table of entities in place of vectors."""

    name = "ci-lda"


class CorrLDA(_WithEntities):
    """Correspondence LDA: KGE-LDA(b) with a table of entities in place of vectors."""

    name = "corr-lda"
