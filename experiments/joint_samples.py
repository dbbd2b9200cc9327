"""Small corpora with outside knowledge: a graph, or word vectors, made from other documents."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from topyro import KGELDA, LDA, Corpus, Joint, Vectors, kg
from topyro.corpus.psdvec import psdvec
from topyro.experiments import study_inputs
from topyro.experiments.cache import cached_file
from topyro.experiments.datasets import Dataset, dataset_dir, load, use_wordnet
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.measure import quality
from topyro.experiments.study_grid import shuffle
from topyro.experiments.tables import show, summarise

N_TOPICS = 30
SIZE = 1_000
N_SAMPLES = 3  # a fourth was used to choose Joint's defaults
OUTSIDE = slice(4 * SIZE, 12 * SIZE)
EMBEDDING = {"method": "distmult", "dim": 50}
METHODS: dict[str, tuple[type, str | None]] = {
    "LDA": (LDA, None),
    "KGE-LDA(a)": (KGELDA, "entities"),
    "KGE-LDA(a), shuffled": (KGELDA, "shuffled"),
    "Joint, text alone": (Joint, None),
    "Joint": (Joint, "entities"),
    "Joint, shuffled": (Joint, "shuffled"),
    "Joint, word vectors": (Joint, "words"),
}


def _texts(name: str, places: slice) -> tuple[np.ndarray, list[str]]:
    texts: Any = load(name).corpus.texts
    rows = np.random.default_rng(0).permutation(len(texts))[places]
    return rows, [texts[row] for row in rows]


@cache
def _wn18() -> kg.Graph:
    use_wordnet()
    return kg.Graph.read(dataset_dir("wn18") / "train.tsv.gz")


@cache
def _sample(name: str, number: int) -> Dataset:
    """It has its own vocabulary, and keeps the data set's split."""
    (rows, texts), data = _texts(name, slice(number * SIZE, (number + 1) * SIZE)), load(name)
    corpus = kg.link_entities(Corpus.from_texts(texts), _wn18().entities, "wordnet")
    return Dataset(corpus, data.labels[rows], np.asarray(data.is_train)[rows])


def _vector_files(name: str) -> tuple[Path, Path]:
    """Vectors for entities and for words, from documents that are in no sample."""

    def of_entities(path: Path) -> None:
        parses = kg.parse_texts(_texts(name, OUTSIDE)[1], "en_core_web_sm", None, progress=True)
        graph = kg.extend(_wn18(), parses, "wordnet").graph
        kg.train(graph, **EMBEDDING, random_state=0).entity_vectors.write(path)  # type: ignore[arg-type]

    def of_words(path: Path) -> None:
        psdvec(Corpus.from_texts(_texts(name, OUTSIDE)[1])).write(path)

    return (
        cached_file("outside-entities", {"name": name} | EMBEDDING, ".txt", of_entities, False),
        cached_file("outside-words", {"name": name}, ".txt", of_words, False),
    )


@cache
def _inputs(name: str, number: int, quick: bool) -> tuple[Dataset, Vectors, Vectors]:
    if quick:  # the stand-in's words are their own entities
        vectors = study_inputs.entity_vectors("distmult", 8, False, quick)
        return study_inputs.linked_documents(quick), vectors, vectors
    data, (entities, words) = _sample(name, number), _vector_files(name)
    assert data.corpus.mentions is not None
    return data, Vectors.read(entities, only=data.corpus.mentions.entities), Vectors.read(words)


def prepare(name: str, quick: bool) -> dict[str, float]:
    return {"entities": len(_inputs(name, 0, quick)[1].labels)}


def fit(method: str, name: str, sample: int, seed: int, quick: bool) -> dict[str, float]:
    data, entities, words = _inputs(name, sample, quick)
    estimator, given = METHODS[method]
    settings = {
        None: {},
        "entities": {"entity_vectors": entities},
        "shuffled": {"entity_vectors": shuffle(entities, seed)},
        "words": {"word_vectors": words},
    }[given]
    model = estimator(4 if quick else N_TOPICS, random_state=seed, progress=False, **settings)
    model.fit(data.corpus)
    return quality(data, model.doc_topic_, model.topic_word_)


@grid_command(seeds=3)
def joint_samples(run: Run) -> None:
    """Three samples of 1,000 documents, with WN18 extended from documents outside them."""
    names, n_samples = (["stand-in"], 1) if run.quick else (["20ng", "ohsumed"], N_SAMPLES)
    run.each(prepare, [{"name": name} for name in names])  # or two workers would both parse
    cells = [
        {"method": method, "name": name, "sample": sample}
        for name in names
        for sample in range(n_samples)
        for method in METHODS
    ]
    # Every method meets the same samples, so a seed's mean over them is what varies.
    found = run.grid(fit, cells).groupby(["method", "name", "seed"], sort=False).mean()
    for figure in ("accuracy", "NPMI"):
        table = summarise(found.reset_index(), "method", "name", figure)
        show(run, f"joint-samples-{figure.lower()}", f"Samples: {figure}", table, plot=False)
