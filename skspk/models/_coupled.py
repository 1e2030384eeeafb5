"""Classifiers whose speaker models are adapted from one UBM and scored against it."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from skspk._base.batch import Batch
from skspk._base.caching import recall_by_content
from skspk._base.labels import Rows, group_speakers, rows_by_label
from skspk._base.models import Model, Models
from skspk._base.protocol import SpeakerClassifier
from skspk._base.validation import check_frames, check_labels, check_number
from skspk._runtime.fingerprint import fingerprint
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.speakers import SpeakerModels, relative_to
from skspk.gmm.utterances import Recall, Utterances, afresh
from skspk.models.ubm import obtain_ubm

# Takes each speaker's utterances, and gives the adapted parameters by name, a row a speaker.
Adapter = Callable[[list[Utterances]], dict[str, Array]]
# Bounds the float64 parameters that exist before they are made compact.
_SPEAKERS_AT_ONCE = 64


class CoupledClassifier(SpeakerClassifier):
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

    def fit(self, X: Any, y: ArrayLike) -> Self:  # type: ignore[override]
        """Train the UBM, unless it is trained, on the rows labelled -1; enrol the others."""
        self._check_parameters()
        # Checked once for both stages, which on a cluster also computes the frames once.
        return super().fit(check_frames(self, X, reset=True), y)

    def train(self, X: Any, y: NDArray) -> Self:
        """Train the UBM, unless it is trained, on the rows labelled -1, or on all if none is."""
        self._check_parameters()
        batch = X if isinstance(X, Batch) else check_frames(self, X, reset=True)
        labels = check_labels(y, len(batch))
        self.ubm_ = obtain_ubm(self.ubm, batch, labels)
        self._prior = self.ubm_._mixture()
        self._learn_from_background(batch, labels)
        return super().train(X, y)

    def _enrol(self, X: Any, labels: NDArray) -> Models:
        return self.make_models(X, labels)

    @cached_property
    def _prior(self) -> Mixture:
        return self.ubm_._mixture()

    def _recall(self) -> Recall:
        """Under the UBM's ``memory=``, a search's candidates share what does not depend on them."""
        if self.ubm_.memory is None:
            return afresh
        ubm = self._prior
        return partial(
            _recall_under, tuple(map(fingerprint, [ubm.weights, ubm.means, ubm.variances]))
        )

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Adapt the UBM to each speaker's frames."""
        batch = self._check_input(probes)
        names, groups = group_speakers(check_labels(y, len(batch)))
        adapt = partial(_adapt_in_runs, self._adapter(), self._prior)
        return Models(
            zip(names, chain(*batch.map_groups(adapt, groups) if groups else []), strict=True)
        )

    def _check_input(self, X: Any) -> Batch:
        self._check_parameters()
        batch = X if isinstance(X, Batch) else check_frames(self, X, reset=False)
        self.ubm_._check_front_end(batch)
        return batch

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
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # On tables, where an utterance is one frame.
        return tags


def _recall_under(ubm: Hashable, job: Hashable, arrays: Sequence[Array], work: Callable) -> Any:
    return recall_by_content((ubm, job), arrays, work)


def _adapt_in_runs(adapt: Adapter, ubm: Mixture, speakers: list[Utterances]) -> list[Model]:
    models: list[Model] = []
    for start in range(0, len(speakers), _SPEAKERS_AT_ONCE):
        stacks = relative_to(ubm, adapt(speakers[start : start + _SPEAKERS_AT_ONCE]))
        rows = zip(*stacks.values(), strict=True)
        models += [dict(zip(stacks, row, strict=True)) for row in rows]
    return models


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
