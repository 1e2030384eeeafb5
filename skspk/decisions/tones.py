"""Beeps and other steady tones, which would pass for part of a voice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from skspk._base.batch import runs_of
from skspk.features.analysis import Analysis


@dataclass(frozen=True)
class ToneFilter:
    """Silences loud sound whose spectrum holds stiller than a voice can."""

    # Frames this far apart are compared, and so many in a row must agree.
    lag: int = 4
    fewest_frames: int = 7
    # One less the cosine of their amplitudes. Hardly any held vowel stays below it.
    most_change: float = 1e-3
    # Of the mean power. A fainter tone is a background, like hum, and is left to the restoration.
    least_power: float = 0.1

    def apply(self, analysis: Analysis) -> Analysis:
        """The recording with its tones silenced; itself, if it has none."""
        restorer, lag, n = analysis.analyser.restorer, self.lag, self.fewest_frames
        if analysis.band_powers.shape[1] < lag + n or not analysis.band_powers.max() < 1e25:
            return analysis
        powers = analysis.band_powers * (restorer.shares[:, None] / restorer.filters.white_noise)
        amplitudes, levels = np.sqrt(powers), powers.sum(axis=0, dtype=np.float64)
        products = np.einsum("bt,bt->t", amplitudes[:, lag:], amplitudes[:, :-lag])
        is_steady = products > (1 - self.most_change) * np.sqrt(levels[lag:] * levels[:-lag])
        is_steady &= levels[lag:] > self.least_power * levels.mean()
        if not (cores := minimum_filter1d(is_steady, n, mode="constant")).any():
            return analysis
        # A frame more at each end covers the tone's onset and its fall.
        rest = silenced(analysis, np.convolve(cores, np.ones(n + lag + 3))[n // 2 + 1 :] > 0)
        # A recording that is nothing but a tone is refused as one, and not as silence.
        return analysis if rest.speech.problem and analysis.speech.problem else rest


def silenced(analysis: Analysis, frames: NDArray[np.bool_]) -> Analysis:
    """A recording with zeros in some frames of its ``band_powers``. Its times stay as they are."""
    framing = analysis.analyser.restorer.framing
    runs = runs_of(frames)
    bounds = runs * framing.step + (0, framing.length - framing.step)
    seconds, samples = bounds / framing.rate + analysis.spectrogram(framing).start, analysis.samples
    samples = samples.copy()
    for start, end in np.rint(seconds * analysis.rate).astype(int):
        samples[start:end] = 0
    return analysis.with_samples(samples)
