"""The compiled sweeps of collapsed Gibbs sampling, over words and over entity mentions.

Counts and priors are lane tables (`gibbs_lanes`), whose padding is zero. Tokens are stored in
document order, but visited in strips that lie far apart: consecutive draws then touch different
rows, and the processor works on several at once.
"""

from typing import NamedTuple

import numba
import numpy as np

from topyro.inference.gibbs_lanes import LANES, draw_lane, load, one_hot, prefetch, store

STRIPS = 32
NONE = -1
# Outside this range float32 weights may have under- or overflowed, and a draw uses float64.
SMALLEST_TOTAL, LARGEST_TOTAL = 1e-25, 1e35

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
inlined = numba.njit(inline="always")


class Tokens(NamedTuple):
    """Words or mentions, one by one in document order."""

    doc: np.ndarray
    item: np.ndarray  # a word or an entity
    doc_start: np.ndarray  # [documents + 1]


class Priors(NamedTuple):
    alpha: np.ndarray  # [1, topics]
    beta: np.ndarray  # [1, topics] or [words, topics]
    beta_total: np.ndarray  # [topics], not padded


class EntityTable(NamedTuple):
    """Entities × topics likelihoods, each row scaled to a maximum of 1."""

    likelihood: np.ndarray
    log_likelihood: np.ndarray  # float64, not padded


class Pointers(NamedTuple):
    """KGE-LDA(b): the mentions that point at each word token, as linked lists."""

    first: np.ndarray  # [word tokens], a mention or NONE
    following: np.ndarray  # [mentions], a mention or NONE
    entity: np.ndarray  # [mentions]
    table: EntityTable


@inlined
def _uniforms(key: np.uint64, counter: int) -> tuple[np.float32, np.float32]:
    """Two numbers in (0, 1) from the `counter`th output of SplitMix64 seeded with `key`."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    high = np.int32(bits >> np.uint64(40)) | 1
    low = np.int32(bits & np.uint64(0xFFFFFF)) | 1
    return np.float32(high) * np.float32(2.0**-24), np.float32(low) * np.float32(2.0**-24)


@inlined
def _draw(weights: np.ndarray, uniform: np.float32) -> int:
    """An index in proportion to `weights`, the plain way."""
    remaining = uniform * weights.sum()
    for index in range(len(weights) - 1):
        remaining -= weights[index]
        if remaining < 0:
            return index
    return len(weights) - 1


@inlined
def _draw_blocked(running: np.ndarray, n_topics: int, key: np.uint64, counter: int) -> int:
    """A topic, or NONE if float32 fails: first a lane by its total, then a block in that lane.

    `running[0, k]` is the weight of topic k plus that of the earlier topics in its lane.
    """
    for_lane, for_block = _uniforms(key, counter)
    last = running.shape[1] - LANES
    lane, total = draw_lane(load(running, 0, last), for_lane)
    target = for_block * running[0, np.uint64(last + lane)]
    topic = int(lane)
    for k in range(0, last, LANES):
        topic += LANES * (running[0, np.uint64(k + lane)] < target)
    return (
        topic if (topic < n_topics) & (total > SMALLEST_TOTAL) & (total < LARGEST_TOTAL) else NONE
    )


@compiled
def first_topics(
    tokens: Tokens, doc_weights: np.ndarray, item_weights: np.ndarray, key: np.uint64
) -> np.ndarray:
    """Each token's topic in proportion to the product of its weights, or uniformly if all 0."""
    topics = np.empty(len(tokens.doc), np.uint32)
    weights = np.empty(doc_weights.shape[1])
    for token in range(len(topics)):
        doc, item = tokens.doc[token], tokens.item[token]
        for k in range(len(weights)):
            weights[k] = doc_weights[doc, k] * item_weights[item, k] + 1e-300
        topics[token] = _draw(weights, _uniforms(key, token)[0])
    return topics


@compiled
def add_counts(table: np.ndarray, rows: np.ndarray, topics: np.ndarray) -> None:
    for token in range(len(rows)):
        table[rows[token], topics[token]] += 1


@compiled
def sweep_words(
    words: Tokens,
    topics: np.ndarray,
    doc_topic: np.ndarray,
    word_topic: np.ndarray,
    topic_total: np.ndarray,
    priors: Priors,
    pointers: Pointers | None,
    key: np.uint64,
) -> None:
    """Redraw each word's topic k from its conditional, with counts that leave that token out:

        (n_dk + α_k) (n_wk + β_wk) / (n_k + Σ_v β_vk) × Π_{mentions that point at it} L_ek

    Every draw changes n_k, which would make each wait for the last. So a draw is proposed with a
    ceiling on `1 / (n_k + Σβ)` that holds for STRIPS tokens, and accepted with the ratio of the
    truth to the ceiling. That is rejection sampling: an accepted topic has exactly the
    conditional above. After a rejection, which is rare, the conditional is drawn from directly.
    """
    alpha, beta, beta_total = priors
    n_tokens, n_topics, width = len(topics), len(topic_total), doc_topic.shape[1]
    ceiling, running = np.zeros((1, width), np.float32), np.empty((1, width), np.float32)
    weights = np.empty(n_topics)
    stride = n_tokens // STRIPS + 1
    for step in range(stride):
        for k in range(n_topics):
            ceiling[0, k] = 1 / (max(topic_total[k] - STRIPS, 0) + beta_total[k])
        for position in range(step, n_tokens, stride):
            token = np.uint64(position)  # unsigned indices skip Numba's test for negative ones
            doc, word, old = words.doc[token], words.item[token], topics[token]
            upcoming = words.item[np.uint64(min(position + 1, n_tokens - 1))]
            beta_row = word if len(beta) > 1 else np.uint32(0)
            total = one_hot(NONE)
            for k in range(0, width, LANES):
                prefetch(word_topic, upcoming, k)
                own = one_hot(old - k)
                in_doc = load(doc_topic, doc, k) - own + load(alpha, 0, k)
                in_word = load(word_topic, word, k) - own + load(beta, beta_row, k)
                weight = in_doc * in_word * load(ceiling, 0, k)
                if pointers is not None:
                    mention = pointers.first[token]
                    while mention != NONE:
                        weight = weight * load(
                            pointers.table.likelihood, pointers.entity[mention], k
                        )
                        mention = pointers.following[mention]
                total = total + weight
                store(running, 0, k, total)
            proposal = _draw_blocked(running, n_topics, key, 2 * position)

            doc_topic[doc, old] -= 1
            word_topic[word, old] -= 1
            topic_total[old] -= 1
            new = np.uint32(proposal)
            for_test, for_redraw = _uniforms(key, 2 * position + 1)
            if (
                proposal == NONE
                or for_test * ceiling[0, new] * (topic_total[new] + beta_total[new]) > 1
            ):
                for k in range(n_topics):
                    weights[k] = doc_topic[doc, k] + np.float64(alpha[0, k])
                    weights[k] *= word_topic[word, k] + np.float64(beta[beta_row, k])
                    weights[k] /= topic_total[k] + beta_total[k]
                if pointers is not None:
                    _weigh_by_mentions(weights, pointers, position)
                new = np.uint32(_draw(weights, for_redraw))
            topics[token] = new
            doc_topic[doc, new] += 1
            word_topic[word, new] += 1
            topic_total[new] += 1


