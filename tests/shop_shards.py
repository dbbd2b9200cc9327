"""The shop's corpus made hard enough that a fit keeps moving, and fits of it to compare with."""

from functools import cache

import numpy as np
import pandas as pd
import shop

import topyro

SHARD_SIZE = 20


def noisy_corpus():
    rng = np.random.default_rng(1)
    texts = [text and f"{text} {' '.join(rng.choice(shop.WORDS, 12))}" for text in shop.TEXTS]
    links = [*shop.LINKS, *rng.choice(shop.IDS, (40, 2)).tolist()]
    distinct = sorted({tuple(sorted(link)) for link in links if link[0] != link[1]})
    return topyro.Corpus.from_texts(texts, shop.IDS, distinct)


def shards_of(corpus, folder):
    table = {"id": corpus.ids, "text": corpus.texts}
    links = np.array(corpus.ids)[corpus.links]
    return topyro.Shards.read(pd.DataFrame(table), folder, links, shard_size=SHARD_SIZE)


def model(name, **settings):
    settings = {"max_iter": 6, "tol": 0} | settings
    if name == "joint":
        entities = {"entity_vectors": shop.VECTORS, "aliases": shop.ALIASES}
        return topyro.Joint(3, 3, link_weight=0.4, **entities | settings)
    return shop.model(name, **settings)


@cache
def in_memory(name):
    return model(name).fit(noisy_corpus())


def assert_same_fit(fitted, expected):
    assert expected.elbo_[-1] - expected.elbo_[0] > 0.5  # or any two fits would agree
    np.testing.assert_allclose(fitted.elbo_, expected.elbo_, rtol=1e-5)
    np.testing.assert_allclose(fitted.doc_topic_, expected.doc_topic_, atol=1e-4)
    np.testing.assert_allclose(fitted.topic_word_, expected.topic_word_, atol=1e-4)
    if isinstance(expected, topyro.Joint):
        np.testing.assert_allclose(fitted.doc_interests_, expected.doc_interests_, atol=1e-4)
    assert fitted.params_.keys() == expected.params_.keys()
    for name, value in expected.params_.items():
        np.testing.assert_allclose(fitted.params_[name], value, rtol=2e-3, atol=1e-3, err_msg=name)
