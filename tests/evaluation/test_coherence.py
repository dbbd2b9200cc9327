import warnings
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.corpus import Corpus
from topyro.evaluation import coherence

WORDS = ["the", "cat", "dog", "bird", "fish", "x"]
TEXTS = ["The cat, the dog.", "cat cat dog", "bird", "fish and bird", ""]


@pytest.fixture(scope="module")
def documents():
    rng = np.random.default_rng(0)
    mixtures = rng.dirichlet(np.full(len(WORDS), 0.5), 200)
    return [rng.choice(WORDS, rng.integers(1, 9), p=mixture).tolist() for mixture in mixtures]


def test_npmi_agrees_with_gensim(documents):
    gensim = pytest.importorskip("gensim")
    topics = [WORDS[:3], WORDS[2:5], WORDS[::2]]
    dictionary = gensim.corpora.Dictionary(documents)
    # A window longer than any document is whole-document co-occurrence.
    peer = gensim.models.CoherenceModel(
        topics=topics,
        texts=documents,
        dictionary=dictionary,
        coherence="c_npmi",
        window_size=100,
        processes=1,
    )
    texts = [" ".join(document) for document in documents]
    for reference in (texts, Corpus.from_texts(texts, vocabulary=WORDS)):
        np.testing.assert_allclose(coherence(topics, reference), peer.get_coherence_per_topic())


def test_pmi_is_the_sum_over_pairs_with_one_added(documents):
    def n_with(*words):
        return sum(set(words) <= set(document) for document in documents)

    expected = sum(
        np.log(len(documents) * (n_with(a, b) + 1) / (n_with(a) * n_with(b)))
        for a, b in combinations(WORDS, 2)
    )
    texts = [" ".join(document) for document in documents]
    assert coherence([WORDS], texts, "pmi") == pytest.approx([expected])


def test_npmi_takes_its_limits_and_ignores_case_and_repeats():
    lists = [["Cat", "DOG"], ["cat", "bird"], ["cat", "bird", "cat"], ["cat"], []]
    assert coherence(lists, TEXTS) == pytest.approx([1, -1, -1, 0, 0])


def test_missing_words_are_named_and_their_pairs_score_zero():
    corpus = Corpus.from_texts(TEXTS, vocabulary=["unused", "cat", "dog"])
    with pytest.warns(UserWarning, match="score 0: unused, unicorn"):
        scores = coherence([["cat", "dog", "unused"], ["unicorn", "dog"]], corpus)
    assert scores == pytest.approx([1 / 3, 0])


word_lists = st.lists(st.lists(st.sampled_from(WORDS), max_size=5), max_size=4)


@given(word_lists, word_lists)
def test_scores_are_finite_and_npmi_is_bounded(topics, documents):
    texts = [" ".join(["the", *document]) for document in [*documents, []]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        assert (abs(coherence(topics, texts)) <= 1 + 1e-12).all()
        assert np.isfinite(coherence(topics, texts, "pmi")).sum() == len(topics)


@pytest.mark.parametrize(
    ("reference", "measure", "cause"),
    [(TEXTS, "umass", "measure"), ("cat dog", "npmi", "per document"), ([], "npmi", "no words")],
)
def test_bad_input_is_named(reference, measure, cause):
    with pytest.raises(ValueError, match=cause):
        coherence([["cat", "dog"]], reference, measure)
