"""One tiny corpus under every model. Its sizes all differ, so that a swapped axis shows.

Compiled code depends on shapes alone, so the tests that share this corpus share its compilation.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import sparse

from topyro.inference.assemble import Spec
from topyro.inference.cavi import cavi
from topyro.inference.engines import Data
from topyro.models import OnGrid, UniformBall, VonMisesFisher

# Document 4 has a mention but no word, 3 has no mention, and 5 has no link.
WORDS = np.array(
    [
        [4, 2, 0, 0, 1, 0, 0],
        [3, 1, 1, 0, 0, 0, 1],
        [0, 1, 3, 2, 0, 0, 0],
        [0, 0, 1, 1, 2, 3, 0],
        [0, 0, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, 1, 2, 3],
    ]
)
MENTIONS = np.array(
    [[2, 1, 0, 0, 0], [1, 0, 0, 0, 1], [0, 3, 1, 0, 0], [0] * 5, [0, 0, 1, 0, 0], [0, 0, 0, 2, 1]]
)
LINKS = np.array([[0, 1], [0, 2], [0, 3], [1, 2], [3, 4]])
(N_DOCS, N_WORDS), N_ENTITIES, N_TOPICS, N_COMMUNITIES = WORDS.shape, 5, 3, 2

_rng = np.random.default_rng(0)
WORD_VECTORS = _rng.normal(size=(N_WORDS, 4))
UNIGRAM = WORDS.sum(0) / WORDS.sum()
ENTITY_VECTORS = _rng.normal(size=(N_ENTITIES, 3))
ENTITY_VECTORS /= np.linalg.norm(ENTITY_VECTORS, axis=1, keepdims=True)

ALPHA = np.array([0.6, 1.4, 0.9])
BETA = _rng.uniform(0.3, 0.9, N_WORDS)
ENTITY_BETA = _rng.uniform(0.3, 0.9, N_ENTITIES)
COMMUNITY_PRIOR = np.array([0.4, 4.0])
RATE_PRIOR = (2.5, 1.5)
DIRECTION_PRIOR = (np.array([0.6, 0.0, -0.8]), 0.7)
KAPPAS, KAPPA_LOGITS = np.array([0.5, 1.5, 3.0, 6.0]), np.array([0.3, 1.0, -0.5, 0.2])

CETE = ["cete", "cete-bernoulli", "cete-gamma"]
MODELS = ["lda", *CETE, "kge-lda-a", "kge-lda-b", "ci-lda", "corr-lda"]


@pytest.fixture(autouse=True)
def float64():
    """A test module that imports this runs in float64."""
    with jax.enable_x64():
        yield


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    words: np.ndarray
    all_mentions: np.ndarray
    radius: float = 1.5

    @property
    def learns_alpha(self):
        return self.name in ("lda", "cete", "ci-lda")

    @property
    def variant(self):
        return {"kge-lda-a": "a", "ci-lda": "a", "kge-lda-b": "b", "corr-lda": "b"}.get(self.name)

    @property
    def on_sphere(self):
        return self.name.startswith("kge")

    @property
    def mentions(self):
        """Those that the model explains: in variant (b), a mention needs a word."""
        return self.all_mentions * (self.words.any(1, keepdims=True) | (self.variant == "a"))

    @property
    def pairs(self):
        """Documents × entities × words: where a pointer may go."""
        return (self.mentions > 0)[:, :, None] & (self.words > 0)[:, None, :]

    @cached_property
    def spec(self):
        priors, options = {} if self.learns_alpha else {"alpha": ALPHA}, {}
        if self.name in CETE:
            priors["community_weights"] = dist.Dirichlet(COMMUNITY_PRIOR)
            priors["topic_embedding"] = UniformBall(self.radius, WORD_VECTORS.shape[1])
            if self.name == "cete-gamma":
                priors["block_rates"] = dist.Gamma(*RATE_PRIOR)
            options = {"word_vectors": WORD_VECTORS, "unigram": UNIGRAM}
            options |= {"n_communities": N_COMMUNITIES, "bernoulli": "bernoulli" in self.name}
        else:
            priors["beta"] = BETA
        if self.variant:
            options = {"variant": self.variant, "n_entities": N_ENTITIES}
            if self.on_sphere:
                options["entity_vectors"] = ENTITY_VECTORS
                priors["topic_direction"] = VonMisesFisher(*DIRECTION_PRIOR)
                priors["kappa"] = OnGrid(KAPPAS, KAPPA_LOGITS)
            else:
                priors["topic_entity"] = dist.Dirichlet(ENTITY_BETA)
        return Spec(N_TOPICS, N_WORDS, priors, **options)

    @cached_property
    def data(self):
        links = LINKS if self.name in CETE else None
        mentions = sparse.csr_array(self.all_mentions) if self.variant else None
        return Data(sparse.csr_array(self.words), links, mentions)

    @cached_property
    def problem(self):
        return self.data.problem(self.spec)

    @cached_property
    def design(self):
        return self.data.design(self.spec)

    def params(self, seed=0):
        """Arbitrary variational parameters, far from any optimum."""
        rng = np.random.default_rng(seed)

        def positive(*shape):
            return rng.uniform(0.8, 4.0, shape)

        def unit(*shape):
            vectors = rng.normal(size=shape)
            return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

        params = {"alpha.value": positive(N_TOPICS) / 2} if self.learns_alpha else {}
        if self.name in CETE:
            params |= {
                "community_weights.concentration": positive(N_COMMUNITIES),
                "community_topic.concentration": positive(N_COMMUNITIES, N_TOPICS),
                "community.probs": rng.dirichlet(np.ones(N_COMMUNITIES), N_DOCS),
                "topic_embedding.value": unit(N_TOPICS, 4) * min(0.6, self.radius / 2),
            }
            if self.name != "cete-gamma":
                return params | {"block_rates.value": rng.uniform(0.3, 1.6, 3)}
            return params | {f"block_rates.{arg}": positive(3) for arg in ("concentration", "rate")}
        params["doc_topic.concentration"] = positive(N_DOCS, N_TOPICS)
        params["topic_word.concentration"] = positive(N_TOPICS, N_WORDS)
        if self.on_sphere:
            params["topic_direction.direction"] = unit(N_TOPICS, 3)
            params["topic_direction.concentration"] = 2 * positive(N_TOPICS)
            params["kappa.logits"] = 1.5 * rng.normal(size=(N_TOPICS, len(KAPPAS)))
        elif self.variant:
            params["topic_entity.concentration"] = positive(N_TOPICS, N_ENTITIES)
        if self.variant == "b":
            params["pointer.probs"] = rng.exponential(size=self.pairs.sum())
        return params

    def ascend(self, n_steps, params=None):
        """The last parameters of coordinate ascent, and its ELBO at every step."""
        steps = list(islice(cavi(self.problem, params or self.params()), n_steps))
        return steps[-1][0], np.array([elbo for _, elbo, _ in steps])

    @cached_property
    def optimum(self):
        return self.ascend(400)[0]


@cache
def case(name, radius=1.5):
    return Case(name, WORDS, MENTIONS, radius)
