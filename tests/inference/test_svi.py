"""Both forms of SVI climb the ELBO of coordinate ascent, and gradient SVI follows the program."""

from functools import cache, partial
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
import reference
import tiny
from numpy.testing import assert_allclose
from scipy import stats
from tiny import float64  # noqa: F401

from topyro.inference.elbo import MeanFieldELBO
from topyro.inference.minibatches import batch_designs, partition
from topyro.inference.natural import natural_svi
from topyro.inference.svi import fit_svi
from topyro.models import Pick

WITH_GRADIENTS = [name for name in tiny.MODELS if name != "cete-bernoulli"]


def elbo_of(model, guide, params, design):
    return -MeanFieldELBO().loss(jax.random.key(0), params, model, guide, design)


@cache
def value_and_gradient(case):
    return jax.jit(jax.value_and_grad(partial(elbo_of, *case.spec.program())))


def projected(params, gradients):
    """Gradients in unconstrained coordinates, along the simplex, the sphere and the ball."""
    gradients = jax.tree.map(np.array, gradients)
    for name in {"community.probs", "topic_direction.direction"} & set(params):
        along = np.sum(gradients[name] * np.asarray(params[name]), 1, keepdims=True)
        gradients[name] -= along * (1 if name == "community.probs" else np.asarray(params[name]))
    return reference.unconstrained(params, gradients)


@pytest.mark.parametrize("name", WITH_GRADIENTS)
def test_value_and_gradient_are_those_of_the_closed_form(name):
    case = tiny.case(name)
    params = case.params()
    value, gradients = value_and_gradient(case)(params, case.design)
    assert float(value) == pytest.approx(case.problem.elbo(params), abs=1e-9)
    expected = reference.gradient(case, reference.with_responsibilities(case, params))
    for site, gradient in projected(params, gradients).items():
        assert_allclose(gradient, expected[site], atol=1e-8, err_msg=site)


@pytest.mark.parametrize("name", ["cete", "kge-lda-a", "kge-lda-b"])
def test_the_mean_minibatch_elbo_is_the_full_one(name):
    case = tiny.case(name)
    params, elbo = case.params(), jax.jit(partial(elbo_of, *case.spec.program()))
    batches = [np.array([1, 4, 5]), np.array([0, 2]), np.array([3])]  # the last has no mention
    values = [float(elbo(params, design)) for design in batch_designs(case.design, batches)]
    assert np.ptp(values) > 1
    assert np.mean(values) == pytest.approx(case.problem.elbo(params), abs=1e-9)


def test_a_partition_has_each_document_once_when_the_size_does_not_divide():
    batches = partition(11, 4, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(11))
    assert list(map(len, batches)) == [4, 4, 3]


STATIONARY = ["cete-gamma", "kge-lda-a", "kge-lda-b"]


@pytest.mark.parametrize("name", STATIONARY)
def test_cavis_optimum_is_stationary_for_gradient_svi(name):
    case = tiny.case(name)
    params = jax.device_get(case.optimum)
    gradients = projected(params, value_and_gradient(case)(params, case.design)[1])
    if name in tiny.CETE:  # the ball's surface holds back what points outward
        embedding, slope = params["topic_embedding.value"], gradients["topic_embedding.value"]
        outward = np.sum(slope * embedding, 1).clip(0) / case.radius**2
        slope -= outward[:, None] * embedding
    for site, gradient in gradients.items():
        assert_allclose(gradient, 0, atol=1e-4, err_msg=site)


@pytest.mark.parametrize("name", ["cete-gamma", "kge-lda-b"])
def test_cavis_optimum_is_stationary_for_natural_svi(name):
    case = tiny.case(name)
    start = jax.tree.map(np.array, case.optimum)
    steps = list(islice(natural_svi(case.problem, start, np.random.default_rng(0)), 4))
    assert steps[-1][1] == pytest.approx(case.problem.elbo(case.optimum), abs=1e-6)
    for site in (site for site in start if site.endswith("concentration")):
        assert_allclose(steps[-1][0][site], case.optimum[site], atol=1e-3, err_msg=site)


