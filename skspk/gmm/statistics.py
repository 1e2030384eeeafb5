"""Sufficient statistics. They add with ``+``, so threads and clusters share one code path."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from skspk._runtime.simd import aligned_zeros, padded
from skspk._runtime.threads import thread_map
from skspk.gmm import kernels
from skspk.gmm.likelihood import CHUNK_FRAMES, EXACT_REACH, posterior_blocks
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.utterances import Utterances

# Most posteriors are fainter than this. Together they weigh so little that float32 can sum them.
_FAINT = np.float32(1e-3)
# Beyond this `remoteness`, variances are small differences of large moments, and need float64.
_MOST_REMOTE_FOR_FAINT = 600


@dataclass(frozen=True, eq=False)
class Statistics:
    """What a mixture's components saw of some frames.

    ``moments`` holds a row for each component: the posterior-weighted sum of ``[1, z, z²]``, with
    ``z = (x - centre) / scale``. Sums are float64, so that a model does not depend on
    how its frames were divided among workers.
    """

    moments: Array
    centre: Array
    scale: Array
    log_likelihood: float
    n_frames: int

    def __add__(self, other: "Statistics") -> "Statistics":
        return replace(
            self,
            moments=self.moments + other.moments,
            log_likelihood=self.log_likelihood + other.log_likelihood,
            n_frames=self.n_frames + other.n_frames,
        )

    @property
    def nbytes(self) -> int:
        """The size, for a cache."""
        return self.moments.nbytes

    @property
    def counts(self) -> Array:
        """Each component's share of the frames."""
        return self.moments[:, 0]

    @property
    def sums(self) -> Array:
        """The posterior-weighted sum of the frames."""
        return self._moment(1) * self.scale + self.counts[:, None] * self.centre

    @property
    def means(self) -> Array:
        """The maximum-likelihood means; the centre, for a component that saw nothing."""
        return self._average(1) * self.scale + self.centre

    @property
    def variances(self) -> Array:
        """The maximum-likelihood variances."""
        return np.maximum(self._average(2) - self._average(1) ** 2, 0) * self.scale**2

    def deviations(self, ubm: Mixture, variance_weight: float, farthest: float) -> Array:
        """The float32 sums of ``u`` and ``variance_weight * (u² - 1)``, ``u = (x - mean) / std``.

        ``ubm`` is the mixture that gathered them. No frame's average counts beyond ``farthest``.
        """
        out = np.empty((len(ubm), 2 * len(self.centre)), np.float32)
        kernels.deviations(self.moments, *ubm.standardized, variance_weight, farthest, out)
        return out

    def _moment(self, order: int) -> Array:
        n_features = len(self.centre)
        return self.moments[:, 1 + (order - 1) * n_features : 1 + order * n_features]

    def _average(self, order: int) -> Array:
        return self._moment(order) / np.maximum(self.counts, 1e-100)[:, None]


def add_up(parts: Iterable[Statistics]) -> Statistics:
    """Add statistics that were gathered under one mixture."""
    return reduce(operator.add, parts)


def accumulate(
    mixture: Mixture,
    utterances: Utterances,
    reach: float = EXACT_REACH,
    *,
    order: int = 2,
    n_in_all: int = 0,
) -> Statistics:
    """Align the frames with the mixture and gather their statistics: the E-step.

    ``order=1`` leaves out the squares, which only variances need. If these are a part of
    ``n_in_all`` frames, they go in chunks as large as those of the whole.
    """
    shape = len(mixture), padded(1 + order * len(mixture.centre))
    has_faint = reach == EXACT_REACH and mixture.remoteness <= _MOST_REMOTE_FOR_FAINT

    def of_chunk(chunk: slice) -> Statistics:
        moments, log_likelihood = aligned_zeros(shape, np.float64), 0.0
        faint = aligned_zeros((len(mixture) * has_faint, shape[1]), np.float32)
        for block, posteriors in posterior_blocks(mixture, utterances.frames(chunk), reach):
            if has_faint and block.expanded32 is not None:
                kernels.add_faint_moments(block.expanded32, posteriors[:3], _FAINT, faint)
            kernels.add_moments(block.expanded, posteriors[:3], moments)
            log_likelihood += posteriors.log_likelihoods.sum()
        moments[: len(faint)] += faint
        n_frames = chunk.stop - chunk.start
        return Statistics(moments, mixture.centre, mixture.scale, log_likelihood, n_frames)

    # Equal chunks, a multiple of four of them, so that no thread is left to finish alone.
    n_in_all = max(n_in_all, utterances.n_frames)
    n_chunks = padded(-(-n_in_all // (2 * CHUNK_FRAMES)), 4)
    size = max(-(-n_in_all // n_chunks), CHUNK_FRAMES // 8)
    return thread_map(of_chunk, utterances.chunks(size), collect=add_up)
