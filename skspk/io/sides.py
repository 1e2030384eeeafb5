"""Reading a long recording a part at a time, and a call a side at a time."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from skspk.io._decode import Decoder, naming
from skspk.io._limits import span
from skspk.io.audio import (
    Recording,
    SidesError,
    _merge_weights,
    _one_channel,
    _to_float,
    _with_rate,
    file_of,
    with_name,
)
from skspk.io.turns import Turn

_LEVEL_SECONDS, _LEVELS_HELD = 0.02, 15
# A channel this much fainter than another holds only the echo of it.
_ECHO_POWER = 10**-1.5


class Side(NamedTuple):
    """A recording, and how to read it. Its own channel, if it has one, wins."""

    recording: Any
    channel: int | str | None
    sample_rate: int | None


class Tape:
    """Audio from the second ``start`` of its file to ``end``, of which any part can be read."""

    def __init__(self, side: Side) -> None:
        source, self._name = with_name(side.recording)
        with naming(self._name):
            if isinstance(source, Recording):
                decoder = Decoder(file_of(source))
                self._read, (length, rate) = decoder.read, decoder.size()
                channel = side.channel if source.channel is None else source.channel
                first, last = span(source.start, source.end, length, rate)
            else:
                waveform, rate = _with_rate(source, side.sample_rate)
                samples, channel = _to_float(waveform), side.channel
                self._read = lambda a, b: (samples[round(a * rate) : round(b * rate)], rate)  # type: ignore
                first, last = 0, len(samples)
            if first == last:
                raise ValueError("has no samples. Remove it.")
        self.side, self.rate = Side(source, channel, side.sample_rate), rate
        self.start, self.end = first / rate, last / rate

    def read(self, start: float, end: float) -> NDArray[np.float32]:
        """One channel between two times; or, if none was chosen, all as one."""
        with naming(self._name):
            samples = self._read(start, end)[0]
            try:
                return _one_channel(samples, self.side.channel)
            except SidesError:  # Spaced microphones agree over a talk, but not in each turn.
                return _one_channel(samples, "mix")

    def read_sides(self, start: float, end: float) -> list[tuple[Side, NDArray[np.float32]]]:
        """One channel; or each, less the others' echo, if they differ and none was chosen."""
        with naming(self._name), suppress(SidesError):
            samples = self._read(start, end)[0]
            merged = _one_channel(samples, self.side.channel)
            is_one = self.side.channel is not None or samples.size == len(samples)
            # A channel that is too faint to be merged may still hold a few words.
            if is_one or _merge_weights(samples).all():
                return [(self.side, merged)]
        sides = enumerate(_without_echoes(samples.T, self.rate))
        return [(self.side._replace(channel=number), own) for number, own in sides]


def _without_echoes(channels: NDArray, rate: int) -> NDArray[np.float32]:
    size = max(1, round(_LEVEL_SECONDS * rate))
    starts = np.arange(0, channels.shape[1], size)
    powers = maximum_filter1d(np.add.reduceat(channels**2, starts, axis=1), _LEVELS_HELD)
    is_own = (powers >= _ECHO_POWER * powers.max(axis=0)).repeat(size, axis=1)
    return np.ascontiguousarray(channels * is_own[:, : channels.shape[1]])


def read_turns(
    turns: Iterable[Turn], most_seconds: float = np.inf, tapes: dict[Any, Tape] | None = None
) -> tuple[NDArray[np.float32], int]:
    """Join what is said in some turns while no one else speaks: the longest parts, up to a limit.

    ``tapes`` keeps what has been opened from one call to the next.
    """
    turns, tapes = list(turns), {} if tapes is None else tapes
    if any(turn.source is None for turn in turns):
        raise ValueError(
            "a turn that no Diarizer found does not know its recording. "
            "Pass skspk.io.Recording(path, start=turn.start, end=turn.end)."
        )
    parts = [(turn.source, *times) for turn in turns for times in turn.alone]
    parts = parts or [(turn.source, turn.start, turn.end) for turn in turns]
    longest = np.argsort([start - end for _, start, end in parts], kind="stable")
    left, pieces = most_seconds, {}
    for row in longest.tolist():
        side, start, end = parts[row]
        if left > _LEVEL_SECONDS:
            key = id(side.recording), side.channel
            tape = tapes[key] = tapes.get(key) or Tape(side)
            pieces[row] = tape.read(start, min(end, start + left)), tape.rate
        left -= end - start
    rate = max(rate for _, rate in pieces.values())
    audio = (pieces[row] for row in sorted(pieces))
    resampled = [x if own == rate else soxr.resample(x, own, rate) for x, own in audio]
    return np.concatenate(resampled), rate
