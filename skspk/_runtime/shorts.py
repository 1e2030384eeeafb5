"""Rows of floats rounded to 16 bits, whose products x86 computes twice as fast.

Each row has a scale of its own. The product of two rows is then off by about 1e-5 times both
their lengths.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import (
    HAS_AVX512,
    LANES,
    Vector,
    by_register,
    call,
    intrinsic,
    load,
    lower,
    padded,
    store,
)

_TINY = np.float32(1e-36)
_LARGEST_SHORT = np.float32(32767)
# The product of two rows is at most that of their lengths, and must fit an int32.
LONGEST_ROW = np.float32(46000)


@intrinsic
def multiply_add(_: Any, sums: Any, a: Any, b: Any) -> tuple:
    """``sums + a * b``. An int32 lane of ``a`` or ``b`` is two int16s, whose products are added.

    Integers compile only where `simd.MULTIPLIES_SHORTS`.
    """

    def emit(builder: Any, sums: Any, a: Any, b: Any) -> Any:
        if not isinstance(sums.type.element, ir.IntType):
            return builder.fadd(sums, builder.fmul(a, b, flags=["contract"]), flags=["contract"])
        # By name, since LLVM 15 does not find the instruction in portable code.
        name, lanes = ("avx512.pmaddw.d.512", 16) if HAS_AVX512 else ("avx2.pmadd.wd", 8)

        def add_pairs(sums: Any, *factors: Any) -> Any:
            shorts = [builder.bitcast(v, ir.VectorType(ir.IntType(16), 2 * lanes)) for v in factors]
            return builder.add(sums, call(builder, f"llvm.x86.{name}", shorts, sums.type))

        return by_register(builder, [sums, a, b], lanes, add_pairs)

    return lower(a, (sums, a, b), emit, a)


@register_jitable(inline="always")
def six_products(panels: NDArray, panel: int, rows: NDArray, first: int, span: tuple) -> tuple:
    """Multiply six rows by a ``(depth, lanes)`` panel, in float32 or in pairs of int16."""
    a = b = c = d = e = f = simd.zeros(rows, span)
    for k in range(panels.shape[1]):
        # Many panels come from main memory, in bursts that the processor cannot foresee.
        for lane in range(0, len(span) * LANES, LANES):
            simd.prefetch(panels, (panel + 1, k, lane))
        factors = simd.load_span(panels, (panel, k, 0), span)
        a = multiply_add(a, factors, rows[first, k])
        b = multiply_add(b, factors, rows[first + 1, k])
        c = multiply_add(c, factors, rows[first + 2, k])
        d = multiply_add(d, factors, rows[first + 3, k])
        e = multiply_add(e, factors, rows[first + 4, k])
        f = multiply_add(f, factors, rows[first + 5, k])
    return a, b, c, d, e, f


@intrinsic
def _to_short(_: Any, vector: Any) -> tuple:
    def emit(builder: Any, a: Any) -> Any:
        whole = call(builder, f"llvm.rint.v{LANES}f32", [a])
        return builder.fptosi(whole, ir.VectorType(ir.IntType(16), LANES))

    return lower(Vector(types.int16), (vector,), emit)


def rounded(values: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The scale of each row, and its rounded values in pairs."""
    *shape, n_values = values.shape
    shorts, scales = np.zeros((*shape, padded(n_values, 2)), np.int16), np.empty(shape, np.float32)
    round_rows(values.reshape(-1, n_values), shorts.reshape(scales.size, -1), scales.reshape(-1))
    return scales, shorts.view(np.int32)


@kernel
def round_rows(values: NDArray, shorts: NDArray, scales: NDArray) -> None:
    """Fill ``shorts`` and ``scales``, whose product is nearly the float32 ``values``."""
    n_values = values.shape[1]
    whole = n_values // LANES * LANES
    for row in range(len(values)):
        squares = peaks = simd.full(np.float32(0))
        for f in range(0, whole, LANES):
            square = load(values, (row, f)) * load(values, (row, f))
            squares, peaks = squares + square, simd.maximum(peaks, square)
        total, peak = simd.total(squares), simd.largest(peaks)
        for f in range(whole, n_values):
            total, peak = total + values[row, f] ** 2, max(peak, values[row, f] ** 2)
        scales[row] = np.sqrt(max(total / LONGEST_ROW**2, peak / _LARGEST_SHORT**2, _TINY))
    # Apart, so that no row waits for the square root of the last.
    for row in range(len(values)):
        factor = np.float32(1) / scales[row]
        for f in range(0, whole, LANES):
            store(shorts, (row, f), _to_short(load(values, (row, f)) * factor))
        for f in range(whole, n_values):
            shorts[row, f] = np.int32(np.rint(values[row, f] * factor))
