"""Dask collections as input. Dask is imported only when one is given."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from skspk._base.batch import Batch, locate
from skspk.gmm.em import pool_step
from skspk.gmm.mixture import Mixture
from skspk.gmm.statistics import Statistics, accumulate
from skspk.gmm.utterances import Utterances

_FEW_PARTS = 8


def is_dask(X: Any) -> bool:
    """Whether ``X`` is a Dask collection."""
    return hasattr(X, "__dask_graph__")


def map_partitions(function: Callable[[list], list], bag: Any) -> Any:
    """Lazily transform a bag, a partition at a time."""
    if not hasattr(bag, "pluck"):
        raise TypeError(f"Transforming takes a Dask bag of utterances, not {type(bag).__name__}.")
    return bag.map_partitions(partial(_unless_empty, function))


def placed_like(X: Any, items: list) -> Any:
    """Send recordings to the workers, if those that they were made from came in a bag."""
    if not is_dask(X):
        return items
    import dask.bag

    size = -(-len(items) // X.npartitions)
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    # In closures, because Dask takes named tuples and dataclasses apart.
    return dask.bag.from_delayed([dask.delayed(lambda p=p: p, pure=False)() for p in parts])


def _unless_empty(function: Callable[[list], list], partition: Any) -> list:
    utterances = list(partition)
    return function(utterances) if utterances else []


class ClusterBatch(Batch):
    """A batch whose parts stay on the workers. Dask recomputes those of a worker that dies."""

    def accumulate(self, mixture: Mixture, step: int, first: int, reach: float) -> Statistics:
        """Gather a small sample's statistics here, since that takes less than a round trip."""
        unit = pool_step(self.n_frames)
        if step == unit or step % unit or first % unit:
            return super().accumulate(mixture, step, first, reach)
        return accumulate(mixture, self._pool.every(step // unit, first // unit), reach)

    @cached_property
    def _pool(self) -> Utterances:
        return Utterances([self.frames_at(np.arange(0, self.n_frames, pool_step(self.n_frames)))])

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        import dask

        return dask.delayed(function, pure=False)(*args)

    def _share(self, value: Any) -> Any:
        import dask

        # A few copies arrive sooner than one that the workers pass among themselves.
        if len(self.parts) <= _FEW_PARTS and callable(value):
            return value
        # In a closure, because Dask takes dataclasses apart.
        return dask.delayed(lambda: value, pure=False)()

    def _compute(self, results: list[Any]) -> list[Any]:
        import dask

        return list(dask.compute(*results, optimize_graph=False))

    def _keep(self, parts: list[Any]) -> list[Any]:
        import dask

        return list(dask.persist(*parts))


def distribute(X: Any, check: Callable[[Any], Batch]) -> list[Batch]:
    """Check each partition of an array or bag where it lies, and describe those with frames."""
    import dask

    if hasattr(X, "rechunk"):
        pieces = X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel()
    else:
        pieces = X.to_delayed()

    def check_piece(piece: Any) -> Batch | None:
        piece = piece if isinstance(piece, np.ndarray) else list(piece)
        return check(piece) if len(piece) else None

    def frames_of(batch: Batch | None) -> Any:
        return batch and batch.parts[0]

    def summary_of(batch: Batch | None) -> Any:
        return batch and (batch.sizes, batch.n_features, batch.front_end)

    checked = [dask.delayed(check_piece)(piece) for piece in pieces]
    parts, summaries = dask.persist(
        [dask.delayed(frames_of)(batch) for batch in checked],
        [dask.delayed(summary_of)(batch) for batch in checked],
    )
    described = zip(parts, dask.compute(*summaries), strict=True)
    return [ClusterBatch([part], *summary) for part, summary in described if summary]


def select_from_bag(bag: Any, rows: np.ndarray) -> Any:
    """Keep the items of a bag at sorted ``rows``."""
    import dask.bag

    # Fresh names: persisting the bag itself would race with the release of an earlier copy.
    pieces = dask.persist(*(dask.delayed(list, pure=False)(part) for part in bag.to_delayed()))
    lengths = np.array(dask.compute(*map(dask.delayed(len), pieces)))
    pick = dask.delayed(lambda items, positions: [items[i] for i in positions], pure=False)
    return dask.bag.from_delayed(list(map(pick, pieces, locate(rows, lengths))))
