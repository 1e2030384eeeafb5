"""What the classifiers that wrap other systems have in common."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.cluster import is_dask
from skspk._base.labels import BACKGROUND, Rows, is_background
from skspk._base.sharing import sharing
from skspk._base.validation import check_labels
from skspk.gmm.mixture import Array
from skspk.models.base import SpeakerClassifier
from skspk.scoring._systems import change_classifier, map_systems, steps_of
from skspk.scoring.enrolment import changeable
from skspk.scoring.matrix import enrolled_speakers, score_cells, score_matrix

Metadata = dict[str, NDArray | None]


class SystemWrapper(MetaEstimatorMixin, SpeakerClassifier):
    """Subclasses fit their members in `_fit`, and turn their scores into its own in `_combine`."""

    estimator: Any
    __metadata_request__fit: ClassVar = {"speakers": True, "sessions": True}

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> list[Any]:
        raise NotImplementedError

    def _combine(self, scores: list[Array], X: Any, rows: Rows, columns: Rows) -> Array:
        """``rows`` and ``columns`` say which cells the scores are, and broadcast against them."""
        return scores[0]

    def _scoring(self, X: Any) -> AbstractContextManager:
        """The context in which the members score ``X``."""
        return sharing()

    def _members(self) -> list[Any]:
        """The wrapped systems: fitted, if this one is."""
        return [getattr(self, "estimator_", self.estimator)]

    def _set_members(self, members: list[Any]) -> Self:
        (self.estimator_,) = members
        self.classes_ = enrolled_speakers(self.estimator_)
        return self

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        speakers: ArrayLike | None = None,
        sessions: ArrayLike | None = None,
    ) -> Self:
        """Fit on the utterances, with the label -1 for the background.

        ``speakers`` gives everyone's identity, the background's too, and ``sessions`` each
        utterance's session. Both are optional, and reach every wrapped step that takes them.
        """
        has_length = hasattr(X, "__len__") and not (is_dask(X) or issparse(X))
        labels = check_labels(y, len(X) if has_length else None)
        metadata = {
            "speakers": _check_metadata(speakers, labels, "speakers"),
            "sessions": _check_metadata(sessions, labels, "sessions"),
        }
        with sharing():
            return self._set_members(self._fit(X, labels, metadata))

    def score_matrix(self, X: Any) -> Array:
        """Score every utterance against every speaker, ``(n_utterances, n_speakers)``."""
        check_is_fitted(self)
        with self._scoring(X):
            scores = map_systems(lambda member: score_matrix(member, X), self._members())
            rows, columns = map(np.arange, scores[0].shape)
            return self._combine(scores, X, rows[:, None], columns)

    def score_pairs(self, X: Any, rows: Rows, columns: Rows) -> Array:
        """Score the cells ``[rows, columns]`` of the score matrix."""
        check_is_fitted(self)
        with self._scoring(X):
            scores = map_systems(lambda m: score_cells(m, X, rows, columns), self._members())
            return self._combine(scores, X, rows, columns)

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, *, replace: bool = False
    ) -> Self:
        """Enrol more speakers, and leave the others as they are. ``classes`` is ignored."""
        if not hasattr(self, "classes_"):
            return self.fit(X, y)
        return self._change(
            lambda last, Xt: changeable(last).partial_fit(Xt, y, replace=replace), X
        )

    def remove_speakers(self, speakers: ArrayLike) -> Self:
        """Forget some enrolled speakers, and leave the others as they are."""
        check_is_fitted(self)
        return self._change(lambda last, _: changeable(last).remove_speakers(speakers))

    def _with_speakers(self, X: Any, y: ArrayLike) -> Self:
        return copy.copy(self)._change(lambda last, Xt: changeable(last)._with_speakers(Xt, y), X)

    def _as_cohort(self, X: Any, y: ArrayLike) -> Self:
        return copy.copy(self)._change(lambda last, Xt: as_cohort(last, Xt, y), X)

    def _change(self, change: Callable[[Any, Any], Any], X: Any = None) -> Self:
        # Members are changed as copies, so that an error in one leaves all as they were.
        with sharing():
            members = map_systems(lambda m: change_classifier(m, change, X), self._members())
            return self._set_members(members)

    @property
    def n_features_in_(self) -> int:
        """The number of features of the wrapped system."""
        return steps_of(self._members()[0])[0].n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(steps_of(self._members()[0])[0]).input_tags
        tags.classifier_tags.poor_score = True  # As for the classifiers that it wraps.
        return tags


def _check_metadata(names: Any, labels: NDArray, kind: str) -> NDArray | None:
    if names is None:
        return None
    names = np.asarray(names)
    if names.dtype == object and names.shape == labels.shape:
        # The background may go unnamed.
        is_missing = np.array([name is None or name != name for name in names])
        names = np.where(is_missing & is_background(labels), BACKGROUND, names)
    names = check_labels(names, len(labels), kind)
    return names.astype(str) if names.dtype == object else names


def as_cohort(classifier: Any, X: Any, y: ArrayLike) -> Any:
    """A classifier like this fitted one, whose speakers are those of the background rows ``X``."""
    if hasattr(classifier, "_as_cohort"):
        return classifier._as_cohort(X, y)
    return clone(classifier).fit(X, y)
