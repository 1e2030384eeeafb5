"""Statistics less what a subspace explains of them, and the vectors that compare two such.

A *residual* has a row for each component: its count of frames, then the sums of those frames'
deviations in mean and in variance. Residuals add, so a speaker's is the sum of their utterances'.
"""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime import packed
from skspk._runtime.threads import thread_map
from skspk.gmm.ivectors import Block, TotalVariability
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import accumulate
from skspk.gmm.subspace import Subspace
from skspk.gmm.utterances import Utterances

# Fainter posteriors change no score by enough to matter.
_REACH = 8.0
# Variances tell less of a speaker than means do. At 1, both would have the same noise.
_VARIANCE_WEIGHT = 0.5
# No speech lies this many standard deviations out. Beyond it, float32 squares could overflow.
_FARTHEST = 1e3
_EM_ITERATIONS = 4
_UTTERANCES_AT_ONCE = 126
# What a small background shows of a component is weighed against so much that shows nothing.
_PRIOR_FRAMES, _PRIOR_UTTERANCES = 30, 10
# The frames a component at which a voice's own deviations are as strong as the noise of sampling.
_FRAMES_TO_SETTLE = 24
# Powers, against that of unit noise: about a brief utterance's, and one that keeps zeros finite.
_USUAL_POWER, _LEAST_POWER = 0.85, 0.05
# It only sets the scale: clean impostors' scores spread by about 8.
_USUAL_COVERAGE = 0.93
# As many as stay in a cache from one probe to the next.
_MODELS_AT_ONCE = 64


def deviations(ubm: Mixture, utterance: Utterances) -> tuple[Array, Array]:
    """The counts, and the sums of ``u`` and ``u² - 1``, where ``u = (frame - mean) / std``."""
    stats = accumulate(ubm, utterance, _REACH)
    sums = stats.deviations(ubm, _VARIANCE_WEIGHT / 2**0.5, _FARTHEST)
    return stats.counts.astype(np.float32), sums


def gather(ubm: Mixture, utterances: Utterances) -> list[Block]:
    """The `deviations` of the utterances, in blocks."""
    singles = utterances.singles()

    def block(start: int) -> Block:
        run = [deviations(ubm, one) for one in singles[start : start + _UTTERANCES_AT_ONCE]]
        return Block(np.array([n for n, _ in run]), np.array([sums.ravel() for _, sums in run]))

    return thread_map(block, range(0, len(singles), _UTTERANCES_AT_ONCE))


def add_up(blocks: list[Block], groups: list[NDArray[np.intp]]) -> list[Block]:
    """Sum the statistics of each group of utterances, as if it were one."""
    singles = [Block(*one) for block in blocks for one in zip(*block, strict=True)]

    def block(start: int) -> Block:
        run = [[singles[row] for row in rows] for rows in groups[start:][:_UTTERANCES_AT_ONCE]]
        return Block(*(np.array([sum(one[i] for one in own) for own in run]) for i in range(2)))

    return thread_map(block, range(0, len(groups), _UTTERANCES_AT_ONCE))


def remove(subspace: Subspace, block: Block) -> None:
    """Take from each utterance's deviations, in place, what the subspace explains of them."""
    for counts, sums in zip(*block, strict=True):
        by_component = sums.reshape(len(counts), -1)
        by_component -= counts[:, None] * subspace.explain(counts, by_component)


def find_loadings(ubm: Mixture, blocks: list[Block], n_directions: int) -> Array:
    """The directions in which utterances differ most, by EM, as for a `Subspace`."""
    shape = len(ubm), 2 * len(ubm.centre), n_directions
    model = TotalVariability.draw(shape, seed=0)
    for _ in range(_EM_ITERATIONS):
        sums = model.expect(blocks)
        sums.weighted_moments[:, packed.diagonal(n_directions)] += _PRIOR_FRAMES
        model = model.maximise(sums, ubm.weights)
    return np.ascontiguousarray(model.loadings.transpose(2, 0, 1))


def find_gains(residuals: Array) -> Array:
    """The factor for each component that makes its residuals as strong as the others'.

    Held vowels and steady noise repeat one frame many times, and would outvote the rest.
    """
    counts, sums = residuals[:, :, 0].astype(np.float64), residuals[:, :, 1:]
    powers = np.einsum("ucf,ucf->uc", sums, sums) / sums.shape[2] / (counts + 1)
    noise = counts / (counts + 1)
    usual = powers.sum() / noise.sum() + _LEAST_POWER
    own = (powers.sum(axis=0) + _PRIOR_UTTERANCES * usual) / (noise.sum(axis=0) + _PRIOR_UTTERANCES)
    return np.sqrt(usual / own).astype(np.float32)


def residuals(subspace: Subspace, gains: Array, utterances: Utterances) -> Array:
    """Each utterance's residual, ``(n_utterances, n_components, 1 + 2 * n_features)``."""
    singles, (n_components, n_features) = utterances.singles(), subspace.ubm.means.shape
    results = np.empty((len(singles), n_components, 1 + 2 * n_features), np.float32)

    def fill(row: int) -> None:
        counts, sums = deviations(subspace.ubm, singles[row])
        sums -= counts[:, None] * subspace.explain(counts, sums)
        results[row, :, 0], results[row, :, 1:] = counts, sums * gains[:, None]

    thread_map(fill, range(len(singles)))
    return results


def scoring_vectors(residuals: Array, relevance: float) -> Array:
    """A row for each residual, such that the product of two is their score.

    It is the cosine of the standardised deviations, with three corrections. Noise shortens the
    cosine of brief utterances, so those are scaled up. An utterance that lies unusually far from
    the UBM resembles every other that does, and so does one whose frames crowd into a few
    components, as in noise or a narrow band. Both are scaled down.
    """
    counts, sums = residuals[:, :, 0].astype(np.float64), residuals[:, :, 1:]
    frames_each = counts.mean(axis=1)
    noise = sums.shape[2] * (counts / (counts + relevance)).sum(axis=1)
    squares = np.einsum("ucf,ucf->uc", sums, sums) / (counts + relevance)
    power = squares.sum(axis=1) / noise + _LEAST_POWER
    usual_power = _USUAL_POWER * (1 + frames_each / _FRAMES_TO_SETTLE)
    brevity = 1 + _FRAMES_TO_SETTLE / frames_each
    # The components that are reached, against those that as many frames spread evenly would reach.
    coverage = (counts / (counts + 1)).mean(axis=1) * (1 + 1 / frames_each)
    trust = (usual_power / power) ** 0.3 * (coverage / _USUAL_COVERAGE) ** 1.1 * brevity**0.42
    # The last factor spreads impostors' scores alike under UBMs of any size.
    scales = (noise * power) ** -0.5 * trust * sums[0].size ** 0.25
    factors = (scales[:, None] / np.sqrt(counts + relevance)).astype(np.float32)
    return (sums * factors[:, :, None]).reshape(len(sums), -1)


def products(probes: Array, models: Array) -> Array:
    """``probes @ models.T``, a probe at a time, so that none is rounded by its neighbours."""

    def of_block(start: int) -> Array:
        return (probes[:, None] @ models[start : start + _MODELS_AT_ONCE].T)[:, 0]

    blocks = thread_map(of_block, range(0, len(models), _MODELS_AT_ONCE))
    return np.concatenate(blocks, axis=1, dtype=np.float64)
