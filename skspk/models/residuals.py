"""A classifier that compares statistics, once the channel's share of them is removed."""

from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from skspk._base.batch import Batch, spread
from skspk._base.labels import BACKGROUND, Rows, group_speakers, is_background, rows_by_label
from skspk._base.models import Models
from skspk._base.protocol import SpeakerClassifier
from skspk._base.rows import join_rows
from skspk._base.validation import check_frames, check_labels, check_number
from skspk._runtime.heap import release_free_memory
from skspk._runtime.threads import thread_map
from skspk.gmm.ivectors import Block
from skspk.gmm.mixture import Array
from skspk.gmm.residuals import (
    ResidualConstants,
    add_up,
    compensated,
    deviations,
    find_gains,
    find_loadings,
    gather,
    products,
    remove,
    repetition,
    scoring_vectors,
)
from skspk.gmm.subspace import Subspace
from skspk.gmm.utterances import Utterances
from skspk.models.ubm import UBMEstimator, background_of

_MOST_UTTERANCES, _MOST_FOR_GAINS = 4000, 500
# With fewer, the directions would be those of the background's own few voices.
_UTTERANCES_A_DIRECTION, _CHANNELS_A_DIRECTION = 8, 4
# The other directions are partly the voice. Removing more of them helps on clean speech, but lets
# what a shared channel adds weigh more.
_OTHERS_SHARE = 0.7


