"""Where impostors score, given what was heard of both sides and how the other speakers score.

A channel that both sides share lifts impostors' scores and widens their spread. These functions
learn by how much, and undo it, so that one threshold gives one false-accept rate in any condition.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtri

from skspk._base.batch import spread as evenly
from skspk._base.labels import Rows
from skspk.gmm.mixture import Array

# More speakers than this tell no more about a clip, and would slow every decision.
_MOST_OTHERS = 20
# So many other speakers count for as much as all that was heard.
_OTHERS_PRIOR = 2
# The shares of the fitted widening, and of the scenes, that a threshold allows for. Part of the
# widening lies between channels, and a user has one: with the lesser share, typical scenes have one
# false-accept rate whatever their damage. A system that misses few can afford to allow for more.
_CAUTIOUS, _LENIENT, _FEW_MISSES = (1, 0.85), (0.55, 0.7), 0.2
# Ordinary recordings differ by so much damage, and score no higher for it.
_HARMLESS = 0.15
_ANCHOR_RATE = 0.01
_N_HANDICAPS = 4
_PENALTY = 1e-4
_FREEDOM = 3  # Of Student's t: a few channels lift scores more than anything heard can tell.
_LEAST_SEPARATION = 0.5

# What is learnt, by name.
Conditions = dict[str, Array]


class Trials(NamedTuple):
    """Some tests against some speakers, with a row of `hear` for each of both."""

    scores: Array
    is_target: NDArray[np.bool_]
    tests: Array
    speakers: Array
    share_a_channel: bool


def alone(conditions: Conditions, scores: Array, tests: Array, speakers: Array) -> Array:
    """Adjust scores by what was heard. The rows of `hear` broadcast against the scores."""
    return _weigh(conditions, _standardize(conditions, scores, tests, speakers), 0, tests, speakers)


def in_company(
    conditions: Conditions,
    score: Callable[[tuple[Rows, Rows] | None], Array],
    tests: Array,
    speakers: Array,
    cells: tuple[Rows, Rows] | None,
) -> Array:
    """Adjust ``score(cells)`` by what was heard, and by each clip's scores against the others."""
    rows, columns = cells or np.ogrid[: len(tests), : len(speakers)]
    if len(speakers) < 3:  # One other speaker shows nothing.
        return alone(conditions, score(cells), tests[rows], speakers[columns])
    others = evenly(np.arange(len(speakers)), _MOST_OTHERS)
    if cells is None:
        scores = score(None)
        used, against_others = rows[:, 0], scores[:, others]
    else:  # In one call, since a system may do work for each utterance.
        used = np.unique(rows)
        more = used.repeat(len(others)), np.tile(others, len(used))
        both = np.append(rows, more[0]), np.append(columns, more[1])
        scores, rest = np.split(score(both), [len(rows)])
        against_others = rest.reshape(len(used), -1)
    z = _standardize(conditions, against_others, tests[used, None], speakers[others])
    shifts = np.column_stack([_shifts_without_each(z), _shift_among(z)])
    place = np.full(len(speakers), -1)
    place[others] = np.arange(len(others))
    sides, n_others = (tests[rows], speakers[columns]), len(others) - (place[columns] >= 0)
    shift = shifts[np.searchsorted(used, rows), place[columns]]
    return _weigh(conditions, _standardize(conditions, scores, *sides) - shift, n_others, *sides)


def _describe(conditions: Conditions, tests: Array, speakers: Array) -> tuple[Array, Array]:
    """How the sides differ from long, matched clips, and the damage that both have.

    All are bounded, so that nothing runs off on audio unlike any in training.
    """
    first, second = (
        np.tanh(np.maximum(conditions["usual"] - side[..., 1:], 0) / conditions["spread"])
        for side in (tests, speakers)
    )
    band_mismatch = np.abs(first - second)[..., :1]
    handicaps = np.concatenate([_shortness(conditions, tests, speakers), band_mismatch], axis=-1)
    return handicaps, np.maximum(np.minimum(first, second) - _HARMLESS, 0)


