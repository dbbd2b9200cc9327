"""The ELBO of every model of `tiny`, written naively from the papers with none of topyro's code.

All tables are dense, every pair of documents is visited, and responsibilities are explicit.
Probabilities and directions are normalised here, so that a gradient respects their constraints.
"""

import math
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import tiny
from jax.scipy.special import digamma, gammaln

RESPONSIBILITIES = ("word_topic.probs", "mention_topic.probs")


def normalised(x):
    return x / x.sum(-1, keepdims=True)


def expected_log(concentration):
    return digamma(concentration) - digamma(concentration.sum(-1, keepdims=True))


def dirichlet_term(own, prior):
    def expected_log_density(a):
        return gammaln(a.sum(-1)) - gammaln(a).sum(-1) + ((a - 1) * expected_log(own)).sum(-1)

    return jnp.sum(expected_log_density(prior) - expected_log_density(own))


def log_vmf_constant(kappa):
    """In three dimensions the Bessel function is elementary."""
    return jnp.log(kappa / (4 * math.pi * jnp.sinh(kappa)))


def network():
    """The adjacency matrix, and deg_i deg_j / Σ deg."""
    linked = np.zeros((tiny.N_DOCS, tiny.N_DOCS))
    linked[tuple(tiny.LINKS.T)] = 1
    linked += linked.T
    return linked, np.outer(linked.sum(0), linked.sum(0)) / linked.sum()


def log_ball_volume(radius):
    return math.log(math.pi**2 / 2 * radius**4)  # in four dimensions


def embedded_logs(embedding):
    weights = tiny.UNIGRAM * jnp.exp(embedding @ tiny.WORD_VECTORS.T)
    return jnp.log(normalised(weights))


def _links(name, p, tau):
    if name == "cete-gamma":
        shape, rate = p["block_rates.concentration"], p["block_rates.rate"]
        logs, means = digamma(shape) - jnp.log(rate), shape / rate
        a, b = tiny.RATE_PRIOR
        entropy = shape - jnp.log(rate) + gammaln(shape) + (1 - shape) * digamma(shape)
        prior = a * math.log(b) - math.lgamma(a) + (a - 1) * logs - b * means
        terms = {"block_rates": jnp.sum(entropy + prior)}
    else:
        terms, logs, means = {}, jnp.log(p["block_rates.value"]), p["block_rates.value"]
    block, (i, j) = np.array([[0, 1], [1, 2]]), np.triu_indices(tiny.N_DOCS, 1)
    linked, chance = (table[i, j][:, None, None] for table in network())
    both = tau[i][:, :, None] * tau[j][:, None, :]
    present = linked * (np.log(np.where(linked, chance, 1)) + logs[block])
    rate = chance * means[block]
    absent = (1 - linked) * jnp.log(1 - rate) if name == "cete-bernoulli" else -rate
    return terms | {"links": jnp.sum(both * present), "no links": jnp.sum(both * absent)}


def _sphere(p):
    """The terms of μ and κ, and topics × entities of expected log likelihoods."""
    direction, own = p["topic_direction.direction"], p["topic_direction.concentration"]
    direction = direction / jnp.linalg.norm(direction, axis=1, keepdims=True)
    mean = (1 / jnp.tanh(own) - 1 / own)[:, None] * direction
    centre, prior = tiny.DIRECTION_PRIOR
    log_prior = log_vmf_constant(prior) + prior * mean @ centre
    log_guide = log_vmf_constant(own) + own * jnp.sum(mean * direction, 1)
    grid = normalised(jnp.exp(p["kappa.logits"]))
    terms = {
        "topic_direction": jnp.sum(log_prior - log_guide),
        "kappa": jnp.sum(grid * jnp.log(normalised(np.exp(tiny.KAPPA_LOGITS)) / grid)),
    }
    constant, kappa = grid @ log_vmf_constant(tiny.KAPPAS), grid @ tiny.KAPPAS
    return terms, constant[:, None] + kappa[:, None] * (mean @ tiny.ENTITY_VECTORS.T)


def _assignments(counts, probs, doc_logs, item_logs):
    return jnp.sum(counts[..., None] * probs * (doc_logs[:, None] + item_logs.T - jnp.log(probs)))


