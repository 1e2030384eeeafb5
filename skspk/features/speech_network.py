"""A small convolutional network that tells speech from other sounds, every 40 ms.

It hears only the band below 3.8 kHz, so that a call and a wide-band recording are alike to it.
``scripts/train_speech_network.py`` makes its weights, and ``networks.txt`` gives credit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from skspk.features.filters import Bank, make_filters
from skspk.features.layers import FRAMING, SmallNetwork, convolve, load_weights
from skspk.gmm.mixture import Array

FRAMES_A_STEP = 4


@dataclass(frozen=True, eq=False)
class SpeechNetwork(SmallNetwork):
    """The weights, and the constants that they were trained with."""

    dilations: tuple[int, ...] = (1, 2, 4, 8)
    context: int = 75  # In pairs of frames.
    floor: float = 2e-5
    # A band's own mean is mostly the channel. What is left of it shows a short clip's formants.
    own_mean: float = 0.7

    @classmethod
    def packaged(cls) -> Self:
        """The network that comes with this version."""
        return cls(make_filters(FRAMING, Bank("mel", 48, 60, 3800)), load_weights("speech_network"))

    def normalise(self, power: Array) -> Array:
        """Take the logarithm of (..., n_bands, n_pairs) powers, relative to their surroundings."""
        peak = maximum_filter1d(power.mean(axis=-2, keepdims=True), self.context)
        levels = np.log(power + (self.floor * peak + 1e-35))
        means = uniform_filter1d(levels, self.context)
        levels -= self.own_mean * means + (1 - self.own_mean) * means.mean(axis=-2, keepdims=True)
        return levels

    def log_odds(self, bands: Array) -> Array:
        """The log-odds of speech at each step, from the (n_bands, n_frames) powers."""
        weights, pairs = self.weights32, self.normalise(pair_frames(bands)).T
        hidden = np.zeros((len(pairs) // 2, len(weights["bias0"])), np.float32)
        convolve(pairs.reshape(len(hidden), -1), weights["taps0"], weights["bias0"], 1, hidden)
        for layer, dilation in enumerate(self.dilations, 1):
            convolve(hidden, weights[f"taps{layer}"], weights[f"bias{layer}"], dilation, hidden)
        return hidden @ weights["readout"] + weights["offset"]


def pair_frames(bands: Array) -> Array:
    """Add neighbouring frames, as far as they fill whole steps."""
    end = bands.shape[-1] // FRAMES_A_STEP * FRAMES_A_STEP
    return bands[..., 0:end:2] + bands[..., 1:end:2]
