import pytest
from diagnostics.planted import planted, word_vectors

from topyro import LDA, CeTe


@pytest.fixture(scope="session")
def corpus():
    return planted()


@pytest.fixture(scope="session")
def lda(corpus):
    return LDA(3).fit(corpus)


@pytest.fixture(scope="session")
def gibbs(corpus):
    return LDA(3, inference="gibbs", max_iter=6000, alpha=0.3, beta=0.5).fit(corpus)


@pytest.fixture(scope="session")
def network():
    return planted(n_communities=3)


@pytest.fixture(scope="session")
def cete(network):
    return CeTe(3, 3, word_vectors=word_vectors(network)).fit(network)
