"""Nuisance attribute projection."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skspk._base.labels import is_background, rows_by_label
from skspk._base.validation import check_labels, check_number
from skspk.gmm.mixture import Array
from skspk.gmm.subspace import principal_axes


class NAP(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Remove the directions in which a speaker's vectors vary most from session to session.

    Maps ``(n_utterances, n_features)`` to the same shape.

    Parameters
    ----------
    n_components : int, default=40
        The directions to remove: fewer if the data show fewer, and never all of the features.

    Attributes
    ----------
    components_ : ndarray of shape (n_removed, n_features)
        Orthonormal rows, the strongest first.

    Examples
    --------
    >>> from skspk import NAP
    >>> X = [[1.0, -3.0], [1.0, 3.0], [2.0, -5.0], [2.0, 5.0]]
    >>> NAP(1).fit_transform(X, ["ann", "ann", "bob", "bob"]).round(6).tolist()
    [[1.0, 0.0], [1.0, 0.0], [2.0, 0.0], [2.0, 0.0]]
    """

    __metadata_request__fit: ClassVar = {"speakers": True, "sessions": True}

    def __init__(self, n_components: int = 40) -> None:
        self.n_components = n_components

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        speakers: ArrayLike | None = None,
        sessions: ArrayLike | None = None,
    ) -> Self:
        """Learn the directions from everyone who has two or more sessions.

        ``speakers`` names the speakers of the background too; by default ``y`` names them, and the
        background takes no part. Without ``sessions``, each utterance is a session.
        """
        check_number(self, "n_components", whole=True, at_least=1)
        X = validate_data(self, X, dtype=(np.float64, np.float32))
        who = check_labels(y if speakers is None else speakers, len(X))
        when = np.arange(len(X)) if sessions is None else check_labels(sessions, len(X), "sessions")
        known = np.flatnonzero(~is_background(who))
        deviations = []
        for own in (known[rows] for rows in rows_by_label(who[known])[1]):
            means = np.array([X[own[rows]].mean(axis=0) for rows in rows_by_label(when[own])[1]])
            if len(means) > 1:
                deviations.append(means - means.mean(axis=0))
        if not deviations:
            raise ValueError(
                f"NAP needs a speaker with two sessions, and there is none (n_samples={len(X)}). "
                "Name the background's speakers with speakers=, or add RoomChannel copies of them."
            )
        n_removed = min(self.n_components, X.shape[1] - 1)
        self.components_ = principal_axes(np.concatenate(deviations), n_removed)
        return self

    def transform(self, X: Any) -> Array:
        """Project the vectors away from the session directions."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=(np.float64, np.float32))
        components = self.components_.astype(X.dtype, copy=False)
        nuisance = (X @ components.T) @ components
        return np.subtract(X, nuisance, out=nuisance)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
