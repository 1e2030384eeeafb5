"""Total variability (Dehak et al., 2011), trained by EM with minimum divergence.

An utterance's means are the UBM's plus ``std * (loadings @ w)``, with ``w ~ N(0, I)``. Its i-vector
is the posterior mean of ``w``. Utterances are taken a block at a time, so that all but the
factorisations is a few large float32 products.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skspk._runtime import packed
from skspk._runtime.simd import WIDE_LANES, aligned_zeros
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.ratio_kernels import GROUP, Rows, project
from skspk.gmm.statistics import accumulate
from skspk.gmm.utterances import Utterances

_BLOCK_UTTERANCES = 252
_TASKS = 16
# A few times float32's rounding. Added to a diagonal, it keeps a matrix positive definite.
_GUARD = 4e-6


class Block(NamedTuple):
    """The statistics of some utterances, a float32 row for each."""

    counts: Array  # (n_utterances, n_components)
    deviations: Array  # The sums of (frame - mean) / std, (n_utterances, n_components * n_features)


def gather(ubm: Mixture, utterances: list[Utterances]) -> Block:
    """Align each utterance with the UBM."""
    counts = np.empty((len(utterances), len(ubm)), np.float32)
    deviations = np.empty((len(utterances), *ubm.means.shape), np.float32)

    def fill(row: int) -> None:
        stats = accumulate(ubm, utterances[row], order=1)
        counts[row] = stats.counts
        deviations[row] = (stats.sums - stats.counts[:, None] * ubm.means) * ubm.inverse_std

    thread_map(fill, range(len(utterances)))
    return Block(counts, deviations.reshape(len(utterances), -1))


class Corpus:
    """Utterances as blocks of statistics. A ``share`` are kept, and the rest gathered each time."""

    def __init__(self, ubm: Mixture, utterances: Utterances, share: float = 0) -> None:
        singles, size = utterances.singles(), _BLOCK_UTTERANCES
        runs = [singles[i : i + size] for i in range(0, len(singles), size)]
        n_kept = int(min(share, 1) * len(runs))
        self.ubm, self.rest = ubm, runs[n_kept:]
        self.kept = [gather(ubm, run) for run in runs[:n_kept]]

    def __iter__(self) -> Iterator[Block]:
        yield from self.kept
        yield from (gather(self.ubm, run) for run in self.rest)


@dataclass(frozen=True, eq=False)
class Expectations:
    """What the E-step sums over utterances. Moments are ``E[w wᵀ]``, packed."""

    weighted_moments: Array  # By each component's count, (n_components, n_packed)
    products: Array  # Of the deviations and the i-vectors, (n_components * n_features, rank)
    moments: Array
    gain: float  # The log-likelihood of the statistics, less that under the UBM alone.
    n_utterances: int

    def __add__(self, other: "Expectations") -> "Expectations":
        return Expectations(*(value + vars(other)[name] for name, value in vars(self).items()))


@dataclass(frozen=True, eq=False)
class TotalVariability:
    """Float32 ``loadings`` of shape ``(n_components, n_features, rank)``."""

    loadings: Array

    @classmethod
    def draw(cls, shape: tuple[int, ...], seed: int) -> "TotalVariability":
        """Random loadings, which move a mean by about a tenth of its standard deviation."""
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        return cls(noise * np.float32(0.1 / np.sqrt(shape[2])))

    def __reduce__(self) -> tuple:
        return TotalVariability, (self.loadings,)

    @property
    def rank(self) -> int:
        """The length of an i-vector."""
        return self.loadings.shape[2]

    @cached_property
    def _precisions(self) -> "_Affine":
        """From counts to the packed precision of ``w``: the prior's, and what each frame adds."""
        positions, diagonal = packed.positions(self.rank), packed.diagonal(self.rank)
        information = np.empty((len(self.loadings), len(positions)), np.float32)

        def fill(c: int) -> None:
            information[c] = (self.loadings[c].T @ self.loadings[c]).take(positions)

        thread_map(fill, range(len(information)))
        information[:, diagonal] *= 1 + _GUARD
        return _Affine(information, np.eye(self.rank).take(positions))

    @cached_property
    def _projections(self) -> "_Affine":
        """From deviations to the precision of ``w`` times its mean."""
        return _Affine(self.loadings.reshape(-1, self.rank), np.zeros(self.rank))

    def _posteriors(self, block: Block) -> tuple[Array, Array, Array]:
        """The means of ``w``, the Cholesky factors of its precisions, and precisions × means."""
        precisions = self._precisions(block.counts)
        projections = self._projections(block.deviations)
        means = projections.copy()
        _for_each_row(packed.solve, precisions, means)
        return means, precisions, projections

    def extract(self, corpus: Corpus) -> Array:
        """The i-vectors, a row for each utterance."""
        return np.concatenate([self._posteriors(block)[0] for block in corpus])

    def expect(self, corpus: Iterable[Block]) -> Expectations:
        """The E-step."""
        weighted_moments = np.zeros((len(self.loadings), self._precisions.width), np.float32)
        products = np.zeros_like(self.loadings).reshape(-1, self.rank)
        total, gain, n_utterances = np.zeros(weighted_moments.shape[1]), 0.0, 0
        for block in corpus:
            means, moments, projections = self._posteriors(block)
            gain += 0.5 * np.sum(means * projections, dtype=np.float64)
            gain -= np.log(moments[:, packed.diagonal(self.rank)]).sum(dtype=np.float64)
            _for_each_row(packed.invert_and_add_square, moments, means)
            _product(block.counts.T, moments, add_to=weighted_moments)
            _product(block.deviations.T, means, add_to=products)
            total += moments.sum(axis=0)
            n_utterances += len(means)
        return Expectations(weighted_moments, products, total, gain, n_utterances)

    def maximise(self, sums: Expectations, weights: Array) -> "TotalVariability":
        """The M-step, which uses up ``sums``. ``weights`` are the UBM's."""
        diagonal, moments = packed.diagonal(self.rank), sums.weighted_moments
        # The ridge pulls towards the present loadings, not zero, so it cannot lower the objective.
        ridges = _GUARD * (0.1 * moments[:, diagonal].sum(axis=1, keepdims=True) + 1)
        moments[:, diagonal] += ridges
        loadings = sums.products.reshape(self.loadings.shape) + ridges[:, None] * self.loadings
        _for_each_row(packed.solve, moments, loadings)

        # Minimum divergence: estimate the prior's covariance too, and fold it into the loadings.
        root = np.linalg.cholesky(packed.unpack(sums.moments / sums.n_utterances))
        # The model is the same in any rotation. This one makes precisions nearly diagonal, which
        # float32 factorises best, and puts the strongest directions first.
        scaled = (loadings * np.sqrt(weights, dtype=np.float32)[:, None, None]).reshape(
            -1, self.rank
        )
        axes = np.linalg.eigh(root.T @ _product(scaled.T, scaled) @ root)[1][:, ::-1]
        basis = (root @ axes * np.where(axes.sum(axis=0) < 0, -1, 1)).astype(np.float32)
        return TotalVariability(
            _product(loadings.reshape(-1, self.rank), basis).reshape(loadings.shape)
        )


