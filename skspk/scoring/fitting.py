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
from skspk.features.recordings import list_recordings
from skspk.scoring.routing import Metadata, fit_system, fit_transform
from skspk.scoring.runs import shared_runs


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
    """Fit a clone of each. A recording is analysed once for all the pipelines of audio."""
    sharing = [i for i, system in enumerate(systems) if _starts_with_audio(system)]
    if len(sharing) < 2 or is_dask(X):
        yield from (fit_system(system, X, y, metadata) for system in systems)
        return
    recordings = list_recordings(X)
    front_ends = {i: fit_system(systems[i][0], recordings, y, metadata) for i in sharing}
    features: dict[int, list[Any]] = {i: [] for i in sharing}
    for run in shared_runs(list(front_ends.values()), recordings):
        for i, front_end in front_ends.items():
            features[i].append(front_end.transform(run))
    for i, system in enumerate(systems):
        if i in sharing:
            rest = fit_in_parts(system[1:], join_rows(features.pop(i)), y, metadata)[0]
            yield _with_steps(system, [(system.steps[0][0], front_ends[i]), *rest.steps])
        else:
            yield fit_system(system, X, y, metadata)
        release_free_memory()


def _starts_with_audio(system: Any) -> bool:
    """A subclass may fit in a way of its own, and a pipeline's ``memory`` has to see every step."""
    is_plain = type(system) is Pipeline and len(system) > 1 and system.memory is None
    return is_plain and isinstance(system[0], AudioFrontEnd)


def _with_steps(pipeline: Pipeline, steps: list[tuple[str, Any]]) -> Pipeline:
    twin = copy.copy(pipeline)
    twin.steps = steps
    return twin
