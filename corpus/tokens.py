"""From texts to a stream of integer tokens."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from topyro.corpus.stop_words import ENGLISH_STOP_WORDS

_PLAIN_FORMS = {"’": "'", "‐": "-", "–": "-", "\u00ad": ""}
_LATEX_ACCENT = re.compile(r"""\\["'`^~](?=[{a-z])""")
_LATEX_COMMAND = re.compile(r"\\[a-z]++(?!-[a-z])")  # "\sigma-model" is a word, "\frac" is not
_BRACED_LETTER = re.compile(r"\{([a-z])\}")
_POSSESSIVE = re.compile(r"'s\b(?<=\w's)")


@dataclass(frozen=True, eq=False, repr=False)
class TokenStream:
    """Every token of every document in order, stop words and rare words included.

    Document d is `[types[t] for t in tokens[offsets[d] : offsets[d + 1]]]`.
    """

    types: tuple[str, ...]
    tokens: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def document(self, row: int) -> list[str]:
        """The tokens of one document, as strings."""
        start, end = self.offsets[row : row + 2]
        return [self.types[token] for token in self.tokens[start:end].tolist()]

    def type_counts(self) -> sparse.csr_array:
        """Documents × types."""
        return count_matrix(self.tokens, self.offsets, len(self.types))

    def subset(self, rows: np.ndarray) -> "TokenStream":
        """The documents at `rows`, which may repeat."""
        lengths = np.diff(self.offsets)[rows]
        offsets = _offsets(lengths)
        positions = np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        positions += np.arange(len(positions), dtype=np.int32)
        return TokenStream(self.types, self.tokens[positions], offsets)


def count_matrix(columns: np.ndarray, offsets: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Count the entries of `columns` between consecutive `offsets`, leaving out negative ones."""
    kept = np.flatnonzero(columns >= 0)
    starts = np.searchsorted(kept, offsets).astype(np.int32)
    entries = (np.ones(len(kept), np.int32), columns[kept].astype(np.int32, copy=False), starts)
    # Transposing twice sorts each row in linear time.
    by_column = sparse.csr_array(entries, shape=(len(offsets) - 1, n_columns)).tocsc()
    by_column.sum_duplicates()
    return by_column.tocsr()


def fold(text: str) -> str:
    """The spelling under which words are compared: NFKC, lower case, plain hyphens and quotes."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", text).lower()
    for typographic, plain in _PLAIN_FORMS.items():
        text = text.replace(typographic, plain)
    return text


@dataclass(frozen=True)
class Tokenizer:
    """How text becomes tokens, and which tokens are stop words.

    The built-in rule lower-cases, keeps letters, digits and combining marks of any script, keeps
    "non-abelian", "ann@example.org" and "3.14" whole, and removes LaTeX commands and the
    possessive "'s". A `function` from a text to its tokens replaces that rule. A function cannot
    be saved, so `custom` records that there was one.

    >>> Tokenizer()("Poincar\\\\'e's $p$-branes, revisited")
    ['poincare', 'p-branes', 'revisited']
    """

    stop_words: frozenset[str] = field(default=ENGLISH_STOP_WORDS, repr=False)
    function: Callable[[str], Iterable[str]] | None = None
    custom: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "stop_words", frozenset(map(fold, self.stop_words)))
        object.__setattr__(self, "custom", self.custom or self.function is not None)

    def __call__(self, text: str) -> list[str]:
        return self.stream([text]).document(0)

    def stream(self, texts: Iterable[str]) -> TokenStream:
        """Tokenise many texts at once."""
        if self.function is not None:
            stream = numbered_stream(map(self._call_function, texts))
            if not all(isinstance(token, str) for token in stream.types):
                raise ValueError("The tokenizer function must return a list of strings.")
            return stream
        if self.custom:
            raise ValueError(
                "This model was fitted with a tokenizer function of your own, which a saved model "
                "cannot hold. Pass it Corpus.from_texts(texts, tokenizer=that_function, "
                "vocabulary=model.vocabulary_) in place of plain texts."
            )
        # Text repeats itself, so the costly rules run once per distinct run of non-space.
        chunks = _split_at_spaces(texts)
        words = _split_chunks(chunks.types).subset(chunks.tokens)
        return TokenStream(words.types, words.tokens, words.offsets[chunks.offsets])

    def _call_function(self, text: str) -> Iterable[str]:
        assert self.function is not None
        tokens = self.function(text)
        if tokens is None or isinstance(tokens, str):
            raise ValueError("The tokenizer function must return a list of strings.")
        return tokens

    def cuts_like(self, fitted: "Tokenizer") -> bool:
        """Whether this gives the tokens that `fitted` gave. If that has lost its function by being
        saved, any function of the user's is taken to be the one."""
        return self.custom == fitted.custom and fitted.function in (None, self.function)

    def is_stop_word(self, token: str) -> bool:
        """Whether `token` is on the stop list, or joins only such words, as "and/or" does."""
        return self.stop_words.issuperset(fold(token).split("/"))

    def is_wordlike(self, token: str) -> bool:
        """False for a number or a lone letter, unless the user's own function chose it."""
        if self.custom:
            return True
        if len(token) == 1:  # In scripts without case, such as Chinese, one sign is a word.
            return token.isalpha() and not token.islower()
        return any(map(str.isalpha, token))

    def to_json(self) -> dict[str, Any]:
        """The settings, as values that `json.dumps` takes."""
        return {"stop_words": sorted(self.stop_words), "custom": self.custom}

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> "Tokenizer":
        """The inverse of `to_json`, but for a user's function."""
        return cls(frozenset(settings["stop_words"]), custom=settings["custom"])


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(np.insert(lengths, 0, 0), dtype=np.int32)


