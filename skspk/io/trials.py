"""Lists of trials, and how scores meet their key."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.messages import quote
from skspk._base.names import normal_forms

SIDE_B = re.compile(r"(?<=\S):b$")


@dataclass(init=False, eq=False)
class Trials:
    """Pairs to compare, with their truth and their scores where known.

    Parameters
    ----------
    enroll : array-like of shape (n_trials,)
        The enrolled speakers, or enrolment utterances. Stored as strings.
    test : array-like of shape (n_trials,)
        The test utterances. Stored as strings.
    target : array-like of bool of shape (n_trials,), default=None
        Whether both sides are the same speaker.
    score : array-like of float of shape (n_trials,), default=None
        Higher means more alike.
    side : array-like of {"a", "b"} of shape (n_trials,), default=None
        The side of the call that is tested, in either case. The test of side b is stored as
        ``"segment:b"``.

    Examples
    --------
    >>> from skspk.io import Trials
    >>> trials = Trials(["ann", "bob"], ["1.wav", "1.wav"], target=[1, 0])
    >>> len(trials), trials.target
    (2, array([ True, False]))
    """

    enroll: NDArray[np.str_]
    test: NDArray[np.str_]
    target: NDArray[np.bool_] | None
    score: NDArray[np.float64] | None
    side: NDArray[np.str_] | None

    def __init__(
        self,
        enroll: ArrayLike,
        test: ArrayLike,
        target: ArrayLike | None = None,
        score: ArrayLike | None = None,
        side: ArrayLike | None = None,
    ) -> None:
        if target is not None and not np.isin(target, [0, 1]).all():
            raise ValueError("target has values other than True and False. Convert them.")
        self.enroll = np.asarray(enroll, dtype=str)
        self.test = np.asarray(test, dtype=str)
        self.target = None if target is None else np.asarray(target, dtype=bool)
        self.score = None if score is None else np.asarray(score, dtype=np.float64)
        self.side = None if side is None else np.asarray(side, dtype=str)
        shapes = {name: array.shape for name, array in vars(self).items() if array is not None}
        if set(shapes.values()) != {(self.enroll.size,)}:
            raise ValueError(f"Trials need 1-D arrays of one length, not the shapes {shapes}.")
        if self.side is not None:
            if not np.isin(self.side, list("abAB")).all():
                raise ValueError("side has values other than 'a' and 'b'. Convert them.")
            unmarked = np.isin(self.side, list("bB")) & ~np.strings.endswith(self.test, ":b")
            self.test = np.strings.add(self.test, np.where(unmarked, ":b", ""))

    def __len__(self) -> int:
        return len(self.enroll)


def join_scores(key: Trials, scores: Trials) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Match scores to a key by identifier, whatever the order of their rows.

    A trial of the key with no score or a NaN score is an error, and so is any
    repeated trial. Scores outside the key are left out, so that a key can
    pick one condition from a larger experiment.

    Parameters
    ----------
    key : Trials
        Trials with ``target``, as from :func:`read_trials`.
    scores : Trials
        Trials with ``score``, as from :func:`read_scores`.

    Returns
    -------
    y_true : ndarray of bool of shape (n_trials,)
        The key's ``target``.
    y_score : ndarray of shape (n_trials,)
        The scores, in the key's order.

    Examples
    --------
    >>> from skspk.io import Trials, join_scores
    >>> key = Trials(["ann", "bob"], ["1.wav", "1.wav"], target=[True, False])
    >>> scores = Trials(["bob", "ann"], ["1.wav", "1.wav"], score=[-0.5, 2.0])
    >>> join_scores(key, scores)
    (array([ True, False]), array([ 2. , -0.5]))
    """
    if key.target is None:
        raise ValueError("The key has no labels. Pass trials marked as target or nontarget.")
    if scores.score is None:
        raise ValueError("The scored trials have no scores. Read them with read_scores.")
    row_of = _index(scores, "scores")
    rows = np.array([row_of.get(pair, -1) for pair in _index(key, "key")], dtype=np.intp)
    if len(missing := np.flatnonzero(rows < 0)):
        raise ValueError(
            f"{_describe(key, missing[0])} has no score; {len(missing):,} of the key's "
            f"{len(key):,} trials have none. Score them, with the identifiers of the key."
        )
    y_score = scores.score[rows]
    refuse_nan(key, y_score)
    return key.target.copy(), y_score


def refuse_nan(trials: Trials, scores: NDArray[np.float64]) -> None:
    if len(rows := np.flatnonzero(np.isnan(scores))):
        raise ValueError(f"{_describe(trials, rows[0])} has a NaN score. Score it again.")


def _index(trials: Trials, source: str) -> dict[tuple[str, str], int]:
    row_of: dict[tuple[str, str], int] = {}
    enroll, test = (normal_forms(names).tolist() for names in (trials.enroll, trials.test))
    for row, pair in enumerate(zip(enroll, test, strict=True)):
        if row_of.setdefault(pair, row) != row:
            raise ValueError(f"{_describe(trials, row)} is repeated in the {source}. Keep one.")
    return row_of


def _describe(trials: Trials, row: int) -> str:
    return f"The trial of {quote(trials.enroll.item(row))} against {quote(trials.test.item(row))}"
