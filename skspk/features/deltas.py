"""How features change from frame to frame."""

import numpy as np

from skspk.features import kernels
from skspk.gmm.mixture import Array


def deltas(frames: Array) -> Array:
    """The slope of each feature, regressed over five frames."""
    out = np.empty(frames.shape, frames.dtype)
    kernels.deltas(np.ascontiguousarray(frames).reshape(len(out), -1), out.reshape(len(out), -1))
    return out
