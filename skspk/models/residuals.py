"""A classifier that compares statistics, once the channel's share of them is removed."""

from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from skspk._base.batch import Batch, spread
from skspk._base.labels import group_speakers, is_background
from skspk._base.models import Models
from skspk._base.protocol import SpeakerClassifier
from skspk._base.rows import join_rows
from skspk._base.validation import check_frames, check_labels, check_number
from skspk._runtime.heap import release_free_memory
from skspk.gmm.mixture import Array
from skspk.gmm.residuals import (
    find_gains,
    find_loadings,
    gather,
    products,
    residuals,
    scoring_vectors,
)
from skspk.gmm.subspace import Subspace
from skspk.models.ubm import background_of, obtain_ubm

_MOST_UTTERANCES, _MOST_FOR_GAINS = 3000, 500
# With fewer, the directions would be those of the background's own few voices.
_UTTERANCES_A_DIRECTION = 8


class ResidualGMM(SpeakerClassifier):
    """Compare how utterances deviate from a UBM, in all but the directions that channels take.

    Each utterance is aligned once, and reduced to its deviations from the UBM's means and
    variances. A few directions, learnt from the background, are removed from those. A score is
    one dot product, is the same either way round, and needs no cohort. A speaker's model is the sum
    of their utterances' statistics, so speech can be appended exactly.

    ``X`` is as for :class:`MAPAdaptedGMM`.

    Parameters
    ----------
    ubm : UBM, default=None
        As for :class:`MAPAdaptedGMM`.
    n_directions : int, default=50
        The directions to remove; at most one for every eight utterances of the background.
    relevance_factor : float, default=1
        The number of frames at which a component gets half of its say in a score.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    ubm_ : UBM
    loadings_ : float16 ndarray of shape (n_removed, n_components, 2 * n_features)
        The shift of each mean, then of each variance, along each direction.
    gains_ : ndarray of shape (n_components,)
        The factors that give the components an equal say.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, ResidualGMM, score_matrix
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> test = voices.role == "test"
    >>> gmm = make_pipeline(CepstralFeatures(), ResidualGMM(UBM(32), n_directions=3))
    >>> gmm = gmm.fit(voices.data[~test], voices.target[~test])
    >>> gmm[-1].loadings_.shape, score_matrix(gmm, voices.data[test]).shape
    ((3, 32, 76), (32, 8))
    """

    def __init__(
        self, ubm: Any = None, *, n_directions: int = 50, relevance_factor: float = 1
    ) -> None:
        self.ubm = ubm
        self.n_directions = n_directions
        self.relevance_factor = relevance_factor

    def fit(self, X: Any, y: ArrayLike) -> Self:  # type: ignore[override]
        """Train on the rows labelled -1, or on all if none is; enrol the others."""
        # Checked once for both stages, which on a cluster also computes the frames once.
        return super().fit(check_frames(self, X, reset=True), y)

    def train(self, X: Any, y: NDArray) -> Self:
        """Learn the UBM, unless it is trained, and the directions. Enrol no one."""
        check_number(self, "n_directions", whole=True, at_least=0, at_most=1000)
        check_number(self, "relevance_factor", above=0)
        batch = X if isinstance(X, Batch) else check_frames(self, X, reset=True)
        labels = check_labels(y, len(batch))
        release_free_memory()
        self.ubm_ = obtain_ubm(self.ubm, batch, labels)
        batch = background_of(batch, labels)
        self.loadings_ = self._find_loadings(batch)
        self.__dict__.pop("_subspace", None)
        sample = batch.select(spread(np.arange(len(batch)), _MOST_FOR_GAINS))
        unweighted = partial(residuals, self._subspace, np.ones(len(self.ubm_.means_), np.float32))
        self.gains_ = find_gains(join_rows(sample.map(unweighted)))
        return super().train(X, y)

    def _find_loadings(self, batch: Batch) -> Array:
        ubm, rows = self.ubm_._mixture(), spread(np.arange(len(batch)), _MOST_UTTERANCES)
        most = min(len(rows) // _UTTERANCES_A_DIRECTION, ubm.means.size)
        if (n_removed := min(self.n_directions, most)) == 0:
            return np.zeros((0, len(ubm), 2 * batch.n_features), np.float16)
        blocks = list(chain(*batch.select(rows).map(partial(gather, ubm))))
        return find_loadings(ubm, blocks, n_removed).astype(np.float16)

    @cached_property
    def _subspace(self) -> Subspace:
        return Subspace(self.ubm_._mixture(), self.loadings_.astype(np.float32))

    def _enrol(self, X: Batch, labels: NDArray) -> Models:
        rows = np.flatnonzero(~is_background(labels))
        if len(rows) == 0:
            return Models()
        return self.make_models(self.make_probes(X.select(rows)), labels[rows])

    def make_probes(self, X: Any) -> Array:
        """Each utterance's counts and residual sums, ``(n, n_components, 1 + 2 * n_features)``."""
        batch = X if isinstance(X, Batch) else check_frames(self, X, reset=False)
        self.ubm_._check_front_end(batch)
        return join_rows(batch.map(partial(residuals, self._subspace, self.gains_)))

    def make_models(self, probes: Array, y: NDArray) -> Models:
        """Sum each speaker's probes."""
        names, groups = group_speakers(check_labels(y, len(probes)))
        return Models.from_arrays(names, residual=[probes[rows].sum(axis=0) for rows in groups])

    def extend_models(self, models: Models, probes: Array, y: NDArray) -> Models:
        """Add the probes of more speech to the sums."""
        new = self.make_models(probes, y)
        sums = [models[label]["residual"] + new[label]["residual"] for label in new]
        return Models.from_arrays(new, residual=sums)

    def score_models(self, probes: Array, models: Models) -> Array:
        """The scores, ``(n_utterances, n_models)``."""
        check_number(self, "relevance_factor", above=0)
        relevance = self.relevance_factor

        def of_models() -> Array:
            return scoring_vectors(np.array([m["residual"] for m in models.values()]), relevance)

        enrolled = models.derived(("vectors", relevance), of_models)
        return products(scoring_vectors(probes, relevance), enrolled)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True  # On tables, where an utterance is one frame.
        return tags
