"""Counting, selecting and joining the rows of any collection of utterances."""

from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from skspk._base.batch import Batch
from skspk._base.cluster import is_dask, select_from_bag
from skspk._base.labels import Rows


class Probes(tuple):
    """Several views of the same utterances, such as each fused system's features."""


def count_rows(X: Any) -> int | None:
    """The number of utterances, unless only reading or checking them can tell."""
    if isinstance(X, Probes):
        return count_rows(X[-1])
    return len(X) if hasattr(X, "__len__") and not (is_dask(X) or issparse(X)) else None


def take_rows(X: Any, rows: Rows) -> Any:
    """Select sorted, distinct rows."""
    if isinstance(X, Probes):
        return Probes(take_rows(view, rows) for view in X)
    if len(rows) == count_rows(X) and rows[-1:].tolist() == [len(rows) - 1]:
        return X
    if isinstance(X, Batch):
        return X.select(rows)
    if is_dask(X) and hasattr(X, "pluck"):
        return select_from_bag(X, rows)
    if type(X) in (list, np.ndarray):  # The general way is slow beside the work on one clip.
        return [X[row] for row in rows] if type(X) is list else X[rows]
    return _safe_indexing(X if hasattr(X, "__getitem__") else np.asarray(X), rows)


def join_rows(parts: list[Any]) -> Any:
    """Lay collections of one kind end to end."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Probes):
        return Probes(join_rows(list(views)) for views in zip(*parts, strict=True))
    if hasattr(parts[0], "columns"):
        import pandas

        return pandas.concat(parts)
    return list(chain(*parts)) if isinstance(parts[0], list) else np.concatenate(parts)


def in_memory(X: Any) -> Any:
    """Turn probes into lists and plain arrays, which a saved system can hold."""
    if isinstance(X, Probes):
        return Probes(map(in_memory, X))
    X = X.compute() if is_dask(X) else X
    return list(X) if isinstance(X, list) else X if issparse(X) else np.asarray(X)


def add_rows(statistics: Any, groups: list[Rows]) -> Any:
    """The sum of each group of rows. Utterances of frames add by being laid end to end."""
    if isinstance(statistics, Probes):
        return Probes(add_rows(view, groups) for view in statistics)
    if isinstance(statistics, list):
        return [np.concatenate([statistics[row] for row in rows]) for rows in groups]
    return np.array([statistics[rows].sum(axis=0) for rows in groups])


def average_rows(X: Any, groups: list[Rows]) -> Any:
    """The mean vector of each group of rows."""
    if isinstance(X, Probes):
        return Probes(average_rows(view, groups) for view in X)
    return np.array([np.mean([X[row] for row in rows], axis=0) for rows in groups])
