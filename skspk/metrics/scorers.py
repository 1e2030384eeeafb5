"""Scorers for searches: every utterance against every speaker, negated: greater is better."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from skspk.detection.error_rates import equal_error_rate, min_dcf
from skspk.metrics._resampling import Metric
from skspk.scoring.matrix import make_trials


@dataclass(frozen=True, eq=False)
class TrialScorer:
    """Make a scorer of any metrics of trials, negated: ``scorer(estimator, X, y)``.

    Every utterance is tried against every speaker, once however many metrics there are.

    Parameters
    ----------
    metric : callable, or dict of them by name
        Each is called as ``metric(y_true, y_score)``, and lower is better. With a dict, a search
        records them all, and its ``refit`` names the one to choose by.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> from skspk.metrics import TrialScorer, equal_error_rate, min_dcf
    >>> svm = LinearSVC().fit([[0.0], [1.0]], ["ann", "bob"])
    >>> scorer = TrialScorer({"eer": equal_error_rate, "dcf": min_dcf})
    >>> scorer(svm, [[0.0], [0.9], [0.1], [1.0]], ["ann", "ann", "bob", "bob"])
    {'eer': -0.5, 'dcf': -0.75...}
    """

    metric: Metric | Mapping[str, Metric]

    def __call__(self, estimator: Any, X: Any, y: Any) -> Any:
        """Score the trials, and negate each metric of them."""
        trials = make_trials(estimator, X, y)
        if isinstance(self.metric, Mapping):
            return {name: -metric(*trials) for name, metric in self.metric.items()}
        return -self.metric(*trials)


def make_dcf_scorer(*, p_target: float = 0.01, c_miss: float = 10, c_fa: float = 1) -> TrialScorer:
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
    return TrialScorer(partial(min_dcf, p_target=p_target, c_miss=c_miss, c_fa=c_fa))


eer_scorer = TrialScorer(equal_error_rate)
min_dcf_scorer = make_dcf_scorer()
