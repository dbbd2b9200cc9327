"""The index behind the report's search box.

The texts of a large corpus do not fit in the page, but the list of documents that hold each word
takes about a byte an entry. It covers every word, whether or not the model's vocabulary has it.
"""

import re
import unicodedata
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

DOCUMENTS_PER_BLOCK = 1024
SEPARATORS = re.compile(r"[\W_]+")
ASCII_FOLDING = bytes(ord(chr(c).lower()) if chr(c).isalnum() else 32 for c in range(128)) * 2


def fold(text: str) -> bytes:
    """Lower-case runs of letters and digits between spaces. search.js folds queries likewise."""
    if text.isascii():  # the same result, many times faster
        return text.encode().translate(ASCII_FOLDING)
    return SEPARATORS.sub(" ", unicodedata.normalize("NFKC", text).lower()).encode()


def build_index(texts: Sequence[str], pool: Executor) -> dict[str, bytes]:
    """The words, joined by spaces, and for each word in turn the gaps between its documents.

    A word's first gap is its first document plus one, and a gap of 0 ends its list. High and low
    bytes are kept apart, since the high ones are mostly 0 and compress to little. Two bytes hold
    up to 65,535 documents.
    """
    import pyarrow as pa

    starts = range(0, len(texts), DOCUMENTS_PER_BLOCK)
    blocks = list(pool.map(lambda at: _postings(texts[at : at + DOCUMENTS_PER_BLOCK], at), starts))
    merged = pa.concat_arrays([words for words, _, _ in blocks]).dictionary_encode()
    n_words = len(merged.dictionary)
    word_numbers = np.split(
        _view(merged.indices), np.cumsum([len(b[0]) for b in blocks[:-1]], dtype=int)
    )
    stride = len(texts) + 1
    key_type = _key_type(n_words * stride)
    keys = [
        (numbers.astype(key_type) * stride + 1)[words] + documents
        for numbers, (_, words, documents) in zip(word_numbers, blocks, strict=True)
    ]
    ordered = np.concatenate([*keys, np.arange(1, n_words + 1, dtype=key_type) * stride])
    ordered.sort()
    documents = np.remainder(ordered, stride, out=ordered).astype(np.uint16)
    gaps = np.diff(documents, prepend=np.uint16(0)) * (documents > 0)
    return {
        "words": " ".join(merged.dictionary.to_pylist()).encode(),
        "high": (gaps >> 8).astype(np.uint8).tobytes(),
        "low": gaps.astype(np.uint8).tobytes(),
    }


def _postings(texts: Sequence[str], first: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """A block's distinct words, and its distinct pairs of word and document."""
    import pyarrow as pa
    import pyarrow.compute as pc

    folded = [fold(text).strip() for text in texts]
    offsets = np.cumsum([0, *map(len, folded)], dtype=np.int32)
    # Made from buffers because `pa.array` imports pandas.
    strings = pa.StringArray.from_buffers(
        len(folded), pa.py_buffer(offsets), pa.py_buffer(b"".join(folded))
    )
    tokens = pc.ascii_split_whitespace(strings)
    words = tokens.values.dictionary_encode()
    keys: np.ndarray = _view(words.indices).astype(
        _key_type(len(words.dictionary) * DOCUMENTS_PER_BLOCK)
    )
    keys *= DOCUMENTS_PER_BLOCK
    keys += np.arange(len(texts), dtype=np.uint16).repeat(np.diff(_view(tokens.offsets)))
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    documents = (keys % DOCUMENTS_PER_BLOCK + first).astype(np.uint16)
    return words.dictionary, keys // DOCUMENTS_PER_BLOCK, documents


def _key_type(largest: int) -> type:
    """Four-byte keys sort in half the time, and nearly always suffice."""
    return np.uint32 if largest < 2**32 else np.uint64


def _view(array: Any) -> np.ndarray:
    """Arrow's integers as NumPy's; `to_numpy` would import pandas."""
    return np.from_dlpack(array)
