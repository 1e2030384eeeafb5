"""Power spectra and filter banks, with a frame in each lane of a vector."""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, load, store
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
    rows = np.zeros((LANES, len(taper)), np.float32)
    for block in range(len(out)):
        first = block * LANES
        for lane in range(min(LANES, len(energies) - first)):
            frame = samples[(first + lane) * step :][: len(taper)]
            energies[first + lane] = _prepare_frame(frame, taper, preemphasis, rows[lane])
        for i in range(len(taper)):
            for lane in range(LANES):
                work[order[i], lane] = rows[lane, i]
        for i in range(len(taper), len(order)):
            store(work, (order[i], 0), simd.full(np.float32(0)))
        _transform(work, turns)
        _square(work, turns, out[block])


@kernel
def _prepare_frame(frame: Array, taper: Array, preemphasis: float, out: Array) -> float:
    """Remove the offset, pre-emphasise and taper. Return the energy."""
    offset = _sum(frame) / np.float32(len(frame))
    leak = np.float32(preemphasis)
    rest = offset * (np.float32(1) - leak)
    out[0] = (frame[0] - leak * frame[0] - rest) * taper[0]
    for i in range(len(frame) - 1):
        out[i + 1] = (frame[i + 1] - leak * frame[i] - rest) * taper[i + 1]
    return _sum_of_squares(frame, offset)


@kernel
def _sum(values: Array) -> float:
    whole = len(values) // LANES * LANES
    sums = simd.full(np.float32(0))
    for i in range(0, whole, LANES):
        sums += load(values, (i,))
    total = simd.total(sums)
    for i in range(whole, len(values)):
        total += values[i]
    return total


@kernel
def _sum_of_squares(values: Array, offset: float) -> float:
    whole = len(values) // LANES * LANES
    sums = simd.full(np.float32(0))
    for i in range(0, whole, LANES):
        deviations = load(values, (i,)) - offset
        sums += deviations * deviations
    total = simd.total(sums)
    for i in range(whole, len(values)):
        total += (values[i] - offset) ** 2
    return total


@kernel
def _transform(work: Array, turns: Array) -> None:
    """Cooley and Tukey's butterflies, in place, on points in bit-reversed order."""
    n_rows, span = len(work), 2
    while span < n_rows:
        for offset in range(0, span, 2):
            turn = offset * (n_rows // (2 * span))
            cos, sin = turns[turn, 0], turns[turn, 1]
            for a in range(offset, n_rows, 2 * span):
                b = a + span
                real, imag = load(work, (b, 0)), load(work, (b + 1, 0))
                real, imag = real * cos - imag * sin, real * sin + imag * cos
                a_real, a_imag = load(work, (a, 0)), load(work, (a + 1, 0))
                store(work, (a, 0), a_real + real)
                store(work, (a + 1, 0), a_imag + imag)
                store(work, (b, 0), a_real - real)
                store(work, (b + 1, 0), a_imag - imag)
        span *= 2


@kernel
def _square(work: Array, turns: Array, out: Array) -> None:
    """Part the spectra of the even and the odd samples, join them, and take the power."""
    half = len(work) // 2
    for k in range(half // 2 + 1):
        a, b = 2 * k, 2 * (half - k) if k else 0
        a_real, a_imag = load(work, (a, 0)), load(work, (a + 1, 0))
        b_real, b_imag = load(work, (b, 0)), load(work, (b + 1, 0))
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
