"""The corpus: documents with their counts, links and entity mentions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.counts import as_counts, move_columns
from topyro.corpus.documents import as_ids, as_texts, read_documents
from topyro.corpus.links import LINK_NOTES, links_among, links_from_rows, read_links
from topyro.corpus.mentions import Aliases, Mentions, as_mentions, link_counts, link_stream
from topyro.corpus.tokens import Tokenizer, TokenStream, count_matrix
from topyro.corpus.vocabulary import (
    Words,
    check_distinct,
    choose_vocabulary,
    doc_frequencies,
    in_column_order,
    none_in_vocabulary,
    positions_in,
    read_stop_words,
    read_words,
    unseen_notes,
)


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents in their input order, counted in a fixed vocabulary.

    Build one with `read`, `from_texts` or `from_counts`, which check their input.

    Attributes:
        ids: A distinct string per document.
        texts: The raw texts, or None for a corpus from counts.
        vocabulary: The word of each column of `counts`.
        counts: Documents × words, canonical CSR with int32 indices and data.
        links: M × 2 int32 rows with i < j, sorted and distinct, or None.
        tokenizer: What cut the texts into tokens.
        mentions: The entities that each document mentions, or None.
        notes: Counts of what was left out or merged, as values that `json.dumps` takes.
        stream: All tokens in order, or None for a corpus from counts.
    """

    ids: Sequence[str]
    texts: Sequence[str] | None
    vocabulary: tuple[str, ...]
    counts: sparse.csr_array
    links: np.ndarray | None = None
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    mentions: Mentions | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    stream: TokenStream | None = None

    @classmethod
    def read(
        cls,
        source: Any,
        links: Any = None,
        *,
        text_column: str | None = None,
        id_column: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        vocabulary: Words | None = None,
        stop_words: Words | None = "english",
        min_df: float | None = None,
        max_df: float | None = None,
        max_words: int | None = None,
        tokenizer: Tokenizer | Callable[[str], Iterable[str]] | None = None,
    ) -> "Corpus":
        """Read a table, a DataFrame, a file of one document per line, or a folder of text files.

        Columns called `id` and `text` are found by themselves, and so is the separator.
        `encoding` (UTF-8 by default) applies to every file. See `from_texts` for the rest.
        """
        ids, texts = read_documents(
            source,
            text_column=text_column,
            id_column=id_column,
            encoding=encoding,
            separator=separator,
            for_links=links is not None and not sparse.issparse(links),
        )
        pairs, link_notes = (
            (None, {}) if links is None else read_links(links, ids, encoding=encoding)
        )
        corpus = cls.from_texts(
            texts,
            ids,
            vocabulary=None if vocabulary is None else read_words(vocabulary, encoding),
            min_df=min_df,
            max_df=max_df,
            max_words=max_words,
            tokenizer=as_tokenizer(tokenizer, stop_words, encoding),
        )
        return replace(corpus, links=pairs, notes=corpus.notes | link_notes)

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        ids: Iterable[Any] | None = None,
        links: Any = None,
        *,
        vocabulary: Words | None = None,
        stop_words: Words | None = "english",
        min_df: float | None = None,
        max_df: float | None = None,
        max_words: int | None = None,
        tokenizer: Tokenizer | Callable[[str], Iterable[str]] | None = None,
    ) -> "Corpus":
        """Tokenise and count strings.

        Args:
            texts: A string per document.
            ids: A distinct name per document; by default "0", "1", ...
            links: Anything that `read_links` takes.
            vocabulary: Words, or a file with one per line. It turns the four filters below off.
            stop_words: "english", None, words, or a file of words.
            min_df: Keep words in at least this many documents (or this share, for a float up
                to 1). The default rises from 1 to 5 with the size of the corpus.
            max_df: Keep words in at most this many. The default is 0.8, or 1.0 for little text.
            max_words: Keep this many words at most, those in most documents; by default 50,000.
            tokenizer: A function from a text to its tokens, or a `Tokenizer`, which brings its
                own stop words.
        """
        tokenizer = as_tokenizer(tokenizer, stop_words)
        corpus = uncounted(texts, ids, tokenizer)._with_links_by_id(links)
        assert corpus.stream is not None
        if vocabulary is None:
            found = corpus.stream.types, doc_frequencies(corpus.stream.type_counts()), len(corpus)
            words, removed = choose_vocabulary(*found, tokenizer, min_df, max_df, max_words)
            return replace(corpus, notes=corpus.notes | {"words_removed": removed})._counted(words)
        corpus = corpus._counted(read_words(vocabulary))
        if corpus.counts.nnz == 0:
            raise none_in_vocabulary(corpus.vocabulary, corpus.notes["tokens_outside_vocabulary"])
        return corpus

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        vocabulary: Iterable[str] | None = None,
        ids: Iterable[Any] | None = None,
        links: Any = None,
        mentions: Any = None,
    ) -> "Corpus":
        """Wrap a dense or sparse documents × words matrix of whole numbers. No word is removed.

        Without a `vocabulary` the columns are called "word_0", "word_1", ..., unless a DataFrame
        names them. `mentions` is a `Mentions`, or a pair of a documents × entities matrix and the
        entities' ids.
        """
        if hasattr(counts, "iloc") and counts.ndim == 2:
            if vocabulary is None and all(isinstance(name, str) for name in counts.columns):
                vocabulary = counts.columns
            ids = counts.index if ids is None and counts.index.is_unique else ids
        counts = as_counts(counts)
        n_docs, n_words = counts.shape
        words = _numbered_words(n_words) if vocabulary is None else in_column_order(vocabulary)
        if len(words) != n_words or n_words == 0:
            raise ValueError(
                f"The counts have {n_words:,} columns and the vocabulary has {len(words):,} "
                "words. They need a row per document, a column per word, and at least one word."
            )
        check_distinct(words, "words of the vocabulary")
        if mentions is not None:
            mentions = as_mentions(mentions, n_docs, int(counts.sum()))
        notes = word_notes(counts, counts.sum())
        corpus = cls(as_ids(ids, n_docs), None, words, counts, mentions=mentions, notes=notes)
        return corpus._with_links_by_id(links)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        sizes = {"documents": len(self), "words": len(self.vocabulary), "tokens": self.counts.sum()}
        if self.links is not None:
            sizes["links"] = len(self.links)
        if self.mentions is not None:
            sizes["mentions"] = self.mentions.counts.sum()
        return f"Corpus({', '.join(f'{n:,} {what}' for what, n in sizes.items())})"

    @property
    def shape(self) -> tuple[int, int]:
        """Documents × words. With indexing, this lets scikit-learn cut a corpus into folds."""
        return self.counts.shape

    def __getitem__(self, rows: Any) -> "Corpus":
        return self.subset(rows[0] if isinstance(rows, tuple) else rows)

    def with_links(self, links: Any) -> "Corpus":
        """The same documents with other links, or none. An integer array holds row numbers."""
        notes = {name: note for name, note in self.notes.items() if name not in LINK_NOTES}
        if isinstance(links, np.ndarray) and links.dtype.kind in "iu" and links.shape[1:] == (2,):
            pairs, link_notes = links_from_rows(links, len(self))
            return replace(self, links=pairs, notes=notes | link_notes)
        return replace(self, links=None, notes=notes)._with_links_by_id(links)

    def with_mentions(self, aliases: Aliases) -> "Corpus":
        """The same documents with the mentions that `aliases` finds, which may be none."""
        if self.stream is None:
            mentions = link_counts(self.counts, self.vocabulary, aliases, self.tokenizer)
        else:
            mentions = link_stream(self.stream, aliases, self.tokenizer)
        return replace(self, mentions=mentions)

    def subset(self, rows: Any) -> "Corpus":
        """The documents at `rows` (numbers, a mask or a slice), with the links among them.

        The vocabulary and the columns of the mentions stay as they are.
        """
        try:
            rows = np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows)]
        except IndexError as error:
            raise ValueError(f"These are not rows of {len(self):,} documents: {error}") from None
        if np.ndim(rows) != 1:
            raise ValueError("A subset needs a list of rows. Write [row] for one document.")
        ids = as_ids([self.ids[row] for row in rows], len(rows))
        texts = None if self.texts is None else tuple(self.texts[row] for row in rows)
        counts = self.counts[rows]
        stream = None if self.stream is None else self.stream.subset(rows)
        n_tokens = int(counts.sum()) if stream is None else len(stream.tokens)
        links, mentions = self.links, self.mentions
        if links is not None:
            links = links_among(links, rows, len(self))
        if mentions is not None:
            mentions = mentions.subset(rows, n_tokens)
        notes = word_notes(counts, n_tokens)
        return Corpus(
            ids, texts, self.vocabulary, counts, links, self.tokenizer, mentions, notes, stream
        )

    def aligned(self, vocabulary: Sequence[str], tokenizer: Tokenizer) -> "Corpus":
        """The same documents, counted in a fitted model's vocabulary.

        Unseen words are skipped and counted in `notes`, even if none is left. Where either side
        has no names for its words, columns are matched by position.
        """
        words = tuple(vocabulary)
        if self.texts is not None:
            if words == _numbered_words(len(words)):
                raise ValueError(
                    "This model was fitted on counts without a vocabulary, so it cannot read "
                    "text. Pass counts, or fit it on Corpus.from_counts(counts, vocabulary)."
                )
            stream, cut_alike = self.stream, self.tokenizer.cuts_like(tokenizer)
            if cut_alike:  # a saved model has lost its function, which linking needs
                tokenizer = replace(tokenizer, function=self.tokenizer.function)
            if stream is None or not cut_alike:
                stream = tokenizer.stream(self.texts)
            corpus = replace(self, tokenizer=tokenizer, stream=stream)._counted(words)
            frequencies = np.bincount(stream.tokens, minlength=len(stream.types))
            unseen = unseen_notes(stream.types, frequencies, words, tokenizer)
            return replace(corpus, notes=corpus.notes | unseen)
        own_words, counts = self.vocabulary, self.counts
        if any(names == _numbered_words(len(names)) for names in (words, own_words)):
            if len(words) != len(own_words):
                raise ValueError(
                    f"The counts have {len(own_words):,} columns, but the model has "
                    f"{len(words):,} words. Count the same words in the same order as for the fit."
                )
            own_words = words
        if own_words != words:
            counts = move_columns(counts, positions_in(words, own_words, True), len(words))
        unseen = unseen_notes(own_words, self.counts.sum(axis=0), words, tokenizer)
        notes = self.notes | word_notes(counts, self.counts.sum()) | unseen
        return replace(self, vocabulary=words, counts=counts, tokenizer=tokenizer, notes=notes)

    def word_columns(self, vocabulary: Sequence[str] | None = None) -> np.ndarray:
        """For each token of the stream, its column in the vocabulary, or -1."""
        assert self.stream is not None
        words = self.vocabulary if vocabulary is None else vocabulary
        columns = positions_in(words, self.stream.types, any_case=True)
        return columns[self.stream.tokens]

    def _counted(self, words: tuple[str, ...]) -> "Corpus":
        assert self.stream is not None
        counts = count_matrix(self.word_columns(words), self.stream.offsets, len(words))
        notes = self.notes | word_notes(counts, len(self.stream.tokens))
        return replace(self, vocabulary=words, counts=counts, notes=notes)

    def _with_links_by_id(self, links: Any) -> "Corpus":
        if links is None:
            return self
        pairs, notes = read_links(links, self.ids)
        return replace(self, links=pairs, notes=self.notes | notes)


def uncounted(texts: Iterable[str], ids: Iterable[Any] | None, tokenizer: Tokenizer) -> Corpus:
    """Tokenised documents that have no vocabulary yet."""
    texts = as_texts(texts)
    counts = sparse.csr_array((len(texts), 0), dtype=np.int32)
    ids = as_ids(ids, len(texts))
    return Corpus(ids, texts, (), counts, tokenizer=tokenizer, stream=tokenizer.stream(texts))


def as_tokenizer(given: Any, stop_words: Words | None, encoding: str | None = None) -> Tokenizer:
    if not isinstance(given, Tokenizer):
        return Tokenizer(read_stop_words(stop_words, encoding), given)
    if isinstance(stop_words, str) and stop_words == "english":
        return given
    return replace(given, stop_words=read_stop_words(stop_words, encoding))


def _numbered_words(n_words: int) -> tuple[str, ...]:
    return tuple(f"word_{column}" for column in range(n_words))


def word_notes(counts: sparse.csr_array, n_tokens: int) -> dict[str, Any]:
    return {
        "tokens_outside_vocabulary": int(n_tokens - counts.sum()),
        "documents_without_words": int(np.sum(np.diff(counts.indptr) == 0)),
    }
