import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from topyro.corpus import Vectors
from topyro.kg import Embedding, Graph, evaluate, rank, ranking
from topyro.kg.scores import distmult

RING = [(str(i), "rs"[i % 2], str((i + 1) % 6)) for i in range(6)]
triples = st.lists(
    st.tuples(st.sampled_from("012345"), st.sampled_from("rs"), st.sampled_from("012345")),
    min_size=1,
    max_size=12,
)


def embedding_of(entities, relations):
    graph = Graph.from_triples(RING)
    return Embedding(graph, distmult, Vectors(graph.entities, entities), np.float32(relations))


@given(test=triples, known=triples, seed=st.integers(0, 1000))
def test_ranks_equal_scipys_over_the_filtered_candidates(test, known, seed):
    rng = np.random.default_rng(seed)
    entities, relations = rng.integers(-1, 2, (6, 2)), rng.integers(-1, 2, (4, 2))  # many ties
    true = {*RING, *test, *known}
    expected = []
    for h, r, t in dict.fromkeys(test):
        forward, backward = relations["rs".index(r)], relations["rs".index(r) + 2]
        tails = [int(t)] + [e for e in range(6) if (h, r, str(e)) not in true]
        heads = [int(h)] + [e for e in range(6) if (str(e), r, t) not in true]
        expected.append(
            [
                rankdata(-entities[tails] @ (entities[int(h)] * forward))[0],
                rankdata(-entities[heads] @ (entities[int(t)] * backward))[0],
            ]
        )
    found = rank(embedding_of(entities, relations), *map(Graph.from_triples, (test, known)))
    np.testing.assert_array_equal(found, expected)


def test_constant_scores_rank_in_the_middle_and_unseen_names_are_counted():
    test = [("0", "r", "3"), ("0", "r", "new"), ("newer", "r", "new"), ("0", "other", "1")]
    scores = evaluate(embedding_of(np.zeros((6, 2)), np.zeros((4, 2))), Graph.from_triples(test))
    assert scores == {
        "mrr": pytest.approx(1 / 3),  # five candidates on each side
        "hits_at_1": 0,
        "hits_at_3": 1,
        "hits_at_10": 1,
        "ranked_triples": 1,
        "skipped_triples": 3,
        "unseen_entities": 2,
        "unseen_relations": 1,
    }


def test_nan_scores_rank_last():
    embedding = embedding_of(np.ones((6, 2)), np.full((4, 2), np.nan))
    assert rank(embedding, Graph.from_triples([("0", "r", "3")])).tolist() == [[5, 5]]


def test_scores_are_made_in_bounded_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    embedding = embedding_of(rng.normal(size=(6, 2)), rng.normal(size=(4, 2)))
    test = Graph.from_triples((h, "r", t) for h in range(4) for t in range(2))
    expected, sizes, block_scores = rank(embedding, test), [], ranking.block_scores

    def recording(*args):
        sizes.append((block := block_scores(*args)).size)
        return block

    monkeypatch.setattr(ranking, "MOST_SCORES_AT_ONCE", 12)
    monkeypatch.setattr(ranking, "block_scores", recording)
    np.testing.assert_array_equal(rank(embedding, test), expected)
    assert max(sizes) == 12


def test_test_triples_of_another_graph_are_refused():
    embedding = embedding_of(np.ones((6, 2)), np.ones((4, 2)))
    with pytest.raises(ValueError, match="No test triple"):
        evaluate(embedding, Graph.from_triples([("0", "3", "r")]))
