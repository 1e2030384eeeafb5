"""Decode audio files: by libsndfile where it can, and otherwise by FFmpeg.

Errors here are predicates ("is truncated..."), to which `naming` adds the subject.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from skspk._base.messages import name_file
from skspk.io import _ffmpeg, _libsndfile
from skspk.io._encoded import Encoded, Source, content_of
from skspk.io._leftovers import file_starts, ogg_end
from skspk.io._limits import HEADERLESS, TRUNCATED, check_rate, check_size, span
from skspk.io._sound import Header, Sound, join


class TooLongError(MemoryError, ValueError):
    """One recording does not fit in memory, which makes it as unusable as a damaged one."""

    @classmethod
    def of(cls, subject: str) -> "TooLongError":
        return cls(f"{subject} does not fit in memory. Cut it into shorter recordings.")


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put a subject before the message of a ValueError."""
    try:
        yield
    except MemoryError:
        raise TooLongError.of(name_file(subject)) from None
    except ValueError as error:
        raise ValueError(f"{name_file(subject)} {error}") from error.__cause__


class Decoder:
    """Reads stretches of one file, from any thread. A file that cannot seek is decoded once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._header: Header | None = None
        self._is_all_declared = False
        self._whole: Sound | None = None

    def header(self) -> Header:
        self._header = self._header or read_header(self._source)
        return self._header

    def size(self) -> tuple[int, int]:
        """The number of samples and their rate: from the header, if that can be trusted."""
        _check_exists(self._source)
        if (file := _libsndfile.open_file(self._source)) is not None:
            with file:
                is_declared = file.frames and _libsndfile.is_all_declared(file, self._source)
                if is_declared and self._seek(0, 1 / file.samplerate):
                    return file.frames, check_rate(file.samplerate)
        samples, rate = self.read(None, None)
        return len(samples), rate

    def read(self, start: float | None, end: float | None) -> Sound:
        if self._whole is None and (sound := self._seek(start, end)):
            return sound
        with self._lock:
            self._whole = self._whole or _decode_joined(self._source)
        samples, rate = self._whole
        first, last = span(start, end, len(samples), rate)
        return Sound(samples if start is None and end is None else samples[first:last].copy(), rate)

    def _seek(self, start: float | None, end: float | None) -> Sound | None:
        _check_exists(self._source)
        if (file := _libsndfile.open_file(self._source)) is None:
            return None
        with file:
            if not (self._is_all_declared or _libsndfile.is_inside(file, end)):
                self._is_all_declared = _libsndfile.is_all_declared(file, self._source)
                if not self._is_all_declared:
                    return None
            return _libsndfile.read_stretch(file, self._source, start, end)


def read_header(source: Source) -> Header:
    _check_exists(source)
    if (file := _libsndfile.open_file(source)) is None:
        return _ffmpeg.read_header(source)
    with file:
        return Header(check_rate(file.samplerate), file.channels)


def _decode_joined(source: Source) -> Sound:
    """Decode all of a file, which may be several that were joined, as the links of an Ogg are."""
    with content_of(source) as content:
        starts = file_starts(content)
        if len(starts) == 1:
            return _decode_one(source)
        sounds: list[Sound] = []
        seconds = 0.0
        for start, stop in pairwise([*starts, len(content)]):
            with naming(f"joins {len(starts)} files, and the one at byte {start:,}"):
                sounds.append(_decode_one(Encoded(content[start:stop])))
            seconds += len(sounds[-1].samples) / sounds[-1].rate
            check_size(int(seconds * sounds[0].rate), sounds[0].samples.shape[1], sounds[0].rate)
    return join(sounds, read_header(source).rate)


def _decode_one(source: Source) -> Sound:
    with content_of(source) as content:
        # Both decoders take an Ogg's length from the last page that they happen to find.
        if content[:4] == b"OggS" and (end := ogg_end(content)) != len(content):
            if end is None:
                raise ValueError(TRUNCATED)
            source = Encoded(content[:end])
    if (file := _libsndfile.open_file(source)) is None:
        return _ffmpeg.decode(source)
    with file:
        return _libsndfile.read_all(file, source)


def _check_exists(source: Source) -> None:
    if isinstance(source, Encoded):
        if not source:
            raise ValueError("is empty. Send it again, or remove it.")
        return
    if not os.path.exists(source):
        raise FileNotFoundError(
            f"{name_file(source)} does not exist. Check the path, or remove it."
        )
    if not os.path.isfile(source):
        advice = "; load_corpus lists those of a folder" if os.path.isdir(source) else " or pipes"
        raise ValueError(f"is not a file. Pass audio files{advice}.")
    if not os.path.getsize(source):
        raise ValueError("is empty. Copy it again, or remove it.")
    if source.lower().endswith((".raw", ".pcm")):
        raise ValueError(f"has no header to give its rate and encoding. {HEADERLESS}")
