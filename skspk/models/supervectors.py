"""From an utterance of any length to one vector: its adapted weights or means."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.batch import Batch
from skspk._base.validation import check_choice, check_frames, check_labels, check_number
from skspk.gmm.map import mean_shifts
from skspk.gmm.mixture import Array
from skspk.gmm.utterances import Utterances
from skspk.models.ubm import obtain_ubm
from skspk.models.weights import WeightCriterionMixin


class _Supervector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    ubm: Any

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Train the UBM, unless it is trained, on the rows labelled -1, or on all if none is."""
        self._fit(X, y)
        return self

    def transform(self, X: Any) -> Array:
        """Return a row for each utterance."""
        check_is_fitted(self)
        self._check_parameters()
        batch = check_frames(self, X, reset=False)
        self.ubm_._check_front_end(batch)
        return self._vectors(batch)

    def fit_transform(self, X: Any, y: ArrayLike | None = None) -> Array:
        """Fit and transform, checking the frames once."""
        return self._vectors(self._fit(X, y))

    def _fit(self, X: Any, y: ArrayLike | None) -> Batch:
        self._check_parameters()
        batch = check_frames(self, X, reset=True)
        labels = None if y is None else check_labels(y, len(batch))
        self.ubm_ = obtain_ubm(self.ubm, batch, labels)
        self._learn_from_background(batch, labels)
        return batch

    def _vectors(self, batch: Batch) -> Array:
        parts = batch.map(partial(_of_each_utterance, self._vectorizer()))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _learn_from_background(self, batch: Batch, labels: NDArray | None) -> None:
        """Keep whatever adaptation needs beyond the UBM."""

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _vectorizer(self) -> Callable[[list[Utterances]], Array]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _of_each_utterance(vectorize: Callable[[list[Utterances]], Array], part: Utterances) -> Array:
    return vectorize(part.singles())


class GMMWeightSupervector(WeightCriterionMixin, _Supervector):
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
        self._check_criterion()
        check_choice(self, "scaling", ["sqrt", None])

    def _vectorizer(self) -> Callable[[list[Utterances]], Array]:
        return self._rule().adapt

    def _vectors(self, batch: Batch) -> Array:
        weights = super()._vectors(batch)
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

    def _vectorizer(self) -> Callable[[list[Utterances]], Array]:
        return partial(mean_shifts, self.ubm_._mixture(), self.relevance_factor)

    @property
    def _n_features_out(self) -> int:
        return self.ubm_.means_.size

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
