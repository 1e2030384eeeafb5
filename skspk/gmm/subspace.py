"""Removing from frames what a few directions of the means explain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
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

    @cached_property
    def _information(self) -> Array:
        """What one frame of each component tells of the factors."""
        by_component = self.loadings.transpose(1, 0, 2)
        return by_component @ by_component.transpose(0, 2, 1)

    def explain(self, counts: Array, deviations: Array) -> Array:
        """The shift of each mean, in standard deviations, under the likeliest factors.

        ``deviations`` holds each component's sum of ``(frame - mean) / std``.
        """
        n_factors, size = len(self.loadings), deviations.size
        information = np.float32(counts) @ self._information.reshape(len(counts), n_factors**2)
        precision = np.eye(n_factors) + information.reshape(n_factors, n_factors)
        loadings = self.loadings.reshape(n_factors, size)
        factors = np.linalg.solve(precision, loadings @ np.float32(deviations).reshape(size))
        return (np.float32(factors) @ loadings).reshape(deviations.shape)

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
