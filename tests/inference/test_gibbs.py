import signal
import threading
from itertools import product

import numba
import numpy as np
import pytest
import tiny
from scipy import optimize, sparse, special, stats

from topyro.inference import gibbs_engine
from topyro.inference.gibbs import VectorMentions, sample_chains
from topyro.inference.gibbs_chain import ChainState, minka_update, unroll
from topyro.inference.gibbs_entities import draw_von_mises_fisher
from topyro.inference.gibbs_lanes import lane_table
from topyro.inference.gibbs_sweeps import EntityTable, point_mentions, sweep_mentions, sweep_words

# The last document has a mention but no words. Unequal priors tell the topics apart.
COUNTS = np.array([[2, 1, 0], [0, 1, 1], [0, 0, 0]])
MENTIONS = np.array([[2, 1], [0, 1], [1, 0]])
VECTORS = np.array([[1, 0, 0], [-0.6, 0.8, 0]])
ALPHA = np.array([0.4, 1.1])
BETA = np.array([[2.0, 0.3, 0.8], [0.5, 1.5, 3.0]])
PRIOR_DIRECTION = np.array([0.3, 0.5, -0.4])
GRID, GRID_PRIOR = np.array([0.3, 1, 2.2]), np.array([0.2, 0.3, 0.5])


def log_normaliser(kappa):
    """Of the von Mises-Fisher distribution in three dimensions."""
    return np.log(kappa / (2 * np.pi * -np.expm1(-2 * kappa))) - kappa


def entities(variant, mentions=MENTIONS, grid=GRID):
    if variant == "lda":
        return None
    priors = PRIOR_DIRECTION, grid, np.log(GRID_PRIOR), log_normaliser(grid)
    return VectorMentions(sparse.csr_array(mentions), VECTORS, variant, *priors)


def flat(counts, n_topics):
    return np.ones((len(counts), n_topics)), np.ones((counts.shape[1], n_topics))


def tokens(counts):
    return np.repeat(np.argwhere(counts), counts[counts > 0], axis=0).T


def tabulate(rows, topics, n_rows, n_topics):
    table = np.zeros((n_rows, n_topics))
    np.add.at(table, (rows, np.array(topics, int)), 1)
    return table


def log_polya(counts, prior):
    """The probability of each row's sequence under a Dirichlet prior."""

    def log_beta(a):
        return special.gammaln(a).sum(axis=-1) - special.gammaln(a.sum(axis=-1))

    return (log_beta(counts + prior) - log_beta(prior)).sum()


def integrate_directions(entity_topic):
    """log p(vectors | topics), E[κ] and E[μ]: μ in closed form, κ over the grid."""
    natural = PRIOR_DIRECTION + GRID[:, None, None] * (entity_topic.T @ VECTORS)
    length = np.linalg.norm(natural, axis=-1)
    logs = np.outer(log_normaliser(GRID), entity_topic.sum(axis=0)) - log_normaliser(length)
    logs += np.log(GRID_PRIOR)[:, None]
    posterior = special.softmax(logs, axis=0)
    shrink = (1 / np.tanh(length) - 1 / length) / length
    direction = np.einsum("gk,gkd->kd", posterior * shrink, natural)
    return special.logsumexp(logs, axis=0).sum(), GRID @ posterior, direction


def exact_means(variant, counts=COUNTS, alpha=ALPHA, beta=BETA):
    """Posterior means, from every assignment of topics (and of pointers, in variant b)."""
    n_topics = len(alpha)
    docs, words = tokens(counts)
    mention_docs, mentioned = tokens(MENTIONS)
    if variant == "b":
        mentioned = mentioned[np.isin(mention_docs, docs)]
        mention_docs = mention_docs[np.isin(mention_docs, docs)]
    logs, states = [], []
    for topics in product(range(n_topics), repeat=len(docs)):
        choices = {
            "lda": [],
            "a": [range(n_topics)] * len(mentioned),
            "b": [np.array(topics)[docs == doc] for doc in mention_docs],
        }
        for mention_topics in product(*choices[variant]):
            state = {
                "doc_topic": tabulate(docs, topics, len(counts), n_topics),
                "word_topic": tabulate(words, topics, counts.shape[1], n_topics),
            }
            log = 0
            if variant == "a":
                state["doc_topic"] += tabulate(mention_docs, mention_topics, len(counts), n_topics)
            if variant != "lda":
                table = state["entity_topic"] = tabulate(mentioned, mention_topics, 2, n_topics)
                log, state["kappa"], state["direction"] = integrate_directions(table)
            log += log_polya(state["doc_topic"], alpha) + log_polya(state["word_topic"].T, beta)
            logs.append(log)
            states.append(state)
    weights = special.softmax(logs)
    return {name: np.tensordot(weights, [s[name] for s in states], 1) for name in states[0]}


