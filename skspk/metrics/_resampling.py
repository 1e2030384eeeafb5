"""The bootstrap over speakers: scores are binned once, and each resample only reweights them."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_random_state, check_scalar

from skspk._base.labels import is_background, number_labels
from skspk.detection.cost import DetectionCost
from skspk.detection.curve import ErrorCurve, bin_edges
from skspk.detection.error_rates import equal_error_rate, min_dcf, min_primary_cost
from skspk.detection.trials import check_trials, check_weights

Metric = Callable[..., float]
Seed = int | np.random.RandomState | None

# Of two speakers, the only resample with an impostor is the original.
MIN_SPEAKERS = 3


def resample_metrics(
    metrics: Sequence[Metric],
    y_true: ArrayLike,
    systems: Sequence[ArrayLike],
    enrolled: ArrayLike,
    tested: ArrayLike,
    sample_weight: ArrayLike | None,
    n_resamples: int,
    random_state: Seed,
) -> tuple[NDArray, int]:
    """Return values, (n_metrics, n_systems, n_resamples), and how many speakers have targets."""
    check_scalar(n_resamples, "n_resamples", Integral, min_val=2)
    readers = [_curve_reader(metric) for metric in metrics]
    trials = [check_trials(y_true, y_score) for y_score in systems]
    is_target = trials[0][0]
    pairs, pair_of_trial = _speaker_pairs(enrolled, tested, is_target)
    given = np.ones(is_target.shape) if sample_weight is None else sample_weight
    repeats, is_target = check_weights(given, is_target).ravel(), is_target.ravel()
    if (n_speakers := len(np.unique(pair_of_trial[is_target & (repeats > 0)]))) < MIN_SPEAKERS:
        raise ValueError(
            f"Resampling needs target trials from at least {MIN_SPEAKERS} speakers, "
            f"but these come from {n_speakers}."
        )
    tallies = [_tally(is_target, scores.ravel(), repeats, pair_of_trial) for _, scores in trials]

    values: list[list[list[float]]] = []
    rng = check_random_state(random_state)
    while len(values) < n_resamples:
        weight = _draw_pair_weights(pairs, rng)
        counts = [(tally @ weight).reshape(2, -1) for tally in tallies]
        if counts[0].any(axis=1).all():  # a resample without targets or impostors has no metric
            curves = [ErrorCurve.from_counts(*count) for count in counts]
            values.append([[read(curve) for read in readers] for curve in curves])
    return np.transpose(values), n_speakers


def _curve_reader(metric: Metric) -> Callable[[ErrorCurve], float]:
    """Return the function that reads `metric`, with its options, from a curve."""
    function = metric.func if isinstance(metric, partial) else metric
    if function not in (equal_error_rate, min_dcf, min_primary_cost):
        raise ValueError(
            "metric must be equal_error_rate, min_dcf, min_primary_cost or a functools.partial "
            f"of one, got {metric!r}."
        )
    call = inspect.signature(metric).bind(None, None)
    call.apply_defaults()
    options = call.kwargs
    if options.pop("sample_weight") is not None:
        raise ValueError("The metric has a sample_weight of its own. Pass it beside the scores.")
    if function is min_dcf:
        return partial(ErrorCurve.min_dcf, cost=DetectionCost(**options))
    return partial(getattr(ErrorCurve, function.__name__), **options)


def _speaker_pairs(
    enrolled: ArrayLike, tested: ArrayLike, is_target: NDArray
) -> tuple[NDArray, NDArray]:
    """Return the distinct (enrolled, tested) speaker numbers, (2, n_pairs), and each trial's."""
    enrolled, tested = np.asarray(enrolled), np.asarray(tested)
    # The classes_ of scikit-learn's classifiers hold the background, which has no column.
    if is_target.ndim == 2 and enrolled.shape == (is_target.shape[1] + 1,):
        enrolled = enrolled[~is_background(enrolled)]
    names, codes = number_labels(np.append(enrolled, tested))
    if is_background(names).any():
        raise ValueError(
            "enrolled or tested holds the background label -1, which is not one speaker. "
            "Give true identities, such as corpus.speaker."
        )
    try:
        first = np.broadcast_to(codes[: enrolled.size].reshape(enrolled.shape), is_target.shape)
        second = np.broadcast_to(codes[enrolled.size :].reshape(tested.shape), is_target.shape)
    except ValueError:
        raise ValueError(
            f"enrolled {enrolled.shape} and tested {tested.shape} must broadcast to the shape of "
            f"the scores, {is_target.shape}. For a matrix, pass tested=speakers[:, None]."
        ) from None
    if (mismatched := is_target & (first != second)).any():
        raise ValueError(
            f"Trial {np.argwhere(mismatched)[0].tolist()} is a target, but enrolled names "
            f"{names[first[mismatched][0]]} and tested {names[second[mismatched][0]]}. "
            "Name each speaker the same way in both."
        )
    pairs, pair_of_trial = number_labels((first * len(names) + second).ravel())
    return np.array(np.divmod(pairs, len(names))), pair_of_trial


def _tally(
    is_target: NDArray, scores: NDArray, repeats: NDArray, pair_of_trial: NDArray
) -> csr_array:
    """Count trials, with a column for each pair: the targets' bins, then the impostors'."""
    edges = bin_edges(np.sort(scores[is_target]), np.sort(scores[~is_target]))
    n_bins = len(edges) + 1
    rows = edges.searchsorted(scores) + n_bins * ~is_target
    shape = (2 * n_bins, pair_of_trial.max() + 1)
    return csr_array((repeats, (rows, pair_of_trial)), shape=shape)


def _draw_pair_weights(pairs: NDArray, rng: np.random.RandomState) -> NDArray:
    """Draw speakers with replacement, and return how often each pair's trials count."""
    n_speakers, (first, second) = pairs.max() + 1, pairs
    copies = np.bincount(rng.randint(n_speakers, size=n_speakers), minlength=n_speakers)
    # Each copy of a speaker meets each copy of another, but brings its own trials only once.
    return copies[first] * np.where(first == second, 1.0, copies[second])
