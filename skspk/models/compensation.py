"""Frames without the variation that all utterances have in common."""

import hashlib
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.batch import spread
from skspk._base.cluster import is_dask, map_partitions
from skspk._base.frames import describe_step
from skspk._base.validation import check_number
from skspk.features._base import UtteranceTransformer, map_frames
from skspk.gmm.map import mean_shifts
from skspk.gmm.subspace import Subspace, principal_axes
from skspk.models.ubm import UBMEstimator, background_of

_MOST_UTTERANCES = 2000
_RELEVANCE = 4
# MAP shrinks each shift, so the true spread along a direction is wider than the one seen.
_WIDENING = 2.0


class SubspaceCompensator(UtteranceTransformer, UBMEstimator):
    """Remove from each utterance the few directions in which utterances differ most.

    Noise, rooms and broad kinds of voice move all of a UBM's means together, and make different
    people sound alike. What remains is particular to the speaker. The directions are the principal
    components of the background's mean supervectors, so no speaker or session labels are needed.

    Maps utterances, each ``(n_frames, n_features)``, to utterances of the same shapes.

    Parameters
    ----------
    ubm : UBM, default=None
        As for :class:`MAPAdaptedGMM`.
    n_components : int, default=25
        The directions to remove; fewer, if the background shows fewer.

    Attributes
    ----------
    ubm_ : UBM
    loadings_ : ndarray of shape (n_removed, n_ubm_components, n_features)
        The shift of each mean along each direction, in its standard deviations.

    Examples
    --------
    >>> from skspk import UBM, CepstralFeatures, SubspaceCompensator
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> features = CepstralFeatures().fit_transform(voices.data)
    >>> compensator = SubspaceCompensator(UBM(16), n_components=3).fit(features, voices.target)
    >>> compensator.transform(features)[0].shape == features[0].shape
    True
    """

    gives_frames = True

    def __init__(self, ubm: Any = None, *, n_components: int = 25) -> None:
        self.ubm = ubm
        self.n_components = n_components

    def _check_parameters(self) -> None:
        check_number(self, "n_components", whole=True, at_least=1)

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn the UBM and the directions from the rows labelled -1, or from all if none is."""
        batch = background_of(*self._fit_ubm(X, y))
        batch = batch.select(spread(np.arange(len(batch)), _MOST_UTTERANCES))

        ubm = self.ubm_._mixture()
        shifts = np.concatenate(batch.map(partial(mean_shifts, ubm, _RELEVANCE)))
        shifts -= shifts.mean(axis=0)
        axes = principal_axes(shifts, self.n_components)
        axes *= _WIDENING * (shifts @ axes.T).std(axis=0)[:, None]
        roots = np.sqrt(ubm.weights, dtype=np.float32)[:, None]
        self.loadings_ = axes.reshape(-1, *ubm.means.shape) / roots
        return self

    def transform(self, X: Any) -> Any:
        """Compensate utterances, each ``(n_frames, n_features)``; a 2-D array is one utterance."""
        check_is_fitted(self)
        if is_dask(X):
            return map_partitions(self.transform, X)
        batch = self._check_input(X)
        digest = hashlib.sha256(self.loadings_[:, 0].tobytes()).hexdigest()[:8]
        subspace = Subspace(self.ubm_._mixture(), self.loadings_)
        return map_frames(subspace.compensate, X, batch, describe_step(self, loadings=digest))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
