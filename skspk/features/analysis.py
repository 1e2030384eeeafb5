"""From a waveform to cepstra: plain signal processing."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from skspk._base.frames import Frames, Sound, with_note
from skspk.features import kernels
from skspk.features.activity import NO_SPEECH, find_speech
from skspk.features.bandwidth import NARROW_BAND, NARROW_RATE, is_narrow
from skspk.features.recordings import Mono, as_decoded, shared
from skspk.features.restoration import repair_for
from skspk.features.spectra import Bank, Framing, band_powers, make_filters, prepare
from skspk.features.speech import drop_pauses, with_pauses
from skspk.gmm.mixture import Array

_SYLLABLE_SECONDS = 0.1
_MOVEMENT_PLACES = 63
# Above a call's band, the taper's leakage is all that the filters see. It stays below this.
_LEAKAGE = 3e-3


@dataclass(frozen=True)
class Analysis:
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

    def extract(self, audio: Mono, needs_wide_band: bool = False) -> Frames:
        """Return the ``(n_frames, n_features)`` float32 features of mono float32 samples."""
        if not self.restore:
            return self._extract(audio, needs_wide_band)
        audio = as_decoded(audio)
        speech = drop_pauses(audio) if self.vad else audio
        frames = self._extract(speech, needs_wide_band)
        if speech is not audio:
            frames.times = with_pauses(audio, np.asarray(frames.times))
        return frames

    def _extract(self, audio: Mono, needs_wide_band: bool) -> Frames:
        framing = self.framing
        length, step = framing.length, framing.step
        bank = Bank(self.scale, self.n_filters, self.fmin, self.fmax)
        samples, start = prepare(audio, framing)
        if len(samples) < length:
            raise ValueError(self._why_too_short(audio, len(samples)))
        bands, energies = self.powers(audio, samples, bank)
        level = energies.mean(dtype=np.float64) / length
        if not level < 1e25:
            raise ValueError("its samples are too large to be audio.")
        rows = np.arange(len(energies))
        if self.vad:
            key, seconds = ("kept", framing, self.restore), self.frame_step
            rows = shared(audio, key, lambda: np.flatnonzero(find_speech(energies, seconds)))
        times = (rows * step + length / 2) / self.sample_rate
        may_be_narrow = needs_wide_band and (self.restore or _has_faint_top(bands, framing, bank))
        if may_be_narrow and is_narrow(samples, self.sample_rate, times):
            raise ValueError(self.lacks_bands("with nothing above 4 kHz", NARROW_RATE))

        # The floor follows the level, so that the features do not depend on it.
        noise = np.float32(10 ** (-self.dynamic_range / 10) * level)
        floor = noise * make_filters(framing, bank).white_noise
        bands += np.maximum(floor, np.float32(1e-35))
        streams = [np.log(bands, out=bands).T @ _cosines(self.n_filters, self.n_coefficients)]
        for _ in range(self.delta_order):
            streams.append(deltas(streams[-1]))
        features = np.hstack(streams) if self.delta_order else streams[0]
        features = features[rows] if self.vad else features
        return with_note(features, (), "", self._sound(features), start + times)

    def powers(self, audio: Mono, samples: Array, bank: Bank) -> tuple[Array, Array]:
        """The ``(n_filters, n_frames)`` powers of prepared samples, and the frames' energies."""
        framing = self.framing
        repair = repair_for(audio, framing) if self.restore else None
        return band_powers(audio, samples, framing, bank, repair)

    def lacks_bands(self, reason: str, rate: int) -> str:
        """Say why audio is too narrow, and what to do."""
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


def deltas(frames: Array) -> Array:
    """The slope of each feature, regressed over five frames."""
    out = np.empty(frames.shape, frames.dtype)
    kernels.deltas(np.ascontiguousarray(frames).reshape(len(out), -1), out.reshape(len(out), -1))
    return out


def _has_faint_top(bands: Array, framing: Framing, bank: Bank) -> bool:
    """A test that costs next to nothing, and spares most audio the measuring of its band."""
    filters = make_filters(framing, bank)
    is_high = filters.spans[:, 0] > NARROW_BAND * framing.n_fft / framing.rate
    densities = bands[:, ::4].sum(axis=1) / filters.areas
    return bool(is_high.any() and densities[is_high].mean() < _LEAKAGE * densities.max())


@lru_cache(maxsize=32)
def _cosines(n_filters: int, n_coefficients: int) -> Array:
    # c0 is left out: it is the level, which says more of the microphone than of the speaker.
    cosines = scipy.fft.dct(np.eye(n_filters), norm="ortho")[:, 1 : 1 + n_coefficients]
    return cosines.astype(np.float32)
