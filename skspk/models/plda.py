"""Probabilistic linear discriminant analysis, as a classifier of vectors."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.labels import Rows
from skspk._base.models import Models
from skspk._base.validation import check_choice, check_labels
from skspk.gmm import plda
from skspk.gmm.mixture import Array
from skspk.io._plda import check_plda, read_plda, read_preparation
from skspk.io._table import FilePath
from skspk.models._scatter import measure, named_vectors
from skspk.models.vectors import VectorClassifier, add_totals

_LARGEST_VALUE = 1e30  # Scores hold squares, which must not overflow.


class PLDAScorer(VectorClassifier):
    """Score by the likelihood ratio of two-covariance PLDA.

    ``X`` is ``(n_utterances, n_features)``: i-vectors, or a network's embeddings. The covariances
    between and within speakers are learnt from the background, whose speakers ``fit`` must be told.
    A speaker's several vectors are scored exactly, so more of them make a sharper model.

    Parameters
    ----------
    shrinkage : "auto" or float, default="auto"
        How far both covariances move towards spheres, from 0 to 1, where pairs rank as by cosine.
        ``"auto"`` cross-validates over the speakers, and takes the most that costs them little.
    length_norm : bool or "kaldi", default=True
        Scale each centred vector to one length. ``"kaldi"`` scales after the projection instead,
        and a speaker's mean rather than their vectors, as ``ivector-plda-scoring`` does.
    pretrained : tuple of three or four arrays, default=None
        The ``mean_``, ``components_`` and ``between_variances_`` of a trained model, as
        :meth:`from_kaldi` sets them. ``fit`` then only enrols. A fourth is the affine matrix of a
        recipe's ``mean`` and ``transform``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    mean_ : ndarray of shape (n_features,)
    components_ : ndarray of shape (n_features, n_features)
        Along these rows, the within-speaker covariance is the identity.
    between_variances_ : ndarray of shape (n_features,)
        The between-speaker covariance along them, which is diagonal.
    shrinkage_ : float

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import PLDAScorer
    >>> rng = np.random.default_rng(0)
    >>> speakers = np.repeat(np.arange(50), 4)
    >>> X = rng.normal(size=(50, 20))[speakers] + 0.5 * rng.normal(size=(200, 20))
    >>> scorer = PLDAScorer().fit(X, np.where(speakers < 2, speakers, -1), speakers=speakers)
    >>> (scorer.score_matrix(X[[0, 4, 8]]) > 0).tolist()
    [[True, False], [False, True], [False, False]]
    """

    __metadata_request__fit: ClassVar = {"speakers": True}
    is_symmetric = True

    def __init__(
        self,
        *,
        shrinkage: str | float = "auto",
        length_norm: bool | str = True,
        pretrained: tuple[Array, ...] | None = None,
    ) -> None:
        self.shrinkage = shrinkage
        self.length_norm = length_norm
        self.pretrained = pretrained

    @classmethod
    def from_kaldi(
        cls, path: FilePath, *, mean: FilePath | None = None, transform: FilePath | None = None
    ) -> Self:
        """Open a binary or text ``<Plda>`` file, as a fitted scorer with nobody enrolled.

        It scores as ``ivector-plda-scoring --num-utts`` does. Cloning and fitting keep the model.
        Given a recipe's ``mean.vec`` and any ``transform.mat``, it takes raw vectors: as in the
        recipe, a speaker's are averaged, then centred, transformed and scaled to one length.
        """
        model: tuple[Array, ...] = read_plda(path)
        if mean is not None or transform is not None:
            model += (read_preparation(mean, transform, len(model[0])),)
        return cls(length_norm="kaldi", pretrained=model).fit([[0] * _n_inputs(model)], [-1])

    def fit(self, X: Any, y: ArrayLike, speakers: ArrayLike | None = None) -> Self:  # type: ignore[override]
        """Learn from the rows labelled -1, whose speakers ``speakers`` names; enrol the others.

        With no such rows it learns from the enrolled speakers. -1 is never a speaker.
        """
        return super().fit(X, y, speakers=speakers)

    def train(self, X: Any, y: NDArray, speakers: ArrayLike | None = None) -> Self:
        """Learn the covariances, unless they are ``pretrained``."""
        check_choice(self, "length_norm", [True, False, "kaldi"])
        X = self._check_vectors(X, reset=True)
        if self.pretrained is not None:
            self.mean_, self.components_, self.between_variances_ = _check_model(self.pretrained, X)
            self.shrinkage_ = 0.0
            return super().train(X, y)
        vectors, codes = named_vectors(self, X, y, speakers)
        self.mean_ = vectors.mean(axis=0)
        vectors = vectors - self.mean_
        vectors = plda.normalise_length(vectors) if self._scales_lengths() else vectors
        scatter, self.shrinkage_ = measure(self, vectors, codes)
        self.components_, self.between_variances_ = plda.estimate(scatter, self.shrinkage_)
        return super().train(X, y)

    def make_models(self, probes: Any, y: NDArray) -> Models:
        """Add up and count each speaker's projected vectors."""
        vectors = self._project(probes)
        names, codes = np.unique(check_labels(y, len(vectors)), return_inverse=True)
        totals, counts = plda.add_by_speaker(vectors, codes)
        return Models.from_arrays(names.tolist(), total=totals, count=counts)

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Add more vectors to the totals."""
        return add_totals(models, self.make_models(probes, y))

    def score_models(self, probes: Any, models: Models) -> Array:
        """The log-likelihood ratios, ``(n_utterances, n_models)``."""
        enrolled = self._enrolled_as(models)
        return self._expand(probes, enrolled) @ enrolled.weights.T

    def score_cells(self, probes: Any, models: Models, rows: Rows, columns: Rows) -> Array:
        """Score some cells, at a cost in proportion to their number."""
        enrolled = self._enrolled_as(models)
        return plda.dot_rows(self._expand(probes, enrolled), enrolled.weights, rows, columns)

    def score_probes(self, first: Any, second: Any, rows: Rows, columns: Rows) -> Array:
        """Score the pairs ``first[columns]`` and ``second[rows]``."""
        vectors = self._project(first)
        enrolled = self._predict(vectors, np.ones(len(vectors), np.intp))
        return plda.dot_rows(self._expand(second, enrolled), enrolled.weights, rows, columns)

    def _check_vectors(self, X: Any, reset: bool = False) -> Array:
        X = super()._check_vectors(X, reset)
        if max(X.max(), -X.min()) > _LARGEST_VALUE:
            row = np.abs(X).max(axis=1).argmax()
            raise ValueError(f"Utterance {row} has a value beyond {_LARGEST_VALUE:g}. Scale it.")
        return X

    def _scales_lengths(self) -> bool:
        # One feature would be left with nothing but its sign.
        return bool(self.length_norm) and self.n_features_in_ > 1

    def _project(self, probes: Any) -> Array:
        if self.pretrained and len(self.pretrained) > 3:  # The rest waits for a speaker's mean.
            affine = self.pretrained[3]
            return self._check_vectors(probes) @ affine[:, :-1].T + affine[:, -1]
        vectors: Array = self._check_vectors(probes) - self.mean_
        if self._scales_lengths() and self.length_norm != "kaldi":
            vectors = plda.normalise_length(vectors)
        return vectors @ self.components_.T

    def _as_kaldi_scales(self, means: Array, counts: Any) -> Array:
        if self.pretrained and len(self.pretrained) > 3:
            means = (plda.normalise_length(means) - self.mean_) @ self.components_.T
        if self._scales_lengths() and self.length_norm == "kaldi":
            return plda.normalise_length(means, self.between_variances_ + 1 / counts)
        return means

    def _predict(self, totals: Array, counts: NDArray[np.intp]) -> plda.Enrolled:
        means = self._as_kaldi_scales(totals / counts[:, None], counts[:, None])
        return plda.enrol(self.between_variances_, means, counts)

    def _enrolled_as(self, models: Models) -> plda.Enrolled:
        return models.derived(
            ("plda", self.length_norm),
            lambda: self._predict(models.stacked("total"), models.stacked("count")),
        )

    def _expand(self, probes: Any, enrolled: plda.Enrolled) -> Array:
        return enrolled.expand(self._as_kaldi_scales(self._project(probes), 1))


def _n_inputs(model: Any) -> int:
    return np.shape(model[3])[1] - 1 if len(model) > 3 else len(model[0])


def _check_model(model: Any, X: Array) -> tuple[Array, Array, Array]:
    mean, components, between = (np.asarray(part, np.float64) for part in model[:3])
    check_plda(mean, components, between)
    if X.shape[1] != (size := _n_inputs(model)):
        raise ValueError(
            f"X has {X.shape[1]} features, but the PLDA model was trained on {size}. For raw "
            "vectors, give from_kaldi the recipe's mean.vec and transform.mat."
        )
    return mean, components, between
