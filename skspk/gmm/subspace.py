"""Removing from frames what a few directions of the means explain."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from skspk.gmm.likelihood import CHUNK_FRAMES, posterior_matrix
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.utterances import Utterances


def principal_axes(rows: Array, most: int) -> Array:
    """The leading right singular vectors, from the smaller of the two Gram matrices."""
    is_wide = len(rows) < rows.shape[1]
    gram = (rows @ rows.T if is_wide else rows.T @ rows).astype(np.float64)
    powers, axes = eigh(gram, subset_by_index=(max(0, len(gram) - max(most, 1)), len(gram) - 1))
    noise = 100 * np.finfo(rows.dtype).eps * powers[-1]
    axes = axes[:, powers > noise][:, ::-1][:, :most].T.astype(rows.dtype)
    axes = axes @ rows if is_wide else axes
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Subspace:
    """An utterance's means are the UBM's plus ``std * (factors @ loadings)``, factors ~ N(0, I)."""

    ubm: Mixture
    loadings: Array  # (n_factors, n_components, n_features)
    shares: Array | float = 1  # Of each factor's effect, that is put down to the channel.

    def __reduce__(self) -> tuple:
        return Subspace, (self.ubm, self.loadings, self.shares)

    @cached_property
    def _matrix(self) -> Array:
        """The loadings with a row for each factor, in float32, since BLAS has no float16."""
        shape = len(self.loadings), prod(self.loadings.shape[1:])
        return np.ascontiguousarray(self.loadings, np.float32).reshape(shape)

    @cached_property
    def _information(self) -> tuple[Array, NDArray[np.intp]]:
        """What one frame of each component tells of the factors: a triangle, and how it unfolds."""
        by_component = self.loadings.transpose(1, 0, 2).astype(np.float32)
        rows, columns = np.triu_indices(len(self.loadings))
        places = np.empty((len(self.loadings),) * 2, np.intp)
        places[rows, columns] = places[columns, rows] = np.arange(len(rows))
        squares = by_component @ by_component.transpose(0, 2, 1)
        return np.ascontiguousarray(squares[:, rows, columns]), places

    def explain(self, counts: Array, deviations: Array) -> Array:
        """The shift of each mean, in standard deviations, under the likeliest factors.

        ``deviations`` holds each component's sum of ``(frame - mean) / std``. Both arrays may have
        a first axis of utterances.
        """
        triangles, places = self._information
        precision = np.eye(len(places)) + (np.float32(counts) @ triangles)[..., places]
        flat = np.ascontiguousarray(deviations, np.float32).reshape(*counts.shape[:-1], -1)
        factors = np.linalg.solve(precision, (flat @ self._matrix.T)[..., None])[..., 0]
        return (np.float32(self.shares * factors) @ self._matrix).reshape(deviations.shape)

    def compensate(self, frames: Array) -> Array:
        """Estimate the utterance's factors, and subtract their effect from each frame."""
        ubm, stds = self.ubm, np.sqrt(self.ubm.variances)
        chunks = [frames[i : i + 8 * CHUNK_FRAMES] for i in range(0, len(frames), 8 * CHUNK_FRAMES)]
        posteriors = [posterior_matrix(ubm, Utterances([chunk])) for chunk in chunks]
        moments = np.zeros((len(ubm), 1 + frames.shape[1]))
        for chunk, shares in zip(chunks, posteriors, strict=True):
            moments += shares.T @ np.insert(chunk - ubm.centre, 0, 1, axis=1).astype(frames.dtype)
        counts = moments[:, 0]
        deviations = (moments[:, 1:] - counts[:, None] * (ubm.means - ubm.centre)) / stds

        shifts = np.float32(self.explain(counts, deviations) * stds)
        return frames - np.concatenate([shares @ shifts for shares in posteriors])
