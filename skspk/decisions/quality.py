"""Quality measures: what a verifier notes of each utterance, whatever its system makes of it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.labels import Rows, rows_by_label
from skspk._base.rows import count_rows
from skspk.features import AudioFrontEnd
from skspk.features.analysis import Analyser, Analysis
from skspk.features.recordings import list_recordings, map_recordings, naming_utterance
from skspk.features.speech import speech_problem
from skspk.features.stretches import Stretches
from skspk.gmm.mixture import Array

_USUAL_FRAME_STEP = 0.01


class Quality(NamedTuple):
    """The columns of some rows of quality measures, by name."""

    #: The duration of the speech, or 0 if it is not known.
    seconds: Array
    #: For audio, what a poor channel reduces: the bandwidth, and the fidelity once restored.
    channel: Array

    @classmethod
    def of(cls, rows: Array) -> "Quality":
        """Name the last axis."""
        return cls(rows[..., 0], rows[..., 1:])


def to_sums(rows: Array) -> Array:
    """Weigh the channel's measures by the seconds, so that rows add."""
    seconds, channel = Quality.of(rows)
    return np.column_stack([seconds, seconds[:, None] * channel])


def from_sums(sums: Array) -> Array:
    """The reverse of `to_sums`."""
    seconds, channel = Quality.of(sums)
    return np.column_stack([seconds, channel / np.where(seconds, seconds, 1)[:, None]])


def pool(rows: Array, y: NDArray) -> Array:
    """Merge the rows of each label into one, as if they had been one utterance."""
    sums = to_sums(rows)
    return from_sums(np.array([sums[own].sum(axis=0) for own in rows_by_label(y)[1]]))


@dataclass(frozen=True, eq=False)
class QualityMeter:
    """Measures audio, and refuses by name what is not speech."""

    analyser: Analyser
    # Resamplers differ above this, and a change of sample rate must not count as a poor channel.
    full_band: float = 7400
    # The restoration's expected error then spreads about as widely as the bandwidth, in 100 Hz.
    error_scale: float = 20

    def measure(self, reader: AudioFrontEnd, X: Any, rows: Rows | None = None) -> Array:
        """Give a row of `Quality` for each recording or stretch, or for each of ``rows``."""
        if isinstance(X, Stretches):
            return self._of_stretches(X)
        if is_dask(X):
            return np.array(map_partitions(partial(self._of_list, reader, None), X).compute())
        return np.array(self._of_list(reader, rows, X), np.float64, ndmin=2)

    def _of_list(self, reader: AudioFrontEnd, rows: Rows | None, X: Any) -> list[list[float]]:
        def of_recording(_: int, recording: Any) -> list[float]:
            return self._of_analysis(Analysis.of(reader.read(recording), self.analyser))

        if rows is None:
            return map_recordings(of_recording, X)
        recordings = list_recordings(X)
        return (
            map_recordings(of_recording, [recordings[i] for i in rows], rows) if len(rows) else []
        )

    def _of_analysis(self, analysis: Analysis) -> list[float]:
        if (speech := analysis.speech).problem:
            raise ValueError(speech.problem)
        restoration = analysis.without_pauses.restoration
        fidelity = -self.error_scale * restoration.expected_error if restoration else 0
        return [speech.seconds, min(speech.bandwidth, self.full_band) / 100, fidelity]

    def _of_stretches(self, stretches: Stretches) -> Array:
        """Each has the recording's channel, and its share of the speech."""
        analysis = Analysis.of(stretches.whole, self.analyser)
        (seconds, *channel), phrases = self._of_analysis(analysis), analysis.speech.spans
        spoken = np.append(0, np.cumsum(np.diff(phrases).ravel())).repeat(2)[1:-1]
        before = partial(np.interp, xp=phrases.ravel(), fp=spoken * seconds / spoken[-1])
        spans = (np.reshape(own, (-1, 2)) for own in stretches.spans)
        return np.array([[np.diff(before(own)).sum(), *channel] for own in spans])


def measure_features(X: Any, rows: Rows | None = None) -> Array:
    """The same for frames, of which only the duration is known, and for vectors."""
    if is_dask(X) and hasattr(X, "pluck"):
        return np.array(map_partitions(partial(_of_utterances, None), X).compute())
    if getattr(X, "ndim", 1) == 2:
        return np.zeros((X.shape[0], 1))
    X = X.cut() if isinstance(X, Stretches) else X
    return np.array(_of_utterances(rows, X), np.float64, ndmin=2)


def _of_utterances(rows: Rows | None, X: Any) -> list[list[float]]:
    items = X if count_rows(X) is not None else np.asarray(X)
    numbered = enumerate(items) if rows is None else ((row, X[row]) for row in rows.tolist())
    return [[_seconds_of(row, frames)] for row, frames in numbered]


def _seconds_of(row: int, frames: Any) -> float:
    if np.ndim(frames) != 2:
        return 0.0
    with naming_utterance(row, getattr(frames, "source", "")):
        if problem := speech_problem(frames):
            raise ValueError(problem)
    return len(frames) * _USUAL_FRAME_STEP
