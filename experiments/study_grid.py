"""The cells of the KGE-LDA study (Brambilla and Altinel), and the fit that fills one."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpyro.distributions import LogNormal

from topyro import KGELDA, LDA, Vectors
from topyro.evaluation import coherence, top_words
from topyro.experiments.datasets import Dataset
from topyro.experiments.grid import Job, Run, Settings
from topyro.experiments.measure import quality, timed
from topyro.experiments.study_inputs import (
    entity_vectors,
    extended_graph,
    linked_documents,
    vector_file,
)

Cell = tuple[str, int]  # a row's label, and K

METHODS = ("TransE", "TransH", "DistMult", "PTransE", "TransR", "HolE", "Analogy")
TOPICS = (20, 30, 40, 50)
QUICK_TOPICS = 20
OF_ONE_STATE = " of one state"


def _both_variants(label: str, method: str, **more: Any) -> dict[str, Settings]:
    vectors = {"method": method.lower(), "dim": 50, "extended": False}
    return {label.format(v): vectors | {"variant": v} | more for v in "ab"}


EMBEDDINGS = {k: row for m in METHODS for k, row in _both_variants(m + "({})", m).items()}
SHUFFLED = _both_variants("TransE({}), shuffled", "TransE", shuffled=True)
EXTENDED = _both_variants("TransE({}), extended", "TransE", extended=True)
WIDE = (
    _both_variants("TransE({}), d = 100", "TransE", dim=100)
    | _both_variants("Analogy({}), d = 100", "Analogy", dim=100)
    | _both_variants("TransE({}), extended, d = 100", "TransE", dim=100, extended=True)
)
_TRANSE = dict(EMBEDDINGS["TransE(a)"])
DEFAULTS: dict[str, Settings] = {
    "LDA, our defaults": {"study_priors": False},
    "TransE(a), our defaults": _TRANSE | {"study_priors": False},
}
RANDOM_STARTS: dict[str, Settings] = {
    "LDA, random start": {"init": "random"},
    "TransE(a), random start": _TRANSE | {"init": "random"},
}
GIBBS = "TransE(a), the study's Gibbs"
_SAMPLER = {"inference": "gibbs", "max_iter": 1000, "n_chains": 1, "init": "random"}
ROWS: dict[str, Settings] = {
    "LDA": {},
    **EMBEDDINGS,
    **SHUFFLED,
    **EXTENDED,
    **WIDE,
    **DEFAULTS,
    **RANDOM_STARTS,
    GIBBS: _TRANSE | _SAMPLER | {"published_kappa": True},
}

TABLES: dict[str, list[Cell]] = {
    "methods": [*product(["LDA", *EMBEDDINGS, *SHUFFLED, *DEFAULTS], TOPICS)],
    "extended": [*product(["TransE(a)", "TransE(b)", *EXTENDED], TOPICS)],
    "wide": [*product(["LDA", *WIDE, *DEFAULTS], (50, 100))],
    "start": [*product(["LDA", "TransE(a)", *RANDOM_STARTS], (20, 50))],
}


def estimator(
    K: int,
    seed: int,
    quick: bool,
    method: str | None = None,
    dim: int = 50,
    extended: bool = False,
    shuffled: bool = False,
    study_priors: bool = True,
    published_kappa: bool = False,
    **options: Any,
) -> LDA:
    """A cell's model. One seed gives every model the same start, so rows can be paired by seed."""
    options |= {"random_state": seed, "progress": False}
    if study_priors:
        options |= {"alpha": 50 / K, "beta": 0.01}
    if published_kappa:
        options["priors"] = {"kappa": LogNormal(0.01, 0.25)}
    if method is None:
        return LDA(K, **options)
    vectors = entity_vectors(method, dim, extended, quick)
    return KGELDA(K, entity_vectors=shuffle(vectors, seed) if shuffled else vectors, **options)


def shuffle(vectors: Vectors, seed: int) -> Vectors:
    """The control: the same vectors, dealt out to the entities at random."""
    return Vectors(vectors.labels, np.random.default_rng(seed).permutation(vectors.values))


def fit(quick: bool, **settings: Any) -> dict[str, float]:
    """One fit's accuracy, and its coherence with the fitted documents as the reference.

    Our Gibbs sampler averages the second half of its sweeps, where the code of KGE-LDA's authors
    reads one state. So a sampled fit also scores one state, drawn from it by two more sweeps.
    """
    data = linked_documents(quick)
    model = estimator(quick=quick, **settings).fit(data.corpus)
    figures = _scores(model, data)
    if model.inference == "gibbs":
        state = _scores(model.set_params(warm_start=True, max_iter=2).fit(data.corpus), data)
        figures |= {name + OF_ONE_STATE: value for name, value in state.items()}
    return figures


def _scores(model: LDA, data: Dataset) -> dict[str, float]:
    words = top_words(model.topic_word_, data.corpus.vocabulary)
    figures = quality(data, model.doc_topic_, model.topic_word_)
    figures["PMI"] = coherence(words, data.corpus, "pmi").mean()
    if isinstance(model, KGELDA):
        figures["kappa"] = float(np.median(model.kappa_))
    return figures


def time_fit(quick: bool, **settings: Any) -> dict[str, float]:
    model = estimator(quick=quick, **settings)
    return {"seconds": timed(model.fit, linked_documents(quick).corpus)[1]}


def embed(method: str, dim: int, extended: bool, quick: bool) -> dict[str, str]:
    return {"file": vector_file(method, dim, extended, quick).name}


def results(run: Run, job: Job, cells: Iterable[Cell]) -> pd.DataFrame:
    """A line of figures for each cell and seed. Shared inputs come first, so none is made twice.

    A quick run keeps one method, dimension and K, since compiling is most of its cost.
    """
    if run.quick:
        slow = {*EMBEDDINGS, *WIDE} - {"TransE(a)", "TransE(b)"}
        cells = [(row, K) for row, K in cells if K == QUICK_TOPICS and row not in slow]
    cells = list(dict.fromkeys(cells))
    settings = [{**ROWS[row], "K": K} for row, K in cells]
    keys = ("method", "dim", "extended")
    vectors = [{key: cell[key] for key in keys} for cell in settings if "method" in cell]
    if any(wanted["extended"] for wanted in vectors) and run.scheduler is None:
        extended_graph(run.quick)
    run.each(embed, vectors)
    return run.grid(job, settings).assign(model=[row for row, _ in cells] * run.seeds)
