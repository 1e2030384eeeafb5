"""Estimators as JSON and plain arrays.

A class is stored by its bare name and found again in a fixed list. So a file can name nothing else,
and modules can move without outdating it.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators

from skspk import features, models, scoring

_PLAIN = (type(None), bool, int, float, str)


def _find_class(name: str) -> type[BaseEstimator] | None:
    for package in (features, models, scoring):
        found = getattr(package, name) if name in package.__all__ else None
        if isinstance(found, type) and issubclass(found, BaseEstimator):
            return found
    return _scikit_learn_classes().get(name)


@cache
def _scikit_learn_classes() -> dict[str, type[BaseEstimator]]:
    return dict(all_estimators())


def _portable(state: dict[str, Any]) -> dict[str, Any]:
    """Forget routing requests, and cache folders: joblib would unpickle whatever it found there."""
    return {k: None if k == "memory" else v for k, v in state.items() if k != "_metadata_request"}


class Encoder:
    """Turns an estimator into JSON values, and collects its arrays. What is shared stays shared."""

    def __init__(self) -> None:
        self.arrays: list[NDArray] = []
        self._seen: dict[int, tuple[dict[str, int], Any]] = {}
        self._n_estimators = 0

    def encode(self, value: Any) -> Any:
        """Return a plain value as it is, and any other as ``{kind: content}``."""
        if type(value) in _PLAIN:
            return value
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        if isinstance(value, np.ndarray) and value.dtype != object:
            self._seen[id(value)] = {"array": len(self.arrays)}, value
            self.arrays.append(np.asarray(value))
            return self._seen[id(value)][0]
        if isinstance(value, BaseEstimator):
            return self._encode_estimator(value)
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value))}
        if isinstance(value, np.ndarray) and value.ndim == 1:
            return {"objects": [self.encode(item) for item in value]}
        if isinstance(value, list | tuple):
            return {"list" if isinstance(value, list) else "tuple": [self.encode(v) for v in value]}
        if type(value) is dict:
            return {"dict": [[self.encode(k), self.encode(v)] for k, v in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"random": self.encode(value.get_state())}
        raise TypeError(f"A {type(value).__name__} cannot be saved: only data can, never code.")

    def _encode_estimator(self, estimator: Any) -> Any:
        if isinstance(estimator, FrozenEstimator):
            return {"frozen": self.encode(estimator.estimator)}
        if isinstance(estimator, BaseSearchCV):
            return self.encode(getattr(estimator, "best_estimator_", estimator.estimator))
        if type(estimator) is Pipeline:
            return {"pipeline": self.encode(estimator.steps)}
        name = type(estimator).__name__
        if _find_class(name) is not type(estimator):
            raise TypeError(f"{name} cannot be saved: it is not skspk's or scikit-learn's.")
        try:
            state = self.encode(_portable(estimator.__getstate__()))
        except TypeError as error:
            raise TypeError(f"In {name}: {error}") from None
        self._seen[id(estimator)] = {"same": self._n_estimators}, estimator
        self._n_estimators += 1
        return {"estimator": [name, state]}


class Decoder:
    """The reverse of `Encoder`."""

    def __init__(self, arrays: list[NDArray]) -> None:
        self._arrays = arrays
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
            case {"list": list(items)}:
                return list(map(self.decode, items))
            case {"tuple": list(items)}:
                return tuple(map(self.decode, items))
            case {"dict": list(pairs)}:
                return {self.decode(key): self.decode(value) for key, value in pairs}
            case {"random": state}:
                rng = np.random.RandomState()
                rng.set_state(self.decode(state))
                return rng
            case {"frozen": estimator}:
                return FrozenEstimator(self.decode(estimator))
            case {"pipeline": steps}:
                return Pipeline(self.decode(steps))
            case {"estimator": [str(name), state]}:
                return self._decode_estimator(name, self.decode(state))
        if type(node) not in _PLAIN:
            raise ValueError("it holds something that is not part of the format.")
        return node

    def _decode_estimator(self, name: str, state: dict[str, Any]) -> BaseEstimator:
        kind = _find_class(name)
        if kind is None:
            raise ValueError(f"it holds a {name}, which is no estimator of skspk or scikit-learn.")
        estimator = object.__new__(kind)
        estimator.__setstate__(_portable(state))
        self._estimators.append(estimator)
        return estimator
