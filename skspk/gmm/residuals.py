"""Statistics less what a subspace explains of them, and the vectors that compare two such.

A *residual* has a row for each component: its count of frames, then the sums of those frames'
deviations in mean and in variance. Residuals add, so a speaker's is the sum of their utterances'.
"""

import numpy as np

from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import accumulate
from skspk.gmm.subspace import Subspace
from skspk.gmm.utterances import Utterances

# Fainter posteriors change no score by enough to matter.
_REACH = 8.0
# Variances tell less of a speaker than means do. At 1, both would have the same noise.
_VARIANCE_WEIGHT = 0.6
# No speech lies this many standard deviations out. Beyond it, float32 squares could overflow.
_FARTHEST = 1e3
# The frames a component at which a voice's own deviations are as strong as the noise of sampling.
_FRAMES_TO_SETTLE = 24
# Of the power that independent frames would have. It keeps a residual of zeros finite.
_LEAST_POWER = 0.05
# As many as stay in a cache from one probe to the next.
_MODELS_AT_ONCE = 64


def deviations(ubm: Mixture, utterance: Utterances) -> tuple[Array, Array]:
    """The counts, and the sums of ``u`` and ``u² - 1``, where ``u = (frame - mean) / std``."""
    stats = accumulate(ubm, utterance, _REACH)
    shifts = (stats.means - ubm.means) / np.sqrt(ubm.variances)
    spreads = _VARIANCE_WEIGHT / np.sqrt(2) * (stats.variances / ubm.variances + shifts**2 - 1)
    averages = np.hstack([shifts, spreads]).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
    counts = stats.counts.astype(np.float32)
    return counts, counts[:, None] * averages


def supervectors(ubm: Mixture, relevance: float, utterances: Utterances) -> Array:
    """Each utterance's MAP estimate of its deviations, scaled by √weight: a float32 row each."""
    singles, roots = utterances.singles(), np.sqrt(ubm.weights)
    vectors = np.empty((len(singles), 2 * ubm.means.size), np.float32)

    def fill(row: int) -> None:
        counts, sums = deviations(ubm, singles[row])
        vectors[row] = (sums * np.float32(roots / (counts + relevance))[:, None]).ravel()

    thread_map(fill, range(len(singles)))
    return vectors


def residuals(subspace: Subspace, utterances: Utterances) -> Array:
    """Each utterance's residual, ``(n_utterances, n_components, 1 + 2 * n_features)``."""
    singles, (n_components, n_features) = utterances.singles(), subspace.ubm.means.shape
    results = np.empty((len(singles), n_components, 1 + 2 * n_features), np.float32)

    def fill(row: int) -> None:
        counts, sums = deviations(subspace.ubm, singles[row])
        results[row, :, 0] = counts
        results[row, :, 1:] = sums - counts[:, None] * subspace.explain(counts, sums)

    thread_map(fill, range(len(singles)))
    return results


def scoring_vectors(residuals: Array, relevance: float) -> Array:
    """A row for each residual, such that the product of two is their score.

    It is the cosine of the standardised deviations, with two corrections. Noise shortens the
    cosine of brief utterances, so those are scaled up. An utterance that lies unusually far from
    the UBM resembles every other that does, so it is scaled down.
    """
    counts, sums = residuals[:, :, 0].astype(np.float64), residuals[:, :, 1:]
    vectors = sums * np.float32((counts + relevance) ** -0.5)[:, :, None]
    vectors = vectors.reshape(len(vectors), -1)
    frames_each = counts.mean(axis=1)
    noise = sums.shape[2] * (counts / (counts + relevance)).sum(axis=1)
    power = np.linalg.norm(vectors, axis=1) ** 2 / noise + _LEAST_POWER
    usual_power = 1 + frames_each / _FRAMES_TO_SETTLE
    brevity = 1 + _FRAMES_TO_SETTLE / frames_each
    # The last factor spreads impostors' scores alike under UBMs of any size.
    scales = np.sqrt(usual_power / noise) / power * (brevity * vectors.shape[1]) ** 0.25
    vectors *= np.float32(scales)[:, None]
    return vectors


def products(probes: Array, models: Array) -> Array:
    """``probes @ models.T``, a probe at a time, so that none is rounded by its neighbours."""

    def of_block(start: int) -> Array:
        return (probes[:, None] @ models[start : start + _MODELS_AT_ONCE].T)[:, 0]

    blocks = thread_map(of_block, range(0, len(models), _MODELS_AT_ONCE))
    return np.concatenate(blocks, axis=1, dtype=np.float64)
