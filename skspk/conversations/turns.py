"""From the frames in which each speaker speaks to turns, and from numbers to names."""

import copy
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import runs_of
from skspk.conversations.segmentation import FRAME_SECONDS
from skspk.features.recordings import Mono
from skspk.io import Turn
from skspk.io.sides import Side, Tape, read_turns

# A shorter pause does not end a turn.
_PAUSE_SECONDS = 0.8
# More tells a verifier little more.
_NAMING_SECONDS = 30


def turns_of(speaks: NDArray[np.bool_], side: Side, audio: Mono, start: float) -> list[list[Turn]]:
    """Each speaker's turns, from ``(n_speakers, n_frames)`` marks on a part of a side's audio."""
    is_solo, end = speaks.sum(axis=0) == 1, start + len(audio.samples) / audio.rate

    def seconds(frames: NDArray) -> list:
        return np.minimum(np.round(start + frames * FRAME_SECONDS, 3), end).tolist()

    def turn(run: NDArray) -> Turn:
        alone = seconds(run[0] + runs_of(is_solo[slice(*run)]))
        samples = audio.samples[slice(*np.rint(run * FRAME_SECONDS * audio.rate).astype(int))]
        made = Turn._make([*seconds(run), None])
        made.source, made.alone = side, [(first, last) for first, last in alone if first < last]
        made.energy = float(samples @ samples)
        return made

    return [[t for t in map(turn, runs_of(own)) if t.start < t.end] for own in speaks]


def name_speakers(verifier: Any, speakers: list[list[Turn]], are_distinct: bool) -> list[Any]:
    """The enrolled name of each, or else a number, counted from 0 as they first speak."""
    names: list[Any] = [None] * len(speakers)
    if enrolled := verifier.classes_.tolist():
        tapes: dict[Any, Tape] = {}
        clips = [read_turns(own, _NAMING_SECONDS, tapes) for own in speakers]
        decided = copy.copy(verifier).set_params(max_seconds=None).decide(clips)
        # Each speaker has a try at each name, so that is how often an absent person could be named.
        threshold = verifier._threshold(len(enrolled) * len(speakers))
        for row in np.argsort(-decided["score"], kind="stable"):
            name = decided["speaker"][row]
            if decided["score"][row] >= threshold and not (are_distinct and name in names):
                names[row] = name
    taken = set(map(str, enrolled))
    numbers = (number for number in count() if str(number) not in taken)
    for row in np.argsort([min(turn.start for turn in own) for own in speakers], kind="stable"):
        names[row] = next(numbers) if names[row] is None else names[row]
    return names


def join_turns(named: Iterable[tuple[Any, list[Turn]]]) -> list[Turn]:
    """Put turns in order of time, and join a speaker's that only a short pause divides."""
    turns: list[Turn] = []
    latest: dict[Any, int] = {}
    unnamed = sorted(((turn, name) for name, own in named for turn in own), key=lambda x: x[0][:2])
    for turn, name in unnamed:
        if name in latest and turn.start - (last := turns[latest[name]]).end < _PAUSE_SECONDS:
            turns[latest[name]] = _joined(last, turn)
        else:
            latest[name] = len(turns)
            turns.append(turn._replace(speaker=name))
    return turns


def _joined(first: Turn, second: Turn) -> Turn:
    """Someone who sounds on two channels belongs to the one in which they are louder."""
    joined = first._replace(end=max(first.end, second.end))
    if first.source.channel == second.source.channel:
        joined.alone, joined.energy = first.alone + second.alone, first.energy + second.energy
    elif second.energy > first.energy:
        vars(joined).update(vars(second))
    return joined
