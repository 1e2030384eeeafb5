"""Diagonal mixtures in plain float64, by which every toolkit is judged."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Model(NamedTuple):
    weights: NDArray
    means: NDArray
    variances: NDArray

    def astype(self, dtype: type) -> "Model":
        return Model(*(np.array(part, dtype) for part in self))


def _align(model: Model, frames: NDArray) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
    """For each block of frames: [x, x²], the posteriors, and the log-likelihoods."""
    weights, means, variances = model.astype(np.float64)
    slopes = np.hstack([means / variances, -0.5 / variances]).T
    offsets = np.log(weights) - (means**2 / variances + np.log(2 * np.pi * variances)).sum(1) / 2
    for start in range(0, len(frames), 256):
        block = frames[start : start + 256].astype(np.float64)
        powers = np.hstack([block, block**2])
        joint = powers @ slopes + offsets
        best = joint.max(axis=1, keepdims=True)
        shares = np.exp(joint - best)
        total = shares.sum(axis=1, keepdims=True)
        yield powers, shares / total, best + np.log(total)


def log_likelihood(model: Model, frames: NDArray) -> float:
    """The mean over the frames."""
    return float(sum(each.sum() for *_, each in _align(model, frames)) / len(frames))


def em_pass(model: Model, frames: NDArray) -> Model:
    """One iteration, with no floors."""
    counts, sums = np.full(len(model.weights), 1e-300), 0.0
    for powers, posteriors, _ in _align(model, frames):
        counts, sums = counts + posteriors.sum(axis=0), sums + posteriors.T @ powers
    means, squares = np.hsplit(sums / counts[:, None], 2)
    return Model(counts / len(frames), means, squares - means**2)


def speaker_directions(embeddings: NDArray, speakers: list[str]) -> NDArray:
    """The mean direction of each speaker's embeddings, in the order of their names."""
    is_own = np.unique(speakers)[:, None] == np.asarray(speakers)
    return _unit(is_own @ _unit(embeddings))


def cosine_scores(embeddings: NDArray, directions: NDArray) -> NDArray:
    return _unit(embeddings) @ directions.T


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def ivector_gain(
    model: Model, means: NDArray, loadings: NDArray, utterances: list[NDArray]
) -> float:
    """The log-likelihood that a frame gains on the UBM, which aligns it, by total variability.

    The supervector is ``means + loadings @ w``, with ``loadings`` in the units of the frames.
    """
    stds, gain = np.sqrt(model.variances), 0.0
    shifts, loadings = (means - model.means) / stds, loadings / stds[:, :, None]
    information = loadings.transpose(0, 2, 1) @ loadings
    for frames in utterances:
        shares = np.concatenate([posteriors for _, posteriors, _ in _align(model, frames)])
        counts = shares.sum(axis=0)[:, None]
        deviations = (shares.T @ frames - counts * model.means) / stds
        gain += np.sum(shifts * (deviations - counts * shifts / 2))
        projection = np.tensordot(deviations - counts * shifts, loadings)
        precision = np.eye(len(projection)) + np.tensordot(counts.ravel(), information, 1)
        gain += projection @ np.linalg.solve(precision, projection) / 2
        gain -= np.linalg.slogdet(precision)[1] / 2
    return gain / sum(map(len, utterances))
