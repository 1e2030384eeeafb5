"""Fitting a wrapped system, by scikit-learn's metadata routing whether or not it is switched on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from skspk._base.labels import Rows
from skspk.scoring.splitting import CopiesFollow
from skspk.scoring.systems import is_search, members_of

Metadata = dict[str, Any]
#: What every step gets if its ``fit`` takes it, unless ``set_fit_request`` says otherwise.
STANDARD_METADATA = ("speakers", "sessions", "origins", "channels")
_FIT_TO_FIT = MethodMapping().add(caller="fit", callee="fit")


def router_for(owner: Any, systems: list[Any]) -> MetadataRouter:
    """Route the metadata of ``fit`` to that of each system that takes any, by its number."""
    takers = {f"system{i}": s for i, s in enumerate(systems) if _takes_metadata(s)}
    return MetadataRouter(type(owner).__name__).add(method_mapping=_FIT_TO_FIT, **takers)


def _takes_metadata(system: Any) -> bool:
    """Those that do not may hold an estimator that cannot route at all, such as AdaBoost."""
    return any(
        is_search(part)
        or members_of(part)
        or any(
            asks or (asks is None and name in STANDARD_METADATA)
            for name, asks in requests_of(part).items()
        )
        for part in parts_of(system)
    )


def parts_of(system: Any) -> list[Any]:
    """A system, and every estimator in it that fitting it would fit."""
    parts = [system, *(p for p in system.get_params().values() if isinstance(p, BaseEstimator))]
    frozen = [part.estimator for part in parts if isinstance(part, FrozenEstimator)]
    return [part for part in parts if part not in frozen and not isinstance(part, FrozenEstimator)]


def fit_system(system: Any, X: Any, y: NDArray, metadata: Metadata) -> Any:
    """Fit a clone, with the metadata that it asks for. A search's ``groups`` are the sessions."""
    with _routed(system := clone(system), metadata) as params:
        return system.fit(X, y, **params)


def fit_transform(system: Any, X: Any, y: NDArray, metadata: Metadata) -> tuple[Any, Any]:
    """Do the same for a transformer, and also return what it makes of ``X``."""
    with _routed(system := clone(system), metadata) as params:
        return system, system.fit_transform(X, y, **params)


@contextmanager
def _routed(system: Any, metadata: Metadata) -> Iterator[Metadata]:
    """Let a system ask for the standard metadata, and yield all that it asks for."""
    if not (metadata and _takes_metadata(system)):
        yield {}
        return
    offered = {"groups": metadata["sessions"]} | metadata if "sessions" in metadata else metadata
    with config_context(enable_metadata_routing=True):
        for part in parts_of(system):
            _request_standard_metadata(part)
            if is_search(part) and type(part.estimator) is Pipeline:
                part.estimator = CandidatePipeline(**part.estimator.get_params(deep=False))
            if is_search(part) and "origins" in metadata and not isinstance(part.cv, CopiesFollow):
                part.cv = CopiesFollow(part.cv)
        yield router_for(system, [system]).route_params(caller="fit", params=offered).system0.fit


class CandidatePipeline(Pipeline):
    """A search routes once for all its candidates, whose steps may ask for different things."""

    def fit(self, X: Any, y: Any = None, **metadata: Any) -> Self:
        """Take all the standard metadata, and pass on what these steps ask for."""
        self.steps = fit_system(Pipeline(**self.get_params(deep=False)), X, y, metadata).steps
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for the standard metadata, beside whatever the steps do."""
        request = MetadataRequest(type(self).__name__)
        for name in STANDARD_METADATA:
            request.fit.add_request(param=name, alias=True)
        return super().get_metadata_routing().add(method_mapping=_FIT_TO_FIT, any_step=request)


def requests_of(step: Any, method: str = "fit") -> dict[str, Any]:
    """What a step, unless it only routes, says of each piece of metadata that ``method`` takes."""
    with suppress(NotImplementedError):
        if hasattr(type(step), f"set_{method}_request"):
            return getattr(getattr(get_routing_for_object(step), method, None), "requests", {})
    return {}


def _request_standard_metadata(step: Any) -> None:
    for method in ("fit", "transform"):
        requests = requests_of(step, method)
        if unset := [name for name in STANDARD_METADATA if requests.get(name, False) is None]:
            getattr(step, f"set_{method}_request")(**dict.fromkeys(unset, True))


def metadata_at(metadata: Metadata, rows: Rows, n_rows: int) -> Metadata:
    """Select rows of the metadata that has one for each utterance."""
    return {
        name: np.asarray(value)[rows] if np.shape(value)[:1] == (n_rows,) else value
        for name, value in metadata.items()
    }
