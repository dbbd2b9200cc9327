"""Each update of coordinate ascent, judged by the gradient of the naive ELBO."""

from dataclasses import dataclass, replace

import jax
import numpy as np
import pytest
import reference
import tiny
from numpy.testing import assert_allclose
from scipy import stats
from tiny import float64  # noqa: F401

from topyro.inference.cete import scheduled_rate
from topyro.inference.links import SMALLEST_RATE
from topyro.inference.pointers import even_pointers
from topyro.inference.problem import POINTERS, traced
from topyro.inference.sites import SMALLEST_CONCENTRATION, Concentration, DirichletSite

EXACT = 1e-9


@jax.jit
def _each_update(parts, params, counts):
    mixture = parts.mixture
    shared = mixture.update(params, mixture.statistics(params, counts.docs, None))
    results = {
        "topics": parts.update_topics(params, counts),
        "shared": shared,
        "priors": parts.update_priors(params),
        "documents": mixture.update_documents(params, counts.docs, None),
    }
    if "community.probs" in params:
        field = mixture.links.field(params, params["community.probs"])
        results["log_memberships"] = mixture.log_memberships(params, counts.docs, field)
    return results


class Sweep:
    """Updates from one pass at `params`, whose responsibilities then stay fixed."""

    def __init__(self, case, **changes):
        params = case.params() | changes
        self.case, self.params = case, reference.with_responsibilities(case, params)
        self.counts = case.problem.expect(params, advance=False)[0]

    def results(self):
        own = {n: p for n, p in traced(self.params).items() if n not in reference.RESPONSIBILITIES}
        return jax.device_get(_each_update(self.case.problem.parts, own, self.counts))

    def apply(self, update, site):
        """Take one site's new parameters, which must not lower the ELBO, and give its gradient."""
        new = {n: p for n, p in self.results()[update].items() if n.startswith(f"{site}.")}
        before = reference.elbo(self.case, self.params)
        self.params |= new
        assert reference.elbo(self.case, self.params) >= before - 1e-11
        gradient = reference.gradient(self.case, self.params)
        return np.concatenate([gradient[name].ravel() for name in new])

    def converge(self, update, site, n_steps):
        return [self.apply(update, site) for _ in range(n_steps)][-1]


@pytest.mark.parametrize("name", tiny.MODELS)
def test_the_pass_sums_the_optimal_responsibilities(name):
    case = tiny.case(name)
    sweep = Sweep(case)
    for site, gradient in reference.gradient(case, sweep.params).items():
        assert (np.abs(gradient).max() < EXACT) == (site in reference.RESPONSIBILITIES)
    word_topic = sweep.params["word_topic.probs"]
    words = case.words[..., None] * word_topic
    by_doc = words.sum(1)
    if case.variant == "a":
        mentions = case.mentions[..., None] * sweep.params["mention_topic.probs"]
        by_doc += mentions.sum(1)
        assert_allclose(sweep.counts.entities, mentions.sum(0), atol=EXACT)
    assert_allclose(sweep.counts.docs, by_doc, atol=EXACT)
    assert_allclose(sweep.counts.words, words.sum(0), atol=EXACT)


EXACT_UPDATES = [
    *[(name, "topics", "topic_word") for name in tiny.MODELS if name not in tiny.CETE],
    *[(name, "documents", "doc_topic") for name in tiny.MODELS if name not in tiny.CETE],
    *[(name, "shared", f"community_{s}") for name in tiny.CETE for s in ("weights", "topic")],
    *[(name, "topics", "topic_direction") for name in ("kge-lda-a", "kge-lda-b")],
    *[(name, "topics", "topic_entity") for name in ("ci-lda", "corr-lda")],
    *[(name, "shared", "block_rates") for name in ("cete", "cete-gamma")],
]


@pytest.mark.parametrize(("name", "update", "site"), sorted(EXACT_UPDATES))
def test_an_exact_update_has_no_gradient(name, update, site):
    assert_allclose(Sweep(tiny.case(name)).apply(update, site), 0, atol=EXACT)


@pytest.mark.parametrize("name", ["kge-lda-a", "kge-lda-b"])
def test_kappa_has_no_gradient_given_the_new_directions(name):
    sweep = Sweep(tiny.case(name))
    new = sweep.results()["topics"]
    assert_allclose(
        reference.gradient(sweep.case, sweep.params | new)["kappa.logits"], 0, atol=EXACT
    )


