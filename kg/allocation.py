"""Path-constraint resource allocation (Lin et al., 2015): how reliable a two-step path is."""

import numba
import numpy as np
from numpy.typing import NDArray

LEAST_RELIABILITY = 0.01  # the paper's cut
MOST_TRIPLES = 50_000


def path_weights(
    triples: NDArray[np.int32], n_relations: int, rng: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Rows of (first step, second step, relation), and each one's mean weight in a triple's loss.

    A unit of resource leaves the head and splits evenly at each step; what reaches the tail is the
    path's reliability R(p | h, t). The paths of a triple share a weight of one in proportion to R.
    The path loss depends on relations alone, so triples are pooled, and in a large graph a sample
    of them estimates the mean. `triples` holds every edge in both directions, the inverse of
    relation r being r + n_relations / 2.
    """
    heads, relations, tails = triples[np.lexsort((triples[:, 2], triples[:, 0]))].T.astype(np.int64)
    inverses = (relations + n_relations // 2) % n_relations
    keys, counts = np.unique(heads * n_relations + relations, return_counts=True)
    share_out = 1 / counts[np.searchsorted(keys, heads * n_relations + relations)]
    share_back = 1 / counts[np.searchsorted(keys, tails * n_relations + inverses)]
    starts = np.append(0, np.bincount(heads).cumsum())

    sample = rng.permutation(triples)[:MOST_TRIPLES].astype(np.int64)
    kinds, weights = allocate(
        sample, starts, tails.copy(), relations.copy(), inverses, share_out, share_back
    )
    return kinds, weights / len(sample)


@numba.njit(cache=True, nogil=True)
def allocate(
    triples: NDArray[np.int64],
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int64],
    relations: NDArray[np.int64],
    inverses: NDArray[np.int64],
    share_out: NDArray[np.float64],
    share_back: NDArray[np.float64],
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Sum the normalised reliabilities over `triples`, given each entity's edges by neighbour."""
    totals = {}
    for head, relation, tail in triples:
        # Walk the shorter list of edges and search the longer, so that a hub costs a logarithm.
        from_head = starts[head + 1] - starts[head] <= starts[tail + 1] - starts[tail]
        few, many = (head, tail) if from_head else (tail, head)
        searched = neighbours[starts[many] : starts[many + 1]]
        reliability = {}
        for edge in range(starts[few], starts[few + 1]):
            other = starts[many] + np.searchsorted(searched, neighbours[edge])
            while other < starts[many + 1] and neighbours[other] == neighbours[edge]:
                out, back = (edge, other) if from_head else (other, edge)
                path = (relations[out], inverses[back])
                if path not in reliability:
                    reliability[path] = 0.0
                reliability[path] += share_out[out] * share_back[back]
                other += 1
        kept = [(path, value) for path, value in reliability.items() if value > LEAST_RELIABILITY]
        total = sum([value for _, value in kept])
        for (first, second), value in kept:
            kind = (first, second, relation)
            if kind not in totals:
                totals[kind] = 0.0
            totals[kind] += value / total

    kinds, weights = np.empty((len(totals), 3), dtype=np.int32), np.empty(len(totals))
    for row, (kind, weight) in enumerate(totals.items()):
        kinds[row], weights[row] = kind, weight
    return kinds, weights
