"""What all classifiers of speakers have in common."""

import copy
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skspk._base.labels import Rows, is_background, rows_by_label
from skspk.gmm.mixture import Array


class SpeakerClassifier(ClassifierMixin, BaseEstimator):
    """A classifier defined by a score for each utterance against each of ``classes_``."""

    classes_: NDArray

    def score_matrix(self, X: Any) -> Array:
        """Score every utterance against every speaker, ``(n_utterances, n_speakers)``."""
        raise NotImplementedError

    def score_pairs(self, X: Any, rows: Rows, columns: Rows) -> Array:
        """Score the cells ``[rows, columns]`` of the score matrix."""
        return self.score_matrix(X)[rows, columns]

    def decision_function(self, X: Any) -> Array:
        """The score matrix. It is 1-D for one speaker, and for two: the second less the first."""
        scores = self.score_matrix(X)
        if scores.shape[1] > 2:
            return scores
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores[:, 0]

    def predict(self, X: Any) -> NDArray:
        """The enrolled speaker who scores highest on each utterance."""
        best = self.score_matrix(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """The softmax of the scores. It is a posterior only if they are calibrated."""
        return softmax(self.score_matrix(X), axis=1)


class EnrollingClassifier(SpeakerClassifier):
    """A classifier whose speakers are independent rows of the arrays in ``models_``."""

    models_: dict[str, Array]

    def _enrol_more(self, X: Any, y: ArrayLike) -> tuple[NDArray, dict[str, Array]]:
        raise NotImplementedError

    def _set_speakers(self, classes: NDArray, models: dict[str, Array]) -> Self:
        self.classes_, self.models_ = classes, models
        return self

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, *, replace: bool = False
    ) -> Self:
        """Enrol more speakers, and leave the others as they are. ``classes`` is ignored.

        Give all of a speaker's utterances in one call. Other speech for someone who is already
        enrolled is an error, unless it is to ``replace`` their model.
        """
        if not hasattr(self, "classes_"):
            return self.fit(X, y)
        names, models = self._enrol_more(X, y)
        if is_background(y).any():
            warnings.warn("Only fit uses background utterances; these are ignored.", stacklevel=2)
        if models.keys() != self.models_.keys():
            raise ValueError("What is adapted was changed after fit. Fit again, or change it back.")
        if isinstance(names[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(f"Labels {names[0]!r} and {self.classes_[0]!r} mix text and numbers.")
        for new in [] if replace else np.flatnonzero(np.isin(names, self.classes_)):
            old = np.searchsorted(self.classes_, names[new])
            if not all(np.allclose(models[k][new], self.models_[k][old]) for k in models):
                raise ValueError(
                    f"Speaker {names[new]} is already enrolled, from other speech. Pass all their "
                    "utterances at once, with replace=True."
                )
        # Where a label repeats, the first is kept: the new one.
        merged, rows = np.unique(np.concatenate([names, self.classes_]), return_index=True)
        return self._set_speakers(
            merged, {k: np.concatenate([models[k], self.models_[k]])[rows] for k in models}
        )

    def remove_speakers(self, speakers: ArrayLike) -> Self:
        """Forget some enrolled speakers, and leave the others as they are."""
        check_is_fitted(self)
        kept = np.delete(np.arange(len(self.classes_)), find_columns(self.classes_, speakers))
        if len(kept) == 0:
            raise ValueError("At least one speaker must stay enrolled.")
        return self._set_speakers(
            self.classes_[kept], {k: v[kept] for k, v in self.models_.items()}
        )

    def _with_speakers(self, X: Any, y: ArrayLike) -> Self:
        """A copy that shares what was learned from the background, with only ``y`` enrolled."""
        return copy.copy(self)._set_speakers(*self._enrol_more(X, y))

    def _as_cohort(self, X: Any, y: ArrayLike) -> Self:
        """The same, when ``X`` is the background itself."""
        return self._with_speakers(X, y)


def find_columns(classes: NDArray, speakers: ArrayLike) -> Rows:
    """Find the position of each of ``speakers`` among the enrolled ones."""
    column_of = {name: column for column, name in enumerate(classes.tolist())}
    try:
        return np.array([column_of[name] for name in np.ravel(speakers).tolist()], np.intp)
    except KeyError as error:
        some = ", ".join(map(repr, classes[:5].tolist())) + ", ..." * (len(classes) > 5)
        raise ValueError(f"Speaker {error} is not enrolled. Enrolled are {some}") from None


def group_speakers(labels: NDArray) -> tuple[NDArray, list[Rows]]:
    """The sorted labels to enrol, and the rows of each."""
    enrolled = np.flatnonzero(~is_background(labels))
    if len(enrolled) == 0:
        raise ValueError("Every label is -1, the background class, so there is no one to enrol.")
    names, groups = rows_by_label(labels[enrolled])
    return names, [enrolled[rows] for rows in groups]
