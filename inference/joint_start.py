"""Where a fit of Joint starts, and how far it trusts the links."""

from functools import partial
from typing import Any

import numpy as np
from jax import Array
from sklearn.feature_extraction.text import TfidfTransformer

from topyro.inference.clusters import beside_links, cluster, unit
from topyro.inference.device import jit
from topyro.inference.joint import JointMixture, borrowed, lent
from topyro.inference.kernel import SparseCounts, Weights, expected_counts
from topyro.inference.plain_em import plain_em
from topyro.inference.problem import Counts
from topyro.inference.sampled_start import mean_length, needs_sweeps
from topyro.models.joint import LINK_WEIGHT
from topyro.models.special import row_sums

EM_PASSES = 15
EM_PASSES_AFTER_SWEEPS = 5  # more would shrink some of the topics to a word each
TOKENS_PER_PASS = 8  # and so would these, on short documents
LINKS_PER_TOKEN = 0.1
JUDGED_LINKS = 10_000
AGREEMENT = (0.3, 0.65)  # below the first, links count for nothing; above the second, in full


def link_agreement(counts: Any, links: np.ndarray, rng: np.random.Generator) -> float:
    """How much more alike linked documents are than the same documents paired at random.

    This is Goodman and Kruskal's γ of their TF-IDF cosines: 0 for random links, and 1 at most. It
    leaves ties out, since most pairs of titles share no word. Links that have no words to be judged
    by are trusted.
    """
    has_words = np.diff(counts.indptr) > 0
    ends = rng.permutation(links[has_words[links].all(axis=1)])[:JUDGED_LINKS]
    ends = rng.permuted(ends, axis=1)
    others = np.roll(ends[:, 1], 1)
    apart = others != ends[:, 0]
    if np.sum(apart) < 2:
        return 1.0
    rows, places = np.unique([*ends.T, others], return_inverse=True)
    vectors = TfidfTransformer(sublinear_tf=True).fit(counts).transform(counts[rows])
    own, linked, random = (vectors[at] for at in places.reshape(3, -1))
    real, fake = (np.ravel(own.multiply(other).sum(axis=1)) for other in (linked, random))
    fake = np.sort(fake[apart])
    above = np.searchsorted(fake, real, "left").sum()
    below = (len(fake) - np.searchsorted(fake, real, "right")).sum()
    return float((above - below) / max(above + below, 1))


def trusted_link_weight(agreement: float) -> float:
    return float(np.interp(agreement, AGREEMENT, (0.0, LINK_WEIGHT)))


def links_lead(mixture: JointMixture, words: SparseCounts) -> bool:
    """Whether documents have so many trusted links, or so few words, that neighbours say more."""
    walked_ends = float(mixture.link_weight) * mixture.links.network.n_ends
    return bool(walked_ends > LINKS_PER_TOKEN * words.doc_totals.sum())


def walked(mixture: JointMixture, points: np.ndarray) -> np.ndarray:
    """Each document's point, averaged over the ends of its walks."""
    return unit(np.asarray(_borrowed(mixture.links.network, mixture.link_weight, points)))


def first_communities(
    mixture: JointMixture, around: np.ndarray, links: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    size, trusted = mixture.communities.n_communities, float(mixture.link_weight) > LINK_WEIGHT / 2
    return cluster(beside_links(around, links if trusted else None, size, rng), size, rng)


def borrowing_em(
    mixture: JointMixture, words: SparseCounts, start: Counts, rng: np.random.Generator
) -> Counts:
    """Plain EM in which tokens walk as they do in the model."""
    one_pass = partial(_borrowing_pass, mixture.links.network, mixture.link_weight, words)
    n_passes = EM_PASSES
    if needs_sweeps(words, start.docs.shape[1]):
        n_passes = min(EM_PASSES_AFTER_SWEEPS, int(mean_length(words.doc_totals) / TOKENS_PER_PASS))
    return plain_em(words, start, rng, n_passes, one_pass)


def _borrowing_pass(
    network: Any, link_weight: Array, words: SparseCounts, docs: Weights, table: Weights
) -> tuple:
    interests, mixtures = _mixtures(network, link_weight, docs.scaled)
    by_doc, by_word, _ = expected_counts(words, Weights(mixtures), table, normaliser=False)
    return _lent(network, link_weight, interests, by_doc), by_word, None


@jit
def _mixtures(network: Any, link_weight: Array, weights: Array) -> tuple[Array, Array]:
    interests = weights / row_sums(weights)[:, None]
    return interests, borrowed(network, link_weight, interests)


_borrowed, _lent = jit(borrowed), jit(lent)
