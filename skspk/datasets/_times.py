"""The times in a manifest, in whichever unit it gives them."""

import math

import numpy as np
from numpy.typing import NDArray

from skspk.io._table import Table, to_number

_STEMS = {
    "start": ["start", "starttime", "begin", "begintime"],
    "end": ["end", "endtime"],
    "stop": ["stop", "stoptime"],
}
_UNITS = {"seconds": ["", "s", "sec", "seconds"], "ms": ["ms"], "samples": ["sample", "samples"]}
TIME_SPELLINGS = {
    f"{edge} in {unit}": [stem + suffix for stem in stems for suffix in suffixes]
    for edge, stems in _STEMS.items()
    for unit, suffixes in _UNITS.items()
} | {"duration in seconds": ["duration"]}
_TOO_MANY_SECONDS = 4000  # over an hour, for an utterance; or half a second of telephone samples

Span = tuple[float | None, float | None]  # None is the file's own start or end


def read_spans(table: Table) -> tuple[list[Span], bool]:
    """Return each row's stretch of its file, and whether those count samples, not seconds."""
    unit = next((u for u in _UNITS if _column(table, u, "start", "end", "stop")), "seconds")
    starts, ends = _numbers(table, unit, "start"), _numbers(table, unit, "end", "stop")
    if unit == "ms":
        starts, ends = starts / 1000, ends / 1000
    for edges in (["start"], ["end", "stop"]):
        if not _column(table, unit, *edges) and any(_column(table, u, *edges) for u in _UNITS):
            raise ValueError(f"{table.path} has starts and ends in different units. Use one.")
    in_samples = unit == "samples" or (unit == "seconds" and _counts_samples(table, starts, ends))
    if in_samples:
        ends[ends == starts] = np.nan  # as in SpeechBrain
    elif _column(table, unit, "start") and not _column(table, unit, "end", "stop"):
        ends = starts + _numbers(table, "seconds", "duration")
    if len(bad := np.flatnonzero((starts < 0) | (ends <= np.nan_to_num(starts)))):
        raise ValueError(f"{table.where(bad[0])}: times must have 0 <= start < end. Correct them.")
    firsts, lasts = ([None if math.isnan(t) else t for t in a.tolist()] for a in (starts, ends))
    return list(zip(firsts, lasts, strict=True)), in_samples


def _column(table: Table, unit: str, *edges: str) -> str | None:
    return next((name for edge in edges if (name := f"{edge} in {unit}") in table.named), None)


def _numbers(table: Table, unit: str, *edges: str) -> NDArray[np.float64]:
    if name := _column(table, unit, *edges):
        return table.numbers(table.named[name], name)
    return np.full(len(table.lines), np.nan)


def _counts_samples(table: Table, starts: NDArray, stops: NDArray) -> bool:
    """SpeechBrain's ``start`` and ``stop`` count samples, but others put seconds under them."""
    if _column(table, "seconds", "end", "stop") != "stop in seconds":
        return False
    if np.nansum(starts % 1) or np.nansum(stops % 1):
        return False
    # Its ``duration`` is in seconds: of the stretch, or of the whole file.
    durations = np.array([to_number(cell) for cell in table.named.get("duration in seconds", [""])])
    longest = np.nan_to_num(durations + 1, nan=_TOO_MANY_SECONDS)
    return bool(np.any(stops - np.nan_to_num(starts) > longest)) or not np.any(stops != starts)
