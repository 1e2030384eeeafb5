"""What the two small networks of the front end have in common."""

from functools import cache
from importlib.resources import files

import numpy as np

from skspk._runtime.compiler import kernel
from skspk.gmm.mixture import Array


@cache
def load_weights(network: str) -> dict[str, Array]:
    """Read a network's trained weights."""
    with (files(__package__) / f"{network}.npz").open("rb") as file, np.load(file) as stored:
        return {name: np.ascontiguousarray(stored[name], np.float32) for name in stored}


def convolve(steps: Array, taps: Array, bias: Array, dilation: int, add_to: Array) -> None:
    """Add a rectified layer that sees each step, and those ``dilation`` before and after it."""
    _rectify(steps @ taps, bias, dilation, add_to)


@kernel
def _rectify(products: Array, bias: Array, dilation: int, add_to: Array) -> None:
    nothing = np.zeros(len(bias), np.float32)
    for t in range(len(add_to)):
        before = products[0, t - dilation] if t >= dilation else nothing
        after = products[2, t + dilation] if t + dilation < len(add_to) else nothing
        now, out = products[1, t], add_to[t]
        for i in range(len(bias)):
            out[i] += max(now[i] + bias[i] + before[i] + after[i], np.float32(0))
