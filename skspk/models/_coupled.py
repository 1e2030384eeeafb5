"""Classifiers whose speaker models are adapted from one UBM and scored against it."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from skspk._base.caching import recall_by_content
from skspk._base.labels import Rows, group_speakers, rows_by_label
from skspk._base.models import Model, Models
from skspk._base.protocol import SpeakerClassifier
from skspk._base.validation import check_frames, check_labels
from skspk._runtime.fingerprint import fingerprint
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.speakers import SpeakerModels
from skspk.gmm.utterances import Recall, Utterances, afresh
from skspk.models.ubm import UBMEstimator

# Takes each speaker's utterances, and gives their models as `SpeakerModels` holds them.
Adapter = Callable[[list[Utterances]], list[Model]]


class CoupledClassifier(SpeakerClassifier, UBMEstimator):
    """Subclasses say how to adapt, in `_adapter`."""

    n_top: int | None

    def _adapter(self) -> Adapter:
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike) -> Self:  # type: ignore[override]
        """Train the UBM, unless it is trained, on the rows labelled -1; enrol the others."""
        self._check_parameters()
        # Checked once for both stages, which on a cluster also computes the frames once.
        return super().fit(check_frames(self, X, reset=True), y)

    def train(self, X: Any, y: NDArray) -> Self:
        """Train the UBM, unless it is trained, on the rows labelled -1, or on all if none is."""
        self._fit_ubm(X, y)
        self._prior = self.ubm_._mixture()
        return super().train(X, y)

    @cached_property
    def _prior(self) -> Mixture:
        return self.ubm_._mixture()

    def _recall(self) -> Recall:
        """Under the UBM's ``memory=``, a search's candidates share what does not depend on them."""
        if self.ubm_.memory is None:
            return afresh
        ubm = self._prior
        key = tuple(map(fingerprint, [ubm.weights, ubm.means, ubm.variances]))
        return lambda job, arrays, work: recall_by_content((key, job), arrays, work)

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Adapt the UBM to each speaker's frames."""
        batch = self._check_input(probes)
        names, groups = group_speakers(check_labels(y, len(batch)))
        runs = batch.map_groups(self._adapter(), groups) if groups else []
        return Models(zip(names, chain(*runs), strict=True))

    def _speakers(self, models: Models) -> SpeakerModels:
        return models.derived(
            "tables", lambda: SpeakerModels(self._prior, list(models.values()), self._recall())
        )

    def score_models(self, probes: Any, models: Models) -> Array:
        """The mean frame log-likelihood ratios, ``(n_utterances, n_models)``."""
        batch = self._check_input(probes)
        scores = np.concatenate(batch.map(partial(self._speakers(models).score, n_top=self.n_top)))
        return _check_finite(scores, np.arange(len(scores)))

    def score_cells(self, probes: Any, models: Models, rows: Rows, columns: Rows) -> Array:
        """Score the cells ``[rows, columns]``, and compute no others."""
        batch = self._check_input(probes)
        if not 0 <= rows.min() <= rows.max() < len(batch):
            raise ValueError(f"rows must lie from 0 to {len(batch) - 1}.")
        used, trials = rows_by_label(rows)
        score = partial(_score_each, self._speakers(models), self.n_top)
        parts = batch.select(used).map(score, [columns[of_row] for of_row in trials])
        scores = np.empty(len(rows))
        scores[np.concatenate(trials)] = np.concatenate(parts)
        return _check_finite(scores, rows)

    @property
    def weights_(self) -> Array:
        """The weights of each speaker, ``(n_speakers, n_components)``."""
        return self._speakers(self.models_).parameter("weights")

    @property
    def means_(self) -> Array:
        """The means of each speaker, ``(n_speakers, n_components, n_features)``."""
        return self._speakers(self.models_).parameter("means")

    @property
    def covariances_(self) -> Array:
        """The variances of each speaker, ``(n_speakers, n_components, n_features)``."""
        return self._speakers(self.models_).parameter("variances")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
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
