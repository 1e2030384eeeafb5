"""Vectors of 16 floats for numba kernels.

LLVM maps them onto the registers that the processor has (AVX-512, AVX2, NEON). Its automatic
vectoriser does poorly on our loops, which are short or search a row, so kernels spell them out.
Arithmetic mixes vectors and scalars. Nothing checks bounds: rows are padded to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_jitable, register_model
from numpy.typing import DTypeLike, NDArray

# An intrinsic is called without its first parameter, which type checkers cannot know.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

# What numba compiles for, which need not be this processor.
_CHOSEN_FEATURES = vars(config)["CPU_FEATURES"]
_TARGET_FEATURES = codegen.get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
_FEATURES = set(_TARGET_FEATURES.split(","))

LANES = 16
_HAS_AVX512 = {"+avx512f", "+avx512dq", "+avx512bw"} <= _FEATURES
# Two registers' worth: six of these and one more to load into fill a 16-register file.
WIDE_LANES = 32 if _HAS_AVX512 else 16
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)

LOG2_E = 1.4426950408889634
# The polynomial, less its constant 1, that is nearest to 2**x from 0 to 1: within 1e-7 of it.
_SERIES = 0.693151312, 0.24016445, 0.0557999146, 0.00901702851, 0.00186713083


@register_jitable
def padded(size: int, multiple: int = LANES) -> int:
    """Round ``size`` up to a multiple."""
    return -(-size // multiple) * multiple


@register_jitable
def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = 1
    for length in shape:
        size *= length
    memory = np.zeros(size + 64, dtype)
    start = -np.intp(memory.ctypes.data) % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)


def to_panels(rows: NDArray) -> NDArray:
    """Give each row a lane, ``(n_panels, n_columns, WIDE_LANES)``. The rows fill whole panels."""
    panels = aligned_zeros((len(rows) // WIDE_LANES, rows.shape[1], WIDE_LANES), rows.dtype)
    panels[:] = rows.reshape(len(panels), WIDE_LANES, -1).transpose(0, 2, 1)
    return panels


class Vector(types.Type):
    """The numba type of a vector."""

    def __init__(self, dtype: types.Number, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _lower(result: Any, given: tuple, emit: Callable[..., Any], common: Any = None) -> tuple:
    """Define an intrinsic as ``emit(builder, *values)``, scalars spread into ``common`` vectors."""

    def spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
        if common is None or isinstance(kind, Vector):
            return value
        empty = context.get_value_type(common)(ir.Undefined)
        scalar = context.cast(builder, value, kind, common.dtype)
        first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(
            first, empty, ir.VectorType(ir.IntType(32), common.lanes)(None)
        )

    def generate(context: Any, builder: Any, signature: Any, values: list) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(spread(context, builder, *pair) for pair in pairs))

    return result(*given), generate


def _address(context: Any, builder: Any, signature: Any, values: list, vector: Vector) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    index = context.cast(builder, values[1], index_kind, types.UniTuple(types.intp, kind.ndim))
    item = cgutils.get_item_pointer(
        context, builder, kind, array, cgutils.unpack_tuple(builder, index)
    )
    return builder.bitcast(item, context.get_value_type(vector).as_pointer())


def _load(vector: Vector, *given: Any) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, values: list) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(*given), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> tuple:
    """Read the vector that starts at ``array[index]``, where ``index`` is a tuple."""
    return _load(Vector(array.dtype), array, index)


@intrinsic
def load_wide(_: Any, array: Any, index: Any) -> tuple:
    """Read `WIDE_LANES` lanes."""
    return _load(Vector(array.dtype, WIDE_LANES), array, index)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> tuple:
    """Write a vector from ``array[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, values: list) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return types.void(array, index, Vector(array.dtype, vector.lanes)), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> tuple:
    """Start to bring ``array[index]`` into the cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: list) -> None:
        address = _address(context, builder, signature, values, Vector(array.dtype))
        read, locality, data = map(cgutils.int32_t, (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, locality, data])

    return types.void(array, index), generate


@intrinsic
def full(_: Any, scalar: Any) -> tuple:
    """A vector with ``scalar`` in every lane."""
    return _lower(Vector(scalar), (scalar,), lambda _, vector: vector, Vector(scalar))


@intrinsic
def widen(_: Any, vector: Any) -> tuple:
    """Convert float lanes to float64."""
    doubles = ir.VectorType(ir.DoubleType(), vector.lanes)
    result = Vector(types.float64, vector.lanes)
    return _lower(result, (vector,), lambda builder, a: builder.fpext(a, doubles))


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=["contract"])

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> tuple:
        common = a if isinstance(a, Vector) else b
        return _lower(common, (a, b), emit, common)

    @overload(symbol)
    def select(a, b):  # type: ignore[no-untyped-def]  # numba compares these two signatures
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def wide_zeros(_: Any, array: Any) -> tuple:
    """A vector of the array's type, with `WIDE_LANES` lanes."""
    vector = Vector(array.dtype, WIDE_LANES)
    return vector(array), lambda context, *_: context.get_value_type(vector)(None)


