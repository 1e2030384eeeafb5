"""A small convolutional network that undoes noise, echoes, band limits and a codec's holes.

It estimates each band's level in the undamaged speech. Where the damage hides the voice, that
estimate is average speech, which counts for no speaker and so is no likeness between two.
``scripts/train_restoration.py`` makes its weights, and ``networks.txt`` gives credit.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skspk._runtime.lazy import lazy
from skspk._runtime.simd import padded
from skspk._runtime.threads import thread_map
from skspk.features.bandwidth import NARROW_RATE
from skspk.features.filters import Bank, make_filters
from skspk.features.layers import FRAMING, SmallNetwork, convolve, load_weights
from skspk.features.spectra import Repair, Spectrogram
from skspk.gmm.mixture import Array


class Restoration(NamedTuple):
    """The change to a spectrogram, and the error that the network expects to be left in speech."""

    spectrogram: Spectrogram
    repair: Repair
    expected_error: float

    def repair_for(self, other: Spectrogram) -> Repair:
        """The change to a spectrogram of any framing: each frame gets that of the nearest."""
        if other is self.spectrogram:
            return self.repair
        own, (hertz, *tracks) = self.spectrogram.framing, self.repair
        times = other.times(np.arange(padded(other.n_frames))) + other.start
        samples = (times - self.spectrogram.start) * own.rate
        nearest = np.rint((samples - own.length / 2) / own.step).astype(np.intp)
        kept, added, factors = (track.take(nearest, axis=-1, mode="clip") for track in tracks)
        if other.framing.rate <= NARROW_RATE:
            # A model of calls has no band to fill, and too little detail to spare for smoothing.
            return Repair(hertz, np.sqrt(kept), np.zeros_like(added), np.minimum(factors, 1))
        return Repair(hertz, kept, added, factors)


@dataclass(frozen=True, eq=False)
class Restorer(SmallNetwork):
    """The weights, and the constants that they were trained with."""

    dilations: tuple[int, ...] = (1, 2, 4, 8, 1)
    # Powers are relative to the mean of a stretch of frames, which the network takes as a whole.
    stretch_frames: int = 600
    floor: float = 1e-5
    faintest_stretch: float = 1e-3
    loud: float = 3e-3
    scale: float = 0.4
    # A band's own mean is mostly the channel, but what is left of it shows a band limit.
    own_mean: float = 0.7

    @classmethod
    def packaged(cls) -> Self:
        """The network that comes with this version."""
        return cls(make_filters(FRAMING, Bank("mel", 64, 0, 8000)), load_weights("restoration"))

    @lazy
    def shares(self) -> Array:
        """Each band's share of the spectrum's width."""
        widths = np.gradient(self.filters.centres)
        return (widths / widths.sum()).astype(np.float32)

    def densities(self, spectrogram: Spectrogram) -> Array:
        """The ``(n_frames, n_bands)`` powers that white noise would need to match the audio."""
        return (spectrogram.band_powers(self.filters) / self.filters.white_noise).T

    def restore(self, spectrogram: Spectrogram) -> Restoration | None:
        """Run the network, unless the audio is silent, shorter than a frame or out of range."""
        power, shares = self.densities(spectrogram), self.shares
        if not (len(power) and 1e-28 < power.max() < 1e28):
            return None
        faintest = self.faintest_stretch * (power @ shares).mean()
        # Whole blocks of a spectrogram are whole pairs of frames too.
        rows = np.arange(padded(len(power))).clip(max=len(power) - 1)
        kept, added = np.empty((2, len(shares), len(rows)), np.float32)
        factors, errors, is_loud = np.empty((3, len(rows)), np.float32)
        n_stretches = -(-len(rows) // self.stretch_frames)
        ends = 2 * np.linspace(0, len(rows) // 2, n_stretches + 1).astype(int)

        def fill(own: slice) -> None:
            observed = power[rows[own]]
            level = (observed @ shares).mean() + faintest
            observed += self.floor * level
            changes, errors[own] = self.run(np.log(observed / level))
            gains = np.exp(changes)
            kept[:, own] = np.minimum(gains, 1).T
            added[:, own] = (np.maximum(gains - 1, 0) * observed / self.framing.rate).T
            spoken = (gains * observed) @ shares
            factors[own], is_loud[own] = spoken / (observed @ shares), spoken > self.loud * level

        thread_map(fill, list(map(slice, ends[:-1], ends[1:])))
        repair = Repair(self.filters.centres, kept, added, factors)
        return Restoration(spectrogram, repair, float(np.average(errors, weights=is_loud + 1e-6)))

    def describe(self, levels: Array) -> tuple[Array, Array]:
        """From ``(..., n_frames, n_bands)`` levels: centred pairs of frames, and their outline."""
        *batch, n_frames, n = levels.shape
        means = levels.mean(axis=-2, keepdims=True)
        centre = self.own_mean * means + (1 - self.own_mean) * means.mean(axis=-1, keepdims=True)
        pairs = ((levels - centre) * self.scale).reshape(*batch, n_frames // 2, 2 * n)
        in_threes = pairs[..., :-1, :n] + pairs[..., :-1, n:] + pairs[..., 1:, :n]
        quietest = in_threes.min(axis=-2, keepdims=True) / 3
        return pairs, np.concatenate([(means + 4) * self.scale, quietest + 1], axis=-1)

    def run(self, levels: Array) -> tuple[Array, Array]:
        """The change to each of the ``(n_frames, n_bands)`` levels, and each frame's error."""
        weights, (pairs, outline) = self.weights32, self.describe(levels)
        hidden = pairs @ weights["first"] + (weights["first_bias"] + outline @ weights["outline"])
        averaging = np.full(len(hidden), 1 / len(hidden), np.float32)
        for layer, dilation in enumerate(self.dilations):
            bias = weights[f"bias{layer}"] + averaging @ hidden @ weights[f"whole{layer}"]
            convolve(hidden, weights[f"taps{layer}"], bias, dilation, hidden)
        # Each level moves some of the way from what was observed to what its surroundings suggest.
        log_odds, estimates = np.hsplit(hidden @ weights["last"] + weights["last_bias"], 2)
        changes = (estimates - pairs) * (1 + np.tanh(log_odds / 2)) / (2 * self.scale)
        errors = hidden @ weights["error"] + weights["error_bias"]
        return changes.reshape(levels.shape), errors.repeat(2)
