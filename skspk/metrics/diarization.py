"""The diarisation error rate, and its scorer."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array

from skspk._base.messages import quote
from skspk.io.turns import Turn, check_turns, is_table

_PARTS = "missed", "false_alarm", "confusion"


def diarization_error_rate(
    reference: Any, hypothesis: Any, *, collar: float = 0.25, return_parts: bool = False
) -> Any:
    """Missed, false and confused speech, over all the speech of the reference.

    Speakers are matched one to one so as to agree the longest. Overlapping speech is scored, and
    counts once for each turn.

    Parameters
    ----------
    reference, hypothesis : list of (start, end, speaker), or dict of such lists
        Dicts, as from :func:`skspk.io.read_rttm`, are matched by recording and their errors pooled.
        A recording that the hypothesis lacks is all missed.
    collar : float, default=0.25
        The seconds on *either* side of each of the reference's boundaries that are not scored, as
        in NIST's ``md-eval``. pyannote.metrics counts both sides, and would call this 0.5.
    return_parts : bool, default=False

    Returns
    -------
    der : float, or dict
        With ``return_parts``: ``der`` and its parts ``missed``, ``false_alarm`` and ``confusion``,
        each a share of the ``seconds`` of speech that were scored.

    Examples
    --------
    >>> from skspk.metrics import diarization_error_rate
    >>> reference = [(0, 6, "ann"), (6, 10, "bob")]
    >>> diarization_error_rate(reference, [(0, 7, 0), (7, 9, 1)], collar=0, return_parts=True)
    {'der': 0.2, 'missed': 0.1, 'false_alarm': 0.0, 'confusion': 0.1, 'seconds': 10.0}
    """
    if not 0 <= collar < np.inf:
        raise ValueError(f"collar must be a number of seconds, from 0 up, not {quote(collar)}.")
    references, hypotheses = _by_recording(reference), _by_recording(hypothesis)
    if unknown := [name for name in hypotheses if name not in references]:
        raise ValueError(
            f"The hypothesis has the recording {quote(unknown[0])}, and the reference only "
            f"{quote(list(references))}. Give both as lists of turns, or as dicts with equal names."
        )
    totals = np.zeros(4)
    for name, turns in references.items():
        found = check_turns(hypotheses.get(name, []), "the hypothesis")
        totals += _seconds(check_turns(turns, "the reference"), found, collar)
    *errors, seconds = totals.tolist()
    if seconds == 0:
        raise ValueError("The reference has no speech to score, outside the collars.")
    parts = {name: error / seconds for name, error in zip(_PARTS, errors, strict=True)}
    der = sum(errors) / seconds
    return {"der": der, **parts, "seconds": seconds} if return_parts else der


def der_scorer(estimator: Any, X: Any, y: Iterable[Any]) -> float:
    """The negated :func:`diarization_error_rate` of all the recordings, for a search.

    Parameters
    ----------
    estimator : fitted Diarizer
    X : recordings
    y : list with the reference turns of each

    Examples
    --------
    >>> import skspk
    >>> audio = skspk.datasets.make_voices(1, n_background=0).data[:1]
    >>> skspk.metrics.der_scorer(skspk.Diarizer().fit(), audio, [[(0, 3, "ann")]]) > -0.2
    True
    """
    references, found = list(y), estimator.predict(X)
    if len(references) != len(found):
        raise ValueError(f"There are {len(found)} recordings and {len(references)} references.")
    return -diarization_error_rate(dict(enumerate(references)), dict(enumerate(found)))


def match_speakers(reference: list[Turn], hypothesis: list[Turn]) -> dict[Any, Any]:
    """The reference's speaker for each of the hypothesis's that has one."""
    edges = np.unique([time for turn in reference + hypothesis for time in turn[:2]])
    (ours, true), (theirs, found) = (_activity(turns, edges) for turns in (reference, hypothesis))
    pairs = zip(*_match(true, found, np.diff(edges)), strict=True)
    return {theirs[column]: ours[row] for row, column in pairs}


def _by_recording(turns: Any) -> Mapping[Any, Any]:
    return turns if isinstance(turns, Mapping) and not is_table(turns) else {"": turns}


def _seconds(reference: list[Turn], hypothesis: list[Turn], collar: float) -> list[float]:
    """The missed, false and confused speech, and all of it."""
    boundaries = [time for start, end, _ in reference if end > start for time in (start, end)]
    collars = [Turn(time - collar, time + collar, "") for time in boundaries]
    # Between two edges, nothing changes.
    edges = np.unique([time for turn in reference + hypothesis + collars for time in turn[:2]])
    true, found, forgiven = (_activity(t, edges)[1] for t in (reference, hypothesis, collars))
    weights = np.diff(edges) * (forgiven.sum(axis=0) == 0)
    rows, columns = _match(true, found, weights)
    n_right = true[rows].minimum(found[columns]).sum(axis=0)
    n_true, n_found = true.sum(axis=0), found.sum(axis=0)
    n_both = np.minimum(n_true, n_found)
    return [
        count @ weights for count in (n_true - n_both, n_found - n_both, n_both - n_right, n_true)
    ]


def _activity(turns: list[Turn], edges: NDArray) -> tuple[list[Any], Any]:
    """The speakers, and a sparse count of each one's turns between each two edges."""
    row_of = {name: row for row, name in enumerate(dict.fromkeys(turn.speaker for turn in turns))}
    spans = [np.arange(*np.searchsorted(edges, turn[:2])) for turn in turns]
    rows = np.repeat([row_of[turn.speaker] for turn in turns], list(map(len, spans))).astype(int)
    cells, shape = (rows, np.concatenate([rows[:0], *spans])), (len(row_of), len(np.diff(edges)))
    return list(row_of), coo_array((np.ones(len(rows)), cells), shape).tocsr()


def _match(true: Any, found: Any, weights: NDArray) -> tuple[NDArray, NDArray]:
    together = (true.multiply(weights) @ found.T).toarray()
    rows, columns = linear_sum_assignment(together, maximize=True)
    is_met = together[rows, columns] > 0
    return rows[is_met], columns[is_met]
