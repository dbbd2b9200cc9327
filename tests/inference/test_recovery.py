"""What `Predictive` plants, the estimators find, in float32 with an ELBO that never falls."""

from functools import partial

import jax
import numpy as np
import pytest
from numpyro.handlers import condition
from numpyro.infer import Predictive
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import adjusted_rand_score

import topyro
from topyro.corpus import Vectors
from topyro.evaluation import match_topics
from topyro.models import Design, cete, embedded_topics, kge_lda, lda

N_DOCS, N_WORDS, N_TOPICS = 240, 60, 3
LENGTHS = np.full(N_DOCS, 40)
PRIORS = {"alpha": 0.2, "beta": 0.1}


def plant(model, design, **given):
    predictive = Predictive(partial(condition(model, given), design), num_samples=1)
    return {name: np.asarray(x)[0] for name, x in jax.jit(predictive)(jax.random.key(1)).items()}


def matched(planted, model, within=0.15):
    order, distances = match_topics(planted, model.topic_word_)
    assert distances.max() < within
    assert np.diff(model.elbo_).min() > -1e-6 * abs(model.elbo_[-1])
    return order


def test_lda_finds_planted_topics():
    design = Design.from_lengths(LENGTHS, N_WORDS)
    truth = plant(partial(lda, n_topics=N_TOPICS, priors=PRIORS), design)
    model = topyro.LDA(N_TOPICS, tol=0, max_iter=60).fit(design.words.to_counts(truth["word"]))
    order = matched(truth["topic_word"], model)
    assert np.abs(model.doc_topic_[:, order] - truth["doc_topic"]).mean() < 0.05
    assert model.params_["alpha.value"] == pytest.approx(PRIORS["alpha"], rel=0.4)


def nearest_embedded(topic, vectors, unigram):
    """A fit tilts the corpus's own word frequencies, where the program tilted even ones."""

    def logs(embedding):
        return log_softmax(vectors @ embedding + np.log(unigram))

    return np.exp(logs(minimize(lambda t: -topic @ logs(t), np.zeros(vectors.shape[1])).x))


@pytest.mark.parametrize("link_model", ["poisson", "bernoulli"])
def test_cete_finds_planted_topics_and_communities(link_model):
    """Three communities have a topic each, and the fourth differs from one only in its links."""
    rng = np.random.default_rng(0)
    vectors, degrees = rng.normal(size=(N_WORDS, 5)), rng.integers(10, 20, N_DOCS)
    design = Design.from_lengths(LENGTHS, N_WORDS, word_vectors=vectors, degrees=degrees)
    priors = {"block_rates": np.where(np.equal(*np.triu_indices(4)), 3.7, 0.1)}
    program = partial(
        cete, n_topics=N_TOPICS, n_communities=4, priors=priors, bernoulli=link_model != "poisson"
    )
    embedding = 2.0 * np.eye(N_TOPICS, 5)
    mixtures = np.eye(3)[[0, 1, 2, 2]] * 0.997 + 0.001
    given = {"community_topic": mixtures, "community_weights": np.full(4, 0.25)}
    truth = plant(program, design, topic_embedding=embedding, **given)
    links = truth["links"][truth["links"][:, 0] >= 0]
    corpus = topyro.Corpus.from_counts(design.words.to_counts(truth["word"]), links=links)
    options = {"link_model": link_model, "tol": 0, "max_iter": 60}
    model = topyro.CeTe(N_TOPICS, 4, word_vectors=Vectors(corpus.vocabulary, vectors), **options)
    model.fit(corpus)
    planted = np.asarray(jax.jit(embedded_topics)(embedding, vectors, design.unigram))
    unigram = corpus.counts.sum(axis=0).clip(0.5)
    matched([nearest_embedded(topic, vectors, unigram) for topic in planted], model, 0.05)
    assert adjusted_rand_score(truth["community"], model.doc_community_.argmax(1)) > 0.95
    assert np.diag(model.block_rates_) == pytest.approx(3.7, rel=0.35)


@pytest.mark.parametrize("variant", ["a", "b"])
def test_kge_lda_finds_planted_topics_directions_and_concentrations(variant):
    design = Design.from_lengths(LENGTHS, N_WORDS, n_mentions=np.full(N_DOCS, 8), entity_dim=4)
    program = partial(kge_lda, n_topics=N_TOPICS, priors=PRIORS, variant=variant)
    directions, kappa = np.eye(N_TOPICS, 4), np.array([2.0, 3.0, 4.0])
    truth = plant(program, design, topic_direction=directions, kappa=kappa)
    entity = np.arange(len(truth["mention"]))  # every drawn vector is an entity of its own
    mentions = np.eye(N_DOCS, dtype=int)[:, design.mentions.doc]
    corpus = topyro.Corpus.from_counts(design.words.to_counts(truth["word"]), mentions=mentions)
    vectors = Vectors(entity, truth["mention"])
    model = topyro.KGELDA(N_TOPICS, variant=variant, entity_vectors=vectors, tol=0, max_iter=60)
    order = matched(truth["topic_word"], model.fit(corpus))
    assert np.sum(model.topic_directions_[order] * directions, 1).min() > 0.98
    assert model.kappa_[order] == pytest.approx(kappa, rel=0.2)
