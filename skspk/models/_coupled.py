"""Classifiers whose speaker models are adapted from one UBM and scored against it."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.batch import Batch
from skspk._base.labels import Rows, rows_by_label
from skspk._base.validation import check_frames, check_labels, check_number
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array
from skspk.gmm.speakers import SpeakerModels
from skspk.gmm.utterances import Utterances
from skspk.models.base import EnrollingClassifier, group_speakers
from skspk.models.ubm import obtain_ubm

# Takes each speaker's utterances, and gives the adapted parameters by name.
Adapter = Callable[[list[Utterances]], dict[str, Array]]


class CoupledClassifier(EnrollingClassifier):
    """Subclasses say how to adapt, in `_check_parameters` and `_adapter`."""

    ubm: Any
    n_top: int | None

    def _check_parameters(self) -> None:
        check_number(self, "n_top", whole=True, at_least=1, optional=True)
        check_number(self, "relevance_factor", above=0)

    def _learn_from_background(self, batch: Batch, labels: NDArray) -> None:
        """Keep whatever enrolment needs beyond the UBM."""

    def _adapter(self) -> Adapter:
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train the UBM, unless it is trained, on the rows labelled -1; enrol the others."""
        self._check_parameters()
        batch = check_frames(self, X, reset=True)
        labels = check_labels(y, len(batch))
        names, groups = group_speakers(labels)
        self.ubm_ = obtain_ubm(self.ubm, batch, labels)
        self._learn_from_background(batch, labels)
        return self._set_speakers(names, self._adapt(batch, groups))

    def _enrol_more(self, X: Any, y: ArrayLike) -> tuple[NDArray, dict[str, Array]]:
        batch = self._check_input(X)
        names, groups = group_speakers(check_labels(y, len(batch)))
        return names, self._adapt(batch, groups)

    def _adapt(self, batch: Batch, groups: list[Rows]) -> dict[str, Array]:
        first, *rest = batch.map_groups(self._adapter(), groups)
        return (
            {k: np.concatenate([first[k], *(r[k] for r in rest)]) for k in first} if rest else first
        )

    def _set_speakers(self, classes: NDArray, models: dict[str, Array]) -> Self:
        self._speakers = SpeakerModels(self.ubm_._mixture(), models)
        return super()._set_speakers(classes, models)

    def _as_cohort(self, X: Any, y: ArrayLike) -> Self:
        # A cohort is most of a saved system's size, and float32 halves it wherever it is enough.
        names, models = self._enrol_more(X, y)
        if np.max(self.ubm_.means_**2 / self.ubm_.covariances_) < 100**2:
            models = {name: values.astype(np.float32) for name, values in models.items()}
        return copy.copy(self)._set_speakers(names, models)

    def _check_input(self, X: Any) -> Batch:
        check_is_fitted(self)
        self._check_parameters()
        batch = check_frames(self, X, reset=False)
        self.ubm_._check_front_end(batch)
        return batch

    def score_matrix(self, X: Any) -> Array:
        """The mean frame log-likelihood ratios, ``(n_utterances, n_speakers)``."""
        batch = self._check_input(X)
        scores = np.concatenate(batch.map(partial(self._speakers.score, n_top=self.n_top)))
        return _check_finite(scores, np.arange(len(scores)))

    def score_pairs(self, X: Any, rows: Rows, columns: Rows) -> Array:
        """Score the cells ``[rows, columns]`` of the score matrix, and compute no others."""
        batch = self._check_input(X)
        for name, cells, end in [
            ("rows", rows, len(batch)),
            ("columns", columns, len(self.classes_)),
        ]:
            if not 0 <= np.min(cells) <= np.max(cells) < end:
                raise ValueError(f"{name} must lie from 0 to {end - 1}.")
        rows, columns = np.asarray(rows), np.asarray(columns)
        used, trials = rows_by_label(rows)
        score = partial(_score_each, self._speakers, self.n_top)
        parts = batch.select(used).map(score, [columns[of_row] for of_row in trials])
        scores = np.empty(len(rows))
        scores[np.concatenate(trials)] = np.concatenate(parts)
        return _check_finite(scores, rows)

    @property
    def weights_(self) -> Array:
        """The weights of each speaker, ``(n_speakers, n_components)``."""
        return self._speakers.parameter("weights")

    @property
    def means_(self) -> Array:
        """The means of each speaker, ``(n_speakers, n_components, n_features)``."""
        return self._speakers.parameter("means")

    @property
    def covariances_(self) -> Array:
        """The variances of each speaker, ``(n_speakers, n_components, n_features)``."""
        return self._speakers.parameter("variances")

    def __getstate__(self) -> dict[str, Any]:
        # The scoring tables are derived from ``models_``.
        return {k: v for k, v in super().__getstate__().items() if k != "_speakers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "models_" in state:
            self._set_speakers(self.classes_, self.models_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "models_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # On tables, where an utterance is one frame.
        return tags


def _score_each(
    models: SpeakerModels, n_top: int | None, utterances: Utterances, speakers: list[Rows]
) -> Array:
    def score(row: int) -> Array:
        return models.score(utterances.select([row]), n_top, speakers[row])[0]

    return np.concatenate(thread_map(score, range(len(utterances))))


def _check_finite(scores: Array, rows: Rows) -> Array:
    if not np.isfinite(scores).all():
        row = rows[np.argwhere(~np.isfinite(scores))[0, 0]]
        raise ValueError(f"Utterance {row} lies too far from the training features to be scored.")
    return scores
