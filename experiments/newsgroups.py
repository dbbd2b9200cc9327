"""LDA and KGE-LDA on labelled text, with tomotopy in the same run."""

import tempfile
from typing import Any

from topyro import KGELDA, LDA, Aliases, Vectors
from topyro.experiments import peers
from topyro.experiments.datasets import dataset_dir, load
from topyro.experiments.measure import fit_and_score, print_means, quality, time_command, timed
from topyro.experiments.study_grid import shuffle
from topyro.inference.threads import n_threads

STUDY: dict[str, Any] = {"n_topics": 50, "alpha": 1.0, "beta": 0.01}


def wordnet() -> dict[str, Any]:
    """The KGE-LDA authors' TransE vectors of WN18, and an alias for each."""
    folder = dataset_dir("wn18")
    return {
        "entity_vectors": Vectors.read(folder / "transe-50.txt.gz"),
        "aliases": Aliases.read(folder / "aliases.tsv.gz"),
    }


def speed(seeds: int = 3) -> None:
    """20 Newsgroups at the study's settings: warm fits, the whole command, and tomotopy."""
    data, graph, rows = load("20ng"), wordnet(), []
    models = {
        "LDA": LDA(**STUDY),
        "KGE-LDA(a)": KGELDA(**STUDY, **graph),
        "KGE-LDA(b)": KGELDA(**STUDY, **graph, variant="b"),
    }
    for name, model in models.items():
        model.set_params(max_iter=2).fit(data.corpus).set_params(max_iter=None)  # compiles
        for seed in range(seeds):
            rows.append((name, fit_and_score(model.set_params(random_state=seed), data)))
    for seed in range(seeds):
        peer = peers.tomotopy_lda(data.corpus, **STUDY, seed=seed)
        seconds = timed(peers.train, peer, 200, n_threads())[1]
        scores = quality(data, *peers.tomotopy_tables(peer, data.corpus))
        rows.append(("tomotopy, 200 sweeps", {"seconds": seconds} | scores))

    newsgroups, wn18 = dataset_dir("20ng"), dataset_dir("wn18")
    command = [
        *("fit", newsgroups / "docs.jsonl.gz", "--vocabulary", newsgroups / "vocabulary.txt"),
        *("--entity-vectors", wn18 / "transe-50.txt.gz", "--aliases", wn18 / "aliases.tsv.gz"),
        *("--model", "kge-lda-a", "--topics", 50, "--alpha", 1, "--beta", 0.01),
    ]
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first run", "compiled code cached"):
            rows.append((f"`topyro fit`, KGE-LDA(a), {name}", time_command(*command, cache=cache)))
    print_means(rows)


def entities(seeds: int = 3, variants: str = "ab") -> None:
    """Default KGE-LDA against default LDA, with shuffled vectors as the control."""
    graph, rows = wordnet(), []
    vectors = graph["entity_vectors"]
    for name in ("20ng", "ohsumed"):
        for seed in range(seeds):
            control: dict[str, Any] = graph | {"entity_vectors": shuffle(vectors, seed)}
            models = {"LDA": LDA(), "KGE-LDA(a), shuffled": KGELDA(**control)}
            models |= {f"KGE-LDA({v})": KGELDA(variant=v, **graph) for v in variants}
            for title, model in models.items():
                model.set_params(n_topics=50, random_state=seed).fit(load(name).corpus)
                scores = quality(load(name), model.doc_topic_, model.topic_word_)
                rows.append((f"{name}, {title}", scores))
    print_means(rows)
