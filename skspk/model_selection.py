"""Cross-validation that never tests a speaker on a session they were enrolled from."""

import warnings
from collections.abc import Collection, Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import check_consistent_length, check_scalar, column_or_1d

from skspk._base.columns import Columns, join_tables
from skspk._base.labels import Rows, group_speakers, is_background, rows_by_label
from skspk._base.names import normal_forms
from skspk._base.sessions import TOO_KIND, knows_sessions
from skspk.scoring.corpora import (
    as_columns,
    describe_utterances,
    fit_on,
    has_role,
    warn_if_too_kind,
)
from skspk.scoring.splitting import HoldOutSplit
from skspk.scoring.tables import tabulate

__all__ = ["HoldOutSplit", "SessionKFold", "cross_val_trials"]


class SessionKFold(BaseCrossValidator):
    """Deal out each speaker's sessions among the folds.

    No session is on both sides of a split, and every utterance outside the background is tested
    once. A speaker with two or more sessions is enrolled in every fold. A speaker with one is
    never enrolled, and is tested as a stranger. The background (label ``-1``) is always in
    training. The folds have similar sizes, and do not depend on the order of the rows.

    It warns if every utterance is a session of its own, as in a corpus that names no sessions.

    Parameters
    ----------
    n_splits : int, default=2
        The number of folds, at least 2.

    Examples
    --------
    >>> from skspk.model_selection import SessionKFold
    >>> speakers = ["ann", "ann", "bob", "bob", "stranger", "-1"]
    >>> sessions = ["mon", "tue", "mon", "tue", "mon", "mon"]
    >>> for train, test in SessionKFold(2).split(speakers, speakers, groups=sessions):
    ...     print(train, test)
    [1 3 5] [0 2 4]
    [0 2 5] [1 3]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 2) -> None:
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds; the arguments are ignored."""
        return check_scalar(self.n_splits, "n_splits", Integral, min_val=2)

    def split(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[Rows, Rows]]:
        """Generate the training and test rows of each fold.

        Parameters
        ----------
        X : sequence of length n_utterances
            Only its length is used.
        y : array-like of shape (n_utterances,)
            Speaker labels, with ``-1`` for the background.
        groups : array-like of shape (n_utterances,)
            Session names. Two speakers may use the same name for different sessions.

        Yields
        ------
        train, test : ndarray of int
            Row numbers, in increasing order.
        """
        if y is None or groups is None:
            raise ValueError(
                "SessionKFold needs each utterance's speaker as y and its session as groups, "
                "as in search.fit(corpus.data, corpus.target, groups=corpus.session)."
            )
        check_consistent_length(X, y, groups)
        n_splits, labels = self.get_n_splits(), normal_forms(column_or_1d(y))
        groups = normal_forms(column_or_1d(groups))
        speakers = _sessions_by_speaker(labels, groups)
        enrolled = [sessions for sessions in speakers if len(sessions) > 1]
        strangers = [sessions for sessions in speakers if len(sessions) == 1]
        if (n_sessions := sum(map(len, enrolled))) < n_splits:
            raise ValueError(
                f"A fold would have no target trials: n_splits={n_splits}, but the speakers with "
                f"two or more sessions have {n_sessions} sessions in all. "
                + (
                    "Lower n_splits."
                    if enrolled
                    else "Each has one session (or file), and needs a second session."
                )
            )
        if not knows_sessions(labels, groups):
            warnings.warn(TOO_KIND, stacklevel=2)

        # Strangers come last, so that they cannot take a fold's only place for a target.
        folds = _deal(enrolled + strangers, n_splits, len(labels))
        trainable = np.ones(len(labels), dtype=bool)
        for (rows,) in strangers:
            trainable[rows] = False
        for fold in range(n_splits):
            yield np.flatnonzero(trainable & (folds != fold)), np.flatnonzero(folds == fold)


