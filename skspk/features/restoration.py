"""A small convolutional network that undoes noise, echoes, band limits and a codec's holes.

It estimates each band's level in the undamaged speech. Where the damage hides the voice, that
estimate is average speech, which counts for no speaker and so is no likeness between two.
``scripts/train_restoration.py`` makes its weights, and ``networks.txt`` gives credit.
"""

from typing import NamedTuple

import numpy as np

from skspk._runtime.simd import padded
from skspk._runtime.threads import thread_map
from skspk.features.bandwidth import NARROW_RATE
from skspk.features.layers import convolve, load_weights
from skspk.features.recordings import Mono, shared
from skspk.features.spectra import Bank, Framing, Repair, band_powers, make_filters, prepare
from skspk.features.speech_network import FRAMING
from skspk.gmm.mixture import Array

BANK = Bank("mel", 64, 0, 8000)
HERTZ = make_filters(FRAMING, BANK).centres
SHARES = np.float32(np.gradient(HERTZ) / np.gradient(HERTZ).sum())
DILATIONS = (1, 2, 4, 8, 1)
# Powers are relative to the mean of a stretch of frames, which the network takes as a whole.
FLOOR, FAINTEST_STRETCH, LOUD = 1e-5, 1e-3, 3e-3
SCALE = 0.4
_STRETCH_FRAMES = 600
# A band's own mean is mostly the channel, but what is left of it shows a band limit.
_OWN_MEAN = 0.7


class Restored(NamedTuple):
    """The change to a spectrogram, and the error that the network expects to be left in speech."""

    repair: Repair
    doubt: float


def restore(audio: Mono) -> Restored | None:
    """Run the network, unless the audio is silent, shorter than a frame or out of range."""
    return shared(audio, "restored", lambda: _restore(audio))


def repair_for(audio: Mono, framing: Framing) -> Repair | None:
    """The change to a spectrogram of any framing: each frame gets that of the nearest."""
    restored = restore(audio)
    if restored is None or framing == FRAMING:
        return restored and restored.repair
    return shared(audio, ("repair", framing), lambda: _reframe(restored.repair, audio, framing))


def _reframe(repair: Repair, audio: Mono, framing: Framing) -> Repair:
    (samples, start), origin = prepare(audio, framing), prepare(audio, FRAMING).start
    middles = np.arange(padded(framing.count(len(samples)))) * framing.step + framing.length / 2
    seconds = middles / framing.rate + start - origin
    nearest = np.rint((seconds * FRAMING.rate - FRAMING.length / 2) / FRAMING.step).astype(np.intp)
    hertz, *tracks = repair
    kept, added, factors = (track.take(nearest, axis=-1, mode="clip") for track in tracks)
    if framing.rate <= NARROW_RATE:
        # A model of calls has no band to fill, and too little detail to spare any for smoothing.
        return Repair(hertz, np.sqrt(kept), np.zeros_like(added), np.minimum(factors, 1))
    return Repair(hertz, kept, added, factors)


def densities(audio: Mono) -> Array:
    """The ``(n_frames, n_bands)`` powers that white noise would need to match the audio."""
    samples = prepare(audio, FRAMING).samples
    if len(samples) < FRAMING.length:
        return np.zeros((0, BANK.n_filters), np.float32)
    bands, _ = band_powers(audio, samples, FRAMING, BANK)
    return (bands / make_filters(FRAMING, BANK).white_noise).T


def _restore(audio: Mono) -> Restored | None:
    power = densities(audio)
    if not (len(power) and 1e-28 < power.max() < 1e28):
        return None
    n_frames, faintest = len(power), FAINTEST_STRETCH * (power @ SHARES).mean()
    # Whole blocks of a spectrogram are whole pairs of frames too.
    rows = np.arange(padded(n_frames)).clip(max=n_frames - 1)
    kept, added = np.empty((2, BANK.n_filters, len(rows)), np.float32)
    factors, doubts, is_loud = np.empty((3, len(rows)), np.float32)
    ends = 2 * np.linspace(0, len(rows) // 2, -(-len(rows) // _STRETCH_FRAMES) + 1).astype(int)

    def fill(own: slice) -> None:
        heard = power[rows[own]]
        level = (heard @ SHARES).mean() + faintest
        heard += FLOOR * level
        changes, doubts[own] = run_network(np.log(heard / level))
        gains = np.exp(changes)
        kept[:, own] = np.minimum(gains, 1).T
        added[:, own] = (np.maximum(gains - 1, 0) * heard / FRAMING.rate).T
        spoken = (gains * heard) @ SHARES
        factors[own], is_loud[own] = spoken / (heard @ SHARES), spoken > LOUD * level

    thread_map(fill, list(map(slice, ends[:-1], ends[1:])))
    doubt = np.average(doubts, weights=is_loud + 1e-6)
    return Restored(Repair(HERTZ, kept, added, factors), float(doubt))


def describe(levels: Array) -> tuple[Array, Array]:
    """From ``(..., n_frames, n_bands)`` levels: centred pairs of frames, and their outline."""
    *batch, n_frames, n_bands = levels.shape
    means = levels.mean(axis=-2, keepdims=True)
    centre = _OWN_MEAN * means + (1 - _OWN_MEAN) * means.mean(axis=-1, keepdims=True)
    pairs = ((levels - centre) * SCALE).reshape(*batch, n_frames // 2, 2 * n_bands)
    in_threes = pairs[..., :-1, :n_bands] + pairs[..., :-1, n_bands:] + pairs[..., 1:, :n_bands]
    quietest = in_threes.min(axis=-2, keepdims=True) / 3
    return pairs, np.concatenate([(means + 4) * SCALE, quietest + 1], axis=-1)


def run_network(levels: Array) -> tuple[Array, Array]:
    """The change to each of the ``(n_frames, n_bands)`` levels, and each frame's likely error."""
    weights, (pairs, outline) = load_weights("restoration"), describe(levels)
    hidden = pairs @ weights["first"] + (weights["first_bias"] + outline @ weights["outline"])
    averaging = np.full(len(hidden), 1 / len(hidden), np.float32)
    for layer, dilation in enumerate(DILATIONS):
        bias = weights[f"bias{layer}"] + averaging @ hidden @ weights[f"whole{layer}"]
        convolve(hidden, weights[f"taps{layer}"], bias, dilation, hidden)
    # Each level moves some of the way from what was heard to an estimate from its surroundings.
    log_odds, estimates = np.hsplit(hidden @ weights["last"] + weights["last_bias"], 2)
    changes = (estimates - pairs) * (1 + np.tanh(log_odds / 2)) / (2 * SCALE)
    errors = hidden @ weights["error"] + weights["error_bias"]
    return changes.reshape(levels.shape), errors.repeat(2)
