"""Enrolling people, and trying clips against them alone and in company."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import skspk
from benchmarks.decisions.material import Audio, Group
from skspk import Verifier

FALSE_ACCEPT_RATE = 0.01


class Count(NamedTuple):
    events: int
    trials: int

    @classmethod
    def of(cls, happened: Iterable[bool]) -> "Count":
        happened = list(happened)
        return cls(int(np.sum(happened)), len(happened))

    @property
    def percent(self) -> float:
        return 100 * self.events / self.trials


class Trials(NamedTuple):
    """Claims by their true speakers and by strangers. A refusal scores minus infinity.

    A stranger is anyone not enrolled in that verifier. Claims by one enrolled speaker to be another
    are left out: the verifier knows their voice, so they would flatter it.
    """

    is_target: NDArray
    scores: NDArray
    accepted: NDArray

    @classmethod
    def pool(cls, parts: Iterable["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of(cls, scores: NDArray, threshold: float, speakers: NDArray, group: NDArray) -> "Trials":
        is_target = speakers[:, None] == group
        counted = is_target | ~is_target.any(axis=1, keepdims=True)
        return cls(is_target[counted], scores[counted], scores[counted] >= threshold)

    @property
    def false_accepts(self) -> Count:
        return Count.of(self.accepted[~self.is_target])

    @property
    def misses(self) -> Count:
        return Count.of(~self.accepted[self.is_target])

    @property
    def refusals(self) -> Count:
        return Count.of(np.isneginf(self.scores))


def with_enrolled(empty: Verifier, enrolments: dict[str, list[Audio]]) -> Verifier:
    """A copy that holds everyone whose speech it does not refuse."""
    verifier = copy.copy(empty)
    for name, clips in enrolments.items():
        with suppress(ValueError):
            skspk.enroll(verifier, clips, name)
    return verifier


def with_only(verifier: Verifier, group: Sequence[str]) -> Verifier:
    """A copy that holds nobody outside ``group``."""
    others = [name for name in verifier.classes_ if name not in group]
    return skspk.unenroll(copy.copy(verifier), others) if others else verifier


def refused(verifier: Verifier, clips: list[Audio]) -> NDArray:
    return np.array([bool(problem) for problem in verifier.decide(clips)["problem"]])


def in_groups(names: Sequence[str], size: int) -> NDArray:
    """The nearest whole number of groups, one in each row. The first names fill up the last."""
    return np.resize(names, (max(1, round(len(names) / size)), min(size, len(names))))


class Tests:
    """Clips that are scored once against everyone, since no score depends on who else is there."""

    def __init__(self, verifier: Verifier, clips: list[Audio], speakers: NDArray) -> None:
        self.verifier, self.clips, self.speakers = verifier, clips, speakers
        self.usable = np.arange(len(clips))
        try:
            found = verifier.score_matrix(clips)
        except ValueError:
            self.usable = np.flatnonzero(~refused(verifier, clips))
            found = verifier.score_matrix([clips[row] for row in self.usable])
        assert np.isfinite(found).all(), "A usable clip has no score."
        # The last column is that of a speaker who was refused.
        self.matrix = np.full((len(clips), found.shape[1] + 1), -np.inf)
        self.matrix[self.usable, :-1] = found

    def scores(self, group: NDArray) -> NDArray:
        columns = {name: column for column, name in enumerate(self.verifier.classes_)}
        return self.matrix[:, [columns.get(name, -1) for name in group]]

    def against(self, group: NDArray) -> Trials:
        return Trials.of(self.scores(group), self.verifier.threshold_, self.speakers, group)

    def compared(self, firsts: dict[str, Audio]) -> Trials:
        """Each clip beside one clip of each speaker, as `Verifier.compare` scores them."""
        names, others = np.array(list(firsts)), list(firsts.values())
        scores = np.full((len(self.clips), len(names)), -np.inf)
        usable = np.flatnonzero(~refused(self.verifier, others))
        probes = self.verifier.make_probes([others[i] for i in usable])
        tests = self.verifier.make_probes([self.clips[row] for row in self.usable])
        rows, columns = np.indices((len(self.usable), len(usable))).reshape(2, -1)
        one_way = self.verifier.score_probes(probes, tests, rows, columns)
        other_way = self.verifier.score_probes(tests, probes, columns, rows)
        scores[self.usable[rows], usable[columns]] = (one_way + other_way) / 2
        row, column = self.usable[-1], usable[0]
        direct = self.verifier.compare([self.clips[row]], [others[column]])
        np.testing.assert_allclose(scores[row, column], direct, 1e-3, 1e-2)
        is_target = self.speakers[:, None] == names
        return Trials(is_target.ravel(), scores.ravel(), scores.ravel() >= self.verifier.threshold_)

    def check_shortcuts(self, empty: Verifier, enrolments: dict[str, list[Audio]]) -> None:
        """The matrix must hold what a user gets from `decide`, with one speaker enrolled."""
        if not len(self.verifier.classes_):
            return
        name = self.verifier.classes_[0]
        rows = self.usable[:: max(1, len(self.usable) // 4)]
        direct = with_enrolled(empty, {name: enrolments[name]})
        decided = direct.decide([self.clips[row] for row in rows], name)
        scores = np.asarray(decided["score"])
        np.testing.assert_allclose(self.scores(np.array([name]))[rows, 0], scores, 1e-3, 1e-2)
        np.testing.assert_array_equal(decided["accepted"], scores >= direct.threshold_)


class Results(NamedTuple):
    alone: Trials
    among_ten: Trials
    compared: Trials | None


def run_trials(empty: Verifier, groups: Iterable[Group], compare: bool = False) -> Results:
    """Try each group's clips with one of its speakers enrolled, with ten, and perhaps in pairs."""
    alone, among_ten, compared = [], [], []
    for enrolments, clips, speakers in groups:
        tests = Tests(with_enrolled(empty, enrolments), clips, speakers)
        tests.check_shortcuts(empty, enrolments)
        alone += map(tests.against, in_groups(list(enrolments), 1))
        among_ten += map(tests.against, in_groups(list(enrolments), 10))
        if compare:
            compared.append(tests.compared({name: own[0] for name, own in enrolments.items()}))
    return Results(
        Trials.pool(alone), Trials.pool(among_ten), Trials.pool(compared) if compare else None
    )
