"""The best few of many words, entities or documents."""

import numpy as np


def largest(scores: np.ndarray, n: int) -> np.ndarray:
    """Positions of the n largest scores, best first. Ties keep their order; -inf is left out."""
    if n < 1:
        raise ValueError(f"The length of a list must be at least 1, not {n}.")
    floor = np.partition(scores, -n)[-n] if n < len(scores) else -np.inf
    candidates = np.flatnonzero(scores >= floor if floor > -np.inf else scores > floor)
    return candidates[np.argsort(-scores[candidates], kind="stable")[:n]]
