"""Files that are costly to make, kept under the settings that made them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from topyro.corpus.files import atomic_path
from topyro.experiments.datasets import cache_dir


def cache_path(name: str, settings: Mapping[str, Any], suffix: str, quick: bool) -> Path:
    """Where a file belongs. Quick runs have a folder of their own, which no full run reads."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:20]
    return cache_dir() / ("quick-runs" if quick else "runs") / name / f"{digest}{suffix}"


def store(path: Path, write: Callable[[Path], Any]) -> None:
    """Call `write` so that `path` is whole or absent, even after a kill."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        write(temporary)


def cached_file(
    name: str, settings: Mapping[str, Any], suffix: str, write: Callable[[Path], Any], quick: bool
) -> Path:
    """The file that `write(path)` makes from these settings, made only if the cache lacks it."""
    path = cache_path(name, settings, suffix, quick)
    if not path.exists():
        store(path, write)
    return path
