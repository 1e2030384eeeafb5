"""From a waveform to cepstra: plain signal processing."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import scipy.fft
import soxr
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from skspk._runtime.compiler import read_only
from skspk._runtime.simd import LANES
from skspk.features import kernels
from skspk.features.activity import find_speech, trim_zeros
from skspk.features.mel import mel_filters
from skspk.gmm.mixture import Array

_BLOCK_FRAMES = 192
# Band energies are floored by white noise this far below the recording's level. The floor follows
# the level, so features do not depend on it, and it hides quantisation and codec holes.
_NOISE_FLOOR = 1e-6
_DELTA_TAPS = np.array([-2, -1, 0, 1, 2]) / 10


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

    def extract(self, samples: Array, rate: int) -> Array:
        """Return the ``(n_frames, n_features)`` float32 features of mono float32 samples."""
        samples = self._resample(trim_zeros(samples) if self.vad else samples, rate)
        cepstra, energies = self._cepstra(samples)
        streams = [cepstra]
        for _ in range(self.delta_order):
            streams.append(correlate1d(streams[-1], _DELTA_TAPS, axis=0, mode="nearest"))
        features = np.hstack(streams) if self.delta_order else cepstra
        return features[find_speech(energies)] if self.vad else features

    def _resample(self, samples: Array, rate: int) -> Array:
        if rate == self.sample_rate:
            return samples
        if rate < 2 * self.fmax:
            raise ValueError(
                f"sampled at {rate} Hz, it lacks bands up to {self.fmax:g} Hz that the model "
                f"relies on. Train with CepstralFeatures(sample_rate={rate}), or use wider audio."
            )
        return soxr.resample(samples, rate, self.sample_rate)

    def _cepstra(self, samples: Array) -> tuple[Array, Array]:
        taper, n_fft, filters, white_noise, cosines = _tables(self)
        step = round(self.frame_step * self.sample_rate)
        n_frames = (len(samples) - len(taper)) // step + 1
        if n_frames < 1:
            raise ValueError(
                f"its {1000 * len(samples) / self.sample_rate:.0f} ms of sound are too short for "
                f"one frame of {1000 * self.frame_length:g} ms. Remove it."
            )
        samples = read_only(np.ascontiguousarray(samples))
        frames = np.zeros((min(n_frames, _BLOCK_FRAMES), n_fft), np.float32)
        bands = np.empty((n_frames, self.n_filters), np.float32)
        energies = np.empty(n_frames, np.float32)
        for start in range(0, n_frames, _BLOCK_FRAMES):
            n = min(_BLOCK_FRAMES, n_frames - start)
            rest = samples[start * step :]
            kernels.cut_frames(rest, step, taper, self.preemphasis, frames[:n], energies[start:])
            spectra = scipy.fft.rfft(frames[:n]).view(np.float32)
            kernels.filter_power(spectra, *filters, bands[start:])
        level = energies.mean(dtype=np.float64) / len(taper)
        if not level < 1e25:
            raise ValueError("its samples are too large to be audio.")
        bands += np.maximum(np.float32(_NOISE_FLOOR * level) * white_noise, np.float32(1e-35))
        return np.log(bands, out=bands) @ cosines, energies


@lru_cache(maxsize=32)
def _tables(analysis: Analysis) -> tuple[Array, int, tuple, Array, Array]:
    """The taper, FFT size, filter bank, its response to unit white noise, and the DCT."""
    taper = np.hamming(round(analysis.frame_length * analysis.sample_rate))
    n_fft = max(LANES, 1 << (len(taper) - 1).bit_length())
    filters = _filter_bank(analysis, n_fft).T
    if not filters.any(axis=0).all():
        raise ValueError(
            f"{analysis.n_filters} filters between {analysis.fmin:g} and {analysis.fmax:g} Hz "
            "leave some without a frequency. Lower n_filters or raise frame_length."
        )
    emphasis = np.abs(scipy.fft.rfft([1, -analysis.preemphasis], n_fft)) ** 2
    white_noise = np.sum(taper**2) * emphasis @ filters
    cosines = scipy.fft.dct(np.eye(analysis.n_filters), norm="ortho")
    # c0 is left out: it is the level, which says more of the microphone than of the speaker.
    cosines = cosines[:, 1 : 1 + analysis.n_coefficients]
    single = partial(np.asarray, dtype=np.float32)
    return single(taper), n_fft, _cut_into_vectors(filters.T), single(white_noise), single(cosines)


def _cut_into_vectors(filters: Array) -> tuple[NDArray, NDArray, Array]:
    """Keep the stretches of each filter that are not zero, over real and imaginary parts alike."""
    bounds, starts, weights = [0], [], []
    for remaining in np.repeat(filters, 2, axis=1):
        while remaining.any():
            starts.append(min(int(np.argmax(remaining > 0)), len(remaining) - LANES))
            weights.append(remaining[starts[-1] :][:LANES].astype(np.float32))
            remaining[: starts[-1] + LANES] = 0
        bounds.append(len(starts))
    return np.array(bounds, np.uintp), np.array(starts), np.array(weights)


def _filter_bank(analysis: Analysis, n_fft: int) -> NDArray:
    rate, low, high = analysis.sample_rate, analysis.fmin, analysis.fmax
    if analysis.scale == "mel":
        return mel_filters(rate, n_fft, analysis.n_filters, low, high)
    edges, width = np.linspace(low, high, analysis.n_filters + 2, retstep=True)
    distances = np.abs(scipy.fft.rfftfreq(n_fft, 1 / rate) - edges[1:-1, None])
    return np.maximum(0, 1 - distances / width)
