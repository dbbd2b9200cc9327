"""Sixteen float32 numbers as one value in Numba code, with `+`, `-` and `*`.

Numba vectorises long loops well, but a token's draw is a few dozen numbers and a running sum.
These operations spell such a draw out as LLVM vectors, which LLVM maps to the registers of any
processor. Like Numba's own indexing, they check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# Callers leave out an intrinsic's first argument, which Numba's type stubs do not know.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

LANES = 16
_CACHE_LINE = 64
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def lane_table(n_rows: int, n_topics: int, dtype: type) -> np.ndarray:
    """Zeros, in rows padded to whole blocks of lanes, each block on its own cache line."""
    width = -(-n_topics // LANES) * LANES
    size = n_rows * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(n_rows, width)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """A pointer to `table[row, column]`, which are the first three arguments."""
    table = context.make_array(signature.args[0])(context, builder, args[0])
    index = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    item = cgutils.get_item_pointer(context, builder, signature.args[0], table, index)
    return builder.bitcast(item, pointee.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    zeros = ir.VectorType(value.type, LANES)(None)
    return builder.shuffle_vector(builder.insert_element(zeros, value, _INT(0)), zeros, _INTS(None))


@intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + LANES]` of a float32 or int32 table."""
    stored = {types.float32: _FLOATS, types.int32: _INTS}[table.dtype]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, signature, args, stored), align=4)
        return builder.sitofp(values, _FLOATS) if stored is _INTS else values

    return _lanes(table, row, column), emit


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, values: Any) -> Any:
    """`table[row, column : column + LANES] = values` in a float32 table."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args, _FLOATS), align=4)

    return types.void(table, row, column, values), emit


@intrinsic
def prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Start fetching the cache line of `table[row, column]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_every_cache, as_data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [address, for_reading, into_every_cache, as_data])

    return types.void(table, row, column), emit


@intrinsic
def one_hot(_: Any, lane: Any) -> Any:
    """1 in `lane` and 0 elsewhere: all zeros if there is no such lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.icmp_signed("==", _broadcast(builder, args[0]), _INTS(list(range(LANES))))
        return builder.select(chosen, _FLOATS([1.0] * LANES), _FLOATS(None))

    return _lanes(types.int32), emit


@intrinsic
def draw_lane(_: Any, weights: Any, uniform: Any) -> Any:
    """`(lane, total weight)`, the lane drawn in proportion to its weight without branching."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        running = args[0]
        for shift in (1, 2, 4, 8):  # a running sum in four steps, shifting zeros in
            earlier = _INTS(list(range(LANES - shift, 2 * LANES - shift)))
            running = builder.fadd(running, builder.shuffle_vector(_FLOATS(None), running, earlier))
        total = builder.extract_element(running, _INT(LANES - 1))
        passed = builder.fcmp_ordered(
            "<", running, _broadcast(builder, builder.fmul(total, args[1]))
        )
        lane = builder.ctpop(builder.bitcast(passed, ir.IntType(LANES)))
        return context.make_tuple(builder, signature.return_type, (lane, total))

    return types.Tuple((types.uint16, types.float32))(weights, types.float32), emit


def _define(operation: Callable, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])

        return _lanes(a, b), emit

    @overload(operation)
    def on_lanes(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # Numba wants this signature to equal the lambda's, annotations included.
        return (lambda a, b: apply(a, b)) if a == b == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
