"""Top-C scoring of a chunk of frames, against a tile of speakers at a time."""

import numpy as np
from numpy.typing import NDArray

from skspk._runtime.compiler import read_only
from skspk._runtime.simd import LOG2_E, WIDE_LANES, aligned_zeros
from skspk.gmm import kernels, ratio_kernels
from skspk.gmm.likelihood import likelihood_blocks
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.ratio_kernels import Rows


def make_tile(constants: Array, slopes: Array) -> Rows:
    """Some speakers' log-ratios to the UBM's components, as polynomials, with a speaker a lane.

    ``constants`` are ``(speaker, component)``, and ``slopes`` are ``(speaker, component, term)``.
    """
    return Rows(_into_lanes(constants * LOG2_E), _into_lanes(slopes * LOG2_E))


def _into_lanes(speakers: NDArray) -> NDArray:
    lanes = aligned_zeros((*speakers.shape[1:], WIDE_LANES), np.float32)
    lanes[..., : len(speakers)] = np.moveaxis(speakers, 0, -1)
    return lanes


def select(ubm: Mixture, n_top: int, frames: Array) -> NDArray[np.int32]:
    """Each frame's likeliest components, and then the bits of their log-posteriors."""
    selection = np.zeros((2, len(frames), n_top), np.int32)
    chosen, log_posteriors = selection[0], selection[1].view(np.float32)
    for block in likelihood_blocks(ubm, frames):
        kernels.top_posteriors(block.log_joint, chosen[block.rows], log_posteriors[block.rows])
    return selection


def total_log_ratios(
    ubm: Mixture, tiles: list[Rows], frames: Array, selection: NDArray, owners: NDArray
) -> Array:
    """Sum the frames of each owner, ``(n_owners, n_tiles * WIDE_LANES)``."""
    chosen, log_posteriors = selection[0], selection[1].view(np.float32)
    slots, groups, sources, offsets = ratio_kernels.sort_by_component(
        chosen, log_posteriors, len(ubm)
    )
    sums = aligned_zeros((len(frames) + 1, WIDE_LANES), np.float32)
    components = read_only(np.ascontiguousarray(ubm.means, np.float64)), ubm.inverse_std

    terms = Rows(offsets, np.empty((len(sources), tiles[0].values.shape[1]), np.float32))
    ratio_kernels.fill_slots(read_only(frames), components, groups, sources, terms.values)

    totals = np.zeros((len(tiles), owners[-1] + 1, WIDE_LANES))
    for tile, out in zip(tiles, totals, strict=True):
        ratio_kernels.sum_ratios(tile, groups, terms, sources, sums)
        ratio_kernels.add_logarithms(sums, (chosen, slots, terms), tile, owners, out)
    return totals.transpose(1, 0, 2).reshape(owners[-1] + 1, -1) / LOG2_E
