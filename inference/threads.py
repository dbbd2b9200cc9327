"""Threads for the Numba kernels, which release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np


def n_threads() -> int:
    """All available cores, or NUMBA_NUM_THREADS."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def over_rows(task: Callable[[int, int], Any], work_before: np.ndarray, n_parts: int) -> list:
    """Call `task(first, stop)` on `n_parts` runs of rows that hold about equal work."""
    n_rows = len(work_before) - 1
    if n_parts == 1:
        return [task(0, n_rows)]
    cuts = np.searchsorted(work_before, np.arange(1, n_parts) * (int(work_before[-1]) // n_parts))
    bounds = [0, *cuts.tolist(), n_rows]
    with ThreadPoolExecutor(n_threads()) as pool:
        return list(pool.map(task, bounds[:-1], bounds[1:]))
