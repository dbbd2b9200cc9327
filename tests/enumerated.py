"""The pieces of a tiny model's exact evidence, summed over every assignment."""

from itertools import product

import numpy as np
import reference
import tiny
from scipy.special import gammaln, log_softmax, logsumexp


def log_polya(counts, prior):
    """The probability of sequences with these counts, one for each row, under a Dirichlet."""
    rows = gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(-1))
    return (rows + (gammaln(prior + counts) - gammaln(prior)).sum(-1)).sum(-1)


def every(n_values, n_variables):
    """States × variables × values, one-hot."""
    return np.eye(n_values)[list(product(range(n_values), repeat=n_variables))]


def tokens(counts):
    """Each token's document and item, one-hot."""
    doc, item = np.repeat(np.argwhere(counts), counts[counts > 0], axis=0).T
    return np.eye(counts.shape[0])[doc], np.eye(counts.shape[1])[item]


def log_mentions(case, topics, entity):
    """For each state of the mentions' topics, their probability with μ and κ integrated out."""
    counts = np.einsum("smk,me->ske", topics, entity)
    if not case.on_sphere:
        return log_polya(counts, tiny.ENTITY_BETA)

    def constant(kappa):
        return np.log(kappa / (4 * np.pi * np.sinh(kappa)))

    centre, prior = tiny.DIRECTION_PRIOR
    natural = prior * centre + tiny.KAPPAS[:, None] * (counts @ tiny.ENTITY_VECTORS)[:, :, None]
    given_kappa = counts.sum(-1, keepdims=True) * constant(tiny.KAPPAS) + constant(prior)
    given_kappa -= constant(np.linalg.norm(natural, axis=-1))
    return logsumexp(given_kappa + log_softmax(tiny.KAPPA_LOGITS), -1).sum(-1)


def log_links(case, params, community):
    i, j = np.triu_indices(tiny.N_DOCS, 1)
    linked, chance = (table[i, j] for table in reference.network())
    block = community[i] + community[j]  # with two communities, its place in the upper triangle
    if case.name == "cete-gamma":
        a, b = tiny.RATE_PRIOR
        shape, rate = a + np.bincount(block, linked, 3), b + np.bincount(block, chance, 3)
        blocks = a * np.log(b) - gammaln(a) + gammaln(shape) - shape * np.log(rate)
        return np.log(chance[linked > 0]).sum() + blocks.sum()
    rate = chance * params["block_rates.value"][block]
    absent = np.log1p(-rate[linked == 0]) if case.name == "cete-bernoulli" else -rate
    return np.log(rate[linked > 0]).sum() + absent.sum()
