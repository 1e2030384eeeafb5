"""Saving, loading and editing the file that holds a system."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

from sklearn.utils.validation import check_is_fitted

from skspk._base.messages import shorten
from skspk._runtime.files import locking, replacing
from skspk.persistence.archive import Archive, write_archive
from skspk.persistence.decoding import Decoder
from skspk.persistence.encoding import Encoder

FORMAT_VERSION = 3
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
    with replacing(path) if isinstance(path, str | os.PathLike) else nullcontext(path) as file:
        write_archive(file, contents, encoder.arrays)


def load(path: File, *, mmap: bool = False) -> Any:
    """Open a file written by :func:`save`. Nothing in it is run or unpickled.

    Parameters
    ----------
    path : str, path-like or open binary file
    mmap : bool, default=False
        Use a path's arrays where they lie, which is quicker with many speakers. All are still
        checked. While the system is in use, the file may be replaced, as :func:`save` does, but
        not overwritten in place, as ``cp`` does.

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
            contents = (archive := Archive(file, mmap and is_path)).read_contents()
            if (version := contents["format"]) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"its format, {shorten(version)}, needs a newer skspk. Upgrade it."
                )
            return Decoder(archive.read_arrays(), version).decode(contents["system"])
        except BadZipFile as error:
            raise ValueError(
                f"{name} is truncated, damaged or no skspk model: {str(error)[:200]}."
            ) from error
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # A damaged file can break the decoding in any way.
            raise ValueError(f"{name} cannot be loaded: {str(error)[:200]}") from error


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