def test_natural_svi_on_uneven_batches_stays_by_the_optimum():
    case = tiny.case("cete-gamma")
    steps = natural_svi(case.problem, case.optimum, np.random.default_rng(0), batch_size=4)
    params, elbo, _ = next(islice(steps, 150, None))
    assert elbo == pytest.approx(case.problem.elbo(case.optimum), abs=0.05)
    for site in ("community_weights", "community_topic", "block_rates"):
        name = f"{site}.concentration"
        assert_allclose(params[name].sum(), case.optimum[name].sum(), rtol=0.05)


def test_an_observation_added_to_a_program_changes_the_fit():
    case, scores = tiny.case("lda"), np.where(tiny.case("lda").design.words.item < 3, -4.0, 6.0)
    model, guide = case.spec.program()

    def edited(design):
        topic = numpyro.handlers.trace(model).get_trace(design)["word_topic"]["value"]
        means = numpyro.param("means", jnp.array([-1.0, 0.0, 1.0]))
        with design.words.plate("words"):
            numpyro.sample("score", Pick(dist.Normal(means, 1.0), topic), obs=scores)

    params, history = fit_svi(edited, guide, case.design, params=case.params(), max_iter=30, tol=0)
    assert history.elbo[-1] > history.elbo[0] + 100
    low, high = np.argmin(params["means"]), np.argmax(params["means"])
    assert_allclose(np.asarray(params["means"])[[low, high]], [-4, 6], atol=0.05)
    counts = np.asarray(params["topic_word.concentration"]) - tiny.BETA
    assert np.abs(counts[low, 3:]).max() < 0.2 and np.abs(counts[high, :3]).max() < 0.2


def test_an_observation_of_each_document_is_summed_over_its_community():
    case, years, means = tiny.case("cete"), np.linspace(-2, 3, tiny.N_DOCS), np.array([-1.0, 2.0])
    (model, guide), params = case.spec.program(), case.params()

    def edited(design):
        community = numpyro.handlers.trace(model).get_trace(design)["community"]["value"]
        with numpyro.plate("documents", design.n_docs):
            numpyro.sample("year", Pick(dist.Normal(means, 1.0), community), obs=years)

    value = jax.jit(partial(elbo_of, edited, guide))(params, case.design)
    added = np.sum(params["community.probs"] * stats.norm.logpdf(years[:, None], means))
    assert float(value) == pytest.approx(case.problem.elbo(params) + added, abs=1e-9)


def test_a_site_that_cannot_be_handled_is_named():
    case = tiny.case("lda")
    model, guide = case.spec.program()

    def indexed(design):
        topic = numpyro.handlers.trace(model).get_trace(design)["word_topic"]["value"]
        numpyro.sample("score", dist.Normal(jnp.arange(3.0)[topic].sum()), obs=1.0)

    def unguided(design):
        model(design)
        numpyro.sample("offset", dist.Normal())

    bernoulli = tiny.case("cete-bernoulli")
    for message, programs, own in [
        ("'word_topic' as 'score' uses it", (indexed, guide), case),
        ("offset", (unguided, guide), case),
        ("'links'", bernoulli.spec.program(), bernoulli),
    ]:
        with pytest.raises(ValueError, match=message):
            jax.eval_shape(partial(elbo_of, *programs), own.params(), own.design)


def test_a_nan_stops_the_fit_and_names_the_step_and_site():
    def model(design):
        """Steps of 0.1 take `level` from about 2 to below zero, where it has no logarithm."""
        level = numpyro.param("level", 2.05)
        numpyro.factor("drift", -level)
        numpyro.factor("fragile", 1e-9 * jnp.log(level))

    with pytest.raises(FloatingPointError, match="step 21: 'fragile'"):
        design, start = tiny.case("lda").design, {"level": 2.05}
        fit_svi(model, lambda design: None, design, params=start, optimiser=optax.sgd(0.1))
