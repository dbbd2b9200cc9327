"""Joint's closed forms against a naive ELBO with explicit walks, its program, and the evidence."""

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
from enumerated import every, log_links, log_mentions, log_polya, tokens
from numpy.testing import assert_allclose
from numpyro.infer import Trace_ELBO
from scipy import sparse
from scipy.special import logsumexp
from tiny import float64  # noqa: F401

from topyro.inference.assemble import Spec
from topyro.inference.cavi import cavi
from topyro.inference.elbo import MeanFieldELBO
from topyro.inference.engines import Data
from topyro.inference.joint import INTERESTS, LAST_COUNTS, PROFILES, SMALLEST_SHARE
from topyro.inference.joint_interests import SPARE_TOKENS, reported_interests, word_tables
from topyro.inference.joint_start import link_agreement, trusted_link_weight
from topyro.inference.minibatches import batch_designs
from topyro.models import OnGrid, UniformBall, VonMisesFisher
from topyro.models.baselines import EMBEDDING_SHARE
from topyro.models.distributions import Step, Walk

LINK_WEIGHT, STRENGTH, RADIUS, EXACT = 0.4, 2.5, 1.5, 1e-9
_PRIORS = {
    "alpha": tiny.ALPHA,
    "beta": tiny.BETA,
    "community_weights": dist.Dirichlet(tiny.COMMUNITY_PRIOR),
}
_OF_VECTORS = {
    "topic_embedding": UniformBall(RADIUS, 4),
    "topic_direction": VonMisesFisher(*tiny.DIRECTION_PRIOR),
    "kappa": OnGrid(tiny.KAPPAS, tiny.KAPPA_LOGITS),
}
_LINKS = Spec(tiny.N_TOPICS, tiny.N_WORDS, _PRIORS, 2, link_weight=LINK_WEIGHT, strength=STRENGTH)
SPECS = {
    "links": _LINKS,
    "everything": replace(
        _LINKS,
        priors=_PRIORS | _OF_VECTORS,
        word_vectors=tiny.WORD_VECTORS,
        unigram=tiny.UNIGRAM,
        embedding_share=EMBEDDING_SHARE,
        variant="a",
        n_entities=tiny.N_ENTITIES,
        entity_vectors=tiny.ENTITY_VECTORS,
    ),
}
both_mixes = pytest.mark.parametrize("name", SPECS)

_LINKED = reference.network()[0]
_FOLLOW = reference.normalised(_LINKED + np.diag(~_LINKED.any(1)))  # without a link, a step stays
STEP = (1 - LINK_WEIGHT) * np.eye(tiny.N_DOCS) + LINK_WEIGHT * _FOLLOW
WALKS = STEP[:, :, None] * STEP  # from a document, by way of a second, to a third


def data(name, words=tiny.WORDS, mentions=tiny.MENTIONS):
    mentions = sparse.csr_array(mentions) if name == "everything" else None
    return Data(sparse.csr_array(words), tiny.LINKS, mentions)


@cache
def problem(name):
    return data(name).problem(SPECS[name])


def arbitrary(name, seed=0):
    params = tiny.case("kge-lda-a").params(seed) | tiny.case("cete").params(seed)
    params[INTERESTS] = params.pop("doc_topic.concentration") ** 2 / 2
    params[PROFILES] = reference.normalised(params.pop("community_topic.concentration"))
    params[LAST_COUNTS] = np.ones_like(params[INTERESTS])
    unused = ["alpha", *(_OF_VECTORS if name == "links" else [])]
    return {key: value for key, value in params.items() if key.split(".")[0] not in unused}


def token_logs(name, p):
    """By kind of token: documents × items × first stops × second stops × topics and coins.

    An entry is E log p(walk, topic, coin, item), but for a walk that the links do not allow.
    """
    interests = reference.expected_log(p[INTERESTS])
    borrowing = (np.log(np.where(WALKS > 0, WALKS, 1))[..., None] + interests)[:, None]

    def emitting(logs):
        return borrowing + logs.T[:, None, None]

    table = emitting(reference.expected_log(p["topic_word.concentration"]))
    if name == "links":
        return {"word": table}
    embedded = emitting(reference.embedded_logs(p["topic_embedding.value"]))
    sides = [np.log(1 - EMBEDDING_SHARE) + table, np.log(EMBEDDING_SHARE) + embedded]
    return {"word": jnp.concatenate(sides, -1), "mention": emitting(reference._sphere(p)[1])}


def best_assignments(name, p):
    allowed = (WALKS > 0)[:, None, :, :, None]
    weights = {kind: allowed * jnp.exp(logs) for kind, logs in token_logs(name, p).items()}
    return {kind: w / w.sum((2, 3, 4), keepdims=True) for kind, w in weights.items()}


