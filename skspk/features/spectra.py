"""A recording's spectrogram, and what every front end of one framing takes from it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import soxr
from numpy.typing import NDArray

from skspk._runtime.compiler import read_only
from skspk._runtime.lazy import lazy
from skspk._runtime.simd import LANES, aligned_zeros, padded
from skspk.features import spectral_kernels
from skspk.features.activity import find_speech
from skspk.features.filters import Filters, Framing
from skspk.features.pitch import pitch_filters, track_prosody
from skspk.features.recordings import Mono
from skspk.gmm.mixture import Array

_BLOCK_FRAMES = 16 * LANES
# A spectrogram is larger than its audio. A longer one is made in blocks for each bank, not kept.
_MOST_KEPT_FRAMES = 30_000


class Block(NamedTuple):
    """Some frames' spectra, ``(n_groups, n_bins, LANES)``, and their energies."""

    first: int
    power: Array
    energies: Array


class Repair(NamedTuple):
    """A change to a spectrogram, at some frequencies, with a column for each frame."""

    hertz: Array
    kept: Array  # The share of the power.
    added: Array  # The power of white noise, over its sample rate.
    factors: Array  # Of the frames' energies.


class Spectrogram:
    """The power spectra of ``samples``, which begin at the second ``start`` of their recording."""

    def __init__(self, samples: Array, start: float, framing: Framing) -> None:
        self.samples, self.start, self.framing = samples, start, framing
        self.n_frames = framing.count(len(samples))

    @classmethod
    def of(cls, audio: Mono, framing: Framing) -> Self:
        """Resample, and perhaps cut the ends' digital silence, so that padding shifts no frame."""
        samples, first = audio.samples, 0
        if framing.trims_zeros and len(samples) and not (samples[0] and samples[-1]):
            sounds = samples != 0
            first = int(sounds.argmax())
            samples = samples[first : len(samples) - sounds[::-1].argmax() if sounds[first] else 0]
        samples = np.ascontiguousarray(samples, np.float32)
        if audio.rate != framing.rate:
            samples = soxr.resample(samples, audio.rate, framing.rate)
        return cls(read_only(samples), first / audio.rate, framing)

    def band_powers(self, filters: Filters) -> Array:
        """The power in each band, ``(n_filters, n_frames)``."""
        bands = np.empty((len(filters.weights), padded(self.n_frames)), np.float32)
        energies = [np.empty(0, np.float32)]
        for block in self.blocks():
            spectral_kernels.filter_power(
                block.power, filters.weights, filters.spans, block.first, bands
            )
            energies.append(block.energies)
        self.energies = np.concatenate(energies)  # It spares a long recording another pass.
        return bands[:, : self.n_frames]

    @lazy
    def energies(self) -> Array:
        """The energy of each frame."""
        return np.concatenate([block.energies for block in self.blocks()])

    @lazy
    def loud_frames(self) -> NDArray[np.intp]:
        """The frames that the energy detector keeps."""
        return np.flatnonzero(find_speech(self.energies, self.framing.step / self.framing.rate))

    @lazy
    def prosody(self) -> Array:
        """The log-energy, its delta, the log-pitch and the voicing of every frame."""
        powers = self.band_powers(pitch_filters(self.framing))
        return track_prosody(self.framing, powers, self.energies)

    def times(self, frames: NDArray[np.intp]) -> Array:
        """The middle of some frames, in seconds from ``start``."""
        return (frames * self.framing.step + self.framing.length / 2) / self.framing.rate

    def blocks(self) -> Iterable[Block]:
        """The spectra, in order."""
        return self._kept if self.n_frames <= _MOST_KEPT_FRAMES else self._compute(_BLOCK_FRAMES)

    @lazy
    def _kept(self) -> list[Block]:
        return list(self._compute(_MOST_KEPT_FRAMES))

    def _compute(self, at_once: int) -> Iterator[Block]:
        framing, (taper, order, turns) = self.framing, _fft_tables(self.framing)
        work = aligned_zeros((framing.n_fft, LANES), np.float32)
        for first in range(0, self.n_frames, at_once):
            energies = np.empty(min(at_once, self.n_frames - first), np.float32)
            shape = padded(len(energies)) // LANES, framing.n_fft // 2 + 1, LANES
            samples, out = self.samples[first * framing.step :], np.empty(shape, np.float32)
            spectral_kernels.power_spectra(
                samples, framing.step, taper, framing.preemphasis, order, turns, work, out, energies
            )
            yield Block(first, out, energies)


class RepairedSpectrogram(Spectrogram):
    """Another spectrogram, as a `Repair` changes it."""

    def __init__(self, original: Spectrogram, repair: Repair) -> None:
        super().__init__(original.samples, original.start, original.framing)
        self.original, self.repair = original, repair

    def _compute(self, at_once: int) -> Iterator[Block]:
        hertz, kept, added, factors = self.repair
        places = np.interp(self.framing.hertz, hertz, np.arange(len(hertz))).astype(np.float32)
        white = self.framing.white_noise * np.float32(self.framing.rate)
        for first, power, energies in self.original.blocks():
            out = np.empty_like(power)
            spectral_kernels.repair_power(power, kept, added, places, white, first, out)
            yield Block(first, out, energies * factors[first:][: len(energies)])


@lru_cache(maxsize=32)
def _fft_tables(framing: Framing) -> tuple[Array, NDArray, Array]:
    reversed_bits = np.zeros(1, np.uintp)
    while len(reversed_bits) < framing.n_fft // 2:
        reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
    order = np.column_stack([2 * reversed_bits, 2 * reversed_bits + 1]).ravel()
    angles = -2 * np.pi * np.arange(framing.n_fft // 2) / framing.n_fft
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    return framing.taper.astype(np.float32), order, turns.astype(np.float32)