def sample(counts, n_topics=2, n_chains=1, **settings):
    settings = {"alpha": 0.5, "beta": 0.1, "n_sweeps": 20, "burn_in": 10} | settings
    return sample_chains(sparse.csr_array(counts), [flat(counts, n_topics)] * n_chains, **settings)


@pytest.mark.parametrize("variant", ["lda", "a", "b"])
def test_means_match_the_enumerated_posterior(variant):
    (chain,) = sample(COUNTS, alpha=ALPHA, beta=BETA, entities=entities(variant), n_sweeps=40_000)
    # Across seeds, these means' standard deviation is about 0.01; for a's doc_topic, 0.02.
    for name, mean in exact_means(variant).items():
        tolerance = 0.07 if (variant, name) == ("a", "doc_topic") else 0.035
        np.testing.assert_allclose(getattr(chain, name), mean, atol=tolerance, err_msg=name)


def test_topics_in_several_blocks_of_lanes_match_the_enumerated_posterior():
    rng = np.random.default_rng(0)
    counts = np.array([[1, 1]])
    alpha, beta = rng.gamma(1, 0.05, 37) + 1e-3, rng.gamma(1, 1, (37, 2)) + 1e-3
    n_sweeps = 60_000
    (chain,) = sample(counts, 37, alpha=alpha, beta=beta, n_sweeps=n_sweeps)
    exact = exact_means("lda", counts, alpha, beta)["word_topic"]
    assert (abs(chain.word_topic - exact) < 6 * np.sqrt(exact / n_sweeps)).all()


@pytest.mark.parametrize("unused_words_beta", [0.01, 3, 300])
@pytest.mark.parametrize("pointed_at", [False, True])
def test_one_sweep_of_words_is_the_product_of_exact_conditionals(pointed_at, unused_words_beta):
    """Independent sweeps make a sharp test. A small Σβ forces rejections, a large one few."""
    n, counts, start = 20_000, np.array([[2, 1, 0]]), np.array([0, 1, 1], np.uint32)
    beta = np.array([[0.6, 0.3, unused_words_beta], [0.4, 0.9, unused_words_beta]])
    words, logs = unroll(sparse.csr_array(counts)), np.log([[1, 0.6], [0.3, 1]])
    state = ChainState(words, flat(counts, 2), ALPHA, beta.T, None, np.random.default_rng(0))

    def tables(topics):
        return tabulate(words.doc, topics, 1, 2), tabulate(words.item, topics, 3, 2)

    def log_joint(topics):
        doc_topic, word_topic = tables(topics)
        mentions = pointed_at * (2 * logs[0, topics[0]] + logs[1, topics[0]])
        return log_polya(doc_topic, ALPHA) + log_polya(word_topic.T, beta) + mentions

    def transition(end):
        options = [[[*end[:i], k, *start[i + 1 :]] for k in range(2)] for i in range(3)]
        conditionals = special.softmax(np.apply_along_axis(log_joint, 2, options), axis=1)
        return conditionals[range(3), end].prod()

    before = lane_table(1, 2, np.int32), lane_table(3, 2, np.int32), np.array([1, 2], np.int32)
    before[0][:, :2], before[1][:, :2] = tables(start)
    pointers = None
    if pointed_at:  # three mentions with topic 0, which only the first word has
        table = EntityTable(lane_table(2, 2, np.float32), logs)
        table.likelihood[:, :2] = np.exp(logs)
        mentions = unroll(sparse.csr_array([[2, 1]])), np.zeros(3, np.uint32)
        pointers, _ = point_mentions(*mentions, words, start, before[0], table, np.uint64(0))
    seen = np.zeros((2, 2, 2))
    for key in np.random.default_rng(0).integers(2**64, size=n, dtype=np.uint64):
        topics = start.copy()
        sweep_words(words, topics, *map(np.copy, before), state.priors, pointers, key)
        seen[tuple(topics)] += 1
    expected = [n * transition(end) for end in np.ndindex(seen.shape)]
    assert stats.chisquare(seen.ravel(), expected).pvalue > 0.001


def test_a_mention_points_uniformly_at_its_documents_words_of_its_topic():
    words, word_topics = unroll(sparse.csr_array([[2], [5]])), np.uint32([1, 0, 1, 0, 1, 0, 1])
    doc_topic = tabulate(words.doc, word_topics, 2, 16).astype(np.int32)
    mentions = unroll(sparse.csr_array([[0], [9000]])), np.ones(9000, np.uint32)
    table = EntityTable(lane_table(1, 2, np.float32), np.zeros((1, 2)))
    _, targets = point_mentions(*mentions, words, word_topics, doc_topic, table, np.uint64(0))
    pointed_at, times = np.unique(targets, return_counts=True)
    assert pointed_at.tolist() == [2, 4, 6]
    assert stats.chisquare(times).pvalue > 0.001


