"""Minibatches made of chunks, each of which holds triples of a single relation.

A chunk looks its relation up once, so a method that projects the candidate tails (TransH, TransR)
does so once a chunk and not once a triple.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PADDING = -1
LARGEST_CHUNK = 64
LARGEST_BATCH = 512
FEWEST_STEPS_A_ROUND = 40


class Batch(NamedTuple):
    """One step's triples. A round stacks its steps along a leading axis."""

    heads: NDArray[np.int32]  # chunks × chunk size
    relations: NDArray[np.int32]  # chunks
    tails: NDArray[np.int32]  # chunks × chunk size
    real: NDArray[np.bool_]  # chunks × chunk size; False where a chunk was padded
    directed: NDArray[np.bool_]  # chunks; False where the relation mostly holds both ways
    negatives: NDArray[np.int32]  # candidate tails, shared by the whole batch


def chunk_rows(
    relations: NDArray[np.int32], order: NDArray[np.intp], size: int
) -> NDArray[np.intp]:
    """Deal the rows in `order` into chunks of one relation, filling each last one with PADDING."""
    order = order[np.argsort(relations[order], kind="stable")]
    counts = np.bincount(relations)
    padded = np.insert(order, np.repeat(counts.cumsum(), -counts % size), PADDING)
    return padded.reshape(-1, size)


def chunk_size(relations: NDArray[np.int32], largest: int) -> int:
    """The largest power of two, up to `largest`, for which padding adds at most a quarter."""
    counts = np.bincount(relations)
    size = 1 << (largest.bit_length() - 1)
    while (-counts % size).sum() > len(relations) / 4:
        size //= 2
    return size


def directed_relations(triples: NDArray[np.int32]) -> NDArray[np.bool_]:
    """For each relation, whether most of its triples lack their reverse."""
    by_relation = triples[np.argsort(triples[:, 1])].astype(np.int64)
    groups = np.split(by_relation, np.bincount(triples[:, 1]).cumsum()[:-1])

    def share_reversed(heads: NDArray[np.int64], tails: NDArray[np.int64]) -> float:
        # `np.isin` takes several times as long on millions of triples.
        pairs, wanted = np.sort(heads << 32 | tails), np.sort(tails << 32 | heads)
        return np.mean(pairs.take(pairs.searchsorted(wanted), mode="clip") == wanted)

    return np.array([share_reversed(group[:, 0], group[:, 2]) < 0.5 for group in groups])


def rounds(
    triples: NDArray[np.int32], n_entities: int, n_negatives: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Yield round after round of equal shape: an epoch, or several when the graph is small."""
    relations, directed = triples[:, 1], directed_relations(triples)
    batch_size = int(np.clip(len(triples) // 16, 16, LARGEST_BATCH))
    size = chunk_size(relations, min(batch_size, LARGEST_CHUNK))
    width = batch_size // size
    while True:
        epochs: list[NDArray[np.intp]] = []
        while sum(map(len, epochs)) < FEWEST_STEPS_A_ROUND * width:
            epochs.append(
                rng.permutation(chunk_rows(relations, rng.permutation(len(triples)), size))
            )
        chunks = np.concatenate(epochs)
        chunks = np.pad(chunks, [(0, -len(chunks) % width), (0, 0)], constant_values=PADDING)
        rows = chunks.reshape(-1, width, size)
        if n_entities <= n_negatives:
            negatives = np.tile(np.arange(n_entities, dtype=np.int32), (len(rows), 1))
        else:
            negatives = rng.integers(n_entities, size=(len(rows), n_negatives), dtype=np.int32)
        kinds = relations[rows[..., 0]]
        yield Batch(
            triples[rows, 0], kinds, triples[rows, 2], rows != PADDING, directed[kinds], negatives
        )
