import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.report import rankings, summary_text


@given(st.lists(st.sampled_from([-np.inf, 0.0, 0.5, 1.0, 2.0])), st.integers(1, 12))
def test_largest_is_a_stable_sort_without_the_excluded(scores, n):
    order = sorted(range(len(scores)), key=lambda i: -scores[i])
    expected = [i for i in order if scores[i] > -np.inf][:n]
    assert rankings.largest(np.array(scores), n).tolist() == expected


@given(st.floats(0, 1), st.integers(0, 99))
def test_relevance_follows_its_definition(fitted, relevance, seed):
    rng = np.random.default_rng(seed)
    table, counts = rng.dirichlet(np.ones(17), 4), rng.integers(1, 500, 17)
    lift = table / (counts / counts.sum())
    scores = relevance * np.log(table) + (1 - relevance) * np.log(lift)
    found = rankings.top_words(replace(fitted, topic_word=table, word_counts=counts), 5, relevance)
    np.testing.assert_array_equal(found, np.argsort(-scores)[:, :5])


def test_a_word_that_never_occurs_is_not_relevant(fitted):
    counts = fitted.word_counts.copy()
    counts[5] = 0
    assert "cell" not in rankings.keywords(replace(fitted, word_counts=counts), 5, 0.2)[0]


def test_topics(explore, fitted):
    table = explore(fitted).topics(3)
    assert table.loc[1, "words"] == "common, gene, cell"
    assert table.loc[1, "coherence"] == 0.4
    np.testing.assert_allclose(table["share"], fitted.doc_topic[:40].mean(axis=0))
    assert explore(fitted).topics(2, relevance=0.5).loc[3, "words"] == "закон, суд"


def test_small_fits_give_short_lists(explore, bare):
    assert explore(bare).topics(10)["words"].tolist() == ["y, x"]
    assert explore(bare).top_documents(0).to_dict("list") == {"id": ["a", "b"], "share": [1, 1]}
    assert explore(bare).similar_documents("a")["id"].tolist() == ["b"]


def test_documents_without_words_stay_out_of_the_lists(explore, fitted):
    top = explore(fitted).top_documents(0, 99)
    assert top["id"].tolist()[:2] == ["036", "032"]
    assert top["text"].iloc[0].startswith("Title 36")
    assert len(top) == 40
    assert explore(fitted).similar_documents("036", 2)["id"].tolist() == ["032", "028"]


def test_similarity_is_one_less_the_squared_hellinger_distance(explore, fitted):
    table = explore(fitted).similar_documents("007", 99)
    gaps = np.sqrt(fitted.doc_topic[table.index]) - np.sqrt(fitted.doc_topic[7])
    np.testing.assert_allclose(table["similarity"], 1 - (gaps**2).sum(axis=1) / 2)


def test_entities_that_a_topic_never_mentions_are_left_out(explore, fitted):
    rows = explore(fitted).top_entities(3).drop(columns="share").to_numpy().tolist()
    assert rows[2:] == [[1, 1, "Q2", "DNA"], [2, 1, "Q3", "Euro"], [2, 2, "Q1", "Sun"]]


def test_communities(explore, fitted):
    table = explore(fitted).communities()
    assert table["documents"].tolist() == [21, 20, 0]
    assert table["links_inside"].tolist() == [20, 19, 0]
    assert table["links_outside"].tolist() == [1, 1, 0]
    assert table.loc[1, "topics"] == [3, 2, 1]
    assert table.loc[0, "words"].startswith("common, star, gene")


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("topics", [0], "at least 1"),
        ("topics", [5, 1.5], "between 0 and 1"),
        ("top_documents", [-1], "no topic -1"),
        ("similar_documents", ["c"], "No document has the id 'c'"),
        ("top_entities", [], "no entities"),
        ("communities", [], "no communities"),
        ("plot_network", [], "no communities"),
        ("plot_topics", [[1]], "from 0 to 0"),
        ("plot_elbo", [], "no ELBO"),
    ],
)
def test_errors_name_the_cause(explore, bare, method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(explore(bare), method)(*arguments)


def test_listing_names_entities_and_cannot_steer_a_terminal(fitted):
    text = summary_text(replace(fitted, entity_names=["Sun\x1b[2J", "D\nN\u202eA", "Euro"]))
    lines = text.splitlines()
    assert len(lines) == 1 + 4 + 3
    assert lines[2].strip() == r"entities: Sun\x1b[2J, D\nN\u202eA"
    assert "закон, суд, 法律" in lines[-1]


def test_pyldavis_keeps_our_topic_numbers(explore, fitted):
    pyldavis = pytest.importorskip("pyLDAvis")
    prepared = explore(fitted).to_pyldavis(R=3)
    assert prepared.topic_order == [0, 1, 2, 3]
    assert prepared.topic_coordinates["topics"].tolist() == [0, 1, 2, 3]
    terms = prepared.topic_info.groupby("Category")["Term"].agg(set)
    assert [word in terms[f"Topic{k}"] for k, word in enumerate(["star", "gene"])] == [True, True]
    assert "NaN" not in prepared.to_json()
    assert "galaxy" in pyldavis.prepared_data_to_html(prepared)


def test_a_missing_pyldavis_names_the_extra(explore, fitted, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyLDAvis", None)
    with pytest.raises(ImportError, match='pip install "pyLDAvis'):
        explore(fitted).to_pyldavis()


def test_importing_is_light():
    code = "import sys, topyro.report; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "matplotlib", "numba", "pandas", "plotly", "sklearn"} & set(loaded)