def naive_elbo(name, p, assigned_at):
    """The ELBO at `p`, with the tokens' walks and topics at their optimum for `assigned_at`."""
    weights, tau = p["community_weights.concentration"], reference.normalised(p["community.probs"])
    priors = tiny.ALPHA + STRENGTH * reference.normalised(p[PROFILES])
    by_community = jax.vmap(jax.vmap(reference.dirichlet_term, (None, 0)), (0, None))
    terms = [
        reference.dirichlet_term(weights, tiny.COMMUNITY_PRIOR),
        jnp.sum(tau * (reference.expected_log(weights) - jnp.log(tau))),
        *reference._links("cete", p, tau).values(),
        jnp.sum(tau * by_community(p[INTERESTS], priors)),
        reference.dirichlet_term(p["topic_word.concentration"], tiny.BETA),
    ]
    if name == "everything":
        terms += reference._sphere(p)[0].values()
        terms.append(-tiny.N_TOPICS * reference.log_ball_volume(RADIUS))
    counts, logs = {"word": tiny.WORDS, "mention": tiny.MENTIONS}, token_logs(name, p)
    for kind, probs in best_assignments(name, assigned_at).items():
        each = probs * (logs[kind] - jnp.log(jnp.where(probs > 0, probs, 1)))
        terms.append(jnp.sum(counts[kind] * each.sum((2, 3, 4))))
    return sum(terms)


@cache
def _naive(name):
    return jax.jit(jax.value_and_grad(partial(naive_elbo, name)))


def naive(name, params, assigned_at=None):
    """The naive ELBO, and its gradient in unconstrained coordinates."""
    value, gradients = jax.device_get(_naive(name)(params, assigned_at or params))
    return value, reference.unconstrained(params, gradients)


def ascend(problem, params, n_steps):
    steps = list(islice(cavi(problem, params), n_steps))
    return jax.device_get(steps[-1][0]), np.array([elbo for _, elbo, _ in steps])


def swept(name, params):
    return ascend(problem(name), params, 2)[0]


@both_mixes
def test_closed_form_equals_the_naive_elbo(name):
    for seed in range(3):
        params = arbitrary(name, seed)
        assert problem(name).elbo(params) == pytest.approx(naive(name, params)[0], abs=EXACT)


def test_the_programs_mean_minibatch_has_the_naive_value_and_gradient(name="everything"):
    spec, params = SPECS[name], arbitrary(name)
    loss = partial(MeanFieldELBO().loss, jax.random.key(0))
    read = jax.jit(jax.value_and_grad(lambda p, design: -loss(p, *spec.program(), design)))
    designs = batch_designs(data(name).design(spec), [np.array([1, 4, 5]), np.array([0, 2, 3])])
    first, second = (jax.device_get(read(params, design)) for design in designs)
    value, gradients = jax.tree.map(lambda a, b: (a + b) / 2, first, second)
    expected, slopes = naive(name, params)
    assert abs(first[0] - second[0]) > 1
    assert value == pytest.approx(expected, abs=EXACT)
    for site in {"community.probs", PROFILES, "topic_direction.direction"} & set(params):
        along = np.sum(gradients[site] * params[site], 1, keepdims=True)
        gradients[site] = gradients[site] - along * (params[site] if "direction" in site else 1)
    for site, gradient in reference.unconstrained(params, gradients).items():
        assert_allclose(gradient, slopes[site], atol=1e-8, err_msg=site)


@pytest.mark.filterwarnings("error::UserWarning")
def test_closed_form_equals_numpyros_estimate_for_the_program_and_guide(name="everything"):
    spec, params, design = SPECS[name], arbitrary(name), data(name).design(SPECS[name])
    mentions = design.mentions and design.mentions.expanded()
    design = replace(design, words=design.words.expanded(), mentions=mentions)
    given, counts = dict(params), {"word": tiny.WORDS, "mention": tiny.MENTIONS}
    for kind, probs in jax.jit(partial(best_assignments, name))(params).items():
        given[f"{kind}_topic.probs"] = np.asarray(probs).sum((2, 3))[counts[kind] > 0]

    def particle(key):
        return -Trace_ELBO().loss(key, given, *spec.program(), design)

    keys = jax.random.split(jax.random.key(0), 3000)
    draws = np.asarray(jax.jit(lambda keys: jax.lax.map(particle, keys))(keys))
    tolerance = 4 * draws.std() / np.sqrt(len(draws))
    assert problem(name).elbo(params) == pytest.approx(draws.mean(), abs=tolerance)
    assert tolerance < 1


