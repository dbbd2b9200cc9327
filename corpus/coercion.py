"""Turning whatever is handed to an estimator into a `Corpus`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.corpus import Corpus, uncounted
from topyro.corpus.documents import read_documents
from topyro.corpus.shards import Shards
from topyro.corpus.tokens import Tokenizer


def as_corpus(
    documents: Any, vocabulary: Sequence[str] | None = None, tokenizer: Tokenizer | None = None
) -> Corpus:
    """A `Corpus` from a corpus, strings, a DataFrame, or a dense or sparse matrix of counts.

    For `transform`, pass the fitted model's `vocabulary` and `tokenizer`: the result is then
    `aligned` to them, and it is no error if the documents have no word at all.
    """
    if isinstance(documents, Shards):
        raise ValueError(
            "Only fit and transform take Shards. Here, use one at a time (for shard in shards) "
            "or a sample in memory (shards.subset(rows))."
        )
    tokenizer = tokenizer or Tokenizer()
    if isinstance(documents, Iterable) and not hasattr(documents, "__len__"):
        documents = list(documents)
    if isinstance(documents, Corpus):
        corpus = documents
    elif _holds_counts(documents):
        corpus = Corpus.from_counts(documents)
    else:
        ids = None
        if hasattr(documents, "columns"):
            ids, documents = read_documents(documents)
        elif hasattr(documents, "iloc"):  # a Series, whose index serves as a DataFrame's does
            index = documents.index
            ids = index if index.nlevels == 1 and index.is_unique and not index.hasnans else None
        elif isinstance(documents, np.ndarray) and documents.shape[1:] == (1,):
            documents = documents[:, 0]
        if vocabulary is None:
            return Corpus.from_texts(documents, ids, tokenizer=tokenizer)
        corpus = uncounted(documents, ids, tokenizer)
    return corpus if vocabulary is None else corpus.aligned(vocabulary, tokenizer)


def _holds_counts(values: Any) -> bool:
    if sparse.issparse(values):
        return True
    if hasattr(values, "iloc") and values.ndim == 2:
        return all(dtype.kind in "biuf" for dtype in values.dtypes)
    if isinstance(values, np.ndarray) and values.ndim > 0 and values.dtype.kind in "biuc":
        return True
    if not isinstance(values, list | tuple) and getattr(values, "ndim", 0) < 2:
        return False
    return any(np.ndim(row) and np.array(list(row)).dtype.kind in "biuf" for row in values[:1])