@compiled
def _weigh_by_mentions(weights: np.ndarray, pointers: Pointers, token: int) -> None:
    """Multiply by the likelihood of the mentions that point at `token`, up to a scale."""
    for k in range(len(weights)):
        weights[k] = np.log(weights[k])
        mention = pointers.first[token]
        while mention != NONE:
            weights[k] += pointers.table.log_likelihood[pointers.entity[mention], k]
            mention = pointers.following[mention]
    _exponentiate(weights)


@inlined
def _exponentiate(logs: np.ndarray) -> None:
    largest = logs.max()
    for k in range(len(logs)):
        logs[k] = np.exp(logs[k] - largest)


@compiled
def sweep_mentions(
    mentions: Tokens,
    topics: np.ndarray,
    doc_topic: np.ndarray,
    alpha: np.ndarray,
    entities: EntityTable,
    in_counts: bool,
    key: np.uint64,
) -> None:
    """Redraw each mention's topic in proportion to `(n_dk + α_k) L_ek`.

    In KGE-LDA(a) mentions are `in_counts`, and n_dk leaves the mention itself out. In (b) n_dk
    counts words only and α is 0, which gives the topic of the word that the mention points at.
    """
    n_topics, width = entities.log_likelihood.shape[1], doc_topic.shape[1]
    running, weights = np.empty((1, width), np.float32), np.empty(n_topics)
    stride = len(topics) // STRIPS + 1
    for step in range(stride):
        for position in range(step, len(topics), stride):
            token = np.uint64(position)
            doc, entity, old = mentions.doc[token], mentions.item[token], topics[token]
            upcoming = mentions.item[np.uint64(min(position + 1, len(topics) - 1))]
            counted = old if in_counts else NONE
            total = one_hot(NONE)
            for k in range(0, width, LANES):
                prefetch(entities.likelihood, upcoming, k)
                in_doc = load(doc_topic, doc, k) - one_hot(counted - k) + load(alpha, 0, k)
                total = total + in_doc * load(entities.likelihood, entity, k)
                store(running, 0, k, total)
            new = _draw_blocked(running, n_topics, key, 2 * position)

            doc_topic[doc, old] -= in_counts
            if new == NONE or doc_topic[doc, new] + alpha[0, new] == 0:
                for k in range(n_topics):
                    weights[k] = np.log(doc_topic[doc, k] + np.float64(alpha[0, k]))
                    weights[k] += entities.log_likelihood[entity, k]
                _exponentiate(weights)
                new = _draw(weights, _uniforms(key, 2 * position + 1)[0])
            topics[token] = new
            doc_topic[doc, new] += in_counts


@compiled
def point_mentions(
    mentions: Tokens,
    mention_topics: np.ndarray,
    words: Tokens,
    word_topics: np.ndarray,
    doc_topic: np.ndarray,
    entities: EntityTable,
    key: np.uint64,
) -> tuple[Pointers, np.ndarray]:
    """Point each mention at one of its document's words of its topic, uniformly.

    Returns the pointers as each word's list of mentions, and as each mention's word token.
    """
    first = np.full(len(word_topics), NONE, np.int32)
    following, targets = np.empty(len(mention_topics), np.int32), np.empty_like(mention_topics)
    by_topic = np.empty(len(word_topics), np.uint32)
    topic_end = np.empty(doc_topic.shape[1], np.int64)
    for doc in range(len(doc_topic)):
        filled = 0
        for k in range(len(topic_end)):
            topic_end[k] = filled
            filled += doc_topic[doc, k]
        for token in range(words.doc_start[doc], words.doc_start[doc + 1]):
            by_topic[topic_end[word_topics[token]]] = token
            topic_end[word_topics[token]] += 1
        for mention in range(mentions.doc_start[doc], mentions.doc_start[doc + 1]):
            k = mention_topics[mention]
            token = by_topic[topic_end[k] - 1 - int(_uniforms(key, mention)[0] * doc_topic[doc, k])]
            targets[mention], following[mention], first[token] = token, first[token], mention
    return Pointers(first, following, mentions.item, entities), targets
