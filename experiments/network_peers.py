"""The two baselines of CeTe's paper that come from other libraries. They need the `peers` extra."""

from typing import Any

import numpy as np

from topyro.corpus import Corpus
from topyro.experiments.peers import require

# Chosen on SciPy's docstrings, by `peer-settings`. Both libraries' defaults score far worse there.
DOC2VEC: dict[str, Any] = {"dm": 0, "epochs": 40}
RTM: dict[str, Any] = {"link": "exponential", "alpha": 0.5}
RTM_ITERATIONS = 100  # of one pass each, which there does better than its default 50 of 15
RTM_MOST_WORK = 7e9  # tokens × topics × passes, so that a fit ends within about two minutes


def doc2vec(corpus: Corpus, dim: int, seed: int, settings: dict = DOC2VEC) -> np.ndarray:
    """gensim's paragraph vectors, at unit length. One worker makes them repeatable."""
    module = require("gensim.models.doc2vec")
    tagged = [module.TaggedDocument(words, [row]) for row, words in enumerate(word_lists(corpus))]
    model = module.Doc2Vec(tagged, vector_size=dim, min_count=1, workers=1, seed=seed, **settings)
    return model.dv.get_normed_vectors()


def rtm(
    corpus: Corpus, n_topics: int, seed: int, settings: dict = RTM, steps: dict | None = None
) -> np.ndarray:
    """topica's relational topic model: each document's mean assignment, which its links read."""
    assert corpus.links is not None
    if steps is None:
        steps = single_passes(int(RTM_MOST_WORK / n_topics / corpus.counts.sum()))
    model = require("topica").RTM(n_topics, seed=seed, **settings)
    return model.fit(word_lists(corpus), corpus.links.tolist(), progress=False, **steps).phi_bar


def single_passes(most: int) -> dict[str, int]:
    return {"iters": min(RTM_ITERATIONS, most), "e_sweeps": 1, "e_inner": 1}


def word_lists(corpus: Corpus) -> list[list[str]]:
    """The tokens that our models count, in their order in each document."""
    assert corpus.stream is not None
    words = np.array(corpus.vocabulary, dtype=object)
    documents = np.split(corpus.word_columns(), corpus.stream.offsets[1:-1])
    return [words[columns[columns >= 0]].tolist() for columns in documents]
