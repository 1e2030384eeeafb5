"""What a verifier notes of each utterance, whatever the system inside makes of it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.labels import Rows, rows_by_label
from skspk._base.rows import count_rows
from skspk.features import AudioFrontEnd
from skspk.features.recordings import as_decoded, list_recordings, map_recordings, naming_utterance
from skspk.features.restoration import restore
from skspk.features.speech import detect_speech, drop_pauses, speech_problem
from skspk.gmm.mixture import Array
from skspk.scoring.systems import audio_front_end

_USUAL_FRAME_STEP = 0.01
# Resamplers differ above this, and a change of sample rate must not count as damage.
_FULL_BAND = 7400
# It then spreads about as widely as the bandwidth.
_DOUBT_SCALE = 20


def hear(system: Any, X: Any, rows: Rows | None = None) -> Array:
    """Give a row for each utterance, or each of ``rows``: its seconds of speech, or 0 if unknown.

    For audio, what a poor channel reduces follows: the bandwidth, in 100 Hz, and how
    sure the restoration is of the spectrum. What is not speech is refused, by name.
    """
    front_end = audio_front_end(system)
    if is_dask(X) and hasattr(X, "pluck"):
        return np.array(map_partitions(partial(_hear_list, front_end, None), X).compute())
    if front_end is None and getattr(X, "ndim", 1) == 2:
        return np.zeros((X.shape[0], 1))
    return np.array(_hear_list(front_end, rows, X), np.float64, ndmin=2)


def pool(heard: Array, y: NDArray) -> Array:
    """Merge the rows of each label into one, as if they had been one utterance."""
    seconds, rest = heard[:, 0], heard[:, 1:]
    return np.array(
        [
            [total := seconds[rows].sum(), *seconds[rows] @ rest[rows] / (total or 1)]
            for rows in rows_by_label(y)[1]
        ]
    )


def _hear_list(front_end: AudioFrontEnd | None, rows: Rows | None, X: Any) -> list[list[float]]:
    if front_end is None:
        items = X if count_rows(X) is not None else np.asarray(X)
        numbered = enumerate(items) if rows is None else ((row, X[row]) for row in rows.tolist())
        return [_hear_frames(row, frames) for row, frames in numbered]

    def hear_audio(_: int, recording: Any) -> list[float]:
        speech = detect_speech(audio := as_decoded(front_end.read(recording)))
        if speech.problem:
            raise ValueError(speech.problem)
        doubt = restored.doubt if (restored := restore(drop_pauses(audio))) else 0
        return [speech.seconds, min(speech.bandwidth, _FULL_BAND) / 100, -_DOUBT_SCALE * doubt]

    if rows is None:
        return map_recordings(hear_audio, X)
    recordings = list_recordings(X)
    return map_recordings(hear_audio, [recordings[row] for row in rows], rows) if len(rows) else []


def _hear_frames(row: int, frames: Any) -> list[float]:
    if np.ndim(frames) != 2:
        return [0.0]
    with naming_utterance(row, getattr(frames, "source", "")):
        if problem := speech_problem(frames):
            raise ValueError(problem)
    return [len(frames) * _USUAL_FRAME_STEP]
