"""Maximum-likelihood training of a mixture that grows by splitting."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from skspk.gmm.likelihood import EXACT_REACH
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import Statistics

# Gathers the statistics of every ``step``-th frame, in step with frame ``first``, over the
# components within ``reach`` nats of its likeliest.
Accumulator = Callable[[Mixture, int, int, float], Statistics]

# A small mixture grows by one component at a time, so that distinct clusters each get theirs.
_SMALL = 24
# A large one splits a few components at each pass. Doubling settles in poorer optima.
_GROWTH = 1.12
# The frames a component in each pass over a sample: at each size, and then at the full size.
_SAMPLES_WHILE_SMALL = [100, 100, 100]
_SAMPLES_WHILE_GROWING = [70]
_SAMPLES_AT_FULL_SIZE = [100, 100, 100, 100, 100, 100, 200, 200]
_SMALLEST_SAMPLE = 4000
# Small samples all come from one pool of at most this many frames, which a cluster sends once.
_POOL_FRAMES = 2**17
# Sampling adds far more noise than leaving out posteriors this small.
_ROUGH_REACH = 4.0
# This leaves out four posteriors in five, and about 0.001 of the log-likelihood.
_FIRST_REACH = 8.0
_VARIANCE_FLOOR = 0.01
_STARVED_FRAMES = 3.0


def maximise(stats: Statistics, rng: RandomState) -> Mixture:
    """The M-step. Components that starve are replaced by splitting others."""
    counts, alive = stats.counts, _alive(stats)
    weights = counts[alive] / counts[alive].sum()
    means, variances = stats.means[alive], stats.variances[alive]
    mixture = Mixture(weights, means, _floor(Mixture(weights, means, variances)))
    while len(mixture) < len(counts):
        mixture = split(mixture, min(len(mixture), len(counts) - len(mixture)), rng)
    return mixture


def _alive(stats: Statistics) -> NDArray[np.bool_]:
    return stats.counts >= min(_STARVED_FRAMES, 0.1 * stats.counts.mean())


def _floor(mixture: Mixture) -> Array:
    # A floor tied to the variance of all the frames would swamp narrow, distant clusters.
    typical = np.sort(mixture.variances, axis=0)[(len(mixture) - 1) // 2]
    is_constant = mixture.scale <= 1e-12 * np.abs(mixture.centre) + 1e-16
    least = np.where(is_constant, 1e-6, 1e-11 * mixture.scale**2)
    return np.maximum(mixture.variances, np.maximum(_VARIANCE_FLOOR * typical, least))


def split(mixture: Mixture, n_new: int, rng: RandomState) -> Mixture:
    """Halve the ``n_new`` components that spread most."""
    widths = mixture.variances / mixture.scale**2
    parents = np.argsort(-mixture.weights * widths.sum(axis=1), kind="stable")[:n_new]
    # The halves part a little along every feature, and EM finds the best direction from there.
    # With few features that is too timid, so they part further along the widest.
    shift = rng.choice([-0.25, 0.25], widths[parents].shape)
    widest = np.argmax(widths[parents] * rng.uniform(1, 1.01, shift.shape), axis=1)
    shift[np.arange(n_new), widest] *= np.clip(6 / np.sqrt(shift.shape[1]), 1, 3.2)

    rows = np.concatenate([np.arange(len(mixture)), parents])
    weights, means, variances = mixture.weights[rows], mixture.means[rows], mixture.variances[rows]
    for half, direction in ((parents, -1), (slice(len(mixture), None), 1)):
        weights[half] /= 2
        means[half] += direction * shift * np.sqrt(variances[half])
        variances[half] *= 1 - shift**2
    return Mixture(weights, means, variances)


def look_ahead(before: Mixture, after: Mixture, stats: Statistics) -> Mixture:
    """Carry the means on in the direction that they last moved, as Nesterov's method does.

    Overlapping components drift the same way for dozens of EM passes, and this saves about two in
    three. The means of components with few frames are mostly noise, and are carried less far.
    """
    if not _alive(stats).all():
        return after
    momentum = stats.counts / (stats.counts + 10)
    # A component that leapt onto a narrow cluster must not be carried off it again.
    reach = 0.5 * np.sqrt(after.variances)
    step = np.clip(momentum[:, None] * (after.means - before.means), -reach, reach)
    return replace(after, means=after.means + step)


def fit_gaussian(accumulate: Accumulator, any_frame: Array, n_frames: int) -> Mixture:
    """Fit one Gaussian to a sample. Summing about a frame keeps a large offset from cancelling."""
    probe = Mixture(np.ones(1), np.array([any_frame], np.float64), np.ones((1, len(any_frame))))
    rng = RandomState(0)
    step, first = _draw_sample(_SMALLEST_SAMPLE, n_frames, rng)
    return maximise(accumulate(probe, step, first, EXACT_REACH), rng)


def growth_plan(n_components: int) -> list[tuple[int, int]]:
    """The size of the mixture, and the frames to sample for each component, at each pass."""
    is_small = n_components <= _SMALL
    size, samples = n_components, _SAMPLES_AT_FULL_SIZE
    plan: list[tuple[int, int]] = []
    while size > 1:
        plan = [(size, frames) for frames in samples] + plan
        size = size - 1 if is_small else min(size - 1, round(size / _GROWTH))
        samples = _SAMPLES_WHILE_SMALL if is_small else _SAMPLES_WHILE_GROWING
    return plan


def pool_step(n_frames: int) -> int:
    """The pool that small samples come from is every so-manyth frame, from the first."""
    return -(-n_frames // _POOL_FRAMES)


def _draw_sample(n_wanted: int, n_frames: int, rng: RandomState) -> tuple[int, int]:
    """Choose a step and a first frame: within the pool, if that holds two such samples."""
    unit = pool_step(n_frames) if 2 * n_wanted * pool_step(n_frames) <= n_frames else 1
    step = max(1, round(n_frames / (n_wanted * unit)))
    return unit * step, unit * rng.randint(step)


def grow(
    accumulate: Accumulator,
    mixture: Mixture,
    plan: list[tuple[int, int]],
    n_frames: int,
    rng: RandomState,
) -> Mixture:
    """Follow the plan, on a fresh sample of the frames at each pass."""
    guess = mixture
    for size, frames_each in plan:
        if size > len(mixture):
            mixture = guess = split(guess, size - len(mixture), rng)
        step, first = _draw_sample(max(_SMALLEST_SAMPLE, frames_each * size), n_frames, rng)
        stats = accumulate(guess, step, first, _ROUGH_REACH)
        before, mixture = mixture, maximise(stats, rng)
        guess = look_ahead(before, mixture, stats)
    return mixture


def refine(
    accumulate: Accumulator,
    mixture: Mixture,
    max_iter: int,
    tol: float,
    rng: RandomState,
    *,
    is_rough: bool,
) -> tuple[Mixture, list[float]]:
    """Run EM on all the frames, and return the mean log-likelihood before each M-step too.

    If the mixture ``is_rough``, from samples, the first of several passes need not be exact.
    """
    guess = mixture
    history: list[float] = []
    while len(history) < max_iter and not has_converged(history, tol):
        is_exact = history or max_iter == 1 or not is_rough
        stats = accumulate(guess, 1, 0, EXACT_REACH if is_exact else _FIRST_REACH)
        log_likelihood = stats.log_likelihood / stats.n_frames
        if guess is not mixture and log_likelihood < history[-1]:
            guess = mixture  # The momentum overshot. A plain EM step cannot.
            continue
        history.append(log_likelihood)
        before, mixture = mixture, maximise(stats, rng)
        guess = look_ahead(before, mixture, stats)
    return mixture, history


def has_converged(history: list[float], tol: float) -> bool:
    """Whether the last pass changed the log-likelihood by less than ``tol``."""
    return len(history) > 1 and bool(abs(history[-1] - history[-2]) < tol)
