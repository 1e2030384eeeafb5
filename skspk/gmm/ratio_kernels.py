"""The inner loops of top-C scoring, with a speaker in each vector lane."""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, load, store
from skspk.gmm.mixture import Array

# Frames that chose the same component are scored four at a time, sharing each load.
GROUP = 4


@kernel
def sort_by_component(chosen: NDArray, n_components: int) -> tuple[NDArray, NDArray]:
    """Give each (frame, component) pair a slot, and each group of slots one component."""
    next_slot = np.zeros(n_components, np.intp)
    for t in range(chosen.shape[0]):
        for k in range(chosen.shape[1]):
            next_slot[chosen[t, k]] += 1
    group_components = np.empty(chosen.size, np.intp)
    n_groups = 0
    for c in range(n_components):
        n_pairs, next_slot[c] = next_slot[c], n_groups * GROUP
        for _ in range(0, n_pairs, GROUP):
            group_components[n_groups] = c
            n_groups += 1
    slots = np.empty(chosen.shape, np.uintp)
    for t in range(chosen.shape[0]):
        for k in range(chosen.shape[1]):
            slots[t, k] = next_slot[chosen[t, k]]
            next_slot[chosen[t, k]] += 1
    return slots, group_components[:n_groups]


@kernel
def fill_residuals(
    frames: Array, chosen: NDArray, slots: NDArray, means: Array, inverse_std: Array, out: Array
) -> None:
    """Write each frame as its chosen components see it, ``u``, and ``u²`` if there is room."""
    n_features = frames.shape[1]
    for t in range(chosen.shape[0]):
        for k in range(chosen.shape[1]):
            c, slot = np.uintp(chosen[t, k]), slots[t, k]
            for f in range(n_features):
                out[slot, f] = (frames[t, f] - means[c, f]) * inverse_std[c, f]
            for f in range(out.shape[1] - n_features):
                out[slot, n_features + f] = out[slot, f] ** 2


@kernel
def pair_log_ratios(table: Array, group_components: NDArray, residuals: Array, out: Array) -> None:
    """For every slot, the log-ratio of each speaker's component to the UBM's."""
    for group in range(len(group_components)):
        c, slot = group_components[group], group * GROUP
        first = second = third = fourth = load(table, (c, 0, 0))
        for f in range(residuals.shape[1]):
            slopes = load(table, (c, 1 + f, 0))
            first += slopes * residuals[slot, f]
            second += slopes * residuals[slot + 1, f]
            third += slopes * residuals[slot + 2, f]
            fourth += slopes * residuals[slot + 3, f]
        store(out, (slot, 0), first)
        store(out, (slot + 1, 0), second)
        store(out, (slot + 2, 0), third)
        store(out, (slot + 3, 0), fourth)


@kernel
def add_frame_log_ratios(
    log_ratios: Array, slots: NDArray, log_posteriors: Array, owners: NDArray, totals: Array
) -> None:
    """Add log Σ posterior × ratio, for each frame, to its utterance's row of ``totals``."""
    n_frames, n_top = slots.shape
    # Logarithms are dear, so frames are multiplied for as long as float64 surely holds them.
    product = np.ones(LANES)
    for t in range(n_frames):
        peak = simd.full(np.float32(-np.inf))
        for k in range(n_top):
            peak = simd.maximum(peak, load(log_ratios, (slots[t, k], 0)) + log_posteriors[t, k])
        sums = simd.full(np.float32(0))
        for k in range(n_top):
            sums += simd.exp(load(log_ratios, (slots[t, k], 0)) + log_posteriors[t, k] - peak)
        owner = owners[t]
        store(totals, (owner, 0), load(totals, (owner, 0)) + simd.widen(peak))
        store(product, (0,), load(product, (0,)) * simd.widen(sums))
        if t % 64 == 63 or t + 1 == n_frames or owners[t + 1] != owner:
            for lane in range(LANES):
                totals[owner, lane] += np.log(product[lane])
                product[lane] = 1.0
