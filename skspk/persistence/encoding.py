"""Estimators as JSON and plain arrays.

A class is stored by its bare name and found again in a fixed list. So a file can name nothing else,
and modules can move without outdating it.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

import skspk
from skspk._base.frames import join_step, split_step
from skspk._base.messages import shorten
from skspk._base.models import Models
from skspk._base.rows import Probes
from skspk.features import channels
from skspk.persistence.schema import SCHEMA
from skspk.scoring.routing import CandidatePipeline
from skspk.scoring.systems import is_search

_PLAIN = (type(None), bool, int, float, str)
_SEQUENCES = {"probes": Probes, "list": list, "tuple": tuple}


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


class Encoder:
    """Turns an estimator into JSON values, and collects its arrays, each once."""

    def __init__(self) -> None:
        self.arrays: list[NDArray] = []
        self._array_numbers: dict[tuple, int] = {}
        self._estimator_numbers: dict[BaseEstimator, int] = {}

    def encode(self, value: Any) -> Any:
        """Return a plain value as it is, and any other as ``{kind: content}``."""
        if type(value) in _PLAIN:
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            return self._encode_array(np.asarray(value))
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
        for name, kind in _SEQUENCES.items():
            if isinstance(value, kind):
                return {name: [self.encode(item) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"random": self.encode(value.get_state())}
        raise TypeError(f"A {type(value).__name__} cannot be saved: only data can, never code.")

    def _encode_array(self, array: NDArray) -> Any:
        key = array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).digest()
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
            return self.encode(np.array(items))
        return self.encode(items)

    def _encode_estimator(self, estimator: Any) -> Any:
        if estimator in self._estimator_numbers:
            return {"same": self._estimator_numbers[estimator]}
        if isinstance(estimator, FrozenEstimator):
            return {"frozen": self.encode(estimator.estimator)}
        if is_search(estimator):
            return self.encode(getattr(estimator, "best_estimator_", estimator.estimator))
        if type(estimator) in (Pipeline, CandidatePipeline):
            return {"pipeline": self.encode(estimator.steps)}
        name = type(estimator).__name__
        if find_class(name) is not type(estimator):
            raise TypeError(f"{name} cannot be saved: it is not skspk's or scikit-learn's.")
        try:
            parts = {
                k: {n: self.encode(v) for n, v in part.items()}
                for k, part in _parts(estimator).items()
            }
        except TypeError as error:
            raise TypeError(f"In {name}: {error}") from None
        self._estimator_numbers[estimator] = len(self._estimator_numbers)
        return {"class": name, **parts}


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


def build(name: str, params: dict, fitted: dict, requests: dict | None = None) -> BaseEstimator:
    """Make an estimator. Parameters that its class has gained take their defaults."""
    kind = find_class(name)
    if kind is None:
        raise ValueError(
            f"it holds a {shorten(name)}, which is no estimator of skspk or scikit-learn."
        )
    estimator = kind(**{k: params[k] for k in parameter_names(kind) & params.keys()})
    names = SCHEMA.get(name, fitted.keys() - {"memory"})
    estimator.__setstate__({k: v for k, v in fitted.items() if k in names})
    if requests:
        with config_context(enable_metadata_routing=True):
            estimator.set_fit_request(**requests)
    return estimator


class Decoder:
    """The reverse of `Encoder`. ``migrate(name, state)`` makes the estimators of format 1."""

    def __init__(
        self, arrays: list[NDArray], migrate: Callable[[str, dict], BaseEstimator]
    ) -> None:
        self._arrays, self._migrate = arrays, migrate
        self._estimators: list[BaseEstimator] = []

    def decode(self, node: Any) -> Any:
        """Rebuild a value."""
        match node:
            case {"array": int(number)}:
                return self._arrays[number]
            case {"same": int(number)}:
                return self._estimators[number]
            case {"scalar": array}:
                return self.decode(array)[()]
            case {"objects": list(items)}:
                return np.fromiter(map(self.decode, items), object, len(items))
            case {"list": list(items)} | {"tuple": list(items)} | {"probes": list(items)}:
                return _SEQUENCES[next(iter(node))](map(self.decode, items))
            case {"dict": list(pairs)}:
                return {self.decode(key): self.decode(value) for key, value in pairs}
            case {"models": [list(labels), column]}:
                return Models(zip(map(self.decode, labels), self.decode(column), strict=True))
            case {"rows": dict(columns)}:
                rows = zip(*map(self.decode, columns.values()), strict=True)
                return [dict(zip(columns, row, strict=True)) for row in rows]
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
                if "front_end_" in fitted:
                    fitted["front_end_"] = tuple(join_step(*step) for step in fitted["front_end_"])
                self._estimators.append(build(name, params, fitted, requests))
                return self._estimators[-1]
            case {"estimator": [str(name), state]}:
                self._estimators.append(self._migrate(name, self.decode(state)))
                return self._estimators[-1]
        if type(node) not in _PLAIN:
            raise ValueError("it holds something that is not part of the format.")
        return node
