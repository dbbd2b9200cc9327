"""Importance weights, NUTS and enumeration, each against an answer found another way."""

from itertools import product

import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from scipy import sparse, special, stats

from topyro.inference.assemble import Spec
from topyro.inference.diagnostics import enumeration
from topyro.inference.diagnostics.convergence import pareto_khat
from topyro.inference.diagnostics.marginal import document_log_weights
from topyro.inference.diagnostics.nuts import sample_nuts
from topyro.inference.diagnostics.posterior import Posterior
from topyro.inference.engines import Data
from topyro.models import StickBreaking

TOPICS = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
COUNTS = np.array([[4, 1, 0], [1, 2, 2]])
DIRECTIONS = np.array([[1.0, 0, 0], [0, 1, 0]])
ENTITIES = np.array([[0.6, 0.8, 0], [1, 0, 0]])
MENTIONS = np.array([[2, 0], [0, 3]])


def two_topics(guide, priors, counts=COUNTS, entities=False):
    """A fit whose topics are all but known, and whose documents have the `guide`."""
    params = {"topic_word.concentration": 1e4 * TOPICS, **guide}
    if not entities:
        return Posterior(Spec(2, 3, priors), params, Data(sparse.csr_array(counts)))
    params |= {
        "topic_direction.direction": DIRECTIONS,
        "topic_direction.concentration": np.full(2, 50.0),
        "kappa.logits": np.zeros((2, 1)),
    }
    spec = Spec(2, 3, priors | {"kappa": 3.0}, variant="a", n_entities=2, entity_vectors=ENTITIES)
    data = Data(sparse.csr_array(counts), mentions=sparse.csr_array(MENTIONS))
    return Posterior(spec, params, data)


def by_quadrature(prior, entities=False):
    """Each document's evidence, and the mean and standard deviation of its first share."""
    first = prior.ppf((np.arange(20_000) + 0.5) / 20_000)
    mixtures = np.column_stack([first, 1 - first])
    logs = np.log(mixtures @ TOPICS) @ COUNTS.T
    if entities:
        densities = np.array([stats.vonmises_fisher(mu, 3.0).pdf(ENTITIES) for mu in DIRECTIONS])
        logs += np.log(mixtures @ densities) @ MENTIONS.T
    weights = special.softmax(logs, axis=0)
    mean = first @ weights
    return np.exp(logs).mean(axis=0), mean, np.sqrt(first**2 @ weights - mean**2)


@pytest.mark.parametrize("entities", [False, True])
def test_importance_weights_average_to_the_evidence(entities):
    guide = {"doc_topic.concentration": np.array([[1.5, 0.5], [0.5, 0.5]])}
    posterior = two_topics(guide, {"alpha": 0.5}, entities=entities)
    logs = document_log_weights(posterior, 20_000, np.random.default_rng(0))
    evidence = by_quadrature(stats.beta(0.5, 0.5), entities)[0]
    assert np.exp(logs).mean(axis=1) == pytest.approx(evidence, rel=0.02)


def test_khat_flags_a_guide_that_is_too_narrow():
    guide = {"doc_topic.concentration": np.array([[1.0, 1.0], [60.0, 60.0]])}
    posterior = two_topics(guide, {"alpha": 1.0}, counts=COUNTS[[1, 1]])
    wide, narrow = map(pareto_khat, document_log_weights(posterior, 4000, np.random.default_rng(0)))
    assert wide < 0.3 and narrow > 0.7


