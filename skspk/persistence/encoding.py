"""Estimators as JSON and plain arrays.

A class is stored by its bare name and found again in a fixed list. So a file can name nothing else,
and modules can move without outdating it.
"""

import dataclasses
import hashlib
import inspect
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

import skspk
from skspk._base.frames import split_step
from skspk._base.models import Models
from skspk._base.rows import Probes
from skspk.features import channels
from skspk.persistence.archive import Stack
from skspk.persistence.schema import OPTIONAL, RECORDS, SCHEMA
from skspk.scoring.routing import CandidatePipeline
from skspk.scoring.systems import is_search

PLAIN = (type(None), bool, int, float, str)
SEQUENCES = {"probes": Probes, "list": list, "tuple": tuple}


def find_class(name: str) -> type[BaseEstimator] | None:
    """One of our estimators, or of scikit-learn's."""
    if name not in SCHEMA:
        return _scikit_learn_classes().get(name)
    return getattr(skspk, name, None) or getattr(channels, name)


@cache
def _scikit_learn_classes() -> dict[str, type[BaseEstimator]]:
    from sklearn.utils import all_estimators

    return dict(all_estimators())


def parameter_names(kind: type) -> set[str]:
    """Those that a file may set. Not ``memory``: joblib would unpickle whatever it found there."""
    return inspect.signature(kind).parameters.keys() - {"memory"}


def lack_in(estimator: BaseEstimator) -> str:
    """Say which attributes one of our estimators lacks, if it is partly fitted. Else ``""``."""
    name = type(estimator).__name__
    needed = [attribute for attribute in SCHEMA.get(name, ()) if attribute not in OPTIONAL]
    missing = [attribute for attribute in needed if attribute not in vars(estimator)]
    return f"its {name} lacks {', '.join(missing)}." if 0 < len(missing) < len(needed) else ""


class Encoder:
    """Turns an estimator into JSON values, and collects its arrays, each once."""

    def __init__(self) -> None:
        self.arrays: list[Stack] = []
        self._array_numbers: dict[tuple, int] = {}
        # By their ids. The objects are held too, so that no id is used again.
        self._object_numbers: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        """Return a plain value as it is, and any other as ``{kind: content}``."""
        if type(value) in PLAIN:
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            return self._encode_array(Stack(value.shape, [np.asarray(value)]))
        if id(value) in self._object_numbers:
            return {"same": self._object_numbers[id(value)][0]}
        if type(value) in RECORDS.values():
            fields = {
                f.name: self.encode(getattr(value, f.name)) for f in dataclasses.fields(value)
            }
            return self._numbered(value, {"record": type(value).__name__, "fields": fields})
        if isinstance(value, BaseEstimator):
            return self._encode_estimator(value)
        if isinstance(value, np.generic | bytes):
            return {"scalar": self.encode(np.asarray(value))}
        if isinstance(value, np.ndarray) and value.ndim == 1:
            return {"objects": [self.encode(item) for item in value]}
        if isinstance(value, Models):
            return {
                "models": [list(map(self.encode, value)), self._encode_column(list(value.values()))]
            }
        for name, kind in SEQUENCES.items():
            if isinstance(value, kind):
                return {name: [self.encode(item) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"random": self.encode(value.get_state())}
        raise TypeError(f"A {type(value).__name__} cannot be saved: only data can, never code.")

    def _numbered(self, value: Any, node: Any) -> Any:
        self._object_numbers[id(value)] = len(self._object_numbers), value
        return node

    def _encode_array(self, array: Stack) -> Any:
        digest = hashlib.sha256()
        for piece in array.pieces:
            digest.update(piece.tobytes())
        key = array.pieces[0].dtype.str, array.shape, digest.digest()
        if key not in self._array_numbers:
            self._array_numbers[key] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._array_numbers[key]}

    def _encode_column(self, items: list[Any]) -> Any:
        """One entry of every speaker's model: a single array, where their shapes agree."""
        if items and all(type(item) is dict and item.keys() == items[0].keys() for item in items):
            return {"rows": {k: self._encode_column([item[k] for item in items]) for k in items[0]}}
        is_numeric = all(isinstance(item, np.ndarray | np.number) for item in items)
        if is_numeric and len({(item.dtype, item.shape) for item in items}) == 1:
            return self._encode_array(Stack((len(items), *items[0].shape), items))
        return self.encode(items)

    def _encode_estimator(self, estimator: Any) -> Any:
        if isinstance(estimator, FrozenEstimator):
            return {"frozen": self.encode(estimator.estimator)}
        if is_search(estimator):
            return self.encode(getattr(estimator, "best_estimator_", estimator.estimator))
        if type(estimator) in (Pipeline, CandidatePipeline):
            return {"pipeline": self.encode(estimator.steps)}
        name = type(estimator).__name__
        if find_class(name) is not type(estimator):
            raise TypeError(f"{name} cannot be saved: it is not skspk's or scikit-learn's.")
        if lack := lack_in(estimator):
            raise ValueError(f"The system cannot be saved: {lack}")
        try:
            parts = {
                k: {n: self.encode(v) for n, v in part.items()}
                for k, part in _parts(estimator).items()
            }
        except TypeError as error:
            raise TypeError(f"In {name}: {error}") from None
        return self._numbered(estimator, {"class": name, "holds": [*parts["fitted"]], **parts})


def _parts(estimator: Any) -> dict[str, dict[str, Any]]:
    if hasattr(estimator, "self_contained"):  # Its parameters name a file of this machine.
        estimator = estimator.self_contained()
    state, params = dict(estimator.__getstate__()), estimator.get_params(deep=False)
    requests = state.pop("_metadata_request").fit.requests if "_metadata_request" in state else {}
    names = SCHEMA.get(type(estimator).__name__, [name for name in state if name not in params])
    fitted = {name: state[name] for name in names if name in state}
    if "front_end_" in fitted:
        fitted["front_end_"] = [split_step(step) for step in fitted["front_end_"]]
    params.pop("memory", None)
    params.pop("noises", None)  # Only training uses them, and a file holds no audio.
    return {"params": params, "fitted": fitted, "requests": requests}
