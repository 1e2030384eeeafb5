"""Products of vectors with a matrix so large that reading it is most of the work."""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, aligned_zeros, load, load_single, padded, store

_ROWS_AT_ONCE = 4


class StreamedMatrix:
    """A matrix that stays in float16 if it is given so, which BLAS cannot. Results are float32."""

    def __init__(self, matrix: NDArray) -> None:
        self.shape = n_rows, n_columns = matrix.shape
        is_half = matrix.dtype == np.float16 and simd.READS_HALVES
        shape = padded(n_rows, _ROWS_AT_ONCE), padded(n_columns)
        values = aligned_zeros(shape, np.float16 if is_half else np.float32)
        values[:n_rows, :n_columns] = matrix
        self._values = values.view(np.uint16) if is_half else values

    def times(self, vector: NDArray) -> NDArray[np.float32]:
        """``matrix @ vector``."""
        out = np.empty(len(self._values), np.float32)
        _multiply(self._values, self._padded(vector, 1), out)
        return out[: self.shape[0]]

    def sum_rows(self, weights: NDArray) -> NDArray[np.float32]:
        """``weights @ matrix``."""
        out = np.zeros(self._values.shape[1], np.float32)
        _add_rows(self._values, self._padded(weights, 0), out)
        return out[: self.shape[1]]

    def _padded(self, vector: NDArray, axis: int) -> NDArray[np.float32]:
        whole = np.zeros(self._values.shape[axis], np.float32)
        whole[: self.shape[axis]] = vector
        return whole


@kernel
def _multiply(matrix: NDArray, vector: NDArray, out: NDArray) -> None:
    for i in range(0, len(matrix), _ROWS_AT_ONCE):
        a = b = c = d = simd.full(np.float32(0))
        for j in range(0, len(vector), LANES):
            values = load(vector, (j,))
            a += load_single(matrix, (i, j)) * values
            b += load_single(matrix, (i + 1, j)) * values
            c += load_single(matrix, (i + 2, j)) * values
            d += load_single(matrix, (i + 3, j)) * values
        out[i], out[i + 1] = simd.total(a), simd.total(b)
        out[i + 2], out[i + 3] = simd.total(c), simd.total(d)


@kernel
def _add_rows(matrix: NDArray, weights: NDArray, out: NDArray) -> None:
    # From the last row, which a product just before has left in the cache.
    for i in range(len(matrix) - _ROWS_AT_ONCE, -1, -_ROWS_AT_ONCE):
        a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(0, len(out), LANES):
            total = load(out, (j,)) + load_single(matrix, (i, j)) * a
            total += load_single(matrix, (i + 1, j)) * b
            total += load_single(matrix, (i + 2, j)) * c
            store(out, (j,), total + load_single(matrix, (i + 3, j)) * d)
