"""The one path from frames to component likelihoods, a cache-sized block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from skspk._runtime.compiler import read_only
from skspk._runtime.simd import LANES, aligned_zeros, padded
from skspk._runtime.threads import thread_map
from skspk.gmm import kernels
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.utterances import Utterances

# A chunk is one thread's task. Its size never depends on the thread count, so neither do sums.
CHUNK_FRAMES = 8192
# Components this many nats below a frame's best change no statistic by as much as 1e-4.
EXACT_REACH = 16.0
_BLOCK_CELLS = 2**18
# Past this many standard deviations, float32 cannot tell one component from the next.
_FARTHEST_IN_FLOAT32 = 40.0


class Block(NamedTuple):
    """Consecutive frames under every component. The next block overwrites the arrays."""

    rows: slice
    expanded: Array  # [1, z, z²] of each frame
    log_joint: Array  # log(weight × density) − offset, (n_frames, padded n_components), float32
    offset: Array | float
    expanded32: Array | None  # ``expanded`` in float32, unless the block needs float64


class Posteriors(NamedTuple):
    """A block's component posteriors, in compressed sparse rows."""

    values: Array
    components: NDArray[np.int32]
    bounds: NDArray[np.int32]
    log_likelihoods: Array


def likelihood_blocks(mixture: Mixture, frames: Array) -> Iterator[Block]:
    """Evaluate every component on contiguous ``frames``, in blocks."""
    depth, width = 1 + 2 * len(mixture.centre), mixture.width
    if frames.shape[1] != len(mixture.centre):  # Kernels check no bounds.
        raise ValueError(f"The frames have {frames.shape[1]} features, unlike the mixture.")
    size = padded(
        min(len(frames), max(192, min(2048, _BLOCK_CELLS // width))), kernels.FRAMES_AT_ONCE
    )
    expanded = aligned_zeros((size, padded(depth)), np.float64)
    expanded32 = aligned_zeros(expanded.shape, np.float32)
    log_joint = aligned_zeros((size, width), np.float32)
    offset = -np.log(mixture.scale).sum()
    frames = read_only(frames)
    for start in range(0, len(frames), size):
        n = min(size, len(frames) - start)
        rows, whole = slice(start, start + n), padded(n, kernels.FRAMES_AT_ONCE)
        far = kernels.expand(
            frames[rows], mixture.centre, mixture.scale, _FARTHEST_IN_FLOAT32, expanded, expanded32
        )
        if far or mixture.panels is None:
            exact = expanded[:n, :depth] @ mixture.projection
            peaks = exact.max(axis=1)
            log_joint[:n] = np.maximum(exact - peaks[:, None], -1e37)
            yield Block(rows, expanded[:n], log_joint[:n], offset + peaks, None)
        else:
            kernels.evaluate(expanded32[:whole], mixture.panels, log_joint)
            yield Block(rows, expanded[:n], log_joint[:n], offset, expanded32[:n])


def posterior_blocks(
    mixture: Mixture, frames: Array, reach: float = EXACT_REACH
) -> Iterator[tuple[Block, Posteriors]]:
    """Share each frame among the components within ``reach`` nats of its likeliest."""
    for block in likelihood_blocks(mixture, frames):
        if block.rows.start == 0:
            values = np.empty(block.log_joint.size + LANES, np.float32)
            components = np.empty(block.log_joint.size + LANES, np.int32)
        bounds = np.zeros(len(block.log_joint) + 1, np.int32)
        totals = np.empty(len(block.log_joint))
        kernels.sparse_posteriors(block.log_joint, reach, values, components, bounds, totals)
        kept = slice(0, bounds[-1])
        yield block, Posteriors(values[kept], components[kept], bounds, totals + block.offset)


def log_likelihoods(mixture: Mixture, utterances: Utterances) -> Array:
    """The log-likelihood of every frame."""

    def of_chunk(chunk: slice) -> Array:
        blocks = posterior_blocks(mixture, utterances.frames(chunk))
        return np.concatenate([posteriors.log_likelihoods for _, posteriors in blocks])

    return np.concatenate(thread_map(of_chunk, utterances.chunks(CHUNK_FRAMES)))


def posterior_matrix(mixture: Mixture, utterances: Utterances) -> csr_array:
    """The posteriors of every frame, as a sparse ``(n_frames, n_components)`` matrix."""

    def of_chunk(chunk: slice) -> list[tuple[NDArray, ...]]:
        blocks = posterior_blocks(mixture, utterances.frames(chunk))
        return [(p.values.copy(), p.components.copy(), np.diff(p.bounds)) for _, p in blocks]

    chunks = thread_map(of_chunk, utterances.chunks(CHUNK_FRAMES))
    blocks = [block for chunk in chunks for block in chunk]
    values, components, lengths = map(np.concatenate, zip(*blocks, strict=True))
    bounds = np.zeros(len(lengths) + 1, np.int32 if len(values) < 2**31 else np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return csr_array((values, components, bounds), shape=(len(lengths), len(mixture)))
