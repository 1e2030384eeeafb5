"""Fitting several front ends on one pass over the audio."""

import pickle
import tempfile
import threading
from collections.abc import Generator, Iterator
from typing import Any

from skspk.features._base import UtteranceList
from skspk.features.cepstral import CepstralFeatures
from skspk.features.recordings import decoded_from, list_recordings, map_recordings, source_of

# More than this waits in a nameless temporary file, so that memory holds one front end's features.
_MOST_BYTES_IN_MEMORY = 2**27


def fit_transform_together(
    front_ends: list[CepstralFeatures], X: Any
) -> Generator[UtteranceList, None, None]:
    """Fit front ends that read alike, and yield the features of each in turn.

    A recording is decoded, searched for speech and restored once for them all.
    """
    first, recordings = front_ends[0], list_recordings(X)
    for step in front_ends:
        step._check_parameters()
    survey = first._survey(recordings)
    kinds = [(type(step), repr(step.get_params())) for step in front_ends]
    extractors = {
        kind: step._learn(survey)._extractor() for kind, step in zip(kinds, front_ends, strict=True)
    }
    with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as shelf:
        writing = threading.Lock()

        def put(frames: Any) -> int:
            content = pickle.dumps(frames, pickle.HIGHEST_PROTOCOL)
            with writing:
                place = shelf.tell()
                try:
                    shelf.write(content)
                except OSError as error:
                    raise OSError(
                        f"its features cannot be kept in the temporary folder ({error}). "
                        "Make room there, or name another folder in TMPDIR."
                    ) from error
                return place

        def extract_all(row: int, recording: Any) -> dict[Any, int]:
            audio = decoded_from(first.read(recording), recording, row)
            return {
                kind: put(extract(audio, audio.is_simulated))
                for kind, extract in extractors.items()
            }

        def take(kind: Any) -> Iterator[Any]:
            for own, recording in zip(places, recordings, strict=True):
                shelf.seek(own[kind])
                frames = pickle.load(shelf)
                frames.front_end, frames.source = extractors[kind].front_end, source_of(recording)
                yield frames

        places = map_recordings(extract_all, recordings)
        for kind in kinds:
            yield UtteranceList(take(kind))
