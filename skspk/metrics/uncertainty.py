"""How much an error rate, or a difference between two, owes to the choice of speakers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from skspk.metrics._resampling import Metric, Seed, resample_metrics

# How many speakers, recognised no better than by chance, the upper end of an interval allows for.
# Chosen on six simulated populations, with other seeds than benchmarks/interval_coverage.py.
_UNSEEN_SPEAKERS = 1 / 3


class Interval(NamedTuple):
    """A metric and the ends of its confidence interval."""

    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    """A difference between two systems, its confidence interval and its two-sided p-value."""

    value: float
    low: float
    high: float
    p_value: float


def confidence_interval(
    metric: Metric,
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    enrolled: ArrayLike,
    tested: ArrayLike,
    sample_weight: ArrayLike | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
) -> Interval:
    """Bound an error rate by a bootstrap over speakers.

    Trials that share a speaker are not independent, so resampling trials gives intervals that
    are too narrow. Here a speaker is drawn once, for both sides of all their trials.

    Parameters
    ----------
    metric : callable
        :func:`equal_error_rate`, :func:`min_dcf`, :func:`min_primary_cost`, or a
        :func:`functools.partial` of one.
    y_true : array-like of any shape
        1 (or True) for a target trial, 0 (or False) for an impostor trial. The targets must come
        from at least three speakers.
    y_score : array-like of the same shape
        Higher means more alike.
    enrolled, tested : array-like, broadcastable to that shape
        The speaker of each trial's model, and of its test utterance. For a score matrix,
        `enrolled` may be any classifier's ``classes_``.
    sample_weight : array-like of the shape of `y_true`, optional
        How many times each trial counts.
    confidence : float, default=0.95
        How often such an interval should contain the metric of the whole population.
    n_resamples : int, default=1000
        The number of times that speakers are drawn.
    random_state : int, RandomState or None, default=0
        Seeds the draws.

    Returns
    -------
    Interval
        The named tuple ``(value, low, high)``.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.metrics import confidence_interval, equal_error_rate
    >>> classes = np.arange(30)
    >>> speakers = classes.repeat(10)
    >>> y_true = speakers[:, None] == classes
    >>> y_score = np.random.RandomState(0).normal(3 * y_true)
    >>> eer = confidence_interval(
    ...     equal_error_rate, y_true, y_score, enrolled=classes, tested=speakers[:, None]
    ... )
    >>> print(f"{eer.value:.1%} ({eer.low:.1%} to {eer.high:.1%})")
    5.0% (3.9% to 7.0%)
    """
    tail = tail_of(confidence)
    ((values,),), n_speakers = resample_metrics(
        [metric], y_true, [y_score], enrolled, tested, sample_weight, n_resamples, random_state
    )
    value = metric(y_true, y_score, sample_weight=sample_weight)
    return bound(metric, value, values, tail, n_speakers, int(np.count_nonzero(y_true)))


def bound(
    metric: Metric, value: float, resampled: NDArray, tail: float, n_speakers: int, n_targets: int
) -> Interval:
    """The interval about a metric's value, from its values on resamples."""
    worst, chance = metric([1, 0], [0, 1]), metric([1, 0], [0, 0])
    rate, variance = value / worst, np.var(resampled / worst)
    # Treat the rate as binomial, over as many trials as give this variance.
    varies = 0 < rate < 1 and variance > 1e-20
    n_trials = max(rate * (1 - rate) / variance, n_speakers) if varies else n_targets
    low = stats.beta.ppf(tail, rate * n_trials, (1 - rate) * n_trials + 1) if rate > 0 else 0
    # A few hard speakers make most errors. A corpus that lacks them has both too low a rate
    # and too low a variance, and no resample can show it. So only the upper end is in doubt.
    n_trials /= _widening(tail, n_speakers) ** 2
    errors = n_trials * (rate + _UNSEEN_SPEAKERS / n_speakers * chance / worst)
    high = stats.beta.isf(tail, errors + 1, (1 - rate) * n_trials) if rate < 1 else 1
    return Interval(value, float(low * worst), float(high * worst))


def compare_systems(
    metric: Metric,
    y_true: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
    *,
    enrolled: ArrayLike,
    tested: ArrayLike,
    sample_weight: ArrayLike | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
) -> Comparison:
    """Bound the difference between two systems on the same trials.

    Both are measured on the same resamples of speakers, so a difference can be clear even
    where the systems' own intervals overlap.

    Parameters
    ----------
    metric, y_true
        As in :func:`confidence_interval`.
    score_a, score_b : array-like of the shape of `y_true`
        The two systems' scores.
    enrolled, tested, sample_weight, confidence, n_resamples, random_state
        As in :func:`confidence_interval`.

    Returns
    -------
    Comparison
        The named tuple ``(value, low, high, p_value)`` for the metric of a minus that of b:
        negative when a is better. The p-value is at least ``2 / (n_resamples + 1)``.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.metrics import compare_systems, min_dcf
    >>> classes = np.arange(30)
    >>> speakers = classes.repeat(10)
    >>> y_true = speakers[:, None] == classes
    >>> old = np.random.RandomState(0).normal(3 * y_true)
    >>> new = old + 0.3 * y_true
    >>> change = compare_systems(
    ...     min_dcf, y_true, new, old, enrolled=classes, tested=speakers[:, None]
    ... )
    >>> change.high < 0, change.p_value < 0.05
    (True, True)
    """
    tail, systems = tail_of(confidence), [score_a, score_b]
    ((a, b),), _ = resample_metrics(
        [metric], y_true, systems, enrolled, tested, sample_weight, n_resamples, random_state
    )
    low, high = np.quantile(a - b, [tail, 1 - tail]).tolist()
    n_against = int(min(np.sum(a <= b), np.sum(a >= b)))
    p_value = min(1.0, 2 * (n_against + 1) / (n_resamples + 1))
    first, second = (metric(y_true, scores, sample_weight=sample_weight) for scores in systems)
    return Comparison(first - second, low, high, p_value)


def tail_of(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, got {confidence}.")
    return (1 - confidence) / 2


def _widening(tail: float, n_speakers: int) -> float:
    """How much wider an interval must be when its variance comes from so few speakers."""
    student = stats.t.isf(tail, n_speakers - 1) / stats.norm.isf(tail)
    return student * np.sqrt(n_speakers / (n_speakers - 1))
