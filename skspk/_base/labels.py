"""The background label, and who spoke in which session."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

BACKGROUND = -1
Rows = NDArray[np.intp]


def is_background(labels: ArrayLike) -> NDArray[np.bool_]:
    """Mark the labels that are ``-1`` or ``"-1"``."""
    labels = np.asarray(labels)
    if labels.dtype.kind in "US":
        return labels.astype(str) == str(BACKGROUND)
    if labels.dtype.kind == "O":
        return (labels == BACKGROUND) | (labels == str(BACKGROUND))
    return labels == BACKGROUND


def rows_by_label(labels: ArrayLike) -> tuple[NDArray, list[Rows]]:
    """Return the sorted distinct labels, and the rows that bear each."""
    names, codes, counts = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    return names, np.split(np.argsort(codes, kind="stable"), np.cumsum(counts))[:-1]


def number_labels(labels: NDArray) -> tuple[NDArray, Rows]:
    """Return the sorted distinct labels, and each row's place among them.

    Millions of trials repeat a few labels, which it would be slow to sort.
    """
    if (
        labels.dtype.kind == "i"
        and 0 <= labels.min(initial=0) <= labels.max(initial=0) < labels.size
    ):
        is_used = np.bincount(labels.ravel()) > 0
        return np.flatnonzero(is_used).astype(labels.dtype), (is_used.cumsum() - 1)[labels]
    if labels.dtype != object:
        names = np.unique(labels)
        return names, names.searchsorted(labels)
    places = {name: place for place, name in enumerate(sorted(set(labels)))}
    codes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
    return np.fromiter(places, object), codes


def group_speakers(labels: NDArray) -> tuple[NDArray, list[Rows]]:
    """The sorted labels outside the background, and the rows of each."""
    enrolled = np.flatnonzero(~is_background(labels))
    names, groups = rows_by_label(labels[enrolled])
    return names, [enrolled[rows] for rows in groups]