def numbered_stream(documents: Iterable[Iterable[str]]) -> TokenStream:
    """Number the distinct strings in order of appearance."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    tokens, offsets = array("i"), [0]
    for document in documents:
        tokens.fromlist(list(map(numbers.__getitem__, document)))
        offsets.append(len(tokens))
    return TokenStream(tuple(numbers), np.asarray(tokens, np.int32), np.array(offsets, np.int32))


def _split_at_spaces(texts: Iterable[str]) -> TokenStream:
    """Cut at ASCII white space and number the pieces, in Arrow for twice the speed of a dict."""
    import pyarrow as pa
    from pyarrow import compute

    encoded = [text.encode(errors="replace") for text in texts]
    # `pa.array` would import pandas, which takes longer than tokenising most corpora.
    buffers = np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded)
    strings = pa.LargeStringArray.from_buffers(len(encoded), *map(pa.py_buffer, buffers))
    pieces = compute.ascii_split_whitespace(strings, memory_pool=pa.system_memory_pool())
    numbered = compute.dictionary_encode(pieces.values, memory_pool=pa.system_memory_pool())
    tokens, offsets = np.from_dlpack(numbered.indices), np.from_dlpack(pieces.offsets)
    return TokenStream(tuple(numbered.dictionary.to_pylist()), tokens, offsets)


def _split_chunks(chunks: tuple[str, ...]) -> TokenStream:
    """Apply the built-in rule to strings without line breaks, each as a document."""
    text = "\n".join(["", *map(fold, chunks), ""])
    text = _BRACED_LETTER.sub(r"\1", _LATEX_ACCENT.sub("", text.replace("$-", "-")))
    text = _POSSESSIVE.sub("", _LATEX_COMMAND.sub(" ", text))
    # One search of the joined text is far quicker than one per chunk. The line break between
    # chunks is the first match, so it is type 0.
    found = numbered_stream([_word_pattern(text).findall(text)])
    breaks = np.flatnonzero(found.tokens == 0)
    tokens = found.tokens[found.tokens > 0] - 1
    return TokenStream(found.types[1:], tokens, _offsets(np.diff(breaks) - 1))


def _word_pattern(text: str) -> re.Pattern[str]:
    """Match a word or a line break. `re` has no class of combining marks: list those in `text`."""
    signs = set("".join(re.findall(r"[^\w\x00-\x7f]+", text)))
    marks = "".join(sorted(sign for sign in signs if unicodedata.category(sign).startswith("M")))
    part = rf"[^\W_][\w{marks}]*(?<!_)"
    joiner = r"[-.'@&/\u200c\u200d]|://|(?<=\d)[,:](?=\d)"
    return re.compile(rf"\n|{part}(?:(?:{joiner}){part})*(?:\+\+|(?<=\b[cf])#)?")
