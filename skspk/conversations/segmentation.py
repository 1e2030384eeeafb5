"""The first stage of diarisation: segments, each of which has one speaker."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skspk.decisions.description import split_speech
from skspk.features.analysis import Analysis
from skspk.gmm.mixture import Array

#: The step of the grid that turns lie on, which is the segmentation network's.
FRAME_SECONDS = 270 / 16000
_BLOCK_SECONDS = 0.6


class Segments(NamedTuple):
    """Who is who among them is not known yet."""

    #: ``(n_segments, n_frames)``. A column's sum is the number of people who speak.
    activity: Array
    #: The ``(n, 2)`` seconds of each stretch to describe, and the segment that it belongs to.
    stretches: list[NDArray]
    owners: NDArray[np.intp]
    #: Segments of one window are different people. Without windows, they follow each other.
    windows: NDArray[np.intp] | None = None


def count_frames(analysis: Analysis) -> int:
    """How many frames of the grid cover a recording."""
    return int(np.ceil(len(analysis.samples) / analysis.rate / FRAME_SECONDS))


def segment_evenly(analysis: Analysis) -> Segments:
    """Cut the speech into blocks so short that few hold a change of speaker."""
    blocks, frames = split_speech(analysis, _BLOCK_SECONDS), np.arange(count_frames(analysis))
    starts, ends = np.rint(blocks / FRAME_SECONDS).T[:, :, None]
    activity = ((starts <= frames) & (frames < ends)).astype(np.float32)
    return Segments(activity, list(blocks[:, None]), np.arange(len(blocks)))
