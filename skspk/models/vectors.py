"""Classifiers of fixed-length vectors: an SVM for each speaker, and cosine scoring."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.utils.validation import validate_data

from skspk._base.labels import Rows, group_speakers, is_background
from skspk._base.models import Model, Models
from skspk._base.protocol import SpeakerClassifier, require_statistics
from skspk._base.validation import check_choice, check_labels, check_number
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array


class VectorClassifier(SpeakerClassifier):
    """A classifier of the rows of a 2-D array."""

    def fit(self, X: Any, y: Any, **metadata: Any) -> Self:
        """Learn from the rows labelled -1, or from all if there are none; enrol the others."""
        self._check_vectors(X, reset=True)  # Its errors are clearer than those of the labels.
        return super().fit(X, y, **metadata)

    def _check_vectors(self, X: Any, reset: bool = False) -> Array:
        return validate_data(self, X, reset=reset, dtype=(np.float64, np.float32))

    def _training_set(self, X: Any, y: NDArray) -> tuple[Array, NDArray[np.bool_]]:
        """The vectors, and which are the background."""
        X = self._check_vectors(X, reset=True)
        labels = check_labels(y, len(X))
        background = is_background(labels)
        if not background.any() and (labels == labels[0]).all():
            raise ValueError(
                f"All utterances are of one class, speaker {labels[0]}, with no one to tell them "
                "from. Add background speech labelled -1."
            )
        return X, background

    def _by_speaker(self, probes: Any, y: NDArray) -> dict[Any, Array]:
        """Each speaker's vectors, in the order of their labels."""
        X = self._check_vectors(probes)
        names, groups = group_speakers(check_labels(y, len(X)))
        return {name: X[rows] for name, rows in zip(names.tolist(), groups, strict=True)}


class SpeakerSVM(VectorClassifier):
    """A linear SVM for each speaker, with the background alone as its negatives.

    ``X`` is ``(n_utterances, n_features)``. A multi-class ``LinearSVC`` also trains each speaker
    against the other enrolled ones, which NIST's protocol forbids, and cannot enrol more later.
    With no background rows, the other speakers of the same call are the negatives.

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin, as in ``SVC``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    background_ : ndarray of shape (n_background, n_features)
        Kept for later enrolments.

    Examples
    --------
    >>> from skspk import SpeakerSVM
    >>> svm = SpeakerSVM().fit([[0, 0], [3, 0], [0, 3]], ["-1", "ann", "bob"])
    >>> svm.score_matrix([[3, 0]]).round(2).tolist()
    [[1.0, -1.0]]
    """

    _excluded = np.empty(0, np.intp)

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def train(self, X: Any, y: NDArray) -> Self:
        """Keep the background as the negatives."""
        check_number(self, "C", above=0)
        X, background = self._training_set(X, y)
        self.background_ = X[background]
        return super().train(X, y)

    def excluding(self, rows: Rows) -> Self:
        """A copy without some of the negatives."""
        twin = copy.copy(self)
        twin._excluded = np.union1d(self._excluded, rows)
        return twin

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Train each speaker's SVM. A model keeps its vectors, so that more can be appended."""
        return self._separate(self._by_speaker(probes, y))

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Train the SVMs again, on the earlier vectors and the new."""
        self._check_editable(alone=True)
        require_statistics(models, "vectors")
        new = self._by_speaker(probes, y)
        return self._separate({k: np.vstack([models[k]["vectors"], new[k]]) for k in new})

    def _check_editable(self, alone: bool = False) -> None:
        if alone and len(self.background_) == 0:
            raise ValueError("A lone speaker needs negatives. Fit with background speech first.")

    def _separate(self, speakers: dict[Any, Array]) -> Models:
        from sklearn.svm import SVC  # Slow to import, and needed only here.

        background = np.delete(self.background_, self._excluded, axis=0)
        has_background = len(background) > 0
        self._check_editable(alone=len(speakers) == 1)
        negatives = np.vstack([background] if has_background else [*speakers.values()], dtype=float)
        owners = np.repeat(list(speakers), [len(vectors) for vectors in speakers.values()])
        # One Gram matrix of the negatives serves every speaker.
        gram = negatives @ negatives.T

        def separate(label: Any) -> tuple[Any, Model]:
            if has_background:
                # Where libsvm stops depends on the order of the rows.
                own = speakers[label][speakers[label].sum(axis=1).argsort()].astype(np.float64)
                across = own @ negatives.T
                kernel = np.block([[own @ own.T, across], [across.T, gram]])
                pieces, is_target = [own, negatives], np.arange(len(kernel)) < len(own)
            else:
                kernel, pieces, is_target = gram, [negatives], owners == label
            with config_context(assume_finite=True):
                svm = SVC(C=self.C, kernel="precomputed").fit(kernel, is_target)
            alpha = np.zeros(len(kernel))
            alpha[svm.support_] = svm.dual_coef_[0]
            coef = sum(map(np.dot, np.split(alpha, [len(pieces[0])]), pieces))
            return label, {"coef": coef, "intercept": svm.intercept_[0], "vectors": speakers[label]}

        return Models(thread_map(separate, list(speakers)))

    def score_models(self, probes: Any, models: Models) -> Array:
        """Each SVM's decision value, ``(n_utterances, n_models)``."""
        return self._check_vectors(probes) @ models.stacked("coef").T + models.stacked("intercept")


