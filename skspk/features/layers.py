"""What the two small networks of the front end have in common."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from skspk._runtime.compiler import kernel
from skspk._runtime.lazy import lazy
from skspk.features.filters import Filters, Framing
from skspk.gmm.mixture import Array

# The default framing of wide-band cepstra, whose spectrogram can therefore be shared.
FRAMING = Framing(rate=16000, length=400, step=160, preemphasis=0.97, trims_zeros=True)


@dataclass(frozen=True, eq=False)
class SmallNetwork:
    """The filters that make a network's input, and its float16 weights by name."""

    filters: Filters
    weights: dict[str, Array]

    @property
    def framing(self) -> Framing:
        """That of the spectrogram that it takes."""
        return self.filters.framing

    @lazy
    def weights32(self) -> dict[str, Array]:
        """The weights to compute with."""
        return {name: np.ascontiguousarray(w, np.float32) for name, w in self.weights.items()}

    def __reduce__(self) -> tuple:
        return type(self), tuple(getattr(self, name) for name in self.__dataclass_fields__)


def load_weights(network: str) -> dict[str, Array]:
    """Read the trained weights of a network that comes with the package."""
    with (files(__package__) / f"{network}.npz").open("rb") as file, np.load(file) as stored:
        return dict(stored)


def convolve(steps: Array, taps: Array, bias: Array, dilation: int, add_to: Array) -> None:
    """Add a rectified layer that sees each step, and those ``dilation`` before and after it."""
    products = steps @ taps
    if dilation < 1 or products.shape != (3, *add_to.shape) or bias.shape != add_to.shape[1:]:
        raise ValueError("the saved network's layers do not fit together.")
    _rectify(products, bias, dilation, add_to)


@kernel
def _rectify(products: Array, bias: Array, dilation: int, add_to: Array) -> None:
    nothing = np.zeros(len(bias), np.float32)
    for t in range(len(add_to)):
        before = products[0, t - dilation] if t >= dilation else nothing
        after = products[2, t + dilation] if t + dilation < len(add_to) else nothing
        now, out = products[1, t], add_to[t]
        for i in range(len(bias)):
            out[i] += max(now[i] + bias[i] + before[i] + after[i], np.float32(0))
