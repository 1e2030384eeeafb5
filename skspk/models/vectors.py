"""Classifiers of fixed-length vectors: an SVM for each speaker, and cosine scoring."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from skspk._base.labels import Rows, is_background
from skspk._base.validation import check_labels, check_number
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array
from skspk.models.base import EnrollingClassifier, group_speakers


class _VectorClassifier(EnrollingClassifier):
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn from the rows labelled -1, or from all if there are none; enrol the others."""
        X = self._check_vectors(X, reset=True)
        labels = check_labels(y, len(X))
        names, groups = group_speakers(labels)
        if len(names) == 1 and not is_background(labels).any():
            raise ValueError(
                f"All utterances are of one class, speaker {names[0]}, with no one to tell them "
                "from. Add background speech labelled -1."
            )
        self._learn_from_background(X, is_background(labels))
        return self._set_speakers(names, self._enrol(X, groups))

    def _enrol_more(self, X: Any, y: ArrayLike) -> tuple[NDArray, dict[str, Array]]:
        X = self._check_vectors(X, reset=False)
        names, groups = group_speakers(check_labels(y, len(X)))
        return names, self._enrol(X, groups)

    def _check_vectors(self, X: Any, reset: bool) -> Array:
        if not reset:
            check_is_fitted(self)
        return validate_data(self, X, reset=reset, dtype=(np.float64, np.float32))

    def _learn_from_background(self, X: Array, background: NDArray[np.bool_]) -> None:
        raise NotImplementedError

    def _enrol(self, X: Array, groups: list[Rows]) -> dict[str, Array]:
        raise NotImplementedError


class SpeakerSVM(_VectorClassifier):
    """A linear SVM for each speaker, with the background alone as its negatives.

    ``X`` is ``(n_utterances, n_features)``. A multi-class ``LinearSVC`` also trains each speaker
    against the other enrolled ones, which NIST's protocol forbids, and cannot enrol more later.
    With no background rows, the other speakers of the same call are the negatives.

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin, as in ``SVC``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    background_ : ndarray of shape (n_background, n_features)
        Kept for ``partial_fit``.

    Examples
    --------
    >>> from skspk import SpeakerSVM
    >>> svm = SpeakerSVM().fit([[0, 0], [3, 0], [0, 3]], ["-1", "ann", "bob"])
    >>> svm.score_matrix([[3, 0]]).round(2).tolist()
    [[1.0, -1.0]]
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def score_matrix(self, X: Any) -> Array:
        """Each speaker's decision value, ``(n_utterances, n_speakers)``."""
        X = self._check_vectors(X, reset=False)
        return X @ self.models_["coef"].T + self.models_["intercept"]

    def _as_cohort(self, X: Any, y: ArrayLike) -> Self:
        # A cohort speaker must not be among their own negatives.
        return copy.copy(self).fit(X, y)

    def _learn_from_background(self, X: Array, background: NDArray[np.bool_]) -> None:
        check_number(self, "C", above=0)
        self.background_ = X[background]

    def _enrol(self, X: Array, groups: list[Rows]) -> dict[str, Array]:
        has_background = len(self.background_) > 0
        if not has_background and len(groups) == 1:
            raise ValueError("A lone speaker needs negatives. Fit with background speech first.")
        negatives = (self.background_ if has_background else X).astype(np.float64)
        # One Gram matrix of the negatives serves every speaker.
        gram = negatives @ negatives.T

        def train(rows: Rows) -> tuple[Array, float]:
            if has_background:
                own = X[rows].astype(np.float64)
                across = own @ negatives.T
                kernel = np.block([[own @ own.T, across], [across.T, gram]])
                pieces, is_target = [own, negatives], np.arange(len(kernel)) < len(rows)
            else:
                kernel, pieces, is_target = gram, [negatives], np.isin(np.arange(len(X)), rows)
            with config_context(assume_finite=True):
                svm = SVC(C=self.C, kernel="precomputed").fit(kernel, is_target)
            alpha = np.zeros(len(kernel))
            alpha[svm.support_] = svm.dual_coef_[0]
            shares = np.split(alpha, [len(pieces[0])])
            return sum(map(np.dot, shares, pieces)), svm.intercept_[0]

        coef, intercept = zip(*thread_map(train, groups), strict=True)
        return {"coef": np.array(coef), "intercept": np.array(intercept)}


class CosineScorer(_VectorClassifier):
    """Score by the angle between an utterance's vector and the mean direction of a speaker's.

    ``X`` is ``(n_utterances, n_features)``. Angles are measured about the mean of the rows
    labelled -1, or of all rows if there are none.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    mean_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from skspk import CosineScorer
    >>> scorer = CosineScorer().fit([[0, 0], [3, 0], [0, 3]], ["-1", "ann", "bob"])
    >>> scorer.score_matrix([[5, 0]]).tolist()
    [[1.0, 0.0]]
    """

    def score_matrix(self, X: Any) -> Array:
        """The cosines, ``(n_utterances, n_speakers)``."""
        vectors = _unit(self._check_vectors(X, reset=False) - self.mean_)
        return (vectors @ self.models_["direction"].T).astype(np.float64)

    def _learn_from_background(self, X: Array, background: NDArray[np.bool_]) -> None:
        self.mean_ = X.mean(axis=0, where=background[:, None] if background.any() else True)

    def _enrol(self, X: Array, groups: list[Rows]) -> dict[str, Array]:
        means = [_unit(X[rows] - self.mean_).mean(axis=0) for rows in groups]
        return {"direction": _unit(np.array(means))}


def _unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    return vectors
