"""The three stages of a speaker classifier: train, enrol and score."""

import copy
import inspect
import threading
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skspk._base.labels import Rows, is_background, number_labels
from skspk._base.models import Models, same_model
from skspk._base.names import normal_forms
from skspk._base.rows import count_rows, in_memory, take_rows
from skspk._base.validation import check_labels
from skspk.gmm.mixture import Array

# Edits take turns, so that none is lost. Readers need no lock: an edit is one assignment.
editing_lock = threading.RLock()
# It is quicker to score this many than to pick some out.
_FEW_MODELS = 100


class SpeakerClassifier(ClassifierMixin, BaseEstimator):
    """The base class of classifiers whose speakers can come and go.

    Write :meth:`make_models` and :meth:`score_models`, and :meth:`train` if there is anything to
    learn from the background. ``fit``, enrolment, trial lists and every wrapper follow from those.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    models_ : Models

    Examples
    --------
    >>> import numpy as np
    >>> import skspk
    >>> class NearestMean(skspk.SpeakerClassifier):
    ...     def make_models(self, probes, y):
    ...         return skspk.Models({name: {"mean": probes[y == name].mean(axis=0)} for name in y})
    ...
    ...     def score_models(self, probes, models):
    ...         return -np.linalg.norm(probes[:, None] - models.stacked("mean"), axis=2)
    >>> nearest = NearestMean().fit(np.array([[0.0], [4.0]]), ["ann", "bob"])
    >>> skspk.enroll(nearest, np.array([[9.0]]), "cyd").predict(np.array([[8.0]])).tolist()
    ['cyd']
    """

    models_: Models
    #: Whether probes are vectors, and a pair of them scores the same either way round.
    is_symmetric = False

    def __init_subclass__(cls, **options: Any) -> None:
        if "train" in vars(cls):  # Its further parameters are the metadata that fit asks for.
            parameters = list(inspect.signature(cls.train).parameters.values())[3:]
            names = [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]
            attribute = f"_{cls.__name__.lstrip('_')}__metadata_request__fit"
            setattr(cls, attribute, dict.fromkeys(names, True) | vars(cls).get(attribute, {}))
        super().__init_subclass__(**options)

    def train(self, X: Any, y: NDArray) -> Self:
        """Learn what all speakers share, as a rule from the rows labelled -1, and enrol no one.

        An override may take metadata, such as ``speakers``, and ends with ``super().train(X, y)``.
        """
        self.models_ = Models()
        return self

    def make_probes(self, X: Any) -> Any:
        """Do the work on utterances that enrolment and scoring share: by default, none."""
        return X

    def accumulate(self, X: Any) -> Any:
        """Statistics of each utterance, which `add_rows` can sum and `compensate` makes probes of.

        By default, frames are their own statistics, and a vector's are a count and itself.
        """
        probes = self.make_probes(X)
        return probes if isinstance(probes, list) else np.insert(probes, 0, 1, axis=1)

    def compensate(self, statistics: Any) -> Any:
        """Make a probe of each sum of statistics, removing its channel where there is a way to."""
        return statistics if isinstance(statistics, list) else statistics[:, 1:] / statistics[:, :1]

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Make a model for each distinct label, from that speaker's probes alone."""
        raise NotImplementedError

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Add speech to ``models``, which are those of the speakers in ``y``."""
        raise cannot_append(f"{type(self).__name__} keeps too little of the earlier speech")

    def score_models(self, probes: Any, models: Models) -> Array:
        """Score every probe against each of one or more models, ``(n_utterances, n_models)``."""
        raise NotImplementedError

    def score_cells(self, probes: Any, models: Models, rows: Rows, columns: Rows) -> Array:
        """Score ``score_models(probes, models)[rows, columns]``, at no needless cost."""
        if len(models) > _FEW_MODELS:
            used, columns = number_labels(np.asarray(columns))
            models = models.take(used)
        return self.score_models(probes, models)[rows, columns]

    def score_probes(self, first: Any, second: Any, rows: Rows, columns: Rows) -> Array:
        """Score ``second[rows]`` against a model made of each of ``first[columns]`` alone."""
        self._check_editable(alone=True)
        models = self.make_models(first, np.arange(np.max(columns) + 1))
        return self.score_cells(second, models, rows, columns)

    def excluding(self, rows: Rows) -> "SpeakerClassifier":
        """This classifier, with models that owe nothing to these rows of the background.

        It is a copy only where enrolment uses the background, as an SVM's does for negatives.
        """
        return self

    def with_models(self, models: Models) -> Self:
        """A copy that shares what was trained, with these speakers enrolled in place of its own."""
        twin = copy.copy(self)
        twin.models_ = models
        return twin

    def fit(self, X: Any, y: ArrayLike, **metadata: Any) -> Self:
        """Train, then enrol everyone whose label is not -1."""
        labels = Models().spell(check_labels(y, count_rows(X)))
        self.train(X, labels, **metadata)
        self.models_ = self._enrol(X, labels)
        return self

    def _enrol(self, X: Any, labels: NDArray) -> Models:
        rows = np.flatnonzero(~is_background(labels))
        if len(rows) == 0:
            return Models()
        return self.make_models(self.make_probes(take_rows(X, rows)), labels[rows])

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        replace: bool = False,
        append: bool = False,
        force: bool = False,
    ) -> Self:
        """Enrol more speakers, and leave the others' models as they are. ``classes`` is ignored.

        Other speech for someone who is already enrolled is an error, unless it is to ``replace``
        their model or to ``append`` to it. ``force`` skips a verifier's search for a second voice.
        """
        if not hasattr(self, "models_"):
            return self.fit(X, y)
        if replace and append:
            raise ValueError("Choose one of replace and append.")
        self._check_editable()
        labels = self.models_.spell(check_labels(y, None))
        if is_background(labels).all():
            raise ValueError("Every label is -1, the background class: there is no one to enrol.")
        if is_background(labels).any():
            warnings.warn("Only fit uses background utterances; these are ignored.", stacklevel=2)
        earlier = self.models_ if append else Models()
        probes, labels = self._probes_to_enrol(X, labels, earlier, force)
        is_speaker = ~is_background(labels)

        with editing_lock:
            models = self.models_
            is_known = np.array([append and label in models for label in labels.tolist()], bool)
            if len(rows := np.flatnonzero(is_speaker & ~is_known)):
                new = self.make_models(take_rows(probes, rows), labels[rows])
                if not replace:
                    _refuse_other_speech(models, new)
                models |= new
            if len(rows := np.flatnonzero(is_known)):
                earlier = models.take(np.unique(models.columns(labels[rows])))
                models |= self.extend_models(earlier, take_rows(probes, rows), labels[rows])
            self.models_ = models
        return self

    def _probes_to_enrol(
        self, X: Any, labels: NDArray, earlier: Models, force: bool
    ) -> tuple[Any, NDArray]:
        """The probes and their labels. An override may leave out what would add nothing."""
        probes = self.make_probes(X)
        return probes, check_labels(labels, count_rows(probes))

    def remove_speakers(self, speakers: ArrayLike) -> Self:
        """Forget some enrolled speakers, or all, and leave the others' models as they are."""
        check_is_fitted(self)
        self._check_editable()
        with editing_lock:
            models = self.models_
            self.models_ = models.take(np.delete(np.arange(len(models)), models.columns(speakers)))
        return self

    def _check_editable(self, alone: bool = False) -> None:
        """Refuse if the speakers cannot change or, if ``alone``, depend on each other."""

    @property
    def classes_(self) -> NDArray:
        """The enrolled speakers. The background is never among them."""
        return self.models_.labels

    def _enrolled(self) -> Models:
        """The speakers of this moment. Read them once: another thread may edit them."""
        if not self.__sklearn_is_fitted__():  # The check itself is slow on nested systems.
            check_is_fitted(self)
        return self.models_

    def _score_all(self, X: Any, models: Models) -> Array:
        return self._matrix(self.make_probes(X), models)

    def _matrix(self, probes: Any, models: Models) -> Array:
        if models:
            return self.score_models(probes, models)
        return np.empty((count_rows(in_memory(probes)) or 0, 0))

    def score_matrix(self, X: Any) -> Array:
        """Score every utterance against every speaker, ``(n_utterances, n_speakers)``."""
        return self._score_all(X, self._enrolled())

    def score_pairs(self, X: Any, rows: Rows, columns: Rows) -> Array:
        """Score the cells ``[rows, columns]`` of the score matrix."""
        models = require_someone(self._enrolled())
        rows, columns = np.asarray(rows), np.asarray(columns)
        if min(rows.min(), columns.min()) < 0 or columns.max() >= len(models):
            raise ValueError(f"columns must lie from 0 to {len(models) - 1}, and rows from 0 up.")
        return self._score_pairs(X, models, rows, columns)

    def _score_pairs(self, X: Any, models: Models, rows: Rows, columns: Rows) -> Array:
        return self.score_cells(self.make_probes(X), models, rows, columns)

    def decision_function(self, X: Any) -> Array:
        """The score matrix. It is 1-D for one speaker, and for two: the second less the first."""
        scores = self.score_matrix(X)
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray:
        """The enrolled speaker who scores highest on each utterance."""
        models = require_someone(self._enrolled())
        return models.labels[self._score_all(X, models).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        """The softmax of the scores. It is a posterior only if they are calibrated."""
        return softmax(self._score_all(X, require_someone(self._enrolled())), axis=1)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the utterances that `predict` names rightly."""
        return super().score(X, normal_forms(y), sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "models_")


def cannot_append(cause: str) -> ValueError:
    """The error for a model that cannot take more speech, with the remedy."""
    return ValueError(
        f"Speech cannot be appended: {cause}. Enrol all of the speaker's recordings again, "
        "with replace=True (or --replace)."
    )


def require_statistics(models: Models, name: str) -> None:
    """Refuse to append to models that lack an entry, as those of format 1 do."""
    if any(name not in model for model in models.values()):
        raise cannot_append("the model was made without the statistics that this needs")


def _refuse_other_speech(enrolled: Models, new: Models) -> None:
    for label in new:
        if label in enrolled and not same_model(new[label], enrolled[label]):
            raise ValueError(
                f"Speaker {label} is already enrolled, from other speech. Pass append=True to add "
                "to it, or replace=True to start afresh."
            )


def require_someone(models: Models) -> Models:
    """Return the models, unless there are none."""
    if not models:
        raise ValueError("Nobody is enrolled. Add speakers with skspk.enroll.")
    return models
