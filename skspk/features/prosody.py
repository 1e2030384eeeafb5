"""Cepstra with what they leave out: the loudness and the pitch of each frame."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from skspk._base.frames import Frames, with_note
from skspk.features.analysis import Analysis, deltas
from skspk.features.cepstral import CepstralFeatures
from skspk.features.recordings import Mono, as_decoded, shared
from skspk.features.spectra import Bank, Framing, make_filters, prepare
from skspk.gmm.mixture import Array

_PITCHES = np.geomspace(65, 450, 96)
_LOG_PITCHES = np.log(_PITCHES, dtype=np.float32)
# Harmonics stand clear of each other, and of most noise, in this band.
_LOWEST_HARMONIC, _HIGHEST_HARMONIC = 60, 2000
_ENERGY_FLOOR = 1e-6
_FRAMES_AT_ONCE = 4096


class ProsodicFeatures(CepstralFeatures):
    """Cepstra, followed by each frame's log-energy, its delta, its log-pitch and its voicing.

    Pitch and rhythm survive the noise and narrow bands that blur the cepstra. The pitch is that,
    from 65 to 450 Hz, whose harmonics best fit the spectrum below 2 kHz. It is given for every
    frame, and the voicing, at most 1, says how well it fits. The energy is relative to the
    recording's, so the level does not matter.

    The parameters and attributes are those of :class:`CepstralFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import ProsodicFeatures
    >>> buzz = (np.arange(8000) % 40 == 0) * 0.5
    >>> (frames,) = ProsodicFeatures(vad=False).fit_transform([(buzz, 8000)])
    >>> frames.shape[1], round(float(np.exp(frames[:, -2].mean())), -1)
    (42, 200.0)
    """

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the cepstra, then ``energy``, ``denergy``, ``pitch`` and ``voicing``."""
        return np.append(super().get_feature_names_out(), ["energy", "denergy", "pitch", "voicing"])

    def _analysis(self, rate: int) -> Analysis:
        return _ProsodicAnalysis(**vars(super()._analysis(rate)))


@dataclass(frozen=True)
class _ProsodicAnalysis(Analysis):
    def _extract(self, audio: Mono, needs_wide_band: bool) -> Frames:
        audio = as_decoded(audio)
        cepstra = super()._extract(audio, needs_wide_band)
        framing = self.framing
        length, step = framing.length, framing.step
        samples, start = prepare(audio, framing)
        tracks = shared(
            audio, ("prosody", framing, self.restore), lambda: _tracks(audio, samples, self)
        )
        rows = np.rint(((np.asarray(cepstra.times) - start) * self.sample_rate - length / 2) / step)
        features = np.hstack([np.asarray(cepstra), tracks[rows.astype(np.intp)]])
        return with_note(features, (), "", cepstra.sound, cepstra.times)


def _tracks(audio: Mono, samples: Array, analysis: Analysis) -> Array:
    """The log-energy, its delta, the log-pitch and the voicing of every frame."""
    bank, gains, combs = _tables(analysis.framing)
    powers, energies = analysis.powers(audio, samples, bank)
    tracks = np.empty((len(energies), 4), np.float32)
    levels = np.log(energies / max(energies.mean(dtype=np.float64), 1e-30) + _ENERGY_FLOOR)
    tracks[:, 0], tracks[:, 1] = levels, deltas(levels)
    for start in range(0, len(tracks), _FRAMES_AT_ONCE):
        rows = slice(start, start + _FRAMES_AT_ONCE)
        magnitudes = np.sqrt(powers.T[rows]) * gains
        fits = magnitudes @ combs
        best = fits.argmax(axis=1)
        tracks[rows, 2] = _LOG_PITCHES[best]
        tracks[rows, 3] = fits[np.arange(len(fits)), best] / np.maximum(
            magnitudes.sum(axis=1), 1e-30
        )
    return tracks


@lru_cache(maxsize=32)
def _tables(framing: Framing) -> tuple[Bank, Array, Array]:
    """A filter on each bin, the gains that undo pre-emphasis, and a cosine comb for each pitch."""
    spacing = framing.rate / framing.n_fft
    first = int(np.ceil(_LOWEST_HARMONIC / spacing))
    last = max(first, min(int(_HIGHEST_HARMONIC / spacing), framing.n_fft // 2))
    bank = Bank("linear", last - first + 1, (first - 1) * spacing, (last + 1) * spacing)
    gains = make_filters(framing, bank).white_noise[:, 0] ** -0.5
    hertz = np.arange(first, last + 1) * spacing
    return bank, gains, np.cos(2 * np.pi * hertz[:, None] / _PITCHES).astype(np.float32)
