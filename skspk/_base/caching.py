"""Results kept by a joblib ``memory=``, under keys that change whenever the result could."""

import hashlib
import os
import pickle
import stat
import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray
from sklearn.utils.validation import check_memory

from skspk._runtime.fingerprint import fingerprint

# Raise this when a change to the numerics outdates cached features or UBMs.
_REVISION = 5
# File times are coarse: a file this young could change again without its times showing it.
_SETTLED_SECONDS = 3.0
_ENTRY_BYTES = 1000


def _sealed(key: str, work: Callable[[], Any]) -> tuple[bytes, int]:
    content = pickle.dumps(work(), pickle.HIGHEST_PROTOCOL)
    return content, zlib.crc32(content)


def _is_intact(entry: Any) -> bool:
    """joblib notices an entry that it cannot unpickle, but not damage within an array."""
    match entry:
        case (bytes(content), int(checksum)):
            return zlib.crc32(content) == checksum
    return False


def open_cache(memory: Any) -> Callable[[Any, Callable[[], Any]], Any]:
    """Return ``recall(key, work)``, which does ``work`` unless ``memory`` holds its result."""
    if isinstance(memory, os.PathLike):
        memory = os.fspath(memory)
    cached = check_memory(memory).cache(_sealed, ignore=["work"], verbose=0)
    # joblib sets up its folder at the first call, which must not happen in two threads at once.
    cached.check_call_in_cache("", None)

    def recall(key: Any, work: Callable[[], Any]) -> Any:
        arguments = repr((_REVISION, key)), work
        entry = cached(*arguments)
        if not _is_intact(entry):
            entry, _ = cached.call(*arguments)
        return pickle.loads(entry[0])

    return recall


class _Recent:
    """The results used last, up to a size in bytes."""

    def __init__(self, most_bytes: int) -> None:
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._room = most_bytes
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        """A result, or ``None``."""
        with self._lock:
            if (result := self._results.get(key)) is not None:
                self._results.move_to_end(key)
            return result

    def recall(self, key: Hashable, work: Callable[[], Any]) -> Any:
        """The result of ``work``, which has ``nbytes``. The caller must leave it as it is."""
        if (result := self.get(key)) is not None:
            return result
        result = work()
        with self._lock:
            if self._results.setdefault(key, result) is result:
                self._room -= result.nbytes + _ENTRY_BYTES
            while self._room < 0:
                self._room += self._results.popitem(last=False)[1].nbytes + _ENTRY_BYTES
        return result


# Only steps under a ``memory=`` use it. It holds a search over about ten hours of speech.
recent_results = _Recent(2**30)


def recall_by_content(
    settings: Hashable, arrays: Sequence[NDArray], work: Callable[[], Any]
) -> Any:
    """Keep in this process a result that depends on ``settings`` and the ``arrays`` alone."""
    return recent_results.recall((settings, *map(fingerprint, arrays)), work)


def file_digest(path: str | os.PathLike[str]) -> str | None:
    """A fingerprint of a regular file's content. It is read again whenever it may have changed."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None  # Whoever reads it will say what is wrong.
    if not stat.S_ISREG(status.st_mode):
        return None
    stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
    return (_digest if is_settled else _digest.__wrapped__)(os.fspath(path), stamp)


@lru_cache(maxsize=2**17)
def _digest(path: str, stamp: tuple[int, ...]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
