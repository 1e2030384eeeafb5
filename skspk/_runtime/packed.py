"""Symmetric float32 matrices in LAPACK's rectangular full packed format, changed in place.

The format holds one triangle in a flat array, so that many matrices are summed by one product of
half the size, and still factorise at full speed. scipy's own wrappers of these routines hold the
GIL, so they are called through ctypes, which lets go of it.
"""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrttf

Packed = NDArray[np.float32]
_LAYOUT = b"N", b"L"
_ONE = ctypes.byref(ctypes.c_float(1))


@cache
def positions(size: int) -> NDArray[np.intp]:
    """Where each packed entry lies in the flattened square matrix."""
    square = np.arange(size * size, dtype=np.float64).reshape(size, size)
    return dtrttf(square, transr="N", uplo="L")[0].astype(np.intp)


@cache
def diagonal(size: int) -> NDArray[np.intp]:
    """Which packed entries are the diagonal's."""
    return np.flatnonzero(positions(size) % (size + 1) == 0)


def unpack(matrix: NDArray) -> NDArray[np.float64]:
    """The square matrix."""
    size = math.isqrt(2 * len(matrix))
    square = np.zeros((size, size))
    square.flat[positions(size)] = square.T.flat[positions(size)] = matrix
    return square


def solve(matrix: Packed, rows: NDArray[np.float32]) -> None:
    """Replace ``matrix`` by its Cholesky factor, and each of ``rows`` by ``matrix⁻¹ row``."""
    size, status = rows.shape[-1], ctypes.c_int()
    _call("spftrf", size, matrix, ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    _call("spftrs", size, rows.size // size, matrix, rows, size, ctypes.byref(status))


def invert_and_add_square(factor: Packed, vector: NDArray[np.float32]) -> None:
    """Replace the Cholesky factor of a matrix by ``matrix⁻¹ + vector vectorᵀ``."""
    size = len(vector)
    _call("spftri", size, factor, ctypes.byref(ctypes.c_int()))
    _call("ssfrk", b"N", size, 1, _ONE, vector, size, _ONE, factor)


def _call(name: str, *arguments: Any) -> None:
    _routine(name, len(_LAYOUT) + len(arguments))(*_LAYOUT, *map(_pointer, arguments))


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _pointer(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        # from_buffer refuses an array that is read-only or not contiguous.
        return ctypes.byref(ctypes.c_float.from_buffer(argument.data))
    return ctypes.byref(ctypes.c_int(argument)) if isinstance(argument, int) else argument
