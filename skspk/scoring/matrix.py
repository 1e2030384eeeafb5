"""Scores of any classifier, pipeline or search, in one shape."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from skspk._base.labels import Rows, is_background
from skspk.gmm.mixture import Array
from skspk.models.base import find_columns
from skspk.scoring._systems import last_step, run_front_end, take_rows


def enrolled_speakers(estimator: Any) -> NDArray:
    """Name the columns of a fitted system's score matrix: ``classes_`` without the background.

    Parameters
    ----------
    estimator : fitted classifier, Pipeline or search

    Returns
    -------
    speakers : ndarray of shape (n_speakers,)

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skspk.scoring import enrolled_speakers
    >>> enrolled_speakers(LinearSVC().fit([[0.0], [1.0]], ["-1", "ann"])).tolist()
    ['ann']
    """
    classifier = last_step(estimator)
    check_is_fitted(classifier)
    return classifier.classes_[~is_background(classifier.classes_)]


def score_matrix(estimator: Any, X: Any) -> Array:
    """Score every utterance against every enrolled speaker. Higher means more alike.

    Parameters
    ----------
    estimator : fitted classifier, Pipeline or search
        One of ours, or any with ``decision_function`` or ``predict_proba``.
    X : utterances
        Whatever ``estimator`` takes.

    Returns
    -------
    scores : ndarray of shape (n_utterances, n_speakers)
        Columns follow ``classes_``, without the background. The shape holds for one and for two
        speakers too.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skspk import score_matrix
    >>> svm = LinearSVC().fit([[0.0], [1.0]], ["-1", "ann"])
    >>> score_matrix(svm, [[0.2], [0.9], [1.0]]).shape
    (3, 1)
    """
    classifier = last_step(estimator)
    check_is_fitted(classifier)
    X = run_front_end(estimator, X)
    if hasattr(classifier, "score_matrix"):
        return classifier.score_matrix(X)
    if hasattr(classifier, "decision_function"):
        return as_score_matrix(classifier, classifier.decision_function(X))
    return as_score_matrix(classifier, np.log(np.maximum(classifier.predict_proba(X), 1e-30)))


def as_score_matrix(estimator: Any, decisions: Array) -> Array:
    """Give decisions in scikit-learn's shapes a column for each enrolled speaker."""
    classifier = last_step(estimator)
    if getattr(classifier, "decision_function_shape", "") == "ovo":
        raise ValueError("One-against-one decisions are no speaker's score. Use 'ovr'.")
    if decisions.ndim == 1:
        decisions = np.column_stack([-decisions, decisions])
    return decisions[:, ~is_background(classifier.classes_)]


def score_cells(estimator: Any, X: Any, rows: Rows, columns: Rows) -> Array:
    """Score ``score_matrix(estimator, X)[rows, columns]``, at the least cost that it allows."""
    classifier = last_step(estimator)
    if hasattr(classifier, "score_pairs"):
        return classifier.score_pairs(run_front_end(estimator, X), rows, columns)
    return score_matrix(estimator, X)[rows, columns]


def score_trials(estimator: Any, X: Any, speakers: ArrayLike, utterances: ArrayLike) -> Array:
    """Score a list of trials, at a cost in proportion to the list.

    Parameters
    ----------
    estimator : fitted classifier, Pipeline or search
    X : utterances
        Those that no trial names are not even read.
    speakers : array-like of shape (n_trials,)
        The enrolled speaker of each trial.
    utterances : array-like of shape (n_trials,)
        The row of ``X`` that each trial tests.

    Returns
    -------
    scores : ndarray of shape (n_trials,)

    Examples
    --------
    >>> from skspk import UBM, CepstralFeatures, MAPAdaptedGMM, score_trials
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> features = CepstralFeatures().fit_transform(voices.data)
    >>> gmm = MAPAdaptedGMM(UBM(16)).fit(features, voices.target)
    >>> score_trials(gmm, features, speakers=gmm.classes_[[0, 0, 5]], utterances=[3, 40, 3]).shape
    (3,)
    """
    columns, rows = find_columns(enrolled_speakers(estimator), speakers), np.ravel(utterances)
    if len(rows) != len(columns):
        raise ValueError(f"There are {len(columns)} speakers for {len(rows)} utterances.")
    if len(rows) == 0:
        return np.empty(0)
    if rows.dtype.kind not in "iu" or rows.min() < 0:
        raise ValueError("utterances must be rows of X: integers from 0 up.")
    used, rows = np.unique(rows, return_inverse=True)
    return score_cells(estimator, take_rows(X, used), rows, columns)


def make_trials(estimator: Any, X: Any, y: ArrayLike) -> tuple[NDArray[np.bool_], Array]:
    """Try every utterance against every enrolled speaker.

    Parameters
    ----------
    estimator : fitted classifier, Pipeline or search
    X : utterances
    y : array-like of shape (n_utterances,)
        Who spoke. The utterances of anyone who is not enrolled are impostors throughout.

    Returns
    -------
    y_true, y_score : ndarray of shape (n_utterances, n_speakers)
        Which trials are targets, and their scores: the arguments of every metric.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skspk.scoring import make_trials
    >>> svm = LinearSVC().fit([[0.0], [1.0]], ["ann", "bob"])
    >>> make_trials(svm, [[0.1], [0.5]], ["ann", "eve"])[0].tolist()
    [[True, False], [False, False]]
    """
    return mark_targets(estimator, y), score_matrix(estimator, X)


def mark_targets(estimator: Any, y: ArrayLike) -> NDArray[np.bool_]:
    """Mark the cells of the score matrix where the utterance is the speaker's own."""
    column_of = {name: i for i, name in enumerate(enrolled_speakers(estimator).tolist())}
    own = np.array([column_of.get(label, -1) for label in np.ravel(y).tolist()])
    if own.max(initial=0) < 0 and set(map(str, column_of)) & set(map(str, np.ravel(y).tolist())):
        raise ValueError("y names the speakers by text and the system by numbers, or the reverse.")
    return own[:, None] == np.arange(len(column_of))
