"""Work of the same shapes compiles nothing again."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import shop

import topyro


def build(name, **settings):
    return topyro.Joint(3, **settings) if name == "joint" else shop.model(name, **settings)


@pytest.mark.parametrize("name", ["lda", "cete", "kge-lda-a", "joint"])
def test_a_second_fit_and_transform_trace_nothing(name):
    corpus = shop.corpus()
    build(name).fit(corpus).transform(corpus)
    other = replace(corpus, counts=corpus.counts[::-1], links=corpus.links[:-9])
    with jax.no_tracing(True):
        model = build(name, random_state=1).fit(other)
        assert np.isfinite(model.transform(other[:31])).all()
    with jax.no_tracing(True), pytest.raises(RuntimeError, match="re-tracing"):
        build(name).fit(corpus[:59])


def test_batches_of_a_stream_share_their_code_though_their_links_differ():
    first, second = shop.corpus()[:30], shop.corpus()[30:]
    model = build("joint").fit(shop.corpus()).partial_fit(first)
    assert len(first.links) != len(second.links)
    with jax.no_tracing(True):
        assert model.partial_fit(second).ids_ == shop.IDS[30:]
