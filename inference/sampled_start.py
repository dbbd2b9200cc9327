"""Gibbs sweeps, which take the place of plain EM in a start with many topics or short documents.

There plain EM lets a token vote for its own topic, until topics shrink to a frequent word each. A
collapsed sampler leaves the token out. The constants were chosen on held-out words, coherence and
Ohsumed's training split.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from topyro.inference.clusters import cluster
from topyro.inference.gibbs_chain import minka_update, unroll
from topyro.inference.gibbs_lanes import lane_table
from topyro.inference.gibbs_sweeps import Priors, Tokens, add_counts, sweep_words
from topyro.inference.kernel import SparseCounts, Weights, expected_counts, float_type
from topyro.inference.problem import Counts, Parts
from topyro.inference.sites import SMALLEST_CONCENTRATION, Concentration, DirichletSite, Params
from topyro.inference.threads import n_threads

MANY_TOPICS = 100
TOPICS_PER_TOKEN = 1.5  # of the mean document
SWEEPS = (40, 300)  # short documents mix slowly and sweep quickly, so they get more
DRAWS_PER_DOCUMENT = 1600
ALPHA = 0.05
BETA = 0.01
GROUPS = 4  # of documents and of words, and so the most threads that can help
MOST_REPEATS = 16  # of a word in a document, which bounds the tokens by the entries
LARGEST_TALLIED = 10_000  # tokens of one topic in one document; memory grows with it


def needs_sweeps(words: SparseCounts, n_topics: int) -> bool:
    return n_topics > min(MANY_TOPICS, TOPICS_PER_TOKEN * mean_length(words.doc_totals))


def mean_length(lengths: np.ndarray) -> float:
    """Of the documents that have words."""
    return float(lengths.sum() / np.count_nonzero(lengths))


def sampled_counts(
    words: SparseCounts, space: np.ndarray, n_topics: int, rng: np.random.Generator
) -> Counts:
    """Expected counts, after sweeps that begin with each token in its document's cluster."""
    labels = cluster(space, n_topics, rng, words.doc_totals, rough=True)
    by_doc, by_word = sample(_tokens(words), labels, words.shape[1], n_topics, rng)
    docs = np.add(by_doc, ALPHA, dtype=float_type())
    table = np.add(by_word, BETA, dtype=float_type())
    del by_doc, by_word
    table /= table.sum(axis=0)
    return Counts(*expected_counts(words, Weights(docs), Weights(table), normaliser=False)[:2])


def fitted_alpha(parts: Parts, counts: Counts) -> Params:
    """A start for α after the sweeps, if it is learned. Coordinate ascent would take dozens."""
    site = getattr(parts.mixture, "site", None)
    prior = site.prior if isinstance(site, DirichletSite) else None
    if not isinstance(prior, Concentration) or not prior.name:
        return {}
    whole = np.rint(np.minimum(counts.docs, LARGEST_TALLIED)).astype(np.int32)
    alpha = minka_update(np.full(whole.shape[1], ALPHA), whole)
    return {f"{prior.name}.value": np.maximum(alpha, SMALLEST_CONCENTRATION).astype(float_type())}


def _tokens(words: SparseCounts) -> Tokens:
    counts = words.by_doc.copy()
    counts.data = np.minimum(np.ceil(counts.data), MOST_REPEATS)
    return unroll(counts)


def sample(
    tokens: Tokens, labels: np.ndarray, n_words: int, n_topics: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Counts by document and by word, from the rotating blocks of Yan, Xu and Qi (2009).

    The blocks of a round share no document and no word, so they can be swept at once. Each has
    its own copy of the topics' totals, so the result does not depend on the number of threads.
    """
    by_doc, by_word = (lane_table(rows, n_topics, np.int32) for rows in (len(labels), n_words))
    topics = labels.astype(np.uint32)[tokens.doc]
    add_counts(by_doc, tokens.doc, topics)
    add_counts(by_word, tokens.item, topics)
    totals = np.bincount(topics, minlength=n_topics).astype(np.int32)
    alpha, beta = (lane_table(1, n_topics, np.float32) for _ in range(2))
    alpha[0, :n_topics], beta[0, :n_topics] = ALPHA, BETA
    priors = Priors(alpha, beta, np.full(n_topics, BETA * n_words))

    def sweep(block: tuple[Tokens, np.ndarray], key: np.uint64) -> np.ndarray:
        own = totals.copy()
        sweep_words(*block, by_doc, by_word, own, priors, None, key)
        return own - totals

    rounds = _rounds(tokens, topics)
    n_sweeps = int(np.clip(DRAWS_PER_DOCUMENT * len(labels) / len(topics), *SWEEPS))
    with ThreadPoolExecutor(n_threads()) as pool:
        for blocks in rounds * n_sweeps:
            totals += sum(pool.map(sweep, blocks, rng.bit_generator.random_raw(GROUPS)))
    return by_doc[:, :n_topics], by_word[:, :n_topics]


def _rounds(tokens: Tokens, topics: np.ndarray) -> list[list[tuple[Tokens, np.ndarray]]]:
    """Tokens and their topics in blocks. In round r, documents of group g meet words of g + r."""
    group = tokens.doc % GROUPS
    place = ((tokens.item + GROUPS - group) % GROUPS * GROUPS + group).astype(np.uint8)
    blocks = [  # a sweep does not read `doc_start`
        (tokens._replace(doc=tokens.doc[chosen], item=tokens.item[chosen]), topics[chosen])
        for chosen in (np.flatnonzero(place == block) for block in range(GROUPS**2))
    ]
    return [blocks[first : first + GROUPS] for first in range(0, len(blocks), GROUPS)]
