"""Shards hold what `Corpus.read` gives for the same files."""

import gzip
import json
import os
import threading
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from topyro.corpus import Corpus, Shards, chunks, files, read_documents
from topyro.corpus.documents import document_chunks

WORDS = "river bank loan money water boat rate fish the of 42 Poincaré".split()
RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(WORDS, RNG.integers(1, 9))) for _ in range(150)]
TEXTS[100] = ""
TABLE = pd.DataFrame({"id": [f"{n:03}" for n in range(len(TEXTS))], "text": TEXTS})


@pytest.fixture(autouse=True, scope="module")
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_CHARACTERS", 100)
        patch.setattr(chunks, "FEWEST_ROWS", 70)
        patch.setattr(chunks, "_PARQUET_ROWS", 70)
        yield


def assert_same(shards, corpus):
    whole = shards.subset(np.arange(len(shards)))
    assert (shards.ids, tuple(shards.texts), shards.vocabulary) == (
        corpus.ids,
        corpus.texts,
        corpus.vocabulary,
    )
    assert (whole.counts != corpus.counts).nnz == 0 and shards.notes == corpus.notes
    np.testing.assert_array_equal(shards.links, corpus.links)


def folder_of_texts(path):
    path.mkdir()
    for name, text in TABLE.to_numpy():
        (path / f"{name}.txt").write_text(text, "utf-8")


QUOTED = TABLE.assign(text=TABLE.text.str.replace("fish ", 'fish,\n"big" '))
PRETTY = "\n".join(json.dumps(row, indent=1) for row in TABLE.to_dict("records"))
WRITERS = {
    "quoted.csv": lambda path: QUOTED.to_csv(path, index=False),
    "titled.csv.gz": lambda path: path.write_bytes(
        gzip.compress(("\ufeffPapers\r\n\r\n" + TABLE.to_csv(sep=";", index=False)).encode())
    ),
    "joined.tsv": lambda path: path.write_text(
        "".join(part.to_csv(sep="\t", index=False) for part in (QUOTED[:90], QUOTED[90:])), "utf-8"
    ),
    "late-stray-quote.tsv": lambda path: path.write_text(
        'id\ttext\na\t"boat"\n' + TABLE.to_csv(sep="\t", index=False) + 'z\t"river" bank\n', "utf-8"
    ),
    "no-ids.csv": lambda path: TABLE[["text"]].to_csv(path, index=False),
    "lines.txt": lambda path: path.write_text("\n".join(TEXTS) + " \n\n\n", "utf-8"),
    "rows.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "spread.jsonl": lambda path: path.write_text(PRETTY),
    "rows.parquet": TABLE.to_parquet,
    "array.json": lambda path: TABLE.to_json(path, orient="records"),
    "folder": folder_of_texts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_corpus_that_is_read_whole(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    assert name == "array.json" or len(list(document_chunks(path))) > 1
    Shards.read(path, tmp_path / "shards", shard_size=40, max_words=7)
    assert_same(Shards(tmp_path / "shards"), Corpus.read(path, max_words=7))


@given(st.text('ab ,\t"\n\r', max_size=40), st.sampled_from([",", "\t"]))
def test_any_rows_are_read_or_refused_alike(tmp_path_factory, rows, mark):
    def outcome(read):
        try:
            return tuple(read())
        except ValueError as error:
            return str(error)

    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes((f"year{mark}text\n" + f"1{mark}a\n" * 66 + rows).encode())
    streamed = outcome(lambda: [text for _, texts in document_chunks(path) for text in texts])
    assert streamed == outcome(lambda: read_documents(path)[1])


def test_links_cross_shards_and_no_input_is_too_large(tmp_path, monkeypatch):
    TABLE.to_csv(docs := tmp_path / "docs.csv", index=False)
    pairs = RNG.integers(155, size=(400, 2))  # without their zeros, and some unknown
    (links := tmp_path / "links.txt").write_text(
        "# cited\npaper reference\n" + "".join(f"{i} {j}\n" for i, j in pairs)
    )
    with pytest.warns(UserWarning, match="left out"):
        corpus = Corpus.read(docs, links, vocabulary=["Boat", "loan"])
        monkeypatch.setattr(files, "MAX_INPUT_BYTES", 1000)
        shards = Shards.read(
            docs, tmp_path / "s", links, vocabulary=["Boat", "loan"], shard_size=40
        )
    assert_same(shards, corpus)
    adjacency = sparse.vstack([shards.adjacency(n) for n in range(4)]).toarray()
    np.testing.assert_array_equal(np.argwhere(np.triu(adjacency)), corpus.links)
    np.testing.assert_array_equal(adjacency, adjacency.T)
    rows = np.array([3, 50, 51, 52, 90, 149])
    np.testing.assert_array_equal(shards.subset(rows).links, corpus.subset(rows).links)
    with pytest.raises(ValueError, match="--shards"):
        Corpus.read(docs)


def test_errors_name_the_row_and_leave_the_earlier_shards(tmp_path):
    TABLE.to_csv(docs := tmp_path / "docs.csv", index=False)
    before = Shards.read(docs, folder := tmp_path / "s")
    good = docs.read_bytes()
    for ending, message in {
        b"x,a,b\n": "row 152, has 3 cells",
        b"x,caf\xe9\n": "line 152, is not utf-8",
        b"007,boat\n": "'007' .2 times",
    }.items():
        docs.write_bytes(good + ending)
        with pytest.raises(ValueError, match=message):
            Shards.read(docs, folder, shard_size=40)
    assert len(list(folder.iterdir())) == 2 and Shards(folder).shard(0).ids == before.ids
    docs.write_bytes(good + b"x,boat\n")
    assert Shards.read(docs, folder).digest != before.digest
    with pytest.raises(ValueError, match="replaced or deleted"):
        before.counts(0)
    with pytest.raises(ValueError, match="new or empty folder"):
        Shards.read(docs, tmp_path)


def test_a_sample_keeps_neighbours(tmp_path):
    ids = np.arange(4000).reshape(4, -1)
    corpora = (Corpus.from_counts(np.ones((1000, 2)), ids=own) for own in ids)
    shards = Shards.write(corpora, tmp_path, links=RNG.integers(4000, size=(12_000, 2)))
    rows = shards.sample(200, np.random.default_rng(0))
    assert len(set(rows)) == 200
    # Drawn one by one, 200 documents would share about 30 links.
    assert len(shards.subset(rows).links) > 120


def test_links_from_a_pipe_are_all_read(tmp_path):
    ids = [f"d{row}" for row in range(3000)]
    documents, pipe = pd.DataFrame({"id": ids, "text": "apple pear"}), tmp_path / "pipe"
    os.mkfifo(pipe)
    lines = "".join(f"{a}\t{b}\n" for a, b in pairwise(ids))
    threading.Thread(target=pipe.write_text, args=[lines], daemon=True).start()
    assert len(Shards.read(documents, tmp_path / "shards", links=pipe).links) == 2999
