"""The options of `topyro fit` that move a corpus to disk, or a fit to a cluster."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from topyro.cli.options import Setup

_FIXED_IN_SHARDS = (
    *("text_column", "id_column", "separator", "links"),
    *("vocabulary", "stop_words", "min_df", "max_df", "max_words"),
)


def open_shards(docs: Path, options: Setup, folder: Path | None, size: int | None) -> Any:
    """The shards, if that is what `docs` holds."""
    from topyro.corpus import Shards
    from topyro.corpus.sharding import holds_shards

    if size is not None and folder is None:
        raise ValueError("--shard-size needs --shards FOLDER.")
    if not holds_shards(docs):
        return None
    given = [name for name in _FIXED_IN_SHARDS if getattr(options, name) != getattr(Setup, name)]
    if given or folder:
        flag = "--" + (given or ["shards"])[0].replace("_", "-")
        raise ValueError(f"{docs} holds shards that are read already, so {flag} cannot apply.")
    return Shards(docs)


def read_corpus(
    docs: Path, options: Setup, folder: Path | None, size: int | None, resumed: Any
) -> Any:
    """In memory or into `folder`, and in the vocabulary of a `resumed` model."""
    from topyro.corpus import Shards

    if folder is None:
        return resumed._fitted_corpus(options.corpus(docs)) if resumed else options.corpus(docs)
    if resumed:
        options = replace(options, vocabulary=resumed.vocabulary_)
    return options.corpus(docs, partial(Shards.read, folder=folder, shard_size=size, progress=True))


def connected(address: str | None) -> AbstractContextManager:
    """A client of the Dask scheduler at `address`, or None without one."""
    if address is None:
        return nullcontext()
    if not address.strip():
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    from topyro.corpus.extras import require

    return require("distributed", "dask", "--scheduler").Client(address, set_as_default=False)