def _greater_of(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> tuple:
    """The greater of each pair of lanes."""
    return _lower(a, (a, b), _greater_of, a)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> tuple:
    """The lesser of each pair of lanes."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), a, b)

    return _lower(a, (a, b), emit, a)


@intrinsic
def count_if_greater(_: Any, counts: Any, a: Any, b: Any) -> tuple:
    """Add one to ``counts`` in the lanes where ``a > b``."""

    def emit(builder: Any, counts: Any, a: Any, b: Any) -> Any:
        more = builder.fadd(counts, counts.type(1.0))
        return builder.select(builder.fcmp_ordered(">", a, b), more, counts)

    return _lower(counts, (counts, a, b), emit, counts)


@intrinsic
def at_least(_: Any, vector: Any, bound: Any) -> tuple:
    """An integer whose bit ``i`` says whether lane ``i`` reaches ``bound``."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(vector.lanes))
        return builder.zext(bits, ir.IntType(64))

    return _lower(types.int64, (vector, bound), emit, vector)


@intrinsic
def count_bits(_: Any, bits: Any) -> tuple:
    """How many bits are set."""
    return _lower(bits, (bits,), lambda builder, bits: builder.ctpop(bits))


@intrinsic
def lowest_bit(_: Any, bits: Any) -> tuple:
    """The position of the lowest set bit."""
    return _lower(bits, (bits,), lambda builder, bits: builder.cttz(bits, cgutils.false_bit))


@intrinsic
def interleave(_: Any, a: Any, b: Any) -> tuple:
    """The lanes of both vectors in turn, ``a[0], b[0], a[1], ...``, as two vectors."""
    pair = types.UniTuple(a, 2)

    def generate(context: Any, builder: Any, signature: Any, values: list) -> Any:
        turns = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        halves = [builder.shuffle_vector(*values, _INTEGERS(turns[i:][:LANES])) for i in (0, LANES)]
        return context.make_tuple(builder, pair, halves)

    return pair(a, b), generate


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    for shift in (8, 4, 2, 1):
        swapped = _INTEGERS([lane ^ shift for lane in range(LANES)])
        vector = combine(builder, vector, builder.shuffle_vector(vector, vector, swapped))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def largest(_: Any, vector: Any) -> tuple:
    """The greatest lane."""
    return _lower(vector.dtype, (vector,), lambda builder, a: _fold(builder, a, _greater_of))


@intrinsic
def total(_: Any, vector: Any) -> tuple:
    """The sum of the lanes."""
    return _lower(vector.dtype, (vector,), lambda builder, a: _fold(builder, a, ir.IRBuilder.fadd))


@register_jitable
def exp2(x: Any) -> Any:
    """Two to the power of each float32 lane, which is first clipped to ±115."""
    x = maximum(minimum(x, 115.0), -115.0)
    whole = _floor(x)
    rest = x - whole
    series = rest * _SERIES[-1]
    for i in range(len(_SERIES) - 2, -1, -1):
        series = (series + _SERIES[i]) * rest
    return _scale(series + 1, whole)


@intrinsic
def _floor(_: Any, vector: Any) -> tuple:
    def emit(builder: Any, a: Any) -> Any:
        kind, name = ir.FunctionType(a.type, [a.type]), f"llvm.floor.v{vector.lanes}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a])

    return _lower(vector, (vector,), emit)


@intrinsic
def _scale(_: Any, vector: Any, power: Any) -> tuple:
    """``vector * 2 ** power``, by adding the whole ``power`` to the bits of the exponent."""
    integers = ir.VectorType(ir.IntType(32), vector.lanes)

    def emit(builder: Any, a: Any, b: Any) -> Any:
        more = builder.shl(builder.fptosi(b, integers), integers(23))
        return builder.bitcast(builder.add(builder.bitcast(a, integers), more), a.type)

    return _lower(vector, (vector, power), emit)
