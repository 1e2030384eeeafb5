"""A front end's ``memory=``: what it made of each file, under the file's content."""

import os
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from skspk._base.caching import file_digest, open_cache, recent_results
from skspk.features._base import UtteranceList
from skspk.features.recordings import list_recordings, map_recordings, origin_of
from skspk.io import Recording


def map_remembering(
    work: Callable[[Any], Any],
    X: Any,
    memory: Any,
    settings: Hashable,
    rows: Any = None,
    *,
    on_disk: bool = True,
) -> UtteranceList:
    """Apply ``work`` to each recording in threads. ``settings`` is all else that it depends on.

    ``work`` gives an array or a NumPy scalar. Errors name ``rows``, as for `map_recordings`.
    """
    if memory is None:
        return map_recordings(lambda _, recording: work(recording), X, rows)
    recordings, place = list_recordings(X), repr(memory)
    # A search finds nearly everything in the process, and threads would only slow that down.
    keys = [(content, settings) if (content := _content_of(item)) else None for item in recordings]
    results: list[Any] = [key and recent_results.get((place, key)) for key in keys]
    if missing := [row for row, result in enumerate(results) if result is None]:
        recall = open_cache(memory)

        def remember(i: int, recording: Any) -> Any:
            key, compute = keys[order[i]], partial(work, recording)
            if key is None:
                return compute()
            return recent_results.recall(
                (place, key), partial(recall, key, compute) if on_disk else compute
            )

        # In an order of their own, a search's workers fill the cache for each other.
        order = np.random.default_rng(os.getpid()).permutation(missing).tolist()
        named = order if rows is None else [rows[i] for i in order]
        found = map_recordings(remember, [recordings[i] for i in order], named)
        for i, result in zip(order, found, strict=True):
            results[i] = result
    copies = UtteranceList(result.copy() for result in results)
    copies.is_remembered = True
    return copies


def _content_of(recording: Any) -> tuple | None:
    """A digest of a file's content, and which part of it is meant. Only files are cached."""
    recording = origin_of(recording)
    is_part = isinstance(recording, Recording)
    path = recording.path if is_part else recording
    if not (isinstance(path, str | os.PathLike) and (digest := file_digest(path))):
        return None
    return (digest, recording.channel, recording.start, recording.end) if is_part else (digest,)
