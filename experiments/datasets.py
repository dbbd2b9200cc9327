"""The real data sets: in the folder that TOPYRO_DATA names, or else fetched into a cache."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from topyro.corpus import Corpus
from topyro.corpus.extras import require
from topyro.experiments.download import download


@dataclass(frozen=True)
class Dataset:
    corpus: Corpus
    labels: np.ndarray  # None where a document has no label
    is_train: np.ndarray | None  # the published split, if there is one


def cache_dir() -> Path:
    """Where downloads and finished runs are kept: TOPYRO_CACHE, or the user's cache folder."""
    return Path(os.environ.get("TOPYRO_CACHE") or user_cache_path("topyro", appauthor=False))


def dataset_dir(name: str) -> Path:
    """The folder of the data set `name`. With TOPYRO_DATA set, nothing is ever downloaded."""
    if given := os.environ.get("TOPYRO_DATA"):
        folder = Path(given) / name
        if not folder.is_dir():
            raise FileNotFoundError(
                f"TOPYRO_DATA is {given}, which has no folder {name}. Add it as docs/data.md "
                "describes, or unset TOPYRO_DATA to download the data."
            )
        return folder
    folder = cache_dir() / "data" / name
    if not folder.is_dir():
        download(name, folder, cache_dir() / "downloads")
    return folder


def use_wordnet() -> None:
    """Make NLTK read the data sets' copy of WordNet."""
    nltk = require("nltk", "wordnet", "This experiment")
    nltk.data.path.insert(0, str(dataset_dir("nltk_data")))


@cache
def load(name: str) -> Dataset:
    """`NAME/docs.jsonl.gz`, with `links.tsv.gz` and `vocabulary.txt` where the set has them."""
    folder = dataset_dir(name)
    table = pd.read_json(folder / "docs.jsonl.gz", lines=True, dtype=False)
    links, vocabulary = folder / "links.tsv.gz", folder / "vocabulary.txt"
    corpus = Corpus.from_texts(
        table["text"],
        table["id"],
        links if links.exists() else None,
        vocabulary=vocabulary if vocabulary.exists() else None,
    )
    labels = np.array([None if pd.isna(label) else str(label) for label in table["label"]])
    is_train = (table["split"] == "train").to_numpy() if "split" in table else None
    return Dataset(corpus, labels, is_train)
