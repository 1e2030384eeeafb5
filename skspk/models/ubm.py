"""The universal background model."""

import copy
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, DensityMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skspk._base.batch import Batch
from skspk._base.caching import open_cache
from skspk._base.frames import agree
from skspk._base.labels import is_background
from skspk._base.validation import check_frames, check_labels, check_number
from skspk._runtime.progress import progress_bar
from skspk._runtime.threads import thread_map
from skspk.gmm import em
from skspk.gmm.distances import DISTANCES
from skspk.gmm.likelihood import log_likelihoods, posterior_matrix
from skspk.gmm.mixture import Array, Mixture
from skspk.gmm.utterances import Utterances


class UBM(DensityMixin, BaseEstimator):
    """A universal background model: a diagonal Gaussian mixture, grown by splitting.

    ``X`` is a list of ``(n_frames, n_features)`` utterances, a 2-D array of frames, or a Dask bag
    or array of those. A trained UBM stays trained when cloned.

    Parameters
    ----------
    n_components : int, default=512
        Any positive number.
    max_iter : int, default=20
        The most EM passes over all the frames, after growing on samples of them.
    tol : float, default=0.05
        Stop when a pass gains less log-likelihood a frame than this.
    warm_start : bool, default=False
        Let ``fit`` go on from the current model, instead of growing a new one.
    random_state : int, RandomState or None, default=0
        Seeds the splits and the samples. The fixed default gives a search's candidates one UBM.
    verbose : bool, default=False
        Show a progress bar.
    memory : str, path or joblib.Memory, default=None
        Where to cache trained models, under their frames and parameters. The alignments that
        classifiers make with the model then stay in the process too.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_, covariances_ : ndarray of shape (n_components, n_features)
    log_likelihood_history_ : ndarray of shape (n_passes,)
        The mean log-likelihood of a frame at the start of each full pass. The first after growing
        leaves faint components out, and reads about 0.001 low.
    n_iter_ : int
    converged_ : bool
    n_frames_ : int
        The number of training frames.
    front_end_ : tuple of str
        The settings of the steps that made them, so far as the frames told.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import UBM
    >>> rng = np.random.default_rng(0)
    >>> utterances = [rng.normal(centre, 1, (500, 2)) for centre in (-5, 5)]
    >>> np.sort(UBM(2).fit(utterances).means_[:, 0]).round().tolist()
    [-5.0, 5.0]
    """

    means_: Array

    def __init__(
        self,
        n_components: int = 512,
        *,
        max_iter: int = 20,
        tol: float = 0.05,
        warm_start: bool = False,
        random_state: Any = 0,
        verbose: bool = False,
        memory: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the utterances labelled -1 in ``y``, or on all of ``X`` if none is."""
        batch = check_frames(self, X, reset=not self._resumes())
        return self._fit(batch if y is None else background_of(batch, np.asarray(y)))

    def _resumes(self) -> bool:
        return self.warm_start and hasattr(self, "means_")

    def _fit(self, batch: Batch) -> Self:
        check_number(self, "n_components", whole=True, at_least=1, at_most=2**16)
        check_number(self, "max_iter", whole=True, at_least=1)
        check_number(self, "tol", at_least=0)
        if self._resumes():
            self._check_front_end(batch)
            if len(self.means_) != self.n_components:
                raise ValueError("n_components cannot change under warm_start=True.")
        elif not batch.has_distinct_frames(self.n_components):
            raise ValueError(
                f"n_components={self.n_components} is more than the distinct frames to train on "
                f"(n_samples={batch.n_frames} frames in all). Use fewer components or more speech."
            )
        train = partial(self._train, batch)
        if self.memory is not None and self._is_repeatable():
            # A subclass may train otherwise, and have parameters of its own.
            settings = {
                k: v for k, v in self.get_params().items() if k not in ("memory", "verbose")
            }
            key = type(self).__module__, type(self).__qualname__, settings, batch.digest()
            train = partial(open_cache(self.memory), key, train)
        mixture, history = train()

        self.weights_, self.means_ = mixture.weights, mixture.means
        self.covariances_ = mixture.variances
        self.log_likelihood_history_, self.n_iter_ = np.array(history), len(history)
        self.converged_ = em.has_converged(history, self.tol)
        self.n_frames_, self.n_features_in_ = batch.n_frames, batch.n_features
        self.front_end_, self.settings_ = batch.front_end, self._settings()
        if not self.converged_ and self.tol > 0 and self.max_iter > 1:
            message = f"The UBM did not converge in {self.max_iter} passes. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _train(self, batch: Batch) -> tuple[Mixture, list[float]]:
        rng = check_random_state(self.random_state)
        plan = [] if self._resumes() else em.growth_plan(self.n_components)
        with progress_bar("UBM", len(plan) + self.max_iter, self.verbose) as bar:

            def accumulate(mixture: Mixture, *sample: Any) -> Any:
                stats = batch.accumulate(mixture, *sample)
                mean = stats.log_likelihood / stats.n_frames
                bar.set_postfix(components=len(mixture), log_likelihood=mean, refresh=False)
                bar.update()
                return stats

            if self._resumes():
                mixture = self._mixture()
            else:
                any_frame = batch.frames_at(np.zeros(1, np.intp))[0]
                mixture = em.fit_gaussian(batch.accumulate, any_frame, batch.n_frames)
                mixture = em.grow(accumulate, mixture, plan, batch.n_frames, rng)
            result = em.refine(
                accumulate, mixture, self.max_iter, self.tol, rng, is_rough=bool(plan)
            )
            bar.total = bar.n
        return result

    def _is_repeatable(self) -> bool:
        return isinstance(self.random_state, int | np.integer) and not self._resumes()

    def _settings(self) -> tuple:
        seed = int(self.random_state) if isinstance(self.random_state, int | np.integer) else None
        return int(self.n_components), int(self.max_iter), float(self.tol), seed

    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        return Mixture(self.weights_, self.means_, self.covariances_)

    def _check_front_end(self, batch: Batch) -> None:
        known = getattr(self, "front_end_", ())
        if not agree(known, batch.front_end):
            raise ValueError(
                f"The UBM was trained on a different front end: {' > '.join(known)}. These "
                f"features come from {' > '.join(batch.front_end)}. Use that one, or a new UBM."
            )

    def _map(self, function: Any, X: Any) -> list[Any]:
        mixture, batch = self._mixture(), check_frames(self, X, reset=False)
        self._check_front_end(batch)
        return batch.map(partial(function, mixture))

    def score_samples(self, X: Any) -> Array:
        """The mean frame log-likelihood of each utterance, or that of each row of a 2-D array."""
        return np.concatenate(self._map(_mean_log_likelihoods, X))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood over all the frames."""
        return float(np.concatenate(self._map(log_likelihoods, X)).mean())

    def predict_proba(self, X: Any) -> Array:
        """The components' mean posteriors for each utterance or row, ``(n, n_components)``."""
        return np.concatenate(self._map(_mean_posteriors, X))

    def predict(self, X: Any) -> NDArray[np.intp]:
        """The likeliest component of each utterance or row."""
        return self.predict_proba(X).argmax(axis=1)

    def sample(self, n_samples: int = 1) -> tuple[Array, NDArray[np.intp]]:
        """Draw frames, ``(n_samples, n_features)``, and the component of each."""
        return self._mixture().sample(n_samples, check_random_state(self.random_state))

    def component_distances(self, metric: str = "bhattacharyya") -> Array:
        """The ``"bhattacharyya"`` or ``"kullback_leibler"`` distance between all components.

        Entry ``[i, j]`` of the ``(n_components, n_components)`` matrix is from ``i`` to ``j``.
        """
        if metric not in DISTANCES:
            raise ValueError(f"metric must be one of {list(DISTANCES)}, not {metric!r}.")
        means, variances = self._mixture().means, self.covariances_

        def row(i: int) -> Array:
            return DISTANCES[metric](means[i], variances[i], means, variances)

        return np.array(thread_map(row, range(len(means))))

    def mean_component_distance(self, metric: str = "bhattacharyya") -> float:
        """The average of `component_distances` over all pairs of different components."""
        distances = self.component_distances(metric)
        return float(distances.sum() / max(1, distances.size - len(distances)))

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self) if hasattr(self, "means_") else super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _mean_log_likelihoods(mixture: Mixture, utterances: Utterances) -> Array:
    bounds = utterances.bounds
    return np.add.reduceat(log_likelihoods(mixture, utterances), bounds[:-1]) / np.diff(bounds)


