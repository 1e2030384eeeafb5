"""Telling arrays apart by their content, at the speed of memory.

A search checks all its frames at every fit, and SHA-256 would make it a tenth slower. This
guards against chance, not against someone who wants a collision.
"""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime.compiler import kernel, read_only

_LANES = 16
# The golden ratio's fraction, and another odd number with no pattern in its bits.
_FIRST, _SECOND = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03)


def fingerprint(array: NDArray) -> tuple[str, tuple[int, ...], bytes]:
    """A value that is equal for arrays of equal type, shape and bytes."""
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    whole = len(content) // (8 * _LANES) * (8 * _LANES)
    states = np.ones(_LANES, np.uint64)
    _absorb(read_only(content[:whole].view(np.uint64)), states)
    return array.dtype.str, array.shape, states.tobytes() + content[whole:].tobytes()


@kernel
def _absorb(words: NDArray, states: NDArray) -> None:
    """Each step can be undone, so changing one word always changes its lane's state."""
    for start in range(0, len(words), _LANES):
        for lane in range(_LANES):
            word = words[np.uintp(start + lane)] * _FIRST
            mixed = (states[lane] + (word ^ (word >> np.uint64(32)))) * _SECOND
            states[lane] = mixed ^ (mixed >> np.uint64(29))
