"""Where the identifiers of a trial list lead."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from skspk._base.messages import quote, shorten
from skspk._base.names import normal_form
from skspk.io.audio import CHANNEL_NAMES, Recording

# Undecodable formats are here too: reading one explains how to convert it.
AUDIO_SUFFIXES = frozenset(
    ".3g2 .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .awb .caf .dss .dts .eac3 .ec3 "  # noqa: SIM905
    ".flac .flv .gsm .m2ts .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .mxf .nist "
    ".oga .ogg .ogv .opus .pcm .qcp .ra .raw .rf64 .rm .shn .snd .sph .spx .ts .tta .vob .w64 .wav "
    ".wave .weba .webm .wma .wmv .wv .wv1 .wv2".split()
)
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
        for look_up in (self._look_up, self._search):
            if (found := look_up(name)) is not None:
                is_side_a = self.has_sides and not with_side and _is_whole_call(found)
                return _side_of(found, "a") if is_side_a else found
            if with_side and _is_whole_call(call := look_up(with_side[1])):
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

    def _search(self, name: str) -> Any:
        """The one recording whose path ends as `name` does, whatever the suffixes of the two."""
        if len(fits := self._by_ending.get(_stem(name), [])) > 1:
            raise ValueError(
                f"The trial list names {quote(name)}, which fits both {quote(fits[0])} and "
                f"{quote(fits[1])}. Give its whole path and suffix, or a folder with only one."
            )
        return self._look_up(fits[0]) if fits else None

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        names, endings = self.recordings, dict[str, list[str]]()
        if self.is_folder:
            files = walk(root) if (root := Path(self.recordings)).is_dir() else ()
            names = (str(f.relative_to(root)) for f in files if f.suffix.lower() in AUDIO_SUFFIXES)
        for name in map(str, names):
            parts = _stem(name).split("/")
            for start in range(len(parts)):
                endings.setdefault("/".join(parts[start:]), []).append(name)
        return endings

    @cached_property
    def _keys(self) -> dict[str, Any]:
        return {normal_form(str(key)): key for key in self.recordings}


def _stem(name: str) -> str:
    stem, suffix = os.path.splitext(name := normal_form(name).replace("\\", "/"))
    return stem if suffix.lower() in AUDIO_SUFFIXES else name


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield visible files in sorted order, following links but not their loops."""
    if (real := folder.resolve()) in ancestors:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from walk(path, (*ancestors, real))
        elif path.is_file() or path.suffix.lower() in AUDIO_SUFFIXES:  # a broken link must show
            yield path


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
