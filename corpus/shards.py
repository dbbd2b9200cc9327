"""A corpus on disk, in shards that are loaded one at a time."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus import sharding
from topyro.corpus.corpus import Corpus, as_tokenizer
from topyro.corpus.documents import document_chunks
from topyro.corpus.files import PathLike
from topyro.corpus.links import links_among, read_links
from topyro.corpus.mentions import Mentions
from topyro.corpus.tokens import Tokenizer
from topyro.corpus.vocabulary import Words, read_words

WALK = 5  # documents that a sample takes from one neighbourhood


class Shards:
    """A `Corpus` that lives in a folder. `Shards(folder)` opens what `read` or `write` left there.

    Attributes:
        vocabulary, tokenizer, notes, ids, texts, links: as in `Corpus`, and read when first used.
        bounds: the first row of each shard, then the number of documents.
        digest: a hash of all the content.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        manifest = sharding.read_manifest(self.folder)
        self._files = self.folder / manifest["files"]
        self._has_texts, self._entities = manifest["texts"], manifest["entities"]
        self.vocabulary: tuple[str, ...] = tuple(manifest["vocabulary"])
        self.tokenizer = Tokenizer.from_json(manifest["tokenizer"])
        self.notes: dict[str, Any] = manifest["notes"]
        self.bounds: list[int] = manifest["bounds"]
        self.sizes: dict[str, int] = manifest["sizes"]
        self.digest: str = manifest["digest"]

    @classmethod
    def read(
        cls,
        source: Any,
        folder: PathLike,
        links: Any = None,
        *,
        shard_size: int | None = None,
        text_column: str | None = None,
        id_column: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        vocabulary: Words | None = None,
        stop_words: Words | None = "english",
        tokenizer: Tokenizer | Callable[[str], Iterable[str]] | None = None,
        progress: bool = False,
        **filters: Any,
    ) -> "Shards":
        """`Corpus.read` for a source of any size, into a `folder` that is new or holds shards.

        `shard_size` is the number of documents in a shard: by default 20,000, or fewer if they
        are long. `filters` are `min_df`, `max_df` and `max_words`.
        """
        if isinstance(source, str | Path) and Path(folder).resolve().is_relative_to(
            Path(source).resolve()
        ):
            raise ValueError(
                f"The shards (--shards) need a folder outside the documents, {source}."
            )
        if isinstance(links, str | Path) and not Path(links).exists():  # before hours of reading
            raise FileNotFoundError(f"{links} does not exist.")
        cutter = as_tokenizer(tokenizer, stop_words, encoding)
        words = None if vocabulary is None else read_words(vocabulary, encoding)
        for_links = links is not None and not sparse.issparse(links)
        options = text_column, id_column, encoding, separator
        documents = document_chunks(source, *options, for_links=for_links)
        with sharding.writing(Path(folder), cutter) as writer:
            writer.add_texts(documents, shard_size, words, filters, progress)
            if links is not None:
                writer.add_links(*read_links(links, writer.ids, encoding=encoding, whole=False))
        return cls(folder)._cut_by(cutter)

    @classmethod
    def write(cls, corpora: Iterable[Corpus], folder: PathLike, links: Any = None) -> "Shards":
        """Make a shard of each corpus. They need one vocabulary, and ids that are all distinct.

        `links` is as in `Corpus.with_links`, over all the documents.
        """
        if isinstance(corpora, Corpus):
            raise ValueError("Give a corpus for each shard, such as [corpus[:500], corpus[500:]].")
        corpora = iter(corpora)
        if (first := next(corpora, None)) is None:
            raise ValueError("There are no documents.")
        with sharding.writing(Path(folder), first.tokenizer) as writer:
            for corpus in chain([first], corpora):
                if corpus.links is not None and links is None:
                    raise ValueError("Links cross shards, so give them all together, as links=.")
                writer.add_corpus(corpus)
            if links is not None:
                whole = Corpus(writer.ids, None, (), first.counts).with_links(links)
                writer.add_links(whole.links, whole.notes)
        return cls(folder)._cut_by(first.tokenizer)

    def _cut_by(self, tokenizer: Tokenizer) -> "Shards":
        self.tokenizer = tokenizer  # with the user's function, which the folder cannot hold
        return self

    def __len__(self) -> int:
        return self.bounds[-1]

    def __repr__(self) -> str:
        sizes = {"documents": len(self), "words": len(self.vocabulary), **self.sizes}
        described = ", ".join(f"{n:,} {what}" for what, n in sizes.items())
        return f"Shards({described}, in {self.n_shards:,} shards)"

    @property
    def n_shards(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(chain.from_iterable(self._strings(n, "ids") for n in range(self.n_shards)))

    @cached_property
    def texts(self) -> Sequence[str] | None:
        return _Texts(self) if self._has_texts else None

    @cached_property
    def links(self) -> np.ndarray | None:
        if "links" not in self.sizes:
            return None
        return self._load("links.npy", lambda path: np.load(path, mmap_mode="r"))

    def counts(self, number: int) -> sparse.csr_array:
        """A shard's documents × words."""
        return self._matrix(number, "counts")

    def adjacency(self, number: int) -> sparse.csr_array:
        """A shard's documents × all documents: true where they are linked."""
        if "links" in self.sizes:
            return self._matrix(number, "links")
        return sparse.csr_array((self.bounds[number + 1] - self.bounds[number], len(self)))

    def shard(self, number: int, texts: bool = True) -> Corpus:
        """One shard, without links, and unless they are wanted without `texts`."""
        ids, counts = self._strings(number, "ids"), self.counts(number)
        own_texts = self._strings(number, "texts") if texts and self._has_texts else None
        mentions = None if self._entities is None else self._matrix(number, "mentions")
        return self._corpus(ids, own_texts, counts, mentions)

    def __iter__(self) -> Iterator[Corpus]:
        return map(self.shard, range(self.n_shards))

    def subset(self, rows: np.ndarray) -> Corpus:
        """The documents at `rows`, which must rise, in memory and with the links among them."""
        rows = np.asarray(rows)
        if not len(rows) or np.any(np.diff(rows, prepend=-1, append=len(self)) <= 0):
            raise ValueError(f"A subset of shards needs rising rows from 0 to {len(self) - 1:,}.")
        parts = [
            self.shard(number).subset(rows[at] - first) for number, first, at in self.locate(rows)
        ]
        corpus = self._corpus(
            tuple(name for part in parts for name in part.ids),
            tuple(text for part in parts for text in part.texts or ()) or None,
            sparse.vstack([part.counts for part in parts], "csr"),
            self._entities
            and sparse.vstack([p.mentions.counts for p in parts if p.mentions], "csr"),
        )
        links = None if self.links is None else links_among(self.links, rows, len(self))
        return replace(with_stream(corpus), links=links)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """`size` rising rows, or all. With links they lie along short random walks.

        Of a twentieth of the documents drawn one by one, each would keep a twentieth of its
        links. On a walk, each keeps at least the link that led to it.
        """
        if size >= len(self):
            return np.arange(len(self))
        shuffled = rng.choice(len(self), size, replace=False)
        visited = [shuffled[: size // WALK]]
        for _ in range(WALK - 1 if "links" in self.sizes else 0):
            visited.append(self._neighbours(visited[-1], rng))
        candidates = np.concatenate([*visited, shuffled])
        return np.sort(candidates[np.sort(np.unique(candidates, return_index=True)[1])[:size]])

    def _neighbours(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random neighbour of each of `rows` that has one."""
        found, rows = [rows[:0]], np.sort(rows)
        for number, first, at in self.locate(rows):
            own = self.adjacency(number)[rows[at] - first]
            linked = np.flatnonzero(np.diff(own.indptr))
            found.append(own.indices[rng.integers(own.indptr[linked], own.indptr[linked + 1])])
        return np.concatenate(found)

    def locate(self, rows: np.ndarray) -> Iterator[tuple[int, int, slice]]:
        """For each shard that holds any of these sorted rows: its number, first row and share."""
        for number, (start, stop) in enumerate(pairwise(np.searchsorted(rows, self.bounds))):
            if stop > start:
                yield number, self.bounds[number], slice(start, stop)

    def _corpus(self, ids: Any, texts: Any, counts: sparse.csr_array, mentions: Any) -> Corpus:
        if mentions is not None:
            entities, names = map(tuple, self._entities)
            mentions = Mentions(mentions, entities, names, int(mentions.sum()), int(counts.sum()))
        return Corpus(ids, texts, self.vocabulary, counts, None, self.tokenizer, mentions)

    def _strings(self, number: int, what: str) -> tuple[str, ...]:
        return self._load(
            f"{number}-{what}.json", lambda path: tuple(json.loads(path.read_bytes()))
        )

    def _matrix(self, number: int, what: str) -> sparse.csr_array:
        return self._load(f"{number}-{what}.npz", sharding.read_matrix)

    def _load(self, name: str, read: Callable[[Path], Any]) -> Any:
        try:
            return read(self._files / name)
        except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"The shards in {self.folder} are damaged, or were replaced or deleted after they "
                f"were opened ({error}). Read the documents again."
            ) from None


def with_stream(corpus: Corpus) -> Corpus:
    """A shard with its tokens in order, which aliases and word vectors need."""
    if corpus.texts is None:
        return corpus
    if corpus.tokenizer.custom and corpus.tokenizer.function is None:
        raise ValueError(
            "These shards were cut by a tokenizer function of your own, which a folder cannot "
            "hold. Give it again: shards.tokenizer = Tokenizer(stop_words, that_function)."
        )
    return replace(corpus, stream=corpus.tokenizer.stream(corpus.texts))


class _Texts(Sequence[str]):
    """All the texts, of which one shard's are in memory."""

    def __init__(self, shards: Shards) -> None:
        self._bounds = np.array(shards.bounds)
        self._shards = shards
        self._held: tuple[int, tuple[str, ...]] = -1, ()

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __getitem__(self, row: Any) -> Any:
        row = range(len(self))[row]
        if isinstance(row, range):
            return tuple(self[each] for each in row)
        number = int(self._bounds.searchsorted(row, "right")) - 1
        if (held := self._held)[0] != number:
            held = self._held = number, self._shards._strings(number, "texts")
        return held[1][row - self._bounds[number]]
