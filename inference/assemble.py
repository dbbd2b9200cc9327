"""From a model's settings and `priors=` to its closed-form parts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import Partial

from topyro.inference.blend import BlendedTopics
from topyro.inference.cete import CommunityMixture, EmbeddedTopics, word_log_weights
from topyro.inference.entities import Directions, KappaGrid, SphereTopics, kappa_statistic
from topyro.inference.gradient_site import GradientSite, expectation, log_moments, mean_of
from topyro.inference.joint import JointMixture, Profiles
from topyro.inference.lda import DocumentMixture
from topyro.inference.links import BernoulliLinks, GammaRates, Network, PointRates, PoissonLinks
from topyro.inference.problem import Parts
from topyro.inference.sites import (
    Concentration,
    DirichletSite,
    KnownProportions,
    Site,
    log_normaliser,
)
from topyro.models import baselines, cete, cete_guide, kge_lda, kge_lda_guide, lda, lda_guide
from topyro.models.cete import cete_sites
from topyro.models.distributions import OnGrid, UniformBall, VonMisesFisher
from topyro.models.families import unwrapped
from topyro.models.joint import STRENGTH, joint, joint_guide, joint_priors
from topyro.models.kge_lda import entity_sites
from topyro.models.lda import lda_sites
from topyro.models.priors import ALPHA_START, BETA, Prior, Priors

_JOINT_SETTINGS = ("n_communities", "link_weight", "strength")


@dataclass(frozen=True)
class Spec:
    """All that defines a model, apart from the documents' counts.

    `n_communities` makes it CeTe, and `variant` makes it KGE-LDA, or without `entity_vectors`
    CI-LDA and Corr-LDA. `links_only` cuts CeTe down to DCSBM. `word_vectors` without communities
    make it TopicVec, or with an `embedding_share` LF-LDA. A `link_weight` makes it Joint.
    """

    n_topics: int
    n_words: int
    priors: Mapping[str, Any] = field(default_factory=dict)
    n_communities: int | None = None
    word_vectors: np.ndarray | None = None
    unigram: np.ndarray | None = None
    bernoulli: bool = False
    embedding_rate: float | None = None  # follow the schedule of equation (11)
    variant: str | None = None
    n_entities: int = 0
    entity_vectors: np.ndarray | None = None
    embedding_share: float | None = None
    links_only: bool = False
    link_weight: float | None = None
    strength: float = STRENGTH

    def checked_priors(self) -> Priors:
        if self.link_weight is not None:
            assert self.n_communities is not None
            dims = [
                0 if v is None else v.shape[1] for v in (self.word_vectors, self.entity_vectors)
            ]
            return joint_priors(self.priors, self.n_words, self.n_topics, self.n_communities, *dims)
        if self.links_only:
            return Priors(self.priors, baselines.dcsbm_sites(self.n_topics))
        if self.n_communities is not None:
            assert self.word_vectors is not None
            sites = cete_sites(self.word_vectors.shape[1], self.n_topics, self.n_communities)
            return Priors(self.priors, sites)
        sites = lda_sites(1, self.n_words, self.n_topics)  # one prior serves new documents too
        if self.word_vectors is not None:
            dim, table = self.word_vectors.shape[1], self.embedding_share is not None
            sites = baselines.embedded_sites(1, self.n_words, dim, self.n_topics, table)
        if self.variant is not None:
            dim = 0 if self.entity_vectors is None else self.entity_vectors.shape[1]
            sites |= entity_sites(self.n_entities, dim, self.n_topics)
        return Priors(self.priors, sites)

    def program(self) -> tuple[Callable, Callable]:
        """The NumPyro program and guide, as functions of a `Design` alone."""
        functions: tuple[Callable, Callable] = lda, lda_guide
        options: dict[str, Any] = {"n_topics": self.n_topics, "priors": self.priors}
        if self.link_weight is not None:
            functions = joint, joint_guide
            options |= {name: getattr(self, name) for name in _JOINT_SETTINGS}
        elif self.links_only:
            functions = baselines.dcsbm, baselines.dcsbm_guide
            options["n_communities"] = options.pop("n_topics")
        elif self.n_communities is not None:
            functions = cete, cete_guide
            options |= {"n_communities": self.n_communities, "bernoulli": self.bernoulli}
        elif self.variant is not None:
            functions = kge_lda, kge_lda_guide
            options |= {"variant": self.variant}
        elif self.embedding_share is not None:
            functions = baselines.lflda, baselines.lflda_guide
            options |= {"embedding_share": self.embedding_share}
        elif self.word_vectors is not None:
            functions = baselines.topicvec, baselines.topicvec_guide
        return partial(functions[0], **options), partial(functions[1], **options)


def assemble(spec: Spec, n_docs: int, links: np.ndarray | None = None) -> Parts:
    """Each site gets its exact update if its prior has one, and gradient steps otherwise."""
    priors = spec.checked_priors()
    words = _words(priors, spec)
    if spec.n_communities is not None:
        mixture = CommunityMixture(
            _proportions(priors, "community_weights"),
            _community_topics(priors, spec),
            _links(priors, Network.of(np.zeros((0, 2)) if links is None else links, n_docs), spec),
            spec.n_communities,
        )
        if spec.link_weight is None:
            return jax.device_put(Parts(mixture, words))
        around = JointMixture(mixture, np.asarray(spec.link_weight, float))
        return jax.device_put(Parts(around, words, _entities(priors, spec)))
    documents = DocumentMixture(_proportions(priors, "doc_topic", "alpha"))
    return jax.device_put(Parts(documents, words, _entities(priors, spec), spec.variant == "b"))


def gradient_sites(parts: Parts) -> list[str]:
    """The sites that have no closed-form update."""
    nodes = jax.tree.leaves(parts, is_leaf=lambda node: isinstance(node, GradientSite))
    return [node.name for node in nodes if isinstance(node, GradientSite)]


def _conjugate(prior: Prior, family: type) -> Any:
    """The prior's distribution, if it is of the `family` that has an exact update."""
    base = unwrapped(prior.distribution)
    return base if isinstance(base, family) and prior.guide is None and not prior.learn else None