@pytest.mark.parametrize("name", ["kge-lda-b", "corr-lda"])
def test_new_pointers_have_no_gradient_and_give_the_entities_counts(name):
    case = tiny.case(name)
    params = case.params()
    before = reference.with_responsibilities(case, params)
    counts, elbo = case.problem.expect(params)
    after = before | {POINTERS: params[POINTERS]}
    assert elbo == pytest.approx(reference.elbo(case, before), abs=EXACT)
    assert_allclose(reference.gradient(case, after)[POINTERS], 0, atol=EXACT)

    pointers = np.zeros(case.pairs.shape)
    pointers[case.pairs] = reference.pointers(case, after)
    expected = np.einsum("de,dew,dwk->ek", case.mentions, pointers, after["word_topic.probs"])
    assert_allclose(counts.entities, expected, atol=EXACT)


@pytest.mark.parametrize("name", tiny.CETE)
def test_one_documents_membership_has_no_gradient(name):
    sweep = Sweep(tiny.case(name))
    for doc in range(tiny.N_DOCS):
        sweep.params["community.probs"][doc] = np.exp(sweep.results()["log_memberships"][doc])
        gradient = reference.gradient(sweep.case, sweep.params)["community.probs"]
        assert_allclose(gradient[doc], 0, atol=EXACT)


@pytest.mark.parametrize("name", tiny.CETE)
def test_all_memberships_at_once_rise_to_no_gradient(name):
    gradient = Sweep(tiny.case(name)).converge("documents", "community", 60)
    assert_allclose(gradient, 0, atol=1e-6)


@pytest.mark.parametrize("name", ["cete", "cete-bernoulli"])
def test_memberships_take_a_shorter_step_where_the_full_one_would_lose(name):
    """When links join only different communities, linked documents all flee theirs together."""
    changes = {
        "block_rates.value": np.array([1e-4, 1.5, 1e-4]),
        "community.probs": np.tile([0.7, 0.3], (tiny.N_DOCS, 1)),
    }
    sweep = Sweep(tiny.case(name), **changes)
    before = reference.elbo(sweep.case, sweep.params)
    full = {"community.probs": np.exp(sweep.results()["log_memberships"])}
    assert reference.elbo(sweep.case, sweep.params | full) < before - 1
    sweep.apply("documents", "community")
    assert reference.elbo(sweep.case, sweep.params) > before + 0.1


@pytest.mark.parametrize("name", tiny.CETE)
def test_the_line_search_foresees_the_gain_of_any_step(name):
    sweep = Sweep(tiny.case(name))

    @jax.jit
    def gain(mixture, params, counts, step):
        move = mixture.propose(params, counts, None)
        return mixture.gain(params, move, None)(step), mixture.moved(params, move, step)

    for step in (1.0, 0.3):
        foreseen, moved = gain(
            sweep.case.problem.parts.mixture, sweep.params, sweep.counts.docs, step
        )
        real = reference.elbo(sweep.case, moved) - reference.elbo(sweep.case, sweep.params)
        assert foreseen == pytest.approx(real, abs=EXACT)


def test_even_pointers_favour_no_token():
    case = tiny.case("kge-lda-b")
    documents = case.problem.documents
    even = {POINTERS: even_pointers(documents.words, documents.mentions)}
    terms = reference.elbo_terms(case, reference.with_responsibilities(case, case.params() | even))
    assert terms["pointers"] == pytest.approx(0, abs=EXACT)  # their KL from a uniform token


def test_an_uncertain_concentration_costs_its_expected_divergence():
    alphas, own = np.array([[0.3, 0.5, 2.0], [4.0, 1.0, 0.2]]), np.array([1.5, 0.7, 3.0])

    @dataclass(frozen=True)
    class EitherOfTwo(Concentration):
        def moments(self, params):
            return tuple(moment.mean(0) for moment in super().moments(params))

    logs = np.asarray(reference.expected_log(own))
    # A Dirichlet's log density is linear in log θ, so any point gives its constant.
    constants = [stats.dirichlet(a).logpdf([1 / 3] * 3) + (a - 1).sum() * np.log(3) for a in alphas]
    expected = -stats.dirichlet(own).entropy() - np.mean(constants + (alphas - 1) @ logs)
    terms = DirichletSite("x", EitherOfTwo(alphas)).kl({"x.concentration": own[None]})
    assert terms.sum() == pytest.approx(expected, abs=EXACT)


