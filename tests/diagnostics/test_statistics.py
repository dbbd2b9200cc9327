"""The plain statistics, against known answers and peers."""

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.metrics import roc_auc_score

from topyro.inference.diagnostics.convergence import chain_statistics, pareto_khat
from topyro.inference.diagnostics.held_out_links import auc, link_rates, non_links
from topyro.inference.diagnostics.posterior import draw_dirichlet
from topyro.inference.diagnostics.predictive import count_triangles, statistics
from topyro.inference.engines import Data


@pytest.mark.parametrize("shape", [0.2, 0.5, 0.9, 1.5])
def test_khat_finds_a_known_tail(shape):
    log_weights = shape * np.random.default_rng(0).exponential(size=100_000)  # Pareto weights
    assert pareto_khat(log_weights) == pytest.approx(shape, abs=0.1)
    assert pareto_khat(log_weights - 5000) == pytest.approx(pareto_khat(log_weights), abs=1e-6)


def test_khat_at_its_extremes():
    rng = np.random.default_rng(0)
    assert pareto_khat(np.full(200, 3.0)) == -np.inf
    assert pareto_khat(np.log(rng.random(2000))) < 0  # bounded weights
    assert all(pareto_khat(rng.normal(0, sd, 2000)) > 1 for sd in (5, 20, 45, 100, 1000))
    assert pareto_khat(np.append(rng.normal(size=500), 5000)) == np.inf
    for bad in (np.zeros(5), np.full(200, np.nan)):
        with pytest.raises(ValueError, match="at least 100 log weights"):
            pareto_khat(bad)


def test_rhat_and_ess_tell_mixing_from_stuck_chains():
    noise = np.random.default_rng(0).normal(size=(4, 2000))
    slow = noise.copy()
    for step in range(1, 2000):
        slow[:, step] += 0.8 * slow[:, step - 1]
    apart = noise + np.array([0, 0, 0, 3])[:, None]
    scores = chain_statistics(np.stack([noise, slow, apart, np.ones_like(noise)], axis=-1))
    assert scores["r_hat"][0] < 1.01 < 1.3 < scores["r_hat"][2]
    # An autoregression of coefficient r is worth (1 − r) / (1 + r) of its draws.
    assert scores["ess_bulk"][:2] == pytest.approx([8000, 8000 * 0.2 / 1.8], rel=0.2)
    assert all(np.isnan(values[3]) for values in scores.values())


def test_dirichlet_draws_have_the_right_moments_at_tiny_concentrations():
    concentration = np.array([0.02, 0.3, 2.0])
    draws = draw_dirichlet(np.tile(concentration, (100_000, 1)), np.random.default_rng(0))
    assert draws.mean(axis=0) == pytest.approx(concentration / concentration.sum(), rel=0.05)
    expected_logs = special.digamma(concentration) - special.digamma(concentration.sum())
    assert np.log(draws).mean(axis=0) == pytest.approx(expected_logs, rel=0.02)
    extreme = draw_dirichlet(np.full((100, 4), 1e-6), np.random.default_rng(0))
    assert (extreme > 0).all() and np.allclose(extreme.sum(axis=1), 1)


@given(st.integers(2, 25), st.floats(0, 1), st.integers(0, 100))
def test_triangles_agree_with_networkx(n_docs, density, seed):
    graph = networkx.gnp_random_graph(n_docs, density, seed)
    links = np.array(graph.edges, int).reshape(-1, 2)
    assert count_triangles(links, n_docs) == sum(networkx.triangles(graph).values()) // 3


def test_statistics_of_a_corpus_counted_by_hand():
    counts = sparse.csr_array([[3, 1, 0, 0], [2, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    links = np.array([[0, 1], [0, 2], [1, 2], [2, 3]])
    values = statistics(Data(counts, links), np.array([0, 0, 1, 1]))
    assert values.pop("word_frequency").tolist() == [5, 2, 1, 0]
    assert values == {
        "distinct_words": 3,
        "common_word_share": 5 / 8,
        "burstiness": 3 / 8,
        "links": 4,
        "triangles": 1,
        "within_communities": 0.5,
    }


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=20)] * 2)
def test_auc_agrees_with_scikit_learn_under_ties(links, others):
    expected = roc_auc_score([1] * len(links) + [0] * len(others), links + others)
    assert auc(np.array(links), np.array(others))[0] == pytest.approx(expected)


def test_links_are_scored_with_smoothed_degrees_against_true_non_links():
    links, memberships = np.array([[0, 1], [0, 2]]), np.eye(2)[[0, 0, 1, 1]]
    rates = link_rates(np.array([[0, 3], [2, 3]]), memberships, np.array([[5, 1], [1, 7]]), links)
    assert rates.tolist() == [3 * 1 * 1, 2 * 1 * 7]
    pairs = np.sort(non_links(links, 4, np.random.default_rng(0)))
    assert np.unique(pairs, axis=0).tolist() == [[0, 3], [1, 2], [1, 3], [2, 3]]
