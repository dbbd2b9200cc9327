"""Each swapped prior moves the posterior the way that it should."""

import numpy as np
import numpyro.distributions as dist
import pytest
import shop

import topyro
from topyro import Prior
from topyro.models import LogisticNormal, StickBreaking


def fit(name, priors, **settings):
    return shop.model(name, priors=priors, **settings).fit(shop.corpus())


def test_an_asymmetric_dirichlet_adds_its_pseudo_counts():
    concentration = np.array([6.0, 1.0, 1.0])
    model = fit("lda", {"doc_topic": dist.Dirichlet(concentration)})
    np.testing.assert_allclose(model.doc_topic_[shop.EMPTY], concentration / 8, atol=1e-6)
    counts = 12 * np.eye(3)[shop.topic_of(model, "apple")]
    np.testing.assert_allclose(model.doc_topic_[0], (concentration + counts) / 20, atol=0.01)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_seed_words_decide_which_topic_is_which(order):
    beta = np.full((3, len(shop.WORDS)), 0.01)
    for topic, theme in zip(order, shop.THEMES, strict=True):
        beta[topic, shop.WORDS.index(theme[0])] = 5.0
    model = fit("lda", None, beta=beta)
    assert tuple(shop.topic_of(model, theme[-1]) for theme in shop.THEMES) == order


@pytest.mark.parametrize("engine", ["natural-svi", "svi"])
def test_a_logistic_normal_learns_which_topics_go_together(engine):
    rng, correlation = np.random.default_rng(0), np.kron(np.eye(2), [[1, 0.9], [0.9, 1]])
    weights = np.exp(rng.multivariate_normal(np.zeros(4), 4 * correlation, 400))
    topics = np.kron(np.eye(4), np.full(5, 0.2))
    counts = rng.multinomial(80, weights / weights.sum(axis=1, keepdims=True) @ topics)
    prior = Prior(LogisticNormal(np.zeros(4), 1.0, np.eye(4)), learn=True)
    settings = {"priors": {"doc_topic": prior}, "beta": 0.01 + 1e5 * topics, "tol": 1e-4}
    model = topyro.LDA(4, inference=engine, **settings).fit(counts)
    covariance = np.asarray(model.priors_["doc_topic"].contrast_covariance)
    # Only contrasts are identified: Var(η₂ − η₃) is 0.8 within a pair, Var(η₀ − η₃) is 8 across.
    assert covariance[2, 2] < 1.6
    assert covariance[0, 0] > 4


def test_stick_breaking_has_the_conjugate_posterior():
    model = fit("lda", {"doc_topic": StickBreaking(np.ones(2), 1.0)}, tol=1e-5)
    np.testing.assert_allclose(model.doc_topic_[shop.EMPTY], [0.5, 0.25, 0.25], atol=0.02)
    first = next(row for row in range(3) if model.doc_topic_[row].argmax() == 0)
    np.testing.assert_allclose(model.doc_topic_[first], [13 / 14, 1 / 28, 1 / 28], atol=0.01)


@pytest.mark.parametrize("guide", [None, dist.LogNormal(0.0, 0.1)])
def test_a_hyperprior_holds_alpha_up(guide):
    model = fit("lda", {"alpha": Prior(dist.Gamma(4000.0, 2000.0), guide)})
    assert model.summary_["settings"]["inference"] == "natural-svi"
    assert (model.alpha_ > 1.7).all() and (model.alpha_ < 2).all()  # the data alone say 0
    assert ("alpha.scale" in model.params_) == (guide is not None)


def test_priors_on_kappa():
    def kappa(prior):
        return fit("kge-lda-a", {} if prior is None else {"kappa": prior}).kappa_

    assert (kappa(None) > 4.5).all() and (kappa(None) <= 5).all()
    np.testing.assert_allclose(kappa(3.0), 3.0)
    np.testing.assert_allclose(kappa(dist.Gamma(20_000.0, 10_000.0)), 2.0, rtol=0.03)
    assert (kappa(dist.LogNormal(0.01, 0.25)) > 6).all()  # the published prior lets it run
    assert (kappa(dist.Gamma(2.0, 0.01)) > 30).all()


@pytest.mark.parametrize("family", [dist.Normal, dist.Laplace])
def test_a_narrow_prior_shrinks_the_embeddings(family):
    narrow, wide = (fit("cete", {"topic_embedding": family(0.0, s)}) for s in (0.002, 10.0))
    assert np.abs(narrow.topic_embeddings_).sum() < 0.2 * np.abs(wide.topic_embeddings_).sum()
    assert len({shop.topic_of(wide, theme[0]) for theme in shop.THEMES}) == 3


def test_a_gamma_prior_pulls_the_block_rates_to_its_mean():
    free, held = fit("cete", {}), fit("cete", {"block_rates": dist.Gamma(2000.0, 1000.0)})
    assert held.summary_["settings"]["inference"] == "cavi"
    np.testing.assert_allclose(free.block_rates_, 3.2 * np.eye(3), atol=0.3)
    np.testing.assert_allclose(held.block_rates_, 2, atol=0.1)


@pytest.mark.parametrize("engine", ["cavi", "gibbs"])
def test_an_engine_without_an_update_names_the_site_and_the_engine_to_use(engine):
    with pytest.raises(ValueError, match=r"'doc_topic'.*natural-svi"):
        fit("lda", {"doc_topic": LogisticNormal(np.zeros(3))}, inference=engine)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"theta": dist.Dirichlet(np.ones(3))}, "No site 'theta'.*doc_topic"),
        ({"doc_topic": dist.Dirichlet(np.ones(4))}, "shape"),
        ({"doc_topic": dist.Normal()}, "proportions"),
        ({"alpha": dist.Normal()}, "positive"),
        ({"doc_topic": dist.Dirichlet(np.ones(3)), "alpha": 1.0}, "not both"),
    ],
)
def test_a_prior_that_cannot_apply_is_named(priors, message):
    with pytest.raises(ValueError, match=message):
        fit("lda", priors)
