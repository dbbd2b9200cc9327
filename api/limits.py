"""Settings that make no sense, and fits that cannot fit in memory, are refused before any work."""

import numbers
from pathlib import Path
from typing import Any

import numpy as np
import psutil

MOST_TOPICS = 2_000  # the map of topics costs the square of their number
MOST_COMMUNITIES = 1_000
# Upper bounds on the tables with a row per document, word or entity that are alive at once.
_TABLES = {"svi": 40, "natural-svi": 22}
_TABLES_OTHERWISE = 14


def check_count(name: str, value: Any, largest: float = float("inf")) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if int(value) > largest:
        raise ValueError(f"{name} is {value:,}, but the limit is {largest:,}.")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | np.number)
        or not low <= value <= high
    ):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def check_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def available_bytes() -> int:
    """Free memory, or the container's limit if that is lower."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    available = psutil.virtual_memory().available
    return min(available, int(text)) if text.isdigit() else available


def check_memory(
    engine: str,
    n_topics: int,
    n_rows: int,
    n_entries: int,
    n_pairs: int = 0,
    extra: int = 0,
    streamed: bool = False,
) -> None:
    """`n_rows` counts documents, words and entities; `n_pairs` those of KGE-LDA(b)."""
    floats = _TABLES.get(engine, _TABLES_OTHERWISE) * n_rows * n_topics + 10 * n_entries + extra
    if engine == "svi":  # a minibatch's responsibilities are stored, and so are pairs' positions
        floats += n_entries * n_topics + 20 * n_pairs
    needed, available = 4 * (floats + n_pairs), available_bytes()
    if needed > available:
        advice = ", or variant 'a'" if n_pairs > floats else ""
        elsewhere = (
            "Smaller shards (--shard-size) need less."
            if streamed
            else "Or keep the documents on disk, with --shards FOLDER or Shards.read."
        )
        raise MemoryError(
            f"This fit needs about {needed / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is free. "
            f"Use fewer topics, documents or words (--max-words){advice}. {elsewhere}"
        )
