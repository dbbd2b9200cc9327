"""Every program draws a corpus and a graph, and its default priors are the closed form's."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import tiny
from numpyro import render_model
from numpyro.infer import Predictive
from tiny import float64  # noqa: F401

from topyro.inference.elbo import MeanFieldELBO

ARROWS = {
    "lda": ["doc_topic -> word_topic", "word_topic -> word", "topic_word -> word"],
    "cete": ["community -> links", "community -> word_topic", "topic_embedding -> word"],
    "kge-lda-a": ["doc_topic -> mention_topic", "kappa -> mention", "topic_direction -> mention"],
    "kge-lda-b": ["pointer -> mention", "word_topic -> mention"],
    "ci-lda": ["topic_entity -> mention"],
}


@pytest.mark.parametrize("name", ARROWS)
def test_render_model_shows_the_generative_story(name):
    pytest.importorskip("graphviz")
    case = tiny.case(name)
    source = render_model(case.spec.program()[0], (case.design,)).source
    for arrow in ARROWS[name]:
        assert f"\t{arrow}\n" in source


@pytest.mark.parametrize("name", tiny.MODELS)
def test_predictive_fills_every_position(name):
    """What the draws contain is checked by recovering them, in the tests of inference."""
    case = tiny.case(name)
    design, predictive = case.design.unobserved(), Predictive(case.spec.program()[0], num_samples=2)
    draws = jax.eval_shape(lambda key: predictive(key, design), jax.random.key(0))
    assert draws["word"].shape == (2, case.words.sum())
    if case.variant:
        assert draws["mention"].shape == (2, case.mentions.sum(), *[3] * case.on_sphere)
    if name in tiny.CETE:
        assert draws["links"].shape == (2, design.link_capacity, 2)


@pytest.mark.parametrize("name", ["cete", "kge-lda-a"])
def test_program_and_closed_form_have_the_same_default_priors(name):
    case = tiny.case(name)
    spec = replace(case.spec, priors={})
    problem, params = case.data.problem(spec), case.params() | {"alpha.value": tiny.ALPHA}
    if case.on_sphere:
        size = len(problem.parts.entities.kappa.values)
        params["kappa.logits"] = np.random.default_rng(0).normal(size=(tiny.N_TOPICS, size))

    @jax.jit
    def elbo(params):
        return -MeanFieldELBO().loss(jax.random.key(0), params, *spec.program(), case.design)

    assert float(elbo(params)) == pytest.approx(problem.elbo(params), abs=1e-8)
