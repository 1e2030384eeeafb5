"""Score normalisation against a cohort of background speakers."""

import copy
import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import spread
from skspk._base.labels import BACKGROUND, Rows, is_background, rows_by_label
from skspk._base.models import Models
from skspk._base.rows import average_rows, in_memory, take_rows
from skspk._base.validation import check_choice, check_number
from skspk.gmm.mixture import Array
from skspk.scoring.fitting import fit_in_parts
from skspk.scoring.routing import Metadata
from skspk.scoring.systems import has_frozen_classifier, make_probes
from skspk.scoring.wrappers.base import SystemWrapper, models_from

_USUAL_HIGHEST = 100
_FOLDS = 5


class ScoreNormalizer(SystemWrapper):
    """Standardise a system's scores by those that impostors get.

    The impostors, or cohort, are the rows labelled -1. Where enrolment itself uses the background,
    as an SVM's does, each fifth of the cohort is scored by models made without it. ``X`` is
    whatever ``estimator`` takes.

    Parameters
    ----------
    estimator : classifier or Pipeline
    method : {"t", "z", "s", "as"}, default="t"
        T-norm uses the test utterance's scores against the cohort's models: one an utterance, or
        one a speaker when ``fit`` gets ``speakers``. Z-norm uses the speaker's scores on the
        cohort's utterances. S-norm averages the two, and adaptive S-norm takes each from the
        highest scores alone.
    cohort_size : int, default=None
        How many impostors normalise a score. For ``"as"``, the highest-scoring ones, by default
        100. Otherwise evenly spaced ones, by default all; fewer save time and memory.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimator_ : the fitted system
    cohort_ : the classifier, with the cohort enrolled; ``None`` for Z-norm
    impostors_ : the cohort's utterances as the classifier takes them; ``None`` for T-norm

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, MAPAdaptedGMM, ScoreNormalizer
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> gmm = make_pipeline(CepstralFeatures(), MAPAdaptedGMM(UBM(16)))
    >>> tnorm = ScoreNormalizer(gmm).fit(voices.data, voices.target, speakers=voices.speaker)
    >>> len(tnorm.cohort_.classes_), tnorm.score_matrix(voices.data[:3]).shape
    (16, (3, 8))
    """

    _excluded = np.empty(0, np.intp)

    def __init__(
        self, estimator: Any, method: str = "t", *, cohort_size: int | None = None
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cohort_size = cohort_size

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        check_choice(self, "method", ["t", "z", "s", "as"])
        check_number(self, "cohort_size", whole=True, at_least=2, optional=True)
        self.n_highest_ = (self.cohort_size or _USUAL_HIGHEST) if self.method == "as" else None
        most = None if self.method == "as" else self.cohort_size
        background = np.flatnonzero(is_background(y))
        owners = _cohort_owners(background, metadata.get("speakers"))
        n_owners = len(background) if self.method == "z" else owners.max(initial=-1) + 1
        if n_owners < 2:
            raise ValueError(
                f"A cohort needs two or more background speakers, but the class -1 has {n_owners}. "
                "Add background speech labelled -1."
            )
        # From here on, X is what the last step takes, so that the front end runs once.
        fitted, last, X = fit_in_parts(self.estimator, X, y, metadata)
        (models,) = self._keep([fitted])

        # Rows are now counted within the background.
        everyone, none = np.arange(len(background)), np.empty(0, np.intp)
        cohort = everyone[np.isin(owners, spread(np.arange(n_owners), most))]
        impostors = cohort if self.is_symmetric else spread(everyone, most)
        cohort, impostors = {"t": (cohort, none), "z": (none, impostors)}.get(
            self.method, (cohort, impostors)
        )
        self.cohort_rows_ = cohort[np.unique(owners[cohort], return_index=True)[1]]
        self.impostor_rows_ = impostors
        self.folds_ = self.cohort_owners_ = self.cohort_models_ = self.impostors_ = None
        # A frozen classifier was trained on a background that these rows say nothing about.
        uses_background = self._classifier.excluding(none) is not self._classifier
        if uses_background and not has_frozen_classifier(self.estimator):
            self.folds_ = _folds(owners, metadata.get("origins", np.arange(len(y)))[background])
            return self._fit_in_folds(make_probes(last, X), y, models, cohort, owners)

        rows = np.union1d(cohort, impostors)
        probes = make_probes(last, take_rows(X, background[rows]))
        if len(impostors):
            self.impostors_ = in_memory(take_rows(probes, np.searchsorted(rows, impostors)))
        if self.is_symmetric:
            # Both sides of a pair meet the very same cohort: each speaker's mean vector.
            self.impostors_ = average_rows(self.impostors_, rows_by_label(owners[cohort])[1])
            self.impostor_rows_, self.cohort_owners_ = self.cohort_rows_, np.unique(owners[cohort])
        elif np.array_equal(cohort, impostors) and not uses_background:
            self.cohort_owners_ = owners[cohort]
        elif len(cohort):
            own = take_rows(probes, np.searchsorted(rows, cohort))
            self.cohort_models_ = self._classifier.make_models(own, owners[cohort])
        self._cohort = self._make_cohort()
        return self._with_norms(models, [])

    def _fit_in_folds(
        self, probes: Any, y: NDArray, models: Models, cohort: Rows, owners: Rows
    ) -> Models:
        """Models are made with the rest of the background at hand, as joint classifiers need."""
        background, judged = np.flatnonzero(is_background(y)), []
        if len(self.impostor_rows_):
            self.impostors_ = in_memory(take_rows(probes, background[self.impostor_rows_]))
        members = Models()
        for fold, judge in self._judges():
            if len(own := np.intersect1d(cohort, fold)):
                rows = np.union1d(own, np.delete(np.arange(len(background)), fold))
                labels = np.where(np.isin(rows, own), owners[rows], BACKGROUND)
                members |= models_from(judge, take_rows(probes, background[rows]), labels, None)
            if self.impostors_ is not None and models:
                rows = np.delete(np.arange(len(y)), background[fold])
                judged.append(
                    (fold, judge, models_from(judge, take_rows(probes, rows), y[rows], None))
                )
        self.cohort_models_ = self._cohort = members or None
        return self._with_norms(models, judged)

    def _judges(self) -> list[tuple[Rows, Any]]:
        """The rows of each fold, and the classifier that has never seen them."""
        folds = [] if self.folds_ is None else rows_by_label(self.folds_)[1]
        return [(fold, self._classifier.excluding(fold)) for fold in folds]

    def _make_cohort(self) -> Models | None:
        """A cohort that follows from the impostors is made again after loading, and not saved."""
        if self.cohort_owners_ is None:
            return self.cohort_models_
        return self._classifier.make_models(self.impostors_, self.cohort_owners_)

    _cohort = cached_property(_make_cohort)

    @property
    def cohort_(self) -> Any:
        """The classifier, with the cohort enrolled."""
        return self._cohort and self._classifier.with_models(self._cohort)

    @property
    def is_symmetric(self) -> bool:  # type: ignore[override]
        """Whether a pair scores the same either way round."""
        return self.method in ("s", "as") and self._classifier.is_symmetric

    def excluding(self, rows: Rows) -> Self:
        """A copy whose cohort lacks some rows of the background."""
        twin = copy.copy(super().excluding(rows))
        twin._excluded = np.union1d(self._excluded, rows)
        return twin

    def _inner(self, models: Models) -> Models:
        return models.part("model")

    def _models(self, probes: Any, y: NDArray, earlier: Models | None) -> Models:
        models, inner = super()._models(probes, y, earlier), earlier and self._inner(earlier)
        judges = [] if self.impostors_ is None else self._judges()
        return self._with_norms(
            models, [(f, j, models_from(j, probes, y, inner)) for f, j in judges]
        )

    def _with_norms(self, models: Models, judged: list[tuple[Rows, Any, Models]]) -> Models:
        """Add to each model the mean and deviation of the impostors' scores against it."""
        if self.impostors_ is None or not models:
            return Models.from_arrays(models, model=models.values())
        scores = np.empty((len(self.impostor_rows_), len(models)))
        for fold, judge, own in judged or [(self.impostor_rows_, self._classifier, models)]:
            if len(rows := np.flatnonzero(np.isin(self.impostor_rows_, fold))):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "X does not have valid feature names")
                    scores[rows] = judge.score_models(take_rows(self.impostors_, rows), own)
        norms = self._norms(scores.T, self.impostor_rows_)
        return Models.from_arrays(models, model=models.values(), norms=norms.T)

    def _scores(self, probes: Any, models: Models, cells: tuple[Rows, Rows] | None) -> Array:
        scores, norms = super()._scores(probes, models, cells), []
        rows, columns = cells or (np.arange(len(scores))[:, None], np.arange(len(models)))
        if self._cohort is not None:
            cohort_scores = self._classifier.score_models(probes, self._cohort)
            norms.append(self._norms(cohort_scores, self.cohort_rows_)[:, rows])
        if self.impostors_ is not None:
            norms.append(models.stacked("norms").T[:, columns])
        return np.mean([(scores - mean) / std for mean, std in norms], axis=0)

    def _norms(self, scores: Array, rows: Rows) -> Array:
        """The mean and deviation of each row of impostors' scores, ``(2, n_rows)``."""
        if len(self._excluded) and (kept := ~np.isin(rows, self._excluded)).sum() > 1:
            scores = scores[:, kept]
        if self.n_highest_ and self.n_highest_ < scores.shape[1]:
            scores = np.partition(scores, -self.n_highest_, axis=1)[:, -self.n_highest_ :]
        means, stds = scores.mean(axis=1), scores.std(axis=1)
        # A cohort whose scores are all the same gives no scale.
        return np.array([means, np.where(stds > 1e-9 * np.abs(means), stds, 1)])


def _folds(owners: Rows, origins: NDArray) -> Rows:
    """Deal out the background, keeping together a speaker's recordings and all their copies."""
    from scipy.sparse import coo_array, csgraph

    nodes = np.unique(origins, return_inverse=True)[1] + len(owners)
    links = coo_array((np.ones(len(owners)), (owners, nodes)), shape=(2 * len(owners),) * 2)
    families = csgraph.connected_components(links, directed=False)[1][owners]
    return np.unique(families, return_inverse=True)[1] % _FOLDS


def _cohort_owners(rows: Rows, speakers: NDArray | None) -> Rows:
    """Number the cohort's models from 0, and give each background row its own or its speaker's."""
    if speakers is None:
        return np.arange(len(rows))
    named = ~is_background(speakers[rows])
    owners = len(rows) + np.arange(len(rows))
    owners[named] = np.unique(speakers[rows][named], return_inverse=True)[1]
    return np.unique(owners, return_inverse=True)[1]
