"""Saving, loading and editing the zip file that holds a system."""

import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from pathlib import Path
from typing import IO, Any, BinaryIO

from numpy.lib import format as npy
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skspk._base.messages import shorten
from skspk._runtime.files import locking, replacing
from skspk.persistence.decoding import Decoder
from skspk.persistence.encoding import Encoder, Stack

FORMAT_VERSION = 3
_CONTENTS = "system.json"
File = str | os.PathLike[str] | BinaryIO


def save(estimator: Any, path: File) -> None:
    """Save a fitted estimator, pipeline or wrapper; of a search, its best estimator.

    The file is replaced in one step, so a crash leaves the old one whole. Every later version of
    skspk opens it. ``memory`` settings are not saved.

    Parameters
    ----------
    estimator : fitted estimator
        Made of skspk's estimators, and those of scikit-learn that hold only numbers and arrays.
    path : str, path-like or open binary file

    Examples
    --------
    >>> import skspk
    >>> scorer = skspk.CosineScorer().fit([[1, 0], [0, 1]], ["ann", "bob"])
    >>> skspk.save(scorer, "system.skspk")
    """
    check_is_fitted(estimator)
    encoder = Encoder()
    contents = json.dumps({"format": FORMAT_VERSION, "system": encoder.encode(estimator)})
    opened = replacing(path) if isinstance(path, str | os.PathLike) else nullcontext(path)
    with opened as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_CONTENTS), contents)
        for number, array in enumerate(encoder.arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                _write_array(member, array)


def _write_array(member: IO[bytes], array: Stack) -> None:
    if array.shape == array.pieces[0].shape:  # It keeps its layout, on which rounding depends.
        return npy.write_array(member, array.pieces[0], version=(1, 0), allow_pickle=False)
    kind = npy.dtype_to_descr(array.pieces[0].dtype)
    npy.write_array_header_1_0(
        member, {"descr": kind, "fortran_order": False, "shape": array.shape}
    )
    for piece in array.pieces:
        member.write(piece.tobytes())


def load(path: File) -> Any:
    """Open a file written by :func:`save`. Nothing in it is run or unpickled.

    Parameters
    ----------
    path : str, path-like or open binary file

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
    is_path = isinstance(path, str | os.PathLike)
    with open(path, "rb") if isinstance(path, str | os.PathLike) else BytesIO(path.read()) as file:
        name = path if is_path else getattr(path, "name", "The file")
        try:
            return _read(zipfile.ZipFile(file), file.seek(0, os.SEEK_END))
        except zipfile.BadZipFile as error:
            raise ValueError(
                f"{name} is truncated, damaged or no skspk model: {str(error)[:200]}."
            ) from error
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # A damaged file can break the decoding in any way.
            raise ValueError(f"{name} cannot be loaded: {str(error)[:200]}") from error


def _read(archive: zipfile.ZipFile, file_size: int) -> Any:
    if sum(member.file_size for member in archive.infolist()) > file_size:
        raise zipfile.BadZipFile("it claims to hold more than its own size")
    if _CONTENTS not in archive.namelist():
        raise zipfile.BadZipFile(f"it has no {_CONTENTS}")
    contents = json.loads(archive.read(_CONTENTS))
    if contents["format"] not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"its format, {shorten(contents['format'])}, needs a newer skspk. Upgrade it."
        )
    arrays = [_read_array(archive, f"{n}.npy") for n in range(len(archive.infolist()) - 1)]
    return Decoder(arrays, contents["format"]).decode(contents["system"])


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray:
    with archive.open(name) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        if math.prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
            raise zipfile.BadZipFile(f"{name} claims the shape {shape}, more than it holds")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def editing(
    path: str | os.PathLike[str], *, create: Callable[[], Any] | None = None
) -> Iterator[Any]:
    """Load a saved system, and save it again when the block ends without an error.

    Others who edit the same file wait their turn, so that no one's change is lost.

    Parameters
    ----------
    path : str or path-like
    create : callable, default=None
        Gives the system to start from if there is no such file, as ``load_pretrained`` does.

    Examples
    --------
    >>> import skspk
    >>> skspk.save(skspk.CosineScorer().fit([[1, 0], [0, 1]], ["ann", "bob"]), "system.skspk")
    >>> with skspk.editing("system.skspk") as system:
    ...     _ = skspk.enroll(system, [[-1, -1]], ["cyd"])
    >>> skspk.load("system.skspk").classes_.tolist()
    ['ann', 'bob', 'cyd']
    """
    path = Path(path).resolve(strict=create is None)
    with locking(path):
        system = load(path) if create is None or path.exists() else create()
        yield system
        save(system, path)
