"""NUTS on LDA, TopicVec and KGE-LDA(a), as a reference for the guide on a small problem."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Dirichlet, Distribution
from numpyro.infer import MCMC, NUTS
from scipy.special import wrightomega

from topyro.inference.diagnostics.marginal import marginal, require_marginal, with_topics_held
from topyro.inference.diagnostics.posterior import Posterior, in_float64, is_point, means
from topyro.inference.sites import Params
from topyro.models.families import unwrapped

MOST_UNKNOWNS = 2_000
MOST_ENTRIES = 5_000
_SHARED_SITES = ("topic_word", "topic_entity", "topic_direction")
# Free coordinates have one dimension to spare, a scale, to which these give a Gaussian density.
_LOG_TOTAL, _SCALE_SPREAD = 3.0, 0.2


def is_small(posterior: Posterior) -> bool:
    """Whether NUTS can afford the topics as well as every document's mixture."""
    spec, data = posterior.spec, posterior.data
    by_entity = spec.n_entities if spec.entity_vectors is None else spec.entity_vectors.shape[1]
    entries = data.counts.nnz + (0 if data.mentions is None else data.mentions.nnz)
    unknowns = spec.n_topics * (posterior.n_docs + spec.n_words + by_entity)
    return unknowns <= MOST_UNKNOWNS and entries <= MOST_ENTRIES


def sample_nuts(
    posterior: Posterior, n_draws: int, seed: int, hold_topics: bool
) -> tuple[dict[str, np.ndarray], int]:
    """Draws by site, and the number of divergences. α, κ and point estimates are always held.

    The chain starts at the guide's means, so that its topics have the guide's numbers.
    """
    require_marginal(posterior)
    factors = posterior.factors()
    held = means(factors)
    shared = [name for name in _SHARED_SITES if name in factors and not is_point(factors[name])]
    free = ("doc_topic", *(() if hold_topics else shared))
    with jax.enable_x64(True):
        read = partial(marginal, posterior.spec.program()[0], posterior.design(), free=free)
        fixed = in_float64(posterior.params) | held
        unchanging = with_topics_held(posterior, held) if hold_topics else None

        @jax.jit
        def potential(position: Params) -> Array:
            values = _values(position)
            problem = unchanging or read(fixed | values)
            priors = (_log_density(name, problem.priors[name], position[name]) for name in free)
            return -sum(priors) - problem.log_likelihood(values["doc_topic"])

        kernel = NUTS(potential_fn=potential, max_tree_depth=7, target_accept_prob=0.9)
        chain = MCMC(kernel, num_warmup=n_draws // 2, num_samples=n_draws, progress_bar=False)
        start = {name: _position(name, held[name]) for name in free}
        chain.run(jax.random.key(seed), init_params=start)
        divergences = int(np.sum(np.asarray(chain.get_extra_fields()["diverging"])))
        return jax.device_get(jax.jit(_values)(chain.get_samples())), divergences


def _log_weights(position: Array) -> Array:
    """Proportions are softmax(x − e^−x).

    Under a concentration a, log θ has a tail of length 1 / a beside a wall of width 1, which no
    one step size can cross. This map shortens the tail to log(1 / a).
    """
    return position - jnp.exp(-position)


def _values(position: Params) -> Params:
    return {
        name: x / jnp.linalg.norm(x, axis=-1, keepdims=True)
        if name == "topic_direction"
        else jax.nn.softmax(_log_weights(x))
        for name, x in position.items()
    }


def _position(name: str, value: np.ndarray) -> np.ndarray:
    if name == "topic_direction":
        return value
    logs = np.log(np.maximum(value, 1e-12)) + _LOG_TOTAL
    return logs + wrightomega(-logs)


def _log_density(name: str, prior: Distribution, position: Array) -> Array:
    """The prior's density in free coordinates, up to a constant."""
    if name == "topic_direction":
        radius = jnp.linalg.norm(position, axis=-1)
        spare = -0.5 * ((radius - 1) / _SCALE_SPREAD) ** 2
        return jnp.sum(prior.log_prob(position / radius[..., None]) + spare)
    log_total = jax.nn.logsumexp(_log_weights(position), axis=-1, keepdims=True)
    logs = _log_weights(position) - log_total
    base: Any = unwrapped(prior)
    if isinstance(base, Dirichlet):  # from the logarithms, since θ itself may underflow
        density = jnp.sum(base.concentration * logs)
    else:
        density = jnp.sum(prior.log_prob(jnp.exp(logs))) + jnp.sum(logs)
    spare = -0.5 * ((log_total - _LOG_TOTAL) / _SCALE_SPREAD) ** 2
    return density + jnp.sum(jax.nn.softplus(-position)) + jnp.sum(spare)
