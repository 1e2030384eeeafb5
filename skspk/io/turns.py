"""Who speaks when, and the RTTM files that hold it."""

import math
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple, Self

from skspk._base.messages import name_file, quote
from skspk._runtime.files import replacing
from skspk.io._table import FilePath, read_lines, to_number

# The other kinds of line in NIST's Rich Transcription Time Marked files.
_OTHER_TYPES = (
    "SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P SPKR-INFO"
)


class _Turn(NamedTuple):
    start: float
    end: float
    speaker: Any


_fields = itemgetter(*_Turn._fields)


class Turn(_Turn):
    """A stretch in which someone speaks: ``(start, end, speaker)``, in seconds.

    One that a :class:`~skspk.Diarizer` found also knows its recording, and so can be enrolled.

    Examples
    --------
    >>> from skspk.io import Turn
    >>> Turn(0.5, 2.0, "ann")
    Turn(start=0.5, end=2.0, speaker='ann')
    """

    #: The recording, with its channel, and the ``(start, end)`` parts in which no one else speaks.
    source: Any = None
    alone: Any = ()
    energy = 0.0

    def _replace(self, **changes: Any) -> Self:
        """A changed copy, which still knows its recording."""
        changed = super()._replace(**changes)
        vars(changed).update(vars(self))
        changed.alone = [
            (max(start, changed.start), min(end, changed.end))
            for start, end in self.alone
            if start < changed.end and end > changed.start
        ]
        return changed


def is_table(turns: Any) -> bool:
    """Whether a DataFrame or a dict has the fields of a turn."""
    return hasattr(turns, "keys") and all(field in turns for field in Turn._fields)


def check_turns(turns: Any, name: str = "turns") -> list[Turn]:
    """List ``(start, end, speaker)`` rows: tuples, or a table with those names, or its rows."""
    checked = []
    for number, row in enumerate(zip(*_fields(turns), strict=True) if is_table(turns) else turns):
        try:
            named = row._asdict() if hasattr(row, "_asdict") else row
            start, end, speaker = _fields(named) if is_table(named) else row
            checked.append(Turn(float(start), float(end), speaker))
            is_valid = 0 <= checked[-1].start <= checked[-1].end < math.inf
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise ValueError(
                f"Item {number} of {name} is {quote(row)}. A turn is (start, end, speaker), in "
                "seconds from 0, and does not end before it starts."
            )
    return checked


def read_rttm(path: FilePath) -> dict[str, list[Turn]]:
    """Read who speaks when from an RTTM file.

    Parameters
    ----------
    path : str or path-like
        Its ``SPEAKER`` lines are read, and comments and the format's other lines are left out.

    Returns
    -------
    turns : dict of lists of :class:`Turn`
        By the name of the recording, in order of time.

    Examples
    --------
    >>> from skspk.io import read_rttm, write_rttm
    >>> write_rttm("call.rttm", {"call": [(0.5, 2.0, "ann")]})
    >>> read_rttm("call.rttm")
    {'call': [Turn(start=0.5, end=2.0, speaker='ann')]}
    """
    found: dict[str, list[Turn]] = {}
    for number, line in enumerate(read_lines(path), 1):
        kind, *fields = line.split() or [";"]
        if kind.startswith((";", "#")) or kind.upper() in _OTHER_TYPES.split():
            continue
        where = f"{name_file(path)}, line {number}"
        if kind.upper() != "SPEAKER" or not 7 <= len(fields) <= 9:
            raise ValueError(
                f"{where}: {quote(line.strip())} is not RTTM. Its fields, between spaces, are: "
                "SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>."
            )
        recording, _, start, duration, _, _, speaker, *rest = fields
        if not all(0 <= to_number(time) < math.inf for time in (start, duration)):
            raise ValueError(f"{where}: the start and duration must be seconds, from 0 up.")
        if any(cell.upper() != "<NA>" and math.isnan(to_number(cell)) for cell in rest):
            raise ValueError(f"{where}: a speaker's name has a space, which RTTM cannot hold.")
        turn = Turn(to_number(start), round(to_number(start) + to_number(duration), 9), speaker)
        found.setdefault(recording, []).append(turn)
    return {name: sorted(turns) for name, turns in found.items()}


def write_rttm(path: FilePath, turns: Mapping[str, Iterable[Any]]) -> None:
    """Write who speaks when as an RTTM file, to the millisecond.

    Parameters
    ----------
    path : str or path-like
    turns : mapping of lists of (start, end, speaker), or of DataFrames with those columns
        By the name of the recording. Spaces in names become underscores.

    Examples
    --------
    >>> from skspk.io import write_rttm
    >>> write_rttm("call.rttm", {"call": [(0.5, 2.0, "Ann Lee")]})
    >>> print(open("call.rttm").read())
    SPEAKER call 1 0.500 1.500 <NA> <NA> Ann_Lee <NA> <NA>
    """
    if not isinstance(turns, Mapping):
        raise TypeError('RTTM names each recording. Pass a dict, such as {"call": turns}.')
    lines = []
    for recording, word in _as_words(turns).items():
        own = check_turns(turns[recording])
        names = _as_words(turn.speaker for turn in own)
        for start, end, who in own:
            times = f"{start:.3f} {round(end, 3) - round(start, 3):.3f}"
            lines.append(f"SPEAKER {word} 1 {times} <NA> <NA> {names[who]} <NA> <NA>\n")
    with replacing(path) as file:
        file.write("".join(lines).encode(errors="backslashreplace"))


def _as_words(names: Iterable[Any]) -> dict[Any, str]:
    words = {name: "_".join(str(name).split()) or "_" for name in names}
    if len(set(words.values())) < len(words):
        raise ValueError(f"Two of {quote(list(words))} would be one name in RTTM. Rename one.")
    return words