def log_evidence(name, words, mentions, p):
    """log p(data, point estimates), over every community, and each token's lender and topic."""
    (word_doc, word), (mention_doc, entity) = tokens(words), tokens(mentions)
    doc = word_doc if name == "links" else np.concatenate([word_doc, mention_doc])
    topics, lenders = every(tiny.N_TOPICS, len(doc)), every(tiny.N_DOCS, len(doc))
    of_words = topics[:, : len(word), :, None] * word[:, None]
    if name == "links":
        emitted = log_polya(of_words.sum(1), tiny.BETA)
    else:
        coins = every(2, len(word))
        table, embedded = np.einsum("snkw,cnj->jsckw", of_words, coins)
        logs = np.asarray(reference.embedded_logs(p["topic_embedding.value"]))
        by_coins = coins.sum(1) @ np.log([1 - EMBEDDING_SHARE, EMBEDDING_SHARE])
        by_coins = by_coins + log_polya(table, tiny.BETA) + (embedded * logs).sum((2, 3))
        of_mentions = log_mentions(tiny.case("kge-lda-a"), topics[:, len(word) :], entity)
        emitted = logsumexp(by_coins, 1) + of_mentions
        emitted -= tiny.N_TOPICS * reference.log_ball_volume(RADIUS)
    walked = np.einsum("nd,dab,lnb->ln", doc, WALKS, lenders).prod(1)
    lent = np.einsum("snk,lnd->sldk", topics, lenders[walked > 0])[..., None, :]
    borrowed = np.stack([log_polya(lent, tiny.ALPHA + STRENGTH * row) for row in p[PROFILES]], -1)
    given = emitted[:, None] + np.log(walked[walked > 0])
    return logsumexp(
        [
            log_polya(z.sum(0, keepdims=True), tiny.COMMUNITY_PRIOR)
            + log_links(tiny.case("cete"), p, z.argmax(1))
            + logsumexp(given + np.tensordot(borrowed, z))
            for z in every(tiny.N_COMMUNITIES, tiny.N_DOCS)
        ]
    )


@both_mixes
def test_elbo_is_a_close_lower_bound_on_the_evidence(name):
    words, mentions = np.zeros_like(tiny.WORDS), np.zeros_like(tiny.MENTIONS)
    words[[0, 4], [0, 2]], mentions[1, 1] = [2, 1], 1
    params, elbos = ascend(data(name, words, mentions).problem(SPECS[name]), arbitrary(name), 40)
    assert 0 < log_evidence(name, words, mentions, params) - elbos[-1] < 4


@both_mixes
def test_each_update_of_a_sweep_leaves_its_site_no_gradient(name):
    """The sites are in the sweep's order, and the walks and topics stay as the pass left them."""
    start = arbitrary(name)
    start[INTERESTS] += 4 * tiny.ALPHA  # so that no profile meets its floor
    new, params = swept(name, start), dict(start)
    sites = ["topic_word", "community_weights", "community_topic", "block_rates", "doc_interests"]
    for site in ["topic_direction", "kappa"] * (name == "everything") + sites:
        own = {key: value for key, value in new.items() if key.startswith(f"{site}.")}
        before, slopes = naive(name, params, start)
        params |= own
        after, gradients = naive(name, params, start)
        assert after > before and max(np.abs(slopes[key]).max() for key in own) > 0.01
        for key in own:
            assert_allclose(gradients[key], 0, atol=EXACT, err_msg=key)


def test_one_documents_membership_has_no_gradient(name="links"):
    params, communities = arbitrary(name), problem(name).parts.mixture.communities
    evidence = np.column_stack([reference.expected_log(params[INTERESTS]), np.ones(tiny.N_DOCS)])
    propose = jax.jit(lambda p: communities.propose(p, evidence, None).logits)
    for doc in range(tiny.N_DOCS):
        params["community.probs"][doc] = np.exp(np.asarray(propose(params))[doc])
        assert_allclose(naive(name, params)[1]["community.probs"][doc], 0, atol=EXACT)


def test_the_profile_of_an_unused_topic_stops_at_its_floor():
    start = arbitrary("links")
    start[INTERESTS][:, 0] = 0.1
    profiles = swept("links", start)[PROFILES]
    slopes = naive("links", start | {PROFILES: profiles}, start)[1][PROFILES] / profiles
    assert_allclose(profiles[:, 0], SMALLEST_SHARE / tiny.N_TOPICS)
    assert np.all(slopes[:, 0] < slopes[:, 1] - 1)
    assert_allclose(slopes[:, 1], slopes[:, 2], atol=EXACT)


@both_mixes
def test_the_elbo_never_falls(name):
    for seed in range(3):
        elbos = ascend(problem(name), arbitrary(name, seed), 30)[1]
        assert np.diff(elbos).min() > -1e-10
        assert elbos[-1] > elbos[0] + 5


