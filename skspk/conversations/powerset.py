"""Segmentation by pyannote's network (Plaquet and Bredin, 2023), which finds overlap too.

It tells up to three people apart within a window of 10 s, and numbers them anew in each.
"""

from functools import lru_cache

import numpy as np
import soxr
from numpy.typing import NDArray

from skspk._base.batch import runs_of
from skspk._runtime.threads import thread_map
from skspk.conversations.segmentation import FRAME_SECONDS, Segments, count_frames
from skspk.features.analysis import Analysis
from skspk.features.neural.network import Runtime

_RATE, _WINDOW_SAMPLES, _WINDOW_FRAMES = 16000, 160_000, 589
_STEP_FRAMES = 300
# Who speaks in each class: nobody, one of three, or two of them.
_POWERSET = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], bool
)
# A frame sees 991 samples, so its middle lies a step later on the grid.
_DELAY_FRAMES = 1
_FEWEST_ALONE, _FEWEST_TO_HALVE = 15, 120


class SegmentationNetwork(Runtime):
    """Maps ``(1, 1, n_samples)`` to the log-probabilities of the powerset's classes."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        try:
            shape = self.run(np.zeros((1, 1, _WINDOW_SAMPLES), np.float32)).shape
        except ValueError:
            shape = ()
        if shape != (1, _WINDOW_FRAMES, len(_POWERSET)):
            raise ValueError(
                "it is not pyannote's segmentation 3.0, which maps (batch, 1, 160000) samples to "
                "(batch, 589, 7) classes."
            )

    def segment(self, analysis: Analysis) -> Segments:
        """A segment for each speaker of each window. Windows overlap by half, and are blended."""
        n_frames, windows = count_frames(analysis), self._speakers_in_windows(analysis)
        taper = np.hamming(_WINDOW_FRAMES).astype(np.float32)
        size = _DELAY_FRAMES + len(windows) * _STEP_FRAMES + _WINDOW_FRAMES
        coverage = np.zeros(size, np.float32)
        curves: list[NDArray] = []
        stretches, owners, numbers = [], [], []
        for number, speakers in enumerate(windows):
            first = _DELAY_FRAMES + number * _STEP_FRAMES
            coverage[first : first + _WINDOW_FRAMES] += taper
            speakers[max(n_frames - first, 0) :] = False
            for speaks in speakers.T[speakers.any(axis=0)]:
                own = _stretches_of(speaks, speakers.sum(axis=1) == 1)
                stretches += [(first + runs) * FRAME_SECONDS for runs in own]
                owners += [len(curves)] * len(own)
                curves.append(np.pad(speaks * taper, (first, size - first - len(taper))))
                numbers.append(number)
        activity = np.reshape(curves, (-1, size)) / np.maximum(coverage, 1e-6)
        return Segments(
            activity[:, :n_frames], stretches, np.array(owners, np.intp), np.array(numbers, np.intp)
        )

    def _speakers_in_windows(self, analysis: Analysis) -> list[NDArray[np.bool_]]:
        samples = soxr.resample(*analysis, _RATE) if analysis.rate != _RATE else analysis.samples
        step = round(_STEP_FRAMES * FRAME_SECONDS * _RATE)

        def of_window(start: int) -> NDArray[np.bool_]:
            window = samples[start : start + _WINDOW_SAMPLES]
            window = np.pad(window, (0, _WINDOW_SAMPLES - len(window)))
            return _POWERSET[self.run(window[None, None])[0].argmax(axis=1)]

        return thread_map(of_window, range(0, max(len(samples) - _WINDOW_SAMPLES, 0) + step, step))


def _stretches_of(speaks: NDArray[np.bool_], is_solo: NDArray[np.bool_]) -> list[NDArray]:
    """Where someone speaks alone, in two halves, so that they can be scored against themself."""
    frames = np.flatnonzero(speaks & is_solo)
    frames = frames if len(frames) >= _FEWEST_ALONE else np.flatnonzero(speaks)
    halves = np.array_split(frames, 1 + (len(frames) >= _FEWEST_TO_HALVE))
    return [runs_of(np.isin(np.arange(len(speaks)), half)) for half in halves]


@lru_cache(maxsize=2)
def open_segmentation(content: bytes) -> SegmentationNetwork:
    """Check a network. Clones and refits share it."""
    return SegmentationNetwork(content)