def _shortness(conditions: Conditions, tests: Array, speakers: Array) -> Array:
    sides = zip((tests, speakers), conditions["longest"], strict=True)
    columns = 1, *((1 + np.minimum(side[..., 0], longest)) ** -0.5 for side, longest in sides)
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def _unpack(weights: Array) -> list[Array]:
    """The handicaps' weights in the centre and the log spread, the widening, and the lifts."""
    return np.split(weights, [_N_HANDICAPS, 2 * _N_HANDICAPS, 2 * _N_HANDICAPS + 1])


def _moments(weights: Array, handicaps: Array, damage: Array) -> tuple[Array, Array, Array]:
    """The impostors' centre and spread, and the factor of the spread that the damage gives."""
    centre, log_spread, widening, lifts = _unpack(weights)
    lift = damage @ lifts
    widened = 1 + widening * lift
    return handicaps @ centre + lift, np.exp(handicaps @ log_spread) * widened, widened


def _fit_moments(scores: Array, handicaps: Array, damage: Array) -> Array:
    def cost(weights: Array) -> tuple[float, Array]:
        centre, spread, widened = _moments(weights, handicaps, damage)
        *_, widening, lifts = _unpack(weights)
        z = (scores - centre) / spread
        pull = (_FREEDOM + 1) * z / (_FREEDOM + z**2)
        by_centre, by_spread = -pull / spread, 1 - pull * z
        by_widening = by_spread @ (damage @ lifts / widened)
        by_lifts = (by_centre + by_spread * widening / widened) @ damage
        slopes = np.hstack([by_centre @ handicaps, by_spread @ handicaps, by_widening, by_lifts])
        value = np.mean(np.log(spread) + (_FREEDOM + 1) / 2 * np.log1p(z**2 / _FREEDOM))
        return value + _PENALTY * weights @ weights, slopes / len(z) + 2 * _PENALTY * weights

    # Damage may only make the verifier more cautious.
    bounds = [(-9, 9)] * 2 * _N_HANDICAPS + [(0, 9)] * (1 + damage.shape[1])
    return minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x


def _standardize(conditions: Conditions, scores: Array, tests: Array, speakers: Array) -> Array:
    """Turn scores into impostors' standard scores. The rows of `hear` broadcast against them."""
    centre, spread, _ = _moments(conditions["moments"], *_describe(conditions, tests, speakers))
    offset, scale = conditions["units"]
    return ((scores - offset) / scale - centre) / spread


def _shift_among(others: Array) -> Array:
    """How much higher than expected each row of standard scores against other speakers lies.

    The best is left out, since it may be the clip's own speaker under another name. So are the
    lowest, who are of another sex or channel and tell little about a likely impostor.
    """
    n = others.shape[-1]
    if n < 2:
        return np.zeros(others.shape[:-1])
    excess = np.sort(others) - ndtri((np.arange(n) + 0.625) / (n + 0.25))
    return _trust(n) * excess[..., int(0.4 * n) : -1].mean(axis=-1)


def _trust(n_others: NDArray | int) -> Array:
    return np.where(n_others < 2, 0, n_others / (n_others + _OTHERS_PRIOR))


def _weigh(
    conditions: Conditions, z: Array, n_others: NDArray | int, tests: Array, speakers: Array
) -> Array:
    """Scale shifted standard scores by how well the voices can be told apart.

    They pivot where 1% of impostors pass, so that this point is the same in every condition.
    """
    pivot, change = conditions["pivot"]
    separation = _shortness(conditions, tests, speakers) @ conditions["targets"]
    return np.maximum(separation, _LEAST_SEPARATION) * (z - pivot - change * _trust(n_others))


