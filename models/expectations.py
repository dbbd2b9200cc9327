"""Expectations under a guide's factors that have a closed form. Others return None."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import Distribution, kl_divergence

from topyro.models.distributions import LogisticNormal, OnGrid, StickBreaking, VonMisesFisher
from topyro.models.families import unwrapped
from topyro.models.special import (
    digamma,
    gammaln,
    row_sums,
    safe_log,
    vmf_log_peak,
    vmf_mean_length,
)


def expected_log(q: Distribution) -> Array | None:
    """E log x. For a logistic normal this is Blei and Lafferty's lower bound on it."""
    q = unwrapped(q)
    if isinstance(q, dist.Dirichlet):
        return digamma(q.concentration) - digamma(q.concentration.sum(-1, keepdims=True))
    if isinstance(q, dist.Gamma):
        return digamma(q.concentration) - jnp.log(q.rate)
    if isinstance(q, StickBreaking):
        both = digamma(q.concentration1 + q.concentration0)
        return q.log_pieces(digamma(q.concentration1) - both, digamma(q.concentration0) - both)
    if isinstance(q, LogisticNormal):
        return q.loc - jax.nn.logsumexp(q.loc + q.scale**2 / 2, -1, keepdims=True)
    if isinstance(q, dist.Delta):
        return safe_log(q.v)
    return None


def exact_kl(q: Distribution, prior: Distribution) -> Array | None:
    """KL(q ‖ prior) for each batch element of `q`; for a point estimate, −log prior."""
    if isinstance(q, dist.Delta):
        return -prior.log_prob(q.v)
    kl = _kl(unwrapped(q), unwrapped(prior))
    if kl is None:
        return None
    return kl.sum(tuple(range(len(q.batch_shape), kl.ndim)))


def _kl(q: Distribution, p: Distribution) -> Array | None:
    if type(q) is not type(p):
        return None
    if isinstance(q, dist.Dirichlet):  # NumPyro's own is several times slower to differentiate
        a, b = q.concentration, jnp.asarray(p.concentration)
        entries = gammaln(b) - gammaln(a) + (a - b) * expected_log(q)
        return gammaln(a.sum(-1)) - gammaln(b.sum(-1)) + row_sums(entries)
    if isinstance(q, dist.Gamma | dist.Normal):
        return kl_divergence(q, p)
    if isinstance(q, dist.LogNormal):
        return kl_divergence(q.base_dist, p.base_dist)
    if isinstance(q, dist.CategoricalProbs):
        return jnp.sum(q.probs * (safe_log(q.probs) - safe_log(p.probs)), -1)
    if isinstance(q, OnGrid):
        return jnp.sum(jnp.exp(q.log_probs) * (q.log_probs - p.log_probs), -1)
    if isinstance(q, StickBreaking):
        return row_sums(_beta_kl(*q.get_args().values(), *p.get_args().values()))
    if isinstance(q, VonMisesFisher):
        dim = q.event_shape[0]
        own = q.concentration * (1 - vmf_mean_length(dim, q.concentration))
        other = p.concentration * (1 - jnp.sum(q.mean * p.direction, -1))
        return vmf_log_peak(dim, q.concentration) - vmf_log_peak(dim, p.concentration) + other - own
    if isinstance(q, LogisticNormal) and q.correlation_tril is None:
        return _logistic_normal_kl(q, p)
    return None


def _beta_kl(a: Array, b: Array, prior_a: Array, prior_b: Array) -> Array:
    def part(own: Array, prior: Array) -> Array:
        return gammaln(prior) - gammaln(own) + (own - prior) * digamma(own)

    return part(a, prior_a) + part(b, prior_b) - part(a + b, prior_a + prior_b)


def _logistic_normal_kl(q: LogisticNormal, p: LogisticNormal) -> Array:
    """The KL between the Gaussians of the contrasts η_k − η_K."""
    offset, size = q.loc - p.loc, q.event_shape[0]
    if p.correlation_tril is None:
        weight = p.scale**-2.0
        total = weight.sum(-1, keepdims=True)
        centred = offset - jnp.sum(weight * offset, -1, keepdims=True) / total
        spread = weight * centred**2 + (weight - weight**2 / total) * q.scale**2
    else:
        contrast = jnp.eye(size - 1, size).at[:, -1].set(-1.0)
        precision = contrast.T @ jnp.linalg.solve(p.contrast_covariance, contrast)
        spread = offset * (offset @ precision) + jnp.diag(precision) * q.scale**2
    return (spread.sum(-1) - (size - 1) + p.contrast_log_det - q.contrast_log_det) / 2
