from dataclasses import replace

import numpy as np
import pytest

from topyro.report import Explorable, Fitted

THEMES = [
    ["star", "galaxy", "orbit", "comet"],
    ["gene", "cell", "protein", "enzyme"],
    ["bank", "loan", "price", "trade"],
    ["закон", "суд", "法律", "δίκη"],
]


class Model(Explorable):
    def __init__(self, fitted):
        self.fitted = fitted

    def _fitted(self):
        return self.fitted


@pytest.fixture
def explore():
    return Model


@pytest.fixture(scope="session")
def fitted():
    """Four topics of four words and a shared one. Document i is about topic i % 4.

    Later documents are purer. The last has no words, and the largest share of topic 0.
    """
    n = 41
    theme = np.arange(n) % 4
    purity = np.linspace(0.5, 0.9, n)[:, None]
    own_words = np.kron(np.eye(4), [0.3, 0.2, 0.1, 0.05]) * 0.999 + 0.65 * 0.001 / 16
    return Fitted(
        ids=[f"{i:03}" for i in range(n)],
        vocabulary=[word for words in THEMES for word in words] + ["common"],
        doc_topic=purity * np.eye(4)[theme] + (1 - purity) / 4,
        topic_word=np.column_stack([own_words, np.full(4, 0.35)]),
        doc_lengths=np.array([20] * (n - 1) + [0]),
        word_counts=np.array([60, 40, 20, 10] * 4 + [280]),
        coherence=np.array([0.1, 0.4, 0.3, 0.2]),
        elbo=np.array([-900.0, -800.0, -790.0]),
        summary={
            "model": "Joint",
            "settings": {"n_topics": np.int64(4), "alpha": 0.25},
            "counts": {"tokens": 1800},
            "convergence": {"converged": True},
            "fit_seconds": 1.5,
            "warnings": ["1 document has no words."],
        },
        texts=[f"Title {i}\n\n{' '.join(THEMES[i % 4])}" for i in range(n - 1)] + ["the and"],
        links=np.array([(i, i + 4) for i in range(n - 4)] + [(0, 1), (2, 3), (1, 2)]),
        doc_community=np.eye(3)[theme // 2],  # community 2 is empty
        community_topic=np.array([[0.5, 0.4, 0.06, 0.04], [0.04, 0.06, 0.4, 0.5], [0.25] * 4]),
        entity_ids=["Q1", "Q2", "Q3"],
        entity_names=["Sun", "DNA", "Euro"],
        topic_entity=np.array([[0.9, 0.1, 0], [0, 1, 0], [0.3, 0, 0.7], [0, 0, 0]]),
    )


@pytest.fixture(scope="session")
def bare():
    """The least that a fit can be: one topic, two documents, two words, no texts, no ELBO."""
    return Fitted(
        ids=["a", "b"],
        vocabulary=["x", "y"],
        doc_topic=np.ones((2, 1)),
        topic_word=np.array([[0.25, 0.75]]),
        doc_lengths=np.array([1, 3]),
        word_counts=np.array([1, 3]),
        coherence=np.array([np.nan]),
        elbo=np.array([]),
    )


@pytest.fixture(scope="session")
def many_topics(fitted):
    """500 topics in ten families, with the family as topic number modulo 10."""
    rng = np.random.default_rng(0)
    return replace(
        fitted,
        vocabulary=[f"word{i}" for i in range(600)],
        word_counts=np.full(600, 5),
        doc_topic=rng.dirichlet(np.ones(500), 41),
        topic_word=rng.dirichlet(np.full(600, 0.05), 500),
        topic_embeddings=2 * rng.normal(size=(10, 30))[np.arange(500) % 10]
        + rng.normal(size=(500, 30)),
        coherence=rng.random(500),
        community_topic=rng.dirichlet(np.ones(500), 3),
        topic_entity=None,
    )
