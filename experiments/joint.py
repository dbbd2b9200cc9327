"""Joint on citation networks: against the other models, with parts taken away, and on links."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from topyro import CeTe, Corpus, Joint
from topyro.estimator import TopicModel
from topyro.experiments import network_grid
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.measure import timed
from topyro.experiments.network_grid import SQUARE_ROOTS, Method, chosen, dataset, ours, scores
from topyro.experiments.networks import SEEDS, Networks
from topyro.experiments.tables import show, summarise
from topyro.inference.diagnostics.held_out_links import auc, link_rates, non_links
from topyro.inference.joint import INTERESTS
from topyro.models.joint import LINK_WEIGHT
from topyro.state import as_rows
from topyro.suggestions import link_space

OTHERS = ("Joint", "LDA", "CeTe", "LSA", "LSA, two hops")  # cells of Table 2
NETWORKS = ("cora", "hep-large", "hep-small", "dblp")
HELD_OUT = 0.1


def rewired(share: float, **settings: float) -> Method:
    """Joint, with this share of the links replaced by pairs drawn at random."""

    def method(corpus: Corpus, n_topics: int, seed: int) -> TopicModel:
        rng = np.random.default_rng(seed)
        links = rng.permutation(np.asarray(corpus.links))
        n_random = round(share * len(links))
        links[:n_random] = rng.integers(len(corpus), size=(n_random, 2))
        return ours(Joint, True, **settings)(corpus.with_links(links), n_topics, seed)

    return method


def unsoftened(corpus: Corpus, n_topics: int, seed: int) -> TopicModel:
    """Joint without its last pass, so that `doc_topic_` is the guide's E[θ]."""
    model = ours(Joint)(corpus, n_topics, seed)
    interests = as_rows(model.params_[INTERESTS]).astype(np.float32)
    means = model._parts().mixture.doc_topic(model.params_, interests)
    fitted = replace(model._state.fitted, doc_topic=as_rows(means))
    model._fit_state = replace(model._state, fitted=fitted)
    return model


ABLATIONS: dict[str, Method] = {
    "text alone": ours(Joint, links=False),
    "random links": rewired(1.0),
    "random links, trusted": rewired(1.0, link_weight=LINK_WEIGHT),
    "half the links random": rewired(0.5),
    "no last pass": unsoftened,
    "no walk": ours(Joint, link_weight=0.0),
    "one community": ours(Joint, n_communities=1),
    "random start": ours(Joint, init="random"),
}
ON_EVERY_NETWORK = ("text alone", "random links", "no last pass")
ON_TITLES = ("no walk", "one community")


def ablated(method: str, network: str, seed: int, quick: bool) -> dict[str, float]:
    data, n_topics = dataset(network, quick)
    model = ABLATIONS[method](data.corpus, n_topics, seed)
    return scores(model.doc_topic_, data.labels) | {"NPMI": model.coherence_.mean()}


@grid_command(SEEDS)
def joint(run: Run, names: Networks = None) -> None:
    """Joint beside LDA, CeTe and LSA, and with its links removed or replaced by random ones."""
    names = list(chosen(run, names, NETWORKS))
    cells = [
        {"method": method, "network": network}
        for method, network in product(ABLATIONS, names)
        if method in ON_EVERY_NETWORK + ON_TITLES * (network == "dblp")
        or network in ("cora", "hep-small")
    ]
    found = pd.concat([network_grid.results(run, product(OTHERS, names)), run.grid(ablated, cells)])
    found[SQUARE_ROOTS] = found[SQUARE_ROOTS].fillna(found["F1"])  # LSA's rows are unit already
    for name, figure in [("joint-f1", SQUARE_ROOTS), ("joint-npmi", "NPMI")]:
        table = summarise(found.dropna(subset=figure), "method", "network", figure)
        show(run, name, f"Joint: {figure}", table, plot=False)


def held_out(network: str, seed: int, quick: bool) -> dict[str, float]:
    (data, n_topics), rng = dataset(network, quick), np.random.default_rng(seed)
    links = rng.permutation(np.asarray(data.corpus.links))
    hidden, shown = np.split(links, [round(HELD_OUT * len(links))])
    corpus, pairs = data.corpus.with_links(shown), (hidden, non_links(links, len(data.corpus), rng))
    space = link_space(ours(Joint)(corpus, n_topics, seed).doc_topic_)
    cete = ours(CeTe)(corpus, n_topics, seed)
    blocks = cete.doc_community_, cete.block_rates_, shown
    return {
        "Joint": auc(*(np.prod(space[ends], axis=1).sum(axis=1) for ends in pairs))[0],
        "CeTe": auc(*(link_rates(ends, *blocks) for ends in pairs))[0],
    }


@grid_command(SEEDS)
def joint_links(run: Run, names: Networks = None) -> None:
    """AUC on a tenth of the links, held out: the scores of `suggest_links`, and CeTe's rates."""
    cells = [{"network": name} for name in chosen(run, names, ["cora", "hep-small"])]
    found = run.grid(held_out, cells).melt("network", ["Joint", "CeTe"], "method", "AUC")
    table = summarise(found, "method", "network", "AUC")
    show(run, "joint-links", "AUC of held-out links", table, plot=False)


def warm_seconds(network: str, seed: int, quick: bool) -> dict[str, float]:
    data, n_topics = dataset(network, quick)
    fits = {model.__name__: ours(model) for model in (Joint, CeTe)}
    return {
        name: [timed(fit, data.corpus, n_topics, seed)[1] for _ in range(2)][1]
        for name, fit in fits.items()
    }


@grid_command(seeds=1)
def joint_speed(run: Run, names: Networks = None) -> None:
    """Seconds for a second fit in one process. Fits take turns, whatever --workers is."""
    run = run.alone()
    found = run.grid(warm_seconds, [{"network": name} for name in chosen(run, names, NETWORKS)])
    found = found.melt("network", ["Joint", "CeTe"], "method", "seconds")
    table = summarise(found, "method", "network", "seconds")
    show(run, "joint-speed", "Seconds, warm", table, digits=2, plot=False)
