"""What is held out of training, so that nothing is learnt from the speech that judges it."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from skspk._base.batch import spread
from skspk._base.labels import Rows, group_speakers, is_background, rows_by_label
from skspk._base.rows import take_rows

#: With fewer enrolled speakers than this, they are too few to stand for all impostors.
ENOUGH_IMPOSTORS = 10
FEWEST_BACKGROUND = 5
# With this many speakers who have a second session, no single session is divided.
_ENOUGH_SPEAKERS = 5
_MOST_SPEAKERS = 200
_RUNS = 12
_MOST_ROWS = 100
_MOST_ROWS_OF_A_SESSION = 12


class _OneSplit(BaseCrossValidator):
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **_: Any) -> int:
        """Return 1; the arguments are ignored."""
        return 1


class HoldOutSplit(_OneSplit):
    """Hold out the trials that calibration and learned fusion are fitted on, as one split.

    Targets come from each speaker's smallest session. Strangers are the last fifth of the
    background if under ten speakers are enrolled, or with no background a third of the speakers.

    Parameters
    ----------
    within_sessions : bool, default=False
        If under five speakers have a second session, also hold out the last third of the others'
        utterances. They are fair targets only once they have passed through another channel.
    leave_sessions : bool, default=False
        Leave both sessions to every other speaker who has just two, for a step that learns from
        the differences between sessions or holds some out itself.

    Examples
    --------
    >>> from skspk.model_selection import HoldOutSplit
    >>> y = ["ann", "ann", "ann", "bob", "bob"]
    >>> next(HoldOutSplit().split(y, y, groups=["mon", "mon", "tue", "mon", "mon"]))
    (array([0, 1, 3, 4]), array([2]))
    """

    __metadata_request__split: ClassVar = {"groups": True, "speakers": True}

    def __init__(self, *, within_sessions: bool = False, leave_sessions: bool = False) -> None:
        self.within_sessions = within_sessions
        self.leave_sessions = leave_sessions

    def split(
        self, X: Any, y: ArrayLike, groups: Any = None, speakers: Any = None
    ) -> Iterator[tuple[Rows, Rows]]:
        """Generate the training and test rows.

        ``groups`` are the sessions, by default one a speaker. ``speakers`` names the background.
        """
        y = np.asarray(y)
        enrolled = [group_rows(rows, groups) for rows in group_speakers(y)[1]]
        background, held = np.flatnonzero(is_background(y)), []
        if len(background) < FEWEST_BACKGROUND:
            # The enrolled speakers then train the UBM too, and make far easier impostors than real
            # strangers do. So a third are left out: first those with no session to spare.
            order = sorted(range(len(enrolled)), key=lambda i: (len(enrolled[i]) > 1, i % 3 != 1))
            n_strangers = max(0, min(round(len(order) / 3), len(order) - 2, ENOUGH_IMPOSTORS))
            for i in sorted(order[:n_strangers], reverse=True):
                held += enrolled.pop(i)
        elif len(enrolled) < ENOUGH_IMPOSTORS:
            held.append(last_fifth(background, speakers))

        several = [own for own in enrolled if len(own) > 2]
        several += [own for own in enrolled if len(own) == 2][:: 1 + self.leave_sessions]
        held += [min(several[i], key=len) for i in spread(np.arange(len(several)), _MOST_SPEAKERS)]
        if self.within_sessions and len(several) < _ENOUGH_SPEAKERS:
            single = [own[0] for own in enrolled if len(own) == 1 and len(own[0]) > 1]
            for i in spread(np.arange(len(single)), _MOST_SPEAKERS):
                held.append(single[i][-np.clip(len(single[i]) // 3, 1, _MOST_ROWS_OF_A_SESSION) :])
        is_held = np.isin(np.arange(len(y)), np.concatenate([[], *held]))
        yield np.flatnonzero(~is_held), np.flatnonzero(is_held)


class PeopleSplit(_OneSplit):
    """Hold out a third of the people, enrolled or not, as one split.

    Unnamed recordings are held out in runs, since neighbours in a corpus tend to be one person.
    """

    __metadata_request__split: ClassVar = {"groups": False, "speakers": True}

    def split(
        self, X: Any, y: ArrayLike, groups: Any = None, speakers: Any = None
    ) -> Iterator[tuple[Rows, Rows]]:
        """Generate the training and test rows. ``speakers`` names the background."""
        names = np.asarray(y if speakers is None else speakers)
        people = rows_of_people(names, np.arange(len(names)))
        is_named = ~is_background(names[[rows[0] for rows in people]])
        runs = np.array_split(np.flatnonzero(~is_named), _RUNS)[1::3]
        held = np.concatenate([np.flatnonzero(is_named)[1::3], *runs])
        is_held = np.isin(np.arange(len(names)), np.concatenate([[], *(people[i] for i in held)]))
        yield np.flatnonzero(~is_held), np.flatnonzero(is_held)


def rows_of_people(names: NDArray, rows: Rows) -> list[Rows]:
    """Divide rows by person, in the corpus's order. An unnamed recording counts as one."""
    named = [rows[own] for own in group_speakers(names[rows])[1]]
    return sorted([*named, *rows[is_background(names[rows]), None]], key=lambda own: own[0])


def group_rows(rows: Rows, names: Any) -> list[Rows]:
    """Divide rows by their names, if they have any."""
    if names is None:
        return [rows]
    return [rows[own] for own in rows_by_label(np.asarray(names)[rows])[1]]


def last_fifth(background: Rows, speakers: Any) -> Rows:
    """Whole speakers where they are known, and otherwise as nearly so as a sorted corpus allows."""
    n_rows, groups = min(len(background) // 5, _MOST_ROWS), group_rows(background, speakers)
    if len(groups) < FEWEST_BACKGROUND:
        return background[len(background) - n_rows :]
    n_speakers = np.searchsorted(np.cumsum([len(rows) for rows in reversed(groups)]), n_rows) + 1
    return np.sort(np.concatenate(groups[-min(int(n_speakers), len(groups) // 2) :]))


def originals(origins: NDArray | None, n_rows: int) -> Rows:
    """The rows that are no copies. Rows of equal ``origins`` are a recording, then its copies."""
    return np.arange(n_rows) if origins is None else np.sort(np.unique(origins, True)[1])


def with_copies(rows: Rows, origins: NDArray | None) -> Rows:
    """Add to some recordings their copies."""
    return rows if origins is None else np.flatnonzero(np.isin(origins, origins[rows]))


class CopiesFollow(BaseCrossValidator):
    """Split the recordings as ``cv`` does. A copy trains where its recording does, and only so."""

    __metadata_request__split: ClassVar = {"groups": True, "speakers": True, "origins": True}

    def __init__(self, cv: Any) -> None:
        self.cv = cv

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **params: Any) -> int:
        """Count the splits."""
        return len(list(self.split(X, y, groups, **params)))

    def split(
        self, X: Any, y: ArrayLike, groups: Any = None, speakers: Any = None, origins: Any = None
    ) -> Iterator[tuple[Rows, Rows]]:
        """Generate the training and test rows."""
        rows = originals(origins, len(y := np.asarray(y)))
        cv = check_cv(self.cv, y[rows], classifier=True)
        known = {"groups": groups, "speakers": speakers}
        given = [name for name in known if known[name] is not None]
        wanted = get_routing_for_object(cv).consumes("split", given)
        params = {name: np.asarray(known[name])[rows] for name in wanted}
        for train, test in cv.split(take_rows(X, rows), y[rows], **params):
            yield with_copies(rows[train], origins), rows[test]
