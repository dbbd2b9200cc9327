"""A Gibbs sweep of LDA against tomotopy's, on 20 Newsgroups, with one thread each."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from topyro.experiments import datasets, peers
from topyro.inference.gibbs_chain import ChainState, unroll

ALPHA, BETA = 1.0, 0.01
BLOCK = 10  # sweeps a turn, so that the cost of a call to tomotopy is spread over several


def _milliseconds_a_sweep(run_block: Callable[[], object]) -> float:
    began = time.perf_counter()
    run_block()
    return (time.perf_counter() - began) * 1000 / BLOCK


def _sweep_block(chain: ChainState) -> None:
    for _ in range(BLOCK):
        chain.sweep()


def main(topics: list[int] | None = None, sweeps: int = 50, seed: int = 0) -> None:
    """Time both samplers from a random start, in turns, for 20, 50 and 200 topics by default.

    Prints the median milliseconds a sweep, and the log joint per token that each chain has
    reached, which shows that a sweep of one is worth a sweep of the other.
    """
    corpus = datasets.load("20ng").corpus
    words = unroll(corpus.counts)
    n_documents, n_words = corpus.counts.shape
    print(f"{len(words.doc):,} tokens, {sweeps} sweeps")
    print(
        "| Topics | topyro, ms | tomotopy, ms | Ratio | topyro, log joint | tomotopy, log joint |"
    )
    print("|---" * 6 + "|")
    for n_topics in topics or [20, 50, 200]:
        start = np.ones((n_documents, n_topics)), np.ones((n_words, n_topics))
        alpha, beta = np.full(n_topics, ALPHA), np.full((1, n_topics), BETA)
        chain = ChainState(words, start, alpha, beta, None, np.random.default_rng(seed))
        peer = peers.tomotopy_lda(corpus, n_topics, ALPHA, BETA, seed)
        chain.sweep()  # the first sweep compiles ours, and initialises tomotopy's
        peer.train(1, workers=1)
        blocks = partial(_sweep_block, chain), partial(peer.train, BLOCK, workers=1)
        turns = [
            [_milliseconds_a_sweep(block) for block in blocks]
            for _ in range(max(sweeps // BLOCK, 1))
        ]
        ours, theirs = np.median(turns, axis=0)
        print(
            f"| {n_topics} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} "
            f"| {chain.log_joint() / len(words.doc):.3f} | {peer.ll_per_word:.3f} |"
        )
