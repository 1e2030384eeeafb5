"""Normalising scores by the quality of both sides, and by adaptive T-norm over the enrolled.

A channel that both sides share lifts impostors' scores and widens their spread. This learns by how
much, and undoes it, so that one threshold gives one false-accept rate in any condition.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import ndtri

from skspk._base.batch import spread as evenly
from skspk._base.labels import Rows
from skspk.decisions.quality import Quality
from skspk.gmm.mixture import Array

# The shares of the fitted widening, and of the channels, that a threshold allows for. Part of the
# widening lies between channels, and a user has one: with the lesser share, typical channels have
# one false-accept rate. A system that misses few can afford to allow for more.
_CAUTIOUS, _LENIENT, _FEW_MISSES = (1, 0.85), (0.55, 0.7), 0.2
_ANCHOR_RATE = 0.01
_N_MISMATCHES = 4
_PENALTY = 1e-4
_FREEDOM = 3  # Of Student's t: a few channels lift scores more than their measures can tell.


class Trials(NamedTuple):
    """Some tests against some speakers, with a row of quality measures for each of both."""

    scores: Array
    is_target: NDArray[np.bool_]
    tests: Array
    speakers: Array
    share_a_channel: bool


@dataclass(frozen=True, eq=False)
class SideInformation:
    """Where impostors and targets score, given quality measures, whose rows broadcast."""

    usual: Array  # A good channel's measures.
    spread: Array  # How much channels differ in them.
    longest: Array  # The seconds of the longest test and enrolment in training.
    units: Array  # The mean and deviation of all impostors' scores.
    moments: Array  # The weights of `_moments`.
    targets: Array  # Those of the durations in the targets' mean.
    anchor: Array  # Where 1% of impostors pass, and how T-norm moves that.
    # More speakers than this tell no more about a clip, and would slow every decision.
    cohort_size: int = 20
    # So many other speakers count for as much as the quality measures.
    cohort_prior: float = 2
    # The lowest are of another sex or channel, and tell little about a likely impostor.
    lowest_share: float = 0.4
    # Ordinary recordings differ by so much, and score no higher for it.
    harmless: float = 0.15
    least_separation: float = 0.5

    def normalize(self, scores: Array, tests: Array, speakers: Array) -> Array:
        """Normalise by the quality measures alone."""
        return self._scale(self._standardize(scores, tests, speakers), 0, tests, speakers)

    def normalize_among(
        self,
        score: Callable[[tuple[Rows, Rows] | None], Array],
        tests: Array,
        speakers: Array,
        cells: tuple[Rows, Rows] | None,
    ) -> Array:
        """Normalise ``score(cells)`` by those, and by each test's scores against the others."""
        rows, columns = cells or np.ogrid[: len(tests), : len(speakers)]
        sides = tests[rows], speakers[columns]
        if len(speakers) < 3:  # One other speaker shows nothing.
            return self.normalize(score(cells), *sides)
        cohort = evenly(np.arange(len(speakers)), self.cohort_size)
        if cells is None:
            scores = score(None)
            used, cohort_scores = rows[:, 0], scores[:, cohort]
        else:  # In one call, since a system may do work for each utterance.
            used = np.unique(rows)
            more = used.repeat(len(cohort)), np.tile(cohort, len(used))
            both = np.append(rows, more[0]), np.append(columns, more[1])
            scores, rest = np.split(score(both), [len(rows)])
            cohort_scores = rest.reshape(len(used), -1)
        z = self._standardize(cohort_scores, tests[used, None], speakers[cohort])
        shifts = np.column_stack([self._shifts_without_each(z), self._t_norm_shift(z)])
        place = np.full(len(speakers), -1)
        place[cohort] = np.arange(len(cohort))
        shift = shifts[np.searchsorted(used, rows), place[columns]]
        n_others = len(cohort) - (place[columns] >= 0)
        return self._scale(self._standardize(scores, *sides) - shift, n_others, *sides)

    def _describe(self, tests: Array, speakers: Array) -> tuple[Array, Array]:
        """How the sides differ from long, matched clips, and the degradation that both have.

        All are bounded, so that nothing runs off on audio unlike any in training.
        """
        first, second = (
            np.tanh(np.maximum(self.usual - Quality.of(side).channel, 0) / self.spread)
            for side in (tests, speakers)
        )
        bands = np.abs(first - second)[..., :1]
        mismatches = np.concatenate([self._duration_terms(tests, speakers), bands], axis=-1)
        return mismatches, np.maximum(np.minimum(first, second) - self.harmless, 0)

    def _duration_terms(self, tests: Array, speakers: Array) -> Array:
        sides = zip((tests, speakers), self.longest, strict=True)
        seconds = (np.minimum(Quality.of(side).seconds, longest) for side, longest in sides)
        return np.stack(np.broadcast_arrays(1, *((1 + s) ** -0.5 for s in seconds)), axis=-1)

    def _standardize(self, scores: Array, tests: Array, speakers: Array) -> Array:
        """Turn scores into impostors' standard scores."""
        centre, spread, _ = _moments(self.moments, *self._describe(tests, speakers))
        offset, scale = self.units
        return ((scores - offset) / scale - centre) / spread

    def _t_norm_shift(self, others: Array) -> Array:
        """How much higher than expected each row of standard scores against other speakers lies.

        The best is left out, since it may be the clip's own speaker under another name.
        """
        n = others.shape[-1]
        if n < 2:
            return np.zeros(others.shape[:-1])
        above = np.sort(others) - ndtri((np.arange(n) + 0.625) / (n + 0.25))
        return self._cohort_weight(n) * above[..., int(self.lowest_share * n) : -1].mean(axis=-1)

    def _shifts_without_each(self, z: Array) -> Array:
        """For each of the scores in a row, the `_t_norm_shift` of the rest."""
        n = z.shape[-1]
        rest = np.nonzero(~np.eye(n, dtype=bool))[1].reshape(n, max(n - 1, 0))
        return self._t_norm_shift(z[..., rest])

    def _cohort_weight(self, n_others: NDArray | int) -> Array:
        return np.where(n_others < 2, 0, n_others / (n_others + self.cohort_prior))

    def _scale(self, z: Array, n_others: NDArray | int, tests: Array, speakers: Array) -> Array:
        """Scale standard scores by how well clips of these durations tell voices apart.

        The point where 1% of impostors pass stays put, and so is the same in every condition.
        """
        anchor, change = self.anchor
        separation = self._duration_terms(tests, speakers) @ self.targets
        z = z - anchor - change * self._cohort_weight(n_others)
        return np.maximum(separation, self.least_separation) * z


