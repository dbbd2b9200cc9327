import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import train_test_split

from topyro.corpus import Aliases, Corpus, Tokenizer, as_corpus

TEXTS = ["Cats chase cats", "", "The dogs chase 12 cats", "of the", "A system of dogs"]
WORDS = ("cats", "chase", "dogs", "system")
COUNTS = [[2, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0], [0, 0, 1, 1]]


def dense(corpus):
    counts = corpus.counts
    assert isinstance(counts, sparse.csr_array) and counts.has_canonical_format
    assert {counts.dtype, counts.indices.dtype, counts.indptr.dtype} == {np.dtype(np.int32)}
    assert counts.data.all()
    json.dumps(corpus.notes)
    return counts.toarray().tolist()


def test_documents_without_words_keep_their_rows():
    corpus = Corpus.from_texts(TEXTS)
    assert (corpus.vocabulary, dense(corpus)) == (WORDS, COUNTS)
    assert corpus.notes["documents_without_words"] == 2
    assert corpus.notes["tokens_outside_vocabulary"] == 6
    assert repr(corpus) == "Corpus(5 documents, 4 words, 8 tokens)"


@given(
    st.lists(st.lists(st.sampled_from(["aa", "bb", "cc", "dd", "the"])).map(" ".join), min_size=3),
    st.sampled_from([1, 2, 0.3]),
    st.sampled_from([3, 0.75, 1.0]),
)
def test_counts_and_limits_agree_with_scikit_learn(texts, min_df, max_df):
    peer = CountVectorizer(min_df=min_df, max_df=max_df, stop_words=["the"])
    try:
        expected = peer.fit_transform(texts)
    except ValueError:
        with pytest.raises(ValueError, match="No word survives"):
            Corpus.from_texts(texts, min_df=min_df, max_df=max_df)
    else:
        corpus = Corpus.from_texts(texts, min_df=min_df, max_df=max_df)
        assert list(corpus.vocabulary) == list(peer.get_feature_names_out())
        assert dense(corpus) == expected.toarray().tolist()


def test_when_no_word_survives_each_filter_is_counted():
    message = (
        "7 distinct words, of which 1 are numbers.* 2 are stop.* 3 occur in fewer.* 1 occur in m"
    )
    with pytest.raises(ValueError, match=message):
        Corpus.from_texts(["the aa bb 1", "of aa cc", "aa dd"], min_df=2, max_df=2)
    with pytest.raises(ValueError, match="none of the 1 words of --vocabulary"):
        Corpus.from_texts(TEXTS, vocabulary=["zebra"])


def test_default_limits_drop_boilerplate_and_strays_but_spare_small_vocabularies():
    texts = [f"header w{row // 2} v{row // 2} stray{row}" for row in range(600)]
    assert {word[0] for word in Corpus.from_texts(texts).vocabulary} == {"v", "w"}
    assert Corpus.from_texts(["aa bb"] * 600).vocabulary == ("aa", "bb")


def test_filters(tmp_path):
    assert Corpus.from_texts(TEXTS, max_words=2).vocabulary == ("cats", "chase")
    assert "the" in Corpus.from_texts(TEXTS, stop_words=None).vocabulary
    (tmp_path / "stop.txt").write_text("\ufeffCats, chase\r\nthe\r\n")
    corpus = Corpus.from_texts(TEXTS, stop_words=tmp_path / "stop.txt")
    assert corpus.vocabulary == ("dogs", "of", "system")


@pytest.mark.parametrize("option", [{"min_df": -1}, {"max_df": 2.5}, {"max_words": 0}])
def test_bad_limits(option):
    with pytest.raises(ValueError, match="must be"):
        Corpus.from_texts(TEXTS, **option)


def test_a_fixed_vocabulary_keeps_its_order_and_turns_filters_off(tmp_path):
    (tmp_path / "words.txt").write_text("the\n\nCats \n12\nzebra\nthe\n")
    corpus = Corpus.from_texts(TEXTS, vocabulary=tmp_path / "words.txt", min_df=9)
    assert corpus.vocabulary == ("the", "Cats", "12", "zebra")
    assert corpus.counts.sum(axis=0).tolist() == [2, 3, 1, 0]


def test_own_tokenizer_decides_the_tokens():
    corpus = Corpus.from_texts(["New York|x|1|The"], tokenizer=lambda text: text.split("|"))
    assert corpus.vocabulary == ("1", "New York", "x")


