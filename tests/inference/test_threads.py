"""One seed gives one result, whatever the number of threads."""

import json
import os
import subprocess
import sys

import pytest

FIT = """
import hashlib, json, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import numpy as np
import topyro
from topyro.corpus import Vectors

rng = np.random.default_rng(0)
counts, mentions = rng.poisson(0.04, (2500, 2000)), rng.poisson(0.005, (2500, 2000))
links = rng.integers(2500, size=(6000, 2))
corpus = topyro.Corpus.from_counts(counts, links=links, mentions=mentions)
words = Vectors(corpus.vocabulary, rng.normal(size=(2000, 100)))
entities = Vectors(corpus.mentions.entities, rng.normal(size=(2000, 50)))
models = {
    "lda": topyro.LDA(20, max_iter=4),
    "cete": topyro.CeTe(50, 50, word_vectors=words, max_iter=4),
    "kge-lda-b": topyro.KGELDA(50, variant="b", entity_vectors=entities, max_iter=4),
}
results = {}
for name, model in models.items():
    tables = model.fit(corpus).doc_topic_.tobytes() + model.topic_word_.tobytes()
    results[name] = [hashlib.sha256(tables).hexdigest(), list(map(float, model.elbo_))]
print(json.dumps(results))
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="cores cannot be chosen here")
def test_one_seed_gives_one_result_on_one_core_and_on_several():
    """The corpus has 200,000 entries and two million pairs, which both passes split."""

    def fit(n_threads):
        environment = os.environ | {"NUMBA_NUM_THREADS": str(n_threads), "XLA_FLAGS": ""}
        command = [sys.executable, "-c", FIT, str(n_threads)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)

    one, several = (json.loads(process.communicate()[0]) for process in [fit(1), fit(3)])
    assert len(one) == 3
    assert [name for name in one if one[name] != several[name]] == []
