"""Turn the names and files on a command line into what a system takes."""

import re
import sys
from typing import Any

from skspk._base.messages import quote
from skspk._base.names import normal_form
from skspk.io import Recording
from skspk.io._arrays import read_array
from skspk.io._encoded import read_to_end
from skspk.scoring.matrix import enrolled_speakers
from skspk.scoring.systems import audio_front_end


def label_of(system: Any, name: str) -> Any:
    """A system trained from Python may have numbers for labels."""
    speakers = enrolled_speakers(system).tolist()
    if not speakers or isinstance(speakers[0], str):
        return name if name in speakers else normal_form(name)
    if not name.removeprefix("-").isdecimal():
        raise ValueError(f"This system's speakers are numbered, and {quote(name)} is no number.")
    return int(name)


def read_inputs(paths: list[str], channel: int | str | None, system: Any) -> list[Any]:
    check_paths(paths)
    return [read_input(path, channel, system) for path in paths]


def check_paths(paths: list[str]) -> None:
    if paths.count("-") > 1:
        raise ValueError("Standard input can be read only once. Give - at most once.")


def read_input(path: str, channel: int | str | None, system: Any) -> Any:
    """A recording, which is decoded later; or an array, for a system that takes no audio."""
    if audio_front_end(system) is None:
        return read_array(path)
    return Recording(_standard_input() if path == "-" else path, channel)


def without_row(error: Exception) -> str:
    """The message about a lone file, which needs no number."""
    return re.sub(r"^Utterance 0(: | \((.*?)\)(?=:))", lambda match: match[2] or "", str(error))


def _standard_input() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise ValueError("- stands for standard input. Pipe an audio file into the command.")
    return read_to_end(sys.stdin.buffer, "standard input")
