"""Where the identifiers of a trial list lead."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from skspk._base.messages import quote, shorten
from skspk._base.names import normal_form
from skspk.io.audio import CHANNEL_NAMES, Recording

# The lists of NIST, SpeechBrain and Kaldi name files without their suffixes.
_SUFFIXES = ("", ".sph", ".wav", ".flac", ".m4a", ".mp3", ".ogg", ".opus")
_WITH_SIDE = re.compile(r"(.+):([abAB])")


class Finder:
    """Looks identifiers up in a folder, a corpus's ``utterance`` column, or a mapping.

    ``"segment:b"`` is the second channel of ``"segment"``, unless it is listed itself. In a list
    that has sides, ``"segment"`` is the first.
    """

    def __init__(self, recordings: Any, has_sides: bool = False) -> None:
        if isinstance(recordings, Mapping) and {"utterance", "data"} <= recordings.keys():
            recordings = dict(zip(recordings["utterance"], recordings["data"], strict=True))
        self.recordings, self.has_sides = recordings, has_sides
        self.is_folder = isinstance(recordings, str | os.PathLike)

    def find(self, name: str, alternative: str = "") -> Any:
        """Return what `name` leads to. `alternative` is what else it might have been."""
        with_side = _WITH_SIDE.fullmatch(name)
        if (found := self._look_up(name)) is not None:
            is_side_a = self.has_sides and not with_side and _is_whole_call(found)
            return _side_of(found, "a") if is_side_a else found
        if with_side and _is_whole_call(call := self._look_up(with_side[1])):
            return _side_of(call, with_side[2])
        wanted = "an utterance of the corpus"
        if self.is_folder:
            wanted = f"a file under {shorten(os.path.abspath(self.recordings))}"
        raise ValueError(f"The trial list names {quote(name)}, which is not {alternative}{wanted}.")

    def _look_up(self, name: str) -> Any:
        if self.is_folder:
            paths = (existing_file(Path(self.recordings, name + end)) for end in _SUFFIXES)
            return next(filter(None, paths), None)
        if name in self.recordings:
            return self.recordings[name]
        keys = (self._keys.get(normal_form(name) + end) for end in _SUFFIXES)
        return next((self.recordings[key] for key in keys if key is not None), None)

    @cached_property
    def _keys(self) -> dict[str, Any]:
        return {normal_form(str(key)): key for key in self.recordings}


def existing_file(path: Path) -> Path | None:
    """Find a file, though a copy between systems may have composed or split its accents."""
    return found if os.path.isfile(found := _as_stored(path)) else None


def _as_stored(path: Path) -> Path:
    """Each part of a path may have a form of its own."""
    if str(path).isascii() or os.path.exists(path) or path == path.parent:
        return path
    folder = _as_stored(path.parent)
    names = path.name, *(unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next(filter(os.path.exists, (folder / name for name in names)), path)


def _is_whole_call(source: Any) -> bool:
    is_file = isinstance(source, str | os.PathLike)
    return is_file or (isinstance(source, Recording) and source.channel is None)


def _side_of(call: Any, side: str) -> Recording:
    recording = call if isinstance(call, Recording) else Recording(call)
    return replace(recording, channel=CHANNEL_NAMES[side.lower()])
