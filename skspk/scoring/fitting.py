"""Fitting a pipeline in two parts, so that what its front end makes can be used again."""

import copy
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skspk._base.cluster import is_dask
from skspk._base.rows import join_rows
from skspk._runtime.heap import release_free_memory
from skspk.features import AudioFrontEnd
from skspk.features.recordings import Recordings, list_recordings
from skspk.scoring.routing import Metadata, fit_system, fit_transform
from skspk.scoring.runs import map_runs, shared_runs

# The features that wait for their system's turn. Past this, audio is analysed again instead.
_MOST_WAITING_BYTES = 250_000_000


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
    waiting, n_done = [_Features(systems[i], recordings, y, metadata) for i in sharing], 0
    for i, system in enumerate(systems):
        if i in sharing:
            n_done, front = _extract(waiting, recordings, n_done), waiting[0].steps
            rest = system[len(front) :]
            rest = fit_in_parts(rest, join_rows(waiting.pop(0).runs), y, metadata)[0]
            yield _with_steps(system, [*front, *rest.steps])
        else:
            yield fit_system(system, X, y, metadata)
        release_free_memory()


class _Features:
    """What a pipeline's front end has made so far.

    Normalisers learn nothing, so they take each run at once and no second copy is held.
    """

    def __init__(self, system: Pipeline, X: Recordings, y: NDArray, metadata: Metadata) -> None:
        (name, first), *others = system.steps[:-1]
        normalisers = takewhile(lambda pair: first.gives_frames and _is_normaliser(pair[1]), others)
        self.steps = [(name, fit_system(first, X, y, metadata))]
        self.steps += [(name, clone(step)) for name, step in normalisers]
        self.runs: list[Any] = []
        self.n_bytes = 0

    def of(self, run: Any) -> Any:
        features = self.steps[0][1].transform(run)
        for _, normaliser in self.steps[1:]:
            features = normaliser.fit_transform(features)
        return features

    def add(self, features: Any) -> None:
        self.runs.append(features)
        self.n_bytes += sum(getattr(utterance, "nbytes", 0) for utterance in features)


def _extract(waiting: list[_Features], recordings: Recordings, n_done: int) -> int:
    """Complete the first features, and add to the others while there is room.

    All have ``n_done`` of the recordings so far. Return how many the others have then.
    """
    (own, *others), served, start = waiting, waiting, n_done
    front_ends, rest = [each.steps[0][1] for each in waiting], Recordings(recordings[start:])

    def of_run(run: Any, _: int) -> list[Any]:
        return [each.of(run) for each in served]

    for run in shared_runs(front_ends, rest) if rest else ():
        for analysis in run if start else ():
            analysis.row += start  # An error names the caller's row.
        if own.n_bytes * (1 + len(run) / max(n_done, 1)) * len(others) > _MOST_WAITING_BYTES:
            served = [own]
        n_done += len(run) * (served is waiting)
        for made in map_runs(of_run, [run]):
            for each, features in zip(served, made, strict=True):
                each.add(features)
    return n_done


def _is_normaliser(step: Any) -> bool:
    return getattr(step, "gives_frames", False) and not get_tags(step).requires_fit


def _starts_with_audio(system: Any) -> bool:
    """A subclass may fit in a way of its own, and a pipeline's ``memory`` has to see every step."""
    is_plain = type(system) is Pipeline and len(system) > 1 and system.memory is None
    return is_plain and isinstance(system[0], AudioFrontEnd)


def _with_steps(pipeline: Pipeline, steps: list[tuple[str, Any]]) -> Pipeline:
    twin = copy.copy(pipeline)
    twin.steps = steps
    return twin
