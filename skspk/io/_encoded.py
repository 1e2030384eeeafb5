"""Audio files that are in memory, and open files on their way there."""

import io
import math
import mmap
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from skspk._base.messages import name_file


class Encoded(bytes):
    """The content of an audio file. It prints as a name, never as its bytes."""

    name = ""

    def __str__(self) -> str:
        return self.name or f"<{len(self):,} bytes>"

    __repr__ = __str__


Source = str | Encoded

MAX_PIPED_BYTES = 2**30  # nine hours of 16-bit samples at 16 kHz

# A pipe can be read only once, but a pipeline reads a recording in `fit` and in `transform`.
_drained: weakref.WeakKeyDictionary[Any, Encoded] = weakref.WeakKeyDictionary()
# What is left in a pipe that was refused must not pass for its audio.
_refused: weakref.WeakSet[Any] = weakref.WeakSet()
# One open file may be in two threads' lists. Each has its own lock, since a read can block.
_locks: weakref.WeakKeyDictionary[Any, threading.Lock] = weakref.WeakKeyDictionary()


def open_binary(source: Source) -> IO[bytes]:
    return io.BytesIO(source) if isinstance(source, Encoded) else open(source, "rb")


@contextmanager
def content_of(source: Source) -> Iterator[bytes | mmap.mmap]:
    """A file's bytes, to search. A large file, such as a video, is not loaded."""
    with open_binary(source) as file:
        if isinstance(source, Encoded) or os.path.getsize(source) < 2**24:
            yield file.read()
        else:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                yield content


def is_encoded(source: Any) -> bool:
    """Whether ``source`` is the bytes of a file, or an open file."""
    is_file = callable(getattr(source, "read", None))
    return is_file or isinstance(source, bytes | bytearray | memoryview)


def is_pipe(source: Any) -> bool:
    """Whether ``source`` is the path of something that can be read only once."""
    exists = isinstance(source, str | os.PathLike) and os.path.exists(source)
    return exists and Path(source).is_fifo()


def to_encoded(source: Any, name: Any = None) -> Encoded:
    """Take some bytes, or all of a pipe or an open file, which keeps its position."""
    if isinstance(source, Encoded):
        return source
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as pipe:
            return read_to_end(pipe, os.fspath(source))
    if hasattr(source, "read"):
        with _locks.setdefault(source, threading.Lock()):
            return _read_whole(source)
    content = Encoded(source)
    content.name = os.fspath(name) if isinstance(name, str | os.PathLike) else ""
    return content


def read_to_end(file: Any, name: Any, most: float | None = None) -> Encoded:
    """Read the rest of an open file. A pipe need have no end, so by default there is a limit."""
    content, most = bytearray(), most or MAX_PIPED_BYTES
    while file not in _refused and (chunk := file.read(2**20)) != b"":
        if not isinstance(chunk, bytes | bytearray):
            raise ValueError(
                f"{_subject(file, name)} reads as {type(chunk).__name__}. "
                "Pass bytes, or a file that reads as bytes."
            )
        content += chunk
        if len(content) > most:
            _refused.add(file)
    if file in _refused:
        raise ValueError(
            f"{_subject(file, name)} sends more than the {most:,} bytes that are taken from a "
            "pipe. Save the audio as a file, and pass its path."
        )
    return to_encoded(content, name)


def _read_whole(file: Any) -> Encoded:
    name = getattr(file, "name", None)
    if getattr(file, "closed", False):
        if file in _drained:
            return _drained[file]
        raise ValueError(f"{_subject(file, name)} is closed. Keep it open, or pass its bytes.")
    if isinstance(file, io.TextIOBase):
        raise ValueError(f'{_subject(file, name)} is open as text. Open it with "rb".')
    if hasattr(file, "seekable") and file.seekable():
        position = file.tell()
        file.seek(0)
        content = read_to_end(file, name, math.inf)
        file.seek(position)
        return content
    if (content := read_to_end(file, name)) or file not in _drained:
        _drained[file] = content
    return _drained[file]


def _subject(file: Any, name: Any) -> str:
    return name_file(name) if isinstance(name, str) else f"The {type(file).__name__}"