def _mean_posteriors(mixture: Mixture, utterances: Utterances) -> Array:
    if utterances.by_row:
        return posterior_matrix(mixture, utterances).toarray().astype(np.float64)
    singles = utterances.singles()
    return np.array(thread_map(lambda one: posterior_matrix(mixture, one).mean(axis=0), singles))


class UBMEstimator(BaseEstimator):
    """An estimator of frames, which aligns them with the UBM that its parameter ``ubm`` gives."""

    ubm: Any

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _fit_ubm(self, X: Any, y: Any) -> tuple[Batch, NDArray | None]:
        """Set ``ubm_``, and return the checked frames and labels."""
        self._check_parameters()
        batch = check_frames(self, X, reset=True)
        labels = None if y is None else check_labels(y, len(batch))
        self.ubm_ = obtain_ubm(self.ubm, batch, labels)
        return batch, labels

    def _check_input(self, X: Any) -> Batch:
        check_is_fitted(self, "ubm_")
        self._check_parameters()
        batch = check_frames(self, X, reset=False)
        self.ubm_._check_front_end(batch)
        return batch

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def obtain_ubm(ubm: Any, batch: Batch, labels: NDArray | None) -> UBM:
    """Take a trained UBM as it is, or train a copy on the background (failing that, on all)."""
    is_frozen = isinstance(ubm, FrozenEstimator)
    ubm = ubm.estimator if is_frozen else UBM() if ubm is None else ubm
    if not isinstance(ubm, UBM):
        raise TypeError(f"ubm must be a UBM, such as UBM(512), not {ubm!r}.")
    if is_frozen or hasattr(ubm, "means_"):
        _check_trained(ubm, batch)
        return clone(ubm)
    if labels is not None and (labels == labels[0]).all() and not is_background(labels[:1])[0]:
        raise ValueError(
            f"All utterances are of one class, speaker {labels[0]}, who would be compared with "
            "themself. Add background speech labelled -1, or pass a trained UBM."
        )
    return clone(ubm)._fit(background_of(batch, labels))


def background_of(batch: Batch, labels: NDArray | None) -> Batch:
    """The utterances labelled -1, or all of them if none is."""
    if labels is None or not is_background(labels).any():
        return batch
    return batch.select(np.flatnonzero(is_background(check_labels(labels, len(batch)))))


def _check_trained(ubm: UBM, batch: Batch) -> None:
    n_components, n_features = ubm._mixture().means.shape
    settings = ubm._settings()
    if n_components != ubm.n_components or getattr(ubm, "settings_", settings) != settings:
        raise ValueError(
            f"The parameters of {ubm!r} were changed after it was trained, and a trained UBM is "
            "never retrained. To search over them, pass an unfitted UBM, or list trained ones."
        )
    if n_features != batch.n_features:
        raise ValueError(
            f"X has {batch.n_features} features, but the UBM was trained on {n_features}."
        )
    ubm._check_front_end(batch)
