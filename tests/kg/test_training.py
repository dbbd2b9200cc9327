from collections import Counter

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from topyro.kg import METHODS, Graph, evaluate, train, training
from topyro.kg.batches import directed_relations, rounds
from topyro.kg.descent import HEAD_WEIGHT, Tables, descend, initial_state, step, triple_loss
from topyro.kg.graph import both_directions
from topyro.kg.stopping import has_stalled

# A 6 × 6 grid, in which each held-out step is implied by its opposite.
STEPS = [
    triple
    for i in range(6)
    for j in range(5)
    for triple in [
        (f"{i},{j}", "left of", f"{i},{j + 1}"),
        (f"{i},{j + 1}", "right of", f"{i},{j}"),
        (f"{j},{i}", "above", f"{j + 1},{i}"),
        (f"{j + 1},{i}", "below", f"{j},{i}"),
    ]
]
HELD_OUT = Graph.from_triples(STEPS[::13])
GRID = Graph.from_triples(triple for i, triple in enumerate(STEPS) if i % 13)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_stops_by_itself_and_predicts_held_out_triples(method):
    embedding = train(GRID, method, dim=16)
    assert embedding.entity_vectors.labels == GRID.entities
    assert len(embedding.history) < 100
    assert evaluate(embedding, HELD_OUT)["mrr"] > 0.6  # chance is 0.12


def test_a_bare_score_function_is_a_method():
    def city_block(head, relation, tail):
        return -abs(head + relation - tail).sum()

    assert evaluate(train(GRID, city_block, dim=16), HELD_OUT)["mrr"] > 0.5


