"""Writing a folder of shards.

`shards.json` names a subfolder that holds each shard's counts, ids, texts and links. It is
replaced last, so a folder always holds a whole corpus or none.
"""

import hashlib
import json
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.chunks import in_threads
from topyro.corpus.corpus import Corpus, word_notes
from topyro.corpus.counts import move_columns
from topyro.corpus.documents import Documents, checked_ids
from topyro.corpus.files import atomic_path
from topyro.corpus.links import adjacency_by_rows
from topyro.corpus.progress import progress_bar
from topyro.corpus.tokens import Tokenizer
from topyro.corpus.vocabulary import (
    choose_vocabulary,
    doc_frequencies,
    none_in_vocabulary,
    positions_in,
)

MANIFEST = "shards.json"
VERSION = 1
SHARD_SIZE = 20_000
SHARD_CHARACTERS = 2**24
MOST_THREADS = 8
_FILES = re.compile(r"shards-[0-9a-f]{16}")


def holds_shards(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and any(map(_is_files, folder.iterdir()))


def _is_files(path: Path) -> bool:
    return bool(_FILES.fullmatch(path.name))


def read_manifest(folder: Path) -> dict[str, Any]:
    if not holds_shards(folder):
        raise FileNotFoundError(
            f"{folder} holds no shards. Make them with Shards.read or --shards."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["version"] == VERSION and _FILES.fullmatch(manifest["files"]):
            return manifest
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError(f"The shards in {folder} are damaged or of another version. Read them again.")


def read_matrix(path: Path) -> sparse.csr_array:
    matrix = sparse.csr_array(sparse.load_npz(path))
    matrix.check_format(full_check=True)  # the kernels trust every index
    return matrix


@contextmanager
def writing(folder: Path, tokenizer: Tokenizer) -> Iterator["Writer"]:
    """If the block succeeds, what it added replaces any shards that `folder` held."""
    if folder.exists() and not (folder.is_dir() and holds_shards(folder)):
        visible = (path for path in folder.iterdir() if not path.name.startswith("."))
        if not folder.is_dir() or not all(map(_is_files, visible)):
            raise ValueError(f"The shards (--shards) need a new or empty folder, not {folder}.")
    writer = Writer(folder / f"shards-{secrets.token_hex(8)}", tokenizer)
    try:
        yield writer
        with atomic_path(folder / MANIFEST) as temporary:
            temporary.write_text(json.dumps(writer.manifest()))
    except BaseException:
        shutil.rmtree(writer.files, ignore_errors=True)
        raise
    for earlier in filter(_is_files, list(folder.iterdir())):
        if earlier != writer.files:
            shutil.rmtree(earlier)


class Writer:
    """Shards are added in order, and then the links."""

    def __init__(self, files: Path, tokenizer: Tokenizer) -> None:
        files.mkdir(parents=True)
        self.files, self.tokenizer = files, tokenizer
        self._ids: list[str] = []
        self._bounds = [0]
        self._sizes: Counter[str] = Counter()
        self._word_notes: Counter[str] = Counter()
        self._notes: dict[str, Any] = {}
        self._shared: dict[str, Any] = {}  # what must be the same in every shard
        self._hash = hashlib.sha256()

    @property
    def ids(self) -> tuple[str, ...]:
        return checked_ids(tuple(self._ids))

    def add_texts(
        self,
        documents: Iterable[Documents],
        shard_size: int | None,
        words: tuple[str, ...] | None,
        filters: dict[str, Any],
        progress: bool,
    ) -> None:
        """Count each shard in its own types, then in the vocabulary that all of them decide."""
        import pyarrow as pa

        def tokenised(numbered: tuple[int, Documents]) -> tuple[Documents, dict[str, int]]:
            number, (ids, texts) = numbered
            stream = self.tokenizer.stream(texts)
            counts = stream.type_counts()
            sparse.save_npz(self.files / f"{number}-counts.npz", counts, compressed=False)
            (self.files / f"{number}-types.json").write_text(json.dumps(stream.types))
            found = zip(stream.types, doc_frequencies(counts).tolist(), strict=True)
            return (ids, texts), dict(found)

        def counted(number: int) -> tuple[sparse.csr_array, int]:
            assert words is not None
            counts = read_matrix(self.files / f"{number}-counts.npz")
            types = json.loads((path := self.files / f"{number}-types.json").read_bytes())
            path.unlink()
            columns = positions_in(words, types, any_case=True)
            return move_columns(counts, columns, len(words)), int(counts.sum())

        if unknown := filters.keys() - {"min_df", "max_df", "max_words"}:
            raise TypeError(f"Shards.read has no option {unknown.pop()!r}.")
        # The user's own function may not be safe in threads.
        n_threads = 1 if self.tokenizer.custom else min(pa.cpu_count(), MOST_THREADS)
        frequencies: Counter[str] = Counter()
        with progress_bar("Reading shards", None, progress) as advance:
            shards = enumerate(even_shards(documents, shard_size))
            for (ids, texts), found in in_threads(tokenised, shards, n_threads):
                self._add_strings(ids, texts)
                frequencies.update(found if words is None else {})
                advance(f"{len(self._ids):,} documents")
        if words is None:
            seen = tuple(frequencies), np.fromiter(frequencies.values(), int), len(self._ids)
            limits = map(filters.get, ("min_df", "max_df", "max_words"))
            words, self._notes["words_removed"] = choose_vocabulary(*seen, self.tokenizer, *limits)
        self._shared = {"vocabulary": words, "texts": True, "entities": None}
        numbers = range(len(self._bounds) - 1)
        for number, (counts, n_tokens) in enumerate(in_threads(counted, numbers, n_threads)):
            self._add_counts(number, counts, n_tokens)
        if not self._sizes["tokens"]:
            raise none_in_vocabulary(words, self._word_notes["tokens_outside_vocabulary"])

    def add_corpus(self, corpus: Corpus) -> None:
        mentions, number = corpus.mentions, len(self._bounds) - 1
        shared = {
            "vocabulary": corpus.vocabulary,
            "texts": corpus.texts is not None,
            "entities": mentions and (mentions.entities, mentions.names),
        }
        if differing := [name for name, value in self._shared.items() if shared[name] != value]:
            advice = " Leave the mentions out, and give the estimator the aliases."
            raise ValueError(
                f"Shard {number} differs from the first in its {differing[0]}."
                + advice * (differing[0] == "entities")
            )
        self._shared = shared
        self._add_strings(corpus.ids, corpus.texts)
        outside = corpus.notes.get("tokens_outside_vocabulary", 0)
        self._add_counts(number, corpus.counts, int(corpus.counts.sum()) + outside)
        if mentions is not None:
            self._save(f"{number}-mentions.npz", mentions.counts)

    def add_links(self, links: Any, notes: dict[str, Any]) -> None:
        np.save(self.files / "links.npy", links)
        adjacency = adjacency_by_rows(links, len(self._ids))
        for number, (first, stop) in enumerate(pairwise(self._bounds)):
            self._save(f"{number}-links.npz", adjacency(first, stop))
        self._sizes["links"] = len(links)
        self._notes |= notes

    def manifest(self) -> dict[str, Any]:
        content = self._shared | {"tokenizer": self.tokenizer.to_json(), "bounds": self._bounds}
        self._hash.update(json.dumps([content, len(self.ids)]).encode())
        return content | {
            "version": VERSION,
            "files": self.files.name,
            "sizes": self._sizes,
            "notes": self._notes | self._word_notes,
            "digest": self._hash.hexdigest(),
        }

    def _add_strings(self, ids: Iterable[str], texts: Iterable[str] | None) -> None:
        for what, strings in {"ids": ids, "texts": texts}.items():
            if strings is not None:
                encoded = json.dumps(tuple(strings)).encode()
                (self.files / f"{len(self._bounds) - 1}-{what}.json").write_bytes(encoded)
                self._hash.update(encoded)
        self._ids += ids
        self._bounds.append(len(self._ids))

    def _add_counts(self, number: int, counts: sparse.csr_array, n_tokens: int) -> None:
        self._save(f"{number}-counts.npz", counts)
        self._sizes["tokens"] += int(counts.sum())
        self._word_notes.update(word_notes(counts, n_tokens))

    def _save(self, name: str, matrix: sparse.csr_array) -> None:
        sparse.save_npz(self.files / name, matrix, compressed=False)
        for array in (matrix.indptr, matrix.indices, matrix.data):
            self._hash.update(np.ascontiguousarray(array).data)


def even_shards(documents: Iterable[Documents], size: int | None = None) -> Iterator[Documents]:
    """All but the last have one size, since every shape is compiled anew. The first decides it."""
    if size is not None and not (isinstance(size, Integral) and size >= 1):
        raise ValueError(f"--shard-size must be a whole number of at least 1, not {size!r}.")
    pairs = chain.from_iterable(zip(*chunk, strict=True) for chunk in documents)
    shard, characters = [], 0
    for pair in islice(pairs, size or SHARD_SIZE):
        shard.append(pair)
        characters += len(pair[1])
        if size is None and characters >= SHARD_CHARACTERS:
            break
    size = len(shard)
    while shard:
        ids, texts = zip(*shard, strict=True)
        yield ids, texts
        shard = list(islice(pairs, size))
