"""Tables without pandas: a Bunch of arrays that have a row each for the same things."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, _safe_indexing


class Columns(Bunch):
    """A Bunch whose rows can be chosen by a mask, row numbers or a slice, and joined by ``+``."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return super().__getitem__(key)
        if not isinstance(key, slice) and np.ndim(key) != 1:
            raise KeyError("Give a column's name, or choose rows by a mask, a list or a slice.")
        n_rows = count_table_rows(self)
        rows = np.arange(n_rows)[key]
        return type(self)(
            **{
                name: _safe_indexing(value, rows) if is_column(value, n_rows) else value
                for name, value in self.items()
            }
        )

    def __add__(self, other: Mapping[str, Any]) -> Self:
        if not isinstance(other, Mapping):
            return NotImplemented
        return type(self)(**join_tables([self, other]))

    def copy(self) -> Self:
        """A table of the same arrays, to which columns can be added on its own."""
        return type(self)(**self)


def count_table_rows(table: Mapping[str, Any]) -> int:
    return len(table["data"] if "data" in table else next(iter(table.values()), ()))


def is_column(value: Any, n_rows: int) -> bool:
    """A Bunch may also carry such things as a description."""
    return (isinstance(value, list) or bool(getattr(value, "shape", ()))) and len(value) == n_rows


def join_tables(tables: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Lay tables end to end. A column that some lack is NaN there, or else empty text."""
    joined, sizes = {}, list(map(count_table_rows, tables))
    for name in dict.fromkeys(name for table in tables for name in table):
        given = {i: table[name] for i, table in enumerate(tables) if name in table}
        if not all(is_column(value, sizes[i]) for i, value in given.items()):
            joined[name] = next(iter(given.values()))
            continue
        parts = {i: _as_array(value) for i, value in given.items()}
        if any(part.dtype.kind == "U" for part in parts.values()):
            parts = {i: _as_text(part) if is_numeric(part) else part for i, part in parts.items()}
        blank = np.nan if all(map(is_numeric, parts.values())) else ""
        joined[name] = np.concatenate(
            [parts[i] if i in parts else np.full(size, blank) for i, size in enumerate(sizes)]
        )
    return joined


def is_numeric(column: NDArray) -> bool:
    return column.dtype.kind in "iuf"


def is_missing(value: Any) -> bool:
    return value is None or value != value or value == ""


def _as_array(column: Any) -> NDArray:
    """numpy would stack a list of features, or refuse it."""
    if isinstance(column, list) and not all(map(np.isscalar, column)):
        return np.fromiter(column, object, len(column))
    return np.asarray(column)


def _as_text(numbers: NDArray) -> NDArray:
    return np.array(["" if x != x else str(x).removesuffix(".0") for x in numbers.tolist()], str)
