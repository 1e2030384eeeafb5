"""Turning down the directions of embeddings that tell little about the voice."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skspk._base.labels import is_background, rows_by_label
from skspk._base.validation import check_labels
from skspk.gmm.mixture import Array

# Against 1 for what differs between a recording's copies, which is surely not the voice.
_WEIGHT_OF_RECORDINGS = 0.4
# With this many recordings for each feature, the data count for as much as the identity.
_RECORDINGS_A_FEATURE = 0.5


class ChannelWhitener(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Turn down what the background's vectors have in common, and what channels change in them.

    Maps ``(n_utterances, n_features)`` to the same shape, for ``CosineScorer(with_mean=False)``.
    It needs no speakers' names. It whitens by the second moment about the origin, shrunk towards
    the identity the more, the fewer the recordings are. The mean's direction is turned down with
    the others, but the mean is not subtracted: that would give all speech from elsewhere a
    direction in common.

    Attributes
    ----------
    components_ : ndarray of shape (n_directions, n_features)
        Orthonormal rows, the strongest first.
    gains_ : ndarray of shape (n_directions,)
        What each is multiplied by, between 0 and 1. Any other direction is left as it is.

    Examples
    --------
    >>> from skspk import ChannelWhitener
    >>> background = [[0.0, 9.0], [0.0, 11.0], [0.0, 10.0], [0.0, 12.0]]
    >>> ChannelWhitener().fit(background).transform([[1.0, 1.0]]).round(2).tolist()
    [[1.0, 0.33]]
    """

    __metadata_request__fit: ClassVar = {"origins": True}

    def fit(self, X: Any, y: ArrayLike | None = None, origins: ArrayLike | None = None) -> Self:
        """Learn from the rows labelled -1, or from all without ``y``.

        It never learns from enrolled speakers, whose own directions it would turn down. With no
        background, it therefore changes nothing. Rows with equal ``origins`` are copies of one
        recording in different channels, such as :class:`Augmenter` makes.
        """
        X = validate_data(self, X, dtype=(np.float64, np.float32))
        origins = np.arange(len(X)) if origins is None else check_labels(origins, len(X), "origins")
        background = slice(None) if y is None else is_background(check_labels(y, len(X)))
        vectors = X[background].astype(np.float64)
        if not vectors.any():
            self.components_, self.gains_ = vectors[:0], np.empty(0)
            return self
        recordings = rows_by_label(origins[background])[1]
        for rows in recordings:
            vectors[rows] -= (1 - _WEIGHT_OF_RECORDINGS) * vectors[rows].mean(axis=0)
        _, lengths, self.components_ = np.linalg.svd(vectors, full_matrices=False)
        shares = (lengths / np.linalg.norm(lengths)) ** 2
        self.gains_ = (1 + shares * len(recordings) / _RECORDINGS_A_FEATURE) ** -0.5
        return self

    def transform(self, X: Any) -> Array:
        """Scale the vectors along each direction."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=(np.float64, np.float32))
        removed = (X @ self.components_.T * (1 - self.gains_)) @ self.components_
        return (X - removed).astype(X.dtype, copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
