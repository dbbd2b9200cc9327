"""The engines against each other, and swapped priors and perplexity against tomotopy."""

from typing import Any

import numpy as np
from sklearn.base import clone

from topyro import LDA, CeTe, Prior
from topyro.evaluation import coherence, completion_perplexity, top_words
from topyro.experiments import peers
from topyro.experiments.datasets import load
from topyro.experiments.measure import fit_and_score, print_means, quality, timed
from topyro.inference.threads import n_threads
from topyro.models import LogisticNormal

N_TOPICS = 50
MODELS = {"20ng": LDA, "cora": CeTe, "hep-th": LDA}


def engines(names: list[str], svi: bool = True) -> None:
    """The ELBO that each variational engine reaches from one start, and how soon."""
    rows = []
    for name in names:
        corpus, model, target = load(name).corpus, MODELS[name](N_TOPICS), None
        for engine in ("cavi", "natural-svi", "svi")[: 2 + svi]:
            model.set_params(inference=engine)
            if engine != "svi":  # gradient SVI compiles for each fit, so its time includes that
                clone(model).set_params(max_iter=2).fit(corpus)
            seconds, history = timed(model.fit, corpus)[1], model.history_
            target = target or history.elbo[-1]
            reached = np.flatnonzero(np.array(history.elbo) >= target)
            figures = {
                "ELBO per token at the start": history.elbo[0] / corpus.counts.sum(),
                "at the end": history.elbo[-1] / corpus.counts.sum(),
                "% below CAVI": 100 * (history.elbo[-1] / target - 1),
                "seconds": seconds,
                "seconds from the start to CAVI's ELBO": history.seconds[reached[0]]
                if len(reached)
                else np.nan,
            }
            rows.append((f"{name}, {model.name}, {engine}", figures))
    print_means(rows)


def correlated(minutes: float = 2.0, sweeps_between_scores: int = 10) -> None:
    """Logistic-normal θ with learned correlations, against tomotopy's CTModel for `minutes`."""
    data = load("20ng")
    prior = Prior(LogisticNormal(np.zeros(N_TOPICS), 2.0, np.eye(N_TOPICS)), learn=True)
    rows = []
    for name, model in [
        ("LDA", LDA(N_TOPICS)),
        ("logistic-normal", LDA(N_TOPICS, priors={"doc_topic": prior})),
    ]:
        rows.append((f"{name}, compiling too", {"seconds": timed(model.fit, data.corpus)[1]}))
        rows.append((name, fit_and_score(model, data)))
    print_means(rows)
    peer = peers.add_documents(peers.tomotopy_module().CTModel(k=N_TOPICS, seed=0), data.corpus)
    seconds = 0.0
    while seconds < 60 * minutes:
        seconds += timed(peers.train, peer, sweeps_between_scores, n_threads())[1]
        accuracy, npmi = quality(data, *peers.tomotopy_tables(peer, data.corpus)).values()
        # Row by row, since CTModel can overflow and take the process with it.
        row = (
            f"| CTModel, {peer.global_step} sweeps | {seconds:.0f} | {accuracy:.3f} | {npmi:.3f} |"
        )
        print(row, flush=True)


def perplexity(names: list[str], seeds: int = 3, sweeps: int = 1000) -> None:
    """Default LDA against tomotopy with α learned. Each seed holds out its own tenth."""
    rows = []
    for name in names:
        corpus = load(name).corpus
        for seed in range(seeds):
            held_out = np.random.default_rng(seed).permutation(len(corpus)) < len(corpus) // 10
            train = corpus[~held_out]
            model = LDA(N_TOPICS, random_state=seed).fit(train)
            peer = peers.tomotopy_lda(train, N_TOPICS, None, 0.01, seed)
            peers.train(peer, sweeps, 1)
            fits: dict[str, Any] = {
                "LDA": (model.topic_word_, model.alpha_),
                f"tomotopy, {sweeps} sweeps": (peers.tomotopy_tables(peer, train)[1], peer.alpha),
            }
            for title, (topic_word, alpha) in fits.items():
                figures = {
                    "perplexity": completion_perplexity(topic_word, alpha, corpus.counts[held_out]),
                    "NPMI": coherence(top_words(topic_word, train.vocabulary), train).mean(),
                }
                rows.append((f"{name}, {title}", figures))
    print_means(rows)
