"""Audio files that are in memory, and open files on their way there."""

import io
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

# A pipe can be read only once, but a pipeline reads a recording in `fit` and in `transform`.
_drained: weakref.WeakKeyDictionary[Any, Encoded] = weakref.WeakKeyDictionary()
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
        return to_encoded(Path(source).read_bytes(), source)
    if hasattr(source, "read"):
        with _locks.setdefault(source, threading.Lock()):
            return _read_whole(source)
    content = Encoded(source)
    content.name = os.fspath(name) if isinstance(name, str | os.PathLike) else ""
    return content


def _read_whole(file: Any) -> Encoded:
    name = getattr(file, "name", None)
    subject = name_file(name) if isinstance(name, str) else f"The {type(file).__name__}"
    if getattr(file, "closed", False):
        if file in _drained:
            return _drained[file]
        raise ValueError(f"{subject} is closed. Keep it open, or pass its bytes.")
    if isinstance(file, io.TextIOBase):
        raise ValueError(f'{subject} is open as text. Open it with "rb".')
    can_seek = hasattr(file, "seekable") and file.seekable()
    if can_seek:
        position = file.tell()
        file.seek(0)
    data = file.read()
    if can_seek:
        file.seek(position)
    if not isinstance(data, bytes | bytearray):
        raise ValueError(
            f"{subject} reads as {type(data).__name__}. Pass bytes, or a file that reads as bytes."
        )
    if not can_seek and (data or file not in _drained):
        _drained[file] = to_encoded(data, name)
    return to_encoded(data, name) if can_seek else _drained[file]