def terms(case, p):
    """The ELBO by term, given `p` with responsibilities as documents × items × topics."""
    alpha, out = p.get("alpha.value", tiny.ALPHA), {}
    if case.name in tiny.CETE:
        weights, topics = p["community_weights.concentration"], p["community_topic.concentration"]
        tau = normalised(p["community.probs"])
        out["community_weights"] = dirichlet_term(weights, tiny.COMMUNITY_PRIOR)
        out["community_topic"] = dirichlet_term(topics, alpha)
        out["topic_embedding"] = -tiny.N_TOPICS * log_ball_volume(case.radius)
        out["community"] = jnp.sum(tau * (expected_log(weights) - jnp.log(tau)))
        out |= _links(case.name, p, tau)
        doc_logs, word_logs = tau @ expected_log(topics), embedded_logs(p["topic_embedding.value"])
    else:
        mixtures, topics = p["doc_topic.concentration"], p["topic_word.concentration"]
        out["doc_topic"] = dirichlet_term(mixtures, alpha)
        out["topic_word"] = dirichlet_term(topics, tiny.BETA)
        doc_logs, word_logs = expected_log(mixtures), expected_log(topics)
    word_topic = normalised(p["word_topic.probs"])
    out["words"] = _assignments(case.words, word_topic, doc_logs, word_logs)
    if not case.variant:
        return out

    if case.on_sphere:
        more, entity_logs = _sphere(p)
        out |= more
    else:
        out["topic_entity"] = dirichlet_term(p["topic_entity.concentration"], tiny.ENTITY_BETA)
        entity_logs = expected_log(p["topic_entity.concentration"])
    if case.variant == "a":
        mention_topic = normalised(p["mention_topic.probs"])
        return out | {"mentions": _assignments(case.mentions, mention_topic, doc_logs, entity_logs)}
    (doc, entity, word), probs = np.nonzero(case.pairs), pointers(case, p)
    expected = case.mentions[doc, entity] * probs
    chance = case.words[doc, word] / case.words.sum(1)[doc]
    out["pointers"] = jnp.sum(expected * jnp.log(chance / probs))
    out["mentions"] = jnp.sum(expected[:, None] * word_topic[doc, word] * entity_logs.T[entity])
    return out


def pointers(case, p):
    """The probability of each of `case.pairs`."""
    doc, entity, _ = np.nonzero(case.pairs)
    same_mention = (doc[:, None] == doc) & (entity[:, None] == entity)
    return p["pointer.probs"] / (same_mention @ p["pointer.probs"])


@cache
def _compiled(case):
    def total(p):
        parts = terms(case, p)
        return sum(parts.values()), parts

    return jax.jit(jax.value_and_grad(total, has_aux=True))


def _evaluate(case, params):
    return jax.device_get(_compiled(case)(jax.device_get(params)))


def elbo(case, params):
    return float(_evaluate(case, params)[0][0])


def elbo_terms(case, params):
    return _evaluate(case, params)[0][1]


def unconstrained(params, gradients):
    """A gradient by the logarithm of each positive parameter, and by the others as they are."""
    real = ("topic_embedding.value", "topic_direction.direction", "kappa.logits")
    return {n: g * (1 if n in real else np.asarray(params[n])) for n, g in gradients.items()}


def gradient(case, params):
    return unconstrained(params, _evaluate(case, params)[1])


def with_responsibilities(case, params):
    """`params` with the best assignments, found from the gradient and not from a formula.

    The ELBO is count × (r·a + entropy of r), whose slope at an even r is a up to a constant.
    """
    counts = dict(zip(RESPONSIBILITIES, [case.words, case.mentions], strict=True))
    if case.variant != "a":
        del counts["mention_topic.probs"]
    even = {n: np.full((*x.shape, tiny.N_TOPICS), 1 / tiny.N_TOPICS) for n, x in counts.items()}
    slopes = _evaluate(case, params | even)[1]
    best = {n: normalised(np.exp(slopes[n] / x.clip(1)[..., None])) for n, x in counts.items()}
    return jax.tree.map(np.array, params) | best