class CosineScorer(VectorClassifier):
    """Score by the angle between an utterance's vector and the mean direction of a speaker's.

    ``X`` is ``(n_utterances, n_features)``. Angles are measured about the mean of the rows
    labelled -1, or of all rows if there are none.

    Parameters
    ----------
    with_mean : bool, default=True
        If false, angles are measured about the origin, as a network's are in its training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    mean_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from skspk import CosineScorer
    >>> scorer = CosineScorer().fit([[0, 0], [3, 0], [0, 3]], ["-1", "ann", "bob"])
    >>> scorer.score_matrix([[5, 0]]).tolist()
    [[1.0, 0.0]]
    """

    is_symmetric = True

    def __init__(self, *, with_mean: bool = True) -> None:
        self.with_mean = with_mean

    def train(self, X: Any, y: NDArray) -> Self:
        """Learn the centre."""
        check_choice(self, "with_mean", [True, False])
        if self.with_mean:
            X, background = self._training_set(X, y)
            self.mean_ = X.mean(axis=0, where=background[:, None] if background.any() else True)
        else:
            self.mean_ = np.zeros_like(self._check_vectors(X, reset=True)[0])
        return super().train(X, y)

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Add up each speaker's unit vectors."""
        groups = self._by_speaker(probes, y)
        totals = [_unit(X - self.mean_).sum(axis=0) for X in groups.values()]
        counts = np.array([*map(len, groups.values())])
        return Models.from_arrays(groups, total=totals, count=counts)

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Add more unit vectors to the totals."""
        return add_totals(models, self.make_models(probes, y))

    def embed(self, probes: Any) -> Array:
        """The unit vectors, whose dot product is the score."""
        return _unit(self._check_vectors(probes) - self.mean_)

    def score_models(self, probes: Any, models: Models) -> Array:
        """The cosines, ``(n_utterances, n_models)``."""
        directions = models.derived("directions", lambda: _unit(models.stacked("total").copy()))
        return (self.embed(probes) @ directions.T).astype(np.float64)


def add_totals(earlier: Models, more: Models) -> Models:
    """Join two sets of the same speakers' models, each a ``total`` and a ``count``."""
    require_statistics(earlier, "count")
    sums = {name: earlier.stacked(name) + more.stacked(name) for name in ("total", "count")}
    return Models.from_arrays(earlier, **sums)


def _unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    return vectors
