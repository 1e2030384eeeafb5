"""Speakers' models, as a value."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.labels import Rows, number_labels
from skspk._base.messages import quote
from skspk._base.names import clean_name, normal_form, normal_forms

# One speaker: arrays by name. A wrapper's holds the models of the systems inside it.
Model = dict[str, Any]


class Models(Mapping[Any, Model]):
    """A model for each of some speakers, in the order of their labels. It never changes.

    A model is a dict of arrays. What is derived from the models is computed once, and since an
    edit makes a new collection, it cannot go stale.

    Parameters
    ----------
    models : mapping, or iterable of (label, model) pairs

    Examples
    --------
    >>> from skspk import Models
    >>> models = Models({"bob": {"mean": [3.0, 4.0]}, "ann": {"mean": [1.0, 2.0]}})
    >>> models.labels.tolist(), models.stacked("mean").tolist()
    (['ann', 'bob'], [[1.0, 2.0], [3.0, 4.0]])
    """

    def __init__(self, models: Mapping[Any, Model] | Iterable[tuple[Any, Model]] = ()) -> None:
        given = {_plain(label): model for label, model in dict(models).items()}
        if len({isinstance(label, str) for label in given}) > 1:
            raise ValueError("The speakers' labels mix text and numbers. Use one kind.")
        self._models = {label: given[label] for label in sorted(given)}
        self._derived: dict[Hashable, Any] = {}
        self._deriving = threading.RLock()

    @classmethod
    def from_arrays(cls, labels: Iterable[Any], **arrays: Any) -> "Models":
        """Make models from arrays, or lists, that have a row for each label."""
        rows = zip(labels, *arrays.values(), strict=True)
        return cls((label, dict(zip(arrays, row, strict=True))) for label, *row in rows)

    def __getitem__(self, label: Any) -> Model:
        return self._models[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __or__(self, other: "Models") -> "Models":
        return Models(self._models | other._models)

    def __reduce__(self) -> tuple:
        return Models, (self._models,)

    def __repr__(self) -> str:
        return f"<Models of {len(self)} speaker(s)>"

    @property
    def labels(self) -> NDArray:
        """The speakers, ``(n_speakers,)``."""
        return self.derived("labels", lambda: np.array(list(self), None if self else str))

    def derived(self, key: Hashable, work: Callable[[], Any]) -> Any:
        """The result of ``work()``, which is called once for each ``key``."""
        if key not in self._derived:
            with self._deriving:  # Or each thread would make its own matrix of all the speakers.
                if key not in self._derived:
                    self._derived[key] = work()
        return self._derived[key]

    def stacked(self, name: str) -> NDArray:
        """One entry of every model, as an array with a row for each speaker."""
        return self.derived(("stacked", name), lambda: np.array(self._entries(name)))

    def part(self, name: str) -> "Models":
        """The models that a wrapper's models hold under ``name``."""
        return self.derived(
            ("part", name), lambda: Models(zip(self, self._entries(name), strict=True))
        )

    def _entries(self, name: str) -> list[Any]:
        return [model[name] for model in self._models.values()]

    def take(self, columns: Rows) -> "Models":
        """Keep the speakers at some distinct positions."""
        if len(columns) == len(self):
            return self
        return Models((label, self[label]) for label in self.labels[columns].tolist())

    def columns(self, speakers: ArrayLike) -> Rows:
        """Find the position of each of ``speakers``."""
        labels = np.ravel(speakers)
        # Each distinct label is looked up once, however long the list.
        names, rows = (labels, None) if labels.dtype == object else number_labels(labels)
        names = names.tolist()
        column_of = {name: self._columns.get(self.spelling(name)) for name in set(names)}
        for name in (name for name, column in column_of.items() if column is None):
            some = ", ".join(map(quote, self.labels[:5].tolist())) + ", ..." * (len(self) > 5)
            known = f"Enrolled are {some}" if self else "Nobody is."
            raise ValueError(f"Speaker {quote(name)} is not enrolled. {known}")
        columns = np.array([column_of[name] for name in names], np.intp)
        return columns if rows is None else columns[rows]

    def spelling(self, label: Any) -> Any:
        """The enrolled label that looks the same as this one, or else its normal form."""
        if label in self._models or not isinstance(label, str):
            return label
        return self._by_normal_form.get(normal_form(label), normal_form(label))

    def spell(self, labels: NDArray) -> NDArray:
        """Give labels their `spelling`, and refuse new ones that cannot be names."""

        def checked(label: str) -> str:
            return name if (name := self.spelling(label)) in self._models else clean_name(name)

        return normal_forms(labels, checked)

    @cached_property
    def _columns(self) -> dict[Any, int]:
        return {label: column for column, label in enumerate(self)}

    @cached_property
    def _by_normal_form(self) -> dict[str, str]:
        # Format 1 did not normalise names, so a loaded system may hold any form.
        return {normal_form(label): label for label in self if isinstance(label, str)}


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def same_model(first: Any, second: Any) -> bool:
    """Whether two models agree, to rounding, in all that both hold."""
    if isinstance(first, dict):
        names = first.keys() & second.keys()
        return bool(names) and all(same_model(first[name], second[name]) for name in names)
    return np.shape(first) == np.shape(second) and np.allclose(first, second, atol=1e-6)
