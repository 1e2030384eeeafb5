"""The inner loops of alignment: from a block's likelihoods to posteriors and statistics."""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, LOG2_E, exp2, load, load_wide, padded, store
from skspk.gmm.mixture import COMPONENT_MULTIPLE, Array

# More would not fit in sixteen registers.
FRAMES_AT_ONCE = 3


@kernel
def expand(
    frames: Array, centre: Array, scale: Array, limit: float, out: Array, out32: Array
) -> bool:
    """Write ``[1, z, z²]`` in both precisions, and tell whether any ``|z|`` passes ``limit``."""
    n_frames, n_features = frames.shape
    far = False
    for t in range(n_frames):
        out[t, 0] = 1.0
        for f in range(n_features):
            z = (frames[t, f] - centre[f]) / scale[f]
            out[t, 1 + f] = z
            out[t, 1 + n_features + f] = z * z
            far |= abs(z) > limit
        for f in range(out32.shape[1]):
            out32[t, f] = out[t, f]
    return far


@kernel
def evaluate(expanded: Array, panels: Array, out: Array) -> None:
    """Give each row's log(weight × density) under each component."""
    n_panels, depth, lanes = panels.shape
    for panel in range(n_panels):
        for t in range(0, len(expanded), FRAMES_AT_ONCE):
            a = b = c = load_wide(panels, (panel, 0, 0))
            for k in range(1, depth // 2 + 1):
                slope = load_wide(panels, (panel, 2 * k - 1, 0))
                intercept = load_wide(panels, (panel, 2 * k, 0))
                u = slope * expanded[t, k] + intercept
                v = slope * expanded[t + 1, k] + intercept
                w = slope * expanded[t + 2, k] + intercept
                a, b, c = a - u * u, b - v * v, c - w * w
            store(out, (t, panel * lanes), a)
            store(out, (t + 1, panel * lanes), b)
            store(out, (t + 2, panel * lanes), c)


@kernel
def _gather(
    log_joint: Array, t: int, bound: float, values: Array, components: NDArray, end: int
) -> int:
    """Append the entries of row ``t`` that reach ``bound``, and return the new end."""
    start = end
    for first in range(0, log_joint.shape[1], COMPONENT_MULTIPLE):
        bits = 0
        for lane in range(0, COMPONENT_MULTIPLE, LANES):
            bits |= simd.at_least(load(log_joint, (t, first + lane)), bound) << lane
        # Eight at a time, wanted or not: a loop of the exact length ends in a mispredicted branch.
        at, end = end, end + simd.count_bits(bits)
        while True:
            for i in range(8):
                components[np.uintp(at + i)] = first + simd.lowest_bit(bits)
                bits &= bits - 1
            at += 8
            if not bits:
                break
    for i in range(np.uintp(start), np.uintp(end)):
        values[i] = log_joint[np.uintp(t), np.uint32(components[i])]
    return end


@kernel
def sparse_posteriors(
    log_joint: Array,
    reach: float,
    values: Array,
    components: NDArray,
    bounds: NDArray,
    log_totals: Array,
) -> None:
    """Normalise each row over the entries within ``reach`` of its largest."""
    lowest = simd.full(np.float32(-np.inf))
    for t in range(len(log_joint)):
        even = odd = lowest
        for c in range(0, log_joint.shape[1], 2 * LANES):
            even = simd.maximum(even, load(log_joint, (t, c)))
            odd = simd.maximum(odd, load(log_joint, (t, c + LANES)))
        peak = simd.largest(simd.maximum(even, odd))
        start = np.intp(bounds[t])
        end = _gather(log_joint, t, np.float32(peak - reach), values, components, start)
        store(values, (end,), lowest)

        sums = simd.full(np.float32(0))
        for i in range(start, end, LANES):
            likelihoods = exp2((load(values, (i,)) - peak) * LOG2_E)
            store(values, (i,), likelihoods)
            sums += likelihoods
        total = simd.total(sums)
        for i in range(start, end, LANES):
            store(values, (i,), load(values, (i,)) * (1 / total))
        bounds[t + 1] = end
        log_totals[t] = np.float64(peak) + np.log(total)


@kernel
def add_moments(expanded: Array, posteriors: tuple, moments: Array) -> None:
    """Add each frame, weighted by its posteriors, to the moments of its components."""
    values, components, bounds = posteriors
    for t in range(len(expanded)):
        for i in range(np.uintp(bounds[t]), np.uintp(bounds[t + 1])):
            c, posterior = components[i], values[i]
            for f in range(0, moments.shape[1], LANES):
                store(moments, (c, f), load(moments, (c, f)) + load(expanded, (t, f)) * posterior)


@kernel
def add_faint_moments(expanded: Array, posteriors: tuple, faint: float, moments: Array) -> None:
    """The same for the posteriors below ``faint`` alone, which are then removed, in place."""
    values, components, bounds = posteriors
    start = n_left = np.uintp(0)
    for t in range(len(expanded)):
        end = np.uintp(bounds[t + 1])
        for i in range(start, end):
            c, posterior = components[i], values[i]
            # Without a branch, which no processor could predict.
            components[n_left], values[n_left] = c, posterior
            n_left += np.uintp(posterior >= faint)
            posterior *= np.float32(posterior < faint)
            for f in range(0, moments.shape[1], LANES):
                store(moments, (c, f), load(moments, (c, f)) + load(expanded, (t, f)) * posterior)
        start, bounds[t + 1] = end, n_left


@kernel
def deviations(
    moments: Array, means: Array, sharpness: Array, weight: float, farthest: float, out: Array
) -> None:
    """Turn the sums of ``[1, z, z²]`` into those of ``u`` and ``weight * (u² - 1)``."""
    n_features = means.shape[1]
    for c in range(len(means)):
        count, bound = moments[c, 0], farthest * moments[c, 0]
        first, second, spreads = moments[c, 1:], moments[c, 1 + n_features :], out[c, n_features:]
        for f in range(n_features):
            shift = first[f] - count * means[c, f]
            square = (second[f] - means[c, f] * (first[f] + shift)) * sharpness[c, f] ** 2
            out[c, f] = min(max(shift * sharpness[c, f], -bound), bound)
            spreads[f] = min(max(weight * (square - count), -bound), bound)


@kernel
def _nth_largest(values: Array, size: int, n: int) -> np.float32:
    """Find it by counting, without branches. ``values`` is padded with minus infinity."""
    nth = np.float32(-np.inf)
    for i in range(size):
        n_at_least = 0
        for j in range(0, size, LANES):
            n_at_least += simd.count_bits(simd.at_least(load(values, (j,)), values[i]))
        nth = max(nth, values[i] if n_at_least >= n else nth)
    return nth


@kernel
def top_posteriors(log_joint: Array, chosen: NDArray, log_posteriors: Array) -> None:
    """Choose each row's largest entries, and normalise over them alone."""
    n_top, width = chosen.shape[1], log_joint.shape[1]
    n_stripes = min(width, (n_top + LANES // 2 + LANES - 1) // LANES * LANES)
    values = np.empty(width + LANES, np.float32)
    components = np.empty(width + LANES, np.int32)
    # A row that has overflowed has too few entries, and so gets NaN.
    kept = np.full((n_top, padded(len(log_joint), LANES)), np.nan, np.float32)
    lowest = simd.full(np.float32(-np.inf))
    for t in range(len(log_joint)):
        # The nth largest of the stripes' maxima is a bound that few more than n entries reach.
        for stripe in range(0, n_stripes, LANES):
            peaks = lowest
            for c in range(stripe, width, n_stripes):
                peaks = simd.maximum(peaks, load(log_joint, (t, c)))
            store(values, (stripe,), peaks)
        bound = _nth_largest(values, n_stripes, n_top)
        n_candidates = _gather(log_joint, t, bound, values, components, np.intp(0))
        store(values, (n_candidates,), lowest)
        bound = _nth_largest(values, n_candidates, n_top)

        n_ties, k = n_top, np.uintp(0)
        for i in range(n_candidates):
            n_ties -= values[i] > bound
        # Without branches: each candidate is moved up, and overwritten unless it is chosen.
        for i in range(n_candidates):
            value = values[k] = values[i]
            components[k] = components[i]
            n_ties -= value == bound
            k += np.uintp((value > bound) | ((value == bound) & (n_ties >= 0)))
        for i in range(k):
            chosen[t, i], kept[i, t] = components[i], values[i]
    # A frame in each lane, to normalise.
    for t in range(0, len(log_joint), LANES):
        peaks, sums = lowest, simd.full(np.float32(0))
        for i in range(n_top):
            peaks = simd.maximum(peaks, load(kept, (i, t)))
        for i in range(n_top):
            store(kept, (i, t), load(kept, (i, t)) - peaks)
            sums += exp2(load(kept, (i, t)) * LOG2_E)
        store(values, (0,), sums)
        for lane in range(min(LANES, len(log_joint) - t)):
            log_total = np.log(values[lane])
            for i in range(n_top):
                log_posteriors[t + lane, i] = kept[i, t + lane] - log_total
