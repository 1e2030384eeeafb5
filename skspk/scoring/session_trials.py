"""Trials to calibrate or fuse on, with no target from its enrolment's session and channel."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import spread
from skspk._base.labels import BACKGROUND, Rows, group_speakers, is_background
from skspk._base.rows import take_rows
from skspk.features import AudioFrontEnd
from skspk.features.channels import RoomChannel
from skspk.features.recordings import Mono, Simulated, list_recordings
from skspk.gmm.mixture import Array
from skspk.scoring import splitting
from skspk.scoring.hold_out import HoldOut
from skspk.scoring.matrix import mark_targets, score_matrix
from skspk.scoring.routing import Metadata, parts_of, requests_of
from skspk.scoring.systems import audio_front_end, is_frozen, is_search

_MOST_TESTS_EACH = 100
_MOST_PIECES_EACH = 12
_PIECE_SECONDS = 4.0
_SPEED_STD = 0.06
# Slower or faster than this is too easy to reject, and any closer is the speaker themself.
_LOOKALIKE_SPEEDS = (0.92, 1.08)

# Audio, its speaker, and whether it has left its enrolment's session and channel.
_Test = tuple[Any, Any, bool]


def session_trials(
    systems: list[Any], X: Any, y: NDArray, metadata: Metadata
) -> tuple[Array, NDArray[np.bool_]]:
    """Fit copies of the systems without some speech, and score it.

    Returns the scores, ``(n_trials, n_systems)``, and the targets. Frozen systems were enrolled
    already, so all of ``X`` is taken to be held out from them.
    """
    if all(map(is_frozen, systems)):
        scores = np.column_stack([score_matrix(system, X).ravel() for system in systems])
        return scores, mark_targets(systems[0], y).ravel()

    front_end, origins = audio_front_end(systems[0]), metadata.get("origins")
    sessions, speakers = metadata.get("sessions"), metadata.get("speakers")
    X, real = X if front_end is None else list_recordings(X), splitting.originals(origins, len(y))
    y = _enrol_some_background(y, real, speakers) if is_background(y).all() else y
    has_background = is_background(y[real]).sum() >= splitting.FEWEST_BACKGROUND
    n_speakers = len(group_speakers(y)[0])
    if not has_background:
        _check_impostors(n_speakers)
    splitter = splitting.HoldOutSplit(
        within_sessions=front_end is not None, leave_sessions=any(map(_needs_sessions, systems))
    )
    split = HoldOut.by(splitter, y, metadata)
    train, held = split.train, split.held

    # Held-out rows that share a session with their speaker's enrolment need another channel.
    where = list(
        zip(y.tolist(), [0] * len(y) if sessions is None else sessions.tolist(), strict=True)
    )
    trained_on = {where[row] for row in train if not is_background(y[row])}
    is_shared = np.array([where[row] in trained_on for row in held], bool)
    groups = splitting.group_rows(held[~is_shared], y.astype(str))
    rows = np.sort(np.concatenate([held[:0], *(spread(own, _MOST_TESTS_EACH) for own in groups)]))
    tests, owners, may_be_target = take_rows(X, rows), y[rows], np.ones(len(rows), bool)
    if front_end is not None:
        made = [
            test
            for own in splitting.group_rows(held[is_shared], y.astype(str))
            for test in _another_session(front_end.read_rows(X, own), y[own[0]], own[0])
        ]
        if len(set(y[rows].tolist()) & set(y[train].tolist())) < 5:
            X, split, cut = _cut_lone_recordings(front_end, X, split)
            made += cut
        if not has_background and n_speakers < splitting.ENOUGH_IMPOSTORS:
            own = spread(rows[np.isin(y[rows], y[train])], _MOST_TESTS_EACH)
            pieces = _pieces(front_end.read_rows(X, own)) if len(own) else []
            pieces += [piece for piece, _, is_elsewhere in made if not is_elsewhere]
            made += [(p.at_speed(s), BACKGROUND, True) for p in pieces for s in _LOOKALIKE_SPEEDS]
        tests = [*tests, *(audio for audio, _, _ in made)]
        owners = np.array([*owners, *(owner for _, owner, _ in made)], dtype=object)
        may_be_target = np.array([*may_be_target, *(is_fair for _, _, is_fair in made)])
    if not set(owners.tolist()) & set(group_speakers(y[train])[0].tolist()):
        raise ValueError(
            "Calibration needs a second session of some speaker. Name the sessions, or give the "
            "system audio, three seconds or more a speaker, so that one can be simulated."
        )

    fitted = split.fit(systems, X)
    is_target = mark_targets(fitted[0], owners)
    is_fair = may_be_target[:, None] | ~is_target
    return np.column_stack([score_matrix(s, tests)[is_fair] for s in fitted]), is_target[is_fair]


def _needs_sessions(system: Any) -> bool:
    return any(
        is_search(part) or getattr(part, "holds_out", False) or "sessions" in requests_of(part)
        for part in parts_of(system)
    )


def _check_impostors(n_speakers: int) -> None:
    if n_speakers < 2:
        raise ValueError(
            "Calibration needs impostors, but there is one class: one speaker. Add other "
            "speakers, or five background utterances (the label -1, or the role background)."
        )
    if n_speakers == 2:
        warnings.warn(
            "With two speakers and no background, calibration has no real stranger to go by. "
            "Add background speech before you rely on the threshold.",
            stacklevel=2,
        )


def _enrol_some_background(y: NDArray, real: Rows, speakers: NDArray | None) -> NDArray:
    """With nobody enrolled, some of the background stands in: a speaker, or else a row, each."""
    rows, labels = splitting.last_fifth(real, speakers), np.full(len(y), BACKGROUND)
    labels[rows] = rows
    if speakers is not None and not is_background(speakers[rows]).any():
        labels[rows] = np.unique(speakers[rows], return_inverse=True)[1]
    return labels


def _pieces(audio: list[Mono]) -> list[Mono]:
    pieces = [piece for part in audio for piece in part.pieces(_PIECE_SECONDS)]
    return [pieces[i] for i in spread(np.arange(len(pieces)), _MOST_PIECES_EACH)]


def _another_session(audio: list[Mono], speaker: Any, seed: int) -> list[_Test]:
    if not (pieces := _pieces(audio)):
        return []
    # Voices change between sessions as rooms do, and a little speed stands in for that.
    speeds = np.random.default_rng(seed).normal(1, _SPEED_STD, len(pieces))
    elsewhere = RoomChannel().transform(list(map(Mono.at_speed, pieces, speeds)))
    # Untouched, they are the impostors who share a microphone with the other speakers.
    return [(p, speaker, True) for p in elsewhere] + [(p, speaker, False) for p in pieces]


def _cut_lone_recordings(
    front_end: AudioFrontEnd, X: list[Any], split: HoldOut
) -> tuple[list[Any], HoldOut, list[_Test]]:
    """Test a speaker with one recording on its last third. Its copies hold that third, and go."""
    X, y, held = list(X), split.y, split.held
    tests: list[_Test] = []
    lone = [own[0] for own in group_speakers(y)[1] if len(own) == 1 and own[0] not in held]
    for row in spread(np.array(lone, np.intp), 2 * _MOST_TESTS_EACH):
        ((samples, rate),) = front_end.read_rows(X, np.array([row]))
        energy = np.cumsum(samples**2, dtype=np.float64)
        cut = int(np.searchsorted(energy, energy[-1] * 2 / 3))
        if cut > rate and (made := _another_session([Mono(samples[cut:], rate)], y[row], row)):
            X[row], tests = Simulated(samples[:cut], rate), tests + made
            split = split.without_copies_of(np.array([row]))
    return X, split, tests
