"""A Gaussian mixture with diagonal covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skspk._runtime.simd import WIDE_LANES, aligned_zeros, padded

Array = NDArray[np.floating]

# Components are searched 64 at a time. The padding is never the likeliest.
COMPONENT_MULTIPLE = 64
_IMPOSSIBLE = -1e300


@dataclass(frozen=True, eq=False)
class Mixture:
    """Weights ``(n_components,)``, means and variances ``(n_components, n_features)``."""

    weights: Array
    means: Array
    variances: Array

    def __len__(self) -> int:
        return len(self.weights)

    def __reduce__(self) -> tuple:
        return Mixture, (self.weights, self.means, self.variances)

    @cached_property
    def centre(self) -> Array:
        """The mean of the whole mixture."""
        return np.einsum("c,cf->f", self.weights, self.means)

    @cached_property
    def scale(self) -> Array:
        """The standard deviation of the whole mixture."""
        spread = self.variances + (self.means - self.centre) ** 2
        return np.sqrt(np.einsum("c,cf->f", self.weights, spread))

    @cached_property
    def projection(self) -> Array:
        """The matrix that takes ``[1, z, z²]`` to log(weight × density), a column a component.

        ``z = (x - centre) / scale``, because the expansion cancels badly far from the origin.
        The densities are those of ``z``.
        """
        means = (self.means - self.centre) / self.scale
        precisions = self.scale**2 / self.variances
        constants = np.log(self.weights) + 0.5 * np.sum(
            np.log(precisions / (2 * np.pi)) - means**2 * precisions, axis=1
        )
        matrix = np.zeros((1 + 2 * means.shape[1], padded(len(self), COMPONENT_MULTIPLE)))
        matrix[0] = _IMPOSSIBLE
        matrix[:, : len(self)] = np.vstack([constants, (means * precisions).T, -0.5 * precisions.T])
        return matrix

    @cached_property
    def panels(self) -> Array | None:
        """The projection in float32 panels, unless components lie too far apart for that."""
        cancellation = np.sum((self.means - self.centre) ** 2 / self.variances, axis=1)
        if cancellation.max() > 600 or np.abs(self.projection[1:]).max() > 1e20:
            return None
        depth, width = self.projection.shape
        panels = aligned_zeros((width // WIDE_LANES, depth, WIDE_LANES), np.float32)
        cut = self.projection.reshape(depth, -1, WIDE_LANES).transpose(1, 0, 2)
        return np.maximum(cut, -1e37, out=panels)

    def sample(self, n_frames: int, rng: np.random.RandomState) -> tuple[Array, NDArray[np.intp]]:
        """Draw frames, and return them with the component that each came from."""
        components = rng.choice(len(self), size=n_frames, p=self.weights)
        noise = rng.standard_normal((n_frames, self.means.shape[1]))
        return self.means[components] + np.sqrt(self.variances)[components] * noise, components
