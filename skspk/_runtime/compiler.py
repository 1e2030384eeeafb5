"""How kernels are compiled."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

import numba
from numpy.typing import NDArray


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ``function`` on first use, cache it on disk, and let it run without the GIL."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy")
    try:
        return compile_(function)
    except RuntimeError:
        # Neither the installation nor the home folder is writable. Set for all of numba,
        # because librosa cannot even be imported without a cache folder.
        folder = tempfile.mkdtemp(prefix="skspk-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        vars(numba.config)["CACHE_DIR"] = folder
        return compile_(function)


def read_only(array: NDArray) -> NDArray:
    """View an input as read-only, so that one compilation serves memory maps and arrays alike."""
    view = array.view()
    view.flags.writeable = False
    return view
