"""The methods and networks of CeTe's experiments, and the job that fills one cell."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from topyro import DCSBM, LDA, LFLDA, CeTe, Corpus, Joint, TopicVec, limits, scipy_docs
from topyro.estimator import TopicModel
from topyro.evaluation import network_scores
from topyro.experiments.datasets import Dataset, load
from topyro.experiments.grid import Run
from topyro.experiments.network_peers import doc2vec, rtm
from topyro.inference.clusters import cluster, latent_space
from topyro.refitting import continued

# From a corpus, K and a seed: a fitted estimator, or a row of features for each document.
Method = Callable[[Corpus, int, int], Any]

N_TOPICS = {"hep-small": 30, "hep-large": 200, "cora": 50, "dblp": 50, "scipy": 30}
STAND_IN_TOPICS = 6
SQUARE_ROOTS = "F1 of square roots"


def ours(estimator: type, links: bool = True, **settings: Any) -> Method:
    def method(corpus: Corpus, n_topics: int, seed: int) -> TopicModel:
        model = estimator(n_topics, random_state=seed, progress=False, **settings)
        return model.fit(corpus if links else corpus.with_links(None))

    return method


def lsa(corpus: Corpus, dim: int, seed: int) -> np.ndarray:
    """Averaged over two hops, if the corpus has links."""
    return latent_space(corpus.counts, dim, np.random.default_rng(seed), corpus.links, most=dim)


def k_means(corpus: Corpus, n_clusters: int, seed: int) -> np.ndarray:
    """Clusters like those that seed CeTe, one-hot, with no model after them."""
    rng = np.random.default_rng(seed)
    space = latent_space(corpus.counts, n_clusters, rng, corpus.links)
    return np.eye(n_clusters)[cluster(space, n_clusters, rng)]


def links_in_the_start(corpus: Corpus, n_topics: int, seed: int) -> TopicModel:
    start = ours(CeTe, max_iter=1)(corpus, n_topics, seed)
    return continued(start, corpus.with_links(np.zeros((0, 2), int)), max_iter=None)


def links_after_the_start(corpus: Corpus, n_topics: int, seed: int) -> TopicModel:
    start = ours(CeTe, links=False, max_iter=1)(corpus, n_topics, seed)
    return continued(start, corpus, max_iter=None)


METHODS: dict[str, Method] = {
    "LDA": ours(LDA),
    "Gibbs LDA": ours(LDA, inference="gibbs", n_chains=1),
    "Doc2Vec": doc2vec,
    "LF-LDA": ours(LFLDA),
    "RTM": rtm,
    "DCSBM": ours(DCSBM),
    "TopicVec": ours(TopicVec),
    "CeTe": ours(CeTe),
    "Joint": ours(Joint),
    "LSA": lambda corpus, dim, seed: lsa(corpus.with_links(None), dim, seed),
    "LSA, two hops": lsa,
}
ABLATIONS: dict[str, Method] = {
    "CeTe": METHODS["CeTe"],
    "k-means alone": k_means,
    "the start alone": ours(CeTe, max_iter=1),  # the first iteration only scores the start
    "random start": ours(CeTe, init="random"),
    "TopicVec, random start": ours(TopicVec, init="random"),
    "no links": ours(CeTe, links=False),
    "links in the start only": links_in_the_start,
    "links after the start only": links_after_the_start,
    "the paper's schedule": ours(CeTe, embedding_step="schedule"),
    "Bernoulli links": ours(CeTe, link_model="bernoulli"),
    "all as in the paper": ours(
        CeTe, init="random", embedding_step="schedule", link_model="bernoulli", alpha=1.0
    ),
    **{f"Q = {size}": ours(CeTe, n_communities=size) for size in (5, 10, 20, 50, 100, 200)},
}


def dataset(network: str, quick: bool) -> tuple[Dataset, int]:
    """A network and its K. "scipy" is for choosing settings, and a part of it for quick runs."""
    limits.check_choice("A network", network, *N_TOPICS)
    if quick:
        return _docstrings("linalg", "signal", "special"), STAND_IN_TOPICS
    return _docstrings() if network == "scipy" else load(network), N_TOPICS[network]


@cache
def _docstrings(*subpackages: str) -> Dataset:
    docs = scipy_docs()
    labels = np.array(docs.labels, dtype=object)
    rows = np.isin(labels, subpackages or labels)
    return Dataset(docs.corpus.subset(rows), labels[rows], None)


def scores(features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The network protocol. Only proportions have square roots."""
    with threadpool_limits(1):
        plain = network_scores(features, labels, newton=True)
        figures = {"precision": plain.precision, "recall": plain.recall, "F1": plain.f1}
        if features.min() >= 0:
            figures[SQUARE_ROOTS] = network_scores(features, labels, sqrt=True, newton=True).f1
    return figures


def fit(method: str, network: str, seed: int, quick: bool) -> dict[str, float]:
    data, n_topics = dataset(network, quick)
    began = time.process_time()
    result = (METHODS | ABLATIONS)[method](data.corpus, n_topics, seed)
    figures = {"CPU seconds": time.process_time() - began}
    if not isinstance(result, TopicModel):
        return figures | scores(result, data.labels)
    return figures | scores(result.doc_topic_, data.labels) | {"NPMI": result.coherence_.mean()}


def results(run: Run, cells: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """A line of figures for each method, network and seed."""
    return run.grid(fit, [{"method": method, "network": network} for method, network in cells])


def chosen(run: Run, networks: Sequence[str] | None, default: Sequence[str]) -> Sequence[str]:
    """The networks to run. A quick run has one stand-in for all of them."""
    for network in networks or ():
        limits.check_choice("A network", network, *N_TOPICS)
    return ["scipy"] if run.quick else list(dict.fromkeys(networks or default))
