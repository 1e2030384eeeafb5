"""The mel filter bank of Slaney's Auditory Toolbox, which is also librosa's default."""

import numpy as np
from numpy.typing import NDArray

# The scale is linear up to a knee, and logarithmic above it.
_KNEE_HZ, _KNEE_MEL = 1000.0, 15.0
_MELS_PER_NEPER = 27 / np.log(6.4)


def mel_filters(rate: int, n_fft: int, n_filters: int, low: float, high: float) -> NDArray:
    """Triangles of unit area, with shape ``(n_filters, n_fft // 2 + 1)``."""
    edges = _to_hertz(np.linspace(_to_mel(low), _to_mel(high), n_filters + 2))
    frequencies = np.fft.rfftfreq(n_fft, 1 / rate)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    triangles = [np.interp(frequencies, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners]
    return np.array(triangles, np.float32)


def _to_mel(hertz: float) -> float:
    if hertz < _KNEE_HZ:
        return _KNEE_MEL * hertz / _KNEE_HZ
    return _KNEE_MEL + _MELS_PER_NEPER * np.log(hertz / _KNEE_HZ)


def _to_hertz(mels: NDArray) -> NDArray:
    above = np.exp((mels - _KNEE_MEL) / _MELS_PER_NEPER)
    return _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above)
