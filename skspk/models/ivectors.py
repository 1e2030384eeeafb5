"""From an utterance of any length to a short vector: its i-vector."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from skspk._base.batch import Batch
from skspk._base.validation import check_number
from skspk._runtime.progress import progress_bar
from skspk.gmm.ivectors import Corpus, TotalVariability, initialise
from skspk.gmm.mixture import Array
from skspk.models.ubm import UBMEstimator, background_of


class IVectorExtractor(ClassNamePrefixFeaturesOutMixin, TransformerMixin, UBMEstimator):
    """Describe each utterance by its place in the few directions in which utterances vary.

    Maps a list of ``(n_frames, n_features)`` utterances, or a Dask bag of them, to a float32 array
    of shape ``(n_utterances, n_components)``. Training needs no labels, but many times more
    utterances than ``n_components``. It keeps their statistics within scikit-learn's
    ``working_memory``, and gathers the rest again in each pass.

    Parameters
    ----------
    ubm : UBM, default=None
        As for :class:`MAPAdaptedGMM`.
    n_components : int, default=200
        The length of an i-vector, at most 2,048; fewer, if the UBM's means hold fewer values.
    n_iter : int, default=10
        Passes of EM, each with a minimum-divergence step.
    random_state : int, RandomState or None, default=0
        Seeds the first loadings.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    ubm_ : UBM
    loadings_ : ndarray of shape (n_ubm_components, n_features, n_components)
        The total variability matrix, in the standard deviations of the UBM's components.
    log_likelihood_history_ : ndarray of shape (n_iter,)
        EM's objective at the start of each pass: the log-likelihood that a frame gains on the UBM.

    Examples
    --------
    >>> from skspk import UBM, CepstralFeatures, IVectorExtractor
    >>> from skspk.datasets import make_voices
    >>> features = CepstralFeatures().fit_transform(make_voices().data[:30])
    >>> IVectorExtractor(UBM(16), n_components=10).fit_transform(features).shape
    (30, 10)
    """

    def __init__(
        self,
        ubm: Any = None,
        n_components: int = 200,
        *,
        n_iter: int = 10,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.ubm = ubm
        self.n_components = n_components
        self.n_iter = n_iter
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_number(self, "n_components", whole=True, at_least=1, at_most=2048)
        check_number(self, "n_iter", whole=True, at_least=1)

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Learn the UBM and the loadings from the rows labelled -1, or from all if none is."""
        batch, ubm = background_of(*self._fit_ubm(X, y)), self.ubm_._mixture()
        n_bytes = 4 * len(batch) * (ubm.means.size + len(ubm))
        corpus = self._corpus(batch, share=get_config()["working_memory"] * 2**20 / n_bytes)
        model = initialise(ubm, self.n_components, check_random_state(self.random_state))
        history = []
        with progress_bar("i-vectors", self.n_iter, self.verbose) as bar:
            for _ in range(self.n_iter):
                sums = corpus.total(model.expect)
                history.append(sums.gain / batch.n_frames)
                model = model.maximise(sums, ubm.weights)
                del sums  # Or they would lie beside the next ones.
                bar.update()
        self.loadings_, self.log_likelihood_history_ = model.loadings, np.array(history)
        self._model = model
        return self

    def transform(self, X: Any) -> Array:
        """Return a row for each utterance."""
        return np.concatenate(self._corpus(self._check_input(X)).map(self._model.extract))

    def _corpus(self, batch: Batch, share: float = 0) -> Batch:
        return batch.derive(partial(Corpus, self.ubm_._mixture(), share=share))

    @cached_property
    def _model(self) -> TotalVariability:
        """Kept between calls, for what it derives from the loadings."""
        return TotalVariability(self.loadings_)

    @property
    def _n_features_out(self) -> int:
        return self.loadings_.shape[2]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
