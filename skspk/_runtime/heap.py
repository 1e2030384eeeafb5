"""Giving freed memory back to the system."""

import ctypes
import sys


def release_free_memory() -> None:
    """glibc keeps the small arrays that threads have freed, and cannot use them for large ones.

    Between the stages of a long fit, that is a third of its memory.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
