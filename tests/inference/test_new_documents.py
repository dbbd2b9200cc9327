"""A new document with links to fitted ones, against its updates written out naively."""

import numpy as np
import numpyro.distributions as dist
import reference
import tiny
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import gammaln, softmax
from tiny import float64  # noqa: F401

from topyro.inference.assemble import Spec, assemble
from topyro.inference.engines import Data
from topyro.inference.fold_in import Neighbours, fold_in
from topyro.inference.joint import INTERESTS, PROFILES
from topyro.inference.joint_interests import SPARE_TOKENS

WORDS, CITES = np.array([2, 0, 1, 0, 0, 3, 1]), np.array([1.0, 0, 0, 0, 1, 0])
LINK_WEIGHT, STRENGTH = 0.4, 2.5
WEIGHTS = {"community_weights": dist.Dirichlet(tiny.COMMUNITY_PRIOR)}
LINKED = reference.network()[0]


def folded(spec, params, interests=None):
    neighbours = Neighbours(sparse.csr_array(CITES[None]), np.array([-1]), interests)
    documents = Data(sparse.csr_array(WORDS[None])).documents(spec)
    return fold_in(assemble(spec, tiny.N_DOCS, tiny.LINKS), params, documents, neighbours)[0]


def expected_log(concentration):
    return np.asarray(reference.expected_log(concentration))


def logits_before_the_words(p):
    """E log α_q, and the Poisson log likelihood of a link or none to every fitted document."""
    rates = p["block_rates.value"][[[0, 1], [1, 2]]]
    means = (CITES.sum() * LINKED.sum(0) / LINKED.sum())[:, None, None] * rates
    logs = CITES[:, None, None] * np.log(rates) - means
    links = np.einsum("jql,jl->q", logs, p["community.probs"])
    return expected_log(p["community_weights.concentration"]) + links


def test_the_block_model_weighs_links_and_their_absence():
    spec = Spec(2, tiny.N_WORDS, WEIGHTS, n_communities=2, links_only=True)
    p = tiny.case("cete").params()
    assert_allclose(folded(spec, p), softmax(logits_before_the_words(p)), atol=1e-9)


def test_joint_keeps_the_tokens_whose_walks_stay_at_home():
    spec = Spec(
        tiny.N_TOPICS,
        tiny.N_WORDS,
        WEIGHTS | {"alpha": tiny.ALPHA, "beta": tiny.BETA},
        n_communities=2,
        link_weight=LINK_WEIGHT,
        strength=STRENGTH,
    )
    p = tiny.case("cete").params() | tiny.case("lda").params()
    p[INTERESTS] = p.pop("doc_topic.concentration")
    p[PROFILES] = reference.normalised(p.pop("community_topic.concentration"))
    reported = np.random.default_rng(0).dirichlet(np.ones(tiny.N_TOPICS), tiny.N_DOCS)
    # The new document comes last. It links to the others, which do not link back.
    links = np.pad(np.vstack([LINKED, CITES]), [(0, 0), (0, 1)])
    follow = reference.normalised(links + np.diag(~links.any(1)))
    step = (1 - LINK_WEIGHT) * np.eye(len(links)) + LINK_WEIGHT * follow
    ends, priors = (step @ step)[-1], tiny.ALPHA + STRENGTH * p[PROFILES]
    emitted = np.exp(expected_log(p["topic_word.concentration"])).T

    own = np.ones(tiny.N_TOPICS)
    for _ in range(200):
        logs = expected_log(np.vstack([p[INTERESTS], own]))
        joint = (ends[:, None] * np.exp(logs))[:, None] * emitted  # lenders × words × topics
        kept = WORDS @ (joint[-1] / joint.sum((0, 2))[:, None])
        densities = (priors - 1) @ logs[-1] + gammaln(priors.sum(1)) - gammaln(priors).sum(1)
        own = softmax(logits_before_the_words(p) + densities) @ priors + kept

    evidence = WORDS @ np.log(emitted @ reference.normalised(priors).T)
    prior = softmax(expected_log(p["community_weights.concentration"]) + evidence) @ priors
    counts = WORDS @ reference.normalised(joint.sum(0))
    soft = WORDS @ reference.normalised(emitted * (own - kept + counts + SPARE_TOKENS))
    interests = prior + (soft + kept - counts).clip(0)
    expected = ends @ np.vstack([reported, reference.normalised(interests)])
    assert_allclose(folded(spec, p, reported), expected, atol=1e-6)
