"""Reading each recording once for all the front ends of a system."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skspk._base.cluster import is_dask
from skspk.features import AudioFrontEnd
from skspk.features.recordings import Decoded, Mono, is_simulated, list_recordings, source_of
from skspk.scoring.systems import first_steps

# Bounds the audio and the spectrograms that are held at one time.
_SECONDS_AT_ONCE = 450
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 4, 128


def decoded_runs(system: Any, X: Any) -> Iterator[Any]:
    """Yield ``X`` as runs of `Decoded` audio, or else whole, as it is.

    It stays as it is unless all the first steps are front ends that would read it alike, and that
    have no ``memory``, which knows recordings by their files.
    """
    if isinstance(X, list) and X and all(isinstance(item, Decoded) for item in X):
        yield X
        return
    readers = {_way_of_reading(step): step for step in first_steps(system)}
    if len(readers) > 1 or None in readers or is_dask(X):
        yield X
        return
    (reader,), recordings = readers.values(), list_recordings(X)
    start, size = 0, _FEWEST_AT_ONCE
    while len(rows := np.arange(start, min(start + size, len(recordings)))):
        run = reader.read_rows(recordings, rows)
        yield [
            _decoded(audio, recordings[i], i) for i, audio in zip(rows.tolist(), run, strict=True)
        ]
        seconds = np.mean([len(samples) / rate for samples, rate in run])
        start, size = (
            start + size,
            int(np.clip(_SECONDS_AT_ONCE / seconds, 2, min(4 * size, _MOST_AT_ONCE))),
        )


def _decoded(audio: Mono, recording: Any, row: int) -> Decoded:
    decoded = Decoded.of(audio, source_of(recording), row)
    decoded.is_simulated = is_simulated(recording)
    return decoded


def _way_of_reading(step: Any) -> tuple | None:
    if not isinstance(step, AudioFrontEnd) or getattr(step, "memory", None) is not None:
        return None
    return type(step).read, step.channel, step.sample_rate