@pytest.mark.parametrize(
    ("priors", "parameters", "shapes", "entities"),
    [
        ({"alpha": 0.2}, ["concentration"], (0.2, 0.2), True),
        (
            {"doc_topic": StickBreaking(np.ones(1), 3.0)},
            ["concentration1", "concentration0"],
            (1, 3),
            False,
        ),
    ],
    ids=["sparse, with entities", "swapped prior"],
)
def test_nuts_agrees_with_quadrature(priors, parameters, shapes, entities):
    guide = {f"doc_topic.{name}": np.ones((2, 2 // len(parameters))) for name in parameters}
    posterior = two_topics(guide, priors, entities=entities)
    draws, divergences = sample_nuts(posterior, 8000, 0, hold_topics=True)
    _, mean, spread = by_quadrature(stats.beta(*shapes), entities)
    assert divergences < 80
    assert draws["doc_topic"][..., 0].mean(axis=0) == pytest.approx(mean, abs=0.025)
    assert draws["doc_topic"][..., 0].std(axis=0) == pytest.approx(spread, abs=0.025)


def test_nuts_with_free_topics_agrees_with_enumerated_assignments():
    alpha, beta = np.array([0.4, 1.5]), np.array([[2.0, 0.5, 0.5], [0.3, 1.0, 1.0]])
    guide = {"doc_topic.concentration": np.ones((2, 2))}
    posterior = two_topics(guide, {"alpha": alpha, "beta": beta})
    docs, words = (np.repeat(at, COUNTS[COUNTS > 0]) for at in np.nonzero(COUNTS))
    logs, means = [], []
    for topics in product(range(2), repeat=len(docs)):
        by_doc, by_word = np.tile(alpha, (2, 1)), beta.copy()
        np.add.at(by_doc, (docs, topics), 1)
        np.add.at(by_word, (topics, words), 1)
        tables = by_doc, by_word
        logs.append(sum(special.gammaln(t).sum() - special.gammaln(t.sum(1)).sum() for t in tables))
        means.append(np.hstack([t / t.sum(1, keepdims=True) for t in tables]))
    expected = np.tensordot(special.softmax(logs), means, 1)
    draws, _ = sample_nuts(posterior, 6000, 0, hold_topics=False)
    found = np.hstack([draws[name].mean(axis=0) for name in ("doc_topic", "topic_word")])
    assert found == pytest.approx(expected, abs=0.02)


def eight_documents(bernoulli):
    """One word each, and tables that leave the communities in real doubt."""
    rng = np.random.default_rng(0)
    links = np.array([[0, 1], [0, 2], [1, 2], [2, 3], [4, 5], [5, 6], [3, 6]])
    counts = sparse.csr_array(np.eye(3)[[0, 0, 1, 2, 2, 1, 0, 2]])
    unigram = counts.sum(axis=0) / 8
    spec = Spec(2, 3, {"alpha": 1.0}, 2, rng.normal(size=(3, 2)), unigram, bernoulli)
    params = {
        "community.probs": rng.dirichlet(np.ones(2), 8),
        "community_weights.concentration": np.array([3.0, 2.0]),
        "community_topic.concentration": np.array([[4.0, 1.0], [1.0, 3.0]]),
        "topic_embedding.value": np.array([[2.0, -1.0], [-2.0, 1.0]]),
        "block_rates.value": np.array([1.5, 0.3, 2.0]) / (1.5 if bernoulli else 1),
    }
    return Posterior(spec, params, Data(counts, links))


def log_joints(posterior):
    """The program's own density at every community of every document, with topics summed out."""
    program, design = posterior.spec.program()[0], posterior.design()
    held = posterior.params | {
        "community_weights": np.array([0.6, 0.4]),
        "community_topic": np.array([[0.8, 0.2], [0.25, 0.75]]),
        "topic_embedding": posterior.params["topic_embedding.value"],
    }
    states = np.array(list(product(range(2), repeat=8)))

    def density(community, word_topic):
        values = held | {"community": community, "word_topic": word_topic}
        return log_density(program, (design,), {}, values)[0]

    every = jax.jit(jax.vmap(jax.vmap(density, (None, 0)), (0, None)))(states, states)
    return states, special.logsumexp(np.asarray(every, float), axis=1)


@pytest.mark.parametrize("bernoulli", [False, True])
def test_enumeration_agrees_with_the_program(bernoulli):
    posterior = eight_documents(bernoulli)
    states, logs = log_joints(posterior)
    expected = special.softmax(logs) @ states
    assert 0.1 < expected.min() < expected.max() < 0.9
    found = enumeration.exact_memberships(posterior, [list(range(8))])
    assert found[:, 1] == pytest.approx(expected, abs=1e-4)

    # Documents outside a group count by their expected log density under the guide.
    guide = posterior.params["community.probs"]
    outside = np.prod([guide[doc, states[:, doc]] for doc in range(3, 8)], axis=0)
    expected_logs = (outside * logs).reshape(8, -1).sum(axis=1)
    expected = special.softmax(expected_logs) @ states[::32, :3]
    found = enumeration.exact_memberships(posterior, [[0, 1, 2]])
    assert found[:, 1] == pytest.approx(expected, abs=1e-4)


def test_groups_are_disjoint_and_follow_links(monkeypatch):
    monkeypatch.setattr(enumeration, "GROUP_SIZE", 4)
    links = np.array([[0, 2], [2, 4], [4, 6], [1, 3], [3, 5], [5, 7]])
    posterior = Posterior(Spec(2, 3), {}, Data(sparse.csr_array((8, 3)), links))
    groups = enumeration.linked_groups(posterior, 5, np.random.default_rng(0))
    assert sorted(map(sorted, groups)) == [[0, 2, 4, 6], [1, 3, 5, 7]]
