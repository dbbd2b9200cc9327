"""The estimator that takes words with any of links, entities and word vectors."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from topyro import limits
from topyro.corpus import Corpus
from topyro.entities import centred, link_for_fit
from topyro.estimators import WithCommunities, WithMentions
from topyro.inference.engines import Data
from topyro.inference.joint_start import link_agreement, trusted_link_weight
from topyro.models.baselines import EMBEDDING_SHARE
from topyro.models.joint import LINK_WEIGHT, STRENGTH
from topyro.state import Prepared, State
from topyro.suggestions import suggest_links
from topyro.word_vectors import with_word_vectors


@dataclass(repr=False, eq=False)
class Joint(WithMentions, WithCommunities):
    """Topics from words and any of links, entities and word vectors: see docs/models.md.

    Args:
        alpha: what every document's prior gives each topic, 0.05 by default. It is not learned.
        n_communities: by default as many as topics, but at most one for every 20 documents.
        link_weight: the chance that each of a token's two steps follows a link. By default it is
            0.65, and less if linked documents are not much more alike than random ones.
        strength: how many tokens a community's profile is worth in its members' prior.
        word_vectors: a word2vec or GloVe file, `Vectors`, or a sentence encoder's name.
        graph, entity_vectors, aliases, method, dim: as in `KGELDA`.
    """

    name: ClassVar[str] = "joint"

    n_communities: int | None = None
    _: KW_ONLY
    beta: Any = None
    link_weight: float | None = None
    strength: float = STRENGTH
    word_vectors: Any = None
    graph: Any = None
    entity_vectors: Any = None
    aliases: Any = None
    method: str = "transe"
    dim: int = 50

    def _prepare(self, corpus: Corpus, rng: np.random.Generator, earlier: State | None) -> Prepared:
        if self.link_weight is not None:
            limits.check_between("link_weight", self.link_weight, 0, 0.99)
        limits.check_between("strength", self.strength, 0.001, 1000)  # float32 fails far above
        size = self._n_communities(self.n_communities, corpus)
        links = self._links(corpus, size, earlier)
        prepared = super()._prepare(corpus, rng, earlier)
        weight, notes = self._link_weight(corpus, links, earlier)
        spec = replace(
            prepared.spec, n_communities=size, link_weight=weight, strength=float(self.strength)
        )
        if (earlier.spec if earlier else self).word_vectors is not None:
            spec, of_vectors = with_word_vectors(self, spec, corpus, rng, earlier)
            spec, notes = replace(spec, embedding_share=EMBEDDING_SHARE), notes | of_vectors
        prepared = Prepared(spec, Data(corpus.counts, links), notes)
        inputs = [earlier.linker] if earlier else [self.graph, self.entity_vectors, self.aliases]
        if all(given is None for given in inputs):
            if corpus.mentions is not None:
                notes["mentions_without_vectors"] = int(corpus.mentions.counts.sum())
            return prepared
        linked = link_for_fit(self, corpus, rng, earlier)
        return self._with_mentions(prepared, corpus, linked if earlier else centred(linked), "a")

    def _link_weight(
        self, corpus: Corpus, links: np.ndarray | None, earlier: State | None
    ) -> tuple[float, dict[str, Any]]:
        if self.link_weight is not None:
            return float(self.link_weight), {}
        if earlier is not None and (corpus.links is None or earlier.fitted.links is not None):
            assert earlier.spec.link_weight is not None
            return earlier.spec.link_weight, {}
        if links is None or not len(links):
            return LINK_WEIGHT, {}  # for the links of new documents
        agreement = link_agreement(corpus.counts, links, np.random.default_rng(0))
        return trusted_link_weight(agreement), {"link_agreement": round(agreement, 3)}

    def suggest_links(self, ids: Any = None, n: int = 10) -> pd.DataFrame:
        """For each of the fitted documents `ids`, or for all, the `n` likeliest missing links.

        The columns are `id`, `rank`, `target` and `score`: the correlation between the square
        roots of the two documents' θ, which holds their words, links and communities.
        """
        return suggest_links(self._state.fitted, ids, n)

    @property
    def link_weight_(self) -> float:
        """The chance that a token's step follows a link: 0 if the links looked random."""
        assert self._state.spec.link_weight is not None
        return self._state.spec.link_weight

    @property
    def doc_interests_(self) -> Any:
        """Documents × topics: ψ, each document's topics before its neighbours' are blended in."""
        return self._state.fitted.doc_interests

    @property
    def community_topic_(self) -> Any:
        """Communities × topics: the mean of the members' prior."""
        return self._state.fitted.community_topic
