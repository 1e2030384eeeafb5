"""HTK feature files."""

import os
import struct

import numpy as np
from numpy.typing import NDArray

from skspk.io._table import FilePath

_HEADER_BYTES = 12
_BASE_KIND, _COMPRESSED, _CHECKSUM = 0o77, 0o2000, 0o10000
_FLOAT_KINDS = {1, 2, 3, 4, 6, 7, 8, 9, 11}  # not waveforms, IREFC or VQ symbols


def read_htk(path: FilePath) -> NDArray[np.float32]:
    """Read an HTK feature file, plain or compressed, in either byte order.

    Parameters
    ----------
    path : str or path-like
        The file, as ``HCopy`` writes it.

    Returns
    -------
    frames : ndarray of shape (n_frames, n_features)
        The features, as float32.

    Examples
    --------
    >>> import struct
    >>> from pathlib import Path
    >>> from skspk.io import read_htk
    >>> header = struct.pack(">iihh", 2, 100_000, 12, 9)
    >>> _ = Path("a.htk").write_bytes(header + struct.pack(">6f", *range(6)))
    >>> read_htk("a.htk")
    array([[0., 1., 2.],
           [3., 4., 5.]], dtype=float32)
    """
    if (layout := _read_layout(path)) is None:
        raise ValueError(
            f"{path} is truncated, or is not an HTK feature file: its header does not describe "
            f"{os.path.getsize(path):,} bytes of features. Copy or extract it again."
        )
    order, n_rows, row_bytes, compressed = layout
    body = np.fromfile(path, np.uint8, n_rows * row_bytes, offset=_HEADER_BYTES)
    if not compressed:
        return body.view(f"{order}f4").reshape(n_rows, row_bytes // 4).astype(np.float32)
    # The first four rows hold two float32 vectors.
    scale, offset = body[: 4 * row_bytes].view(f"{order}f4").reshape(2, -1)
    codes = body[4 * row_bytes :].view(f"{order}i2").reshape(n_rows - 4, row_bytes // 2)
    return (codes + offset) / scale


def is_htk(path: FilePath) -> bool:
    """HTK files have no magic number or fixed suffix, but their header predicts their size."""
    return _read_layout(path) is not None


def _read_layout(path: FilePath) -> tuple[str, int, int, bool] | None:
    """The byte order, the number of rows, the bytes in each, and whether they are compressed."""
    with open(path, "rb") as file:
        header = file.read(_HEADER_BYTES).ljust(_HEADER_BYTES)
    for order in "><":
        n_rows, _, row_bytes, kind = struct.unpack(f"{order}IIHH", header)
        compressed = bool(kind & _COMPRESSED)
        size = _HEADER_BYTES + n_rows * row_bytes + (2 if kind & _CHECKSUM else 0)
        whole = (row_bytes % 2 == 0 and n_rows >= 4) if compressed else row_bytes % 4 == 0
        is_features = kind & _BASE_KIND in _FLOAT_KINDS and row_bytes and whole
        if is_features and size == os.path.getsize(path):
            return order, n_rows, row_bytes, compressed
    return None
