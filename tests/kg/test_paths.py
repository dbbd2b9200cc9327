from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.kg import Graph
from topyro.kg.allocation import path_weights
from topyro.kg.graph import both_directions
from topyro.kg.paths import draw_paths, path_loss


def flow(triples):
    """Resource allocation by letting the resource flow along every edge."""
    successors = defaultdict(list)
    for head, relation, tail in triples:
        successors[head, relation].append(tail)
    relations = {relation for _, relation, _ in triples}
    weights = Counter()
    for head, relation, tail in triples:
        arrived = Counter()
        for first in relations:
            for middle in successors[head, first]:
                for second in relations:
                    if tail in successors[middle, second]:
                        ways = len(successors[head, first]) * len(successors[middle, second])
                        arrived[first, second] += 1 / ways
        kept = {path: value for path, value in arrived.items() if value > 0.01}
        for path, value in kept.items():
            weights[*path, relation] += value / sum(kept.values()) / len(triples)
    return dict(weights)


def allocated(named_triples):
    graph = Graph.from_triples(named_triples)
    triples = both_directions(graph.triples, len(graph.relations))
    kinds, weights = path_weights(triples, 2 * len(graph.relations), np.random.default_rng(0))
    return dict(zip(map(tuple, kinds.tolist()), weights, strict=True)), flow(triples.tolist())


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (5, 2, 5)]), min_size=1, max_size=30))
def test_allocation_equals_the_flow_of_resource(triples):
    found, expected = allocated(triples)
    assert found == pytest.approx(expected)


def test_a_path_through_a_hub_is_too_unreliable_to_keep():
    spokes = [("hub", "lists", i) for i in range(101)]
    found, expected = allocated([("a", "visits", "hub"), ("a", "buys", 0), *spokes])
    assert found == pytest.approx(expected)
    visits, buys, lists = range(3)
    assert (visits, lists, buys) not in found
    assert (buys, lists + 3, visits) in found


def test_drawn_paths_estimate_the_weights_and_never_rival_themselves():
    kinds, weights = np.array([[0, 1, 2], [1, 1, 0]], np.int32), np.array([0.1, 0.3])
    paths = draw_paths(kinds, weights, 4, np.full(200, 10), np.random.default_rng(0))
    assert np.all(paths.relations[..., 2] != paths.relations[..., 3])
    for kind, weight in zip(kinds, weights, strict=True):
        drawn = np.all(paths.relations[..., :3] == kind, axis=-1)
        assert paths.weights[drawn].sum() / 2000 == pytest.approx(weight, rel=0.05)


@pytest.mark.parametrize("composition", ["add", "multiply", "rnn"])
def test_path_loss_equals_the_naive_formula(composition):
    rng = np.random.default_rng(0)
    vectors, matrix, weights = rng.normal(size=(9, 4, 3)), rng.normal(size=(6, 3)), rng.random(9)
    expected = 0
    for (first, second, relation, rival), weight in zip(vectors, weights, strict=True):
        path = {
            "add": first + second,
            "multiply": first * second,
            "rnn": np.tanh(matrix[:3].T @ first + matrix[3:].T @ second),
        }[composition]
        gap = np.sum((path - relation) ** 2) - np.sum((path - rival) ** 2)
        expected += weight * max(0, 1 + gap)
    assert path_loss(composition, vectors, matrix, weights) == pytest.approx(expected, rel=1e-4)
