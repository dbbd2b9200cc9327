"""Links that a network lacks, ranked by how alike two documents' topic mixtures are."""

from typing import Any

import numpy as np
import pandas as pd

from topyro import limits
from topyro.inference.clusters import unit
from topyro.inference.diagnostics.enumeration import adjacency
from topyro.report import Fitted

SCORES_AT_ONCE = 1 << 23
MOST_PAIRS = 10**10


def link_space(doc_topic: np.ndarray) -> np.ndarray:
    """Unit rows whose products are the scores. Centring discounts the topics that all share."""
    roots = np.sqrt(doc_topic, dtype=np.float32)
    return unit(roots - roots.mean(axis=0))


def suggest_links(fitted: Fitted, ids: Any, n: int) -> pd.DataFrame:
    limits.check_count("n", n)
    names = pd.Index(fitted.ids)
    wanted = names if ids is None else [str(name) for name in np.ravel(np.array(ids, object))]
    rows = names.get_indexer(wanted)
    if (rows < 0).any():
        raise ValueError(f"No fitted document has the id {wanted[np.argmin(rows)]!r}.")
    if len(rows) * len(names) > MOST_PAIRS:
        raise ValueError(
            f"That compares {len(rows) * len(names):,} pairs, and the limit is {MOST_PAIRS:,}. "
            f"Ask for at most {MOST_PAIRS // len(names):,} ids at a time."
        )
    space, size = link_space(fitted.doc_topic), max(1, SCORES_AT_ONCE // len(names))
    known = adjacency(np.zeros((0, 2), int) if fitted.links is None else fitted.links, len(names))
    blocks = np.split(rows, range(size, len(rows), size))
    targets, scores = map(
        np.concatenate, zip(*(_best(space, known, b, n) for b in blocks), strict=True)
    )
    row, place = np.nonzero(np.isfinite(scores))
    columns = names[rows[row]], place + 1, names[targets[row, place]], scores[row, place]
    return pd.DataFrame(dict(zip(("id", "rank", "target", "score"), columns, strict=True)))


def _best(space: np.ndarray, known: Any, rows: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    scores = space[rows] @ space.T
    scores[known[rows].nonzero()] = scores[np.arange(len(rows)), rows] = -np.inf
    best = np.argpartition(-scores, min(n, len(space)) - 1, axis=1)[:, :n]
    scores = np.take_along_axis(scores, best, axis=1)
    order = np.lexsort((best, -scores))
    return np.take_along_axis(best, order, axis=1), np.take_along_axis(scores, order, axis=1)
