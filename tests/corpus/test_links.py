import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from topyro.corpus import Corpus, read_links

IDS = ("007", "NA", "null", "7")
PAIRS = [("NA", "007"), ("null", "7")]
ROWS = [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    "content",
    [
        "NA\t007\nnull\t7\n",
        "Source;Target\r\nNA;007\r\n;\r\nnull;7",
        "# Directed graph\n# Nodes: 4 Edges: 2\n# FromNodeId\tToNodeId\nNA\t007\nnull\t7\n",
        "paper_a,paper_b\nNA,007\nnull,7\n",
        "year,cited,citing\n1999,007,NA\n2000,7,null\n",
        "Citations\nNA,007,0.5\nnull,7,1\n",
        ",0,1\n0,NA,007\n1,null,7\n",
        "NA 007 {}\nnull 7 {}\n",
        "NA 007 {'weight': 2}\nnull 7 {}\n",
    ],
)
def test_edge_lists(tmp_path, content):
    (tmp_path / "links.txt").write_text(content)
    links, notes = read_links(tmp_path / "links.txt", IDS)
    assert (links.tolist(), links.dtype, notes["unknown_links"]) == (ROWS, np.int32, 0)


@pytest.mark.parametrize(
    "source",
    [
        PAIRS,
        np.array(PAIRS),
        pd.DataFrame(PAIRS),
        pd.DataFrame(PAIRS, columns=["from", "to"]),
        nx.MultiDiGraph(PAIRS),
        ROWS,
        np.array(ROWS, np.uint8),
        sparse.csr_matrix(([1, 0, 2], ([1, 1, 2], [0, 2, 3])), shape=(4, 4)),
        nx.to_numpy_array(nx.Graph(ROWS)),
    ],
)
def test_links_in_memory(source):
    assert read_links(source, IDS)[0].tolist() == ROWS


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_links_agree_with_networkx(pairs):
    links, notes = read_links([(f"d{i}", f"d{j}") for i, j in pairs], [f"d{i}" for i in range(6)])
    graph = nx.Graph([pair for pair in pairs if pair[0] != pair[1]])
    assert links.tolist() == sorted(map(sorted, graph.edges))
    assert notes["self_links"] == sum(i == j for i, j in pairs)
    assert notes["merged_links"] == len(pairs) - notes["self_links"] - len(links)


def test_unknown_ids_are_counted_and_shown(tmp_path):
    (tmp_path / "links.csv").write_text("source,target\nx,y\nNA,007\nNA,07\n")
    with pytest.warns(UserWarning, match="2 of 3 links.*'x', 'y', '07'"):
        links, notes = read_links(tmp_path / "links.csv", IDS)
    assert links.tolist() == [[0, 1]]
    assert (notes["unknown_links"], notes["unknown_link_ids"]) == (2, 3)
    with pytest.raises(ValueError, match=r"None of the 1 links.*'x'.*'007'"):
        read_links([("x", "NA")], IDS)


def test_links_numbered_from_one_are_not_shifted_silently():
    with pytest.raises(ValueError, match="from 1 to 3"):
        read_links([("1", "2"), ("2", "3")], ["0", "1", "2"])


def test_leading_zeros_lost_from_ids_of_one_width_are_restored():
    links, notes = read_links([("9901", "101"), ("2", "101")], ["0002", "0101", "9901"])
    assert (links.tolist(), notes["zero_padded_link_ids"]) == ([[0, 1], [1, 2]], 3)


def test_numbers_are_ids_or_rows_but_never_a_guess():
    assert read_links([(10, 30)], ["10", "20", "30"])[0].tolist() == [[0, 2]]
    with pytest.raises(ValueError, match="ids or row numbers"):
        read_links([(1, 2)], ["1", "2", "3"])
    corpus = Corpus.from_texts(["aa", "bb", "cc"], ids=[1, 2, 3])
    assert corpus.with_links(np.array([[1, 2]])).links.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(0, 4)], "row 4"),
        (np.array([[-1, 2]]), "row -1"),
        ([(0.5, 1)], "whole"),
        ([(0, None)], "missing"),
        ([(0, 1, 2)], "pairs"),
        (sparse.eye_array(3), "each of the 4 documents"),
        (-sparse.eye_array(4), "negative"),
    ],
)
def test_bad_links(source, message):
    with pytest.raises(ValueError, match=message):
        Corpus.from_texts(["aa"] * 4, IDS).with_links(source)


def test_cora_has_its_published_counts(data_dir):
    corpus = Corpus.read(data_dir / "cora/docs.jsonl.gz", data_dir / "cora/links.tsv.gz")
    assert (len(corpus), len(corpus.links), corpus.notes["self_links"]) == (2277, 4771, 230)
