"""Collapsed Gibbs sampling for LDA and both KGE-LDA variants, with chains in parallel.

θ and φ are integrated out. μ and κ are drawn once a sweep, so that the entities' likelihood is
a table during the sweep. `gibbs_chain` holds a chain's state, `gibbs_sweeps` the conditionals.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits

from topyro.corpus.progress import progress_bar
from topyro.inference.gibbs_chain import ChainState, minka_update, unroll
from topyro.inference.gibbs_entities import VectorMentions
from topyro.inference.gibbs_sweeps import Tokens
from topyro.inference.threads import n_threads

__all__ = ["Chain", "Interrupted", "VectorMentions", "sample_chains"]

ALPHA_INTERVAL = 5  # sweeps between updates of a learned α
TRACED_WORDS = 5


@dataclass(frozen=True)
class Chain:
    """A chain's means over every sweep after burn-in, and its thinned traces.

    The means and α keep the chain's own topic numbers. The traces are in those of the first
    chain, so that they can be stacked for R-hat: they are draws × … arrays called `log_joint`,
    `topic_share` (of word tokens), `word_probability` (of `traced_words`) and, with entities,
    `kappa`. Topics are matched once, when burn-in ends.
    """

    alpha: np.ndarray  # [topics]
    traces: dict[str, np.ndarray]
    traced_words: np.ndarray  # [topics, n]: the first chain's top words when burn-in ended
    topic_order: np.ndarray  # [topics]: this chain's match for each topic of the first chain
    doc_topic: np.ndarray  # [documents, topics] counts, with the mentions in KGE-LDA(a)
    word_topic: np.ndarray  # [words, topics] counts
    entity_topic: np.ndarray | None = None  # [entities, topics] counts
    kappa: np.ndarray | None = None  # [topics]
    direction: np.ndarray | None = None  # [topics, d]: E[μ], which is shorter than 1


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, carrying the first chain as it stood after its last whole sweep, with no traces."""

    def __init__(self, state: ChainState) -> None:
        order = np.arange(len(state.alpha))
        self.chain = Chain(state.alpha, {}, _top_words(state), order, **_current(state))


def sample_chains(
    counts: sparse.csr_array,
    starts: Sequence[tuple[np.ndarray, np.ndarray]],
    *,
    alpha: ArrayLike,
    beta: ArrayLike,
    learn_alpha: bool = False,
    entities: VectorMentions | None = None,
    n_sweeps: int = 1000,
    burn_in: int = 500,
    n_draws: int = 100,
    seed: int | None = 0,
    progress: bool = False,
) -> list[Chain]:
    """Run a chain, on a thread of its own, from each `(doc_weights, word_weights)` of `starts`.

    A token's first topic is drawn in proportion to `doc_weights[d] * word_weights[w]`. `alpha` is
    a number or [topics], and `beta` a number or [topics, words]. `n_sweeps` includes `burn_in`,
    and α is learned during burn-in only, so that the kept sweeps share one posterior. At most
    `n_draws` of them, evenly spaced, are traced. A chain's result depends on `seed` and on its
    place in `starts`, but not on the number of threads.
    """
    if not 0 <= burn_in < n_sweeps or n_draws < 1:
        raise ValueError(
            "Gibbs sampling needs 0 <= burn_in < n_sweeps and n_draws >= 1, but got "
            f"burn_in={burn_in}, n_sweeps={n_sweeps} and n_draws={n_draws}."
        )
    counts = sparse.csr_array(counts)
    n_topics = _check_starts(starts, *counts.shape)
    prior_alpha = np.full(n_topics, _prior("alpha", alpha, (n_topics,)))
    prior_beta = _prior("beta", beta, (n_topics, counts.shape[1])).T * np.ones((1, n_topics))
    words = unroll(counts)
    mentions = None if entities is None else _unroll_mentions(entities, words)
    stop, begun = threading.Event(), dict[int, ChainState]()

    with (
        threadpool_limits(1),
        progress_bar("Gibbs sampling", n_sweeps * len(starts), progress) as advance,
        ThreadPoolExecutor(n_threads()) as pool,
    ):

        def run(state: ChainState, n: int, status: str) -> Iterator[int]:
            for done in range(1, n + 1):
                if stop.is_set():
                    raise InterruptedError
                state.sweep()
                advance(status)
                yield done

        def warm_up(number: int, rng: np.random.Generator) -> ChainState:
            state = ChainState(words, starts[number], prior_alpha, prior_beta, mentions, rng)
            begun[number] = state
            for done in run(state, burn_in, "burn-in"):
                if learn_alpha and (done % ALPHA_INTERVAL == 0 or done == burn_in):
                    state.set_alpha(minka_update(state.alpha, state.doc_topic))
            return state

        try:
            rngs = np.random.default_rng(seed).spawn(len(starts))
            states = list(pool.map(warm_up, range(len(starts)), rngs))
            keep = partial(_keep, run, n_sweeps - burn_in, n_draws, _top_words(states[0]))
            return list(pool.map(keep, states, _topic_orders(states)))
        except KeyboardInterrupt:
            stop.set()
            pool.shutdown(cancel_futures=True)
            if 0 not in begun:
                raise
            raise Interrupted(begun[0]) from None
        finally:
            stop.set()  # Ctrl-C reaches this thread only, and the pool waits for the others


