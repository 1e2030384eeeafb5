"""Whether two utterances say the same thing, which makes any two voices sound alike."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from skspk._runtime.compiler import kernel, read_only
from skspk.features.analysis import Analysis
from skspk.gmm.mixture import Array

#: A few low cepstra for each step of speech, in order. They are too coarse to be played.
Outline = NDArray[np.int8]
# In whole numbers, the alignment can be vectorised.
_SCALE = 1 << 16


@dataclass(frozen=True)
class WordingMatcher:
    """Outlines speech, and aligns two outlines by dynamic time warping."""

    frames_a_step: int = 4
    n_cepstra: int = 12
    top_hertz: float = 3800  # So that a call can be matched with wide-band speech.
    floor: float = 1e-3  # Of the mean power.
    units: float = 4  # Of an outline, to one of a cepstrum.
    slope_weight: float = 1.5
    # What an alignment pays to hold or skip a step, and to go on from any other place.
    warp_cost: float = 0.15
    jump_cost: float = 4
    # Of an enrolment, and of a test. It bounds a model's size and an alignment's time.
    most_steps: int = 400

    def outline(self, analysis: Analysis) -> tuple[Outline, Array]:
        """The outline of a recording's speech, and the second at which each step lies."""
        audio, filters = analysis.without_pauses, analysis.analyser.restorer.filters
        spectrogram = audio.restored(filters.framing)
        rows = np.resize(loud := spectrogram.loud_frames, max(len(loud), self.frames_a_step))
        steps = rows[: len(rows) - len(rows) % self.frames_a_step].reshape(-1, self.frames_a_step)
        powers = spectrogram.band_powers(filters)[filters.centres < self.top_hertz].T[steps]
        levels = np.log(powers.mean(axis=1) / (powers.mean() + 1e-35) + self.floor)
        cepstra = scipy.fft.dct(levels, norm="ortho")[:, 1 : 1 + self.n_cepstra]
        outline = np.rint(self.units * (cepstra - cepstra.mean(axis=0))).clip(-127, 127)
        times = spectrogram.times(steps[:, 0]) + spectrogram.start
        return outline.astype(np.int8), times if audio is analysis else analysis.with_pauses(times)

    def match(self, test: Outline, enrolment: Outline) -> float:
        """How much better the two align forwards than with one reversed, in standard units.

        A voice or a channel is alike either way, so only the order of the sounds counts. Other
        words give about 0 ± 0.3, a stranger's same phrase 1.5, and one recording twice 5 or more.
        """
        first, second = test[: self.most_steps], enrolment[: self.most_steps]
        if min(len(first), len(second)) < 2:
            return 0.0
        steps, others = (_unit_steps(read_only(x), self.slope_weight) for x in (first, second))
        # Reversed, a step has the opposite slopes.
        signs = _SCALE * np.array([[[1, 1]], [[1, -1]]], np.float32).repeat(self.n_cepstra, axis=2)
        cosines = (np.array([steps, steps[::-1]]) * signs) @ others.T
        costs = round(_SCALE * self.warp_cost), round(_SCALE * self.jump_cost)
        forwards, backwards = (_align(own, *costs) for own in cosines)
        return (forwards - backwards) / _SCALE / len(first) ** 0.5


@kernel
def _unit_steps(outline: Outline, slope_weight: float) -> Array:
    """Each step's values and then their slopes, which together have unit length."""
    (n_steps, n), steps = outline.shape, np.empty((len(outline), 2 * outline.shape[1]), np.float32)
    for t in range(n_steps):
        before, after, square = max(t - 1, 0), min(t + 1, n_steps - 1), 0.0
        for c in range(n):
            slope = slope_weight * (outline[after, c] - outline[before, c]) / (after - before)
            steps[t, c], steps[t, n + c] = outline[t, c], slope
            square += outline[t, c] ** 2 + slope**2
        for c in range(2 * n):
            steps[t, c] /= square**0.5 + 1e-6
    return steps


@kernel
def _align(cosines: Array, warp_cost: int, jump_cost: int) -> int:
    """The best sum of one cosine from each row, less the costs of leaving the diagonal."""
    totals, best = np.zeros((2, cosines.shape[1] + 2), np.int32), 0
    totals[:, :2] = -(1 << 30)
    for i in range(len(cosines)):
        row, earlier, later = cosines[i], totals[i % 2], totals[1 - i % 2, 2:]
        jump, best = best - jump_cost, -(1 << 30)
        for j in range(len(row)):
            warp = max(earlier[j], earlier[j + 2]) - warp_cost
            later[j] = np.int32(row[j]) + max(earlier[j + 1], warp, jump)
            best = max(best, later[j])
    return best
