"""What keeps the trainer quick on a large graph, and its tables on the device."""

import numpy as np
import transfers
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from topyro.experiments.large_graph import TINY, large_graph, sample_triples
from topyro.kg import METHODS, Graph, ranking, train, training
from topyro.kg.batches import directed_relations, rounds
from topyro.kg.descent import descend, initial_state
from topyro.kg.scores import distmult

CHAIN = Graph.from_triples((n, "before", n + 1) for n in range(30))
small_triples = st.lists(st.tuples(*[st.integers(0, n) for n in (3, 1, 3)]), min_size=1)


@given(small_triples)
def test_indexing_keeps_the_first_of_each_repeat_and_finds_reversed_triples(triples):
    graph, named = Graph.from_triples(triples), [tuple(map(str, triple)) for triple in triples]
    assert list(graph) == list(dict.fromkeys(named))
    reverses = [[(t, r, h) in named for h, r, t in graph if r == name] for name in graph.relations]
    assert directed_relations(graph.triples).tolist() == [np.mean(row) < 0.5 for row in reverses]


def test_ranks_are_right_across_slices_of_entities_and_pieces_of_answers():
    rng, n_entities = np.random.default_rng(0), 2 * ranking.TAILS_AT_ONCE + 77
    entities, relations = np.float32(rng.integers(-9, 9, (n_entities, 3))), np.ones((1, 3), "f")
    queries = np.int32([[0, 0, n_entities - 1], [1, 0, 5]])
    others = np.arange(6, 6 + 2 * ranking.ANSWERS_AT_ONCE)
    answers = [np.append(others, tail) for tail in queries[:, 2]]
    expected = [
        rankdata(-np.vstack([entities[tail], np.delete(entities, true, 0)]) @ entities[head])[0]
        for (head, _, tail), true in zip(queries, answers, strict=True)
    ]
    assert ranking.tail_ranks(distmult, entities, relations, queries, answers).tolist() == expected


def test_no_table_leaves_the_device_before_training_ends(capfd, monkeypatch):
    monkeypatch.setattr(training, "has_stalled", lambda history: False)
    with transfers.recorded(capfd) as moved:
        embedding = train(CHAIN, dim=7, valid=Graph.from_triples([(3, "before", 5)]), max_rounds=8)
    table = embedding.entity_vectors.values.size
    assert [size for size in moved.fetched if size > 2] == [table, embedding.relations.size]
    assert embedding.device == "cpu"


def test_a_gpu_is_asked_for_float32_products():
    rng, method = np.random.default_rng(0), METHODS["transe"]
    tables = training.initial_tables(CHAIN, method, 7, rng)
    for program in (
        descend.trace(method, initial_state(tables), next(rounds(CHAIN.triples, 31, 5, rng)), None),
        ranking.block_scores.trace(method.score, *tables[:2], np.arange(2), 0),
    ):
        lines = program.lower(lowering_platforms=("cuda",)).as_text().splitlines()
        products = [line for line in lines if "stablehlo.dot_general" in line]
        assert products and all("HIGHEST" in line for line in products)


def test_the_generated_graph_has_its_sizes_and_hubs():
    triples = sample_triples(entities=2000, triples=10_000, relations=5)
    degrees = np.bincount(triples[:, ::2].ravel())
    assert len(np.unique(triples, axis=0)) == len(triples) == 10_000
    assert len(degrees) == 2000 and degrees.min() > 0
    assert degrees.max() > 20 * np.median(degrees)


def test_the_quick_experiment_times_both_methods(capsys):
    large_graph(quick=True)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    assert ["| triples", *[f"{TINY['triples']:,}"] * 2, "1 |"] in rows
    assert sum("µs a triple" in row[0] and float(row[2].replace(",", "")) > 0 for row in rows) == 2
