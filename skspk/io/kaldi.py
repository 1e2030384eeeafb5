"""Kaldi's archives, and the keyed lists that index them. No command is ever run."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from skspk._base.messages import quote, shorten
from skspk.io._ark import read_object, read_token
from skspk.io._table import FilePath, read_lines
from skspk.io.identifiers import existing_file

_LOCATION = re.compile(r"(?P<file>.*?)(?::(?P<offset>\d{1,18}))?(?:\[(?P<ranges>[^][]*)\])?")
_RANGE = re.compile(r":|(\d{1,18}):(\d{1,18})")
_GAP = re.compile(r"[ \t]\s*")  # a no-break space may be part of a key
_ROW_TOLERANCE = 3  # as in Kaldi: ranges made from segment times overshoot a little


class Entry(NamedTuple):
    """What follows the key on a line, and the file and line to name in an error."""

    value: str
    where: str


def read_kaldi(path: FilePath) -> Any:
    """Read a Kaldi archive, the entries that an ``.scp`` file lists, or a lone array.

    Binary, compressed and text archives are read, and so are an index's
    ranges, such as ``[0:99,0:12]``. Commands are refused, never run.

    Parameters
    ----------
    path : str or path-like
        An index if its name ends in ``.scp``, and otherwise an archive.

    Returns
    -------
    arrays : dict of str to ndarray
        By key, in the file's order: matrices of shape (n_frames, n_features),
        or vectors of shape (n_values,). A file without keys, such as
        ``mean.vec`` or ``transform.mat``, gives its one array instead.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skspk.io import read_kaldi
    >>> _ = Path("feats.ark").write_text("utt1 [\\n 1 2\\n 3 4 ]\\n")
    >>> read_kaldi("feats.ark")
    {'utt1': array([[1., 2.],
           [3., 4.]], dtype=float32)}
    """
    _refuse_command(os.fspath(path), "The path")
    path = Path(path)
    if path.suffix.lower() == ".scp":
        return {key: read_entry(entry, path.parent) for key, entry in read_keyed(path).items()}
    arrays: dict[str, NDArray] = {}
    with path.open("rb") as file:
        if re.match(rb"\0B|[ \t]*\[\s", file.peek()):
            with _reading(str(path)):
                return read_object(file)
        while True:
            with _reading(f"{path}, entry {len(arrays) + 1}"):
                if not (key := read_token(file).decode()):
                    return arrays
                array = read_object(file)
            if key in arrays:
                raise ValueError(f"{path} has the key {quote(key)} twice. Remove or rename one.")
            arrays[key] = array


def read_keyed(path: Path) -> dict[str, Entry]:
    """Read lines of a key and a value, such as those of ``wav.scp`` and ``utt2spk``."""
    entries: dict[str, Entry] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        key, *value = _GAP.split(line.strip(), maxsplit=1)
        where = f"{path}, line {number}"
        if not value:
            raise ValueError(f"{where}: nothing follows {quote(key)}. Complete or remove the line.")
        if key in entries:
            raise ValueError(f"{where}: the key {quote(key)} is repeated. Remove or rename one.")
        entries[key] = Entry(value[0], where)
    return entries


def read_entry(entry: Entry, folder: Path) -> NDArray:
    """Read the array at ``file[:offset][[ranges]]``, as an index in `folder` gives it."""
    _refuse_command(entry.value, f"{entry.where}:")
    location = _LOCATION.fullmatch(entry.value)
    assert location  # every part is optional
    # Indexes hold absolute paths, which go stale when a folder is copied with its archives.
    beside = folder / Path(location["file"]).name
    path = find_file(location["file"], folder) or beside
    if not os.path.isfile(path):
        raise FileNotFoundError(
            f"{entry.where}: {shorten(location['file'])} does not exist. "
            "Correct the path, or put the archive beside this file."
        )
    with path.open("rb") as file, _reading(f"{entry.where} ({shorten(entry.value)})"):
        file.seek(min(int(location["offset"] or 0), path.stat().st_size))
        array = read_object(file)
    return array if location["ranges"] is None else _select(array, location["ranges"], entry.where)


def find_file(name: str, folder: Path) -> Path | None:
    """Kaldi's paths are relative to a recipe, which is usually above the list that has them."""
    folder = Path(os.path.abspath(folder))
    candidates = (base / name for base in (folder, *folder.parents, Path.cwd()))
    return next(filter(None, map(existing_file, candidates)), None)


def is_command(value: str) -> bool:
    return value.rstrip().endswith("|") or value.startswith("|")


def _refuse_command(value: str, subject: str) -> None:
    if is_command(value):
        raise ValueError(
            f"{subject} {quote(value)} is a command, and commands are never run. "
            "Run it yourself, save its output, and name that file instead."
        )


@contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"{where} cannot be read: {error}. Write the archive again with Kaldi's copy-feats."
        ) from None


def _select(array: NDArray, ranges: str, where: str) -> NDArray:
    """Apply ``first:last`` ranges, which include both ends."""
    error = ValueError(
        f"{where}: [{shorten(ranges)}] is not a range within shape {array.shape}. "
        "Write [first:last] or [first:last,first:last], counting from 0."
    )
    slices = []
    for axis, text in enumerate(ranges.split(",")):
        if axis >= array.ndim or not (match := _RANGE.fullmatch(text.strip())):
            raise error
        length = array.shape[axis]
        first, last = (int(match[1]), int(match[2])) if match[1] else (0, length - 1)
        if not first <= last < length + (0 if axis else _ROW_TOLERANCE) or first >= length:
            raise error
        slices.append(slice(first, last + 1))
    return array[tuple(slices)].copy()