@both_mixes
def test_coordinate_ascent_ends_where_autodiff_finds_no_gradient(name):
    params, _ = ascend(problem(name), arbitrary(name), 400)
    gradients = naive(name, params)[1]
    if name == "everything":  # the ball's surface holds back what points outward
        embedding, slope = params["topic_embedding.value"], gradients["topic_embedding.value"]
        held = np.linalg.norm(embedding, axis=1) > 0.9999 * RADIUS
        slope -= (held * np.sum(slope * embedding, 1).clip(0) / RADIUS**2)[:, None] * embedding
    for site, gradient in gradients.items():
        assert_allclose(gradient, 0, atol=1e-3, err_msg=site)


@both_mixes
def test_the_reported_mixtures_equal_a_reading_token_by_token(name):
    p, (parts, documents) = arbitrary(name), vars(problem(name)).values()
    # Any walk will do, once the interests at its end are divided out.
    own = reference.expected_log(p[INTERESTS])[5] + np.log(WALKS[5, 5, 5])
    emitted = {
        kind: np.exp(logs[5, :, 5, 5].reshape(logs.shape[1], -1, tiny.N_TOPICS) - own).sum(1)
        for kind, logs in jax.device_get(token_logs(name, p)).items()
    }
    priors = tiny.ALPHA + STRENGTH * p[PROFILES]
    memberships = np.exp(reference.expected_log(p["community_weights.concentration"]))
    memberships = np.tile(memberships, (tiny.N_DOCS, 1))
    own, degrees = problem(name).expect(p)[0].docs, _LINKED.sum(1)
    weights, counts = p["community.probs"] @ priors + own + SPARE_TOKENS, np.zeros_like(own)
    for kind, table in emitted.items():
        for doc, item in np.ndindex(tiny.N_DOCS, len(table)):
            for _ in range((tiny.WORDS if kind == "word" else tiny.MENTIONS)[doc, item]):
                counts[doc] += reference.normalised(table[item] * weights[doc])
                if kind == "word":
                    memberships[doc] *= reference.normalised(priors) @ table[item]
    moved = (p[INTERESTS] - p["community.probs"] @ priors).clip(0) - own
    interests = reference.normalised(memberships) @ priors
    interests += (counts + (degrees > 0)[:, None] * moved).clip(0)
    interests = np.where(counts.any(1, keepdims=True), interests, p[INTERESTS])
    table = reported_interests(parts.mixture, p, documents, word_tables(parts, p), (own, degrees))
    expected = WALKS.sum(1) @ reference.normalised(interests)
    assert_allclose(parts.mixture.doc_topic(p, table), expected, atol=EXACT)


@pytest.mark.parametrize("leaning", [False, True])
def test_a_step_sums_to_one_and_its_draws_match(leaning):
    """A link that is drawn twice counts twice, and padding counts for nothing."""
    links = np.concatenate([[[-1, -1]], tiny.LINKS, [[0, 1], [-1, -1]]])
    linked = _LINKED + np.diag(~_LINKED.any(1))
    linked[[0, 1], [1, 0]] = 2
    towards, topic = arbitrary("links")[INTERESTS], np.arange(tiny.N_DOCS) % tiny.N_TOPICS
    expected = (1 - LINK_WEIGHT) * np.eye(tiny.N_DOCS) + LINK_WEIGHT * reference.normalised(linked)
    expected = reference.normalised(expected * (towards[:, topic].T if leaning else 1))

    @jax.jit
    def run(key):
        walk = Walk.along(links, tiny.N_DOCS, LINK_WEIGHT)
        step = Step(walk, np.arange(tiny.N_DOCS), *((towards, topic) if leaning else ()))
        moves = jnp.arange(len(walk.target))[:, None]
        return walk.target, jnp.exp(step.log_prob(moves)), step.sample(key, (5000,))

    target, probs, draws = jax.device_get(run(jax.random.key(0)))
    assert_allclose(probs.T @ np.eye(tiny.N_DOCS)[target], expected, atol=EXACT)
    shares = np.eye(len(target))[draws].mean(0).T
    assert_allclose(shares, probs, atol=0.025)
    assert not shares[probs < EXACT].any()


def test_agreement_counts_concordant_pairs_and_leaves_ties_out():
    rng = np.random.default_rng(0)
    themes = np.repeat(np.arange(40), 50)
    titles = sparse.csr_array(
        (np.ones(2000), (np.arange(2000), 5 * themes + rng.integers(5, size=2000)))
    )
    within = np.column_stack([np.arange(2000), 50 * themes + rng.integers(50, size=2000)])
    # Linked titles share their word with chance 1/5, and others with chance 1/200.
    above, below = 1 / 5 * 199 / 200, 4 / 5 * 1 / 200
    expected = (above - below) / (above + below)
    assert link_agreement(titles, within, rng) == pytest.approx(expected, abs=0.03)
    assert trusted_link_weight(link_agreement(titles, rng.integers(2000, size=(9000, 2)), rng)) == 0
