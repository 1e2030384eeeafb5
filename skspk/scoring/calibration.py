"""From scores to log-likelihood ratios."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skspk._base.validation import check_labels, check_number
from skspk.gmm.mixture import Array

# Just enough of a penalty to keep the weights finite when the trials are separable.
_INVERSE_PENALTY = 300.0


class ScoreCalibrator(ClassifierMixin, BaseEstimator):
    """Turn scores into log-likelihood ratios, by prior-weighted logistic regression.

    ``X`` is ``(n_trials,)``, or ``(n_trials, n_systems)`` to fuse several systems' scores. ``y``
    says which trials are targets. They must come from other sessions than the enrolment's.

    Parameters
    ----------
    p_target : float, default=0.5
        Targets get this share of the weight, however many there are. The ratios are most accurate
        near the threshold of that prior, but do not include it.

    Attributes
    ----------
    coef_ : ndarray of shape (n_systems,)
    intercept_ : float

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import ScoreCalibrator
    >>> is_target = np.arange(20000) < 5000
    >>> scores = np.random.default_rng(0).normal(2.0 * is_target)
    >>> llrs = ScoreCalibrator().fit(scores, is_target).decision_function([0.0, 2.0])
    >>> llrs.round().tolist()
    [-2.0, 2.0]
    """

    def __init__(self, p_target: float = 0.5) -> None:
        self.p_target = p_target

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit a weight for each system and an offset."""
        check_number(self, "p_target", above=0, below=1)
        scores = self._check_scores(X, reset=True)
        labels = check_labels(y, len(scores))
        classes, is_target, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported. Calibration needs target and impostor "
                f"trials, but y has {len(classes)} class(es)."
            )
        shares = np.array([1 - self.p_target, self.p_target])
        weights = _INVERSE_PENALTY * shares / counts * np.min(counts / shares)
        centre = scores.mean(axis=0)
        spread = np.where(np.ptp(scores, axis=0), scores.std(axis=0), 1)
        from sklearn.linear_model import LogisticRegression  # Slow to import.

        regression = LogisticRegression(tol=1e-8, max_iter=1000)
        regression.fit((scores - centre) / spread, is_target, sample_weight=weights[is_target])
        self.classes_, self.coef_ = classes, regression.coef_[0] / spread
        self.intercept_ = float(
            regression.intercept_[0] - self.coef_ @ centre - logit(self.p_target)
        )
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """The natural log-likelihood ratios, ``(n_trials,)``."""
        check_is_fitted(self)
        return self._check_scores(X, reset=False) @ self.coef_ + self.intercept_

    def predict_proba(self, X: ArrayLike) -> Array:
        """The posteriors of impostor and target under ``p_target``, ``(n_trials, 2)``."""
        log_odds = self.decision_function(X) + logit(self.p_target)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: ArrayLike) -> NDArray:
        """The likelier of impostor and target under ``p_target``."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _check_scores(self, X: ArrayLike, reset: bool) -> Array:
        is_flat = np.ndim(X) == 1 if isinstance(X, list) else getattr(X, "ndim", 2) == 1
        X = np.asarray(X)[:, None] if is_flat else X
        return validate_data(self, X, reset=reset, dtype=np.float64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
