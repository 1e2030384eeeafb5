"""A front end's ``memory=``: what it made of each file, under the file's content."""

import os
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skspk._base.caching import file_digest, open_cache, recent_results
from skspk.features._base import UtteranceList
from skspk.features.recordings import list_recordings, map_recordings
from skspk.io import Recording


def map_remembering(
    work: Callable[[Any], np.ndarray], X: Any, memory: Any, settings: Hashable
) -> UtteranceList:
    """Apply ``work`` to each recording in threads. ``settings`` is all else that it depends on."""
    if memory is None:
        return map_recordings(lambda _, recording: work(recording), X)
    recall, place = open_cache(memory), repr(memory)

    def remembered(_: int, recording: Any) -> np.ndarray:
        if not (content := content_of(recording)):
            return work(recording)
        key = content, settings
        from_disk = partial(recall, key, partial(work, recording))
        return recent_results.recall((place, key), from_disk).copy()

    # In an order of their own, a search's workers fill the cache for each other.
    recordings = list_recordings(X)
    order = np.random.default_rng(os.getpid()).permutation(len(recordings))
    results = map_recordings(remembered, [recordings[i] for i in order], order)
    results.is_remembered = True
    return results[np.argsort(order)]


def content_of(recording: Any) -> Recording | None:
    """A file's recording, with a digest of its content for a path. Only files are cached."""
    if isinstance(recording, str | os.PathLike):
        recording = Recording(recording)
    if not isinstance(recording, Recording) or isinstance(recording.path, bytes):
        return None
    is_file = os.path.isfile(recording.path)
    return replace(recording, path=file_digest(recording.path)) if is_file else None
