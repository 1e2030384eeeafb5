"""Parts of one analysed recording, each of which stands for an utterance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk.features.analysis import Analysis
from skspk.features.recordings import Simulated


@dataclass(frozen=True)
class Stretches:
    """Each item of ``spans`` is a stretch: a ``(start, end)`` in seconds, or several such.

    ``whole`` is the recording's `Analysis`, or its frames once a front end has made them. Frames
    are thus normalised over the whole recording, and cut as late as they can be.
    """

    whole: Any
    spans: Sequence[ArrayLike] | NDArray

    def __len__(self) -> int:
        return len(self.spans)

    def through(self, step: Any) -> Any:
        """Transform the whole, if the step gives frames with their times; or else each stretch."""
        if getattr(step, "gives_frames", False):
            return Stretches(step.transform([self.whole])[0], self.spans)
        return step.transform(self.cut())

    def cut(self) -> list[Any]:
        """The audio, or the frames, of each stretch."""
        whole, spans = self.whole, [np.reshape(own, (-1, 2)) for own in self.spans]
        if isinstance(whole, Analysis):
            bounds = [np.rint(own * whole.rate).clip(0, len(whole.samples)) for own in spans]
            return [Simulated(_join(whole.samples, own.astype(int)), whole.rate) for own in bounds]
        return [_join(whole, np.searchsorted(whole.times, own)) for own in spans]


def _join(rows: NDArray, bounds: NDArray) -> NDArray:
    return np.concatenate([rows[:0], *(rows[start:end] for start, end in bounds.tolist())])
