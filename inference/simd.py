"""Scalar functions for Numba loops that LLVM can vectorise, as it cannot calls to libm or `max`.

In float32, `exp` and `log` are short series that are good to rounding. In float64 they are libm's.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

_f = np.float32


def exp(x: Any) -> Any:
    """e^x for x ≤ 0, and never so small that a product with it turns denormal."""
    return math.exp(max(x, -300.0))


def log(x: Any) -> Any:
    """log x for x > 0, and finite at zero."""
    return math.log(max(x, 1e-300))


def _exp_float32(x: Any) -> Any:
    x = max(x, _f(-40))
    power = np.int32(x * _f(1 / math.log(2)) - _f(0.5))
    r = x - _f(power) * _f(math.log(2))
    series = _f(1 / 6) + r * (_f(1 / 24) + r * (_f(1 / 120) + r * _f(1 / 720)))
    series = _f(1) + r * (_f(1) + r * (_f(1 / 2) + r * series))
    return series * np.int32((power + 127) << 23).view(np.float32)


def _log_float32(x: Any) -> Any:
    bits = np.float32(x).view(np.int32)
    power = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa in [1/√2, √2)
    mantissa = np.int32(bits - (power << 23)).view(np.float32)
    s = (mantissa - _f(1)) / (mantissa + _f(1))
    square = s * s
    series = _f(2) + square * (_f(2 / 3) + square * (_f(2 / 5) + square * _f(2 / 7)))
    return s * series + _f(power) * _f(math.log(2))


_OPTIONS: Any = {"fastmath": True, "error_model": "numpy"}


@overload(exp, jit_options=_OPTIONS)
def _choose_exp(x: Any) -> Callable:
    return _exp_float32 if x == numba.float32 else exp


@overload(log, jit_options=_OPTIONS)
def _choose_log(x: Any) -> Callable:
    return _log_float32 if x == numba.float32 else log


@intrinsic
def _larger(typing_context: Any, a: Any, b: Any) -> tuple:
    """`max(a, b)`, as the LLVM intrinsic that vectorises in a reduction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        name = f"llvm.maxnum.f{a.bitwidth}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind, kind]), name
        )
        return builder.call(function, arguments, fastmath=["fast"])

    return a(a, a), generate


larger: Any = _larger  # callers do not pass the typing context
