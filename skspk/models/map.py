"""The GMM-UBM classifier, with iterative MAP adaptation."""

from functools import partial
from typing import Any

from numpy.typing import NDArray

from skspk._base.models import Models
from skspk._base.protocol import cannot_append, require_statistics
from skspk._base.validation import check_number
from skspk._runtime.threads import thread_map
from skspk.gmm.map import adapt, merge
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.speakers import relative_to
from skspk.gmm.utterances import Utterances
from skspk.models._coupled import Adapter, CoupledClassifier


class MAPAdaptedGMM(CoupledClassifier):
    """Model each speaker by MAP adaptation of a UBM, and score by log-likelihood ratio.

    ``X`` is a list of ``(n_frames, n_features)`` utterances, or a Dask bag of them. In a 2-D array,
    each frame counts as an utterance.

    Parameters
    ----------
    ubm : UBM, default=None
        A trained one is used as it is. An unfitted one, by default ``UBM()``, is cloned and trained
        on the utterances labelled -1, or on all if there are none.
    relevance_factor : float, default=16
        The number of frames at which a component has moved half-way from the UBM.
    n_iter : int, default=1
        Each iteration realigns the frames with the speaker's model. The prior stays the UBM.
    adapt : str, default="m"
        Any of ``m``, ``v`` and ``w``: means, variances and weights.
    n_top : int, default=10
        Score each frame on this many of its likeliest UBM components; ``None`` for all.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
        The enrolled speakers. The background is never among them.
    ubm_ : UBM

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, FeatureWarper, MAPAdaptedGMM, score_matrix
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> test = voices.role == "test"
    >>> gmm = make_pipeline(CepstralFeatures(), FeatureWarper(), MAPAdaptedGMM(UBM(32)))
    >>> gmm = gmm.fit(voices.data[~test], voices.target[~test])
    >>> gmm[-1].means_.shape, score_matrix(gmm, voices.data[test]).shape
    ((8, 32, 38), (32, 8))
    """

    def __init__(
        self,
        ubm: Any = None,
        *,
        relevance_factor: float = 16,
        n_iter: int = 1,
        adapt: str = "m",
        n_top: int | None = 10,
    ) -> None:
        self.ubm = ubm
        self.relevance_factor = relevance_factor
        self.n_iter = n_iter
        self.adapt = adapt
        self.n_top = n_top

    def _check_parameters(self) -> None:
        check_number(self, "n_top", whole=True, at_least=1, optional=True)
        check_number(self, "relevance_factor", above=0)
        check_number(self, "n_iter", whole=True, at_least=1)
        if not (isinstance(self.adapt, str) and self.adapt and set(self.adapt) <= set("mvw")):
            raise ValueError(f"adapt must be one or more of 'm', 'v' and 'w', not {self.adapt!r}.")

    def adapt_speaker(self, ubm: Mixture, utterances: Utterances) -> dict[str, Array]:
        """Give one speaker's ``weights``, ``means`` or ``variances``. A new rule overrides it."""
        return adapt(
            ubm,
            utterances,
            relevance=self.relevance_factor,
            n_iter=self.n_iter,
            parts=self.adapt,
            recall=self._recall(),
        )

    def _adapter(self) -> Adapter:
        # The rule travels to a cluster's workers, and the enrolled speakers need not.
        rule, ubm = self.with_models(Models()).adapt_speaker, self._prior
        return partial(thread_map, lambda speaker: relative_to(ubm, rule(ubm, speaker)))

    def extend_models(self, models: Models, probes: Any, y: NDArray) -> Models:
        """Add the statistics of more speech to those of single-pass models."""
        if self.n_iter > 1 or type(self).adapt_speaker is not MAPAdaptedGMM.adapt_speaker:
            raise cannot_append("this rule needs the earlier frames, as any n_iter above 1 does")
        new = self.make_models(probes, y)
        require_statistics(models, "counts")
        if any(models[label].keys() != new[label].keys() for label in new):
            raise cannot_append("adapt was changed after the model was made")
        return Models((label, merge(self._prior, models[label], new[label])) for label in new)
