"""Links that a network lacks, ranked by how alike two documents' topic mixtures are."""

from typing import Any

import numpy as np
import pandas as pd

from topyro import limits
from topyro.corpus.links import adjacency
from topyro.corpus.ranking import largest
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
    targets, scores = [np.zeros(0, int)], [np.zeros(0, space.dtype)]
    for block in np.split(rows, range(size, len(rows), size)):
        table = space[block] @ space.T
        table[known[block].nonzero()] = table[np.arange(len(block)), block] = -np.inf
        table[:, blank] = -np.inf
        for row in table:
            targets.append(best := largest(row, n))
            scores.append(row[best])
    source = np.repeat(np.arange(len(rows)), [len(best) for best in targets[1:]])
    rank = np.arange(len(source)) - np.searchsorted(source, source) + 1
    columns = names[rows[source]], rank, names[np.concatenate(targets)], np.concatenate(scores)
    return pd.DataFrame(dict(zip(("id", "rank", "target", "score"), columns, strict=True)))