def fit_conditions(trials: list[Trials]) -> tuple[Conditions, NDArray[np.bool_], Array]:
    """Learn from rehearsed trials. Also return those that share a channel: truths and scores."""
    scores, is_target, tests, speakers = _cells(trials)
    impostors = scores[~is_target]
    offset, scale = impostors.mean(), impostors.std() or 1
    conditions = {
        "usual": np.quantile(speakers[:, 1:], 0.6, axis=0),
        "spread": 2 * speakers[:, 1:].std(axis=0) + 1,
        "longest": np.array([tests[:, 0].max(), speakers[:, 0].max()]),
        "units": np.array([offset, scale]),
    }
    described = _describe(conditions, tests[~is_target], speakers[~is_target])
    conditions["moments"] = _fit_moments((impostors - offset) / scale, *described)

    trials = [t for t in trials if t.share_a_channel]
    _, is_target, scores = cautious = _fit_pivot(conditions, trials, *_CAUTIOUS)
    can_afford = np.sum(scores[is_target] < 0) <= _FEW_MISSES * is_target.sum()
    return cautious if can_afford else _fit_pivot(conditions, trials, *_LENIENT)


def _fit_pivot(
    conditions: Conditions, trials: list[Trials], widening: float, share: float
) -> tuple[Conditions, NDArray[np.bool_], Array]:
    """Add where true claims score, and where 1% of impostors pass, in a share of the scenes."""
    conditions = conditions | {"moments": conditions["moments"].copy()}
    _unpack(conditions["moments"])[2] *= widening
    trials = _typical(conditions, trials, share)
    scores, is_target, tests, speakers = _cells(trials)
    z = _standardize(conditions, scores, tests, speakers)
    sides = _shortness(conditions, tests[is_target], speakers[is_target])
    conditions["targets"] = np.linalg.lstsq(sides, z[is_target], rcond=1e-3)[0]
    shifts, n_others = map(
        np.concatenate, zip(*(_rehearsed_shifts(conditions, t) for t in trials), strict=True)
    )
    first, second = (np.quantile(v[~is_target], 1 - _ANCHOR_RATE) for v in (z, z - shifts))
    conditions["pivot"] = np.array([first, (second - first) / (_trust(n_others).mean() or 1)])
    weighed = [
        _weigh(conditions, z, 0, tests, speakers),
        _weigh(conditions, z - shifts, n_others, tests, speakers),
    ]
    return conditions, np.tile(is_target, 2), np.concatenate(weighed)


def _typical(conditions: Conditions, trials: list[Trials], share: float) -> list[Trials]:
    """Leave out the channels that lift impostors the most beyond what could be heard.

    They pile up several kinds of damage, and a threshold for them would reject most true claims.
    """

    def excess(t: Trials) -> float:
        z = _standardize(conditions, t.scores, t.tests[:, None], t.speakers)
        return z[~t.is_target].mean()

    return sorted(trials, key=excess)[: math.ceil(share * len(trials))]


def _cells(trials: list[Trials]) -> tuple[Array, NDArray[np.bool_], Array, Array]:
    return (
        np.concatenate([t.scores.ravel() for t in trials]),
        np.concatenate([t.is_target.ravel() for t in trials]),
        np.concatenate([t.tests.repeat(len(t.speakers), axis=0) for t in trials]),
        np.concatenate([np.tile(t.speakers, (len(t.tests), 1)) for t in trials]),
    )


def _rehearsed_shifts(conditions: Conditions, trials: Trials) -> tuple[Array, Array]:
    """Each cell's shift and number of others, were all enrolled but an impostor's own speaker."""
    z = _standardize(conditions, trials.scores, trials.tests[:, None], trials.speakers)
    shifts, counts = np.empty(z.shape), np.empty(z.shape)
    for row, is_own in enumerate(trials.is_target):
        shifts[row, is_own], counts[row] = _shift_among(z[row, ~is_own]), np.sum(~is_own) - ~is_own
        shifts[row, ~is_own] = _shifts_without_each(z[row, ~is_own])
    return shifts.ravel(), counts.ravel()


def _shifts_without_each(z: Array) -> Array:
    """For each of the scores in a row, `_shift_among` the rest."""
    n = z.shape[-1]
    return _shift_among(z[..., np.nonzero(~np.eye(n, dtype=bool))[1].reshape(n, max(n - 1, 0))])
