"""What a command found, for people and for programs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skspk._base.messages import name_file


class Report(NamedTuple):
    """The facts for ``--json``, the lines for a terminal, and the exit status.

    `errors` are those that did not stop the command. Any of them makes the status 2.
    """

    facts: Any
    lines: list[str]
    status: int = 0
    errors: Sequence[str] = ()


def check_output(path: str) -> None:
    """Refuse an output that cannot be written, before the work and not after it."""
    if Path(path).is_dir() or not Path(path).parent.is_dir():
        raise OSError(f"Cannot write {name_file(path)}: it must be a file in a folder that exists.")


def rows_of(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The rows of a table of arrays, in plain values."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
