"""The inner loops of top-C scoring and of i-vectors, with a speaker or a column in each lane."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, LOG2_E, WIDE_LANES, exp2, load_wide, store, wide_zeros
from skspk.gmm.mixture import Array

# Frames that chose the same component are scored six at a time, sharing each load.
GROUP = 6


class Rows(NamedTuple):
    """One side of a base-2 log-ratio, which is both offsets plus the product of the values."""

    offsets: Array
    values: Array


@kernel
def sort_by_component(chosen: NDArray, log_posteriors: Array, n_components: int) -> tuple:
    """Give each (frame, component) pair a slot, and each group of slots one component.

    Return the pairs' slots, the groups' components, and the slots' frames and log-posteriors. The
    slots that only fill up a group get the frame after the last.
    """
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
    sources = np.full(n_groups * GROUP, len(chosen), np.uint32)
    offsets = np.zeros(len(sources), np.float32)
    for t in range(chosen.shape[0]):
        for k in range(chosen.shape[1]):
            slot = slots[t, k] = np.uintp(next_slot[chosen[t, k]])
            sources[slot], offsets[slot] = t, log_posteriors[t, k] * LOG2_E
            next_slot[chosen[t, k]] += 1
    return slots, group_components[:n_groups], sources, offsets


@kernel
def fill_slots(
    frames: Array, ubm: tuple, group_components: NDArray, sources: NDArray, powers: Array
) -> None:
    """Give each slot ``u``, its frame as its component sees it, and ``u²`` if there is room."""
    (means, inverse_std), n_features = ubm, min(frames.shape[1], powers.shape[1])
    for slot in range(len(sources)):
        c = np.uintp(group_components[slot // GROUP])
        t = np.uintp(min(sources[slot], len(frames) - 1))
        for f in range(n_features):
            powers[slot, f] = (frames[t, f] - means[c, f]) * inverse_std[c, f]
        for f in range(powers.shape[1] - n_features):
            powers[slot, np.uintp(n_features + f)] = powers[slot, f] ** 2


@register_jitable(inline="always")
def _products(table: Rows, panel: int, upcoming: int, powers: Array, first: int) -> tuple:
    """A panel's offsets, plus its product with each of the `GROUP` rows from ``first`` on."""
    a = b = c = d = e = f = load_wide(table.offsets, (panel, 0))
    for k in range(table.values.shape[1]):
        # Many tiles come from main memory, in bursts that the processor cannot foresee.
        for lane in range(0, WIDE_LANES, LANES):
            simd.prefetch(table.values, (upcoming, k, lane))
        row = load_wide(table.values, (panel, k, 0))
        a += row * powers[first, k]
        b += row * powers[first + 1, k]
        c += row * powers[first + 2, k]
        d += row * powers[first + 3, k]
        e += row * powers[first + 4, k]
        f += row * powers[first + 5, k]
    return a, b, c, d, e, f


@kernel
def project(rows: Array, table: Rows, panels: tuple[int, int], out: Array) -> None:
    """Fill the columns of ``rows @ matrix + offset`` that a range of the table's panels hold.

    BLAS would pack the same matrix again for every block, and may round a row differently
    according to its neighbours.
    """
    for panel in range(*panels):
        for first in range(0, len(rows), GROUP):
            for t, products in enumerate(_products(table, panel, panel, rows, first), first):
                store(out, (t, panel * WIDE_LANES), products)


@kernel
def sum_ratios(table: Rows, groups: NDArray, terms: Rows, sources: NDArray, sums: Array) -> None:
    """For each frame, Σ posterior × the ratio of each speaker's component to the UBM's."""
    for t in range(len(sums)):
        store(sums, (t, 0), wide_zeros(sums))
    for group, component in enumerate(groups):
        log_ratios = _products(table, component, component + 1, terms.values, group * GROUP)
        for slot, log_ratio in enumerate(log_ratios, group * GROUP):
            ratio = exp2(log_ratio + terms.offsets[slot])
            store(sums, (sources[slot], 0), load_wide(sums, (sources[slot], 0)) + ratio)


@kernel
def _sum_about_peak(table: Rows, chosen: NDArray, slots: NDArray, terms: Rows) -> tuple:
    """One frame's sum again, however large or small: a logarithm, and the factor that remains."""
    peak = total = wide_zeros(table.offsets)
    for k in range(len(chosen)):
        log_ratio = load_wide(table.offsets, (chosen[k], 0)) + terms.offsets[slots[k]]
        for term, power in enumerate(terms.values[slots[k]]):
            log_ratio += load_wide(table.values, (chosen[k], term, 0)) * power
        if k == 0:
            peak, total = log_ratio, log_ratio * 0 + 1
        else:
            before, peak = peak, simd.maximum(peak, log_ratio)
            total = total * exp2(before - peak) + exp2(log_ratio - peak)
    return peak, total


@kernel
def add_logarithms(sums: Array, pairs: tuple, table: Rows, owners: NDArray, totals: Array) -> None:
    """Add the base-2 logarithm of each frame's sum to its utterance's row of ``totals``."""
    chosen, slots, terms = pairs
    # Logarithms are dear, so the sums are multiplied for as long as float64 surely holds them.
    # In float32, a score would depend on where the chunks of frames begin.
    product, lanes = wide_zeros(totals) + 1, np.empty(WIDE_LANES)
    for t in range(len(owners)):
        total, owner = load_wide(sums, (t, 0)), owners[t]
        if not _all_between(total, 1e-25, 1e30):
            peak, total = _sum_about_peak(table, chosen[t], slots[t], terms)
            store(totals, (owner, 0), load_wide(totals, (owner, 0)) + simd.widen(peak))
        product = product * simd.widen(total)
        is_last = t + 1 == len(owners) or owners[t + 1] != owner
        if is_last or not _all_between(product, 1e-270, 1e270):
            store(lanes, (0,), product)
            for lane in range(WIDE_LANES):
                totals[owner, lane] += np.log2(lanes[lane])
            product = wide_zeros(totals) + 1


@register_jitable
def _all_between(vector: Any, low: float, high: float) -> bool:
    return simd.count_bits(simd.at_least(vector, low) ^ simd.at_least(vector, high)) == WIDE_LANES