def _unpack(weights: Array) -> list[Array]:
    """The mismatches' weights in the centre and the log spread, the widening, and the lifts."""
    return np.split(weights, [_N_MISMATCHES, 2 * _N_MISMATCHES, 2 * _N_MISMATCHES + 1])


def _moments(weights: Array, mismatches: Array, degradation: Array) -> tuple[Array, Array, Array]:
    """The impostors' centre and spread, and the factor of the spread that degradation gives."""
    centre, log_spread, widening, lifts = _unpack(weights)
    lift = degradation @ lifts
    widened = 1 + widening * lift
    return mismatches @ centre + lift, np.exp(mismatches @ log_spread) * widened, widened


def _fit_moments(scores: Array, mismatches: Array, degradation: Array) -> Array:
    def cost(weights: Array) -> tuple[float, Array]:
        centre, spread, widened = _moments(weights, mismatches, degradation)
        *_, widening, lifts = _unpack(weights)
        z = (scores - centre) / spread
        pull = (_FREEDOM + 1) * z / (_FREEDOM + z**2)
        by_centre, by_spread = -pull / spread, 1 - pull * z
        by_widening = by_spread @ (degradation @ lifts / widened)
        by_lifts = (by_centre + by_spread * widening / widened) @ degradation
        slopes = np.hstack([by_centre @ mismatches, by_spread @ mismatches, by_widening, by_lifts])
        value = np.mean(np.log(spread) + (_FREEDOM + 1) / 2 * np.log1p(z**2 / _FREEDOM))
        return value + _PENALTY * weights @ weights, slopes / len(z) + 2 * _PENALTY * weights

    # A poor channel may only make the verifier more cautious.
    bounds = [(-9, 9)] * 2 * _N_MISMATCHES + [(0, 9)] * (1 + degradation.shape[1])
    return minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x