def _keep(
    run: Callable[[ChainState, int, str], Iterator[int]],
    n_kept: int,
    n_draws: int,
    traced_words: np.ndarray,
    state: ChainState,
    order: np.ndarray,
) -> Chain:
    """Sweep `n_kept` times, summing every state and tracing some."""
    thinning = max(n_kept // n_draws, 1)
    traced_sweeps = range(n_kept, 0, -thinning)[:n_draws]
    own_words = traced_words[np.argsort(order)]
    sums = {name: np.zeros(value.shape) for name, value in _current(state).items()}
    traces = defaultdict(list)
    for done in run(state, n_kept, "sampling"):
        for name, value in _current(state).items():
            sums[name] += value
        if done in traced_sweeps:
            traces["log_joint"].append(np.asarray(state.log_joint()))
            traces["topic_share"].append(state.topic_total[order] / max(len(state.word_topics), 1))
            traces["word_probability"].append(state.word_probabilities(own_words)[order])
            if state.directions:
                traces["kappa"].append(state.directions.kappa[order])
    stacked = {name: np.stack(draws) for name, draws in traces.items()}
    means = {name: total / n_kept for name, total in sums.items()}
    return Chain(state.alpha, stacked, traced_words, order, **means)


def _current(state: ChainState) -> dict[str, np.ndarray]:
    """What a `Chain` holds the means of."""
    values = {"doc_topic": state.doc_topic, "word_topic": state.word_topic}
    if state.directions:
        values["entity_topic"] = state.entity_topic
        values["kappa"], values["direction"] = state.directions.kappa, state.directions.direction
    return values


def _top_words(state: ChainState) -> np.ndarray:
    return np.argsort(-state.word_topic.T, axis=1, kind="stable")[:, :TRACED_WORDS].copy()


def _topic_orders(states: list[ChainState]) -> list[np.ndarray]:
    """Each chain's topics in the first one's order, by least summed squared Hellinger distance."""

    def roots(state: ChainState) -> np.ndarray:
        return np.sqrt(state.word_topic / np.maximum(state.topic_total, 1))

    first, *others = states
    return [np.arange(len(first.alpha))] + [
        linear_sum_assignment(roots(first).T @ roots(other), maximize=True)[1] for other in others
    ]


def _check_starts(
    starts: Sequence[tuple[np.ndarray, np.ndarray]], n_documents: int, n_words: int
) -> int:
    """The number of topics. The compiled sweeps check no bounds, so shapes are checked here."""
    if not len(starts):
        raise ValueError("Gibbs sampling needs at least one chain.")
    n_topics = np.shape(starts[0][0])[-1]
    shapes = [(n_documents, n_topics), (n_words, n_topics)]
    for start in starts:
        if not n_topics or [np.shape(weights) for weights in start] != shapes:
            raise ValueError(f"Each start must be two arrays of weights, with shapes {shapes}.")
        if not all((np.isfinite(weights) & (weights >= 0)).all() for weights in start):
            raise ValueError("The weights of a start must be finite and non-negative.")
    return n_topics


def _prior(name: str, value: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    prior = np.asarray(value, dtype=np.float64)
    if prior.shape not in ((), shape) or not ((prior >= 1e-30) & (prior <= 1e30)).all():
        raise ValueError(
            f"{name} must be a number or an array of shape {shape}, between 1e-30 and 1e30."
        )
    return prior


def _unroll_mentions(entities: VectorMentions, words: Tokens) -> tuple[VectorMentions, Tokens]:
    """The checked entities in float64, and their mentions."""
    counts, vectors = sparse.csr_array(entities.counts), np.asarray(entities.vectors, np.float64)
    has_words = np.diff(words.doc_start) > 0
    if entities.variant not in ("a", "b"):
        raise ValueError(f'variant must be "a" or "b", not {entities.variant!r}.')
    if counts.shape != (len(has_words), len(vectors)):
        raise ValueError(
            f"Mention counts must be {len(has_words)} documents × {len(vectors)} entities, "
            f"but have shape {counts.shape}."
        )
    if vectors.shape[1] < 2 or not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3):
        raise ValueError("Entity vectors must have unit length and at least two dimensions.")
    if entities.variant == "b":  # a mention needs a word to point at
        counts = sparse.diags_array(has_words.astype(np.float64)) @ counts
    checked = VectorMentions(
        counts, vectors, entities.variant, *(np.asarray(a, np.float64) for a in entities[3:])
    )
    return checked, unroll(counts)
