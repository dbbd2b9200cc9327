"""All that surrounds a fit, against scikit-learn's `CountVectorizer` on the same text."""

import tempfile
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer

from topyro import KGELDA, CeTe, Corpus
from topyro.experiments.datasets import data_dir
from topyro.experiments.measure import print_means, timed
from topyro.experiments.newsgroups import wordnet


def pipeline() -> None:
    """Reading, tokenising, linking and writing the report."""
    rows, graph = [], wordnet()
    for name, model in [("20ng", KGELDA(50, **graph)), ("hep-th", CeTe(50))]:
        links = data_dir() / name / "links.tsv.gz"
        files = data_dir() / name / "docs.jsonl.gz", links if links.exists() else None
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
