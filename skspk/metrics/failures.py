"""Who is misrecognised: error rates by group, and the worst trials of a table."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from skspk._base.columns import Columns
from skspk._base.labels import Rows, rows_by_label
from skspk.detection.error_rates import equal_error_rate, min_dcf
from skspk.detection.trials import check_trials
from skspk.metrics._groups import group_trials
from skspk.metrics._resampling import MIN_SPEAKERS, Metric, Seed, resample_metrics
from skspk.metrics.uncertainty import bound, tail_of

Bins = int | ArrayLike | None


def error_rates(
    trials: Any,
    by: str | Sequence[str] = (),
    *,
    same_group: bool = False,
    bins: Bins | Mapping[str, Bins] = None,
    p_target: float = 0.01,
    c_miss: float = 10,
    c_fa: float = 1,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
) -> Columns:
    """Compute the EER and minDCF of each group of trials, with confidence intervals.

    Parameters
    ----------
    trials : Bunch or DataFrame
        As from :func:`skspk.trial_table`.
    by : str or list of str, optional
        The columns that make the groups, with one for each combination of several. ``"sex"``
        means ``"test_sex"``. Missing values make the group ``"unknown"``.
    same_group : bool, default=False
        Leave out the impostor trials whose two sides are in different groups.
    bins : int, list of numbers, or dict of those by column, optional
        How many ranges of about equal size a column of numbers is cut into, or the values at
        which ranges start. By default four, unless it has eight values or fewer.
    p_target, c_miss, c_fa
        As in :func:`min_dcf`.
    confidence, n_resamples, random_state
        As in :func:`confidence_interval`.

    Returns
    -------
    rates : Bunch of arrays of shape (n_groups,)
        Ready for ``pandas.DataFrame``: the columns of `by`; the numbers of ``speakers`` with
        target trials, of ``targets`` and of ``impostors``; ``eer``, ``eer_low``, ``eer_high``;
        the same for ``min_dcf``; and ``problem``, which says why if any of those is NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.metrics import error_rates
    >>> enrolled, tested = np.tile(np.arange(20), 200), np.arange(20).repeat(200)
    >>> trials = {"enroll_speaker": enrolled, "test_speaker": tested, "test_age": tested + 6}
    >>> trials["is_target"] = enrolled == tested
    >>> trials["score"] = np.random.RandomState(0).normal(trials["is_target"] * (1 + tested / 5))
    >>> rates = error_rates(trials, by="age", bins=[16])
    >>> rates.age.tolist(), rates.eer.round(2).tolist()
    (['6 to 15', '16 to 25'], [0.19, 0.03])
    """
    is_target, scores = check_trials(*_columns(trials, "is_target", "score"))
    enrolled, tested = _columns(trials, "enroll_speaker", "test_speaker")
    metrics: dict[str, Metric] = {
        "eer": equal_error_rate,
        "min_dcf": partial(min_dcf, p_target=p_target, c_miss=c_miss, c_fa=c_fa),
    }
    tail = tail_of(confidence)

    def measure(rows: Rows | slice) -> dict[str, Any]:
        arrays = is_target[rows], scores[rows], enrolled[rows], tested[rows]
        return _measure(metrics, arrays, tail, n_resamples, random_state)

    groupings = {
        name: group_trials(
            trials, name, bins.get(name) if isinstance(bins, Mapping) else bins, same_group
        )
        for name in ([by] if isinstance(by, str) else by)
    }
    if not groupings:
        return _stack([measure(slice(None))])

    labels, codes, are_same = zip(*groupings.values(), strict=True)
    counts = is_target | np.logical_and.reduce(are_same)
    groups = []
    for rows in rows_by_label(np.ravel_multi_index(codes, list(map(len, labels))))[1]:
        group = {name: own.labels[own.codes[rows[0]]] for name, own in groupings.items()}
        measures = measure(rows[counts[rows]])
        # A corpus's column may be called "problem" too.
        groups.append({name + "_" * (name in measures): group[name] for name in group} | measures)
    return _stack(groups)


def _measure(
    metrics: dict[str, Metric], trials: tuple, tail: float, n_resamples: int, seed: Seed
) -> dict[str, Any]:
    is_target, scores, enrolled, tested = trials
    n_speakers, n_targets = len(set(tested[is_target].tolist())), int(is_target.sum())
    row: dict[str, Any] = {"speakers": n_speakers, "targets": n_targets}
    row["impostors"] = len(scores) - n_targets
    row |= {name + end: np.nan for name in metrics for end in ("", "_low", "_high")}
    if n_targets in (0, len(scores)):
        return row | {"problem": f"no {'impostor' if n_targets else 'target'} trials"}
    row |= {name: metric(is_target, scores) for name, metric in metrics.items()}
    if n_speakers < MIN_SPEAKERS:
        return row | {"problem": f"intervals need {MIN_SPEAKERS} speakers"}
    resampled, _ = resample_metrics(
        list(metrics.values()), is_target, [scores], enrolled, tested, None, n_resamples, seed
    )
    for (name, metric), (values,) in zip(metrics.items(), resampled, strict=True):
        _, low, high = bound(metric, row[name], values, tail, n_speakers, n_targets)
        row |= {f"{name}_low": low, f"{name}_high": high}
    return row | {"problem": ""}


def _stack(rows: list[dict[str, Any]]) -> Columns:
    return Columns(**{name: np.array([row[name] for row in rows]) for name in rows[0]})


def worst_trials(trials: Any, n: int = 10) -> Columns:
    """List the targets that score lowest, and then the impostors that score highest.

    Parameters
    ----------
    trials : Bunch or DataFrame
        As from :func:`skspk.trial_table`.
    n : int, default=10
        How many in all. Half are of each kind, as far as there are enough.

    Returns
    -------
    worst : Bunch of arrays of shape (n,)
        Those rows of `trials`, with the worst of each kind first.

    Examples
    --------
    >>> from skspk.metrics import worst_trials
    >>> trials = {"score": [4, 1, 2, 0, 3], "is_target": [True, True, True, False, False]}
    >>> worst_trials(trials, 3).score.tolist()
    [1, 2, 3]
    """
    check_scalar(n, "n", Integral, min_val=1)
    scores, is_target = _columns(trials, "score", "is_target")
    targets, impostors = np.flatnonzero(is_target), np.flatnonzero(is_target == 0)
    n_targets = min(len(targets), max((n + 1) // 2, n - len(impostors)))
    rows = np.append(
        targets[scores[targets].argsort(kind="stable")[:n_targets]],
        impostors[(-scores[impostors]).argsort(kind="stable")[: n - n_targets]],
    )
    return Columns(**{name: np.asarray(trials[name])[rows] for name in trials})


def _columns(trials: Any, *names: str) -> list[NDArray]:
    for name in names:
        if not hasattr(trials, "keys") or name not in trials:
            raise ValueError(f"trials must have the column {name!r}, as from skspk.trial_table.")
    return [np.asarray(trials[name]) for name in names]
