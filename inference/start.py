"""Where a fit starts, which decides where it ends.

The seeded start clusters the documents in a latent semantic space, lets the clusters seed the
topics, and refines them by plain EM, or by Gibbs sweeps where that would fail.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import linear_sum_assignment

from topyro.inference import joint_start
from topyro.inference.assemble import gradient_sites
from topyro.inference.blend import BlendedTopics
from topyro.inference.cete import MEMBERS, CommunityMixture, EmbeddedTopics, communities_of
from topyro.inference.clusters import beside_links, cluster, latent_space, unit
from topyro.inference.device import jit
from topyro.inference.joint import LAST_COUNTS, JointMixture
from topyro.inference.kernel import SparseCounts, Weights, expected_counts, float_type
from topyro.inference.lda import per_document
from topyro.inference.plain_em import plain_em
from topyro.inference.pointers import even_pointers
from topyro.inference.problem import POINTERS, Counts, Parts, Problem, traced
from topyro.inference.sampled_start import fitted_alpha, needs_sweeps, sampled_counts
from topyro.inference.sites import DirichletSite, Params

SOFTENING = 0.1
SETTLING_UPDATES = 8
REASSIGNMENTS = 6
CHEAP_PASSES = 30


def seeded_start(
    problem: Problem, n_topics: int, rng: np.random.Generator, links: np.ndarray | None = None
) -> Params:
    words = problem.documents.words
    n_communities = _n_communities(problem.parts)
    if not words.by_doc.nnz:
        assert links is not None
        return _from_links(problem, n_communities, rng, links)
    if isinstance(problem.parts.mixture, JointMixture):
        return _for_joint(problem, n_topics, rng, links)
    space = latent_space(words.by_doc, max(n_topics, n_communities), rng, links)
    if not n_communities:
        counts = _in_prior_order(problem.parts, _from_words(words, space, n_topics, rng))
        alpha = fitted_alpha(problem.parts, counts) if needs_sweeps(words, n_topics) else {}
        params = params_from_counts(problem, counts, alpha)
        return _through_variant_a(problem, params) if problem.parts.pointers else params
    # Plain EM knows nothing of links, and would undo what the two hops brought.
    counts = _from_clusters(words, space, n_topics, rng)
    space = beside_links(space, links, n_communities, rng)
    memberships = _softened(cluster(space, n_communities, rng), n_communities)
    params = params_from_counts(problem, counts, {MEMBERS: memberships})
    for _ in range(REASSIGNMENTS):
        evidence = words.by_doc @ np.asarray(community_word_logs(problem.parts, params))
        params |= _reassign_unlinked(problem.parts, params, evidence)
        params = problem.maximise(params, problem.expect(params)[0])
    return params


def _for_joint(
    problem: Problem, n_topics: int, rng: np.random.Generator, links: np.ndarray | None
) -> Params:
    """Topics from the neighbourhoods where links say most, and otherwise LDA's own start."""
    mixture: Any = problem.parts.mixture
    words, size = problem.documents.words, mixture.communities.n_communities
    own = latent_space(words.by_doc, max(n_topics, size), rng)
    around = joint_start.walked(mixture, own)
    if joint_start.links_lead(mixture, words):
        first_counts = sampled_counts if needs_sweeps(words, n_topics) else _from_clusters
        counts = first_counts(words, around, n_topics, rng)
        counts = joint_start.borrowing_em(mixture, words, counts, rng)
    else:
        counts = _from_words(words, own, n_topics, rng)
    if needs_sweeps(words, n_topics):  # sweeps leave the clusters, and communities must follow
        around = joint_start.walked(mixture, unit(np.sqrt(np.asarray(counts.docs))))
    memberships = _softened(joint_start.first_communities(mixture, around, links, rng), size)
    counts = _in_prior_order(problem.parts, counts)
    return params_from_counts(problem, counts, {MEMBERS: memberships})


