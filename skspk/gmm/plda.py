"""The two-covariance model of vectors: PLDA (Ioffe, 2006), and LDA and WCCN from the same scatter.

A speaker has a point drawn with the between-speaker covariance, and each of their vectors lies
about it with the within-speaker covariance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, load
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array

_TRIALS_AT_ONCE = 2**16
Codes = NDArray[np.intp]  # The speaker of each vector, numbered from 0 without gaps.


class Scatter(NamedTuple):
    """How centred vectors spread."""

    within: Array  # The covariance of vectors about their speaker's mean.
    of_means: Array  # The covariance of the speakers' means.
    leak: float  # The share of the first that is in the second, as a mean is of few vectors.


def add_by_speaker(vectors: Array, speakers: Codes) -> tuple[Array, NDArray[np.intp]]:
    """The sum and the number of each speaker's vectors."""
    members = csr_array((np.ones(len(speakers)), (speakers, np.arange(len(speakers)))))
    return members @ vectors, np.bincount(speakers)


def scatter(vectors: Array, speakers: Codes) -> Scatter:
    """Measure centred vectors, of which some speaker has two."""
    totals, counts = add_by_speaker(vectors, speakers)
    means = totals / counts[:, None]
    residuals = vectors - means[speakers]
    within = residuals.T @ residuals / (len(vectors) - len(means))
    return Scatter(within, means.T @ means / len(means), float(np.mean(1 / counts)))


def shrink(covariance: Array, amount: float) -> Array:
    """Move a covariance towards the sphere of the same total variance."""
    size = len(covariance)
    return (1 - amount) * covariance + amount * np.trace(covariance) / size * np.eye(size)


def diagonalise(between: Array, within: Array) -> tuple[Array, Array]:
    """Rows that whiten ``within`` and make ``between`` diagonal; and that diagonal, falling."""
    variances, axes = eigh(between, within)
    return np.ascontiguousarray(axes.T[::-1]), variances[::-1].copy()


def estimate(spread: Scatter, shrinkage: float) -> tuple[Array, Array]:
    """PLDA's projection and between-speaker variances, by the method of moments."""
    components, variances = diagonalise(
        shrink(spread.of_means, shrinkage), shrink(spread.within, shrinkage)
    )
    # The floor keeps an order among speakers whose means differ by no more than chance.
    return components, np.maximum(variances - spread.leak, 1e-3 * variances.clip(0))


def normalise_length(vectors: Array, variances: Array | float = 1) -> Array:
    """Scale rows to the length expected of features with these variances. Zero stays zero."""
    lengths = np.sqrt(np.mean(vectors**2 / variances, axis=1, keepdims=True))
    return vectors / np.where(lengths > 0, lengths, 1)


class Enrolled(NamedTuple):
    """Speakers as rows whose dot products with `expand` are log-likelihood ratios.

    A ratio is quadratic in the test vector, but that term depends on a speaker only through the
    number of their vectors. So it is one more column for each distinct number.
    """

    weights: Array  # (n_speakers, n_features + n_counts + 1)
    curvatures: Array  # (n_features, n_counts)

    def expand(self, tests: Array) -> Array:
        """Give projected test vectors their quadratic terms, and a 1."""
        return np.hstack([tests, tests**2 @ self.curvatures, np.ones((len(tests), 1))])


def enrol(between: Array, means: Array, counts: NDArray[np.intp]) -> Enrolled:
    """Predict each speaker's next vector, from the mean of ``counts`` projected ones."""
    distinct, kinds = np.unique(counts, return_inverse=True)
    uncertainty = between / (1 + distinct[:, None] * between)
    own, anyone = 1 + uncertainty, 1 + between  # The variances of a next vector.
    centres = (distinct[:, None] * uncertainty)[kinds] * means
    slopes = centres / own[kinds]
    constants = 0.5 * (np.log(anyone / own).sum(axis=1)[kinds] - np.vecdot(centres, slopes))
    weights = np.column_stack([slopes, kinds[:, None] == np.arange(len(distinct)), constants])
    return Enrolled(weights, 0.5 * (1 / anyone - 1 / own).T)


def dot_rows(left: Array, right: Array, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Array:
    """``(left @ right.T)[rows, columns]``, without the matrix."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    # Indexing checks the bounds, which the kernel does not.
    cells = np.column_stack([np.arange(len(left))[rows], np.arange(len(right))[columns]])
    out = np.empty(len(cells))
    runs = [slice(i, i + _TRIALS_AT_ONCE) for i in range(0, len(cells), _TRIALS_AT_ONCE)]
    thread_map(lambda run: _dot_rows(left, right, cells[run], out[run]), runs)
    return out


@kernel
def _dot_rows(left: Array, right: Array, cells: NDArray[np.intp], out: Array) -> None:
    whole = left.shape[1] // LANES * LANES
    for i in range(len(cells)):
        row, column, sums = cells[i, 0], cells[i, 1], simd.full(0.0)
        for f in range(0, whole, LANES):
            sums += load(left, (row, f)) * load(right, (column, f))
        total = simd.total(sums)
        for f in range(whole, left.shape[1]):
            total += left[row, f] * right[column, f]
        out[i] = total
