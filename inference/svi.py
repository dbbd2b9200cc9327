"""Gradient SVI: `numpyro.infer.SVI` on a program and its guide, with any optax optimiser."""

from collections.abc import Callable
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpyro import handlers
from numpyro.infer import SVI

from topyro.inference.device import full_precision, jit
from topyro.inference.elbo import MeanFieldELBO
from topyro.inference.loop import TOL, History, Steps, not_finite, run
from topyro.inference.minibatches import batch_designs, partition
from topyro.inference.sites import Params
from topyro.models.design import Design

FEWEST_STEPS_PER_CHUNK = 16


def default_optimiser() -> optax.GradientTransformation:
    """Adam, with a rate that rises to 0.1 over 20 steps, to keep a good start, and then falls."""
    return optax.adam(lambda n: 0.1 * jnp.minimum((n + 1) / 20, 1 / (1 + n / 200)), b2=0.99)


def fit_svi(
    model: Callable,
    guide: Callable,
    design: Design,
    *,
    params: Params | None = None,
    optimiser: optax.GradientTransformation | None = None,
    batch_size: int | None = None,
    max_iter: int = 100,
    tol: float = TOL,
    random_state: int | None = 0,
    progress: bool = False,
) -> tuple[Params, History]:
    """Fit a program of your own. `model` and `guide` take a `Design` and nothing else.

    `params` are starting values, such as a fitted estimator's `params_`; the guide's own are
    used for the rest, with a little noise, since topics that start equal would stay equal.
    """
    rng = np.random.default_rng(random_state)
    steps = gradient_svi(model, guide, design, params or {}, rng, optimiser, batch_size)
    with full_precision():
        params, history = run(steps, max_iter, tol * np.sum(design.words.count), "SVI", progress)
    if history.interrupted:
        raise KeyboardInterrupt
    return params, history


def gradient_svi(
    model: Callable,
    guide: Callable,
    design: Design,
    params: Params,
    rng: np.random.Generator,
    optimiser: optax.GradientTransformation | None = None,
    batch_size: int | None = None,
    elbo: Callable[[Params], float] | None = None,
) -> Steps:
    """An iteration is one jitted chunk of whole passes.

    Its ELBO comes from `elbo`, if the model has a closed form, or else from every minibatch.
    """
    designs = batch_designs(design, partition(design.n_docs, batch_size, rng))
    tokens = jax.tree.map(
        lambda *x: jnp.stack(x), *[(d.words, d.mentions, d.pairs) for d in designs]
    )
    shared = jax.device_put(_with_tokens(design, (None, None, None)))
    key = jax.random.key(int(rng.integers(2**31)))
    loss = MeanFieldELBO()
    svi = SVI(model, _without_assignments(guide), optimiser or default_optimiser(), loss)

    def batch(data: tuple, number: Any) -> Design:
        return _with_tokens(data[0], jax.tree.map(lambda x: x[number], data[1]))

    @jit
    def start(data: tuple, params: Params) -> tuple[Any, Params]:
        state = svi.init(key, batch(data, 0), init_params=params)
        free = svi.optim.get_params(state.optim_state)
        for number, name in enumerate(sorted(set(free) - set(params))):
            free[name] += 0.1 * jax.random.normal(jax.random.fold_in(key, number), free[name].shape)
        state = state._replace(optim_state=svi.optim.init(free))
        return state, svi.get_params(state)

    @jit
    def chunk(state: Any, data: tuple, order: Array) -> tuple[Any, Params, Array]:
        def step(state: Any, number: Array) -> tuple[Any, Array]:
            return svi.update(state, batch(data, number))

        state, losses = jax.lax.scan(step, state, order)
        return state, svi.get_params(state), losses

    @jit
    def terms(params: Params, data: tuple, number: int) -> dict[str, Array]:
        return loss.terms(key, params, model, guide, batch(data, number))

    def estimate(params: Params) -> float:
        values = [list(terms(params, data, number).values()) for number in range(len(designs))]
        return float(np.sum(values, dtype=np.float64)) / len(designs)

    def culprit(state: Any, order: np.ndarray, first_step: int) -> FloatingPointError:
        """Go through a failed chunk again, to the first step that is not finite."""
        for step, number in enumerate(order, first_step):
            before = terms(svi.get_params(state), data, number)
            state, after, _ = chunk(state, data, np.array([number]))
            sites = [name for name, term in before.items() if not np.isfinite(term)]
            if sites or not _finite(after):
                return not_finite(after, step, sites)
        return not_finite(after, step)

    data = shared, tokens
    state, fitted = start(data, params)
    n_passes = -(-FEWEST_STEPS_PER_CHUNK // len(designs))
    for iteration in count():
        yield params | fitted, (elbo or estimate)(params | fitted), iteration * n_passes
        order = np.concatenate([rng.permutation(len(designs)) for _ in range(n_passes)])
        following, fitted, losses = chunk(state, data, order)
        if not _finite((fitted, losses)):
            raise culprit(state, order, iteration * len(order))
        state = following


@jit
def _finite(arrays: Any) -> Array:
    return jnp.array([jnp.isfinite(array).all() for array in jax.tree.leaves(arrays)]).all()


def _with_tokens(design: Design, tokens: tuple) -> Design:
    return Design(**vars(design) | dict(zip(("words", "mentions", "pairs"), tokens, strict=True)))


def _without_assignments(guide: Callable) -> Callable:
    """The guide, with the optimiser kept from the probabilities that the ELBO never reads."""

    def hidden(design: Design) -> None:
        with handlers.block():
            sites = handlers.trace(handlers.seed(guide, 0)).get_trace(design)
        optimal = [name for name, site in sites.items() if site.get("infer", {}).get("optimal")]
        with handlers.block(hide=[f"{name}.probs" for name in optimal]):
            guide(design)

    return hidden
