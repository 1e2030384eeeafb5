"""Error rates and costs of a set of verification trials."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from skspk.detection.cost import DetectionCost, primary_costs
from skspk.detection.curve import ErrorCurve
from skspk.detection.trials import split_scores


def equal_error_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    method: Literal["interpolate", "rocch"] = "interpolate",
    sample_weight: ArrayLike | None = None,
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
    sample_weight : array-like of the same shape, optional
        How many times each trial counts. It need not be a whole number.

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
    return ErrorCurve.from_trials(y_true, y_score, sample_weight).equal_error_rate(method)


def min_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 10,
    c_fa: float = 1,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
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
    sample_weight : array-like of the same shape, optional
        How many times each trial counts. It need not be a whole number.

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
    return ErrorCurve.from_trials(y_true, y_score, sample_weight).min_dcf(cost)


def actual_dcf(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 10,
    c_fa: float = 1,
    normalize: bool = True,
    threshold: float | None = None,
    sample_weight: ArrayLike | None = None,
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
    sample_weight : array-like of the same shape, optional
        How many times each trial counts. It need not be a whole number.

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
    return cost.of_decisions(*split_scores(y_true, y_score, sample_weight), threshold)


def min_primary_cost(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_targets: ArrayLike = (0.01, 0.005),
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute NIST's primary cost, with the best threshold for each prior.

    It is the mean of :func:`min_dcf` over the priors, with ``c_miss = c_fa = 1``.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As in :func:`min_dcf`.
    p_targets : array-like, default=(0.01, 0.005)
        The priors. The default is that of NIST's evaluation of 2016.

    Returns
    -------
    float
        The cost, between 0 and 1.

    Examples
    --------
    >>> from skspk.metrics import min_primary_cost
    >>> min_primary_cost([1, 1, 1, 0, 0], [1, 2, 4, 0, 3], p_targets=[0.5, 0.01])
    0.583...
    """
    return ErrorCurve.from_trials(y_true, y_score, sample_weight).min_primary_cost(p_targets)


def actual_primary_cost(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_targets: ArrayLike = (0.01, 0.005),
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute NIST's primary cost, with the Bayes threshold of each prior.

    It is the mean of :func:`actual_dcf` over the priors, with ``c_miss = c_fa = 1``.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As in :func:`actual_dcf`. The scores are natural-log likelihood ratios.
    p_targets : array-like, default=(0.01, 0.005)
        As in :func:`min_primary_cost`.

    Returns
    -------
    float
        The cost. Rejecting every trial costs 1.

    Examples
    --------
    >>> from skspk.metrics import actual_primary_cost
    >>> actual_primary_cost([1, 1, 0, 0], [9, 5, -1, -4])
    0.25
    """
    costs, trials = primary_costs(p_targets), split_scores(y_true, y_score, sample_weight)
    return float(np.mean([cost.of_decisions(*trials, cost.bayes_threshold) for cost in costs]))


def cllr(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute the cost of log-likelihood ratios, averaged over all applications.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Natural-log likelihood ratios.
    sample_weight : array-like of the same shape, optional
        How many times each trial counts. It need not be a whole number.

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
    targets, impostors = split_scores(y_true, y_score, sample_weight)
    nats = targets.mean(np.logaddexp(0, -targets.values))
    nats += impostors.mean(np.logaddexp(0, impostors.values))
    return float(nats / np.log(4))


def min_cllr(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Compute :func:`cllr` after the best calibration that keeps the order of the scores.

    Parameters
    ----------
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial.
    y_score : array-like of the same shape
        Higher means more alike. Tied scores get the same likelihood ratio.
    sample_weight : array-like of the same shape, optional
        How many times each trial counts. It need not be a whole number.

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
    hull = ErrorCurve.from_trials(y_true, y_score, sample_weight).convex_hull()
    targets, impostors = hull.steps()
    nats = -rel_entr([targets, impostors], targets + impostors)
    return float(nats.sum() / np.log(4))
