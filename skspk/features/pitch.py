"""The loudness and the pitch of each frame."""

from functools import lru_cache

import numpy as np

from skspk.features.filters import Bank, Filters, Framing, deltas, make_filters
from skspk.gmm.mixture import Array

_PITCHES = np.geomspace(65, 450, 96)
_LOG_PITCHES = np.log(_PITCHES, dtype=np.float32)
# Harmonics stand clear of each other, and of most noise, in this band.
_LOWEST_HARMONIC, _HIGHEST_HARMONIC = 60, 2000
_ENERGY_FLOOR = 1e-6
_FRAMES_AT_ONCE = 4096


def pitch_filters(framing: Framing) -> Filters:
    """A filter on each bin that the pitch is read from."""
    return _tables(framing)[0]


def track_prosody(framing: Framing, powers: Array, energies: Array) -> Array:
    """From the powers of `pitch_filters`: the log-energy, its delta, the log-pitch, the voicing."""
    _, gains, combs = _tables(framing)
    tracks = np.empty((len(energies), 4), np.float32)
    levels = np.log(energies / max(energies.mean(dtype=np.float64), 1e-30) + _ENERGY_FLOOR)
    tracks[:, 0], tracks[:, 1] = levels, deltas(levels)
    for start in range(0, len(tracks), _FRAMES_AT_ONCE):
        rows = slice(start, start + _FRAMES_AT_ONCE)
        magnitudes = np.sqrt(powers.T[rows]) * gains
        fits = magnitudes @ combs
        best = fits.argmax(axis=1)
        tracks[rows, 2] = _LOG_PITCHES[best]
        totals = np.maximum(magnitudes.sum(axis=1), 1e-30)
        tracks[rows, 3] = fits[np.arange(len(fits)), best] / totals
    return tracks


@lru_cache(maxsize=32)
def _tables(framing: Framing) -> tuple[Filters, Array, Array]:
    """A filter on each bin, the gains that undo pre-emphasis, and a cosine comb for each pitch."""
    spacing = framing.rate / framing.n_fft
    first = int(np.ceil(_LOWEST_HARMONIC / spacing))
    last = max(first, min(int(_HIGHEST_HARMONIC / spacing), framing.n_fft // 2))
    bank = Bank("linear", last - first + 1, (first - 1) * spacing, (last + 1) * spacing)
    filters, hertz = make_filters(framing, bank), np.arange(first, last + 1) * spacing
    combs = np.cos(2 * np.pi * hertz[:, None] / _PITCHES).astype(np.float32)
    return filters, filters.white_noise[:, 0] ** -0.5, combs