def test_the_seed_decides_the_vectors():
    first, again, other = (
        train(GRID, dim=16, random_state=seed, max_rounds=2).entity_vectors.values
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_validation_records_the_filtered_metrics():
    embedding = train(GRID, dim=16, valid=HELD_OUT, max_rounds=4)
    assert embedding.history[-1]["mrr"] == pytest.approx(evaluate(embedding, HELD_OUT)["mrr"])


def test_validation_keeps_the_best_round_and_not_the_last(monkeypatch):
    checks = iter([0.9, 0.5, 0.6, 0.7, 0.8])
    monkeypatch.setattr(training, "validator", lambda *_: lambda tables: {"mrr": next(checks)})
    stopped, best = train(GRID, dim=16, valid=HELD_OUT), train(GRID, dim=16, max_rounds=4)
    assert len(stopped.history) == 20
    np.testing.assert_array_equal(stopped.entity_vectors.values, best.entity_vectors.values)


def test_stopping_waits_for_a_stall():
    assert not has_stalled([{"loss": 1, "mrr": mrr} for mrr in (0.1, 0.5, 0.4, 0.4, 0.4)])
    assert has_stalled([{"loss": 1, "mrr": mrr} for mrr in (0.1, 0.5, 0.4, 0.4, 0.4, 0.5)])
    assert not has_stalled([{"loss": 1 / n} for n in range(1, 10)])
    assert has_stalled([{"loss": 1 / n} for n in range(1, 40)])


def test_transr_starts_from_transe():
    transe, transr = train(GRID, "transe", dim=16), train(GRID, "transr", dim=16)
    assert transr.history[0]["loss"] < transe.history[0]["loss"] / 1.5


def test_ptranse_makes_a_relation_resemble_its_paths():
    triples = [
        triple
        for i in range(12)
        for triple in [(i, "a", f"m{i}"), (f"m{i}", "b", f"t{i}"), (i, "both", f"t{i}")]
    ]
    graph = Graph.from_triples(triples)

    def nearest_to_the_product(relations):
        return np.linalg.norm(relations - relations[0] * relations[1], axis=1).argmin()

    assert (
        nearest_to_the_product(train(graph, "ptranse", 16, composition="multiply").relations) == 2
    )


def test_a_graph_of_one_triple_is_embedded():
    embedding = train(Graph.from_triples([("a", "r", "b")]), "ptranse", dim=2)
    assert evaluate(embedding, embedding.graph)["mrr"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "rotate"}, "Choose from transe"),
        ({"composition": "add"}, "ptranse only"),
        ({"method": "ptranse", "composition": "sum"}, "Choose from add"),
        ({"dim": 0}, "dim must"),
        ({"valid": Graph.from_triples([("x", "y", "z")])}, "No validation triple"),
        ({"method": lambda head, relation, tail: head @ tail / 0.0, "dim": 2}, "not finite"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        train(GRID, **options)


@given(st.lists(st.tuples(*[st.integers(0, n) for n in (40, 6, 40)]), min_size=1, max_size=400))
def test_a_round_holds_every_triple_equally_often(named):
    graph = Graph.from_triples(named)
    batches = next(rounds(graph.triples, len(graph.entities), 8, np.random.default_rng(0)))
    relations = np.broadcast_to(batches.relations[..., None], batches.real.shape)
    held = np.stack([batches.heads, relations, batches.tails], axis=-1)[batches.real]
    seen = Counter(map(tuple, held.tolist()))
    assert set(seen) == set(map(tuple, graph.triples.tolist()))
    assert len(set(seen.values())) == 1


def test_symmetric_relations_are_recognised():
    triples = [[0, 0, 1], [1, 0, 0], [2, 0, 3], [0, 1, 1], [1, 1, 2]]
    assert directed_relations(np.int32(triples)).tolist() == [False, True]


def problem(n_entities):
    """Random tables, and a round in which only the first 36 entities are heads or tails."""
    rng = np.random.default_rng(0)
    tables = Tables(*(rng.standard_normal((n, 4), np.float32) for n in (n_entities, 8)))
    return tables, next(rounds(both_directions(GRID.triples, 4), n_entities, 5, rng))


def gathered(tables, batch):
    index = np.concatenate([batch.heads.ravel(), batch.tails.ravel(), batch.negatives])
    return Tables(tables.entities[index], tables.relations[batch.relations])


def test_the_loss_is_a_sampled_softmax_with_a_cubic_penalty():
    tables, batches = problem(100)
    batch, method = jax.tree.map(lambda x: x[0].copy(), batches), METHODS["distmult"]
    batch.real[0, 0], batch.directed[-1] = False, False
    expected = 0
    for chunk, slot in np.argwhere(batch.real):
        head, tail = (tables.entities[ends[chunk, slot]] for ends in (batch.heads, batch.tails))
        relation = tables.relations[batch.relations[chunk]]
        scores = np.array([tail, head, *tables.entities[batch.negatives]]) @ (head * relation)
        weights = [1, HEAD_WEIGHT * batch.directed[chunk], *[100 / 5] * 5]
        expected += logsumexp(scores, b=weights) - scores[0]
        expected += method.penalty * np.sum(np.abs([head, relation, tail]) ** 3)
    found = jax.jit(triple_loss, static_argnums=(0, 1))(method, 100, gathered(tables, batch), batch)
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_step_follows_the_dense_gradient_and_leaves_other_rows_alone():
    tables, batches = problem(100)
    batch, method = jax.tree.map(lambda x: x[0], batches), METHODS["distmult"]
    dense = jax.jit(jax.grad(lambda t: triple_loss(method, 100, gathered(t, batch), batch)))(tables)
    state, _ = jax.jit(step, static_argnums=0)(method, initial_state(tables), (batch, None))
    for before, after, squares, gradient in zip(
        *(t[:2] for t in (tables, *state[:2], dense)), strict=True
    ):
        moved = -0.3 * np.asarray(gradient) / np.sqrt(np.asarray(squares)[:, None] + 1e-9)
        np.testing.assert_allclose(after, before + moved, atol=1e-4)
    assert np.sum(np.all(np.asarray(state.tables.entities) == tables.entities, axis=1)) > 50


def test_a_step_does_no_work_on_the_whole_entity_table():
    """In the compiled loop, the table is only read by rows and scattered into, never copied."""
    tables, batches = problem(98_765)
    program = descend.lower(METHODS["transe"], initial_state(tables), batches, None).compile()
    assert program.memory_analysis().temp_size_in_bytes < tables.entities.nbytes / 10
