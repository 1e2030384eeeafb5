"""Power spectra and filter banks, with a frame in each lane of a vector."""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, aligned_zeros, load, padded, store
from skspk.gmm.mixture import Array


@kernel
def power_spectra(
    samples: Array,
    step: int,
    taper: Array,
    preemphasis: float,
    order: NDArray,
    turns: Array,
    work: Array,
    out: Array,
    energies: Array,
) -> None:
    """Fill ``out``, of shape (n_blocks, n_bins, LANES), and the energy of each frame.

    Even and odd samples are the real and imaginary parts of a transform of half the size.
    ``order`` is each sample's row of ``work``, and ``turns`` holds exp(-2πik / n_fft).
    """
    width = padded(len(taper), LANES)
    rows = aligned_zeros((LANES, width), np.float32)
    square = aligned_zeros((LANES, LANES), np.float32)
    for block in range(len(out)):
        first = block * LANES
        for lane in range(min(LANES, len(energies) - first)):
            frame = samples[(first + lane) * step :][: len(taper)]
            energies[first + lane] = _prepare_frame(frame, taper, preemphasis, rows[lane])
        for start in range(0, width, LANES):
            # Four perfect shuffles transpose a square of 16.
            for i in range(4):
                for j, vector in enumerate(_shuffle_twice(rows, i, start)):
                    store(square, (4 * i + j, 0), vector)
            for i in range(4):
                for j, vector in enumerate(_shuffle_twice(square, i, 0)):
                    store(work, (order[start + 4 * i + j], 0), vector)
        for i in range(width, len(order)):
            store(work, (order[i], 0), simd.full(np.float32(0)))
        _transform(work, turns)
        _square(work, turns, out[block])


@register_jitable
def _shuffle_twice(rows: Array, first: int, column: int) -> tuple:
    """Interleave the vectors in every fourth row from ``first``."""
    a, b = simd.interleave(load(rows, (first, column)), load(rows, (first + 8, column)))
    c, d = simd.interleave(load(rows, (first + 4, column)), load(rows, (first + 12, column)))
    return simd.interleave(a, c) + simd.interleave(b, d)


@kernel
def _prepare_frame(frame: Array, taper: Array, preemphasis: float, out: Array) -> float:
    """Remove the offset, pre-emphasise and taper. Return the energy."""
    offset = _moments(frame, np.float32(0))[0] / np.float32(len(frame))
    leak = np.float32(preemphasis)
    rest = offset * (np.float32(1) - leak)
    out[0] = (frame[0] - leak * frame[0] - rest) * taper[0]
    for i in range(len(frame) - 1):
        out[i + 1] = (frame[i + 1] - leak * frame[i] - rest) * taper[i + 1]
    return _moments(frame, offset)[1]


@kernel
def _moments(values: Array, offset: float) -> tuple[float, float]:
    """The sum of the values less ``offset``, and that of their squares."""
    whole = len(values) // LANES * LANES
    sums = squares = simd.full(np.float32(0))
    for i in range(0, whole, LANES):
        deviations = load(values, (i,)) - offset
        sums, squares = sums + deviations, squares + deviations * deviations
    first, second = simd.total(sums), simd.total(squares)
    for i in range(whole, len(values)):
        first, second = first + (values[i] - offset), second + (values[i] - offset) ** 2
    return first, second


@register_jitable
def _point(work: Array, row: int) -> tuple:
    return load(work, (row, 0)), load(work, (row + 1, 0))


@register_jitable
def _put(work: Array, row: int, point: tuple) -> None:
    store(work, (row, 0), point[0])
    store(work, (row + 1, 0), point[1])


@register_jitable
def _butterfly(a: tuple, b: tuple, cos: float, sin: float) -> tuple:
    real, imag = b[0] * cos - b[1] * sin, b[0] * sin + b[1] * cos
    return (a[0] + real, a[1] + imag), (a[0] - real, a[1] - imag)


@kernel
def _transform(work: Array, turns: Array) -> None:
    """Cooley and Tukey's butterflies, in place, on points in bit-reversed order.

    Stages go two at a time, which halves the stores. An odd one goes first.
    """
    n_rows, span = len(work), 2
    if simd.lowest_bit(n_rows) % 2 == 0:
        for row in range(0, n_rows, 4):
            a, b = _butterfly(_point(work, row), _point(work, row + 2), turns[0, 0], turns[0, 1])
            _put(work, row, a)
            _put(work, row + 2, b)
        span = 4
    while span < n_rows:
        for offset in range(0, span, 2):
            turn = offset * (n_rows // (4 * span))
            cos, sin = turns[turn, 0], turns[turn, 1]
            twice = turns[2 * turn, 0], turns[2 * turn, 1]
            for row in range(offset, n_rows, 4 * span):
                a, b = _butterfly(_point(work, row), _point(work, row + span), *twice)
                later = row + 2 * span
                c, d = _butterfly(_point(work, later), _point(work, later + span), *twice)
                (a, c), (b, d) = _butterfly(a, c, cos, sin), _butterfly(b, d, sin, -cos)
                for i, point in enumerate((a, b, c, d)):
                    _put(work, row + i * span, point)
        span *= 4


@kernel
def _square(work: Array, turns: Array, out: Array) -> None:
    """Part the spectra of the even and the odd samples, join them, and take the power."""
    half = len(work) // 2
    for k in range(half // 2 + 1):
        a, b = 2 * k, 2 * (half - k) if k else 0
        (a_real, a_imag), (b_real, b_imag) = _point(work, a), _point(work, b)
        even_real, even_imag = a_real + b_real, a_imag - b_imag
        odd_real, odd_imag = a_imag + b_imag, b_real - a_real
        real = odd_real * turns[k, 0] - odd_imag * turns[k, 1]
        imag = odd_real * turns[k, 1] + odd_imag * turns[k, 0]
        x, y = even_real + real, even_imag + imag
        store(out, (k, 0), (x * x + y * y) * 0.25)
        x, y = even_real - real, even_imag - imag
        store(out, (half - k, 0), (x * x + y * y) * 0.25)


@kernel
def filter_power(power: Array, weights: Array, spans: NDArray, first: int, out: Array) -> None:
    """Weigh blocks of spectra by each filter, into the columns of ``out`` from ``first`` on."""
    for block in range(len(power)):
        for band in range(len(weights)):
            total = simd.full(np.float32(0))
            for k in range(spans[band, 0], spans[band, 1]):
                total += load(power, (block, k, 0)) * weights[band, k]
            store(out, (band, first + block * LANES), total)


@kernel
def repair_power(
    power: Array, kept: Array, added: Array, places: Array, white: Array, first: int, out: Array
) -> None:
    """Scale blocks of spectra and add white noise, by the columns from ``first`` on.

    ``places`` is each bin's fractional row in ``kept`` and ``added``.
    """
    for block in range(len(power)):
        column = first + block * LANES
        for k, place in enumerate(places):
            row = min(int(place), len(kept) - 2)
            up = place - np.float32(row)
            down = np.float32(1) - up
            scale = load(kept, (row, column)) * down + load(kept, (row + 1, column)) * up
            noise = load(added, (row, column)) * down + load(added, (row + 1, column)) * up
            store(out, (block, k, 0), load(power, (block, k, 0)) * scale + noise * white[k])
