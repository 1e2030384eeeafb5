"""Fitting a pipeline in two parts, so that what its front end makes can be used again."""

import copy
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from skspk._base.cluster import is_dask
from skspk._base.rows import join_rows
from skspk._runtime.heap import release_free_memory
from skspk.features import AudioFrontEnd
from skspk.features.recordings import Recordings, list_recordings
from skspk.scoring.routing import Metadata, fit_system, fit_transform
from skspk.scoring.runs import shared_runs

# The features that wait for their system's turn. Past this, audio is analysed again instead.
_MOST_WAITING_BYTES = 300_000_000


def fit_in_parts(system: Any, X: Any, y: NDArray, metadata: Metadata) -> tuple[Any, Any, Any]:
    """Fit a clone. Return it, its last step, and what that step was given."""
    if not isinstance(system, Pipeline):
        fitted = fit_system(system, X, y, metadata)
        return fitted, fitted, X
    *front, (name, last) = system.steps
    if front:
        fitted, X = fit_transform(
            _with_steps(system, [*front, (name, "passthrough")]), X, y, metadata
        )
        front = fitted.steps[:-1]
    last = fit_system(last, X, y, metadata)
    return _with_steps(system, [*front, (name, last)]), last, X


def fit_systems(systems: list[Any], X: Any, y: NDArray, metadata: Metadata) -> Iterator[Any]:
    """Fit a clone of each. The pipelines of audio share the analysis of a recording."""
    sharing = [i for i, system in enumerate(systems) if _starts_with_audio(system)]
    if len(sharing) < 2 or is_dask(X):
        yield from (fit_system(system, X, y, metadata) for system in systems)
        return
    recordings = list_recordings(X)
    waiting: list[tuple[Any, list]] = [
        (fit_system(systems[i][0], recordings, y, metadata), []) for i in sharing
    ]
    n_done = 0
    for i, system in enumerate(systems):
        if i in sharing:
            n_done = _extract(waiting, recordings, n_done)
            first = system.steps[0][0], waiting[0][0]
            rest = fit_in_parts(system[1:], join_rows(waiting.pop(0)[1]), y, metadata)[0]
            yield _with_steps(system, [first, *rest.steps])
        else:
            yield fit_system(system, X, y, metadata)
        release_free_memory()


def _extract(waiting: list[tuple[Any, list]], recordings: Recordings, n_done: int) -> int:
    """Complete the first front end's features, and add to the others' while there is room.

    All have those of ``n_done`` recordings so far. Return how many the others have then.
    """
    (front_end, features), *others = waiting
    start, n_bytes = n_done, sum(map(_count_bytes, features))
    if start == len(recordings):
        return n_done
    for run in shared_runs([step for step, _ in waiting], Recordings(recordings[start:])):
        for analysis in run if start else ():
            analysis.row += start  # An error names the caller's row.
        features.append(front_end.transform(run))
        n_bytes += _count_bytes(features[-1])
        if n_bytes * len(others) <= _MOST_WAITING_BYTES:
            n_done += len(run)
            for other, its_features in others:
                its_features.append(other.transform(run))
    return n_done


def _count_bytes(features: Any) -> int:
    return sum(getattr(utterance, "nbytes", 0) for utterance in features)


def _starts_with_audio(system: Any) -> bool:
    """A subclass may fit in a way of its own, and a pipeline's ``memory`` has to see every step."""
    is_plain = type(system) is Pipeline and len(system) > 1 and system.memory is None
    return is_plain and isinstance(system[0], AudioFrontEnd)


def _with_steps(pipeline: Pipeline, steps: list[tuple[str, Any]]) -> Pipeline:
    twin = copy.copy(pipeline)
    twin.steps = steps
    return twin
