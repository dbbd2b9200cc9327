"""Which back end runs the passes, and what keeps a fit exact away from the CPU."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

VARIABLE = "TOPYRO_BACKEND"

# `jax.jit` for a function that no other traces. LLVM's default level, 3, takes half as long again
# to compile, which is most of a small fit, and its code is no faster. A level in XLA_FLAGS wins.
_LEVEL = "xla_backend_optimization_level"
_GIVEN = re.findall(rf"--{_LEVEL}=(\d)", os.environ.get("XLA_FLAGS", ""))
jit = partial(jax.jit, compiler_options={_LEVEL: int(_GIVEN[-1]) if _GIVEN else 2})


def passes_in_jax() -> bool:
    """True on any device but the CPU, and there too with TOPYRO_BACKEND=jax."""
    forced = os.environ.get(VARIABLE, "")
    if forced.lower() not in ("", "jax"):
        raise ValueError(
            f"{VARIABLE} must be 'jax' or unset, not {forced!r}. To keep a fit on the CPU, in "
            "Numba, unset it and set JAX_PLATFORMS=cpu."
        )
    return bool(forced) or jax.default_backend() != "cpu"


@contextmanager
def full_precision() -> Iterator[None]:
    """Within this, a GPU multiplies float32 matrices in float32, unless the user chose otherwise.

    Its default, TensorFloat-32, keeps three digits: too few for the line searches and the ELBO.
    """
    chosen = jax.config.values["jax_default_matmul_precision"]
    with jax.default_matmul_precision(chosen or ("highest" if passes_in_jax() else None)):
        yield


def wide_sum(terms: Any) -> float:
    """A sum in float64, or rounding would hide a rise. Only the result leaves the device."""
    if not passes_in_jax():
        return np.asarray(terms).sum(dtype=np.float64)
    with jax.enable_x64():
        return float(_sum_in_float64(terms))


@jax.jit
def _sum_in_float64(terms: Array) -> Array:
    return jnp.sum(terms, dtype=jnp.float64)
