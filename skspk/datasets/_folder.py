"""List a folder of audio, feature or vector files."""

from pathlib import Path

import soundfile

from skspk._base.messages import shorten
from skspk.datasets._layout import read_layout
from skspk.datasets._pattern import match_all
from skspk.datasets._utterances import Utterance, read_role, read_speaker
from skspk.io._arrays import read_array
from skspk.io.htk import is_htk
from skspk.io.identifiers import AUDIO_SUFFIXES, walk

ARRAY_SUFFIXES = frozenset({".fbank", ".fea", ".htk", ".mfc", ".mfcc", ".npy", ".plp"})


def list_folder(root: Path, pattern: str | None) -> list[Utterance]:
    audio = list_audio(root)
    paths = audio or [path for path in walk(root) if holds_array(path)]
    if not paths:
        raise ValueError(
            f"{root} has no audio files. Arrange them as speaker/file or speaker/session/file, "
            "or pass a manifest."
        )
    names = [path.relative_to(root).as_posix() for path in paths]
    places = read_layout(root, names) if pattern is None else match_all(pattern, names)
    utterances = []
    for name, path, place in zip(names, paths, places, strict=True):
        where = shorten(path)
        utterances.append(
            Utterance(
                name,
                str(path) if audio else read_array(path),
                read_speaker(place["speaker"], where) if "speaker" in place else name,
                session=place.get("session", name),
                role=read_role(place["role"], where) if place.get("role") else "",
                sex=place.get("sex", ""),
            )
        )
    return utterances


def list_audio(root: Path) -> list[Path]:
    """The audio files in a folder and those below it, in sorted order."""
    return [path for path in walk(root) if _is_audio(path)]


def holds_array(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in ARRAY_SUFFIXES or (suffix not in AUDIO_SUFFIXES and is_htk(path))


def _is_audio(path: Path) -> bool:
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    try:
        # libsndfile takes MATLAB's matrices for audio.
        return not soundfile.info(path).format.startswith("MAT")
    except soundfile.LibsndfileError:
        return False
