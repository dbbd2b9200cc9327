"""Choosing a vocabulary from a token stream, and finding words in a given one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from topyro.corpus import files
from topyro.corpus.stop_words import ENGLISH_STOP_WORDS
from topyro.corpus.tokens import Tokenizer, fold

Words = files.PathLike | Iterable[str]

DEFAULT_MAX_WORDS = 50_000


def read_words(source: Words, encoding: str | None = None) -> tuple[str, ...]:
    """The distinct words, in order, of a collection or of a file with one word per line."""
    if isinstance(source, str | PathLike):
        lines = map(str.strip, files.read_text(source, encoding).split("\n"))
        return tuple(dict.fromkeys(filter(None, lines)))
    return tuple(dict.fromkeys(in_column_order(source)))


def in_column_order(words: Iterable[str]) -> tuple[str, ...]:
    """Words as a tuple: a set sorted, and scikit-learn's `{word: column}` by column."""
    if isinstance(words, dict):
        by_column = all(isinstance(column, Integral) for column in words.values())
        by_key = not by_column and all(isinstance(column, Integral) for column in words)
        if by_column:
            words = sorted(words, key=words.__getitem__)
        elif by_key:  # gensim's {column: word}
            words = [words[column] for column in sorted(words)]
    elif isinstance(words, set | frozenset):
        words = sorted(words)
    return tuple(map(str, words))


def read_stop_words(source: Words | None, encoding: str | None = None) -> frozenset[str]:
    """Resolve "english", "none" or None, a file with words between spaces or commas, or a list."""
    if source is None:
        return frozenset()
    if not isinstance(source, str | PathLike):
        return frozenset(source)
    named = {"english": ENGLISH_STOP_WORDS, "none": frozenset[str]()}
    if str(source).lower() in named:
        return named[str(source).lower()]
    return frozenset(files.read_text(source, encoding).replace(",", " ").replace(";", " ").split())


def positions_in(known: Sequence[str], wanted: Sequence[str], any_case: bool = False) -> np.ndarray:
    """Where each of `wanted` first stands in `known`, or -1. An exact match beats a folded one."""
    backwards = range(len(known) - 1, -1, -1)
    index = dict(zip(map(fold, reversed(known)), backwards, strict=True)) if any_case else {}
    index.update(zip(reversed(known), backwards, strict=True))
    return np.fromiter(map(index.get, wanted, repeat(-1)), np.int32, len(wanted))


def unseen_notes(
    types: Sequence[str], frequencies: np.ndarray, vocabulary: Sequence[str], tokenizer: Tokenizer
) -> dict[str, Any]:
    """Count the words that occur but are not in `vocabulary`, stop words and numbers aside."""
    outside = np.flatnonzero((frequencies > 0) & (positions_in(vocabulary, types, True) < 0))
    unseen = [
        t
        for t in outside[np.argsort(-frequencies[outside], kind="stable")].tolist()
        if tokenizer.is_wordlike(types[t]) and not tokenizer.is_stop_word(types[t])
    ]
    return {
        "unseen_words": len(unseen),
        "unseen_tokens": int(frequencies[unseen].sum()),
        "unseen_word_examples": [types[t] for t in unseen[:5]],
    }


def check_distinct(names: Sequence[str], what: str) -> None:
    """Refuse repeated names, and show them."""
    if len(set(names)) < len(names):
        repeated = [f"{name!r} ({n} times)" for name, n in Counter(names).items() if n > 1]
        more = f" and {len(repeated) - 5:,} more" if len(repeated) > 5 else ""
        raise ValueError(
            f"The {what} must be distinct, but these are repeated: {', '.join(repeated[:5])}{more}."
        )


def doc_frequencies(counts: Any) -> np.ndarray:
    """The number of documents that hold each column's word."""
    return np.bincount(counts.indices, minlength=counts.shape[1])


def none_in_vocabulary(words: Sequence[str], n_tokens: int) -> ValueError:
    return ValueError(
        f"No word survives: none of the {len(words):,} words of --vocabulary "
        f"(such as {list(words[:3])}) is among the documents' "
        f"{n_tokens:,} tokens. Give one word per line."
    )


def choose_vocabulary(
    types: tuple[str, ...],
    doc_frequency: np.ndarray,
    n_docs: int,
    tokenizer: Tokenizer,
    min_df: float | None,
    max_df: float | None,
    max_words: int | None,
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The sorted words that pass every filter, and how many distinct words each filter removed."""
    if max_words is not None and not (isinstance(max_words, Integral) and max_words >= 1):
        raise ValueError(f"--max-words must be a whole number of at least 1, not {max_words!r}.")
    kept, removed = np.arange(len(types)), {}

    def keep(name: str, passes: np.ndarray) -> np.ndarray:
        removed[name] = len(kept) - int(passes.sum())
        return kept[passes]

    kept = keep("numbers_and_letters", np.fromiter(map(tokenizer.is_wordlike, types), bool))
    kept = keep("stop_words", ~np.array([tokenizer.is_stop_word(types[t]) for t in kept], bool))
    low = _default_min_df(n_docs) if min_df is None else _in_documents(min_df, n_docs, "--min-df")
    kept = keep("min_df", doc_frequency[kept] >= low)
    if max_df is None:
        max_df = _default_max_df(n_docs, len(kept))
    high = _in_documents(max_df, n_docs, "--max-df")
    kept = keep("max_df", doc_frequency[kept] <= high)
    kept = np.array(sorted(kept, key=types.__getitem__), int)  # Ties are cut alphabetically.
    rank = np.argsort(np.argsort(-doc_frequency[kept], kind="stable"))
    kept = keep("max_words", rank < (max_words or DEFAULT_MAX_WORDS))
    if len(kept) == 0:
        raise ValueError(
            f"No word survives. The {n_docs:,} documents hold {len(types):,} distinct words, "
            f"of which {removed['numbers_and_letters']:,} are numbers or single letters, "
            f"{removed['stop_words']:,} are stop words (--stop-words), "
            f"{removed['min_df']:,} occur in fewer than {low:g} documents (--min-df) and "
            f"{removed['max_df']:,} occur in more than {high:g} (--max-df). "
            "Loosen the filter at fault, or check --text-column."
        )
    return tuple(types[t] for t in kept), removed


def _default_min_df(n_docs: int) -> int:
    """A word needs several documents to tie them together, but a tiny corpus has few to spare."""
    return 1 if n_docs < 50 else 2 if n_docs < 1000 else 3 if n_docs < 10_000 else 5


def _default_max_df(n_docs: int, n_words: int) -> float:
    """Drop boilerplate, except where so little text makes even topical words look like it."""
    return 0.8 if n_docs >= 100 and n_words >= 500 else 1.0


def _in_documents(limit: float, n_docs: int, flag: str) -> float:
    """A limit as a number of documents: as in scikit-learn, a float up to 1 is a share."""
    if not isinstance(limit, Real) or not limit >= 0 or (limit > 1 and limit % 1):
        raise ValueError(
            f"{flag} must be a number of documents or a share between 0 and 1, not {limit!r}."
        )
    return limit if isinstance(limit, Integral) or limit > 1 else round(limit * n_docs, 6)
