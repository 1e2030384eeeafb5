"""The inner loops of the normalisers, and of the choice of frames."""

import numpy as np

from skspk._runtime.compiler import kernel
from skspk._runtime.simd import WIDE_LANES, count_if_greater, load_wide, store
from skspk.gmm.mixture import Array


@kernel
def standardize(frames: Array, window: int, with_std: bool, out: Array) -> None:
    """Subtract a sliding mean, and perhaps divide by a sliding standard deviation."""
    n_frames, n_features = frames.shape
    origin, sums, squares = np.empty(n_features), np.empty(n_features), np.empty(n_features)
    gains = np.ones(n_features)
    current = -1
    for t in range(n_frames):
        start = max(0, min(t - window // 2, n_frames - window))
        if start != current:
            # Summing afresh once a window, about a nearby frame, keeps rounding from building up.
            if start % window == 0:
                for f in range(n_features):
                    origin[f], sums[f], squares[f] = frames[start + window - 1, f], 0.0, 0.0
                for j in range(start, start + window):
                    for f in range(n_features):
                        sums[f] += frames[j, f] - origin[f]
                        squares[f] += (frames[j, f] - origin[f]) ** 2
            else:
                for f in range(n_features):
                    new = frames[current + window, f] - origin[f]
                    old = frames[current, f] - origin[f]
                    sums[f] += new - old
                    squares[f] += new * new - old * old
            current = start
            for f in range(n_features if with_std else 0):
                variance = squares[f] / window - (sums[f] / window) ** 2
                gains[f] = 1 / np.sqrt(variance) if variance > 0 else 0.0
        for f in range(n_features):
            out[t, f] = (frames[t, f] - origin[f] - sums[f] * (1 / window)) * gains[f]


@kernel
def warp(frames: Array, quantiles: Array, out: Array) -> None:
    """Rank every value within its window, and look twice the mid-rank up in ``quantiles``."""
    n_frames, n_features = frames.shape
    window = (len(quantiles) + 1) // 2
    track = np.zeros(n_frames + WIDE_LANES, frames.dtype)
    lesser, greater = np.empty_like(track), np.empty_like(track)
    for f in range(n_features):
        for t in range(n_frames):
            track[t] = frames[t, f]
        _count_lesser(track, window, lesser)
        if _may_tie(track[:n_frames], window):
            for t in range(n_frames):
                track[t] = -track[t]
            _count_lesser(track, window, greater)
            for t in range(n_frames):
                lesser[t] = (lesser[t] + window - 1 - greater[t]) / 2
        for t in range(n_frames):
            out[t, f] = quantiles[np.uint32(np.int32(lesser[t] + lesser[t]))]


@kernel
def _may_tie(track: Array, window: int) -> bool:
    """Whether two values within a window are equal as float32, by a hash table of their times."""
    n_bits = int(np.log2(len(track))) + 4
    times = np.full(1 << n_bits, -1, np.int32)
    for t in range(len(track)):
        value = np.float32(track[t] + np.float32(0))  # The sum turns -0 into 0.
        place = np.uint32(np.uint32(value.view(np.uint32) * 2654435761) >> 32 - n_bits)
        while times[place] >= 0:
            if np.float32(track[times[place]]) == value:
                if t - times[place] < window:
                    return True
                break
            place = np.uint32((place + 1) % len(times))
        times[place] = t
    return False


@kernel
def _count_lesser(track: Array, window: int, out: Array) -> None:
    """For each value of a padded track, count the lesser ones in its window."""
    n_frames = len(track) - WIDE_LANES
    head, tail = window // 2, n_frames - window + window // 2
    # In rising order of time, each stretch overwrites the overhang of the one before.
    for t in range(0, head, WIDE_LANES):
        store(out, (t,), _against_fixed(track, t, 0, window))
    for t in range(head, tail, WIDE_LANES):
        store(out, (t,), _against_sliding(track, t, t - head, window))
    for t in range(tail, n_frames, WIDE_LANES):
        store(out, (t,), _against_fixed(track, t, n_frames - window, window))


@kernel
def _against_fixed(track: Array, t: int, start: int, window: int) -> Array:
    values = load_wide(track, (t,))
    # Two counts, so that neither waits for its last addition.
    even = odd = values * 0
    for j in range(start, start + window - 1, 2):
        even = count_if_greater(even, values, track[np.uintp(j)])
        odd = count_if_greater(odd, values, track[np.uintp(j + 1)])
    if window % 2:
        even = count_if_greater(even, values, track[start + window - 1])
    return even + odd


@kernel
def _against_sliding(track: Array, t: int, start: int, window: int) -> Array:
    values = load_wide(track, (t,))
    even = odd = values * 0
    for j in range(start, start + window - 1, 2):
        even = count_if_greater(even, values, load_wide(track, (j,)))
        odd = count_if_greater(odd, values, load_wide(track, (j + 1,)))
    if window % 2:
        even = count_if_greater(even, values, load_wide(track, (start + window - 1,)))
    return even + odd


def movement(cepstra: Array, n_cepstra: int, width: int, n_places: int) -> float:
    """The median distance from their median of a few cepstra, averaged over ``width`` frames."""
    n_frames = len(cepstra)
    width, n_places = min(width, n_frames), min(n_places, n_frames)
    starts = np.arange(n_places) * (n_frames - width + 1) // n_places
    stretches = cepstra[:, :n_cepstra][np.arange(width)[:, None] + starts]
    means = stretches.sum(axis=0, dtype=np.float64) / width
    offsets = means - np.sort(means, axis=0)[n_places // 2]
    return float(np.sort(np.vecdot(offsets, offsets))[n_places // 2] ** 0.5)


@kernel
def silence_threshold(levels: Array, n_iter: int) -> float:
    """Fit three Gaussians to sorted levels, and find where the quietest stops being likeliest."""
    n = len(levels)
    spread = max(levels[-1] - levels[0], 1e-6)
    weights, means, variances = np.empty(3), np.empty(3), np.empty(3)
    for k in range(3):
        weights[k], means[k], variances[k] = 1 / 3, levels[n * (1 + 4 * k) // 10], spread**2 / 36
    joint, moments = np.empty((3, n)), np.empty((3, 3))
    for _ in range(n_iter):
        for k in range(3):
            height = weights[k] / np.sqrt(variances[k])
            moments[k, 0] = moments[k, 1] = moments[k, 2] = 1e-12
            for i in range(n):
                joint[k, i] = height * np.exp(-0.5 * (levels[i] - means[k]) ** 2 / variances[k])
        for i in range(n):
            scale = 1 / (joint[0, i] + joint[1, i] + joint[2, i] + 1e-300)
            for k in range(3):
                posterior, deviation = joint[k, i] * scale, levels[i] - means[k]
                moments[k, 0] += posterior
                moments[k, 1] += posterior * deviation
                moments[k, 2] += posterior * deviation**2
        for k in range(3):
            shift = moments[k, 1] / moments[k, 0]
            weights[k], means[k] = moments[k, 0] / n, means[k] + shift
            variances[k] = max(moments[k, 2] / moments[k, 0] - shift**2, 1e-3 * spread**2)
    for i in range(1, n):
        if levels[i] > means[0] and joint[0, i] < max(joint[1, i], joint[2, i]):
            return (levels[i - 1] + levels[i]) / 2
    return -np.inf
