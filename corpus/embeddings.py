"""A vector for every word of a corpus: trained on it, read from a file, or from an encoder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.corpus import Corpus
from topyro.corpus.extras import require
from topyro.corpus.files import PathLike
from topyro.corpus.psdvec import psdvec
from topyro.corpus.vectors import Vectors

ENCODER_PREFIX = "encoder:"
# Names that cannot be mistaken for a file's. Any other encoder needs the prefix.
_KNOWN_ENCODER = re.compile(
    r"(sentence-transformers/[\w-]+|(all|paraphrase|multi-qa)-[\w-]+-v\d)", re.ASCII
)


def encode_words(words: Sequence[str], model_name: str) -> Vectors:
    """Embed each word by itself with a sentence-transformers model, given by name or folder."""
    encoders = require("sentence_transformers", "encoder", "A sentence encoder")
    try:
        model = encoders.SentenceTransformer(model_name)
    except OSError as error:
        raise ValueError(f"The sentence encoder {model_name!r} did not load: {error}") from None
    return Vectors(tuple(words), model.encode(list(words), batch_size=256, show_progress_bar=False))


def word_vectors(
    corpus: Corpus,
    source: Vectors | PathLike | None = None,
    dim: int = 100,
    random_state: int | None = 0,
) -> tuple[np.ndarray, dict[str, Any]]:
    """A float32 row for each word of the vocabulary, and notes on where the rows came from.

    `source` is None (PSDVec with `dim` dimensions), `Vectors`, a file of vectors, or a sentence
    encoder: "all-MiniLM-L6-v2" and its family, a model's folder, or "encoder:NAME" for any other.
    A word without a vector gets the mean vector of the documents that it occurs in.
    """
    words = corpus.vocabulary
    if source is None:
        vectors, origin = psdvec(corpus, dim, random_state=random_state), "psdvec"
    elif isinstance(source, Vectors):
        vectors, origin = source, "given"
    elif not isinstance(source, str | os.PathLike):
        raise ValueError(
            "Word vectors must be a path, an encoder's name or Vectors(words, values), not a "
            f"{type(source).__name__}."
        )
    elif encoder := _encoder_name(source):
        vectors, origin = encode_words(words, encoder), Path(encoder).name
    else:
        vectors, origin = Vectors.read(source, only=words), Path(source).name
    values, found = vectors.lookup(words, any_case=True)
    if not found.any():
        raise ValueError(
            f"None of the corpus's {len(words):,} words, such as {list(words[:5])}, has a word "
            f"vector ({origin}). Use vectors of the same language, or leave them out to train some."
        )
    missing = np.flatnonzero(~found)
    if len(missing):
        values[missing] = _from_context(corpus.counts, values, found)
    return values, {
        "word_vectors": origin,
        "words_without_vectors": len(missing),
        "words_without_vectors_examples": [words[column] for column in missing[:5]],
    }


def _encoder_name(source: PathLike) -> str | None:
    """The encoder that `source` names, or None for a file. A mistyped path never reaches a hub."""
    path = Path(source)
    if isinstance(source, str) and source.startswith(ENCODER_PREFIX):
        return source.removeprefix(ENCODER_PREFIX)
    if path.exists():
        return str(path) if (path / "config.json").exists() else None
    if _KNOWN_ENCODER.fullmatch(str(source)):
        return str(source)
    raise FileNotFoundError(
        f"The file of word vectors {source} does not exist. If you mean a sentence encoder, "
        f"write {ENCODER_PREFIX}{source}."
    )


def _from_context(counts: sparse.csr_array, values: np.ndarray, found: np.ndarray) -> np.ndarray:
    """For each word not `found`, the average over its documents of their mean word vector."""
    n_known = counts @ found.astype(np.float64)
    documents = (counts @ values) / np.maximum(n_known, 1)[:, None]
    occurrences = counts[:, np.flatnonzero(~found)].T
    # The overall mean counts as one more document, for words that never meet a known one.
    total = occurrences @ documents + values[found].mean(axis=0)
    return total / (occurrences @ (n_known > 0) + 1)[:, None]