def initialise(ubm: Mixture, rank: int, rng: np.random.RandomState) -> TotalVariability:
    """Random loadings, of no more directions than the means have."""
    shape = *ubm.means.shape, min(rank, ubm.means.size)
    return TotalVariability.draw(shape, rng.randint(2**31 - 1))


class _Affine:
    """``rows @ matrix + offset``, in which a row's result does not depend on its neighbours."""

    def __init__(self, matrix: Array, offset: Array) -> None:
        self.width, starts = len(offset), range(0, len(offset), WIDE_LANES)
        values = aligned_zeros((len(starts), len(matrix), WIDE_LANES), np.float32)
        for panel, start in zip(values, starts, strict=True):
            panel[:, : self.width - start] = matrix[:, start : start + WIDE_LANES]
        offsets = np.pad(np.float32(offset), (0, -self.width % WIDE_LANES))
        self.table = Rows(offsets.reshape(-1, WIDE_LANES), values)

    def __call__(self, rows: Array) -> Array:
        groups = np.pad(rows, [(0, -len(rows) % GROUP), (0, 0)])
        out = np.empty((len(groups), self.table.offsets.size), np.float32)
        bounds = np.unique(np.linspace(0, len(self.table.offsets), _TASKS + 1, dtype=int)).tolist()
        thread_map(lambda panels: project(groups, self.table, panels, out), [*pairwise(bounds)])
        return out[: len(rows), : self.width]


def _for_each_row(change: Callable[[Array, Array], None], matrices: Array, rows: Array) -> None:
    def of_run(start: int) -> None:
        for i in range(start, min(start + 16, len(rows))):
            change(matrices[i], rows[i])

    thread_map(of_run, range(0, len(rows), 16))


def _product(left: Array, right: Array, add_to: Array | None = None) -> Array:
    """Multiply in our own threads, as BLAS's would spin on while those factorise."""
    out = np.empty((len(left), right.shape[1]), np.float32) if add_to is None else add_to
    is_wide = out.shape[1] > len(out)
    size = max(128, -(-max(out.shape) // _TASKS))

    def fill(start: int) -> None:
        part = slice(start, start + size)
        rows, columns = (slice(None), part) if is_wide else (part, slice(None))
        if add_to is None:
            np.matmul(left[rows], right[:, columns], out=out[rows, columns])
        else:
            out[rows, columns] += left[rows] @ right[:, columns]

    thread_map(fill, range(0, max(out.shape), size))
    return out
