"""What the classifiers that wrap other systems have in common."""

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from skspk._base.labels import BACKGROUND, Rows, is_background
from skspk._base.models import Models
from skspk._base.names import normal_forms
from skspk._base.protocol import SpeakerClassifier
from skspk._base.rows import count_rows, join_rows, take_rows
from skspk._base.validation import check_labels
from skspk.gmm.mixture import Array
from skspk.scoring import systems
from skspk.scoring.joint import JointClassifier
from skspk.scoring.routing import STANDARD_METADATA, Metadata, router_for
from skspk.scoring.runs import shared_runs

_PROBES_AT_ONCE = 128


class SystemWrapper(MetaEstimatorMixin, SpeakerClassifier):
    """Holds its systems in ``trained_``, with nobody enrolled, and all speakers in ``models_``.

    Subclasses write `_fit`, `_models` and `_scores`; the last two pass through by default.
    """

    estimator: Any
    trained_: list[Any]
    __metadata_request__fit: ClassVar = dict.fromkeys(STANDARD_METADATA, True)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        speakers: ArrayLike | None = None,
        sessions: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit on the utterances, with the label -1 for the background.

        ``speakers`` gives everyone's identity, the background's too, and ``sessions`` each
        utterance's session. Both are optional, and reach every wrapped step that takes them. Any
        other metadata reaches the steps that ask for it with ``set_fit_request``.
        """
        labels = Models().spell(check_labels(y, count_rows(X)))
        if params and (
            unknown := params.keys() - self.get_metadata_routing().consumes("fit", params)
        ):
            raise TypeError(f"No step of this system asks for {', '.join(sorted(unknown))}.")
        named = {"speakers": speakers, "sessions": sessions}
        params |= {k: _check_names(v, labels, k) for k, v in named.items() if v is not None}
        # A fit that fails leaves this one as it was.
        twin = copy.copy(self)
        twin.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        twin.models_ = twin._fit(X, labels, {k: v for k, v in params.items() if v is not None})
        self.__dict__ = twin.__dict__
        return self

    def train(self, X: Any, y: NDArray, **metadata: Any) -> Self:
        """Learn all that ``fit`` does, and enrol no one."""
        self.fit(X, y, **metadata).models_ = Models()
        return self

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        raise NotImplementedError

    def _keep(self, fitted: list[Any]) -> list[Models]:
        """Keep what the fitted systems learnt, and return their speakers."""
        self.trained_ = [systems.with_models(system, Models()) for system in fitted]
        return [systems.classifier_of(system).models_ for system in fitted]

    def wrapped_systems(self) -> list[Any]:
        """The systems inside: trained, if this one is."""
        return getattr(self, "trained_", None) or self._given_systems()

    @property
    def _classifier(self) -> Any:
        return systems.classifier_of(self.trained_[0])

    @property
    def estimator_(self) -> Any:
        """The fitted system, with the speakers who are enrolled now."""
        if not hasattr(self, "estimator"):
            raise AttributeError(f"{type(self).__name__} has estimators_, one for each system.")
        return systems.with_models(self.trained_[0], self._inner(self.models_))

    def _inner(self, models: Models) -> Models:
        return models

    def make_probes(self, X: Any) -> Any:
        """Run the front end."""
        return systems.make_probes(self.trained_[0], X)

    def accumulate(self, X: Any) -> Any:
        """Run the front end, as far as statistics that add."""
        return systems.accumulate(self.trained_[0], X)

    def compensate(self, statistics: Any) -> Any:
        """Make a probe of each sum of statistics."""
        return self._classifier.compensate(statistics)

    def _runs(self, X: Any) -> Iterator[Any]:
        return shared_runs(self.trained_, X)

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Make a model for each distinct label, from the result of `make_probes`."""
        return self._models(probes, y, None)

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Add speech to the models of the speakers in ``y``."""
        return self._models(probes, y, models)

    def _models(self, probes: Any, y: NDArray, earlier: Models | None) -> Models:
        return models_from(self._classifier, probes, y, earlier and self._inner(earlier))

    def score_models(self, probes: Any, models: Models) -> Array:
        """Score the result of `make_probes` against each model."""
        return self._scores(probes, models, None)

    def score_cells(self, probes: Any, models: Models, rows: Rows, columns: Rows) -> Array:
        """Score ``score_models(probes, models)[rows, columns]``."""
        return self._scores(probes, models, (rows, columns))

    def _scores(self, probes: Any, models: Models, cells: tuple[Rows, Rows] | None) -> Array:
        return scores_from(self._classifier, probes, self._inner(models), cells)

    def _score_all(self, X: Any, models: Models) -> Array:
        scores = []
        waiting: list[Any] = []
        for run in self._runs(X):
            if sum(count_rows(probes) or 0 for probes in waiting) >= _PROBES_AT_ONCE:
                scores.append(self._matrix(join_rows(waiting), models))
                waiting = []
            waiting.append(self.make_probes(run))
        return np.concatenate([*scores, self._matrix(join_rows(waiting), models)])

    def excluding(self, rows: Rows) -> Self:
        """This wrapper, around systems whose models owe nothing to some of the background."""
        old = list(map(systems.classifier_of, self.trained_))
        new = [classifier.excluding(rows) for classifier in old]
        if new == old:
            return self
        twin = copy.copy(self)
        twin.trained_ = list(map(systems.with_classifier, self.trained_, new))
        return twin

    def _check_editable(self, alone: bool = False) -> None:
        for system in self.trained_:
            systems.classifier_of(system)._check_editable(alone)

    def get_metadata_routing(self) -> MetadataRouter:
        """Say what this wrapper asks for, and what the systems inside it do."""
        return router_for(self, self._given_systems()).add_self_request(self)

    def _given_systems(self) -> list[Any]:
        return [self.estimator]

    @property
    def n_features_in_(self) -> int:
        """The number of features of the wrapped system."""
        return systems.first_steps(self.trained_[0])[0].n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(systems.first_steps(self)[0]).input_tags
        tags.classifier_tags.poor_score = True  # As for the classifiers that it wraps.
        return tags


def models_from(classifier: Any, probes: Any, y: NDArray, earlier: Models | None) -> Models:
    """Make new models, or extend the earlier ones."""
    if not isinstance(classifier, SystemWrapper | JointClassifier):  # Only they use negatives.
        rows = np.flatnonzero(~is_background(y))
        probes, y = take_rows(probes, rows), y[rows]
    if earlier is None:
        return classifier.make_models(probes, y)
    return classifier.extend_models(earlier, probes, y)


def scores_from(classifier: Any, probes: Any, models: Models, cells: tuple | None) -> Array:
    """Score the whole matrix, or some cells of it."""
    if cells is None:
        return classifier.score_models(probes, models)
    return classifier.score_cells(probes, models, *cells)


def _check_names(names: Any, labels: NDArray, kind: str) -> NDArray:
    names = np.asarray(names)
    if names.dtype == object and names.shape == labels.shape:
        # The background may go unnamed.
        is_missing = np.array([name is None or name != name for name in names])
        names = np.where(is_missing & is_background(labels), BACKGROUND, names)
    names = check_labels(names, len(labels), kind)
    return normal_forms(names.astype(str) if names.dtype == object else names)
