"""scikit-learn's own classifiers, which train all their speakers together, under our protocol."""

import copy
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from skspk._base.labels import Rows, is_background
from skspk._base.models import Models
from skspk._base.protocol import SpeakerClassifier
from skspk.gmm.mixture import Array


class JointClassifier(SpeakerClassifier):
    """A speaker's model is a column of the fitted classifier that was trained on them."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    @property
    def models_(self) -> Models:  # type: ignore[override]
        """Those of the classifier's classes that are speakers."""
        return vars(self).get("_models") or _columns_of(self.classifier)

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Fit another classifier. Rows labelled -1 are its negatives."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            return _columns_of(clone(self.classifier).fit(probes, y))

    def excluding(self, rows: Rows) -> Self:
        """A copy, to say that the negatives matter. It holds none: `make_models` is given them."""
        return copy.copy(self)

    def score_models(self, probes: Any, models: Models) -> Array:
        """Run each of the models' classifiers once."""
        classifiers = dict.fromkeys(model["classifier"] for model in models.values())
        scores = {classifier: _class_scores(classifier, probes) for classifier in classifiers}
        return np.column_stack([scores[m["classifier"]][:, m["column"]] for m in models.values()])

    def with_models(self, models: Models) -> Self:
        """A copy that scores other models."""
        twin = copy.copy(self)
        twin._models = models
        return twin

    def _check_editable(self, alone: bool = False) -> None:
        raise TypeError(
            f"{type(self.classifier).__name__} trains all its speakers together, so none can be "
            "added or removed. Fit it again, or end the system with SpeakerSVM."
        )


def _columns_of(classifier: Any) -> Models:
    columns = np.flatnonzero(~is_background(classifier.classes_)).tolist()
    return Models(
        {classifier.classes_[c]: {"classifier": classifier, "column": c} for c in columns}
    )


def _class_scores(classifier: Any, X: Any) -> Array:
    if not hasattr(classifier, "decision_function"):
        return np.log(np.maximum(classifier.predict_proba(X), 1e-30))
    if getattr(classifier, "decision_function_shape", "") == "ovo":
        raise ValueError("One-against-one decisions are no speaker's score. Use 'ovr'.")
    decisions = classifier.decision_function(X)
    return np.column_stack([-decisions, decisions]) if decisions.ndim == 1 else decisions
