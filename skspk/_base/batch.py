"""Checked utterances, in this process or on a Dask cluster, behind one interface."""

import hashlib
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skspk._base.frames import FrontEnd
from skspk._base.labels import Rows
from skspk._runtime.fingerprint import fingerprint
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.statistics import Statistics, accumulate, add_up
from skspk.gmm.utterances import Utterances


@dataclass(frozen=True, eq=False)
class Batch:
    """Utterances in ``parts``, each an `Utterances`, or on a cluster a promise of one.

    Work is sent to the parts through `_call` and `_compute`, which a cluster overrides.
    """

    parts: list[Any]
    sizes: NDArray[np.intp]  # The utterances and the frames in each part, (n_parts, 2).
    n_features: int
    front_end: FrontEnd

    def __len__(self) -> int:
        return int(self.sizes[:, 0].sum())

    @property
    def n_frames(self) -> int:
        """The number of frames in all."""
        return int(self.sizes[:, 1].sum())

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(*args)

    def _share(self, value: Any) -> Any:
        return value

    def _compute(self, results: list[Any]) -> list[Any]:
        return results

    def _keep(self, parts: list[Any]) -> list[Any]:
        return parts

    def _locate(self, positions: Rows, axis: int) -> list[tuple[Any, Rows]]:
        """Find sorted utterances (axis 0) or frames (axis 1) within the parts that hold any."""
        located = zip(self.parts, locate(positions, self.sizes[:, axis]), strict=True)
        return [(part, found) for part, found in located if len(found)]

    def _selections(self, rows: Rows) -> list[Any]:
        return [self._call(Utterances.select, *found) for found in self._locate(rows, 0)]

    def select(self, rows: Rows) -> Self:
        """Keep the utterances at sorted ``rows``."""
        if len(rows) == len(self):
            return self
        parts = self._keep(self._selections(rows))
        sizes = self._compute([self._call(size_of, part) for part in parts])
        return replace(self, parts=parts, sizes=np.array(sizes))

    def frames_at(self, positions: Rows) -> Array:
        """Fetch the frames at sorted positions."""
        found = self._locate(positions, 1)
        return np.concatenate(self._compute([self._call(Utterances.take, *at) for at in found]))

    def map(self, function: Callable[..., Any], *lists: list) -> list[Any]:
        """Apply ``function`` to each part, and to its share of ``lists``, an item an utterance."""
        return self._compute(self._apply(function, *lists))

    def map_groups(self, function: Callable[[list[Utterances]], Any], groups: list[Rows]) -> list:
        """Apply ``function`` to runs of groups, each group being the rows of one speaker."""
        shared = self._share(function)
        joined = [self._call(Utterances.join, self._selections(rows)) for rows in groups]
        size = -(-len(groups) // len(self.parts))
        runs = [joined[i : i + size] for i in range(0, len(groups), size)]
        return self._compute([self._call(operator.call, shared, run) for run in runs])

    def accumulate(self, mixture: Mixture, step: int, first: int, reach: float) -> Statistics:
        """Gather the statistics of every ``step``-th frame, in step with frame ``first``."""
        n_in_all, n_frames = self.n_frames // step, self.sizes[:, 1]
        offsets = (first - (np.cumsum(n_frames) - n_frames)) % step

        def of_part(part: Utterances, offset: int) -> Statistics:
            return accumulate(mixture, part.every(step, offset), reach, n_in_all=n_in_all)

        shared = self._share(of_part)
        sums = [
            self._call(operator.call, shared, self.parts[i], int(offsets[i]))
            for i in np.flatnonzero(offsets < n_frames)
        ]
        return self._add_up(sums, 16)

    def derive(self, function: Callable[[Any], Any]) -> Self:
        """Replace each part by ``function(part)``, which stays where the part is."""
        return replace(self, parts=self._keep(self._apply(function)))

    def total(self, function: Callable[[Any], Any]) -> Any:
        """Add up ``function(part)`` in pairs, for results too large to hold many of."""
        return self._add_up(self._apply(function), 2)

    def _apply(self, function: Callable[..., Any], *lists: list) -> list[Any]:
        shared, ends = self._share(function), self.sizes[:, 0].cumsum()
        return [
            self._call(operator.call, shared, part, *(self._share(x[end - n : end]) for x in lists))
            for part, end, n in zip(self.parts, ends, self.sizes[:, 0], strict=True)
        ]

    def _add_up(self, sums: list[Any], at_once: int) -> Any:
        while len(sums) > at_once:
            sums = [self._call(add_up, sums[i : i + at_once]) for i in range(0, len(sums), at_once)]
        return add_up(self._compute(sums))

    def digest(self) -> str:
        """A fingerprint of the frames."""
        return hashlib.sha256(b"".join(self.map(_digest))).hexdigest()

    def has_distinct_frames(self, n: int) -> bool:
        """Whether at least ``n`` frames differ from one another."""
        seen: set[bytes] = set()
        for part in self.parts:  # In turn, as the first is nearly always enough.
            seen.update(*self._compute([self._call(_distinct, part, n)]))
            if len(seen) >= n:
                return True
        return False


def locate(positions: Rows, sizes: NDArray[np.intp]) -> list[Rows]:
    """Share sorted positions among consecutive partitions, each counted from its own start."""
    starts = np.cumsum(sizes) - sizes
    pieces = np.split(positions, np.searchsorted(positions, starts[1:]))
    return [piece - start for piece, start in zip(pieces, starts, strict=True)]


def spread(rows: Rows, most: int | None) -> Rows:
    """Keep at most ``most`` of the rows, evenly spaced."""
    n_kept = min(len(rows), most or len(rows))
    return rows[np.arange(n_kept) * len(rows) // max(n_kept, 1)]


def size_of(utterances: Utterances) -> tuple[int, int]:
    """Count utterances and frames."""
    return len(utterances), utterances.n_frames


def _digest(utterances: Utterances) -> bytes:
    prints = map(fingerprint, utterances.arrays)
    return b"".join(f"{dtype}{shape}".encode() + content for dtype, shape, content in prints)


def _distinct(utterances: Utterances, enough: int) -> set[bytes]:
    seen: set[bytes] = set()
    for chunk in utterances.chunks(max(enough, 256)):
        rows = utterances.frames(chunk).astype(np.float64)
        seen.update(hashlib.sha256(row.data).digest()[:8] for row in rows)
        if len(seen) >= enough:
            break
    return seen


def runs_of(marks: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Where each run of marks starts and ends, ``(n_runs, 2)``."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
