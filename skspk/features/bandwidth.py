"""How far up a recording's sound reaches, whatever its header says."""

from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from skspk.gmm.mixture import Array

NARROW_RATE = 8000
# What was once sampled at 8 kHz has its edge in this range, and nothing above `NARROW_BAND`.
_CALL_EDGES = (3300, 4100)
NARROW_BAND = 4500
_WINDOW_SECONDS = 0.016
_MOST_WINDOWS = 100
_HERTZ_A_BIN = 1 / _WINDOW_SECONDS
# A filter's edge falls by so many dB within so many bins, to so far below the spectrum's peak.
_EDGE_DB, _EDGE_BINS, _EMPTY_DB = 20, 10, 45
_INAUDIBLE_DB = 70
# Dull speech can fall as steeply after its lowest formants.
_LOWEST_EDGE = 2500
# The loudest windows of steady noise are about 2.4 times its median amplitude.
_STEADY = 3.0


def measure_bandwidth(samples: Array, rate: int, times: Array | None = None) -> float:
    """Find the last steep edge of the spectrum, or where it fades away. Silence gives 0 Hz.

    ``times`` says at which seconds to listen; by default, throughout.
    """
    levels = _levels(samples, rate, times)
    if len(levels) == 0:
        return 0.0
    ceiling = _ceiling(levels[-len(levels) // 10])
    n_audible = np.count_nonzero(ceiling > -_INAUDIBLE_DB)
    return float(min(rate / 2, _edge(ceiling), _HERTZ_A_BIN * n_audible))


def is_narrow(samples: Array, rate: int, times: Array | None = None) -> bool:
    """Whether the sound is cut off as a call's is, and not just dull or too short to tell."""
    levels = _levels(samples, rate, times)
    first = round(NARROW_BAND / _HERTZ_A_BIN)
    if len(levels) < _MOST_WINDOWS // 2 or levels.shape[1] <= first:
        return False
    loudest, median = levels[-len(levels) // 50], levels[len(levels) // 2]
    ceiling = _ceiling(loudest)
    is_steady = loudest[first:].mean() < _STEADY * median[first:].mean()
    is_empty = is_steady or ceiling[first] < -_INAUDIBLE_DB
    return bool(is_empty and _CALL_EDGES[0] <= _edge(ceiling) <= _CALL_EDGES[1])


def _levels(samples: Array, rate: int, times: Array | None) -> Array:
    """Power spectra of some windows that are not silent, with each bin sorted on its own."""
    taper = _taper(max(2, round(_WINDOW_SECONDS * rate)))
    if len(samples) < len(taper):
        return np.empty((0, 0))
    windows = sliding_window_view(samples, len(taper))
    if times is None:
        starts = np.arange(0, len(windows), len(taper))
    else:
        starts = np.clip((times * rate).astype(int) - len(taper) // 2, 0, len(windows) - 1)
    chosen = windows[starts[:: len(starts) // _MOST_WINDOWS + 1]]
    chosen = chosen - chosen.mean(axis=1, keepdims=True)
    chosen = chosen[chosen.any(axis=1)]
    return np.sort(np.abs(scipy.fft.rfft(chosen * taper)), axis=0)


@lru_cache(maxsize=16)
def _taper(length: int) -> Array:
    # The cepstra's Hamming window leaks too much to show an empty band.
    return np.kaiser(length, 10).astype(np.float32)


def _ceiling(amplitudes: Array) -> Array:
    """The highest level at or above each bin, in dB below the peak."""
    ceiling = 20 * np.log10(np.maximum.accumulate(amplitudes[::-1])[::-1] + 1e-30)
    return ceiling - ceiling[0]


def _edge(ceiling: Array) -> float:
    """The frequency at which the last steep edge begins, or infinity."""
    ceiling = np.maximum(ceiling, -_INAUDIBLE_DB - _EDGE_DB / 2)
    before, after = ceiling[:-_EDGE_BINS], ceiling[_EDGE_BINS:]
    edges = np.flatnonzero((before - after >= _EDGE_DB) & (after <= -_EMPTY_DB))
    hertz = _HERTZ_A_BIN * np.count_nonzero(ceiling >= before[edges[-1]]) if len(edges) else 0
    return float(hertz) if hertz >= _LOWEST_EDGE else np.inf
