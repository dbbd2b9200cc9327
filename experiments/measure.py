"""Timing, scoring and printing, shared by the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from topyro.evaluation import coherence, network_scores, split_accuracy, top_words
from topyro.experiments.datasets import Dataset


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return job(*arguments), time.perf_counter() - began


def time_command(*arguments: Any, cache: str, out: str | None = None) -> dict[str, float]:
    """`topyro ARGUMENTS --out DIR` as a new process, with `cache` as its compilation cache."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "topyro", *map(str, arguments), "--out", out or scratch]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
        # A small process in between, since a child's peak memory starts from its parent's.
        runner = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
            "stdout=subprocess.DEVNULL); print(resource.getrusage(resource.RUSAGE_CHILDREN)[2])"
        )
        began = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", runner, *command], env=environment)
    return {"seconds": time.perf_counter() - began, "peak GB": in_gigabytes(int(peak))}


def in_gigabytes(ru_maxrss: int) -> float:
    return ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def quality(data: Dataset, doc_topic: np.ndarray, topic_word: np.ndarray) -> dict[str, float]:
    """The data set's classification protocol, and NPMI on its own documents."""
    npmi = coherence(top_words(topic_word, data.corpus.vocabulary), data.corpus).mean()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the protocols fix the SVM's settings
        if data.is_train is not None:
            return {"accuracy": split_accuracy(doc_topic, data.labels, data.is_train), "NPMI": npmi}
        return {
            "macro-F1": network_scores(doc_topic, data.labels).f1,
            "of square roots": network_scores(doc_topic, data.labels, sqrt=True).f1,
            "NPMI": npmi,
        }


def fit_and_score(model: Any, data: Dataset) -> dict[str, float]:
    seconds = timed(model.fit, data.corpus)[1]
    return {"seconds": seconds} | quality(data, model.doc_topic_, model.topic_word_)


def print_means(rows: Iterable[tuple[str, dict[str, float]]]) -> None:
    """A Markdown table of each run's mean ± standard deviation over its seeds."""
    names, figures = zip(*rows, strict=True)
    groups = pd.DataFrame(figures, index=names).groupby(level=0, sort=False)
    means, spreads = groups.mean(), groups.std()
    cells = {name: list(map(with_spread, means[name], spreads[name])) for name in means}
    print(markdown(pd.DataFrame(cells, means.index)), flush=True)


def markdown(cells: pd.DataFrame) -> str:
    """A table of text, with its index as the first column."""
    lines = [[cells.index.name or "", *cells.columns], *cells.fillna("").itertuples()]
    header, *body = ("| " + " | ".join(map(str, line)) + " |" for line in lines)
    return "\n".join([header, "|---" * len(lines[0]) + "|", *body])


def with_spread(mean: float, spread: float = np.nan, digits: int | None = None) -> str:
    if np.isnan(mean):
        return ""
    if digits is None:
        digits = 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 3
    return f"{mean:.{digits}f}" + ("" if np.isnan(spread) else f" ± {spread:.{digits}f}")
