"""How kernels are compiled."""

import atexit
import shutil
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numpy.typing import NDArray

from skspk._runtime import simd

# numba's cache notices changes only to a kernel's own file, not to the vector code that it inlines.
_VECTOR_CODE = f"{simd.WIDE_LANES}_{zlib.crc32(Path(simd.__file__).read_bytes()):08x}"


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ``function`` on first use, cache it on disk, and let it run without the GIL."""
    function.__qualname__ += f"_{_VECTOR_CODE}"  # which names its cache files
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy")
    return with_cache_folder(lambda: compile_(function))


def with_cache_folder(define: Callable[[], Any]) -> Any:
    """Define or import cached kernels, which numba refuses unless it has a folder to write to."""
    try:
        return define()
    except RuntimeError:
        # Neither the installation nor the home folder is writable.
        folder = tempfile.mkdtemp(prefix="skspk-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        vars(numba.config)["CACHE_DIR"] = folder
        return define()


def read_only(array: NDArray) -> NDArray:
    """View an input as read-only, so that one compilation serves memory maps and arrays alike."""
    view = array.view()
    view.flags.writeable = False
    return view