@pytest.mark.parametrize("in_counts", [False, True])
@pytest.mark.parametrize("offset", [0, -200])
def test_a_mention_follows_its_conditional_even_where_float32_underflows(offset, in_counts):
    n, own_topic, rng = 50_000, 17, np.random.default_rng(0)
    doc_topic, (alpha, likelihood) = lane_table(n, 20, np.int32), lane_table(2, 20, np.float32)
    others, alpha[1:20] = rng.integers(1, 5, 19), in_counts * rng.uniform(0, 2, 19)
    doc_topic[:, 1:20] = others
    doc_topic[:, own_topic] += in_counts
    logs = np.concatenate([[0], offset - rng.uniform(0, 2, 19)])
    likelihood[:20] = np.exp(logs)
    mentions, topics = unroll(sparse.csr_array(np.ones((n, 1)))), np.full(n, own_topic, np.uint32)
    table = EntityTable(likelihood[None], logs[None])
    sweep_mentions(mentions, topics, doc_topic, alpha[None], table, in_counts, np.uint64(1))
    expected = n * special.softmax(np.log(others + alpha[1:20]) + logs[1:])
    assert stats.chisquare(np.bincount(topics)[1:], expected).pvalue > 0.001


@pytest.mark.parametrize(("dimension", "kappa"), [(2, 0.7), (3, 0), (50, 30), (300, 1e5)])
def test_directions_are_distributed_as_scipys(dimension, kappa):
    rng = np.random.default_rng(0)
    mean, other = stats.uniform_direction(dimension).rvs(2, rng)
    ours = draw_von_mises_fisher(np.tile(kappa * mean, (5000, 1)), rng)
    theirs = stats.vonmises_fisher(mean, max(kappa, 1e-3)).rvs(5000, rng)
    np.testing.assert_allclose(np.linalg.norm(ours, axis=1), 1)
    for axis in (mean, other):
        assert stats.ks_2samp(ours @ axis, theirs @ axis).pvalue > 0.001


@pytest.mark.parametrize("variant", ["lda", "a"])
def test_log_joint_is_the_sum_of_the_models_densities(variant):
    model = entities(variant)
    mentions = model and (model, unroll(model.counts))
    words, rng = unroll(sparse.csr_array(COUNTS)), np.random.default_rng(0)
    state = ChainState(words, flat(COUNTS, 2), ALPHA, BETA.T, mentions, rng)
    for _ in range(5):
        state.sweep()
        expected = log_polya(state.doc_topic, ALPHA) + log_polya(state.word_topic.T, BETA)
        for k in range(2 if model else 0):
            mean, kappa = state.directions.direction[k], state.directions.kappa[k]
            expected += state.entity_topic[:, k] @ stats.vonmises_fisher.logpdf(
                VECTORS, mean, kappa
            )
            expected += np.log(GRID_PRIOR[kappa == GRID][0]) + PRIOR_DIRECTION @ mean
        assert state.log_joint() == pytest.approx(expected)


def test_minka_converges_to_the_maximum_likelihood():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(rng.integers(0, 40, 300), rng.dirichlet([0.2, 0.5, 1], 300))
    best = optimize.minimize(lambda log: -log_polya(counts, np.exp(log)), np.zeros(3)).x
    alpha = np.ones(3)
    for _ in range(30):
        alpha = minka_update(alpha, counts)
    np.testing.assert_allclose(alpha, np.exp(best), rtol=1e-3)


@pytest.fixture(scope="module")
def planted():
    """Three topics with their own words, unequal in size."""
    rng = np.random.default_rng(0)
    topic_word = np.kron(np.eye(3), [0.4, 0.25, 0.15, 0.12, 0.08])
    return rng.multinomial(40, rng.dirichlet([0.1, 0.2, 0.4], 400) @ topic_word)


def test_chains_recover_planted_topics_and_alpha_and_their_traces_line_up(planted):
    chains = sample(planted, 3, 4, learn_alpha=True, n_sweeps=200, burn_in=150, n_draws=20)
    planted_topic = chains[0].traced_words[:, 0] // 5
    assert sorted(planted_topic) == [0, 1, 2]
    assert len({tuple(chain.topic_order) for chain in chains}) > 1
    alpha = np.array([0.1, 0.2, 0.4])[planted_topic]
    for chain in chains:
        np.testing.assert_allclose(chain.alpha[chain.topic_order], alpha, rtol=0.25)
        np.testing.assert_allclose(chain.traces["topic_share"].mean(0), alpha / 0.7, atol=0.05)
        assert chain.traces["word_probability"].shape == (20, 3, 5)
        np.testing.assert_allclose(chain.traces["word_probability"][:, :, 0], 0.4, atol=0.03)


