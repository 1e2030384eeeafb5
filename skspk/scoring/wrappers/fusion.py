"""Several systems' scores, combined into one."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skspk._base.labels import Rows
from skspk._base.models import Models
from skspk._base.rows import Probes, join_rows
from skspk._runtime.threads import spare_threads, thread_map
from skspk.features.stretches import Stretches
from skspk.gmm.mixture import Array
from skspk.scoring.calibration import ScoreCalibrator
from skspk.scoring.fitting import fit_systems
from skspk.scoring.routing import Metadata
from skspk.scoring.runs import is_analysed, map_runs
from skspk.scoring.session_trials import session_trials
from skspk.scoring.systems import accumulate, classifier_of, make_probes, with_models
from skspk.scoring.wrappers.base import SystemWrapper, models_from, scores_from


class ScoreFusion(SystemWrapper):
    """Combine the scores of named systems, as ``VotingClassifier`` combines votes.

    ``X`` is whatever the systems take. The pipelines of audio share each recording's decoding and
    analysis. Other steps that the systems have in common go before the fusion, in a
    ``Pipeline``. A system's parameters are reached by its name, as in ``gmm__method``.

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

    @property
    def holds_out(self) -> bool:
        """Whether ``fit`` holds speech out."""
        return isinstance(self.weights, str) and self.weights == "learn"

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        systems = self._given_systems()
        if self.holds_out:
            calibrator = ScoreCalibrator().fit(*session_trials(systems, X, y, metadata))
            self.weights_, self.intercept_ = calibrator.coef_, calibrator.intercept_
        else:
            weights = np.ones(len(systems)) if self.weights is None else np.asarray(self.weights)
            is_numeric = weights.shape == (len(systems),) and weights.dtype.kind in "fiu"
            if not (is_numeric and 0 < weights.sum() < np.inf):
                raise ValueError(
                    f"weights must be 'learn', None, or {len(systems)} numbers with a positive "
                    f"sum, not {self.weights!r}."
                )
            self.weights_, self.intercept_ = weights / weights.sum(), 0.0
        return fuse_models(self._keep(list(fit_systems(systems, X, y, metadata))))

    def make_probes(self, X: Any) -> Probes:
        """Run each system's front end."""
        return self._in_each(make_probes, X)

    def accumulate(self, X: Any) -> Probes:
        """Run each as far as statistics that add."""
        return self._in_each(accumulate, X)

    def _in_each(self, work: Callable[[Any, Any], Any], X: Any) -> Probes:
        def of_run(run: Any, _: int) -> Probes:
            # A lone recording has little else for a second thread to do.
            each = thread_map if is_analysed(run) or isinstance(run, Stretches) else map
            return Probes(each(lambda system: work(system, run), self.trained_))

        return join_rows(map_runs(of_run, self._runs(X)))

    def compensate(self, statistics: Probes) -> Probes:
        """Make a probe of each sum of statistics."""
        pairs = zip(self.trained_, statistics, strict=True)
        return Probes(classifier_of(system).compensate(own) for system, own in pairs)

    def embed(self, probes: Probes) -> Array:
        """The systems' vectors, end to end. Their dot product is the score, less ``intercept_``."""
        if (self.weights_ < 0).any():
            raise ValueError("A fusion with a negative weight is no dot product of two vectors.")
        classifiers: list[Any] = list(map(classifier_of, self.trained_))
        parts = zip(classifiers, probes, self.weights_.tolist(), strict=True)
        vectors = [(each.embed(own), weight**0.5) for each, own, weight in parts]
        return np.hstack([np.multiply(own, scale, out=own) for own, scale in vectors])

    def _models(self, probes: Probes, y: NDArray, earlier: Models | None) -> Models:
        return fuse_models(
            [
                models_from(classifier_of(system), probes[i], y, earlier and earlier.part(str(i)))
                for i, system in enumerate(self.trained_)
            ]
        )

    def _scores(self, probes: Probes, models: Models, cells: tuple[Rows, Rows] | None) -> Array:
        with spare_threads():
            scores = [
                scores_from(classifier_of(system), probes[i], models.part(str(i)), cells)
                for i, system in enumerate(self.trained_)
            ]
        return np.stack(scores, axis=-1) @ self.weights_ + self.intercept_

    @property
    def is_symmetric(self) -> bool:  # type: ignore[override]
        """Whether every system scores a pair the same either way round."""
        return all(classifier_of(system).is_symmetric for system in self.trained_)

    def _given_systems(self) -> list[Any]:
        named = self._named()
        if not named or len(named) < len(self.estimators) or any("__" in name for name in named):
            raise ValueError(
                "estimators must be a list of (name, system) pairs, with distinct names that do "
                "not contain '__'. To leave a system out, give it the weight 0."
            )
        return list(named.values())

    def _named(self) -> dict[str, Any]:
        pairs = self.estimators if isinstance(self.estimators, list | tuple) else []
        return {p[0]: p[1] for p in pairs if isinstance(p, tuple | list) and hasattr(p[1], "fit")}

    @property
    def estimators_(self) -> list[Any]:
        """The fitted systems, with the speakers who are enrolled now."""
        models = self.models_
        return [with_models(system, models.part(str(i))) for i, system in enumerate(self.trained_)]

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


def fuse_models(members: list[Models]) -> Models:
    """Gather each speaker's models, by the number of their system."""
    if any(list(models) != list(members[0]) for models in members):
        raise ValueError("The systems to fuse have different speakers enrolled.")
    return Models.from_arrays(members[0], **{str(i): m.values() for i, m in enumerate(members)})
