"""Utterances laid end to end, read a chunk at a time and never copied as a whole."""

from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skspk.gmm.mixture import Array

# ``recall(job, arrays, work)`` gives the result of ``work``, which depends on the UBM, the job and
# the arrays alone. It may be that of an earlier call, and must be left as it is.
Recall = Callable[[Hashable, Sequence[Array], Callable[[], Any]], Any]


def afresh(job: Hashable, arrays: Sequence[Array], work: Callable[[], Any]) -> Any:
    """The `Recall` that remembers nothing."""
    return work()


class Utterances:
    """A run of frames held in ``arrays``: one utterance an array, or one a row if ``by_row``."""

    def __init__(self, arrays: Sequence[Array], *, by_row: bool = False) -> None:
        self.arrays = arrays
        self.by_row = by_row
        self._starts = np.array([0, *accumulate(map(len, arrays))])
        self.n_frames = int(self._starts[-1])

    def __len__(self) -> int:
        return self.n_frames if self.by_row else len(self.arrays)

    def __sizeof__(self) -> int:
        """Dask sends work to where the most bytes are."""
        return sum(array.nbytes for array in self.arrays)

    @property
    def bounds(self) -> NDArray[np.intp]:
        """Where each utterance starts, then where the last one ends."""
        return np.arange(self.n_frames + 1) if self.by_row else self._starts

    def select(self, rows: Sequence[int] | NDArray[np.intp]) -> Self:
        """Keep the utterances at sorted ``rows``."""
        if self.by_row:
            return type(self)([self.take(np.asarray(rows))], by_row=True)
        return type(self)([self.arrays[row] for row in rows])

    def singles(self) -> list["Utterances"]:
        """Each utterance as a run of its own."""
        arrays = [row[None] for a in self.arrays for row in a] if self.by_row else self.arrays
        return [Utterances([array]) for array in arrays]

    @staticmethod
    def join(runs: list["Utterances"]) -> "Utterances":
        """Lay several runs end to end."""
        return Utterances([array for run in runs for array in run.arrays], by_row=runs[0].by_row)

    def take(self, positions: NDArray[np.intp]) -> Array:
        """The frames at sorted positions."""
        cuts = np.searchsorted(positions, self._starts)
        return np.concatenate(
            [
                self.arrays[i][positions[cuts[i] : cuts[i + 1]] - self._starts[i]]
                for i in np.flatnonzero(np.diff(cuts)).tolist()
            ]
        )

    def every(self, step: int, first: int) -> "Utterances":
        """Keep every ``step``-th frame, in step with frame ``first``."""
        if step == 1:
            return self
        offsets = (first - self._starts[:-1]) % step
        reached = np.flatnonzero(offsets < np.diff(self._starts)).tolist()
        return Utterances([self.arrays[i][offsets[i] :: step] for i in reached])

    def chunks(self, size: int) -> list[slice]:
        """Cut the run into ranges of at most ``size`` frames."""
        return [slice(i, min(i + size, self.n_frames)) for i in range(0, self.n_frames, size)]

    def frames(self, chunk: slice) -> Array:
        """The frames in a range, as one contiguous array."""
        if len(self.arrays) == 1:
            return np.ascontiguousarray(self.arrays[0][chunk])
        first, last = np.searchsorted(self._starts, [chunk.start, chunk.stop - 1], "right") - 1
        pieces = list(self.arrays[first : last + 1])
        pieces[-1] = pieces[-1][: chunk.stop - self._starts[last]]
        pieces[0] = pieces[0][chunk.start - self._starts[first] :]
        return np.ascontiguousarray(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))

    def owners(self, chunk: slice) -> NDArray[np.intp]:
        """The utterance that each frame in a range belongs to."""
        positions = np.arange(chunk.start, chunk.stop)
        return positions if self.by_row else np.searchsorted(self._starts, positions, "right") - 1
