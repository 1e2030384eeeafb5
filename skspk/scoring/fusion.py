"""Several systems' scores, combined into one."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skspk._base.labels import Rows
from skspk.gmm.mixture import Array
from skspk.scoring._held_out import fit_with_held_out_trials
from skspk.scoring._systems import fit_system, map_systems
from skspk.scoring._wrapper import Metadata, SystemWrapper
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.matrix import enrolled_speakers


class ScoreFusion(SystemWrapper):
    """Combine the scores of named systems, as ``VotingClassifier`` combines votes.

    Equal front ends and UBMs are fitted once, and each utterance passes through them once. ``X``
    is whatever the systems take. A system's parameters are reached by its name, as in
    ``gmm__method``.

    Parameters
    ----------
    estimators : list of (str, estimator)
    weights : array-like of shape (n_systems,), "learn" or None, default=None
        Numbers give a weighted mean, and ``None`` a plain one; the scores should share a scale,
        as normalised ones do. ``"learn"`` fits weights and an offset on held-out sessions, the way
        that :class:`Verifier` calibrates, and so gives log-likelihood ratios.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimators_ : list of the fitted systems
    named_estimators_ : Bunch of the same, by name
    weights_ : ndarray of shape (n_systems,)
    intercept_ : float

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, MAPAdaptedGMM, MMIEWeightGMM, ScoreFusion
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> systems = [("means", MAPAdaptedGMM(UBM(16))), ("weights", MMIEWeightGMM(UBM(16)))]
    >>> fused = make_pipeline(CepstralFeatures(), ScoreFusion(systems, weights=[0.7, 0.3]))
    >>> fused.fit(voices.data, voices.target).decision_function(voices.data[:3]).shape
    (3, 8)
    """

    def __init__(self, estimators: list[tuple[str, Any]], weights: Any = None) -> None:
        self.estimators = estimators
        self.weights = weights

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> list[Any]:
        systems = list(self._check_systems().values())
        if isinstance(self.weights, str) and self.weights == "learn":
            members, scores, is_target = fit_with_held_out_trials(systems, X, y, metadata)
            calibrator = ScoreCalibrator().fit(scores, is_target)
            self.weights_, self.intercept_ = calibrator.coef_, calibrator.intercept_
            return members
        weights = np.ones(len(systems)) if self.weights is None else np.asarray(self.weights)
        is_numeric = weights.shape == (len(systems),) and weights.dtype.kind in "fiu"
        if not (is_numeric and 0 < weights.sum() < np.inf):
            raise ValueError(
                f"weights must be 'learn', None, or {len(systems)} numbers with a positive sum, "
                f"not {self.weights!r}."
            )
        self.weights_, self.intercept_ = weights / weights.sum(), 0.0
        return map_systems(lambda system: fit_system(system, X, y, **metadata), systems)

    def _check_systems(self) -> dict[str, Any]:
        named = self._named()
        if not named or len(named) < len(self.estimators) or any("__" in name for name in named):
            raise ValueError(
                "estimators must be a list of (name, system) pairs, with distinct names that do "
                "not contain '__'. To leave a system out, give it the weight 0."
            )
        return named

    def _named(self) -> dict[str, Any]:
        pairs = self.estimators if isinstance(self.estimators, list | tuple) else []
        return {p[0]: p[1] for p in pairs if isinstance(p, tuple | list) and hasattr(p[1], "fit")}

    def _members(self) -> list[Any]:
        return getattr(self, "estimators_", None) or list(self._check_systems().values())

    def _set_members(self, members: list[Any]) -> Self:
        classes, *others = map(enrolled_speakers, members)
        if not all(np.array_equal(classes, other) for other in others):
            raise ValueError("The systems to fuse have different speakers enrolled.")
        self.estimators_, self.classes_ = members, classes
        return self

    def _combine(self, scores: list[Array], X: Any, rows: Rows, columns: Rows) -> Array:
        return np.stack(scores, axis=-1) @ self.weights_ + self.intercept_

    @property
    def named_estimators_(self) -> Bunch:
        """The fitted systems, by name."""
        return Bunch(**dict(zip(self._named(), self.estimators_, strict=True)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, with those of each system under its name."""
        params = super().get_params(deep=False)
        for name, system in self._named().items() if deep else ():
            params.setdefault(name, system)
            params.update({f"{name}__{k}": v for k, v in system.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or replace a system by its name."""
        super().set_params(**{k: params.pop(k) for k in ("estimators", "weights") if k in params})
        if params.keys() & self._named().keys():
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        for name, system in self._named().items():
            own = [key for key in params if key.startswith(f"{name}__")]
            system.set_params(**{key.partition("__")[2]: params.pop(key) for key in own})
        return super().set_params(**params)
