"""The rankings as DataFrames."""

from typing import Any

import numpy as np
import pandas as pd

from topyro.report import rankings
from topyro.report.fitted import Fitted
from topyro.report.maps import LABEL_RELEVANCE


def topics(fitted: Fitted, n_words: int, relevance: float) -> pd.DataFrame:
    columns = {
        "words": [", ".join(words) for words in rankings.keywords(fitted, n_words, relevance)],
        "share": rankings.topic_shares(fitted),
        "coherence": fitted.coherence,
    }
    return pd.DataFrame(columns).rename_axis("topic")


def top_entities(fitted: Fitted, n: int) -> pd.DataFrame:
    if fitted.topic_entity is None:
        raise ValueError("This model has no entities. Fit KGELDA with a knowledge graph.")
    rows = [
        (topic, rank, *entity)
        for topic, entities in enumerate(rankings.top_entities(fitted, n))
        for rank, entity in enumerate(entities, start=1)
    ]
    return pd.DataFrame(rows, columns=["topic", "rank", "entity", "name", "share"])


def top_documents(fitted: Fitted, topic: int, n: int) -> pd.DataFrame:
    rows = rankings.top_documents(fitted, topic, n)
    return _documents(fitted, rows, share=fitted.doc_topic[rows, topic])


def similar_documents(fitted: Fitted, id: str, n: int) -> pd.DataFrame:
    try:
        row = list(fitted.ids).index(str(id))
    except ValueError:
        raise ValueError(
            f"No document has the id {id!r}. The first is {fitted.ids[0]!r}."
        ) from None
    rows, similarity = rankings.similar_documents(fitted, row, n)
    return _documents(fitted, rows, similarity=similarity)


def communities(fitted: Fitted) -> pd.DataFrame:
    found = rankings.communities(fitted)
    inside = found.link_counts.diagonal()
    mixed = rankings.communities_as_topics(fitted, found)
    columns = {
        "documents": found.sizes,
        "links_inside": inside,
        "links_outside": found.link_counts.sum(axis=1) - inside,
        "topics": [rankings.largest(shares, 3).tolist() for shares in found.topic_shares],
        "words": [", ".join(words) for words in rankings.keywords(mixed, 8, LABEL_RELEVANCE)],
    }
    return pd.DataFrame(columns).rename_axis("community")


def _documents(fitted: Fitted, rows: np.ndarray, **scores: np.ndarray) -> pd.DataFrame:
    """A table of documents, indexed by their rows in `doc_topic`."""
    columns: dict[str, Any] = {"id": [fitted.ids[row] for row in rows], **scores}
    if fitted.texts is not None:
        columns["text"] = [fitted.texts[row] for row in rows]
    return pd.DataFrame(columns, index=rows)
