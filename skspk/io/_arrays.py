"""Files that hold one utterance's features or vector: HTK's and NumPy's."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skspk.io._table import FilePath
from skspk.io.htk import read_htk


def read_array(path: FilePath) -> NDArray:
    """Read frames, ``(n_frames, n_features)``, or a vector."""
    if Path(path).suffix.lower() != ".npy":
        return read_htk(path)
    try:
        # Mapped, so that a damaged header cannot claim more memory than the file holds.
        array = np.array(np.lib.format.open_memmap(path, mode="r"))
    except ValueError:
        raise ValueError(f"{path} is truncated, or is no NumPy array of numbers.") from None
    while array.ndim > 1 and len(array) == 1:  # networks give a batch of one
        array = array[0]
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise ValueError(f"{path} holds neither a vector nor frames. Save a 1-D or 2-D array.")
    return array