def _from_words(
    words: SparseCounts, space: np.ndarray, n_topics: int, rng: np.random.Generator
) -> Counts:
    if needs_sweeps(words, n_topics):
        return sampled_counts(words, space, n_topics, rng)
    return plain_em(words, _from_clusters(words, space, n_topics, rng), rng)


def _from_clusters(
    words: SparseCounts, space: np.ndarray, n_topics: int, rng: np.random.Generator
) -> Counts:
    """Topics answer to tokens, so a long document weighs more. Communities answer to documents."""
    shares = _softened(cluster(space, n_topics, rng, words.doc_totals), n_topics)
    return Counts(shares * words.doc_totals[:, None].astype(shares.dtype), words.by_item @ shares)


def _from_links(problem: Problem, size: int, rng: np.random.Generator, links: np.ndarray) -> Params:
    """For a model that reads no words: clusters of the linked documents in the spectrum."""
    n_docs, n_words = problem.documents.words.shape
    space = beside_links(np.zeros((n_docs, 0), np.float32), links, size, rng)
    labels = cluster(space, size, rng, 1.0 * np.isin(np.arange(n_docs), links))
    nothing = Counts(*(np.zeros((rows, size), float_type()) for rows in (n_docs, n_words)))
    return params_from_counts(problem, nothing, {MEMBERS: _softened(labels, size)})


def _in_prior_order(parts: Parts, counts: Counts) -> Counts:
    """Where the topics' priors differ, as with seed words, give each the cluster that suits it."""
    table = parts.words.table if isinstance(parts.words, BlendedTopics) else parts.words
    if not isinstance(table, DirichletSite):
        return counts
    prior = np.asarray(table.prior.mean({}))
    if prior.ndim < 2 or len(prior) == 1:
        return counts
    smoothed = np.asarray(counts.words) + prior.min()
    fit = (prior - prior.min()) @ np.log(smoothed / smoothed.sum(axis=0))
    order = linear_sum_assignment(fit, maximize=True)[1]
    return Counts(*(np.take(table, order, axis=1) for table in counts[:2]))


def _through_variant_a(problem: Problem, params: Params) -> Params:
    """Variant (a) ends near where (b) does, and its pass is ten times cheaper."""
    documents = replace(problem.documents, offsets=None)
    cheap, state = Problem(replace(problem.parts, pointers=False), documents), traced(params)
    for _ in range(CHEAP_PASSES):
        state = cheap.maximise(state, cheap.expect(state)[0])
    return params | state


@jax.jit
def community_word_logs(parts: Any, params: Params) -> Array:
    """Words × communities: log Σ_k exp(E log η_qk) P(w | k), up to a constant for each word.

    Summed over a document, it says how well each community would explain the words if their
    topics were chosen afresh. Equations (7) and (8) take turns, and so seldom leave a community.
    """
    topics = Weights.from_logs(parts.mixture.topics.moments(params))
    return jnp.log(parts.tables(params).words.scaled @ topics.scaled.T) + topics.log_scale


@jit
def _reassign_unlinked(parts: Any, params: Params, evidence: Array) -> Params:
    """A linked document keeps the community that its neighbourhood gave it."""
    best = jax.nn.softmax(parts.mixture.weights.moments(params) + evidence)
    linked = parts.mixture.links.network.propensity[:, None] > 0
    return {MEMBERS: jnp.where(linked, params[MEMBERS], best)}


def random_start(problem: Problem, n_topics: int, rng: np.random.Generator) -> Params:
    """The papers' start: every assignment at random."""
    (n_docs, n_words), local = problem.documents.words.shape, {}
    docs, words = (
        Weights(rng.exponential(size=(rows, n_topics)).astype(float_type()))
        for rows in (n_docs, n_words)
    )
    if n_communities := _n_communities(problem.parts):
        local[MEMBERS] = rng.dirichlet(np.ones(n_communities), n_docs)
    expected = expected_counts(problem.documents.words, docs, words, normaliser=False)
    return params_from_counts(problem, Counts(expected.by_doc, expected.by_item), local)