def _sessions_by_speaker(labels: NDArray, sessions: NDArray) -> list[list[Rows]]:
    """List the rows of each session of each speaker outside the background."""
    rows = np.flatnonzero(~is_background(labels))
    for row, session in zip(rows, sessions[rows].tolist(), strict=True):
        if session is None or session != session:  # NaN differs from itself
            raise ValueError(f"Utterance {row} has no session: groups is {session} there.")
    speakers = group_speakers(labels)[1]
    return [[own[part] for part in rows_by_label(sessions[own])[1]] for own in speakers]


def _deal(speakers: list[list[Rows]], n_splits: int, n_rows: int) -> NDArray:
    """Give each row the fold that tests it, or -1 for none."""
    folds, sizes = np.full(n_rows, -1), np.zeros(n_splits, dtype=int)
    for sessions in speakers:
        largest_first = sorted(sessions, key=len, reverse=True)
        # Each round gives a fold at most one session, so no fold takes all of a speaker's.
        for start in range(0, len(sessions), n_splits):
            emptiest_first = sizes.argsort(kind="stable")
            hand = largest_first[start : start + n_splits]
            for rows, fold in zip(hand, emptiest_first, strict=False):
                folds[rows] = fold
                sizes[fold] += len(rows)
    return folds


def cross_val_trials(
    system: Any,
    corpus: Any,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    columns: Collection[str] | None = None,
) -> Columns:
    """Fit a system on each fold of a corpus, and describe the trials of the rows left out.

    Parameters
    ----------
    system : classifier, Pipeline or search
        It is cloned for each fold. Steps that take ``speakers`` and ``sessions`` get the corpus's.
    corpus : :class:`~skspk.datasets.Corpus`
    cv : int, splitter, or iterable of (train, test) rows, optional
        An integer is that many folds of :class:`SessionKFold`, whatever the roles. By default a
        corpus with test rows is split once, by role, and any other in two folds. The background
        is never tested.
    groups : array-like of shape (n_utterances,), optional
        For the splitter; by default ``corpus.session``.
    columns : list of str, optional
        As in :func:`skspk.trial_table`.

    Returns
    -------
    trials : Bunch of arrays of shape (n_trials,)
        The columns of :func:`skspk.trial_table`, and ``fold``.

    Examples
    --------
    >>> import skspk
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk.model_selection import cross_val_trials
    >>> corpus = skspk.datasets.make_voices(4, n_background=2)
    >>> gmm = make_pipeline(skspk.CepstralFeatures(), skspk.MAPAdaptedGMM(skspk.UBM(8)))
    >>> trials = cross_val_trials(gmm, corpus, cv=3)
    >>> len(trials.score), int(trials.is_target.sum()), set(trials.fold.tolist())
    (96, 24, {0, 1, 2})
    """
    corpus = as_columns(corpus)
    if cv is None and (is_test := has_role(corpus, "test")).any():
        folds = [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
        warn_if_too_kind(corpus, *folds[0])
    else:
        folds = _split(corpus, cv, corpus.get("session") if groups is None else groups)
    if any(is_background(corpus.target[train]).all() for train, _ in folds):
        raise ValueError("The corpus has test rows but nobody to enrol. Give some the role enroll.")
    metadata, tables = describe_utterances(system, corpus, columns), []
    for fold, (train, test) in enumerate(folds):
        table = tabulate(fit_on(system, corpus, train), corpus, metadata, train, test)
        tables.append(table | {"fold": np.full(len(table.score), fold, np.int32)})
    return Columns(**join_tables(tables))


def _split(corpus: Columns, cv: Any, groups: Any) -> list[tuple[Rows, Rows]]:
    """List the folds that test anyone, in sorted row numbers."""
    cv = 2 if cv is None else cv
    splitter = SessionKFold(int(cv)) if isinstance(cv, int | np.integer) else check_cv(cv)
    rows, background = np.arange(len(corpus.target)), np.flatnonzero(is_background(corpus.target))
    folds = [
        (np.unique(rows[train]), np.setdiff1d(rows[test], background))
        for train, test in splitter.split(corpus.data, corpus.target, groups)
    ]
    if not any(len(test) for _, test in folds):
        raise ValueError("cv tests no utterance outside the background.")
    return [(train, test) for train, test in folds if len(test)]
