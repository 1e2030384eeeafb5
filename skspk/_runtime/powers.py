"""Powers of two, and their exponents, on the float32 vectors of `simd`."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import register_jitable

from skspk._runtime.simd import (
    HAS_AVX512,
    LANES,
    by_register,
    call,
    intrinsic,
    lower,
    maximum,
    minimum,
)

LOG2_E = 1.4426950408889634
# The polynomial, less its constant 1, that is nearest to 2**x from 0 to 1: within 1e-7 of it.
_SERIES = 0.693151312, 0.24016445, 0.0557999146, 0.00901702851, 0.00186713083
# Operands of AVX-512 instructions.
_ROUND_DOWN_QUIETLY, _USUAL_ROUNDING = cgutils.int32_t(9), cgutils.int32_t(4)
_ALL_LANES = ir.IntType(LANES)(-1)


@register_jitable
def exp2(x: Any) -> Any:
    """Two to the power of each lane. Beyond ±115, it is only sure to be as large or as small."""
    if not HAS_AVX512:
        x = maximum(minimum(x, 115.0), -115.0)
    rest = _fraction(x)
    total = rest * _SERIES[-1]
    for i in range(len(_SERIES) - 2, -1, -1):
        total = (total + _SERIES[i]) * rest
    return _scale(total + 1, x)


@intrinsic
def _fraction(_: Any, vector: Any) -> tuple:
    """``vector - floor(vector)``."""

    def emit(builder: Any, a: Any) -> Any:
        if HAS_AVX512:
            return _avx512(builder, "reduce", [a], _ROUND_DOWN_QUIETLY)
        return builder.fsub(a, _floor(builder, a))

    return lower(vector, (vector,), emit)


@intrinsic
def _scale(_: Any, vector: Any, power: Any) -> tuple:
    """``vector * 2 ** floor(power)``."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        if HAS_AVX512:
            return _avx512(builder, "scalef", [a, b])
        bits = _bits(builder, a)
        more = builder.shl(builder.fptosi(_floor(builder, b), bits.type), bits.type(23))
        return builder.bitcast(builder.add(bits, more), a.type)

    return lower(vector, (vector, power), emit)


def _floor(builder: Any, a: Any) -> Any:
    return call(builder, f"llvm.floor.v{a.type.count}f32", [a])


def _avx512(builder: Any, name: str, vectors: list, *options: Any) -> Any:
    def emit(*own: Any) -> Any:
        operands = [*own, *options, own[0], _ALL_LANES, _USUAL_ROUNDING]
        return call(builder, f"llvm.x86.avx512.mask.{name}.ps.512", operands)

    return by_register(builder, vectors, LANES, emit)


def _bits(builder: Any, floats: Any) -> Any:
    return builder.bitcast(floats, ir.VectorType(ir.IntType(32), floats.type.count))


@intrinsic
def exponent(_: Any, vector: Any) -> tuple:
    """The base-2 logarithm of positive lanes, rounded down."""

    def emit(builder: Any, a: Any) -> Any:
        bits = _bits(builder, a)
        biased = builder.lshr(bits, bits.type(23))
        return builder.sitofp(builder.sub(biased, bits.type(127)), a.type)

    return lower(vector, (vector,), emit)


@intrinsic
def mantissa(_: Any, vector: Any) -> tuple:
    """What is left of them, from 1 to 2, after dividing by two to that power."""

    def emit(builder: Any, a: Any) -> Any:
        bits = _bits(builder, a)
        fraction = builder.and_(bits, bits.type(2**23 - 1))
        return builder.bitcast(builder.or_(fraction, bits.type(127 << 23)), a.type)

    return lower(vector, (vector,), emit)
