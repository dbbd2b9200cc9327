"""Other libraries' topic models, set up on our corpora. They need the `peers` extra."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from topyro.corpus import Corpus, extras


def require(module: str) -> Any:
    return extras.require(module, "peers", "This experiment")


def tomotopy_module() -> Any:
    return require("tomotopy")


def word_lists(corpus: Corpus) -> Iterator[list[str]]:
    """Each document's counts as tokens."""
    words, counts = np.array(corpus.vocabulary, dtype=object), corpus.counts
    for first, stop in pairwise(counts.indptr):
        yield words[np.repeat(counts.indices[first:stop], counts.data[first:stop])].tolist()


def add_documents(model: Any, corpus: Corpus) -> Any:
    """Give a tomotopy model the same tokens as ours. It takes no empty document."""
    for words in filter(None, word_lists(corpus)):
        model.add_doc(words)
    return model


def tomotopy_lda(corpus: Corpus, n_topics: int, alpha: float | None, beta: float, seed: int) -> Any:
    """An untrained model. An `alpha` of None is learned, from tomotopy's default."""
    model = tomotopy_module().LDAModel(k=n_topics, alpha=alpha or 0.1, eta=beta, seed=seed)
    if alpha is not None:
        model.optim_interval = 0
    return add_documents(model, corpus)


def train(model: Any, n_sweeps: int, n_threads: int) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The training result may differ")
        model.train(n_sweeps, workers=n_threads)


def tomotopy_tables(model: Any, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Its documents × topics and topics × words, in our rows and columns."""
    doc_topic = np.full((len(corpus), model.k), 1 / model.k)
    for row, doc in zip(np.flatnonzero(np.diff(corpus.counts.indptr)), model.docs, strict=True):
        doc_topic[row] = doc.get_topic_dist()
    column = {word: position for position, word in enumerate(corpus.vocabulary)}
    seen = [column[word] for word in model.used_vocabs]
    sizes = np.asarray(model.get_count_by_topics(), float)[:, None]
    # A word that it never saw gets the prior's pseudo-count, as in our own tables.
    topic_word = np.full((model.k, len(column)), model.eta)
    topic_word[:, seen] = [model.get_topic_word_dist(k) for k in range(model.k)]
    topic_word[:, seen] *= sizes + model.eta * len(seen)
    return doc_topic, topic_word / topic_word.sum(axis=1, keepdims=True)
