"""The headline figures hold on the real data sets, at one seed."""

import numpy as np
import pytest

import topyro
from topyro.evaluation import network_scores
from topyro.experiments.datasets import load
from topyro.experiments.measure import quality
from topyro.experiments.newsgroups import STUDY, wordnet

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.mark.parametrize("with_entities", [False, True])
def test_newsgroups(with_entities):
    data = load("20ng")
    model = topyro.KGELDA(**STUDY, **wordnet()) if with_entities else topyro.LDA(**STUDY)
    scores = quality(data, model.fit(data.corpus).doc_topic_, model.topic_word_)
    assert scores["accuracy"] >= 0.735
    assert scores["NPMI"] >= 0.24
    assert (np.diff(model.elbo_) > 0).all()


def test_links_help_on_cora_and_transform_agrees_with_the_fit():
    data = load("cora")
    linked, alone = (topyro.CeTe(50).fit(c) for c in (data.corpus, data.corpus.with_links(None)))
    f1 = [network_scores(m.doc_topic_, data.labels, newton=True).f1 for m in (linked, alone)]
    assert f1[0] >= max(0.78, f1[1] + 0.04)
    assert np.abs(linked.transform(data.corpus) - linked.doc_topic_).sum(axis=1).mean() / 2 < 0.02