@pytest.mark.parametrize(
    "given",
    [
        TEXTS,
        iter(TEXTS),
        np.array(TEXTS),
        np.array(TEXTS, object)[:, None],
        pd.Series([text or None for text in TEXTS]),
        pd.DataFrame({"Text": TEXTS, "year": 1}),
        pd.DataFrame(COUNTS, columns=WORDS),
        COUNTS,
        np.array(COUNTS, float),
        sparse.csc_matrix(COUNTS),
        sparse.lil_array(COUNTS),
    ],
)
def test_as_corpus(given):
    assert dense(as_corpus(given)) == COUNTS


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("one text", "list of texts"),
        (None, "list of texts"),
        ([], "no documents"),
        ([["split", "up"]], "Join lists of tokens"),
        ([1, 2], "must be a string"),
        ([[1, -1]], "column 1 holds -1.*negative"),
        (np.array([[1, np.nan]]), "NaN"),
        (TfidfVectorizer().fit_transform(TEXTS), "TF-IDF"),
        (np.array([1, 2]), "a row per document"),
        (np.array([[2**31]]), "limit"),
        (sparse.csr_array(([1], [7], [0, 1]), shape=(1, 3)), "bad index"),
        (sparse.csr_array(([1], [-1], [0, 1]), shape=(1, 3)), "bad index"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        as_corpus(given)


def test_counts_are_made_canonical_without_touching_the_original():
    matrix = sparse.csr_array(([1, 0, 2, 3], [2, 1, 0, 2], [0, 4]), shape=(1, 3))
    corpus = Corpus.from_counts(matrix, {"c": 2, "a": 0, "b": 1})
    assert (dense(corpus), corpus.vocabulary) == ([[2, 0, 4]], ("a", "b", "c"))
    assert matrix.indices.tolist() == [2, 1, 0, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocabulary": ["a"]}, "4 columns"),
        ({"vocabulary": "aabc"}, "repeated: 'a'"),
        ({"ids": [1, 2]}, "2 ids for 5"),
        ({"mentions": (np.ones((4, 1)), ["e"])}, "5 documents"),
    ],
)
def test_parts_must_fit_the_counts(options, message):
    with pytest.raises(ValueError, match=message):
        Corpus.from_counts(COUNTS, **options)


def test_subset_equals_building_from_those_documents():
    aliases = Aliases.from_pairs([("e", "chase cats"), ("f", "dogs")])
    corpus = Corpus.from_texts(TEXTS, "abcde", [("a", "c"), ("a", "b"), ("c", "e")])
    part = corpus.with_mentions(aliases).subset([4, 0, 2])
    assert (part.ids, part.links.tolist()) == (("e", "a", "c"), [[0, 2], [1, 2]])
    assert dense(part) == [COUNTS[4], COUNTS[0], COUNTS[2]]
    assert part.mentions.counts.toarray().tolist() == [[0, 1], [1, 0], [0, 1]]
    assert (part.mentions.n_linked_tokens, part.mentions.n_tokens) == (4, 12)
    assert part.stream.document(1) == ["cats", "chase", "cats"]
    assert corpus.with_links(None).links is None
    with pytest.raises(ValueError, match="not rows of 5"):
        corpus.subset([5])


def test_scikit_learn_can_split_a_corpus():
    train, test = train_test_split(Corpus.from_texts(TEXTS), test_size=2, shuffle=False)
    assert (dense(train), dense(test)) == (COUNTS[:3], COUNTS[3:])


def test_aligned_recounts_and_reports_unseen_words():
    corpus = Corpus.from_texts(TEXTS, max_words=1).aligned(("dogs", "zebra"), Tokenizer())
    assert dense(corpus) == [[0, 0], [0, 0], [1, 0], [0, 0], [1, 0]]
    assert (corpus.notes["unseen_words"], corpus.notes["unseen_tokens"]) == (3, 6)
    assert dense(as_corpus(["the"], WORDS, Tokenizer())) == [[0, 0, 0, 0]]


def test_aligned_uses_the_tokenizer_of_the_fit():
    fitted = Tokenizer(function=str.split)
    assert dense(Corpus.from_texts(["Aa, Aa,"]).aligned(["Aa,"], fitted)) == [[2]]
    reloaded = Tokenizer.from_json(fitted.to_json())
    assert dense(Corpus.from_texts(["Aa,"], tokenizer=fitted).aligned(["Aa,"], reloaded)) == [[1]]
    with pytest.raises(ValueError, match="function of your own"):
        as_corpus(["Aa,"], ["Aa,"], reloaded)


def test_aligned_counts_go_by_name_or_else_by_position():
    named = Corpus.from_counts([[1, 2, 3]], ["a", "b", "c"]).aligned(["c", "x", "a"], Tokenizer())
    assert (dense(named), named.notes["tokens_outside_vocabulary"]) == ([[3, 0, 1]], 2)
    assert dense(as_corpus(COUNTS, WORDS)) == COUNTS
    with pytest.raises(ValueError, match="2 columns, but the model has 4"):
        as_corpus([[1, 2]], WORDS)
    with pytest.raises(ValueError, match="cannot read text"):
        as_corpus(TEXTS, as_corpus(COUNTS).vocabulary)


def test_nearly_all_of_the_study_vocabulary_is_found(data_dir):
    folder = data_dir / "20ng"
    corpus = Corpus.read(folder / "docs.jsonl.gz", vocabulary=folder / "vocabulary.txt")
    assert corpus.shape == (18_846, 20_881)
    assert np.mean(corpus.counts.sum(axis=0) > 0) > 0.999