def params_from_counts(problem: Problem, counts: Counts, local: Params | None = None) -> Params:
    """Variational parameters that suit these expected counts. Entities follow their documents."""
    documents, parts = problem.documents, problem.parts
    if isinstance(parts.words, BlendedTopics):  # each side starts as if it explained every word
        table, embedded = (
            params_from_counts(Problem(replace(parts, words=side), documents), counts, local)
            for side in (parts.words.table, parts.words.embedded)
        )
        return table | embedded
    if documents.mentions is not None and counts.entities is None:
        shares = counts.docs / np.maximum(counts.docs.sum(1, keepdims=True), 1e-10)
        mentions = documents.mentions.doc_totals[:, None].astype(shares.dtype) * shares
        by_doc = counts.docs if parts.pointers else counts.docs + mentions
        counts = Counts(by_doc, counts.words, documents.mentions.by_item @ shares)
    iterative = gradient_sites(parts) or parts.entities or isinstance(parts.words, EmbeddedTopics)
    params = _settle(parts, local or {}, counts, SETTLING_UPDATES if iterative else 1)
    return with_pointers(problem, params)


def carried_over(earlier: Problem, params: Params, problem: Problem) -> Params:
    """An earlier fit's parameters. A site whose family has changed starts from its counts."""
    counts, _ = earlier.expect(with_pointers(earlier, params), advance=False)
    local = {name: value for name, value in params.items() if name == MEMBERS}
    fresh = params_from_counts(problem, counts, local)
    kept = [name for name in fresh if name in params and params[name].shape == fresh[name].shape]
    return fresh | {name: params[name] for name in kept if name != LAST_COUNTS}


def with_pointers(problem: Problem, params: Params) -> Params:
    """For KGE-LDA(b), `params` with even pointers, which a few passes settle."""
    documents = problem.documents
    if not problem.parts.pointers or documents.mentions is None:
        return params
    return params | {POINTERS: even_pointers(documents.words, documents.mentions)}


def for_documents(params: Params, n_docs: int) -> Params:
    """Starting parameters, with the one row that stands for all documents repeated."""
    return {
        name: jnp.broadcast_to(value, (n_docs, value.shape[1])) if per_document(name) else value
        for name, value in params.items()
    }


@jit(static_argnums=3)
def _settle(parts: Parts, local: Params, counts: Counts, n_updates: int) -> Params:
    """Update all but the communities, which would follow topics that are not there yet."""

    def update(_: Any, params: Params) -> Params:
        params = parts.update_topics(params, counts)
        if isinstance(parts.mixture, JointMixture):
            return parts.mixture.seeded(params, counts.docs)
        if isinstance(parts.mixture, CommunityMixture):
            return parts.mixture.update(params, parts.mixture.statistics(params, counts.docs, None))
        return parts.mixture.update_documents(params, counts.docs, None)

    params: Params = {}
    for part in (parts.mixture, *parts.emissions):
        params |= for_documents(part.start(), len(counts.docs))
    params |= local
    if n_updates == 1:
        return update(0, params)
    shapes = jax.eval_shape(update, 0, params)  # closed-form sites have no start of their own
    params = {
        name: jnp.zeros(s.shape, s.dtype) + params.get(name, 1.0) for name, s in shapes.items()
    }
    return jax.lax.fori_loop(0, n_updates, update, params)


def _n_communities(parts: Parts) -> int:
    return mixture.n_communities if (mixture := communities_of(parts)) else 0


def _softened(labels: np.ndarray, size: int) -> np.ndarray:
    shares = np.full((len(labels), size), SOFTENING / size, float_type())
    shares[np.arange(len(labels)), labels] += 1 - SOFTENING
    return shares
