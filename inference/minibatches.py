"""Minibatches: one random partition of the documents, visited in a new order on every pass.

Counting each of B batches B times makes the mean over batches equal the whole corpus exactly,
whether or not the batch size divides it.
"""

from dataclasses import replace

import numpy as np

from topyro.models.design import Design, Pairs, Tokens

DEFAULT_BATCHES = 8
SMALLEST_DEFAULT_BATCH = 256
_PADDING = 1e-20  # the count of a position that only pads; NumPyro refuses a scale of zero


def partition(n_docs: int, batch_size: int | None, rng: np.random.Generator) -> list[np.ndarray]:
    """Sorted rows for each batch. Sizes differ by at most one, and none exceeds `batch_size`."""
    size = batch_size or max(SMALLEST_DEFAULT_BATCH, -(-n_docs // DEFAULT_BATCHES))
    return [np.sort(rows) for rows in np.array_split(rng.permutation(n_docs), -(-n_docs // size))]


def batch_designs(design: Design, batches: list[np.ndarray]) -> list[Design]:
    """Designs of one shape, each with a batch's tokens. All else, links too, stays whole."""
    if len(batches) == 1:
        return [design]
    batch_of = np.empty(design.n_docs, int)
    for number, members in enumerate(batches):
        batch_of[members] = number
    words = _split(design.words, batch_of, len(batches))
    if design.mentions is None:
        return [replace(design, words=tokens) for tokens in words]
    mentions = _split(design.mentions, batch_of, len(batches))
    designs = [replace(design, words=w, mentions=m) for w, m in zip(words, mentions, strict=True)]
    if design.pairs is None:
        return designs
    rows = _groups(batch_of[design.mentions.doc][design.pairs.mention], len(batches))
    size = max(map(len, rows)) + len(mentions[0].doc)
    return [
        replace(batch, pairs=_pairs(batch, design.pairs.row[own], size, design.pairs.n_rows))
        for batch, own in zip(designs, rows, strict=True)
    ]


def _groups(labels: np.ndarray, n_groups: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(labels, minlength=n_groups))
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def _padded(values: np.ndarray, size: int, fill: float) -> np.ndarray:
    return np.pad(values, (0, size - len(values)), constant_values=fill)


def _split(tokens: Tokens, batch_of: np.ndarray, n_batches: int) -> list[Tokens]:
    groups = _groups(batch_of[tokens.doc], n_batches)
    size = max(map(len, groups)) + 1  # so that a padding mention has a padding word to point at
    return [
        replace(
            tokens,
            doc=_padded(tokens.doc[at], size, tokens.n_docs - 1),
            item=_padded(tokens.item[at], size, 0),
            count=_padded(n_batches * tokens.count[at], size, _PADDING),
            row=_padded(tokens.row[at], size, 0),
        )
        for at in groups
    ]


def _pairs(batch: Design, rows: np.ndarray, size: int, n_rows: int) -> Pairs:
    """The batch's own pairs, then at least one for each padding mention."""
    assert batch.mentions is not None
    words, mentions = (
        replace(tokens, doc=tokens.doc[tokens.count > _PADDING])
        for tokens in (batch.words, batch.mentions)
    )
    own, last = Pairs.of(words, mentions), len(batch.mentions.doc) - 1
    mention = np.concatenate([own.mention, np.arange(len(mentions.doc), last, dtype=np.int32)])
    token = _padded(own.token, size, len(batch.words.doc) - 1)
    return Pairs(_padded(mention, size, last), token, _padded(rows, size, 0), n_rows)
