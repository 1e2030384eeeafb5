"""Trials to calibrate or fuse on, with no target from its enrolment's session and channel."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import spread
from skspk._base.labels import BACKGROUND, Rows, is_background, rows_by_label
from skspk.features import CepstralFeatures
from skspk.features.channels import RoomChannel
from skspk.features.recordings import Mono, list_recordings
from skspk.gmm.mixture import Array
from skspk.models.base import group_speakers
from skspk.scoring._systems import (
    audio_front_end,
    change_classifier,
    classifiers_of,
    fit_system,
    is_frozen,
    take_rows,
)
from skspk.scoring._wrapper import Metadata
from skspk.scoring.matrix import mark_targets, score_matrix

# With this many speakers who have a second session, no session is simulated.
_ENOUGH_SPEAKERS = 5
# With fewer enrolled speakers than this, they are too few to stand for all impostors.
_ENOUGH_IMPOSTORS = 10
_FEWEST_BACKGROUND = 5
_MOST_SPEAKERS = 200
_MOST_ROWS_EACH = 100
_MOST_PIECES_EACH = 12
_PIECE_SECONDS = 4.0
_SPEED_STD = 0.06
# Slower or faster than this is too easy to reject, and any closer is the speaker themself.
_LOOKALIKE_SPEEDS = (0.92, 1.08)


class _Split:
    """The training rows, some with shortened audio, and the tests made of the rest."""

    def __init__(self, X: Any, y: NDArray) -> None:
        self.X, self.y = X, y
        self.trains = np.ones(len(y), bool)
        self.tested: list[int] = []
        self.shortened: dict[int, Mono] = {}
        # Audio, its speaker, and whether it has left its enrolment's session and channel.
        self.made: list[tuple[Mono, Any, bool]] = []

    def hold_out(self, rows: Rows) -> None:
        """Test on these rows as they are."""
        self.trains[rows] = False
        self.tested += spread(rows, _MOST_ROWS_EACH).tolist()

    def simulate_session(self, rows: Rows, front_end: CepstralFeatures) -> None:
        """Test on the last third of one speaker's speech, through simulated channels."""
        held = rows[-min(max(1, len(rows) // 3), _MOST_PIECES_EACH) :]
        audio = front_end.read_rows(self.X, held)
        if len(rows) == 1:
            ((samples, rate),) = audio
            energy = np.cumsum(samples**2, dtype=np.float64)
            cut = int(np.searchsorted(energy, energy[-1] * 2 / 3))
            pieces = _pieces([Mono(samples[cut:], rate)]) if cut > rate else []
            if pieces:
                self.shortened[int(rows[0])] = Mono(samples[:cut], rate)
        elif pieces := _pieces(audio):
            self.trains[held] = False
        if pieces:
            # Voices change between sessions as rooms do, and a little speed stands in for that.
            speeds = np.random.default_rng(rows[0]).normal(1, _SPEED_STD, len(pieces))
            elsewhere = RoomChannel().transform(list(map(Mono.at_speed, pieces, speeds)))
            self.made += [(piece, self.y[rows[0]], True) for piece in elsewhere]
            # Untouched, they are the impostors who share a microphone with the other speakers.
            self.made += [(piece, self.y[rows[0]], False) for piece in pieces]

    def add_lookalikes(self, front_end: CepstralFeatures, enrolled: Rows) -> None:
        """Make impostors who sound like the enrolled speakers, from those speakers' tests."""
        rows = spread(np.intersect1d(self.tested, enrolled), _MOST_ROWS_EACH)
        pieces = _pieces(front_end.read_rows(self.X, rows)) if len(rows) else []
        pieces += [piece for piece, _, is_elsewhere in self.made if not is_elsewhere]
        self.made += [(p.at_speed(s), BACKGROUND, True) for p in pieces for s in _LOOKALIKE_SPEEDS]

    def training_set(self) -> Any:
        """The utterances that were not held out."""
        rows = np.flatnonzero(self.trains)
        kept = take_rows(self.X, rows)
        if not self.shortened:
            return kept
        return [
            self.shortened.get(row, item) for row, item in zip(rows.tolist(), kept, strict=True)
        ]

    def test_set(self) -> tuple[Any, NDArray, NDArray[np.bool_]]:
        """The tests, their speakers, and which of them may be targets."""
        rows = np.array(self.tested, np.intp)
        tests, speakers, may_be_target = take_rows(self.X, rows), self.y[rows], [True] * len(rows)
        if self.made:
            audio, owners, elsewhere = zip(*self.made, strict=True)
            tests, may_be_target = [*tests, *audio], [*may_be_target, *elsewhere]
            speakers = np.array([*speakers, *owners], dtype=object)
        return tests, speakers, np.array(may_be_target)


def _pieces(audio: list[Mono]) -> list[Mono]:
    pieces = [piece for part in audio for piece in part.pieces(_PIECE_SECONDS)]
    return [pieces[i] for i in spread(np.arange(len(pieces)), _MOST_PIECES_EACH)]


def _split(X: Any, y: NDArray, metadata: Metadata, front_end: CepstralFeatures | None) -> _Split:
    split = _Split(X if front_end is None else list_recordings(X), y)
    # Each speaker, as the rows of each of their sessions.
    speakers = [_group(rows, metadata["sessions"]) for rows in group_speakers(y)[1]]
    background = np.flatnonzero(is_background(y))
    has_background, are_few = (
        len(background) >= _FEWEST_BACKGROUND,
        len(speakers) < _ENOUGH_IMPOSTORS,
    )
    if not has_background:
        if len(speakers) == 1:
            raise ValueError(
                "Calibration needs impostors, but there is one class: one speaker. Add other "
                "speakers, or five background utterances (the label -1, or the role background)."
            )
        # The enrolled speakers then train the UBM too, and make far easier impostors than real
        # strangers do. So a third are left out altogether: first those with no session to spare.
        order = sorted(range(len(speakers)), key=lambda i: (len(speakers[i]) > 1, i % 3 != 1))
        n_strangers = min(round(len(speakers) / 3), len(speakers) - 2, _ENOUGH_IMPOSTORS)
        if n_strangers == 0:
            warnings.warn(
                "With two speakers and no background, calibration has no real stranger to go by. "
                "Add background speech before you rely on the threshold.",
                stacklevel=2,
            )
        for i in sorted(order[:n_strangers], reverse=True):
            split.hold_out(np.concatenate(speakers.pop(i)))
    elif are_few:
        split.hold_out(_last_fifth(background, metadata["speakers"]))

    several = [sessions for sessions in speakers if len(sessions) > 1]
    for i in spread(np.arange(len(several)), _MOST_SPEAKERS):
        split.hold_out(min(several[i], key=len))
    if front_end is not None and len(several) < _ENOUGH_SPEAKERS:
        single = [sessions[0] for sessions in speakers if len(sessions) == 1]
        for i in spread(np.arange(len(single)), _MOST_SPEAKERS):
            split.simulate_session(single[i], front_end)
    if not (several or split.made):
        raise ValueError(
            "Calibration needs a second session of some speaker. Name the sessions, or give the "
            "system audio, three seconds or more a speaker, so that one can be simulated."
        )
    if front_end is not None and are_few and not has_background:
        split.add_lookalikes(front_end, np.concatenate([rows for own in speakers for rows in own]))
    return split


def _group(rows: Rows, names: NDArray | None) -> list[Rows]:
    return [rows] if names is None else [rows[own] for own in rows_by_label(names[rows])[1]]


def _last_fifth(background: Rows, speakers: NDArray | None) -> Rows:
    """Whole speakers where they are known, and otherwise as nearly so as a sorted corpus allows."""
    n_rows = min(len(background) // 5, _MOST_ROWS_EACH)
    groups = _group(background, speakers)
    if len(groups) < _FEWEST_BACKGROUND:
        return background[-n_rows:]
    n_speakers = np.searchsorted(np.cumsum([len(rows) for rows in reversed(groups)]), n_rows) + 1
    return np.concatenate(groups[-min(int(n_speakers), len(groups) // 2) :])


def fit_with_held_out_trials(
    systems: list[Any], X: Any, y: NDArray, metadata: Metadata
) -> tuple[list[Any], Array, NDArray[np.bool_]]:
    """Return the fitted systems, held-out scores ``(n_trials, n_systems)``, and the targets.

    Frozen systems were enrolled already, so all of ``X`` is taken to be held out from them.
    """
    if all(map(is_frozen, systems)):
        scores = np.column_stack([score_matrix(system, X).ravel() for system in systems])
        return systems, scores, mark_targets(systems[0], y).ravel()
    if any(is_frozen(part) for system in systems for part in classifiers_of(system)):
        raise ValueError(
            "No speech can be held out of a frozen part. Freeze all the system, or none."
        )

    split = _split(X, y, metadata, audio_front_end(systems[0]))
    trains, training_set = split.trains, split.training_set()
    partial = {name: value if value is None else value[trains] for name, value in metadata.items()}
    fitted = [fit_system(system, training_set, y[trains], **partial) for system in systems]

    tests, speakers, may_be_target = split.test_set()
    is_target = mark_targets(fitted[0], speakers)
    is_fair = may_be_target[:, None] | ~is_target
    scores = np.column_stack([score_matrix(system, tests)[is_fair] for system in fitted])

    enrolled = np.flatnonzero(~is_background(y))
    whole, has_background = take_rows(X, enrolled), len(y) - len(enrolled) >= _FEWEST_BACKGROUND

    def complete(system: Any, unfitted: Any) -> Any:
        # What was learned from the background stands, so only enrolment is done again.
        if has_background and all(hasattr(c, "_with_speakers") for c in classifiers_of(system)):
            return change_classifier(system, lambda c, Xt: c._with_speakers(Xt, y[enrolled]), whole)
        return fit_system(unfitted, X, y, **metadata)

    return list(map(complete, fitted, systems)), scores, is_target[is_fair]
