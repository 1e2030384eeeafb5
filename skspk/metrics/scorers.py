"""Scorers for searches: every utterance against every speaker, negated: greater is better."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics._scorer import _Scorer

from skspk.detection.error_rates import equal_error_rate, min_dcf
from skspk.scoring.matrix import as_score_matrix, mark_targets, score_matrix


class _TrialScorer(_Scorer):
    """A scorer of every utterance against every speaker: ``scorer(estimator, X, y)``, negated.

    It extends scikit-learn's own class, as only that lets a search's scorers share their scores.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skspk.metrics import eer_scorer
    >>> svm = LinearSVC().fit([[0.0], [1.0]], ["ann", "bob"])
    >>> eer_scorer(svm, [[0.0], [0.9], [0.1], [1.0]], ["ann", "ann", "bob", "bob"])
    -0.5
    """

    def __init__(self, metric: Callable[..., float], **options: Any) -> None:
        super().__init__(metric, -1, options, ("decision_function", "predict_proba"))

    def _score(self, recall: Any, estimator: Any, X: Any, y_true: Any, **metadata: Any) -> float:
        if any(value is not None for value in metadata.values()):
            raise TypeError(f"Scorers of trials take no {', '.join(metadata)}.")
        targets = mark_targets(estimator, y_true)
        if targets.shape[1] > 2 and hasattr(estimator, "decision_function"):
            decisions = recall(estimator, "decision_function", X, pos_label=None)
            scores = as_score_matrix(estimator, decisions)
        else:
            scores = score_matrix(estimator, X)
        return -self._score_func(targets, scores, **self._kwargs)


def make_dcf_scorer(*, p_target: float = 0.01, c_miss: float = 10, c_fa: float = 1) -> _Scorer:
    """Make a scorer of the negated minimum detection cost, for an application's costs.

    ``eer_scorer`` and ``min_dcf_scorer`` are ready-made. Each is called as
    ``scorer(estimator, X, y)``. The utterances of a speaker who is not enrolled are impostors.

    Parameters
    ----------
    p_target, c_miss, c_fa : float
        As for :func:`min_dcf`.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skspk.metrics import make_dcf_scorer
    >>> svm = LinearSVC().fit([[0.0], [1.0]], ["ann", "bob"])
    >>> voxsrc_scorer = make_dcf_scorer(p_target=0.05, c_miss=1)
    >>> voxsrc_scorer(svm, [[0.0], [0.6], [1.0]], ["ann", "ann", "bob"])
    -0.33...
    """
    return _TrialScorer(min_dcf, p_target=p_target, c_miss=c_miss, c_fa=c_fa)


eer_scorer = _TrialScorer(equal_error_rate)
min_dcf_scorer = make_dcf_scorer()
