"""What surrounds a fit: getting the documents in, the report out, `transform`, commands."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from topyro import KGELDA, LDA, CeTe, Corpus, Joint
from topyro.experiments.datasets import dataset_dir, load
from topyro.experiments.measure import print_means, time_command, timed
from topyro.experiments.newsgroups import wordnet


def pipeline() -> None:
    """Reading, tokenising, linking and writing the report, against `CountVectorizer`."""
    rows, graph = [], wordnet()
    for name, model in [("20ng", KGELDA(50, **graph)), ("hep-th", CeTe(50))]:
        links = dataset_dir(name) / "links.tsv.gz"
        files = dataset_dir(name) / "docs.jsonl.gz", links if links.exists() else None
        corpus, reading = timed(Corpus.read, *files)
        linking = timed(corpus.with_mentions, graph["aliases"])[1]
        model.set_params(max_iter=3).fit(corpus)
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.html"
            writing = timed(model.write_report, report)[1]
            size = report.stat().st_size / 1e6
        figures = {
            "reading": reading,
            "linking": linking,
            "report": writing,
            "together": reading + linking + writing,
            "CountVectorizer": timed(CountVectorizer().fit_transform, corpus.texts)[1],
            "report MB": size,
        }
        rows.append((name, figures))
    print_means(rows)


def commands(name: str) -> None:
    """Seconds for each command as a new process on a network, with JAX's cache empty and full."""
    docs, links = (dataset_dir(name) / file for file in ("docs.jsonl.gz", "links.tsv.gz"))
    with tempfile.TemporaryDirectory() as folder:
        lines: dict[str, tuple] = {  # and where each writes
            "fit": (["fit", docs], None),
            "fit --links": (["fit", docs, "--links", links], folder),
            "transform": (["transform", folder, docs], f"{folder}/new.csv"),
            "diagnose": (["diagnose", folder, docs], None),
        }
        rows = []
        for number, (title, (line, out)) in enumerate(lines.items()):
            run = partial(time_command, *line, cache=f"{folder}/cache-{number}", out=out)
            rows.append((title, {state: run()["seconds"] for state in ("cold", "cached")}))
    print_means(rows)


def agreement() -> None:
    """How much of a fitted document's topic mass moves when it goes through `transform`."""
    rows = []
    for name, model in [
        ("20ng", LDA(50)),
        ("ohsumed", KGELDA(50, **wordnet())),
        ("ohsumed", KGELDA(50, **wordnet(), variant="b")),
        ("cora", CeTe(50)),
        ("hep-th", CeTe(50)),
        ("hep-large", LDA(200)),
        ("dblp", LDA(50)),
        ("dblp", CeTe(50)),
        ("dblp", Joint(50)),
    ]:
        corpus = load(name).corpus
        moved = np.abs(model.fit(corpus).transform(corpus) - model.doc_topic_).sum(axis=1) / 2
        afresh = model._fold_in(*model._new_documents(corpus.with_links(None), None)[:2])
        figures = {
            "mean": moved.mean(),
            "median": np.median(moved),
            "over half": np.mean(moved > 0.5),
            "as new, without links": np.abs(afresh - model.doc_topic_).sum(axis=1).mean() / 2,
        }
        rows.append((f"{name}, {model.name}", figures))
    print_means(rows)
