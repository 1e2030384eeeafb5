"""A small convolutional network that tells speech from other sounds, every 40 ms.

It hears only the band below 3.8 kHz, so that a call and a wide-band recording are alike to it.
``scripts/train_speech_network.py`` makes its weights, and ``networks.txt`` gives credit.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from skspk.features.layers import convolve, load_weights
from skspk.features.spectra import Bank, Framing
from skspk.gmm.mixture import Array

# The default framing of wide-band cepstra, whose spectrogram can therefore be shared.
FRAMING = Framing(rate=16000, length=400, step=160, preemphasis=0.97, trims_zeros=True)
BANK = Bank("mel", 48, 60, 3800)
FRAMES_A_STEP = 4
DILATIONS = (1, 2, 4, 8)
_CONTEXT = 75  # In pairs of frames.
_FLOOR = 2e-5
# A band's own mean is mostly the channel. What is left of it shows the formants of a short clip.
_OWN_MEAN = 0.7


def pair_frames(bands: Array) -> Array:
    """Add neighbouring frames, as far as they fill whole steps."""
    end = bands.shape[-1] // FRAMES_A_STEP * FRAMES_A_STEP
    return bands[..., 0:end:2] + bands[..., 1:end:2]


def normalise(power: Array) -> Array:
    """Take the logarithm of (..., n_bands, n_pairs) powers, relative to their surroundings."""
    peak = maximum_filter1d(power.mean(axis=-2, keepdims=True), _CONTEXT)
    levels = np.log(power + (_FLOOR * peak + 1e-35))
    means = uniform_filter1d(levels, _CONTEXT)
    levels -= _OWN_MEAN * means + (1 - _OWN_MEAN) * means.mean(axis=-2, keepdims=True)
    return levels


def speech_log_odds(bands: Array) -> Array:
    """The log-odds of speech at each step, from the (n_bands, n_frames) powers of `BANK`."""
    weights = load_weights("speech_network")
    pairs = normalise(pair_frames(bands)).T
    hidden = np.zeros((len(pairs) // 2, len(weights["bias0"])), np.float32)
    convolve(pairs.reshape(len(hidden), -1), weights["taps0"], weights["bias0"], 1, hidden)
    for layer, dilation in enumerate(DILATIONS, 1):
        convolve(hidden, weights[f"taps{layer}"], weights[f"bias{layer}"], dilation, hidden)
    return hidden @ weights["readout"] + weights["offset"]
