"""Whatever else a manifest or a Kaldi directory says of its utterances."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skspk._base.names import normal_forms
from skspk.io._table import to_number

Extras = Sequence[tuple[str, Sequence[str]]]

_RESERVED = ("data", "target", "speaker", "session", "utterance", "role", "sex")
_MISSING = {"", "na", "n/a", "nan", "none", "null", "unknown", "?", "-"}
_SHORT = 40  # an array of strings pads every row to the longest, which transcripts would make huge
# With a leading zero, or more digits than a float holds, it is a name.
_NUMBER = re.compile(r"[-+−]?(0|[1-9][0-9]{0,14})([.,][0-9]+)?([eE][-+][0-9]{1,2})?")


def read_extras(extras: Extras) -> dict[str, NDArray]:
    """Make an array of each column of text. A name that is taken gains an underscore."""
    columns: dict[str, NDArray] = {}
    for name, cells in extras:
        while name in columns or name in _RESERVED:
            name += "_"
        columns[name] = _read_column(cells)
    return columns


def _read_column(cells: Sequence[str]) -> NDArray:
    distinct = set(cells)
    given = {cell for cell in distinct if cell.lower() not in _MISSING}
    if not given or not all(map(_NUMBER.fullmatch, given)):
        return normal_forms(np.array(cells, str if max(map(len, distinct)) <= _SHORT else object))
    numbers = {cell: to_number(cell) for cell in given}
    is_whole = given == distinct and all(cell.lstrip("-+−").isdigit() for cell in given)
    return np.array([numbers.get(cell, np.nan) for cell in cells], int if is_whole else float)
