"""From a waveform to the power in bands, with the work shared among those who ask."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft
import soxr
from numpy.typing import NDArray

from skspk._runtime.compiler import read_only
from skspk._runtime.simd import LANES, aligned_zeros, padded
from skspk.features import spectral_kernels
from skspk.features.mel import mel_filters
from skspk.features.recordings import Decoded, Mono, shared
from skspk.gmm.mixture import Array

_BLOCK_FRAMES = 16 * LANES
# A spectrogram is larger than its audio. A longer one is made in blocks for each bank, not kept.
_MOST_SHARED_FRAMES = 30_000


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


class Waveform(NamedTuple):
    """Samples that are ready to be framed, and the second of the recording at which they start."""

    samples: Array
    start: float


class Filters(NamedTuple):
    """A bank's weights, and each filter's bins, sum, response to unit white noise and centre."""

    weights: Array
    spans: NDArray
    areas: Array
    white_noise: Array
    centres: Array


class Repair(NamedTuple):
    """A change to a spectrogram, at some frequencies, with a column for each frame."""

    hertz: Array
    kept: Array  # The share of the power.
    added: Array  # The power of white noise, over its sample rate.
    factors: Array  # Of the frames' energies.


def prepare(audio: Mono, framing: Framing) -> Waveform:
    """Resample, and perhaps cut digital silence from the ends so that padding shifts no frame."""

    def work() -> Waveform:
        samples, first = audio.samples, 0
        if framing.trims_zeros and len(samples) and not (samples[0] and samples[-1]):
            sounds = samples != 0
            first = int(sounds.argmax())
            samples = samples[first : len(samples) - sounds[::-1].argmax() if sounds[first] else 0]
        samples = np.ascontiguousarray(samples, np.float32)
        if audio.rate != framing.rate:
            samples = soxr.resample(samples, audio.rate, framing.rate)
        return Waveform(read_only(samples), first / audio.rate)

    return shared(audio, ("waveform", framing.rate, framing.trims_zeros), work)


def band_powers(
    audio: Mono, samples: Array, framing: Framing, bank: Bank, repair: Repair | None = None
) -> tuple[Array, Array]:
    """Return (n_filters, n_frames) powers, and the frames' energies.

    ``samples`` come from `prepare`, and hold a frame at least. The ``repair`` of `Decoded` audio
    must be the same at each call.
    """
    n_frames = framing.count(len(samples))
    weights, spans, *_ = make_filters(framing, bank)
    bands = np.empty((bank.n_filters, padded(n_frames)), np.float32)
    energies = np.empty(n_frames, np.float32)
    blocks: Iterable[tuple[int, Array, Array]]
    if isinstance(audio, Decoded) and n_frames <= _MOST_SHARED_FRAMES:
        whole = shared(audio, framing, lambda: (0, *_power_spectra(samples, framing)))
        key = "repaired", framing, repair is None
        blocks = [shared(audio, key, lambda: _repaired(repair, framing, whole))]
    else:
        size = (_BLOCK_FRAMES - 1) * framing.step + framing.length
        blocks = (
            (first, *_power_spectra(samples[first * framing.step :][:size], framing))
            for first in range(0, n_frames, _BLOCK_FRAMES)
        )
        blocks = (_repaired(repair, framing, block) for block in blocks)
    for first, power, block_energies in blocks:
        energies[first : first + len(block_energies)] = block_energies
        spectral_kernels.filter_power(power, weights, spans, first, bands)
    return bands[:, :n_frames], energies


def _power_spectra(samples: Array, framing: Framing) -> tuple[Array, Array]:
    taper, order, turns = _fft_tables(framing)
    energies = np.empty(framing.count(len(samples)), np.float32)
    power = np.empty((padded(len(energies)) // LANES, framing.n_fft // 2 + 1, LANES), np.float32)
    work = aligned_zeros((framing.n_fft, LANES), np.float32)
    spectral_kernels.power_spectra(
        samples, framing.step, taper, framing.preemphasis, order, turns, work, power, energies
    )
    return power, energies


def _repaired(repair: Repair | None, framing: Framing, block: tuple) -> tuple[int, Array, Array]:
    if repair is None:
        return block
    first, power, energies = block
    bins = scipy.fft.rfftfreq(framing.n_fft, 1 / framing.rate)
    places = np.interp(bins, repair.hertz, np.arange(len(repair.hertz))).astype(np.float32)
    white = _white_spectrum(framing) * np.float32(framing.rate)
    out = np.empty_like(power)
    spectral_kernels.repair_power(power, repair.kept, repair.added, places, white, first, out)
    return first, out, energies * repair.factors[first:][: len(energies)]


@lru_cache(maxsize=32)
def _white_spectrum(framing: Framing) -> Array:
    """The mean power of unit white noise in each bin."""
    emphasis = np.abs(scipy.fft.rfft([1, -framing.preemphasis], framing.n_fft)) ** 2
    return (np.sum(framing.taper**2) * emphasis).astype(np.float32)


@lru_cache(maxsize=32)
def _fft_tables(framing: Framing) -> tuple[Array, NDArray, Array]:
    reversed_bits = np.zeros(1, np.uintp)
    while len(reversed_bits) < framing.n_fft // 2:
        reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
    order = np.column_stack([2 * reversed_bits, 2 * reversed_bits + 1]).ravel()
    angles = -2 * np.pi * np.arange(framing.n_fft // 2) / framing.n_fft
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    return framing.taper.astype(np.float32), order, turns.astype(np.float32)


@lru_cache(maxsize=32)
def make_filters(framing: Framing, bank: Bank) -> Filters:
    """Lay a bank over the bins of a spectrogram."""
    bins = scipy.fft.rfftfreq(framing.n_fft, 1 / framing.rate)
    if bank.scale == "mel":
        weights = mel_filters(framing.rate, framing.n_fft, bank.n_filters, bank.fmin, bank.fmax)
    else:
        places, ends = bins, np.array([bank.fmin, bank.fmax])
        if bank.scale == "kaldi":  # Its triangles have straight sides in mels, not in hertz.
            places, ends = np.log1p(bins / 700), np.log1p(ends / 700)
        edges, width = np.linspace(ends[0], ends[1], bank.n_filters + 2, retstep=True)
        weights = np.maximum(0, 1 - np.abs(places - edges[1:-1, None]) / width)
    used = weights > 0
    if not used.any(axis=1).all():
        raise ValueError(
            f"{bank.n_filters} filters between {bank.fmin:g} and {bank.fmax:g} Hz "
            "leave some without a frequency. Lower n_filters or raise frame_length."
        )
    spans = np.column_stack([used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)])
    weights = weights.astype(np.float32)
    areas, white_noise = weights.sum(axis=1), weights @ _white_spectrum(framing)
    return Filters(weights, spans, areas, white_noise[:, None], weights @ bins / areas)
