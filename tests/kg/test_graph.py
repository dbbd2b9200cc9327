import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.kg import Graph

TRIPLES = [("007", "spies on", "New York"), ("NA", "lies in", "New York"), ("null", "is", "007")]


def test_names_are_numbered_in_order_and_repeats_merge():
    graph = Graph.from_triples(TRIPLES + TRIPLES)
    assert graph.entities == ("007", "New York", "NA", "null")
    assert graph.relations == ("spies on", "lies in", "is")
    np.testing.assert_array_equal(graph.triples, [[0, 0, 1], [2, 1, 1], [3, 2, 0]])
    assert list(graph) == TRIPLES


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "header", [[], [("Subject", "Predicate", "Object")], [("e1", "rel", "e2")]]
)
def test_tables_read_alike_and_keep_names_as_text(tmp_path, separator, header):
    path = tmp_path / "triples.txt"
    path.write_text("\r\n".join(separator.join(row) for row in header + TRIPLES))
    assert list(Graph.read(path)) == TRIPLES


def test_another_column_order_needs_a_header(tmp_path):
    path, rows = tmp_path / "triples.tsv", "".join(f"e{i}\te{i + 1}\tnext\n" for i in range(9))
    path.write_text(rows)
    with pytest.raises(ValueError, match="such as 'next', in the last column"):
        Graph.read(path)
    path.write_text("head\ttail\trelation\n" + rows)
    assert Graph.read(path).relations == ("next",)


names = st.text('ab,;"#\t é', min_size=1, max_size=4).filter(lambda name: name == name.strip())


@given(
    triples=st.lists(st.tuples(names, names, names), min_size=1, max_size=5),
    name=st.sampled_from(["g.tsv", "g.tsv.gz"]),
)
def test_what_is_written_reads_back(tmp_path_factory, triples, name):
    graph, path = Graph.from_triples(triples), tmp_path_factory.mktemp("graph") / name
    graph.write(path)
    assert list(Graph.read(path)) == list(graph)


@pytest.mark.parametrize("triples", [[], [("a", "b")], [("a", "b", None)], ["abc"]])
def test_what_is_no_graph_is_refused(triples):
    with pytest.raises(ValueError, match="needs"):
        Graph.from_triples(triples)
