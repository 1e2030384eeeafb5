"""The weight-only classifier, and the settings that it shares with weight supervectors."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from skspk._base.batch import Batch
from skspk._base.labels import Rows, is_background
from skspk._base.models import Models
from skspk._base.protocol import cannot_append, require_statistics
from skspk._base.validation import check_choice, check_number
from skspk.gmm.likelihood import posterior_matrix
from skspk.gmm.mixture import Array
from skspk.gmm.utterances import Utterances
from skspk.gmm.weights import PAPER_ITERATIONS, WeightRule
from skspk.models._coupled import Adapter, CoupledClassifier
from skspk.models.ubm import UBMEstimator, background_of

_MOST_DRAWN_FRAMES = 200_000


class WeightCriterionMixin(UBMEstimator):
    """Turns an estimator's criterion and its settings into a `WeightRule`."""

    criterion: str
    n_iter: int | None
    relevance_factor: float
    world_fraction: float
    random_state: Any
    world_: Array | None
    world_utterances_: Rows | None

    def _check_parameters(self) -> None:
        check_choice(self, "criterion", PAPER_ITERATIONS)
        check_number(self, "n_iter", whole=True, at_least=1, optional=True)
        check_number(self, "relevance_factor", above=0)
        check_number(self, "world_fraction", above=0, at_most=1)

    def _fit_ubm(self, X: Any, y: Any) -> tuple[Batch, NDArray | None]:
        batch, labels = super()._fit_ubm(X, y)
        world = self._draw_world(batch, labels) if self.criterion == "mmie" else (None, None)
        self.world_, self.world_utterances_ = world
        return batch, labels

    def _draw_world(self, batch: Batch, labels: NDArray | None) -> tuple[Array, Rows | None]:
        """Frames to stand for the world, and the background utterance that each is from."""
        rng = check_random_state(self.random_state)
        if labels is None or not is_background(labels).any():
            n_drawn = self.world_fraction * getattr(self.ubm_, "n_frames_", batch.n_frames)
            n_drawn = min(max(1, round(n_drawn)), _MOST_DRAWN_FRAMES)
            return self.ubm_._mixture().sample(n_drawn, rng)[0], None
        background = background_of(batch, labels)
        n_drawn = max(1, round(self.world_fraction * background.n_frames))
        chooser = np.random.default_rng(rng.randint(2**31 - 1))
        positions = np.sort(chooser.choice(background.n_frames, n_drawn, False, shuffle=False))
        ends = np.cumsum(np.concatenate(background.map(lambda part: np.diff(part.bounds))))
        return background.frames_at(positions), np.searchsorted(ends, positions, "right")

    def _rule(self, closest: float = 1.0) -> WeightRule:
        ubm, n_iter = self.ubm_._mixture(), self.n_iter or PAPER_ITERATIONS[self.criterion]
        rule = partial(WeightRule, ubm, self.criterion, n_iter, self.relevance_factor)
        if self.criterion != "mmie":
            return rule(None)
        if self.world_ is None:
            raise ValueError("criterion was changed to 'mmie' after fit. Fit again.")
        return rule(
            posterior_matrix(ubm, Utterances([self.world_])), self.world_utterances_, closest
        )


class MMIEWeightGMM(WeightCriterionMixin, CoupledClassifier):
    """Model each speaker by the weights of a UBM's components alone.

    ``X`` is a list of ``(n_frames, n_features)`` utterances, or a Dask bag of them. In a 2-D array,
    each frame counts as an utterance.

    Parameters
    ----------
    ubm : UBM, default=None
        As for :class:`MAPAdaptedGMM`.
    criterion : {"mmie", "mmie_approx", "mle", "map"}, default="mmie"
        Both MMIE rules start from two MLE iterations, then shrink the weights that the world uses
        too: judged on world frames, or in the approximation on the UBM's weights.
    n_iter : int, default=None
        By default the paper's count: 1, 3, 2 and 1 for the criteria in the order above.
    relevance_factor : float, default=14
        For ``"map"``.
    world_fraction : float, default=0.05
        For ``"mmie"``: the share of the background frames that stand for the world. With no
        background rows, that share of the UBM's training frames is drawn from the UBM itself.
    closest : float, default=1.0
        For ``"mmie"``: the share of the background's utterances, those that score highest as the
        speaker, whose world frames count. Raise ``world_fraction`` with it, as in 0.25 and 0.2.
    n_top : int, default=10
        Score each frame on this many of its likeliest UBM components; ``None`` for all.
    random_state : int, RandomState or None, default=0
        Seeds the choice of world frames.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    ubm_ : UBM
    world_ : ndarray of shape (n_world_frames, n_features), or None
        Kept so that ``partial_fit`` enrols against the same world.

    Examples
    --------
    >>> from skspk import UBM, CepstralFeatures, MMIEWeightGMM
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> features = CepstralFeatures().fit_transform(voices.data)
    >>> MMIEWeightGMM(UBM(32)).fit(features, voices.target).weights_.shape
    (8, 32)
    """

    def __init__(
        self,
        ubm: Any = None,
        *,
        criterion: str = "mmie",
        n_iter: int | None = None,
        relevance_factor: float = 14,
        world_fraction: float = 0.05,
        closest: float = 1.0,
        n_top: int | None = 10,
        random_state: Any = 0,
    ) -> None:
        self.ubm = ubm
        self.criterion = criterion
        self.n_iter = n_iter
        self.relevance_factor = relevance_factor
        self.world_fraction = world_fraction
        self.closest = closest
        self.n_top = n_top
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number(self, "n_top", whole=True, at_least=1, optional=True)
        check_number(self, "closest", above=0, at_most=1)

    def _adapter(self) -> Adapter:
        return self._rule(self.closest).make_models

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Add the counts of more speech to those of single-pass models."""
        rule = self._rule()
        if not rule.is_single_pass:
            raise cannot_append("only 'map' and 'mle' with n_iter=1 do without the earlier frames")
        require_statistics(models, "counts")
        counts = models.stacked("counts") + self.make_models(probes, y).stacked("counts")
        return Models(zip(models, map(rule.model_of_counts, counts), strict=True))