def _by_gradient(priors: Priors, name: str, statistic: Callable, *arguments: Any) -> GradientSite:
    prior = priors.prior(name)
    return GradientSite(name, priors.sites[name][0], prior, Partial(statistic, *arguments))


def _proportions(priors: Priors, name: str, hyperparameter: str | None = None) -> Site:
    if hyperparameter is None or name in priors.given:
        if (prior := _conjugate(priors.prior(name), dist.Dirichlet)) is None:
            return _by_gradient(priors, name, log_moments)
        return DirichletSite(name, Concentration(1.0 * prior.concentration))
    given, ones = priors.given.get(hyperparameter), np.ones(priors.sites[name][1])
    if isinstance(given, Prior):
        return DirichletSite(name, _by_gradient(priors, hyperparameter, _concentration_moments))
    if given is None and hyperparameter == "alpha":
        return DirichletSite(name, Concentration(ALPHA_START * ones, "alpha"))
    return DirichletSite(name, Concentration((BETA if given is None else given) * ones))


def _community_topics(priors: Priors, spec: Spec) -> Site:
    if spec.links_only:
        return KnownProportions(np.eye(spec.n_topics))
    if spec.link_weight is None:
        return _proportions(priors, "community_topic", "alpha")
    return Profiles(
        priors.given["alpha"] * np.ones(spec.n_topics), np.asarray(spec.strength, float)
    )


def _concentration_moments(q: dist.Distribution) -> tuple[Array, Array]:
    return mean_of(q), expectation(q, log_normaliser)


def _links(priors: Priors, network: Network, spec: Spec) -> PoissonLinks | BernoulliLinks:
    given = priors.given.get("block_rates")
    if isinstance(given, Prior):
        if spec.bernoulli:
            raise ValueError("A prior on 'block_rates' needs Poisson links, not Bernoulli ones.")
        if (gamma := _conjugate(given, dist.Gamma)) is None:
            return PoissonLinks(network, _by_gradient(priors, "block_rates", _rate_moments))
        return PoissonLinks(network, GammaRates(1.0 * gamma.concentration, 1.0 * gamma.rate))
    value = (1.0 if given is None else given) * np.ones(priors.sites["block_rates"][1])
    if not spec.bernoulli:
        return PoissonLinks(network, PointRates(value, learned=given is None))
    links = BernoulliLinks.of(network, PointRates(value, learned=given is None))
    if given is not None and value.max() > links.bound:
        raise ValueError(f"Bernoulli links need 'block_rates' of at most {links.bound:.3g} here.")
    return links


def _rate_moments(q: dist.Distribution) -> tuple[Array, Array]:
    return log_moments(q), mean_of(q)


def _words(priors: Priors, spec: Spec) -> Site:
    if spec.links_only:  # its documents are read as empty, over a vocabulary of one word
        return KnownProportions(np.ones((spec.n_topics, 1)))
    if spec.word_vectors is None:
        return _proportions(priors, "topic_word", "beta")
    embedded = _embedded_topics(priors, spec)
    if spec.embedding_share is None:
        return embedded
    table = _proportions(priors, "topic_word", "beta")
    return BlendedTopics(table, embedded, np.asarray(spec.embedding_share))


def _embedded_topics(priors: Priors, spec: Spec) -> Site:
    assert spec.unigram is not None
    vectors, log_unigram = spec.word_vectors, np.log(spec.unigram)
    ball = _conjugate(priors.prior("topic_embedding"), UniformBall)
    if ball is None or ball.batch_shape:
        return _by_gradient(priors, "topic_embedding", _word_moments, vectors, log_unigram)
    radius = np.asarray(ball.radius, float)
    return EmbeddedTopics(vectors, log_unigram, radius, spec.n_topics, spec.embedding_rate)


def _word_moments(word_vectors: Array, log_unigram: Array, q: dist.Distribution) -> Array:
    return expectation(q, partial(word_log_weights, word_vectors, log_unigram))


def _entities(priors: Priors, spec: Spec) -> Site | None:
    if spec.variant is None:
        return None
    if spec.entity_vectors is None:
        return _proportions(priors, "topic_entity")
    direction: Site = _by_gradient(priors, "topic_direction", mean_of)
    if (prior := _conjugate(priors.prior("topic_direction"), VonMisesFisher)) is not None:
        direction = Directions(prior.direction, np.asarray(prior.concentration, float))
    dim = spec.entity_vectors.shape[1]
    if (grid := _conjugate(priors.prior("kappa"), OnGrid)) is None:
        kappa: Site = _by_gradient(priors, "kappa", _kappa_moments, np.zeros(dim))
    else:
        kappa = KappaGrid(grid.values, grid.logits, dim, spec.n_topics)
    return SphereTopics(spec.entity_vectors, direction, kappa)


def _kappa_moments(origin: Array, q: dist.Distribution) -> tuple[Array, Array]:
    """`origin` carries the dimension as a shape, which stays static under `jit`."""
    return expectation(q, partial(kappa_statistic, len(origin)))
