"""TopicVec, LF-LDA and DCSBM as estimators."""

from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest
import shop
from numpy.testing import assert_allclose, assert_array_equal

import topyro
from topyro import diagnostics
from topyro.diagnostics.findings import posterior_of
from topyro.models import embedded_topics

MODELS = {
    "topicvec": lambda **settings: topyro.TopicVec(3, dim=4, **settings),
    "lf-lda": lambda **settings: topyro.LFLDA(3, dim=4, **settings),
    "dcsbm": lambda **settings: topyro.DCSBM(3, **settings),
}
every_baseline = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(name):
    return MODELS[name]().fit(shop.corpus())


@every_baseline
def test_a_baseline_finds_the_themes(name):
    model = fitted(name)
    topics = np.array([shop.topic_of(model, theme[0]) for theme in shop.THEMES])
    rows = np.flatnonzero(~model.empty_documents_)
    assert_array_equal(model.doc_topic_[rows].argmax(axis=1), topics[rows % 3])
    assert model.summary_["model"] == name and model.history_.converged
    assert model.program()[0].func.__name__ == name.replace("-", "")


@every_baseline
def test_a_saved_baseline_transforms_as_it_fitted(name, tmp_path):
    fitted(name).save(tmp_path / "model.npz")
    model = topyro.load(tmp_path / "model.npz")
    assert type(model) is type(fitted(name))
    assert model.topics().equals(fitted(name).topics())
    assert_allclose(model.transform(shop.corpus()), model.doc_topic_, atol=0.02)


def test_dcsbm_reads_no_word():
    corpus = shop.corpus()
    shuffled = replace(corpus, counts=corpus.counts[np.random.default_rng(0).permutation(60)])
    model = MODELS["dcsbm"]().fit(shuffled)
    assert_array_equal(model.doc_topic_, fitted("dcsbm").doc_topic_)
    assert_array_equal(model.elbo_, fitted("dcsbm").elbo_)


def test_dcsbm_places_a_new_document_by_its_links_against_its_words():
    new = topyro.Corpus.from_counts(shop.corpus().counts[[1]], shop.corpus().vocabulary, ["new"])
    memberships = fitted("dcsbm").transform(new, links=[("new", "000"), ("new", "003")])
    assert memberships.argmax() == shop.topic_of(fitted("dcsbm"), "apple")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: topyro.DCSBM(3).fit(shop.TEXTS), "needs a Corpus with links"),
        (lambda: topyro.DCSBM(3, alpha=1.0).fit(shop.corpus()), "No site 'alpha'"),
        (lambda: fitted("dcsbm").perplexity(shop.TEXTS), "no perplexity"),
        (lambda: fitted("dcsbm").transform(shop.TEXTS), "by their links alone"),
        (lambda: topyro.LFLDA(3, embedding_share=1).fit(shop.TEXTS), "between 0"),
        (lambda: MODELS["topicvec"](inference="gibbs").fit(shop.TEXTS), "Gibbs sampling is for"),
    ],
)
def test_what_a_baseline_cannot_do_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("name", "check", "reason"),
    [
        ("lf-lda", diagnostics.document_khat, "tosses a coin"),
        ("lf-lda", diagnostics.against_nuts, "tosses a coin"),
        ("dcsbm", diagnostics.document_khat, "DCSBM's documents"),
        ("dcsbm", diagnostics.against_enumeration, "reads no words"),
        ("dcsbm", diagnostics.posterior_predictive, "no model of words"),
        ("topicvec", diagnostics.against_enumeration, "has none"),
    ],
)
def test_a_diagnostic_without_meaning_says_why(name, check, reason):
    with pytest.raises(diagnostics.NotApplicable, match=reason):
        check(fitted(name), shop.corpus())


def test_a_few_documents_are_checked_against_the_whole_fits_embedded_topics():
    model = fitted("topicvec")
    design = posterior_of(model, shop.corpus()).of_documents(np.array([0])).design()
    topics = jax.jit(embedded_topics)(model.topic_embeddings_, design.word_vectors, design.unigram)
    assert_allclose(topics, model.topic_word_, atol=1e-5)
