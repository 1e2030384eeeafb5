"""How a waveform is cut into frames, and the filters across their spectra and along time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from skspk._base.validation import ParameterError
from skspk._runtime.compiler import with_cache_folder
from skspk._runtime.lazy import lazy
from skspk._runtime.simd import LANES
from skspk.gmm.mixture import Array


@dataclass(frozen=True)
class Framing:
    """Every setting that shapes a spectrogram. Lengths are in samples."""

    rate: int
    length: int
    step: int
    preemphasis: float
    trims_zeros: bool
    window: str = "hamming"

    @property
    def taper(self) -> Array:
        """Hamming's window, or Kaldi's default, ``"povey"``."""
        is_hamming = self.window == "hamming"
        return np.hamming(self.length) if is_hamming else np.hanning(self.length) ** 0.85

    @property
    def n_fft(self) -> int:
        """The size of the transform."""
        return max(LANES, 1 << (self.length - 1).bit_length())

    @property
    def hertz(self) -> Array:
        """The frequency of each bin."""
        return scipy.fft.rfftfreq(self.n_fft, 1 / self.rate)

    @lazy
    def white_noise(self) -> Array:
        """The mean power of unit white noise in each bin."""
        emphasis = np.abs(scipy.fft.rfft([1, -self.preemphasis], self.n_fft)) ** 2
        return (np.sum(self.taper**2) * emphasis).astype(np.float32)

    def count(self, n_samples: int) -> int:
        """How many frames fit in so many samples."""
        return max(0, (n_samples - self.length) // self.step + 1)


@dataclass(frozen=True)
class Bank:
    """Triangular filters, spaced evenly on the ``"mel"``, ``"kaldi"`` or ``"linear"`` scale."""

    scale: str
    n_filters: int
    fmin: float
    fmax: float


@dataclass(frozen=True, eq=False)
class Filters:
    """A bank's ``(n_filters, n_bins)`` weights on the bins of a framing."""

    framing: Framing
    bank: Bank
    weights: Array

    def __post_init__(self) -> None:
        # They may come from a file, and go to a kernel that checks no bounds.
        if self.weights.shape != (self.bank.n_filters, self.framing.n_fft // 2 + 1):
            raise ValueError("the filters do not fit their frames.")

    @lazy
    def spans(self) -> NDArray:
        """The bin at which each filter starts, and that after its last."""
        used = self.weights > 0
        return np.column_stack([used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)])

    @lazy
    def areas(self) -> Array:
        """The sum of each filter's weights."""
        return self.weights.sum(axis=1)

    @lazy
    def centres(self) -> Array:
        """The mean frequency of each filter."""
        return self.weights @ self.framing.hertz / self.areas

    @lazy
    def white_noise(self) -> Array:
        """Each filter's response to unit white noise, as a column."""
        return (self.weights @ self.framing.white_noise)[:, None]


@lru_cache(maxsize=32)
def make_filters(framing: Framing, bank: Bank) -> Filters:
    """Lay a bank over the bins of a spectrogram."""
    weights = (_mel_weights if bank.scale == "mel" else _even_weights)(framing, bank)
    if not weights.any(axis=1).all():
        raise ParameterError(
            f"{bank.n_filters} filters between {bank.fmin:g} and {bank.fmax:g} Hz "
            "leave some without a frequency. Lower n_filters or raise frame_length."
        )
    return Filters(framing, bank, weights.astype(np.float32))


def deltas(frames: Array) -> Array:
    """The slope of each feature, regressed over five frames, with the first and last repeated."""
    return correlate1d(frames, [-0.2, -0.1, 0, 0.1, 0.2], axis=0, mode="nearest")


def _mel_weights(framing: Framing, bank: Bank) -> Array:
    import librosa  # A fitted front end holds its filters, and starts without this.

    mel = with_cache_folder(lambda: librosa.filters.mel)
    return mel(
        sr=framing.rate, n_fft=framing.n_fft, n_mels=bank.n_filters, fmin=bank.fmin, fmax=bank.fmax
    )


def _even_weights(framing: Framing, bank: Bank) -> Array:
    places, ends = framing.hertz, np.array([bank.fmin, bank.fmax])
    if bank.scale == "kaldi":  # Its triangles have straight sides in mels, not in hertz.
        places, ends = np.log1p(places / 700), np.log1p(ends / 700)
    edges, width = np.linspace(ends[0], ends[1], bank.n_filters + 2, retstep=True)
    return np.maximum(0, 1 - np.abs(places - edges[1:-1, None]) / width)
