"""A mixture in 16 bits, which finds the few components that are worth computing exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skspk._runtime.shorts import LONGEST_ROW, rounded
from skspk._runtime.simd import MULTIPLIES_SHORTS, aligned_zeros, padded, to_panels

# A component with longer coefficients is narrow, and always computed exactly.
_LONGEST_COMPONENT = 50
# With fewer, or with more narrow ones, the exact work that follows costs what screening saves.
_FEWEST_COMPONENTS, _FEWEST_FEATURES, _MOST_NARROW = 256, 20, 0.03


class Screen(NamedTuple):
    """The rounded coefficients of ``[1, z, z²]``, and the exact terms of single components."""

    panels: NDArray[np.int32]
    scales: NDArray[np.float32]
    constants: NDArray[np.float32]
    narrow: NDArray[np.intp]
    rows: NDArray[np.float32]  # Slopes, then intercepts, (n_components, 2, padded n_features)
    peaks: NDArray[np.float32]


def make_screen(peaks: NDArray, slopes: NDArray, intercepts: NDArray) -> Screen | None:
    """Screen ``peak - Σ (slope × z + intercept)²``, with a row for each lane, if that pays."""
    n_components, n_features = slopes.shape
    if not MULTIPLIES_SHORTS or n_components < _FEWEST_COMPONENTS or n_features < _FEWEST_FEATURES:
        return None
    unrounded = np.zeros((n_components, 1), np.float32)
    scales, pairs = rounded(np.hstack([unrounded, -2 * slopes * intercepts, -slopes * slopes]))
    narrow = np.flatnonzero(~(scales * LONGEST_ROW <= _LONGEST_COMPONENT))
    if len(narrow) > _MOST_NARROW * n_components:
        return None
    rows = aligned_zeros((n_components, 2, padded(n_features)), np.float32)
    rows[:, 0, :n_features], rows[:, 1, :n_features] = slopes, intercepts
    constants = peaks - np.einsum("cf,cf->c", intercepts, intercepts)
    return Screen(to_panels(pairs), scales, constants, narrow, rows, peaks)
