"""Normalisers that take the channel out of frames: CMS, RASTA and feature warping."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils import Tags

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.frames import describe_step
from skspk._base.messages import shorten
from skspk._base.validation import ParameterError, check_choice, check_frames, check_number
from skspk._runtime.threads import thread_map
from skspk.features import kernels
from skspk.features._base import UtteranceTransformer, map_frames
from skspk.gmm.mixture import Array


class _Normalizer(UtteranceTransformer):
    """Applies `_normalize` to each utterance on its own, and so learns nothing."""

    gives_frames = True
    _is_slow = True  # Beside looking a result up.

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and note the number of features."""
        self._check_parameters()
        if not is_dask(X):
            check_frames(self, X, reset=True)
        return self

    def transform(self, X: Any) -> Any:
        """Normalise utterances, each ``(n_frames, n_features)``; a 2-D array is one utterance."""
        return self._transform(X, reset=False)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit and transform, checking the frames once."""
        return self._transform(X, reset=True)

    def _transform(self, X: Any, reset: bool) -> Any:
        self._check_parameters()
        if is_dask(X):
            return map_partitions(self.transform, X)
        batch = check_frames(self, X, reset=reset)
        settings = self.get_params()
        key: Any = (type(self), repr(settings)) if self._is_slow else None
        return map_frames(self._normalize, X, batch, describe_step(self, **settings), key)

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _normalize(self, frames: Array) -> Array:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class CMSTransformer(_Normalizer):
    """Cepstral mean subtraction, with optional variance normalisation.

    Maps utterances, each ``(n_frames, n_features)``, to utterances of the same shapes.

    Parameters
    ----------
    with_std : bool, default=False
        Divide by the standard deviation too. A constant feature becomes 0.
    window : int, default=None
        Frames in a centred sliding window, or ``None`` for the whole utterance. Edge frames use
        the first or last full window; a shorter utterance is its own window.
    skip : list of int, default=None
        Features to leave as they are, counted from 0.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import CMSTransformer
    >>> (frames,) = CMSTransformer().fit_transform([np.array([[1.0], [2.0], [6.0]])])
    >>> frames.ravel().tolist()
    [-2.0, -1.0, 3.0]
    """

    _is_slow = False

    def __init__(
        self, with_std: bool = False, window: int | None = None, *, skip: list[int] | None = None
    ) -> None:
        self.with_std = with_std
        self.skip = skip
        self.window = window

    def _check_parameters(self) -> None:
        check_choice(self, "with_std", [False, True])
        check_number(self, "window", whole=True, at_least=2, optional=True)

    def _normalize(self, frames: Array) -> Array:
        out = np.empty_like(frames)
        window = int(min(self.window or len(frames), len(frames)))
        kernels.standardize(frames, window, bool(self.with_std), out)
        if self.skip is not None:
            columns = np.asarray(self.skip, np.intp)
            if not all(0 <= column < frames.shape[1] for column in columns.ravel().tolist()):
                raise ParameterError(
                    f"skip={shorten(self.skip)} lies outside the {frames.shape[1]} features."
                )
            out[:, columns] = frames[:, columns]
        return out


class RastaFilter(_Normalizer):
    """Band-pass each feature along time, so that a fixed channel disappears.

    Maps utterances, each ``(n_frames, n_features)``, to utterances of the same shapes. The
    numerator is (0.2, 0.1, 0, -0.1, -0.2), and a constant offset leaves no transient. The filter
    starts as if the utterance had just been played backwards, so no frame is special.

    Parameters
    ----------
    pole : float, default=0.98
        The original value; rastamat and SIDEKIT use 0.94.
    mirror : bool, default=True
        If ``False``, start as if the first frame had always been there, which makes it zero.
        Systems saved in format 1 were trained so.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import RastaFilter
    >>> step = np.repeat([[5.0], [6.0]], 300, axis=0)
    >>> (frames,) = RastaFilter().fit_transform([step])
    >>> frames[298:302].ravel().round(3).tolist()
    [0.0, 0.0, 0.2, 0.496]
    """

    def __init__(self, pole: float = 0.98, *, mirror: bool = True) -> None:
        self.pole = pole
        self.mirror = mirror

    def _check_parameters(self) -> None:
        check_number(self, "pole", at_least=0, below=1)
        check_choice(self, "mirror", [True, False])

    def _normalize(self, frames: Array) -> Array:
        from scipy.signal import lfilter  # Slow to import, and seldom needed.

        # The filter settles on the opening played backwards, for five of its time constants.
        lead = min(len(frames) - 1, round(5 / (1 - self.pole))) * self.mirror
        change = np.subtract(np.vstack([frames[lead:0:-1], frames]), frames[0], dtype=np.float64)
        change -= change[: lead + 1].mean(axis=0)
        filtered = lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -self.pole], change, axis=0)
        return filtered[lead:].astype(frames.dtype, order="C")


class FeatureWarper(_Normalizer):
    """Warp each feature to a standard normal distribution, over a sliding window.

    Maps utterances, each ``(n_frames, n_features)``, to utterances of the same shapes. A value of
    rank R among N becomes Φ⁻¹((R − ½) / N), and ties share their mid-rank.

    Parameters
    ----------
    window : int, default=301
        Frames in the centred window. Edge frames use the first or last full window; a shorter
        utterance is its own window.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk import FeatureWarper
    >>> (frames,) = FeatureWarper().fit_transform([np.array([[10.0], [-3.0], [500.0]])])
    >>> frames.ravel().round(2).tolist()
    [0.0, -0.97, 0.97]
    """

    def __init__(self, window: int = 301) -> None:
        self.window = window

    def _check_parameters(self) -> None:
        check_number(self, "window", whole=True, at_least=2)

    def _normalize(self, frames: Array) -> Array:
        window, out = min(self.window, len(frames)), np.empty_like(frames)
        quantiles, size = _normal_quantiles(window), 32 * max(window, 256)
        if len(frames) <= size:
            kernels.warp(frames, quantiles, out)
            return out

        # A long recording goes in stretches that fit the cache, each with a window to spare.
        def warp_stretch(start: int) -> None:
            margin = min(start, window)
            stretch = frames[start - margin : start + size + window]
            warped = np.empty_like(stretch)
            kernels.warp(stretch, quantiles, warped)
            out[start : start + size] = warped[margin : margin + size]

        thread_map(warp_stretch, range(0, len(frames), size))
        return out


@lru_cache(maxsize=512)
def _normal_quantiles(window: int) -> Array:
    """The warped value of each rank and half-rank."""
    return ndtri(np.arange(1, 2 * window) / (2 * window))
