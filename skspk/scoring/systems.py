"""Taking systems apart: a front end of transformers, and the classifier that ends it."""

import copy
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skspk._base.labels import is_background
from skspk._base.models import Models
from skspk._base.protocol import SpeakerClassifier
from skspk.features import AudioFrontEnd
from skspk.features.stretches import Stretches
from skspk.scoring.joint import JointClassifier


def is_search(system: Any) -> bool:
    """Whether a system is one of scikit-learn's searches over parameters."""
    return getattr(system, "__dict__", {}).keys() >= {"estimator", "cv", "refit"}


def _unwrap(system: Any) -> Any:
    if isinstance(system, FrozenEstimator) or is_search(system):
        return _unwrap(vars(system).get("best_estimator_", system.estimator))
    return system


def steps_of(system: Any) -> list[Any]:
    """Flatten pipelines, fitted searches and frozen estimators into their steps."""
    system = _unwrap(system)
    if isinstance(system, Pipeline):
        return [step for _, part in system.steps for step in steps_of(part)]
    return [] if system in (None, "passthrough") else [system]


def members_of(step: Any) -> list[Any]:
    """The systems inside a wrapper; none, for any other step."""
    return step.wrapped_systems() if hasattr(step, "wrapped_systems") else []


def first_steps(system: Any) -> list[Any]:
    """The steps that are handed a system's input: one, or in a fusion one for each member."""
    step = steps_of(system)[0]
    return [first for member in members_of(step) for first in first_steps(member)] or [step]


def audio_front_end(system: Any) -> AudioFrontEnd | None:
    """The first step that takes a system's audio, or ``None`` if it takes features."""
    for step in steps_of(system):
        if isinstance(step, AudioFrontEnd):
            return step
        for member in members_of(step)[:1]:
            return audio_front_end(member)
    return None


def is_frozen(system: Any) -> bool:
    """Whether fitting would leave a system's classifier as it is."""
    if isinstance(system, Pipeline):
        return is_frozen(system[-1])
    return isinstance(system, FrozenEstimator)


def has_frozen_classifier(system: Any) -> bool:
    """Whether fitting would leave any classifier in a system as it is."""
    return is_frozen(system) or any(map(has_frozen_classifier, members_of(steps_of(system)[-1])))


def classifier_of(system: Any) -> SpeakerClassifier:
    """The last step of a fitted system, under the protocol."""
    last = steps_of(system)[-1]
    if isinstance(last, SpeakerClassifier) and hasattr(last, "models_"):
        return last
    check_is_fitted(last)
    return JointClassifier(last)


def run_front_end(system: Any, X: Any) -> Any:
    """Transform ``X``, which may be `Stretches`, by every step but the last."""
    *front, last = steps_of(system)
    for step in front:
        if hasattr(step, "classes_") and is_background(step.classes_).any():
            raise ValueError(
                f"{type(step).__name__} took all the background for one speaker. Use SpeakerLDA, "
                "which learns from speakers=, or fit this step on the true names and freeze it."
            )
        X = X.through(step) if isinstance(X, Stretches) else step.transform(X)
    # A wrapper's systems may have further steps that keep the frames.
    return X.cut() if isinstance(X, Stretches) and not members_of(last) else X


def make_probes(system: Any, X: Any) -> Any:
    """Turn utterances, or `Stretches` of one, into what the classifier enrols and scores."""
    return classifier_of(system).make_probes(run_front_end(system, X))


def accumulate(system: Any, X: Any) -> Any:
    """Turn utterances, or `Stretches` of one, into statistics that add."""
    return classifier_of(system).accumulate(run_front_end(system, X))


def scores_by_dot_product(system: Any) -> bool:
    """Whether the classifier, and any inside it, can ``embed`` its probes."""
    last = steps_of(system)[-1]
    return hasattr(last, "embed") and all(map(scores_by_dot_product, members_of(last)))


def with_classifier(system: Any, classifier: SpeakerClassifier) -> Any:
    """Copy a fitted system, with another last step and the same front end."""
    if isinstance(classifier, JointClassifier):
        return system
    if isinstance(system, FrozenEstimator):
        return FrozenEstimator(with_classifier(system.estimator, classifier))
    if is_search(system):
        system = copy.copy(system)
        system.best_estimator_ = with_classifier(system.best_estimator_, classifier)
        return system
    if isinstance(system, Pipeline):
        system, (*front, (name, last)) = copy.copy(system), system.steps
        system.steps = [*front, (name, with_classifier(last, classifier))]
        return system
    return classifier


def with_models(system: Any, models: Models) -> Any:
    """Copy a fitted system, with other speakers. A joint classifier keeps its own."""
    classifier = classifier_of(system)
    if isinstance(classifier, JointClassifier):
        return system
    return with_classifier(system, classifier.with_models(models))