def fit_side_information(trials: list[Trials]) -> tuple[SideInformation, NDArray[np.bool_], Array]:
    """Learn from simulated trials. Also return those that share a channel: truths and scores."""
    scores, is_target, tests, speakers = _cells(trials)
    impostors, enrolled, unknown = scores[~is_target], Quality.of(speakers), np.empty(0)
    offset, scale = impostors.mean(), impostors.std() or 1
    model = SideInformation(
        np.quantile(enrolled.channel, 0.6, axis=0),
        2 * enrolled.channel.std(axis=0) + 1,
        np.array([Quality.of(tests).seconds.max(), enrolled.seconds.max()]),
        np.array([offset, scale]),
        unknown,
        unknown,
        unknown,
    )
    described = model._describe(tests[~is_target], speakers[~is_target])
    model = replace(model, moments=_fit_moments((impostors - offset) / scale, *described))

    trials = [t for t in trials if t.share_a_channel]
    _, is_target, scores = cautious = _fit_anchor(model, trials, *_CAUTIOUS)
    can_afford = np.sum(scores[is_target] < 0) <= _FEW_MISSES * is_target.sum()
    return cautious if can_afford else _fit_anchor(model, trials, *_LENIENT)


def _fit_anchor(
    model: SideInformation, trials: list[Trials], widening: float, share: float
) -> tuple[SideInformation, NDArray[np.bool_], Array]:
    """Add where true claims score, and where 1% of impostors pass, in a share of the channels."""
    model = replace(model, moments=model.moments.copy())
    _unpack(model.moments)[2] *= widening
    trials = _typical(model, trials, share)
    scores, is_target, tests, speakers = _cells(trials)
    z = model._standardize(scores, tests, speakers)
    durations = model._duration_terms(tests[is_target], speakers[is_target])
    shifts, n_others = map(np.concatenate, zip(*(_shifts(model, t) for t in trials), strict=True))
    first, second = (np.quantile(v[~is_target], 1 - _ANCHOR_RATE) for v in (z, z - shifts))
    model = replace(
        model,
        targets=np.linalg.lstsq(durations, z[is_target], rcond=1e-3)[0],
        anchor=np.array([first, (second - first) / (model._cohort_weight(n_others).mean() or 1)]),
    )
    plain = model._scale(z, 0, tests, speakers)
    t_normed = model._scale(z - shifts, n_others, tests, speakers)
    return model, np.tile(is_target, 2), np.append(plain, t_normed)


def _typical(model: SideInformation, trials: list[Trials], share: float) -> list[Trials]:
    """Leave out the channels that lift impostors the most beyond what their measures tell.

    They pile up several degradations, and a threshold for them would reject most true claims.
    """

    def lift(t: Trials) -> float:
        return model._standardize(t.scores, t.tests[:, None], t.speakers)[~t.is_target].mean()

    return sorted(trials, key=lift)[: math.ceil(share * len(trials))]


def _cells(trials: list[Trials]) -> tuple[Array, NDArray[np.bool_], Array, Array]:
    return (
        np.concatenate([t.scores.ravel() for t in trials]),
        np.concatenate([t.is_target.ravel() for t in trials]),
        np.concatenate([t.tests.repeat(len(t.speakers), axis=0) for t in trials]),
        np.concatenate([np.tile(t.speakers, (len(t.tests), 1)) for t in trials]),
    )


def _shifts(model: SideInformation, trials: Trials) -> tuple[Array, Array]:
    """Each cell's shift and number of others, were all enrolled but an impostor's own speaker."""
    z = model._standardize(trials.scores, trials.tests[:, None], trials.speakers)
    shifts, counts = np.empty(z.shape), np.empty(z.shape)
    for row, is_own in enumerate(trials.is_target):
        shifts[row, is_own] = model._t_norm_shift(z[row, ~is_own])
        shifts[row, ~is_own] = model._shifts_without_each(z[row, ~is_own])
        counts[row] = np.sum(~is_own) - ~is_own
    return shifts.ravel(), counts.ravel()
