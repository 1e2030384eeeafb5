"""A classifier that compares statistics, once the channel's share of them is removed."""

from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.extmath import randomized_svd

from skspk._base.batch import Batch, spread
from skspk._base.labels import Rows, group_speakers, is_background, rows_by_label
from skspk._base.models import Models
from skspk._base.protocol import SpeakerClassifier
from skspk._base.rows import join_rows
from skspk._base.validation import check_frames, check_labels, check_number
from skspk.gmm.mixture import Array
from skspk.gmm.residuals import products, residuals, scoring_vectors, supervectors
from skspk.gmm.subspace import Subspace
from skspk.models.ubm import obtain_ubm

_MOST_UTTERANCES = 3000
_RELEVANCE = 4
# Against 1 for what differs between a recording's copies, which is surely not the voice.
_WEIGHT_OF_RECORDINGS = 0.5
# With fewer, the directions would be those of the background's own few voices.
_RECORDINGS_A_DIRECTION = 4
_WIDENING = 1.2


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
        The directions to remove; at most one for every four recordings of the background.
    relevance_factor : float, default=1
        The number of frames at which a component gets half of its say in a score.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    ubm_ : UBM
    loadings_ : float16 ndarray of shape (n_removed, n_components, 2 * n_features)
        The shift of each mean, then of each variance, along each direction.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, ResidualGMM, score_matrix
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> test = voices.role == "test"
    >>> gmm = make_pipeline(CepstralFeatures(), ResidualGMM(UBM(32), n_directions=5))
    >>> gmm = gmm.fit(voices.data[~test], voices.target[~test])
    >>> gmm[-1].loadings_.shape, score_matrix(gmm, voices.data[test]).shape
    ((5, 32, 76), (32, 8))
    """

    __metadata_request__fit: ClassVar = {"origins": True}

    def __init__(
        self, ubm: Any = None, *, n_directions: int = 50, relevance_factor: float = 1
    ) -> None:
        self.ubm = ubm
        self.n_directions = n_directions
        self.relevance_factor = relevance_factor

    def fit(self, X: Any, y: ArrayLike, origins: ArrayLike | None = None) -> Self:  # type: ignore[override]
        """Train on the rows labelled -1, or on all if none is; enrol the others.

        Rows with equal ``origins`` are copies of one recording through different channels, such as
        :class:`Augmenter` makes. What differs between them is removed first.
        """
        # Checked once for both stages, which on a cluster also computes the frames once.
        return super().fit(check_frames(self, X, reset=True), y, origins=origins)

    def train(self, X: Any, y: NDArray, origins: ArrayLike | None = None) -> Self:
        """Learn the UBM, unless it is trained, and the directions. Enrol no one."""
        check_number(self, "n_directions", whole=True, at_least=0)
        check_number(self, "relevance_factor", above=0)
        batch = X if isinstance(X, Batch) else check_frames(self, X, reset=True)
        labels = check_labels(y, len(batch))
        origins = np.arange(len(batch)) if origins is None else origins
        origins = check_labels(origins, len(batch), "origins")
        self.ubm_ = obtain_ubm(self.ubm, batch, labels)
        rows = _training_rows(labels, origins)
        self.loadings_ = self._find_loadings(batch.select(rows), origins[rows])
        vars(self).pop("_subspace", None)
        return self

    def _find_loadings(self, batch: Batch, origins: NDArray) -> Array:
        ubm, recordings = self.ubm_._mixture(), rows_by_label(origins)[1]
        shape = len(ubm), 2 * batch.n_features
        most = min(len(recordings) // _RECORDINGS_A_DIRECTION, len(ubm) * batch.n_features)
        if (n_removed := min(self.n_directions, most)) == 0:
            return np.zeros((0, *shape), np.float16)
        vectors = join_rows(batch.map(partial(supervectors, ubm, _RELEVANCE)))
        for rows in recordings:
            vectors[rows] -= (1 - _WEIGHT_OF_RECORDINGS) * vectors[rows].mean(axis=0)
        _, lengths, axes = randomized_svd(
            vectors, n_removed, n_oversamples=20, n_iter=1, flip_sign=False, random_state=0
        )
        axes *= (_WIDENING / np.sqrt(len(vectors)) * lengths)[:, None]
        loadings = axes.reshape(-1, *shape) / np.sqrt(ubm.weights)[:, None]
        largest = np.finfo(np.float16).max
        return loadings.clip(-largest, largest).astype(np.float16)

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
        return join_rows(batch.map(partial(residuals, self._subspace)))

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


def _training_rows(labels: NDArray, origins: NDArray) -> Rows:
    """The background, or everything if there is none, thinned a whole recording at a time."""
    background = is_background(labels)
    rows = np.flatnonzero(background) if background.any() else np.arange(len(labels))
    names, recordings = np.unique(origins[rows], return_inverse=True)
    kept = spread(np.arange(len(names)), -(-len(names) * _MOST_UTTERANCES // len(rows)))
    return rows[np.isin(recordings, kept)]
