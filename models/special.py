"""Special functions that JAX lacks, or evaluates too slowly for a table of a million entries.

All are plain arithmetic, so they fuse under `jit` and differentiate cheaply. In float64 they
are good to about 1e-12.
"""

import math
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.polynomial import Polynomial

_BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
_EVEN = 2.0 * np.arange(1, 8)
_DEBYE_FROM_ORDER = 24


def _series(coefficients: np.ndarray, x: Array) -> Array:
    total = jnp.zeros_like(x)
    for coefficient in coefficients[::-1]:
        total = total * x + float(coefficient)
    return total


def digamma(x: ArrayLike) -> Array:
    """ψ(x) for x > 0: seven steps of ψ(x) = ψ(x + 1) − 1/x, then the asymptotic series."""
    x = jnp.asarray(x)
    shifted, pair = x + 7.0, (x + 1.0) * (x + 6.0)
    steps = (2.0 * x + 7.0) * (1.0 / pair + 1.0 / (pair + 4.0) + 1.0 / (pair + 6.0))
    inverse = 1.0 / shifted
    tail = inverse**2 * _series(_BERNOULLI / _EVEN, inverse**2)
    # Ending on a division makes XLA fuse all of the above into one loop, however it is used.
    return (x * (jnp.log(shifted) - 0.5 * inverse - tail - steps) - 1.0) / x


def gammaln(x: ArrayLike) -> Array:
    """log Γ(x) for x > 0: six steps of Γ(x) = Γ(x + 1) / x, then Stirling's series."""
    x = jnp.asarray(x)
    shifted = x + 6.0
    inverse = 1.0 / shifted
    square = inverse**2
    pair = x * (x + 5.0) * square  # divided early, so that the product cannot overflow
    steps = jnp.log(pair * (pair + 4.0 * square) * (pair + 6.0 * square))
    tail = inverse * _series(_BERNOULLI / (_EVEN * (_EVEN - 1)), square)
    return (x - 0.5) * jnp.log(shifted) - shifted + 0.5 * math.log(2 * math.pi) + tail - steps


@cache
def _debye_series(order: float) -> np.ndarray:
    """Coefficients in p of Σ_k U_k(p) / order^k (DLMF 10.41.3 and 10.41.9)."""
    p = Polynomial([0.0, 1.0])
    term = total = Polynomial([1.0])
    for k in range(1, 8):
        term = p**2 * (1 - p**2) * term.deriv() / 2 + ((1 - 5 * p**2) * term).integ() / 8
        total = total + term / order**k
    return total.coef


def _debye(order: float, kappa: Array) -> Array:
    """log(I_order(κ) κ^−order e^−κ), for a large order and any κ."""
    root = jnp.sqrt(order**2 + kappa**2)
    return (
        order**2 / (root + kappa)
        - order * jnp.log(order + root)
        - 0.5 * jnp.log(2 * math.pi * root)
        + jnp.log(_series(_debye_series(order), order / root))
    )


def _bessel(order: float, kappa: Array) -> tuple[Array, Array]:
    """With f_ν = I_ν(κ) / κ^ν: log(f_order e^−κ), and f_(order+1) / f_order.

    Starts at an order where Debye's expansion is accurate, and steps down by
    f_(ν−1) = 2ν f_ν + κ² f_(ν+1), the direction in which the recurrence is stable.
    """
    steps = max(0, math.ceil(_DEBYE_FROM_ORDER - order))
    top = order + steps
    log_scaled = _debye(top, kappa)
    # The same expansion for the ratio, with the large terms cancelled by hand.
    low, high = jnp.sqrt(top**2 + kappa**2), jnp.sqrt((top + 1) ** 2 + kappa**2)
    gap = (2 * top + 1) / (low + high)
    ratio = (
        jnp.exp(gap - top * jnp.log1p((1 + gap) / (top + low)) - 0.5 * jnp.log1p(gap / low))
        * _series(_debye_series(top + 1), (top + 1) / high)
        / _series(_debye_series(top), top / low)
        / (top + 1 + high)
    )
    for step in range(steps):
        ratio = 1.0 / (2 * (top - step) + kappa**2 * ratio)
        log_scaled = log_scaled - jnp.log(ratio)
    return log_scaled, ratio


def vmf_log_peak(dim: int, kappa: ArrayLike) -> Array:
    """log C_d(κ) + κ: the von Mises-Fisher log density at its mode, which stays small.

    C_d(κ) = κ^(d/2−1) / ((2π)^(d/2) I_(d/2−1)(κ)).
    """
    return -_bessel(dim / 2 - 1, 1.0 * jnp.asarray(kappa))[0] - dim / 2 * math.log(2 * math.pi)


def vmf_mean_length(dim: int, kappa: ArrayLike) -> Array:
    """The length of a von Mises-Fisher distribution's mean: I_(d/2)(κ) / I_(d/2−1)(κ)."""
    kappa = 1.0 * jnp.asarray(kappa)
    return kappa * _bessel(dim / 2 - 1, kappa)[1]


def safe_log(x: ArrayLike) -> Array:
    """log x, finite at zero, so that 0 · log 0 is 0."""
    x = jnp.asarray(x)
    return jnp.log(jnp.maximum(x, jnp.finfo(x.dtype).tiny))


def length(x: ArrayLike) -> Array:
    """The Euclidean length along the last axis, positive and differentiable at zero."""
    return jnp.sqrt(jnp.maximum(jnp.sum(jnp.square(x), axis=-1), 1e-24))


def onto_sphere(x: Array) -> Array:
    return x / length(x)[..., None]


def into_ball(x: Array, radius: ArrayLike) -> Array:
    return x * jnp.minimum(1.0, radius / length(x))[..., None]


def row_sums(x: Array) -> Array:
    """`x.sum(-1)`, as a product.

    XLA's CPU back end does not fuse the arithmetic that feeds a reduction, but stores each
    intermediate table. After `digamma` or `gammaln` that is ten times slower than this.
    """
    x = jnp.asarray(x)
    return jnp.matmul(x, jnp.ones(x.shape[-1], x.dtype), precision="highest")


def column_sums(x: Array) -> Array:
    """`x.sum(0)`, as a product, since XLA's CPU reduction rounds by the number of threads."""
    return row_sums(x.T)


def transposed(x: Array) -> Array:
    """`x.T` as a table of its own, for the left of a product.

    XLA would fold the transpose into a kind of product that rounds by the number of threads.
    """
    return lax.optimization_barrier(jnp.asarray(x).T)
