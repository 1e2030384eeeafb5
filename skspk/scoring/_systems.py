"""Taking systems apart: a front end of transformers, and the classifier that ends it."""

import copy
from collections.abc import Callable, Hashable
from functools import partial
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from skspk._base.cluster import is_dask, select_from_bag
from skspk._base.labels import Rows, rows_by_label
from skspk._base.sharing import forgetting, once
from skspk._runtime.compiler import read_only
from skspk.features import CepstralFeatures


def _unwrap(system: Any) -> Any:
    if isinstance(system, FrozenEstimator | BaseSearchCV):
        best = None if isinstance(system, FrozenEstimator) else vars(system).get("best_estimator_")
        return _unwrap(system.estimator if best is None else best)
    return system


def steps_of(system: Any) -> list[Any]:
    """Flatten pipelines, fitted searches and frozen estimators into their steps."""
    system = _unwrap(system)
    if isinstance(system, Pipeline):
        return [step for _, part in system.steps for step in steps_of(part)]
    return [] if system in (None, "passthrough") else [system]


def last_step(system: Any) -> Any:
    """The classifier at the end of a system."""
    return steps_of(system)[-1]


def is_frozen(system: Any) -> bool:
    """Whether fitting would leave a system's classifier as it is."""
    return (
        is_frozen(system[-1])
        if isinstance(system, Pipeline)
        else isinstance(system, FrozenEstimator)
    )


def classifiers_of(system: Any) -> list[Any]:
    """The classifiers under all of a system's wrappers. A frozen one is left frozen."""
    if is_frozen(system):
        return [FrozenEstimator(last_step(system))]
    last = last_step(system)
    members = last._members() if hasattr(last, "_members") else []
    return [found for member in members for found in classifiers_of(member)] or [last]


def steps_to_cepstra(system: Any) -> list[Any]:
    """A system's steps up to its first `CepstralFeatures`, or none if it takes features."""
    steps = steps_of(system)
    for i, step in enumerate(steps):
        if isinstance(step, CepstralFeatures):
            return steps[: i + 1]
    inner = steps_to_cepstra(steps[-1]._members()[0]) if hasattr(steps[-1], "_members") else []
    return inner and steps[:-1] + inner


def audio_front_end(system: Any) -> CepstralFeatures | None:
    """The step that turns a system's audio into frames, or ``None`` if it takes features."""
    return (steps_to_cepstra(system) or [None])[-1]


def map_systems(function: Callable[[Any], Any], systems: list[Any]) -> list[Any]:
    """Apply ``function`` to each system, holding the features of one front end at a time."""
    results: list[Any] = [None] * len(systems)
    if len(systems) == 1:
        return [function(systems[0])]
    for sharers in rows_by_label([repr(audio_front_end(system)) for system in systems])[1]:
        with forgetting():
            for i in sharers:
                results[i] = function(systems[i])
    return results


def change_classifier(system: Any, change: Callable[[Any, Any], Any], X: Any = None) -> Any:
    """Copy a fitted system, with ``change(copy of its classifier, its input)`` as its last step."""
    system = copy.copy(_unwrap(system))
    if not isinstance(system, Pipeline):
        return change(system, X)
    *front, (name, last) = system.steps
    for _, part in front if X is not None else []:
        for step in steps_of(part):
            X = transform(step, X)
    system.steps = [*front, (name, change_classifier(last, change, X))]
    return system


def run_front_end(system: Any, X: Any) -> Any:
    """Transform ``X`` by every step but the last."""
    for step in steps_of(system)[:-1]:
        X = transform(step, X)
    return X


def transform(step: Any, X: Any) -> Any:
    """Transform ``X``. Under `sharing`, no utterance goes through the same step twice."""
    origin = once(lambda: None, lambda: "origin", X)
    if origin is not None:
        whole, rows = origin
        return subset(transform(step, whole), rows)
    return once(lambda: _protect(step.transform(X)), lambda: "output", step, X)


def subset(X: Any, rows: Rows) -> Any:
    """Select rows of an input that has been transformed already, so that `transform` knows."""
    part = take_rows(X, rows)
    once(lambda: (X, rows), lambda: "origin", part)
    return part


def take_rows(X: Any, rows: Rows) -> Any:
    """Select sorted rows of any collection of utterances."""
    if is_dask(X) and hasattr(X, "pluck"):
        return select_from_bag(X, rows)
    return _safe_indexing(X if hasattr(X, "__getitem__") else np.asarray(X), rows)


def fit_system(system: Any, X: Any, y: Any, **metadata: Any) -> Any:
    """Fit a clone, giving each step whatever ``metadata`` its ``fit`` takes.

    Under `sharing`, equal steps on the same input are fitted once and become the same object.
    """
    system = clone(system)
    if isinstance(system, BaseSearchCV):
        return system.fit(X, y, groups=metadata.get("sessions"))
    if not isinstance(system, Pipeline):
        return system.fit(X, y, **_accepted(system, metadata))
    *front, (name, last) = system.steps
    front, X = _fit_front_end(front, X, y, metadata)
    system.steps = [*front, (name, fit_system(last, X, y, **metadata))]
    return system


def _fit_front_end(steps: list, X: Any, y: Any, metadata: dict[str, Any]) -> tuple[list, Any]:
    fitted = []
    for name, step in steps:
        if isinstance(step, Pipeline):
            step.steps, X = _fit_front_end(step.steps, X, y, metadata)
        elif steps_of(step):
            work = partial(_fit_transform, step, X, y, _accepted(step, metadata))
            step, X = once(work, partial(_identify, step), X)
        fitted.append((name, step))
    return fitted, X


def _identify(step: Any) -> Hashable:
    try:
        return joblib.hash(step)
    except PicklingError:  # It holds a lambda, say, and then equals no other step.
        return object()


def _fit_transform(step: Any, X: Any, y: Any, metadata: dict[str, Any]) -> tuple[Any, Any]:
    if hasattr(step, "fit_transform"):
        output = step.fit_transform(X, y, **metadata)
    else:
        output = step.fit(X, y, **metadata).transform(X)
    return step, once(lambda: _protect(output), lambda: "output", step, X)


def _protect(output: Any) -> Any:
    """Keep a step with ``copy=False`` from overwriting what another system shares."""
    return read_only(output) if isinstance(output, np.ndarray) else output


def _accepted(step: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in metadata.items() if v is not None and has_fit_parameter(step, k)}
