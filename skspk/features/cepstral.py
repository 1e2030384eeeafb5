"""The estimator that turns recordings into frames."""

import os
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.caching import file_digest, open_cache, recent_features
from skspk._base.cluster import is_dask, map_partitions
from skspk._base.frames import describe_step, with_note
from skspk._base.validation import check_choice, check_number
from skspk.features.analysis import Analysis
from skspk.features.front_end import AudioFrontEnd
from skspk.features.recordings import list_recordings, map_recordings, source_of
from skspk.features.speech import Sound
from skspk.gmm.mixture import Array
from skspk.io import Recording, audio_rate

HIGHEST_LEARNED_RATE = 16000
# Resamplers and codecs differ in the top twentieth of the band.
_USABLE_BAND = 0.95
# The rate of each file content seen under a ``memory``, which a search asks for at every fit.
_known_rates: dict[str, int] = {}


class CepstralFeatures(AudioFrontEnd):
    """Turn recordings into mel- or linear-frequency cepstra, with deltas and without silence.

    ``X`` is a list of paths, :class:`~skspk.io.Recording` objects, ``(samples, rate)`` pairs, or
    bare waveforms once ``sample_rate`` is set; or a Dask bag of them. Each becomes a float32 array
    of shape ``(n_frames, n_coefficients * (1 + delta_order))``. Recordings are processed in
    parallel.

    Parameters
    ----------
    scale : {"mel", "linear"}, default="mel"
        The spacing of the filters: MFCC or LFCC.
    n_coefficients : int, default=19
        Cepstra from c1 on. c0 is left out, so that the level of a recording does not matter.
    delta_order : {0, 1, 2}, default=1
        Append deltas, or deltas and double deltas, regressed over five frames.
    vad : bool, default=True
        Fit three Gaussians to the log-energy and drop the frames of the quietest.
    sample_rate : int, default=None
        The rate that all audio is resampled to. By default ``fit`` takes the lowest in its audio,
        at most 16 kHz. Audio whose rate cannot hold ``fmax`` is refused.
    fmin : float, default=20.0
        The lower edge of the filter bank, in Hz.
    fmax : float, default=None
        Its upper edge; by default 95% of half the sample rate.
    n_filters : int, default=None
        By default 40, or 24 at 8 kHz and below; more if ``n_coefficients`` needs them.
    frame_length, frame_step : float, default=0.025 and 0.01
        In seconds.
    preemphasis : float, default=0.97
        The coefficient of the first-order high-pass filter.
    channel : int or "mix", default=None
        As for :func:`skspk.io.read_audio`. A ``Recording`` can choose its own.
    memory : str, path or joblib.Memory, default=None
        Where to cache each file's features, under its content and these settings. The latest
        400 MB also stay in the process.

    Attributes
    ----------
    sample_rate_ : int
        The rate in use.

    Examples
    --------
    >>> from skspk import CepstralFeatures
    >>> from skspk.datasets import make_voices
    >>> features = CepstralFeatures().fit_transform(make_voices().data[:2])
    >>> len(features), features[0].shape[1]
    (2, 38)
    """

    def __init__(
        self,
        scale: str = "mel",
        *,
        n_coefficients: int = 19,
        delta_order: int = 1,
        vad: bool = True,
        sample_rate: int | None = None,
        fmin: float = 20.0,
        fmax: float | None = None,
        n_filters: int | None = None,
        frame_length: float = 0.025,
        frame_step: float = 0.01,
        preemphasis: float = 0.97,
        channel: int | str | None = None,
        memory: Any = None,
    ) -> None:
        self.scale = scale
        self.n_coefficients = n_coefficients
        self.delta_order = delta_order
        self.vad = vad
        self.sample_rate = sample_rate
        self.fmin = fmin
        self.fmax = fmax
        self.n_filters = n_filters
        self.frame_length = frame_length
        self.frame_step = frame_step
        self.preemphasis = preemphasis
        self.channel = channel
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the sample rate from the recordings' headers, unless it is given."""
        if self.sample_rate is not None:
            rate = self.sample_rate
        else:
            rates = map_partitions(self._rates, X).compute() if is_dask(X) else self._rates(X)
            rate = min(HIGHEST_LEARNED_RATE, *rates)
        self.sample_rate_ = self._analysis(rate).sample_rate
        return self

    def transform(self, X: Any) -> Any:
        """Return a list with the frames of each recording; for a Dask bag, a lazy bag."""
        analysis = self._fitted_analysis()
        if is_dask(X):
            return map_partitions(self.transform, X)
        front_end = (describe_step(self, **asdict(analysis)),)
        recall = None if self.memory is None else open_cache(self.memory)
        place = repr(self.memory)

        def extract(recording: Any) -> Array:
            return analysis.extract(*self.read(recording))

        def frames_of(_: int, recording: Any) -> Array:
            if recall and (content := _content_of(recording)):
                key = content, self.channel, front_end
                from_disk = partial(recall, key, partial(extract, recording))
                frames = recent_features.recall((place, key), from_disk).copy()
            else:
                frames = extract(recording)
            return with_note(frames, front_end, source_of(recording), Sound.of(frames, analysis))

        if recall is None:
            return map_recordings(frames_of, X)
        # In an order of their own, a search's workers fill the cache for each other.
        recordings = list_recordings(X)
        order = np.random.default_rng(os.getpid()).permutation(len(recordings))
        return map_recordings(frames_of, [recordings[i] for i in order], order)[np.argsort(order)]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the features: ``c1``, ..., then ``dc1``, ..., then ``ddc1``, ...."""
        orders, numbers = range(self.delta_order + 1), range(1, self.n_coefficients + 1)
        return np.array([f"{'d' * order}c{n}" for order in orders for n in numbers], dtype=object)

    def _rates(self, X: Any) -> list[int]:
        def rate_of(_: int, recording: Any) -> int:
            content = self.memory is not None and _content_of(recording)
            if not content:
                return audio_rate(recording)
            if content.path not in _known_rates:
                _known_rates[str(content.path)] = audio_rate(recording)
            return _known_rates[str(content.path)]

        return map_recordings(rate_of, X)

    def _fitted_analysis(self) -> Analysis:
        if self.sample_rate is None:
            check_is_fitted(self, "sample_rate_")
        return self._analysis(self.sample_rate or self.sample_rate_)

    def _analysis(self, rate: int) -> Analysis:
        check_choice(self, "scale", ["mel", "linear"])
        check_choice(self, "vad", [True, False])
        check_number(self, "delta_order", whole=True, at_least=0, at_most=2)
        check_number(self, "sample_rate", whole=True, at_least=1000, at_most=384000, optional=True)
        check_number(self, "n_coefficients", whole=True, at_least=1, at_most=256)
        check_number(
            self, "n_filters", whole=True, above=self.n_coefficients, at_most=512, optional=True
        )
        check_number(self, "fmax", above=0, at_most=rate / 2, optional=True)
        fmax = self.fmax or _USABLE_BAND * rate / 2
        check_number(self, "fmin", at_least=0, below=fmax)
        check_number(self, "frame_length", at_least=0.002, at_most=1)
        check_number(self, "frame_step", at_least=0.001, at_most=1)
        check_number(self, "preemphasis", at_least=0, at_most=1)
        return Analysis(
            int(rate),
            self.scale,
            self.n_coefficients,
            self.n_filters or max(40 if rate > 8000 else 24, self.n_coefficients * 5 // 4),
            self.delta_order,
            self.vad,
            self.fmin,
            fmax,
            self.frame_length,
            self.frame_step,
            float(self.preemphasis),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.sample_rate is None
        return tags


def _content_of(recording: Any) -> Recording | None:
    """A file's recording, with a digest of its content for a path. Waveforms are not cached."""
    if isinstance(recording, str | os.PathLike):
        recording = Recording(recording)
    if isinstance(recording, Recording) and os.path.isfile(recording.path):
        return replace(recording, path=file_digest(recording.path))
    return None
