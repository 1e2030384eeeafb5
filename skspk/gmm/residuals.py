"""Statistics less what a subspace explains of them, and the vectors that compare two such.

A *residual* has a row for each component: its count of frames, then the sums of those frames'
deviations in mean and in variance. Residuals add, so a speaker's is the sum of their utterances'.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skspk._runtime import packed
from skspk._runtime.threads import thread_map
from skspk.gmm.ivectors import Block, TotalVariability
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import accumulate
from skspk.gmm.subspace import Subspace
from skspk.gmm.utterances import Utterances

_EM_ITERATIONS = 4
_UTTERANCES_AT_ONCE, _SUMS_AT_ONCE = 126, 24
# What a small background shows of a component is weighed against so much that shows nothing.
_PRIOR_FRAMES, _PRIOR_UTTERANCES = 30, 10
# As many as stay in a cache from one probe to the next.
_MODELS_AT_ONCE = 64


@dataclass(frozen=True)
class ResidualConstants:
    """Every constant that a score depends on. A fitted model holds its own."""

    # Posteriors this many nats below the best change no score by enough to matter.
    reach: float = 8.0
    # Variances tell less of a speaker than means do. At 1, both would have the same noise.
    variance_weight: float = 0.5
    # No speech lies this many standard deviations out. Beyond it, float32 squares could overflow.
    farthest: float = 1e3
    # The frames a component at which a voice's deviations are as strong as the noise of sampling.
    frames_to_settle: float = 24
    # Powers, against that of unit noise: about a brief utterance's, and one to keep zeros finite.
    usual_power: float = 0.85
    least_power: float = 0.05
    # It only sets the scale: clean impostors' scores spread by about 8.
    usual_coverage: float = 0.93
    # The exponents of the three corrections in `scoring_vectors`.
    power_exponent: float = 0.3
    coverage_exponent: float = 1.1
    brevity_exponent: float = 0.42
    # The most power that a component may have, against the mean of those that are reached.
    most_power: float | None = 1.5
    # For `repetition`: the power of sampling alone, and the frames a component that show none.
    noise_power: float = 0.55
    prior_frames: float = 3


def deviations(ubm: Mixture, constants: ResidualConstants, utterance: Utterances) -> Array:
    """Each component's count, then its sums of ``u`` and ``u² - 1``, ``u = (x - mean) / std``."""
    stats = accumulate(ubm, utterance, constants.reach)
    sums = stats.deviations(ubm, constants.variance_weight / 2**0.5, constants.farthest)
    return np.hstack([stats.counts[:, None], sums], dtype=np.float32)


def gather(ubm: Mixture, constants: ResidualConstants, utterances: Utterances) -> list[Block]:
    """The `deviations` of the utterances, in blocks."""
    singles = utterances.singles()

    def block(start: int) -> Block:
        run = [deviations(ubm, constants, one) for one in singles[start:][:_UTTERANCES_AT_ONCE]]
        return Block(np.array([x[:, 0] for x in run]), np.array([x[:, 1:].ravel() for x in run]))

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


def find_gains(residuals: Array, constants: ResidualConstants) -> Array:
    """The factor for each component that makes its residuals as strong as the others'.

    Held vowels and steady noise repeat one frame many times, and would outvote the rest.
    """
    counts, sums = residuals[:, :, 0].astype(np.float64), residuals[:, :, 1:]
    powers = np.einsum("ucf,ucf->uc", sums, sums) / sums.shape[2] / (counts + 1)
    noise = counts / (counts + 1)
    usual = powers.sum() / noise.sum() + constants.least_power
    own = (powers.sum(axis=0) + _PRIOR_UTTERANCES * usual) / (noise.sum(axis=0) + _PRIOR_UTTERANCES)
    return np.sqrt(usual / own).astype(np.float32)


def compensated(subspace: Subspace, gains: Array, statistics: Array | list[Array]) -> Array:
    """Take from a stack of `deviations` what the subspace explains; then weigh."""

    def compensate(rows: Array) -> None:
        counts, sums = rows[..., :1], rows[..., 1:]
        explained = subspace.explain(counts[..., 0], sums)
        sums -= np.multiply(explained, counts, out=explained)
        sums *= gains[:, None]

    rest = np.array(statistics)
    thread_map(compensate, np.array_split(rest, -(-len(rest) // _SUMS_AT_ONCE)))
    return rest


def scoring_vectors(residuals: Array, relevance: float, constants: ResidualConstants) -> Array:
    """A row for each residual, such that the product of two is their score.

    It is the cosine of the standardised deviations, with three corrections. Noise shortens the
    cosine of brief utterances, so those are scaled up. An utterance that lies unusually far from
    the UBM resembles every other that does, and so does one whose frames crowd into a few
    components, as in noise or a narrow band. Both are scaled down. Each component's length is
    bounded first, so that one held or repeated sound cannot decide a score.
    """
    counts, sums = residuals[:, :, 0].astype(np.float64), residuals[:, :, 1:]
    frames_each = counts.mean(axis=1)
    noise = sums.shape[2] * (counts / (counts + relevance)).sum(axis=1)
    squares = np.einsum("ucf,ucf->uc", sums, sums) / (counts + relevance)
    power = squares.sum(axis=1) / noise + constants.least_power
    usual_power = constants.usual_power * (1 + frames_each / constants.frames_to_settle)
    brevity = 1 + constants.frames_to_settle / frames_each
    # The components that are reached, against those that as many frames spread evenly would reach.
    coverage = (counts / (counts + 1)).mean(axis=1) * (1 + 1 / frames_each)
    correction = (
        (usual_power / power) ** constants.power_exponent
        * (coverage / constants.usual_coverage) ** constants.coverage_exponent
        * brevity**constants.brevity_exponent
    )
    kept = np.ones_like(squares)
    if constants.most_power is not None:
        most = constants.most_power * sums.shape[2] * power[:, None]
        kept = most / np.maximum(squares, most)
    lengths = np.sqrt((kept * squares).sum(axis=1) + noise * constants.least_power)
    # The last factor spreads impostors' scores alike under UBMs of any size.
    scales = correction / lengths * sums[0].size ** 0.25
    factors = (scales[:, None] * np.sqrt(kept / (counts + relevance))).astype(np.float32)
    return (sums * factors[:, :, None]).reshape(len(sums), -1)


def repetition(residual: Array, constants: ResidualConstants) -> float:
    """The power that a frame adds beyond the noise: about 0.03, or more if a few words recur."""
    counts, sums = residual[:, 0].astype(np.float64), residual[:, 1:]
    noise = sums.shape[1] * (counts / (counts + 1)).sum()
    power = np.einsum("cf,cf->c", sums, sums) @ (1 / (counts + 1)) / max(noise, 1e-9)
    return (power - constants.noise_power) / (counts.mean() + constants.prior_frames)


def products(probes: Array, models: Array) -> Array:
    """``probes @ models.T``, a probe at a time, so that none is rounded by its neighbours."""

    def of_block(start: int) -> Array:
        return (probes[:, None] @ models[start : start + _MODELS_AT_ONCE].T)[:, 0]

    blocks = thread_map(of_block, range(0, len(models), _MODELS_AT_ONCE))
    return np.concatenate(blocks, axis=1, dtype=np.float64)
