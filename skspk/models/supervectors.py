"""From an utterance of any length to one vector: its adapted weights or means."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from skspk._base.batch import Batch
from skspk._base.rows import join_rows
from skspk._base.validation import check_choice, check_number
from skspk.gmm.map import mean_shifts
from skspk.gmm.mixture import Array
from skspk.models.ubm import UBMEstimator
from skspk.models.weights import WeightCriterionMixin


class _Supervector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, UBMEstimator):
    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Train the UBM, unless it is trained, on the rows labelled -1, or on all if none is."""
        self._fit_ubm(X, y)
        return self

    def transform(self, X: Any) -> Array:
        """Return a row for each utterance."""
        return self._vectors(self._check_input(X))

    def fit_transform(self, X: Any, y: ArrayLike | None = None) -> Array:
        """Fit and transform, checking the frames once."""
        return self._vectors(self._fit_ubm(X, y)[0])

    def _vectors(self, batch: Batch) -> Array:
        raise NotImplementedError


class GMMWeightSupervector(_Supervector, WeightCriterionMixin):
    """Describe each utterance by the weights that it gives a UBM's components.

    Maps a list of ``(n_frames, n_features)`` utterances to ``(n_utterances, n_components)``.

    Parameters
    ----------
    ubm : UBM, default=None
        As for :class:`MAPAdaptedGMM`.
    criterion : {"mle", "map", "mmie", "mmie_approx"}, default="mle"
    n_iter, relevance_factor, world_fraction, random_state
        As for :class:`MMIEWeightGMM`.
    scaling : {"sqrt", None}, default="sqrt"
        Square roots have unit length, and their dot product is the Bhattacharyya coefficient,
        which suits a linear SVM. ``None`` gives the paper's raw weights.

    Attributes
    ----------
    ubm_ : UBM

    Examples
    --------
    >>> from skspk import UBM, CepstralFeatures, GMMWeightSupervector
    >>> from skspk.datasets import make_voices
    >>> features = CepstralFeatures().fit_transform(make_voices().data[:10])
    >>> GMMWeightSupervector(UBM(16)).fit_transform(features).shape
    (10, 16)
    """

    def __init__(
        self,
        ubm: Any = None,
        *,
        criterion: str = "mle",
        n_iter: int | None = None,
        scaling: str | None = "sqrt",
        relevance_factor: float = 14,
        world_fraction: float = 0.05,
        random_state: Any = 0,
    ) -> None:
        self.ubm = ubm
        self.criterion = criterion
        self.n_iter = n_iter
        self.scaling = scaling
        self.relevance_factor = relevance_factor
        self.world_fraction = world_fraction
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self, "scaling", ["sqrt", None])

    def _vectors(self, batch: Batch) -> Array:
        rule = self._rule()
        weights = join_rows(batch.map(lambda part: rule.adapt(part.singles())))
        return np.sqrt(weights, out=weights) if self.scaling else weights

    @property
    def _n_features_out(self) -> int:
        return len(self.ubm_.weights_)


class GMMMeanSupervector(_Supervector):
    """Describe each utterance by how far MAP adaptation moves a UBM's means.

    Maps a list of ``(n_frames, n_features)`` utterances to a float32 array of shape
    ``(n_utterances, n_components * n_features)``. Each shift is scaled by √weight / σ, so that half
    the squared distance between two vectors bounds the Kullback-Leibler divergence between their
    mixtures.

    Parameters
    ----------
    ubm : UBM, default=None
        As for :class:`MAPAdaptedGMM`.
    relevance_factor : float, default=4
        Lower than for enrolment, because a single utterance has few frames.

    Attributes
    ----------
    ubm_ : UBM

    Examples
    --------
    >>> from skspk import UBM, CepstralFeatures, GMMMeanSupervector
    >>> from skspk.datasets import make_voices
    >>> features = CepstralFeatures().fit_transform(make_voices().data[:10])
    >>> GMMMeanSupervector(UBM(16)).fit_transform(features).shape
    (10, 608)
    """

    def __init__(self, ubm: Any = None, *, relevance_factor: float = 4) -> None:
        self.ubm = ubm
        self.relevance_factor = relevance_factor

    def _check_parameters(self) -> None:
        check_number(self, "relevance_factor", above=0)

    def _vectors(self, batch: Batch) -> Array:
        shifts = partial(mean_shifts, self.ubm_._mixture(), self.relevance_factor)
        return join_rows(batch.map(shifts))

    @property
    def _n_features_out(self) -> int:
        return self.ubm_.means_.size

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
