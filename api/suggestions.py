"""Links that a network lacks, ranked by how alike two documents' topic mixtures are."""

from typing import Any

import numpy as np
import pandas as pd

from topyro import limits
from topyro.corpus.links import adjacency
from topyro.inference.clusters import unit
from topyro.report import Fitted

SCORES_AT_ONCE = 1 << 23
MOST_PAIRS = 10**10
MOST_SUGGESTIONS = 10**7


def link_space(doc_topic: np.ndarray) -> np.ndarray:
    """Unit rows whose products are the scores. Centring discounts the topics that all share."""
    roots = np.sqrt(doc_topic, dtype=np.float32)
    return unit(roots - roots.mean(axis=0))


def suggest_links(fitted: Fitted, ids: Any, n: int) -> pd.DataFrame:
    """A document without words or links has only the prior's topics, and takes no part."""
    limits.check_count("n", n)
    names = pd.Index(fitted.ids)
    several = np.iterable(ids) and not isinstance(ids, str)
    wanted = names if ids is None else [str(name) for name in (ids if several else [ids])]
    rows = names.get_indexer(wanted)
    if (rows < 0).any():
        raise ValueError(f"No fitted document has the id {wanted[np.argmin(rows)]!r}.")
    n = min(n, len(names))
    if len(rows) > (most := min(MOST_PAIRS // len(names), MOST_SUGGESTIONS // n)):
        raise ValueError(
            f"One call compares at most {MOST_PAIRS:,} pairs and returns at most "
            f"{MOST_SUGGESTIONS:,}. Ask for at most {most:,} ids at a time, not {len(rows):,}."
        )
    space, size = link_space(fitted.doc_topic), max(1, SCORES_AT_ONCE // len(names))
    known = adjacency(fitted.links, len(names))
    blank = fitted.doc_lengths + np.diff(known.indptr) == 0
    rows = rows[~blank[rows]]
    blocks = [
        _best(space, known, blank, b, n) for b in np.split(rows, range(size, len(rows), size))
    ]
    targets, scores = map(np.concatenate, zip(*blocks, strict=True))
    row, place = np.nonzero(np.isfinite(scores))
    columns = names[rows[row]], place + 1, names[targets[row, place]], scores[row, place]
    return pd.DataFrame(dict(zip(("id", "rank", "target", "score"), columns, strict=True)))


def _best(
    space: np.ndarray, known: Any, blank: np.ndarray, rows: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray]:
    scores = space[rows] @ space.T
    scores[known[rows].nonzero()] = scores[np.arange(len(rows)), rows] = scores[:, blank] = -np.inf
    best = np.argpartition(-scores, n - 1, axis=1)[:, :n]
    scores = np.take_along_axis(scores, best, axis=1)
    order = np.lexsort((best, -scores))
    return np.take_along_axis(best, order, axis=1), np.take_along_axis(scores, order, axis=1)
