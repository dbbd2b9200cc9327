"""How plausible each method finds one triple. Higher is always more plausible.

A score takes the head's vector, the relation's parameters and the tail's vector. The trainer and
the evaluator `vmap` it over heads and over tails, which turns every dot product with the tail into
one matrix product. So a score is fast when the tail meets the head in dot products only.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Vector = Float[Array, "dim"]
Matrix = Float[Array, "dim dim"]
Scalar = Float[Array, ""]
Score = Callable[[Vector, Any, Vector], Scalar]

PRECISION = "highest"  # a GPU's default keeps three digits, which `squared_distance` would cancel


def squared_distance(a: Vector, b: Vector) -> Scalar:
    """‖a − b‖² = −2 a·b + ‖a‖² + ‖b‖², as a single dot product.

    Added afterwards, ‖b‖² would have a gradient that XLA sums in an order set by the thread count.
    """
    return jnp.append(-2 * a, jnp.array([a @ a, 1])) @ jnp.append(b, jnp.array([1, b @ b]))


def transe(head: Vector, relation: Vector, tail: Vector) -> Scalar:
    """−½‖h + r − t‖² (Bordes et al., 2013)."""
    return -squared_distance(head + relation, tail) / 2


def transh(head: Vector, relation: tuple[Vector, Vector], tail: Vector) -> Scalar:
    """−½‖h⊥ + r − t⊥‖², where x⊥ = x − (w·x) w for a unit normal w (Wang et al., 2014).

    The paper penalises the part of r that leaves the plane; here it is projected away.
    """
    translation, normal = relation
    normal = normal / jnp.linalg.norm(normal)
    moved = head + translation
    moved = moved - (normal @ moved) * normal
    # `moved` lies in the plane, so the tail's part along the normal only adds its own square.
    return -(squared_distance(moved, tail) - (normal @ tail) ** 2) / 2


def transr(head: Vector, relation: tuple[Vector, Matrix], tail: Vector) -> Scalar:
    """−½‖hM + r − tM‖² (Lin et al., 2015)."""
    translation, matrix = relation
    return transe(head @ matrix, translation, tail @ matrix)


def distmult(head: Vector, relation: Vector, tail: Vector) -> Scalar:
    """Σᵢ hᵢ rᵢ tᵢ (Yang et al., 2015)."""
    return (head * relation) @ tail


def hole(head: Vector, relation: Vector, tail: Vector) -> Scalar:
    """r·(h ⋆ t) / √d, with ⋆ the circular correlation (Nickel et al., 2016).

    That equals (h ∗ r)·t / √d for the convolution ∗, which keeps the tail out of the FFT. The
    paper has no √d; with it, scores have DistMult's scale at every dimension.
    """
    spectrum = jnp.fft.rfft(head) * jnp.fft.rfft(relation, norm="ortho")
    return jnp.fft.irfft(spectrum, n=len(head)) @ tail


def analogy(head: Vector, relation: Vector, tail: Vector) -> Scalar:
    """hᵀ B t, with B made of scalars and of 2 × 2 blocks [[x, y], [−y, x]] (Liu et al., 2017).

    As in the paper, half of the coordinates are scalars.
    """
    cuts = [len(head) // 4, len(head) // 4 * 2]
    first, second, rest = jnp.split(head, cuts)
    x, y, scalars = jnp.split(relation, cuts)
    return jnp.concatenate([first * x - second * y, first * y + second * x, rest * scalars]) @ tail


def score_all(
    score: Score, heads: Float[Array, "heads dim"], relation: Any, tails: Float[Array, "tails dim"]
) -> Float[Array, "heads tails"]:
    """Every head against every tail, under one relation."""
    return jax.vmap(jax.vmap(score, (None, None, 0)), (0, None, None))(heads, relation, tails)
