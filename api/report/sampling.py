"""A fit whose tables are on disk, cut down to what a report can hold in memory."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from topyro.corpus.links import links_among
from topyro.corpus.mapped import blocks, is_mapped, rows_of
from topyro.report import content
from topyro.report.fitted import Fitted

MOST_TOKENS = 10_000_000


def within_memory(fitted: Fitted) -> Fitted:
    """Each topic's top documents and a random sample of the rest, with a note that says so."""
    n_docs = len(fitted.ids)
    size = min(content.MAX_DOCUMENTS, int(MOST_TOKENS / max(fitted.doc_lengths.mean(), 1)))
    if not is_mapped(fitted.doc_topic) or n_docs <= size:
        return fitted
    drawn = np.random.default_rng(0).choice(n_docs, size, replace=False)
    rows = np.union1d(drawn, _top_rows(fitted))
    tables = {f.name: getattr(fitted, f.name) for f in fields(fitted) if f.name.startswith("doc_")}
    own: dict[str, Any] = {n: rows_of(t, rows) for n, t in tables.items() if t is not None}
    own["ids"] = [fitted.ids[row] for row in rows]
    if fitted.texts is not None:
        own["texts"] = [fitted.texts[row] for row in rows]
    if fitted.links is not None:
        own["links"] = links_among(fitted.links, rows, n_docs)
    note = (
        f"The shares, communities and documents on this page are those of {len(rows):,} of the "
        f"{n_docs:,} documents: each topic's top documents, and a random sample."
    )
    warnings = [*fitted.summary.get("warnings", []), note]
    return replace(fitted, summary={**fitted.summary, "warnings": warnings}, **own)


def _top_rows(fitted: Fitted) -> np.ndarray:
    n_topics = fitted.doc_topic.shape[1]
    best, rows = np.empty((n_topics, 0)), np.empty((n_topics, 0), int)
    for span, block in blocks(fitted.doc_topic):
        best = np.hstack([best, block.T * (fitted.doc_lengths[span] > 0)])
        rows = np.hstack([rows, np.tile(span.start + np.arange(len(block)), (n_topics, 1))])
        n_kept = min(content.N_TOP_DOCUMENTS, best.shape[1])
        kept = np.argpartition(best, -n_kept, axis=1)[:, -n_kept:]
        best, rows = np.take_along_axis(best, kept, 1), np.take_along_axis(rows, kept, 1)
    return rows