class ResidualGMM(UBMEstimator, SpeakerClassifier):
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
    n_directions : int, default=60
        The directions to remove; at most one for every eight utterances of the background.
    relevance_factor : float, default=1
        The number of frames at which a component gets half of its weight in a score.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    ubm_ : UBM
    loadings_ : float16 ndarray of shape (n_removed, n_components, 2 * n_features)
        The shift of each mean, then of each variance, along each direction.
    shares_ : ndarray of shape (n_removed,)
        How much of each direction is removed.
    gains_ : ndarray of shape (n_components,)
        The factors that give the components an equal weight.
    constants_ : object
        The constants of the score, which a saved model keeps.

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
        self, ubm: Any = None, *, n_directions: int = 60, relevance_factor: float = 1
    ) -> None:
        self.ubm = ubm
        self.n_directions = n_directions
        self.relevance_factor = relevance_factor

    def fit(self, X: Any, y: ArrayLike, channels: Any = None) -> Self:  # type: ignore[override]
        """Train on the rows labelled -1, or on all if none is; enrol the others.

        Rows with equal ``channels``, other than -1, are different voices through one channel, as
        :class:`Augmenter` makes them. A third of the directions are then learnt from those.
        """
        # Checked once for both stages, which on a cluster also computes the frames once.
        return super().fit(check_frames(self, X, reset=True), y, channels=channels)

    def train(self, X: Any, y: NDArray, channels: Any = None) -> Self:
        """Learn the UBM, unless it is trained, and the directions. Enrol no one."""
        release_free_memory()
        (batch, labels), self.constants_ = self._fit_ubm(X, y), ResidualConstants()
        channels = np.full(len(batch), BACKGROUND) if channels is None else channels
        channels = check_labels(channels, len(batch), "channels")
        batch = background_of(batch, labels)
        channels = channels[is_background(y)] if len(batch) < len(channels) else channels
        self.loadings_, self.shares_ = self._find_directions(batch, channels)
        self.__dict__.pop("_subspace", None)
        sample = batch.select(spread(np.arange(len(batch)), _MOST_FOR_GAINS))
        even = np.ones(len(self.ubm_.means_), np.float32)
        unweighted = sample.map(partial(_residuals, self._subspace, self.constants_, even))
        self.gains_ = find_gains(join_rows(unweighted), self.constants_)
        return super().train(X, y)

    def _check_parameters(self) -> None:
        check_number(self, "n_directions", whole=True, at_least=0, at_most=1000)
        check_number(self, "relevance_factor", above=0)

    def _find_directions(self, batch: Batch, channels: NDArray) -> tuple[Array, Array]:
        """The channels' own directions, then the strongest others; and the share of each."""
        ubm = self.ubm_._mixture()
        most = min(self.n_directions, ubm.means.size)
        loadings = [np.zeros((0, len(ubm), 2 * batch.n_features), np.float32)]

        def blocks_of(rows: Rows) -> list[Block]:
            return list(chain(*batch.select(rows).map(partial(gather, ubm, self.constants_))))

        rows = np.flatnonzero(is_labelled := ~is_background(channels))
        rows = rows[np.argsort(channels[rows], kind="stable")[:_MOST_UTTERANCES]]
        groups = rows_by_label(channels[rows := np.sort(rows)])[1]
        if n_channel := min(most // 3, len(groups) // _CHANNELS_A_DIRECTION):
            # In a sum over several voices, what is left is mostly their channel.
            loadings.append(find_loadings(ubm, add_up(blocks_of(rows), groups), n_channel))
        # Labelled rows are as a rule copies, which add no voice to the rest.
        rows = np.flatnonzero(~is_labelled)
        is_enough = n_channel and len(rows) >= _UTTERANCES_A_DIRECTION * (most - n_channel)
        rows = spread(rows if is_enough else np.arange(len(batch)), _MOST_UTTERANCES)
        if n_other := min(most - n_channel, len(rows) // _UTTERANCES_A_DIRECTION):
            blocks = blocks_of(rows)
            if n_channel:
                thread_map(partial(remove, Subspace(ubm, loadings[-1])), blocks)
            loadings.append(find_loadings(ubm, blocks, n_other))
        shares = np.repeat([1, _OTHERS_SHARE if n_channel else 1.0], [n_channel, n_other])
        return np.concatenate(loadings).astype(np.float16), shares

    @cached_property
    def _subspace(self) -> Subspace:
        return Subspace(self.ubm_._mixture(), self.loadings_, self.shares_)

    def make_probes(self, X: Any) -> Array:
        """Each utterance's counts and residual sums, ``(n, n_components, 1 + 2 * n_features)``."""
        work = partial(_residuals, self._subspace, self.constants_, self.gains_)
        return join_rows(self._check_input(X).map(work))

    def accumulate(self, X: Any) -> Array:
        """The same before the channel is removed. An utterance without frames gets zeros."""
        ubm, rows = self._subspace.ubm, np.flatnonzero([len(frames) for frames in X])
        statistics = np.zeros((len(X), len(ubm), 1 + 2 * self.n_features_in_), np.float32)
        if len(rows):
            (utterances,) = self._check_input([X[row] for row in rows]).parts

            def fill(item: tuple[int, Utterances]) -> None:
                statistics[item[0]] = deviations(ubm, self.constants_, item[1])

            thread_map(fill, list(zip(rows.tolist(), utterances.singles(), strict=True)))
        return statistics

    def compensate(self, statistics: Array) -> Array:
        """Remove the channel from each sum of statistics, which makes it a probe."""
        return compensated(self._subspace, self.gains_, statistics)

    def make_models(self, probes: Array, y: NDArray) -> Models:
        """Sum each speaker's probes."""
        names, groups = group_speakers(check_labels(y, len(probes)))
        return Models.from_arrays(names, residual=[probes[rows].sum(axis=0) for rows in groups])

    def extend_models(self, models: Models, probes: Array, y: NDArray) -> Models:
        """Add the probes of more speech to the sums."""
        new = self.make_models(probes, y)
        sums = [models[label]["residual"] + new[label]["residual"] for label in new]
        return Models.from_arrays(new, residual=sums)

    def repetition(self, models: Models) -> Array:
        """How much each speaker's speech repeats itself, which a :class:`Verifier` allows for."""
        return np.array([repetition(m["residual"], self.constants_) for m in models.values()])

    def embed(self, probes: Array) -> Array:
        """A vector for each probe, such that the dot product of two is their score."""
        self._check_parameters()
        return scoring_vectors(probes, self.relevance_factor, self.constants_)

    def score_models(self, probes: Array, models: Models) -> Array:
        """The scores, ``(n_utterances, n_models)``."""

        def of_models() -> Array:
            return self.embed(np.array([model["residual"] for model in models.values()]))

        vectors = self.embed(probes)
        return products(vectors, models.derived(("vectors", self.relevance_factor), of_models))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # On tables, where an utterance is one frame.
        return tags


def _residuals(
    subspace: Subspace, constants: ResidualConstants, gains: Array, utterances: Utterances
) -> Array:
    statistics = thread_map(partial(deviations, subspace.ubm, constants), utterances.singles())
    # Each as a stack of its own, so that none is rounded by its neighbours.
    return compensated(subspace, gains, [own[None] for own in statistics])[:, 0]
