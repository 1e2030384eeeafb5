"""From a spectrogram to cepstra: plain signal processing."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from skspk._base.frames import Frames, Sound, with_note
from skspk.features import kernels
from skspk.features.activity import NO_SPEECH
from skspk.features.analysis import Analysis
from skspk.features.bandwidth import NARROW_BAND, NARROW_RATE, is_narrow
from skspk.features.filters import Bank, Filters, Framing, deltas
from skspk.features.recordings import Mono
from skspk.gmm.mixture import Array

_SYLLABLE_SECONDS = 0.1
_MOVEMENT_PLACES = 63
# Above a call's band, the taper's leakage is all that the filters see. It stays below this.
_LEAKAGE = 3e-3


@dataclass(frozen=True)
class Cepstra:
    """Every setting that shapes the features, with no default left open."""

    sample_rate: int
    scale: str
    n_coefficients: int
    n_filters: int
    delta_order: int
    vad: bool
    fmin: float
    fmax: float
    frame_length: float
    frame_step: float
    preemphasis: float
    dynamic_range: float
    restore: bool

    @property
    def framing(self) -> Framing:
        """The settings of the spectrogram."""
        length, step = (round(t * self.sample_rate) for t in (self.frame_length, self.frame_step))
        return Framing(self.sample_rate, length, step, self.preemphasis, bool(self.vad))

    @property
    def bank(self) -> Bank:
        """The settings of the filters."""
        return Bank(self.scale, self.n_filters, self.fmin, self.fmax)

    def extract(
        self, analysis: Analysis, filters: Filters, has_prosody: bool, needs_wide_band: bool
    ) -> Frames:
        """Return the ``(n_frames, n_features)`` float32 features of a recording."""
        audio = analysis.without_pauses if self.restore and self.vad else analysis
        spectrogram = (audio.restored if self.restore else audio.spectrogram)(filters.framing)
        if spectrogram.n_frames == 0:
            raise ValueError(self._why_too_short(audio, len(spectrogram.samples)))
        bands = spectrogram.band_powers(filters)
        level = spectrogram.energies.mean(dtype=np.float64) / filters.framing.length
        if not level < 1e25:
            raise ValueError("its samples are too large to be audio.")
        rows = spectrogram.loud_frames if self.vad else np.arange(spectrogram.n_frames)
        times = spectrogram.times(rows)
        may_be_narrow = needs_wide_band and (self.restore or _has_faint_top(bands, filters))
        if may_be_narrow and is_narrow(spectrogram.samples, self.sample_rate, times):
            raise ValueError(self._lacks_bands("with nothing above 4 kHz", NARROW_RATE))

        # The floor follows the level, so that the features do not depend on it.
        noise = np.float32(10 ** (-self.dynamic_range / 10) * level)
        bands += np.maximum(noise * filters.white_noise, np.float32(1e-35))
        streams = [np.log(bands, out=bands).T @ _cosines(self.n_filters, self.n_coefficients)]
        for _ in range(self.delta_order):
            streams.append(deltas(streams[-1]))
        features = np.hstack([*streams, spectrogram.prosody] if has_prosody else streams)[rows]
        times += spectrogram.start
        times = times if audio is analysis else analysis.with_pauses(times)
        return with_note(features, (), "", self._sound(features), times)

    def check_rate(self, rate: int) -> None:
        """Refuse a sample rate that cannot hold the upper bands."""
        if rate < 2 * self.fmax:
            raise ValueError(self._lacks_bands(f"sampled at {rate} Hz", rate))

    def _lacks_bands(self, reason: str, rate: int) -> str:
        return (
            f"{reason}, it lacks bands up to {self.fmax:g} Hz that the model relies on. "
            f"Train with CepstralFeatures(sample_rate={rate}), or use wider audio."
        )

    def _why_too_short(self, audio: Mono, n_samples: int) -> str:
        if self.vad and not audio.samples.any():
            return NO_SPEECH.format(f"all {len(audio.samples)} samples are silent")
        return (
            f"its {1000 * n_samples / self.sample_rate:.0f} ms of sound are too short for "
            f"one frame of {1000 * self.frame_length:g} ms. Remove it."
        )

    def _sound(self, features: Array) -> Sound:
        width = max(1, round(_SYLLABLE_SECONDS / self.frame_step))
        movement = kernels.movement(features, min(4, self.n_coefficients), width, _MOVEMENT_PLACES)
        return Sound(movement * self.n_filters**-0.5, self.frame_step)


def _has_faint_top(bands: Array, filters: Filters) -> bool:
    """A test that costs next to nothing, and spares most audio the measuring of its band."""
    is_high = filters.spans[:, 0] > NARROW_BAND * filters.framing.n_fft / filters.framing.rate
    densities = bands[:, ::4].sum(axis=1) / filters.areas
    return bool(is_high.any() and densities[is_high].mean() < _LEAKAGE * densities.max())


@lru_cache(maxsize=32)
def _cosines(n_filters: int, n_coefficients: int) -> Array:
    # c0 is left out: it is the level, which says more of the microphone than of the speaker.
    cosines = scipy.fft.dct(np.eye(n_filters), norm="ortho")[:, 1 : 1 + n_coefficients]
    return cosines.astype(np.float32)
