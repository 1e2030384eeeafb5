"""Error rates and costs of a set of verification trials."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from skspk.detection.cost import DetectionCost
from skspk.detection.curve import ErrorCurve
from skspk.detection.trials import split_scores


def equal_error_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    method: Literal["interpolate", "rocch"] = "interpolate",
) -> float:
    """Compute the rate at which misses and false accepts are equally likely.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Higher means more alike. Tied scores are accepted or rejected together.
    method : {"interpolate", "rocch"}, default="interpolate"
        Find the crossing on the linearly interpolated ROC, or on its convex hull.

    Returns
    -------
    float
        A fraction, not a percentage.

    Examples
    --------
    >>> from skspk.metrics import equal_error_rate
    >>> equal_error_rate([1, 1, 1, 0, 0], [1, 2, 4, 0, 3])
    0.5
    >>> equal_error_rate([1, 1, 1, 0, 0], [1, 2, 4, 0, 3], method="rocch")
    0.2857...
    """
    return ErrorCurve.from_trials(y_true, y_score).equal_error_rate(method)


def min_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 10,
    c_fa: float = 1,
    normalize: bool = True,
) -> float:
    """Compute the detection cost at the best threshold for these trials.

    The cost is ``c_miss * p_target * P_miss + c_fa * (1 - p_target) * P_fa``. The defaults are
    those of NIST's evaluations of 1999 to 2008.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Higher means more alike. Tied scores are accepted or rejected together.
    p_target : float, default=0.01
        The prior probability of a target trial in the application.
    c_miss, c_fa : float, default=10 and 1
        The costs of a miss and of a false accept.
    normalize : bool, default=True
        Divide by the cost of the better fixed decision, so that a useless system costs 1.

    Returns
    -------
    float
        The lowest cost.

    Examples
    --------
    >>> from skspk.metrics import min_dcf
    >>> min_dcf([1, 1, 1, 0, 0], [1, 2, 4, 0, 3])
    0.666...
    >>> min_dcf([1, 1, 1, 0, 0], [1, 2, 4, 0, 3], p_target=0.5, c_miss=1, normalize=False)
    0.25
    """
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    return ErrorCurve.from_trials(y_true, y_score).min_dcf(cost)


def actual_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 10,
    c_fa: float = 1,
    normalize: bool = True,
    threshold: float | None = None,
) -> float:
    """Compute the detection cost at a threshold chosen without seeing these trials.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Natural-log likelihood ratios, or any scores if `threshold` is given.
    p_target, c_miss, c_fa, normalize
        As in :func:`min_dcf`.
    threshold : float, optional
        Scores at or above it are accepted. By default the Bayes threshold,
        ``log(c_fa * (1 - p_target) / (c_miss * p_target))``.

    Returns
    -------
    float
        The cost, which exceeds :func:`min_dcf` by what poor calibration loses.

    Examples
    --------
    >>> from skspk.metrics import actual_dcf
    >>> actual_dcf([1, 1, 0, 0], [5, 1, -1, -4])
    0.5
    >>> actual_dcf([1, 1, 0, 0], [5, 1, -1, -4], threshold=0)
    0.0
    """
    cost = DetectionCost(p_target, c_miss, c_fa, normalize)
    if threshold is None:
        threshold = cost.bayes_threshold
    elif np.isnan(threshold):
        raise ValueError("threshold is NaN. Give a number, or None for the Bayes threshold.")
    targets, impostors = split_scores(y_true, y_score)
    return float(cost(np.mean(targets < threshold), np.mean(impostors >= threshold)))


def cllr(y_true: ArrayLike, y_score: ArrayLike) -> float:
    """Compute the cost of log-likelihood ratios, averaged over all applications.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Natural-log likelihood ratios.

    Returns
    -------
    float
        Bits: 0 is perfect, and a system that always answers 0 costs 1.

    Examples
    --------
    >>> from skspk.metrics import cllr
    >>> cllr([1, 1, 0, 0], [5, 1, -1, -4])
    0.234...
    """
    targets, impostors = split_scores(y_true, y_score)
    nats = np.logaddexp(0, -targets).mean() + np.logaddexp(0, impostors).mean()
    return float(nats / np.log(4))


def min_cllr(y_true: ArrayLike, y_score: ArrayLike) -> float:
    """Compute :func:`cllr` after the best calibration that keeps the order of the scores.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Higher means more alike. Tied scores get the same likelihood ratio.

    Returns
    -------
    float
        Bits, between 0 and 1.

    Examples
    --------
    >>> from skspk.metrics import min_cllr
    >>> min_cllr([1, 1, 1, 0, 0], [1, 2, 4, 0, 3])
    0.574...
    """
    # On each segment of the hull, the best likelihood ratio is targets / impostors.
    targets, impostors = ErrorCurve.from_trials(y_true, y_score).convex_hull().steps()
    nats = -rel_entr([targets, impostors], targets + impostors)
    return float(nats.sum() / np.log(4))
