"""TopicVec, LF-LDA and DCSBM: the closed forms against a naive ELBO and against the programs."""

from dataclasses import replace
from functools import cache, partial
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
import reference
import tiny
from numpy.testing import assert_allclose
from numpyro.infer import Predictive, Trace_ELBO
from scipy import sparse
from tiny import float64  # noqa: F401

from topyro.inference.assemble import Spec
from topyro.inference.cavi import cavi
from topyro.inference.elbo import MeanFieldELBO
from topyro.inference.engines import Data
from topyro.models import UniformBall

SHARE, RADIUS = 0.7, 1.5
_PRIORS = {"alpha": tiny.ALPHA, "topic_embedding": UniformBall(RADIUS, 4)}
_TOPICVEC = Spec(tiny.N_TOPICS, tiny.N_WORDS, _PRIORS, None, tiny.WORD_VECTORS, tiny.UNIGRAM)
_WEIGHTS = {"community_weights": dist.Dirichlet(tiny.COMMUNITY_PRIOR)}
SPECS = {
    "topicvec": _TOPICVEC,
    "lf-lda": replace(_TOPICVEC, priors=_PRIORS | {"beta": tiny.BETA}, embedding_share=SHARE),
    "dcsbm": Spec(2, tiny.N_WORDS, _WEIGHTS, n_communities=2, links_only=True),
}
SITES = {
    "topicvec": ("doc_topic", "topic_embedding"),
    "lf-lda": ("doc_topic", "topic_embedding", "topic_word"),
    "dcsbm": ("community", "community_weights", "block_rates"),
}
DATA = Data(sparse.csr_array(tiny.WORDS), tiny.LINKS)
every_baseline = pytest.mark.parametrize("name", SPECS)


def arbitrary(name, seed=0):
    params = tiny.case("lda").params(seed) | tiny.case("cete").params(seed)
    return {key: value for key, value in params.items() if key.split(".")[0] in SITES[name]}


def token_logs(name, p):
    """Documents × words × components: E log p(component) + E log p(word | component)."""
    mixture = reference.expected_log(p["doc_topic.concentration"])[:, None]
    embedded = mixture + reference.embedded_logs(p["topic_embedding.value"]).T
    if name == "topicvec":
        return embedded
    table = mixture + reference.expected_log(p["topic_word.concentration"]).T
    return jnp.concatenate([np.log(1 - SHARE) + table, np.log(SHARE) + embedded], -1)


def naive_terms(name, p, assigned_at):
    """The ELBO at `p`, with the tokens' assignments at their optimum for `assigned_at`."""
    if name == "dcsbm":
        weights, tau = p["community_weights.concentration"], p["community.probs"]
        tau = reference.normalised(tau)
        return [
            reference.dirichlet_term(weights, tiny.COMMUNITY_PRIOR),
            jnp.sum(tau * (reference.expected_log(weights) - jnp.log(tau))),
            *reference._links("cete", p, tau).values(),
        ]
    probs = jax.nn.softmax(token_logs(name, assigned_at))
    terms = [
        jnp.sum(tiny.WORDS[..., None] * probs * (token_logs(name, p) - jnp.log(probs))),
        reference.dirichlet_term(p["doc_topic.concentration"], tiny.ALPHA),
        -tiny.N_TOPICS * reference.log_ball_volume(RADIUS),
    ]
    if name == "lf-lda":
        terms.append(reference.dirichlet_term(p["topic_word.concentration"], tiny.BETA))
    return terms


@cache
def naive(name):
    """The naive ELBO and its gradient, with the assignments held."""
    return jax.jit(jax.value_and_grad(lambda p, at: sum(naive_terms(name, p, at))))


def ascend(name, n_steps, seed=0):
    steps = list(islice(cavi(DATA.problem(SPECS[name]), arbitrary(name, seed)), n_steps))
    return jax.device_get(steps[-1][0]), np.array([elbo for _, elbo, _ in steps])


@every_baseline
def test_closed_form_naive_elbo_and_program_agree(name):
    spec, params = SPECS[name], arbitrary(name)
    loss = partial(MeanFieldELBO().loss, jax.random.key(0))
    read = jax.jit(lambda p: loss(p, *spec.program(), DATA.design(spec)))
    expected = float(naive(name)(params, params)[0])
    assert DATA.problem(spec).elbo(params) == pytest.approx(expected, abs=1e-9)
    assert -float(read(params)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.filterwarnings("error::UserWarning")
def test_closed_form_equals_numpyros_estimate_where_a_token_has_two_choices():
    spec, params = SPECS["lf-lda"], arbitrary("lf-lda")
    design = DATA.design(spec)
    design = replace(design, words=design.words.expanded())
    best = jax.jit(lambda p: jax.nn.softmax(token_logs("lf-lda", p)))(params)
    given = params | {"word_topic.probs": np.asarray(best)[tiny.WORDS > 0]}

    def particle(key):
        return -Trace_ELBO().loss(key, given, *spec.program(), design)

    keys = jax.random.split(jax.random.key(0), 4000)
    draws = np.asarray(jax.jit(lambda keys: jax.lax.map(particle, keys))(keys))
    tolerance = 4 * draws.std() / np.sqrt(len(draws))
    assert DATA.problem(spec).elbo(params) == pytest.approx(draws.mean(), abs=tolerance)
    assert tolerance < 0.5


@every_baseline
def test_the_elbo_never_falls(name):
    for seed in range(3):
        elbos = ascend(name, 40, seed)[1]
        assert np.diff(elbos).min() > -1e-10
        assert elbos[-1] > elbos[0] + 2


@every_baseline
def test_coordinate_ascent_ends_where_autodiff_finds_no_gradient(name):
    params, _ = ascend(name, 500)
    gradients = reference.unconstrained(params, jax.device_get(naive(name)(params, params)[1]))
    if name != "dcsbm":  # the ball's surface holds back what points outward
        embedding, slope = params["topic_embedding.value"], gradients["topic_embedding.value"]
        held = np.linalg.norm(embedding, axis=1) > 0.9999 * RADIUS
        slope -= (held * np.sum(slope * embedding, 1).clip(0) / RADIUS**2)[:, None] * embedding
    for site, gradient in gradients.items():
        assert_allclose(gradient, 0, atol=1e-4, err_msg=site)


def test_one_update_gives_the_table_exactly_its_share_of_the_counts():
    params, new = arbitrary("lf-lda"), ascend("lf-lda", 2)[0]
    gradients = naive("lf-lda")(new, params)[1]
    assert_allclose(gradients["topic_word.concentration"], 0, atol=1e-9)
    assert_allclose(gradients["doc_topic.concentration"], 0, atol=1e-9)


@every_baseline
def test_the_program_draws_only_what_it_models(name):
    design = DATA.design(SPECS[name]).unobserved()
    predictive = Predictive(SPECS[name].program()[0], num_samples=2)
    draws = jax.eval_shape(lambda key: predictive(key, design), jax.random.key(0))
    assert set(draws) & {"word", "links"} == {"links" if name == "dcsbm" else "word"}


def test_lf_ldas_topics_blend_the_table_and_the_embedding_in_the_coins_shares():
    p = arbitrary("lf-lda")
    table = reference.normalised(p["topic_word.concentration"])
    embedded = np.exp(reference.embedded_logs(p["topic_embedding.value"]))
    words = DATA.problem(SPECS["lf-lda"]).parts.words
    assert_allclose(jax.jit(words.mean)(p), (1 - SHARE) * table + SHARE * embedded)
