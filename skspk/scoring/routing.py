"""Fitting a wrapped system, by scikit-learn's metadata routing whether or not it is switched on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from skspk._base.labels import Rows
from skspk.scoring.splitting import CopiesFollow
from skspk.scoring.systems import is_search

Metadata = dict[str, Any]
#: What every step gets if its ``fit`` takes it, unless ``set_fit_request`` says otherwise.
STANDARD_METADATA = ("speakers", "sessions", "origins")


def router_for(owner: Any, systems: list[Any]) -> MetadataRouter:
    """Route the metadata of ``fit`` to that of each system, by its number."""
    router, mapping = (
        MetadataRouter(type(owner).__name__),
        MethodMapping().add(caller="fit", callee="fit"),
    )
    return router.add(method_mapping=mapping, **{f"system{i}": s for i, s in enumerate(systems)})


def parts_of(system: Any) -> list[Any]:
    """A system, and every estimator in it that fitting it would fit."""
    return [system, *(p for p in system.get_params().values() if isinstance(p, BaseEstimator))]


def fit_system(system: Any, X: Any, y: NDArray, metadata: Metadata) -> Any:
    """Fit a clone, with the metadata that it asks for. A search's ``groups`` are the sessions."""
    system = clone(system)
    if not metadata:
        return system.fit(X, y)
    offered = {"groups": metadata["sessions"]} | metadata if "sessions" in metadata else metadata
    with config_context(enable_metadata_routing=True):
        for part in parts_of(system):
            _request_standard_metadata(part)
            if "origins" in metadata and is_search(part) and not isinstance(part.cv, CopiesFollow):
                part.cv = CopiesFollow(part.cv)
        routed = router_for(system, [system]).route_params(caller="fit", params=offered)
        if routed.system0.fit:
            return system.fit(X, y, **routed.system0.fit)
    return system.fit(X, y)


def requests_of(step: Any, method: str = "fit") -> dict[str, Any]:
    """What a step, unless it only routes, says of each piece of metadata that ``method`` takes."""
    if not hasattr(type(step), f"set_{method}_request"):
        return {}
    return getattr(getattr(get_routing_for_object(step), method, None), "requests", {})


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
