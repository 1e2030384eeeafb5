"""The inner loops of top-C scoring, with a speaker in each vector lane."""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from skspk._runtime import simd
from skspk._runtime.compiler import kernel
from skspk._runtime.simd import LANES, WIDE_LANES, load_wide, store
from skspk.gmm.mixture import Array

# Frames that chose the same component are scored six at a time, sharing each load.
GROUP = 6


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
def fill_slots(
    frames: Array, selection: tuple, slots: NDArray, ubm: tuple, terms: Array, sources: NDArray
) -> None:
    """Give each slot its frame's number, and its terms: the log-posterior, ``u`` and ``u²``.

    ``u`` is the frame as the component sees it. Powers that have no room are left out.
    """
    (chosen, log_posteriors), (means, inverse_std) = selection, ubm
    n_features = min(frames.shape[1], terms.shape[1] - 1)
    for t in range(chosen.shape[0]):
        for k in range(chosen.shape[1]):
            c, slot = np.uintp(chosen[t, k]), slots[t, k]
            sources[slot], terms[slot, 0] = t, log_posteriors[t, k]
            for f in range(n_features):
                terms[slot, np.uintp(1 + f)] = (frames[t, f] - means[c, f]) * inverse_std[c, f]
            for f in range(terms.shape[1] - 1 - n_features):
                terms[slot, np.uintp(1 + n_features + f)] = terms[slot, np.uintp(1 + f)] ** 2


@register_jitable
def _add_ratio(sums: Array, t: int, log_ratio: Array) -> None:
    store(sums, (t, 0), load_wide(sums, (t, 0)) + simd.exp(simd.minimum(log_ratio, 80.0)))


@kernel
def sum_ratios(
    table: Array, group_components: NDArray, terms: Array, sources: NDArray, sums: Array
) -> None:
    """For each frame, Σ posterior × the ratio of each speaker's component to the UBM's."""
    for t in range(len(sums)):
        for lane in range(WIDE_LANES):
            sums[t, lane] = 0
    for group in range(len(group_components)):
        component, slot = group_components[group], group * GROUP
        i, j, k, m, n = slot + 1, slot + 2, slot + 3, slot + 4, slot + 5
        constant = load_wide(table, (component, 0, 0))
        a, b, c = constant + terms[slot, 0], constant + terms[i, 0], constant + terms[j, 0]
        d, e, f = constant + terms[k, 0], constant + terms[m, 0], constant + terms[n, 0]
        for term in range(1, terms.shape[1]):
            # A cohort's tables come from main memory, in bursts that the processor cannot foresee.
            for lane in range(0, WIDE_LANES, LANES):
                simd.prefetch(table, (component + 1, term, lane))
            slopes = load_wide(table, (component, term, 0))
            a += slopes * terms[slot, term]
            b += slopes * terms[i, term]
            c += slopes * terms[j, term]
            d += slopes * terms[k, term]
            e += slopes * terms[m, term]
            f += slopes * terms[n, term]
        _add_ratio(sums, sources[slot], a)
        _add_ratio(sums, sources[i], b)
        _add_ratio(sums, sources[j], c)
        _add_ratio(sums, sources[k], d)
        _add_ratio(sums, sources[m], e)
        _add_ratio(sums, sources[n], f)


@kernel
def _sum_about_peak(table: Array, chosen: NDArray, slots: NDArray, terms: Array) -> tuple:
    """One frame's sum again, however large or small: a logarithm, and the factor that remains."""
    peak = total = load_wide(table, (0, 0, 0))
    for k in range(len(chosen)):
        log_ratio = load_wide(table, (chosen[k], 0, 0)) + terms[slots[k], 0]
        for term in range(1, terms.shape[1]):
            log_ratio += load_wide(table, (chosen[k], term, 0)) * terms[slots[k], term]
        if k == 0:
            peak, total = log_ratio, log_ratio * 0 + 1
        else:
            before, peak = peak, simd.maximum(peak, log_ratio)
            total = total * simd.exp(before - peak) + simd.exp(log_ratio - peak)
    return peak, total


@kernel
def add_logarithms(sums: Array, pairs: tuple, table: Array, owners: NDArray, totals: Array) -> None:
    """Add the logarithm of each frame's sum to its utterance's row of ``totals``."""
    chosen, slots, terms = pairs
    # Logarithms are dear, so mantissas are multiplied for as long as float64 surely holds them.
    product = np.ones(WIDE_LANES)
    for t in range(len(owners)):
        total, owner = load_wide(sums, (t, 0)), owners[t]
        logarithms = load_wide(totals, (owner, 0))
        if simd.count_bits(simd.at_least(total, 1e-25) ^ simd.at_least(total, 1e30)) < WIDE_LANES:
            peak, total = _sum_about_peak(table, chosen[t], slots[t], terms)
            logarithms += simd.widen(peak)
        store(totals, (owner, 0), logarithms + simd.widen(simd.exponent(total)) * np.log(2.0))
        store(product, (0,), load_wide(product, (0,)) * simd.widen(simd.mantissa(total)))
        if t % 512 == 511 or t + 1 == len(owners) or owners[t + 1] != owner:
            for lane in range(WIDE_LANES):
                totals[owner, lane] += np.log(product[lane])
                product[lane] = 1.0
