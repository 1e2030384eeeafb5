"""Estimators from JSON and plain arrays, in any format, with nothing missing."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skspk._base.frames import join_step
from skspk._base.messages import shorten
from skspk._base.models import Models
from skspk.persistence import format_1, format_2
from skspk.persistence.encoding import PLAIN, SEQUENCES, find_class, lack_in, parameter_names
from skspk.persistence.schema import RECORDS, SCHEMA


class Decoder:
    """The reverse of `Encoder`, for the contents of a file of the format ``version``."""

    def __init__(self, arrays: list[NDArray], version: int) -> None:
        self._arrays, self._version = arrays, version
        self._objects: list[Any] = []

    def decode(self, node: Any) -> Any:
        """Rebuild a value."""
        match node:
            case {"array": int(number)}:
                return self._arrays[number]
            case {"same": int(number)}:
                return self._objects[number]
            case {"scalar": array}:
                return self.decode(array)[()]
            case {"objects": list(items)}:
                return np.fromiter(map(self.decode, items), object, len(items))
            case {"list": list(items)} | {"tuple": list(items)} | {"probes": list(items)}:
                return SEQUENCES[next(iter(node))](map(self.decode, items))
            case {"dict": list(pairs)}:
                return {self.decode(key): self.decode(value) for key, value in pairs}
            case {"models": [list(labels), column]}:
                return Models(zip(map(self.decode, labels), self.decode(column), strict=True))
            case {"rows": dict(columns)}:
                rows = zip(*map(self.decode, columns.values()), strict=True)
                names = [format_2.RENAMED_ENTRIES.get(name, name) for name in columns]
                return [dict(zip(names, row, strict=True)) for row in rows]
            case {"random": state}:
                rng = np.random.RandomState()
                rng.set_state(self.decode(state))
                return rng
            case {"frozen": estimator}:
                return FrozenEstimator(self.decode(estimator))
            case {"pipeline": steps}:
                return Pipeline(self.decode(steps))
            case {"class": str(name), "params": params, "fitted": fitted, "requests": requests}:
                params, fitted = (
                    {k: self.decode(part[k]) for k in part} for part in (params, fitted)
                )
                if self._version >= 3:
                    _require(name, node["holds"], fitted)
                if "front_end_" in fitted:
                    fitted["front_end_"] = tuple(join_step(*step) for step in fitted["front_end_"])
                self._objects.append(self._build(name, params, fitted, requests))
                return self._objects[-1]
            case {"estimator": [str(name), state]}:
                self._objects.append(
                    self._build(name, *format_1.split(name, self.decode(state)), {})
                )
                return self._objects[-1]
            case {"record": str(name), "fields": dict(fields)} if name in RECORDS:
                _require(name, [field.name for field in dataclasses.fields(RECORDS[name])], fields)
                self._objects.append(RECORDS[name](**{k: self.decode(fields[k]) for k in fields}))
                return self._objects[-1]
        if type(node) not in PLAIN:
            raise ValueError("it holds something that is not part of the format.")
        return node

    def _build(self, name: str, params: dict, fitted: dict, requests: dict) -> BaseEstimator:
        """Make an estimator. Parameters that its class has gained take their defaults."""
        if (kind := find_class(name)) is None:
            raise ValueError(
                f"it holds a {shorten(name)}, which is no estimator of skspk or scikit-learn."
            )
        estimator = kind(**{k: params[k] for k in parameter_names(kind) & params.keys()})
        names = SCHEMA.get(name, fitted.keys() - {"memory"})
        estimator.__setstate__({k: v for k, v in fitted.items() if k in names})
        if self._version < 3:
            format_2.complete(estimator, fitted)
        if lack := lack_in(estimator):
            raise ValueError(lack)
        if requests:
            with config_context(enable_metadata_routing=True):
                estimator.set_fit_request(**requests)
        return estimator


def _require(name: str, needed: Iterable[str], found: Collection[str]) -> None:
    if missing := [attribute for attribute in needed if attribute not in found]:
        raise ValueError(f"its {shorten(name)} lacks {shorten(', '.join(missing))}.")