def test_alpha_is_learned_only_when_asked_and_only_in_burn_in(planted):
    short, long = (sample(planted, 3, learn_alpha=True, n_sweeps=n)[0] for n in (11, 30))
    np.testing.assert_array_equal(short.alpha, long.alpha)
    np.testing.assert_array_equal(sample(planted, 3)[0].alpha, 0.5)


def test_the_start_decides_the_first_topics(planted):
    start = np.ones((400, 3)), np.repeat(np.eye(3)[[2, 0, 1]], 5, axis=0)
    (chain,) = sample_chains(planted, [start], alpha=0.1, beta=0.01, n_sweeps=1, burn_in=0)
    assert (chain.word_topic * start[1]).sum() > 0.99 * planted.sum()


def test_one_seed_gives_one_result_whatever_the_thread_count(planted, monkeypatch):
    def traces(n_threads, seed):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        chains = sample(planted, 3, 3, entities=entities("b", planted[:, :2]), seed=seed)
        return [tuple(chain.traces["log_joint"]) for chain in chains]

    assert traces(1, seed=0) == traces(3, seed=0)
    assert len(set(traces(1, seed=0) + traces(1, seed=1))) == 6


@pytest.mark.parametrize("variant", ["lda", "a", "b"])
@pytest.mark.parametrize(
    ("counts", "n_topics", "prior"),
    [(COUNTS, 1, 1), (COUNTS, 16, 1e-30), (40 * COUNTS, 33, 1e30), (0 * COUNTS, 2, 1)],
)
def test_no_token_is_lost_at_the_extremes(variant, counts, n_topics, prior):
    model = entities(variant, grid=1e4 * GRID)
    (chain,) = sample(counts, n_topics, alpha=prior, beta=prior, entities=model)
    lengths = counts.sum(axis=1) + (variant == "a") * MENTIONS.sum(axis=1)
    np.testing.assert_allclose(chain.doc_topic.sum(axis=1), lengths)
    np.testing.assert_allclose(chain.word_topic.sum(axis=1), counts.sum(axis=0))
    if model:
        np.testing.assert_allclose(chain.entity_topic.sum(axis=1), (lengths > 0) @ MENTIONS)
    assert all(np.isfinite(trace).all() for trace in chain.traces.values())


def test_ctrl_c_stops_every_chain(planted, monkeypatch, ctrl_c):
    sweep, swept, n_sweeps = ChainState.sweep, [], 100_000

    def interrupted_sweep(state):
        sweep(state)
        swept.append(state)
        if state is swept[0] and swept.count(state) == 50:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(ChainState, "sweep", interrupted_sweep)
    with pytest.raises(KeyboardInterrupt) as stopped:
        sample(planted, 3, 2, n_sweeps=n_sweeps, burn_in=n_sweeps - 1)
    np.testing.assert_array_equal(stopped.value.chain.word_topic.sum(axis=1), planted.sum(axis=0))
    assert len(swept) < n_sweeps / 2


@pytest.mark.parametrize(
    ("counts", "settings", "cause"),
    [
        (COUNTS / 2, {}, "whole-number"),
        (COUNTS * 2**30, {}, "fewer than"),
        (COUNTS, {"burn_in": 20}, "burn_in"),
        (COUNTS, {"n_chains": 0}, "one chain"),
        (COUNTS, {"alpha": [1, 1, 1]}, "alpha"),
        (COUNTS, {"beta": 0}, "beta"),
        (COUNTS, {"entities": entities("c")}, "variant"),
        (COUNTS, {"entities": entities("a", MENTIONS[:2])}, "Mention counts"),
        (COUNTS, {"entities": entities("a")._replace(vectors=2 * VECTORS)}, "unit length"),
    ],
)
def test_bad_input_is_named(counts, settings, cause):
    with pytest.raises(ValueError, match=cause):
        sample(counts, **settings)


def test_the_engine_hands_the_sampler_the_models_priors_and_densities():
    data, spec = tiny.case("kge-lda-a").data, tiny.case("kge-lda-a").spec
    given = gibbs_engine._mentions(data.problem(spec))
    (direction, concentration), at_right_angles = tiny.DIRECTION_PRIOR, [0, 1, 0]
    constants = [stats.vonmises_fisher([1, 0, 0], k).logpdf(at_right_angles) for k in tiny.KAPPAS]
    np.testing.assert_allclose(given.log_normaliser, constants, atol=1e-4)
    np.testing.assert_allclose(given.prior_direction, concentration * direction, atol=1e-6)
    expected = special.log_softmax(tiny.KAPPA_LOGITS)
    np.testing.assert_allclose(given.kappa_log_prior, expected, atol=1e-6)
