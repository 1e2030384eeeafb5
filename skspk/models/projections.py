"""Projections of vectors that are learnt from named speakers: LDA and WCCN."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skspk._base.validation import check_number
from skspk.gmm import plda
from skspk.gmm.mixture import Array
from skspk.models._scatter import measure, named_vectors


class _SpeakerProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    __metadata_request__fit: ClassVar = {"speakers": True}

    def fit(self, X: Any, y: ArrayLike | None = None, speakers: ArrayLike | None = None) -> Self:
        """Learn from the rows labelled -1 that ``speakers`` names, or else from all named rows.

        By default ``y`` names the speakers. -1 is never one.
        """
        X = validate_data(self, X, dtype=(np.float64, np.float32))
        vectors, codes = named_vectors(self, X, y, speakers)
        self.mean_ = vectors.mean(axis=0)
        scatter, self.shrinkage_ = measure(self, vectors - self.mean_, codes)
        within = plda.shrink(scatter.within, self.shrinkage_)
        self.components_ = self._components(scatter.of_means, within, codes.max() + 1)
        return self

    def _components(self, between: Array, within: Array, n_speakers: int) -> Array:
        raise NotImplementedError

    def transform(self, X: Any) -> Array:
        """Centre and project the vectors."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=(np.float64, np.float32))
        return ((X - self.mean_) @ self.components_.T).astype(X.dtype, copy=False)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SpeakerLDA(_SpeakerProjection):
    """Keep the directions in which speakers differ most, for how much each of them varies.

    Maps ``(n_utterances, n_features)`` to ``(n_utterances, n_components)``. scikit-learn's
    ``LinearDiscriminantAnalysis`` would take the whole background for one speaker.

    Parameters
    ----------
    n_components : int, default=None
        The directions to keep. At most, and by default, one fewer than the speakers, or the
        number of features.
    shrinkage : "auto" or float, default="auto"
        Of the within-speaker covariance, as for :class:`PLDAScorer`.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    components_ : ndarray of shape (n_kept, n_features)
        The best first. Along them, the within-speaker covariance is the identity.
    shrinkage_ : float

    Examples
    --------
    >>> from skspk import SpeakerLDA
    >>> X = [[1.0, -3.0], [1.0, 3.0], [3.0, -3.0], [3.0, 3.0]]
    >>> lda = SpeakerLDA().fit(X, [-1] * 4, speakers=["ann", "ann", "bob", "bob"])
    >>> abs(lda.components_).round(2).tolist()
    [[0.35, 0.0]]
    """

    def __init__(self, n_components: int | None = None, *, shrinkage: str | float = "auto") -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def _components(self, between: Array, within: Array, n_speakers: int) -> Array:
        check_number(self, "n_components", whole=True, at_least=1, optional=True)
        return plda.diagonalise(between, within)[0][: n_speakers - 1][: self.n_components].copy()


class WCCN(_SpeakerProjection):
    """Within-class covariance normalisation: make a speaker vary equally in every direction.

    Maps ``(n_utterances, n_features)`` to the same shape, usually for :class:`CosineScorer`.

    Parameters
    ----------
    shrinkage : "auto" or float, default="auto"
        Of the within-speaker covariance, as for :class:`PLDAScorer`.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    components_ : ndarray of shape (n_features, n_features)
        The symmetric inverse square root of the within-speaker covariance.
    shrinkage_ : float

    Examples
    --------
    >>> from skspk import WCCN
    >>> X = [[-1.0, 0.0], [1.0, 0.0], [0.0, -5.0], [0.0, 5.0]]
    >>> WCCN(shrinkage=0).fit_transform(X, ["ann", "ann", "bob", "bob"]).round(2).tolist()
    [[-1.0, 0.0], [1.0, 0.0], [0.0, -1.0], [0.0, 1.0]]
    """

    def __init__(self, *, shrinkage: str | float = "auto") -> None:
        self.shrinkage = shrinkage

    def _components(self, between: Array, within: Array, n_speakers: int) -> Array:
        variances, axes = np.linalg.eigh(within)
        return axes / np.sqrt(variances) @ axes.T
