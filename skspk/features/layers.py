"""What the two small networks of the front end have in common."""

from functools import cache
from importlib.resources import files

import numpy as np

from skspk.gmm.mixture import Array


@cache
def load_weights(network: str) -> dict[str, Array]:
    """Read a network's trained weights."""
    with (files(__package__) / f"{network}.npz").open("rb") as file, np.load(file) as stored:
        return {name: np.ascontiguousarray(stored[name], np.float32) for name in stored}


def convolve(steps: Array, taps: Array, bias: Array, dilation: int) -> Array:
    """A rectified layer that sees each step, and those ``dilation`` before and after it."""
    before, now, after = steps @ taps
    now += bias
    now[dilation:] += before[:-dilation]
    now[:-dilation] += after[dilation:]
    return np.maximum(now, 0, out=now)
