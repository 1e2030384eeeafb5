"""A whole fitted system in one file, which runs no code when it is opened."""

import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skspk.persistence.encoding import Decoder, Encoder

FORMAT_VERSION = 1
_CONTENTS = "system.json"


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted estimator, pipeline or wrapper; of a search, its best estimator.

    The file is replaced in one step, so a crash leaves the old one whole. Every later version of
    skspk opens it. ``memory`` settings are not saved.

    Parameters
    ----------
    estimator : fitted estimator
        Made of skspk's estimators, and those of scikit-learn that hold only numbers and arrays.
    path : str or path-like

    Examples
    --------
    >>> import skspk
    >>> scorer = skspk.CosineScorer().fit([[1, 0], [0, 1]], ["ann", "bob"])
    >>> skspk.save(scorer, "system.skspk")
    """
    check_is_fitted(estimator)
    encoder = Encoder()
    contents = json.dumps({"format": FORMAT_VERSION, "system": encoder.encode(estimator)})
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: its folder does not exist.")
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_CONTENTS), contents)
                for number, array in enumerate(encoder.arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        npy.write_array(member, array, version=(1, 0), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by :func:`save`. Nothing in it is run or unpickled.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator

    Examples
    --------
    >>> import skspk
    >>> skspk.save(skspk.CosineScorer().fit([[1, 0], [0, 1]], ["ann", "bob"]), "system.skspk")
    >>> skspk.load("system.skspk").predict([[0.9, 0.2]]).tolist()
    ['ann']
    """
    with open(path, "rb") as file:
        try:
            return _read(zipfile.ZipFile(file), os.fstat(file.fileno()).st_size)
        except zipfile.BadZipFile as error:
            raise ValueError(f"{path} is truncated, damaged or no skspk model: {error}.") from error
        except Exception as error:  # A damaged file can break the decoding in any way.
            raise ValueError(f"{path} cannot be loaded: {error}") from error


def _read(archive: zipfile.ZipFile, file_size: int) -> Any:
    if sum(member.file_size for member in archive.infolist()) > file_size:
        raise zipfile.BadZipFile("it claims to hold more than its own size")
    if _CONTENTS not in archive.namelist():
        raise zipfile.BadZipFile(f"it has no {_CONTENTS}")
    contents = json.loads(archive.read(_CONTENTS))
    if contents["format"] != FORMAT_VERSION:
        raise ValueError(f"its format, {contents['format']}, needs a newer skspk. Upgrade it.")
    arrays = [_read_array(archive, f"{n}.npy") for n in range(len(archive.infolist()) - 1)]
    return Decoder(arrays).decode(contents["system"])


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if math.prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
            raise zipfile.BadZipFile(f"{name} claims the shape {shape}, more than it holds")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def editing(path: str | os.PathLike[str]) -> Iterator[Any]:
    """Load a saved system, and save it again when the block ends without an error.

    Others who edit the same file wait their turn, so that no one's change is lost.

    Parameters
    ----------
    path : str or path-like

    Examples
    --------
    >>> import skspk
    >>> skspk.save(skspk.CosineScorer().fit([[1, 0], [0, 1]], ["ann", "bob"]), "system.skspk")
    >>> with skspk.editing("system.skspk") as system:
    ...     _ = skspk.enroll(system, [[-1, -1]], ["cyd"])
    >>> skspk.load("system.skspk").classes_.tolist()
    ['ann', 'bob', 'cyd']
    """
    from filelock import FileLock

    path = Path(path).resolve(strict=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        system = load(path)
        yield system
        save(system, path)
