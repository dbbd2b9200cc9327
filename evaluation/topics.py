"""Reading a topics × words table: its top words, their diversity, and matching two tables."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from topyro.corpus.ranking import largest


def as_distributions(weights: ArrayLike, name: str) -> np.ndarray:
    """Scale each row to sum to 1, in float64, so that no score rewards unnormalised input."""
    table = np.asarray(weights, dtype=np.float64)
    if table.ndim != 2:
        raise ValueError(f"{name} must be a matrix, but has shape {table.shape}.")
    totals = table.sum(axis=1, keepdims=True)
    if not (np.isfinite(totals).all() and (totals > 0).all() and (table >= 0).all()):
        raise ValueError(f"Each row of {name} must be finite, non-negative and not all zero.")
    return table / totals


def top_words(
    topic_word: ArrayLike, vocabulary: Sequence[str] | np.ndarray, n: int = 10
) -> list[list[str]]:
    """Each topic's `n` most probable words, best first. Ties keep the vocabulary's order."""
    table = np.asarray(topic_word)
    if table.ndim != 2 or table.shape[1] != len(vocabulary):
        raise ValueError(
            f"topic_word must be topics × words, with a column for each of the {len(vocabulary)} "
            f"words of the vocabulary, but has shape {table.shape}."
        )
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}.")
    return [[str(vocabulary[word]) for word in largest(row, n)] for row in table.astype(float)]


def as_word_lists(word_lists: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each list without its repeats. A bare string is refused: it would be read as letters."""
    if any(isinstance(words, str) for words in word_lists):
        raise ValueError('Give a list of words for each topic, such as [["cat", "dog"]].')
    return [list(dict.fromkeys(map(str, words))) for words in word_lists]


def topic_diversity(word_lists: Sequence[Sequence[str]]) -> float:
    """Distinct words over listed words: 1 if no topics share a word, 1/K if all are the same."""
    listed = [word for words in as_word_lists(word_lists) for word in words]
    if not listed:
        raise ValueError("Topic diversity needs at least one word.")
    return len(set(listed)) / len(listed)


def match_topics(topic_word_a: ArrayLike, topic_word_b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Pair the topics of two fits so that the summed Hellinger distance is least.

    Returns `(permutation, distances)`: topic `permutation[k]` of b matches topic k of a, at
    distance `sqrt(1 - Σ_w sqrt(a_w b_w))`, between 0 and 1. b may have more topics than a.
    """
    from scipy.optimize import linear_sum_assignment

    a = as_distributions(topic_word_a, "topic_word_a")
    b = as_distributions(topic_word_b, "topic_word_b")
    if a.shape[1] != b.shape[1] or len(a) > len(b):
        raise ValueError(
            "Both tables need the same words, and the second at least as many topics as the "
            f"first, but their shapes are {a.shape} and {b.shape}."
        )
    distances = np.sqrt(np.maximum(1 - np.sqrt(a) @ np.sqrt(b).T, 0))
    topics, permutation = linear_sum_assignment(distances)
    return permutation, distances[topics, permutation]
