"""What a fit found, as plain arrays: all that the tables, plots and report read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Fitted:
    """The same record for every model. Parts that a model lacks are None."""

    ids: Sequence[str]
    vocabulary: Sequence[str]
    doc_topic: np.ndarray  # documents × topics
    topic_word: np.ndarray  # topics × words
    doc_lengths: np.ndarray  # counted words per document; 0 marks a document without words
    word_counts: np.ndarray  # occurrences of each word in the corpus
    coherence: np.ndarray  # NPMI per topic on the fitted corpus
    elbo: np.ndarray  # a value per iteration; empty for Gibbs sampling
    summary: Mapping[str, Any] = field(default_factory=dict)  # the content of summary.json
    texts: Sequence[str] | None = None
    topic_embeddings: np.ndarray | None = None  # topics × dimensions
    links: np.ndarray | None = None  # links × 2 document rows, each pair once
    doc_community: np.ndarray | None = None  # documents × communities
    community_topic: np.ndarray | None = None  # communities × topics
    doc_interests: np.ndarray | None = None  # documents × topics, before Joint blends neighbours'
    entity_ids: Sequence[str] | None = None
    entity_names: Sequence[str] | None = None
    topic_entity: np.ndarray | None = None  # topics × entities: shares of expected mentions
    topic_mentions: np.ndarray | None = None  # each topic's expected mentions
