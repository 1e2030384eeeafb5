"""A Gaussian mixture with diagonal covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skspk._runtime.simd import padded, to_panels

Array = NDArray[np.floating]

# Components are searched 64 at a time. The padding is never the likeliest.
COMPONENT_MULTIPLE = 64
_IMPOSSIBLE = -1e300
# Up to this `remoteness`, float32 keeps log-likelihoods within about 1e-4.
_MOST_REMOTE = 5e4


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
    def inverse_std(self) -> Array:
        """One over each component's standard deviations."""
        return np.ascontiguousarray(self.variances, np.float64) ** -0.5

    @property
    def width(self) -> int:
        """The number of components, with their padding."""
        return padded(len(self), COMPONENT_MULTIPLE)

    @cached_property
    def standardized(self) -> tuple[Array, Array]:
        """The means and the inverse standard deviations of ``z = (x - centre) / scale``."""
        return (self.means - self.centre) / self.scale, self.scale / np.sqrt(self.variances)

    @cached_property
    def remoteness(self) -> float:
        """The greatest squared distance of a component from the centre, in its own deviations."""
        means, sharpness = self.standardized
        return float(np.sum((means * sharpness) ** 2, axis=1).max())

    @property
    def _peaks(self) -> Array:
        """Each component's log(weight × density) at its mean."""
        return np.log(self.weights) + np.log(self.standardized[1] / np.sqrt(2 * np.pi)).sum(axis=1)

    @cached_property
    def projection(self) -> Array:
        """The matrix that takes ``[1, z, z²]`` to log(weight × density), a column a component.

        The expansion would cancel badly far from the origin. The densities are those of ``z``.
        """
        means, precisions = self.standardized[0], self.standardized[1] ** 2
        constants = self._peaks - 0.5 * np.sum(means**2 * precisions, axis=1)
        matrix = np.zeros((1 + 2 * means.shape[1], self.width))
        matrix[0] = _IMPOSSIBLE
        matrix[:, : len(self)] = np.vstack([constants, (means * precisions).T, -0.5 * precisions.T])
        return matrix

    @cached_property
    def panels(self) -> Array | None:
        """The same function as ``peak - Σ (slope × z + intercept)²``, if float32 can hold it.

        That form costs no more than the expansion, and cancels far less. Each component has a
        lane, which holds the peak, then each slope and its intercept.
        """
        means, sharpness = self.standardized
        if self.remoteness > _MOST_REMOTE or sharpness.max() > 1e10:
            return None
        terms = np.zeros((self.width, 1 + 2 * means.shape[1]), np.float32)
        slopes, n = sharpness * 0.5**0.5, len(self)
        terms[:n, 0], terms[n:, 0] = np.maximum(self._peaks, -1e37), -1e37
        terms[:n, 1::2], terms[:n, 2::2] = slopes, -means * slopes
        return to_panels(terms)

    def sample(self, n_frames: int, rng: np.random.RandomState) -> tuple[Array, NDArray[np.intp]]:
        """Draw frames, and return them with the component that each came from."""
        components = rng.choice(len(self), size=n_frames, p=self.weights)
        noise = rng.standard_normal((n_frames, self.means.shape[1]))
        return self.means[components] + np.sqrt(self.variances)[components] * noise, components
