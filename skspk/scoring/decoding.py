"""Reading each recording once for all the front ends of a system."""

import copy
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skspk._base.cluster import is_dask
from skspk.features import AudioFrontEnd, CepstralFeatures, ProsodicFeatures
from skspk.features._base import UtteranceTransformer
from skspk.features.recordings import Decoded, decoded_from, list_recordings
from skspk.features.together import fit_transform_together
from skspk.scoring.routing import Metadata, fit_system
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
            decoded_from(audio, recordings[i], i)
            for i, audio in zip(rows.tolist(), run, strict=True)
        ]
        seconds = np.mean([len(samples) / rate for samples, rate in run])
        start, size = (
            start + size,
            int(np.clip(_SECONDS_AT_ONCE / seconds, 2, min(4 * size, _MOST_AT_ONCE))),
        )


def fit_systems(systems: list[Any], X: Any, y: NDArray, metadata: Metadata) -> Iterator[Any]:
    """Fit a clone of each. Pipelines that start with cepstra, and read alike, share that work."""
    ways = [_way_of_reading(s[0]) if _starts_with_cepstra(s) else None for s in systems]
    usual = max(ways, key=lambda way: ways.count(way) * bool(way))
    if usual is None or ways.count(usual) < 2 or is_dask(X):
        yield from (fit_system(system, X, y, metadata) for system in systems)
        return
    front_ends = {i: clone(systems[i][0]) for i, way in enumerate(ways) if way == usual}
    with closing(fit_transform_together(list(front_ends.values()), X)) as features:
        for i, system in enumerate(systems):
            if i not in front_ends:
                yield fit_system(system, X, y, metadata)
                continue
            twin, (name, _) = copy.copy(system), system.steps[0]
            twin.steps = [(name, _NextFeatures(lambda: next(features))), *system.steps[1:]]
            fitted = fit_system(twin, X, y, metadata)
            fitted.steps[0] = name, front_ends[i]
            yield fitted


class _NextFeatures(UtteranceTransformer):
    """Stands in for a front end. A pipeline would hold on to features that it was given as X."""

    def __init__(self, take: Callable[[], Any]) -> None:
        self.take = take

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        return self.take()


def _starts_with_cepstra(system: Any) -> bool:
    """A subclass may fit in a way of its own, and a pipeline's ``memory`` has to see every step."""
    is_plain = type(system) is Pipeline and len(system) > 1 and system.memory is None
    return is_plain and type(system[0]) in (CepstralFeatures, ProsodicFeatures)


def _way_of_reading(step: Any) -> tuple | None:
    if not isinstance(step, AudioFrontEnd) or getattr(step, "memory", None) is not None:
        return None
    return type(step).read, step.channel, step.sample_rate
