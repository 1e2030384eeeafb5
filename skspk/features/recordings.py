"""Lists of recordings, and audio that has been read from them."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import soxr

from skspk._base.frames import name_utterance
from skspk._base.messages import name_file
from skspk._base.padding import find_unpadded
from skspk._runtime.progress import progress_bar
from skspk.features._base import UtteranceList, map_in_threads
from skspk.gmm.mixture import Array
from skspk.io._decode import Decoder, TooLongError
from skspk.io._encoded import is_encoded
from skspk.io.audio import Recording, file_of, lending, standard_form
from skspk.io.sides import read_turns
from skspk.io.turns import Turn, is_table


class Mono(NamedTuple):
    """A ``(samples, rate)`` pair whose channel has been chosen already."""

    samples: Array
    rate: int

    def at_speed(self, speed: float) -> "Mono":
        """Play the audio faster or slower, which moves the pitch and the formants too."""
        return Simulated(soxr.resample(self.samples, self.rate * speed, self.rate), self.rate)

    def pieces(self, seconds: float) -> list["Mono"]:
        """Cut the audio into pieces of about this length, leaving out scraps and silences."""
        samples, rate = self
        pieces = np.array_split(samples, max(1, round(len(samples) / rate / seconds)))
        quiet = 0.3 * samples.std()
        return [Simulated(p, rate) for p in pieces if len(p) > 0.6 * rate and p.std() > quiet]


class Simulated(Mono):
    """Audio that we made for training, which may be band-limited on purpose."""

    is_simulated = True


class Sourced(Mono):
    """Audio that remembers the item it was read from, and that item's row in the caller's list."""

    source: Any
    row: int


class Recordings(list):
    """A list of recordings that has been checked."""


def origin_of(recording: Any) -> Any:
    """The item that some audio was read from, or else the recording itself."""
    return recording.source if isinstance(recording, Sourced) else recording


def is_simulated(recording: Any) -> bool:
    """Whether we made it ourselves."""
    return getattr(origin_of(recording), "is_simulated", False)


def list_items(X: Any) -> list[Any]:
    """List what ``X`` holds, refusing a single recording that was not put in a list."""
    is_one = is_encoded(X) or isinstance(X, str | Mapping) or not hasattr(X, "__iter__")
    if isinstance(X, Iterator) and not is_one:
        raise ValueError("X is an iterator, which can be read only once. Pass list(X).")
    if is_table(X):
        raise ValueError("A table of turns has no audio. Pass [turns[i] for i in table.index].")
    if hasattr(X, "columns") and X.shape[1] == 1:
        X = np.asarray(X)[:, 0]
    is_one = is_one or hasattr(X, "columns")
    items = [] if is_one else list(X)
    if is_one or any(isinstance(x, int | float | np.number) and x == x for x in items[:2]):
        raise ValueError(
            "X must be a list of paths, bytes, open files, (samples, rate) pairs or waveforms. "
            "For one recording, pass [recording]."
        )
    if not items:
        raise ValueError("X holds no utterances; at least one is needed.")
    return items


def list_recordings(X: Any) -> Recordings:
    """List the recordings in ``X``.

    Open files are read here. They, bytes and dicts become `Recording` objects or pairs, which can
    be read many times, in any thread or process.
    """
    if isinstance(X, Recordings):
        return X
    recordings = list_items(X)
    for row, item in enumerate(recordings):
        if isinstance(item, Mono):
            continue
        if item is None or (isinstance(item, float) and np.isnan(item)):
            raise ValueError(f"Utterance {row} is missing: X holds {item} in place of a recording.")
        with naming_utterance(row, ""):
            is_turn = isinstance(item, Turn)
            recordings[row] = read_turns([item]) if is_turn else standard_form(item)
    return Recordings(_without_padding(recordings) if len(recordings) > 1 else recordings)


def _without_padding(recordings: list[Any]) -> list[Any]:
    """Cut the filler from waveforms that were brought to one length."""
    waveforms: list[Any] = []
    for item in recordings:
        samples = item[0] if type(item) in (tuple, list) and len(item) == 2 else item
        shape = getattr(samples, "shape", ())
        is_mono = len(shape) == 1 or (len(shape) == 2 and 1 in shape)
        if not is_mono or np.ma.is_masked(samples):
            return recordings
        waveforms.append(np.asarray(samples).reshape(-1))
        if len(waveforms[-1]) != len(waveforms[0]) or waveforms[-1].dtype.kind not in "fiu":
            return recordings
    for row, (samples, kept) in enumerate(zip(waveforms, find_unpadded(waveforms), strict=True)):
        if len(samples[kept]) < len(samples):
            item = recordings[row]
            recordings[row] = samples[kept] if hasattr(item, "shape") else (samples[kept], item[1])
    return recordings


def source_of(recording: Any) -> str:
    """The name of a recording's file, if it has one."""
    recording = origin_of(recording)
    return name_file(recording) if isinstance(recording, str | os.PathLike | Recording) else ""


@contextmanager
def naming_utterance(row: int, source: str) -> Iterator[None]:
    """Start the message of any error in this block with the utterance's name."""
    try:
        yield
    except MemoryError:
        raise TooLongError.of(name_utterance(row, source)) from None
    except (ValueError, OSError) as error:
        kind = type(error) if isinstance(error, OSError) else ValueError
        name = name_utterance(row, "" if source in str(error) else source)
        raise kind(f"{name}: {error}") from error


def map_recordings(function: Callable[[int, Any], Any], X: Any, rows: Any = None) -> UtteranceList:
    """Apply ``function(i, recording)`` in threads. Errors name utterance ``i``, or ``rows[i]``."""
    recordings = list_recordings(X)
    order, decoders = _group_by_file(recordings)

    def apply(turn: int) -> Any:
        i = order[turn]
        row = getattr(recordings[i], "row", i if rows is None else rows[i])
        with naming_utterance(row, source_of(recordings[i])):
            if i in decoders:
                # The decoded file is freed when the last of its segments lets go.
                with lending(decoders.pop(i), recordings[i]) as recording:
                    result = function(i, recording)
            else:
                result = function(i, recordings[i])
        bar.update()
        return result

    with progress_bar("Audio", len(recordings)) as bar:
        results = map_in_threads(apply, len(recordings))
    return UtteranceList(results[turn] for turn in sorted(range(len(order)), key=order.__getitem__))


def _group_by_file(recordings: list[Any]) -> tuple[list[int], dict[int, Decoder]]:
    """An order that keeps each file's segments and channels together, and their shared decoders."""
    groups: dict[Any, list[int]] = {}
    for i, recording in enumerate(recordings):
        file = file_of(recording) if isinstance(recording, Recording) else i
        groups.setdefault(file, []).append(i)
    decoders: dict[int, Decoder] = {}
    for file, group in groups.items():
        if len(group) > 1:
            decoders |= dict.fromkeys(group, Decoder(file))
    return [i for group in groups.values() for i in group], decoders
