import gzip
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from topyro.corpus import Corpus, Vectors, encode_words, word_vectors

LINES = "new york 1 2 3\nnan -1e-2 0 .5\n007 4 5 6\napollo 11 7 8 9\n"
CORPUS = Corpus.from_texts(["cat kitten", "dog puppy", "zebra"])


def read(tmp_path, content, name="vectors.txt", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Vectors.read(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", LINES),
        ("word2vec.vec", "4 3\n" + LINES.replace("\n", " \n")),
        ("windows.txt", "\ufeff4 3\r\n\r\n" + LINES.replace("\n", "\r\n")),
        ("mac.txt", LINES.replace("\n", "\r")),
        ("tabs.tsv", LINES.replace(" 1 2 3", "\t1\t2\t3")),
        ("packed.txt.gz", gzip.compress(LINES.encode(), mtime=0)),
    ],
)
def test_formats(tmp_path, name, content):
    vectors = read(tmp_path, content, name)
    assert vectors.labels == ("new york", "nan", "007", "apollo 11")
    np.testing.assert_allclose(vectors.values, [[1, 2, 3], [-0.01, 0, 0.5], [4, 5, 6], [7, 8, 9]])
    assert read(tmp_path, content, name, only=["New York", "007"]).labels == ("new york", "007")


@pytest.mark.parametrize("only", [None, ["007"]])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES + "cat 1 2\n", "line 5, has 2 numbers instead of 3"),
        (LINES + "cat 0.1 0.2 0.3 0.4\n", "line 5, has 4 numbers"),
        ("cat 1\n" + LINES + "dog 1 2 3", "line 1, has 1 numbers"),
        (LINES + "\ncat 1 two 3\n", "line 6.*two"),
        (LINES + "cat 1 nan 3\n", "line 5.*NaN"),
        ("9 3\n" + LINES, "4 vectors, but line 1 promises 9"),
        (b"1 2\ncat " + np.float32([0.3, -1]).tobytes(), "binary"),
        ("cat,1,2\n", "spaces between"),
        ("", "empty"),
    ],
)
def test_bad_lines_are_named(tmp_path, content, message, only):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, only=only)


@given(
    st.lists(st.sampled_from(["7", "a b", "Web 2.0", "é", "#"]), min_size=2, max_size=2),
    st.integers(1, 3).flatmap(
        lambda dim: arrays(np.float32, (2, dim), elements=st.floats(-1e9, 1e9, width=32))
    ),
)
def test_writing_reads_back_exactly(tmp_path_factory, labels, values):
    path = tmp_path_factory.mktemp("vectors") / "out.txt.gz"
    Vectors(labels, values).write(path)
    vectors = Vectors.read(path)
    assert (list(vectors.labels), vectors.values.tolist()) == (labels, values.tolist())


def test_gensim_reads_what_is_written(tmp_path):
    peer = pytest.importorskip("gensim.models")
    Vectors(("a", "007"), np.array([[1, 2], [3, 0.25]])).write(tmp_path / "out.txt")
    assert peer.KeyedVectors.load_word2vec_format(tmp_path / "out.txt")["007"].tolist() == [3, 0.25]


def test_lookup_is_exact_unless_asked():
    vectors = Vectors(("Cat", "cat", "Dog"), np.array([[1], [2], [3]]))
    values, found = vectors.lookup(["cat", "dog"])
    assert (values.tolist(), found.tolist()) == ([[2], [0]], [True, False])
    assert vectors.lookup(["cat", "dog"], any_case=True)[0].tolist() == [[2], [3]]


def test_words_without_a_vector_borrow_from_their_documents(tmp_path):
    Vectors(("cat", "Dog"), np.array([[4, 0], [0, 4]])).write(tmp_path / "pets.txt")
    values, notes = word_vectors(CORPUS, tmp_path / "pets.txt")
    assert CORPUS.vocabulary == ("cat", "dog", "kitten", "puppy", "zebra")
    assert values.tolist() == [[4, 0], [0, 4], [3, 1], [1, 3], [2, 2]]
    assert notes["words_without_vectors"] == 3
    with pytest.raises(ValueError, match="None of the corpus's 5 words"):
        word_vectors(CORPUS, Vectors(("chat",), np.ones((1, 2))))


@pytest.mark.parametrize("path", ["vectors.txt", "data/glove", "glove", "all-vectors-v2.txt"])
def test_a_mistyped_path_is_not_taken_for_an_encoder(monkeypatch, path):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        word_vectors(CORPUS, path)


@pytest.mark.parametrize("source", ["all-MiniLM-L6-v2", "encoder:owner/model"])
def test_encoder_names_reach_the_library(monkeypatch, source):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r'pip install "sentence-transformers>=3"$'):
        word_vectors(CORPUS, source)

    def load(name):
        assert name == source.removeprefix("encoder:")
        return SimpleNamespace(encode=lambda words, **_: [[len(word)] for word in words])

    library = SimpleNamespace(SentenceTransformer=load)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    assert word_vectors(CORPUS, source)[0].ravel().tolist() == [3, 3, 6, 5, 5]


def test_a_real_encoder_pairs_the_young_with_their_kind():
    pytest.importorskip("sentence_transformers")
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip("all-MiniLM-L6-v2 is not in the local cache")
    values = encode_words(CORPUS.vocabulary, weights.removesuffix("model.safetensors")).values
    assert values.shape == (5, 384)
    assert (values[2:4] @ values[[0, 1, 4]].T).argmax(axis=1).tolist() == [0, 1]
