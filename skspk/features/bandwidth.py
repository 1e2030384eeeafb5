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
# Steady noise that is louder than this may just be hiding a weak upper band.
_FAINT_DB = 62
# Dull speech can fall as steeply after its lowest formants.
_LOWEST_EDGE = 2500
# The loudest windows of steady noise are about 2.4 times its median amplitude.
_STEADY = 3.0
# Short resampling filters, such as FFmpeg's, leave an image of the band's top up to this frequency.
_HIGHEST_IMAGE = 5000
# The log ratio of an image to its source spreads by about 0.3; that of speech itself, over 0.6.
_MIRRORED = 0.5


def measure_bandwidth(samples: Array, rate: int, times: Array | None = None) -> float:
    """Find the last steep edge of the spectrum, or where it fades away. Silence gives 0 Hz.

    ``times`` says at which seconds to listen; by default, throughout.
    """
    levels = np.sort(_spectra(samples, rate, times), axis=0)
    if len(levels) == 0:
        return 0.0
    ceiling = _ceiling(levels[-len(levels) // 10])
    n_audible = np.count_nonzero(ceiling > -_INAUDIBLE_DB)
    return float(min(rate / 2, _edge(ceiling), _HERTZ_A_BIN * n_audible))


def is_narrow(samples: Array, rate: int, times: Array | None = None) -> bool:
    """Whether the sound is cut off as a call's is, and not just dull or too short to tell."""
    spectra = _spectra(samples, rate, times)
    first = round(NARROW_BAND / _HERTZ_A_BIN)
    if len(spectra) < _MOST_WINDOWS // 2 or spectra.shape[1] <= first:
        return False
    levels = np.sort(spectra, axis=0)
    loudest, median = levels[-len(levels) // 50], levels[len(levels) // 2]
    ceiling = _ceiling(loudest)
    is_steady = loudest[first:].mean() < _STEADY * median[first:].mean()
    is_empty = ceiling[first] < -(_FAINT_DB if is_steady else _INAUDIBLE_DB)
    edge = _edge(ceiling)
    if is_empty and _CALL_EDGES[0] <= edge <= _CALL_EDGES[1]:
        return True
    return _CALL_EDGES[0] <= edge <= _HIGHEST_IMAGE and _is_mirrored(spectra)


def _is_mirrored(spectra: Array) -> bool:
    """Whether what lies just above 4 kHz is the image that a resampler left of what lies below."""
    middle, offsets = round(NARROW_RATE / 2 / _HERTZ_A_BIN), np.array([2, 3])
    below, above = (np.log(spectra[:, middle + side * offsets] + 1e-30) for side in (-1, 1))
    loud = np.argsort(below.sum(axis=1))[len(below) // 2 :]
    return bool((above - below)[loud].std(axis=0).mean() < _MIRRORED)


def _spectra(samples: Array, rate: int, times: Array | None) -> Array:
    """Amplitude spectra of some windows that are not silent."""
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
    return np.abs(scipy.fft.rfft(chosen * taper))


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
