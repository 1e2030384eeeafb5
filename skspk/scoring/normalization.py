"""Score normalisation against a cohort of background speakers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.batch import spread
from skspk._base.cluster import is_dask
from skspk._base.labels import Rows, is_background
from skspk._base.sharing import keeping, sharing
from skspk._base.validation import check_choice, check_number
from skspk.features.recordings import list_recordings
from skspk.gmm.mixture import Array
from skspk.scoring._systems import audio_front_end, fit_system, last_step, run_front_end, subset
from skspk.scoring._wrapper import Metadata, SystemWrapper, as_cohort
from skspk.scoring.matrix import score_matrix

_USUAL_HIGHEST = 100


class ScoreNormalizer(SystemWrapper):
    """Standardise a system's scores by those that impostors get.

    The impostors, or cohort, are the rows labelled -1. The front end and the UBM are fitted once;
    only the last step is fitted again, for the cohort. ``X`` is whatever ``estimator`` takes.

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
    cohort_ : the last step, fitted to the cohort; ``None`` for Z-norm
    impostors_ : the last step's input for the cohort's utterances; ``None`` for T-norm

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

    def __init__(
        self,
        estimator: Any,
        method: str = "t",
        *,
        cohort_size: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cohort_size = cohort_size

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> list[Any]:
        check_choice(self, "method", ["t", "z", "s", "as"])
        check_number(self, "cohort_size", whole=True, at_least=2, optional=True)
        is_adaptive = self.method == "as"
        self.n_highest_ = (self.cohort_size or _USUAL_HIGHEST) if is_adaptive else None
        most = None if is_adaptive else self.cohort_size
        rows = np.flatnonzero(is_background(y))
        owners = _cohort_owners(rows, metadata["speakers"])
        n_owners = len(rows) if self.method == "z" else owners.max(initial=-1) + 1
        if n_owners < 2:
            raise ValueError(
                f"A cohort needs two or more background speakers, but the class -1 has {n_owners}. "
                "Add background speech labelled -1."
            )
        with keeping():
            system = fit_system(self.estimator, X, y, **metadata)
        inputs = run_front_end(system, X)
        self.cohort_ = self.impostors_ = None
        if self.method != "z":
            kept = np.isin(owners, spread(np.arange(n_owners), most))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes is greater")
                self.cohort_ = as_cohort(
                    last_step(system), subset(inputs, rows[kept]), owners[kept]
                )
        if self.method != "t":
            self.impostors_ = subset(inputs, spread(rows, most))
        return [system]

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        speakers: ArrayLike | None = None,
        sessions: ArrayLike | None = None,
    ) -> Self:
        """Fit on the utterances. Those labelled -1 are the cohort, grouped by ``speakers``."""
        super().fit(X, y, speakers, sessions)
        if self.impostors_ is not None:
            self.impostors_ = _self_contained(self.impostors_, last_step(self.estimator_))
        return self

    def _set_members(self, members: list[Any]) -> Self:
        self.speaker_norms_ = None
        if self.impostors_ is not None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                scores = score_matrix(last_step(members[0]), self.impostors_)
            self.speaker_norms_ = self._norms(scores.T)
        return super()._set_members(members)

    @contextmanager
    def _scoring(self, X: Any) -> Iterator[None]:
        with sharing(), keeping():
            yield

    def _combine(self, scores: list[Array], X: Any, rows: Rows, columns: Rows) -> Array:
        norms = []
        if self.cohort_ is not None:
            cohort_scores = score_matrix(self.cohort_, run_front_end(self.estimator_, X))
            norms.append(self._norms(cohort_scores)[:, rows])
        if self.speaker_norms_ is not None:
            norms.append(self.speaker_norms_[:, columns])
        return np.mean([(scores[0] - mean) / std for mean, std in norms], axis=0)

    def _norms(self, impostor_scores: Array) -> Array:
        """The mean and standard deviation of each row, ``(2, n_rows)``."""
        if self.n_highest_:
            impostor_scores = np.sort(impostor_scores, axis=1)[:, -self.n_highest_ :]
        means, stds = impostor_scores.mean(axis=1), impostor_scores.std(axis=1)
        # A cohort whose scores are all the same gives no scale.
        return np.array([means, np.where(stds > 1e-9 * np.abs(means), stds, 1)])


def _self_contained(impostors: Any, classifier: Any) -> Any:
    """Turn the impostors into plain arrays, which a saved system can hold for later enrolments."""
    impostors = impostors.compute() if is_dask(impostors) else impostors
    if front_end := audio_front_end(classifier):
        recordings = list_recordings(impostors)
        return front_end.read_rows(recordings, np.arange(len(recordings)))
    return impostors if isinstance(impostors, list) else np.asarray(impostors)


def _cohort_owners(rows: Rows, speakers: NDArray | None) -> Rows:
    """Number the cohort's models from 0, and give each background row its own or its speaker's."""
    if speakers is None:
        return np.arange(len(rows))
    named = ~is_background(speakers[rows])
    owners = len(rows) + np.arange(len(rows))
    owners[named] = np.unique(speakers[rows][named], return_inverse=True)[1]
    return np.unique(owners, return_inverse=True)[1]
