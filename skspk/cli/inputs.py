"""Turn the names and files on a command line into what a system takes."""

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


def read_input(path: str, channel: int | str | None, system: Any) -> Any:
    """A recording, which is decoded later; or an array, for a system that takes no audio."""
    if audio_front_end(system) is None:
        return read_array(path)
    if path != "-":
        return Recording(path, channel)
    if sys.stdin is None or sys.stdin.isatty():
        raise ValueError("- stands for standard input. Pipe an audio file into the command.")
    return Recording(read_to_end(sys.stdin.buffer, "standard input"), channel)
