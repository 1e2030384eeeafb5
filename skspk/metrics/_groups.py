"""Sorting a table's trials into groups, by the values of a column or by ranges of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.columns import is_missing, is_numeric
from skspk._base.labels import Rows, number_labels
from skspk._base.messages import quote

UNKNOWN = "unknown"
_OTHER_SIDE = {"test": "enroll", "enroll": "test"}
_IDENTIFIERS = ("speaker", "session", "utterance", "fold")
_FEW_VALUES, _USUAL_BINS = 8, 4


class Grouping(NamedTuple):
    """The groups' labels, each trial's group, and whether its other side is in that group too."""

    labels: list[Any]
    codes: Rows
    is_same: NDArray[np.bool_] | bool


def group_trials(trials: Any, by: str, bins: int | ArrayLike | None, both_sides: bool) -> Grouping:
    name = by if by in trials else f"test_{by}"
    if name not in trials:
        choices = ", ".join(str(column).removeprefix("test_") for column in trials)
        raise ValueError(f"The trials have no column {quote(by)}. Choose among {quote(choices)}.")
    side, _, feature = name.partition("_")
    other = f"{_OTHER_SIDE.get(side)}_{feature}"
    if both_sides and other not in trials:
        raise ValueError(
            f"Impostors cannot be limited to the same {quote(by)}: the trials do not give it for "
            "both the enrolled speaker and the test utterance."
        )
    column = np.asarray(trials[name])
    others = np.asarray(trials[other]) if both_sides else column[:0]
    if is_numeric(column) and (feature or name) not in _IDENTIFIERS:
        labels, codes = _by_range(column, others, bins)
    else:
        labels, codes = _by_value(np.append(column, others))
    own = codes[: len(column)]
    return Grouping([*labels, UNKNOWN], own, own == codes[len(column) :] if both_sides else True)


def _by_value(values: NDArray) -> tuple[list[Any], Rows]:
    """Return the labels and each value's place among them; after the last, if it is missing."""
    if values.dtype == object:
        # pandas marks missing text by NaN or None, which cannot be sorted with the rest.
        plain = {value: "" if is_missing(value) else str(value) for value in set(values)}
        values = np.fromiter(map(plain.__getitem__, values), object, len(values))
    names, codes = number_labels(values)
    is_known = np.array([not is_missing(name) and name != UNKNOWN for name in names.tolist()])
    places = np.where(is_known, is_known.cumsum() - 1, is_known.sum())
    return names[is_known].tolist(), places[codes]


def _by_range(
    column: NDArray, others: NDArray, bins: int | ArrayLike | None
) -> tuple[list[Any], Rows]:
    """Each range is named for the lowest and highest values that `column` has in it."""
    values = np.append(column, others)
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(distinct) == 0 or (bins is None and len(distinct) <= _FEW_VALUES):
        labels, codes = _by_value(values)
        return list(map(_show, labels)), codes
    bins = _USUAL_BINS if bins is None else bins
    if isinstance(bins, int | np.integer) and bins > 0:
        middles = (counts.cumsum() - counts / 2) / counts.sum()
        cuts = distinct[1:][np.diff(np.floor(middles * bins)) > 0]
    elif np.ndim(bins) == 1:
        cuts = np.unique(bins)
    else:
        raise ValueError(f"bins must be a positive integer or a list of values, got {bins!r}.")
    ranges = np.split(distinct, distinct.searchsorted(cuts))
    labels = [" to ".join(map(_show, np.unique([*own[:1], *own[-1:]]))) for own in ranges]
    return labels, np.where(np.isnan(values), len(labels), cuts.searchsorted(values, "right"))


def _show(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 1000 else f"{number:.4g}"
