"""Scores of any classifier, pipeline or search, in one shape."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.labels import number_labels
from skspk._base.rows import take_rows
from skspk.gmm.mixture import Array
from skspk.scoring.systems import classifier_of, run_front_end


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
    return classifier_of(estimator).classes_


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
    return classifier_of(estimator).score_matrix(run_front_end(estimator, X))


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
    classifier = classifier_of(estimator)
    models = classifier.models_
    columns, rows = models.columns(speakers), np.ravel(utterances)
    if len(rows) != len(columns):
        raise ValueError(f"There are {len(columns)} speakers for {len(rows)} utterances.")
    if len(rows) == 0:
        return np.empty(0)
    if rows.dtype.kind not in "iu" or rows.min() < 0:
        raise ValueError("utterances must be rows of X: integers from 0 up.")
    used, rows = number_labels(rows)
    try:
        X = run_front_end(estimator, take_rows(X, used))
        return classifier._score_pairs(X, models, rows, columns)
    except (ValueError, OSError) as error:
        if named := re.match(r"Utterance (\d+)", str(error)):  # Counted among those that are used.
            error.args = (f"Utterance {used[int(named[1])]}{str(error)[named.end() :]}",)
        raise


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
    models, labels = classifier_of(estimator).models_, np.ravel(y).tolist()
    column_of = {name: column for column, name in enumerate(models)}
    own = np.array([column_of.get(models.spelling(label), -1) for label in labels])
    if own.max(initial=0) < 0 and set(map(str, column_of)) & set(map(str, labels)):
        raise ValueError("y names the speakers by text and the system by numbers, or the reverse.")
    return own[:, None] == np.arange(len(column_of))