@pytest.mark.parametrize("name", ["lda", "cete"])
def test_alpha_rises_to_no_gradient(name):
    assert_allclose(Sweep(tiny.case(name)).converge("priors", "alpha", 40), 0, atol=1e-7)


def test_alpha_of_an_unused_topic_stops_at_its_floor():
    mixtures = tiny.case("lda").params()["doc_topic.concentration"]
    mixtures[:, 0] = SMALLEST_CONCENTRATION / 10
    sweep = Sweep(tiny.case("lda"))
    sweep.params["doc_topic.concentration"] = mixtures
    gradient = sweep.converge("priors", "alpha", 40)
    assert sweep.params["alpha.value"][0] == SMALLEST_CONCENTRATION
    assert gradient[0] < -1
    assert_allclose(gradient[1:], 0, atol=1e-7)


@pytest.mark.parametrize(("radius", "on_surface"), [(30.0, False), (0.04, True)])
def test_embeddings_rise_to_no_projected_gradient(radius, on_surface):
    sweep = Sweep(tiny.case("cete", radius))
    gradient = sweep.converge("topics", "topic_embedding", 250).reshape(tiny.N_TOPICS, -1)
    embedding = sweep.params["topic_embedding.value"]
    lengths = np.linalg.norm(embedding, axis=1, keepdims=True)
    held = lengths > 0.9999 * radius
    assert lengths.max() <= radius * (1 + 1e-12) and held.any() == on_surface
    outward = np.sum(gradient * embedding / lengths, 1, keepdims=True)
    assert np.all(outward[held] > 0.01)
    assert_allclose(gradient - held * outward * embedding / lengths, 0, atol=1e-5)


def test_embeddings_do_not_overshoot_from_far_away():
    """A topic that is nearly one word has no curvature, so Newton's step is far too long."""
    far = 12 * tiny.case("cete").params()["topic_embedding.value"]
    sweep = Sweep(tiny.case("cete", 30.0))
    sweep.params["topic_embedding.value"] = far
    before = reference.elbo(sweep.case, sweep.params)
    sweep.converge("topics", "topic_embedding", 10)
    assert reference.elbo(sweep.case, sweep.params) > before + 10


def test_the_papers_schedule_steps_along_the_gradient_at_a_falling_rate():
    case = tiny.case("cete", 30.0)
    sweep, rate = Sweep(case), 0.02
    site = case.data.problem(replace(case.spec, embedding_rate=rate)).parts.words
    start = sweep.params["topic_embedding.value"]
    params = {"topic_embedding.value": start, "topic_embedding.step": np.array(4.0)}
    new = jax.jit(site.update)(params, sweep.counts.words.T)
    gradient = reference.gradient(case, sweep.params)["topic_embedding.value"]
    assert_allclose(new["topic_embedding.value"], start + rate / 4 * gradient, atol=EXACT)
    assert new["topic_embedding.step"] == 5


def test_the_papers_rate_is_damped_only_by_documents_beyond_500_words():
    assert scheduled_rate(np.array([100, 2000]), 4) == pytest.approx((1 + 1 / 4) / 2 * 4 / 2100)


def nearly(communities):
    return {"community.probs": np.eye(2)[communities].clip(1e-12)}


@pytest.mark.parametrize("name", ["cete", "cete-bernoulli"])
def test_a_block_without_links_stops_at_the_floor(name):
    sweep = Sweep(tiny.case(name), **nearly([0, 0, 1, 0, 1, 1]))
    gradient = sweep.apply("shared", "block_rates")
    assert sweep.params["block_rates.value"][2] == pytest.approx(SMALLEST_RATE)
    assert gradient[2] < 0
    assert_allclose(gradient[1], 0, atol=EXACT)


def test_a_bernoulli_block_with_every_link_stops_short_of_certainty():
    sweep = Sweep(tiny.case("cete-bernoulli"), **nearly([0, 0, 0, 1, 1, 1]))
    gradient = sweep.apply("shared", "block_rates")
    likeliest = np.triu(reference.network()[1], 1).max() * sweep.params["block_rates.value"]
    assert 0.99 < likeliest[0] < 1
    assert gradient[0] > 1
    assert_allclose(gradient[1], 0, atol=EXACT)


@pytest.mark.parametrize("name", tiny.MODELS)
def test_the_elbo_never_falls(name):
    case = tiny.case(name)
    for seed in range(3):
        elbos = case.ascend(40, case.params(seed))[1]
        assert np.diff(elbos).min() > -1e-10
        assert elbos[-1] > elbos[0] + 5
