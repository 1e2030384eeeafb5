"""The estimator that turns recordings into frames."""

from collections.abc import Callable
from statistics import median_low
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspk._base.cluster import is_dask, map_partitions
from skspk._base.frames import Frames, describe_step, name_utterance
from skspk._base.validation import check_choice, check_number
from skspk.features.analysis import Analyser, Analysis, packaged_analyser
from skspk.features.bandwidth import NARROW_RATE, is_narrow
from skspk.features.cepstra import Cepstra
from skspk.features.filters import Filters, make_filters
from skspk.features.front_end import HIGHEST_RATE, AudioFrontEnd
from skspk.features.memory import map_remembering
from skspk.features.recordings import is_simulated, list_recordings, source_of
from skspk.io import audio_rate

HIGHEST_LEARNED_RATE = 16000
# Resamplers and codecs differ in the top twentieth of the band.
_USABLE_BAND = 0.95
# Bands are measured until wide ones lead by so many, which in a wide-band corpus is at once.
_CLEAR_LEAD, _MOST_MEASURED = 4, 25


class _Survey(NamedTuple):
    """What `fit` learns from a list of recordings, or from one partition of a bag."""

    rates: list[int]
    lowest: str  # The name of the recording with the lowest rate.
    size: int
    n_wide: int


class CepstralFeatures(AudioFrontEnd):
    """Turn recordings into mel- or linear-frequency cepstra, with deltas and without silence.

    ``X`` is a list of paths, :class:`~skspk.io.Recording` objects, ``(samples, rate)`` pairs, or
    bare waveforms once ``sample_rate`` is set; or a Dask bag of them. Each becomes a float32 array
    of shape ``(n_frames, n_coefficients * (1 + delta_order))``. Its ``times`` attribute holds the
    middle of each frame, in seconds. Recordings are processed in parallel.

    Parameters
    ----------
    scale : {"mel", "linear"}, default="mel"
        The spacing of the filters: MFCC or LFCC.
    n_coefficients : int, default=19
        Cepstra from c1 on. c0 is left out, so that the level of a recording does not matter.
    delta_order : {0, 1, 2}, default=1
        Append deltas, or deltas and double deltas, regressed over five frames.
    vad : bool, default=True
        Fit three Gaussians to the log-energy and drop the frames of the quietest. Long pauses are
        dropped too, if they fill most of the recording.
    sample_rate : int, default=None
        The rate that all audio is resampled to. By default ``fit`` takes the rate that most of its
        audio has, at most 16 kHz, or 8 kHz if most of it has nothing above 4 kHz.
    narrowband : {"refuse", "upsample"}, default="refuse"
        What to do with audio that lacks the upper bands: its rate cannot hold ``fmax``, or it has
        nothing above 4 kHz and the training audio had. Only a model that is trained on such audio
        too, as in :func:`make_verifier`, can score it.
    fmin : float, default=20.0
        The lower edge of the filter bank, in Hz.
    fmax : float, default=None
        Its upper edge; by default 95% of half the sample rate. With ``narrowband="upsample"``, one
        that the rate cannot hold falls to that default.
    n_filters : int, default=None
        By default 40, or 24 at 8 kHz and below; more if ``n_coefficients`` needs them.
    frame_length, frame_step : float, default=0.025 and 0.01
        In seconds.
    preemphasis : float, default=0.97
        The coefficient of the first-order high-pass filter.
    dynamic_range : float, default=60
        White noise this many dB below the recording's level floors each band. Less range hides
        more noise and more of a codec's holes, and some of the voice with them.
    restore : bool, default=False
        Let a small network, which comes with the package, estimate the spectrum that the speech had
        before noise, echoes, a band limit or a codec. With ``vad``, long stretches of other sounds,
        such as music, are dropped first.
    channel : int or "mix", default=None
        As for :func:`skspk.io.read_audio`. A ``Recording`` can choose its own.
    memory : str, path or joblib.Memory, default=None
        Where to cache each file's features, under its content and these settings. The latest
        results also stay in the process, with what the following normalisers made of them.

    Attributes
    ----------
    sample_rate_ : int
        The rate in use.
    is_wideband_ : bool
        Whether most of the training audio has sound above 4 kHz, judged by a sample of it.
    filters_ : object
        The filter bank. Its ``weights`` have the shape ``(n_filters, n_bins)``, and on the mel
        scale are librosa's.
    analyser_ : object or None
        With ``restore``, the networks that find speech and restore it. A saved system holds them.

    Examples
    --------
    >>> from skspk import CepstralFeatures
    >>> from skspk.datasets import make_voices
    >>> features = CepstralFeatures().fit_transform(make_voices().data[:2])
    >>> len(features), features[0].shape[1]
    (2, 38)
    """

    gives_frames = True
    _has_prosody = False

    def __init__(
        self,
        scale: str = "mel",
        *,
        n_coefficients: int = 19,
        delta_order: int = 1,
        vad: bool = True,
        sample_rate: int | None = None,
        narrowband: str = "refuse",
        fmin: float = 20.0,
        fmax: float | None = None,
        n_filters: int | None = None,
        frame_length: float = 0.025,
        frame_step: float = 0.01,
        preemphasis: float = 0.97,
        dynamic_range: float = 60,
        restore: bool = False,
        channel: int | str | None = None,
        memory: Any = None,
    ) -> None:
        self.scale = scale
        self.n_coefficients = n_coefficients
        self.delta_order = delta_order
        self.vad = vad
        self.sample_rate = sample_rate
        self.narrowband = narrowband
        self.fmin = fmin
        self.fmax = fmax
        self.n_filters = n_filters
        self.frame_length = frame_length
        self.frame_step = frame_step
        self.preemphasis = preemphasis
        self.dynamic_range = dynamic_range
        self.restore = restore
        self.channel = channel
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the band of the audio, and its sample rate unless that is given."""
        self._cepstra(self.sample_rate or HIGHEST_RATE)
        parts = map_partitions(self._survey, X).compute() if is_dask(X) else self._survey(X)
        is_wideband = 2 * sum(part.n_wide for part in parts) > sum(part.size for part in parts)
        return self._prepare(self.sample_rate or self._choose_rate(parts, is_wideband), is_wideband)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit and transform, reading a pipe or an open file once."""
        return super().fit_transform(X if is_dask(X) else list_recordings(X), y, **params)

    def _prepare(self, rate: int, is_wideband: bool) -> Self:
        cepstra = self._cepstra(rate)
        self.filters_ = make_filters(cepstra.framing, cepstra.bank)
        self.analyser_ = packaged_analyser() if self.restore else None
        self.sample_rate_, self.is_wideband_ = cepstra.sample_rate, is_wideband
        return self

    def transform(self, X: Any) -> Any:
        """Return a list with the frames of each recording; for a Dask bag, a lazy bag."""
        cepstra, filters, analyser = self._parts()
        if is_dask(X):
            return map_partitions(self.transform, X)
        checks_rate = self.narrowband == "refuse"
        checks_band = checks_rate and getattr(self, "is_wideband_", False)

        def extract(recording: Any) -> Frames:
            analysis = Analysis.of(self.read(recording), analyser)
            if checks_rate:
                cepstra.check_rate(analysis.rate)
            needs_wide_band = checks_band and not is_simulated(recording)
            key = cepstra, self._has_prosody, needs_wide_band
            if key not in analysis.features:
                analysis.features[key] = cepstra.extract(analysis, filters, *key[1:])
            return analysis.features[key].copy()

        recordings, front_end = list_recordings(X), (describe_step(self, **vars(cepstra)),)
        networks = self.memory and analyser and analyser.digest
        settings = front_end, self.channel, checks_rate, checks_band, networks
        utterances = map_remembering(extract, recordings, self.memory, settings)
        for frames, recording in zip(utterances, recordings, strict=True):
            frames.front_end, frames.source = front_end, source_of(recording)
        return utterances

    def _parts(self) -> tuple[Cepstra, Filters, Analyser | None]:
        """Those of ``fit``, where it was called and the parameters still ask for them."""
        if self.sample_rate is None and not hasattr(self, "sample_rate_"):
            check_is_fitted(self, "sample_rate_")
        cepstra = self._cepstra(self.sample_rate or self.sample_rate_)
        filters, wanted = getattr(self, "filters_", None), (cepstra.framing, cepstra.bank)
        if filters is None or (filters.framing, filters.bank) != wanted:
            filters = make_filters(*wanted)
        if not self.restore:
            return cepstra, filters, None
        return cepstra, filters, getattr(self, "analyser_", None) or packaged_analyser()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the features: ``c1``, ..., then ``dc1``, ..., then ``ddc1``, ...."""
        orders, numbers = range(self.delta_order + 1), range(1, self.n_coefficients + 1)
        return np.array([f"{'d' * order}c{n}" for order in orders for n in numbers], dtype=object)

    def _survey(self, X: Any) -> list[_Survey]:
        """Read every header, and measure the band of as few recordings as settle the majority."""
        recordings = list_recordings(X)
        rates = [self.sample_rate] if self.sample_rate else self._ask(audio_rate, recordings)
        lowest = int(np.argmin(rates))
        name = name_utterance(lowest, source_of(recordings[lowest]))
        rows = [row for row, item in enumerate(recordings) if not is_simulated(item)]
        sample = np.random.default_rng(0).permutation(rows or len(recordings))[:_MOST_MEASURED]
        lead = 0
        for row in sample if max(rates) > NARROW_RATE else []:
            lead += -1 if self._ask(self._is_narrow, [recordings[row]], [row])[0] else 1
            if lead == _CLEAR_LEAD:
                break
        return [_Survey(rates, name, len(recordings), len(recordings) * (lead > 0))]

    def _is_narrow(self, recording: Any) -> bool:
        samples, rate = self.read(recording)
        return rate <= NARROW_RATE or is_narrow(samples, rate)

    def _ask(self, question: Callable[[Any], int], recordings: list, rows: Any = None) -> list[int]:
        def answer(recording: Any) -> np.int64:
            return np.int64(question(recording))

        key = question.__name__, self.channel
        answers = map_remembering(answer, recordings, self.memory, key, rows, on_disk=False)
        return list(map(int, answers))

    def _choose_rate(self, parts: list[_Survey], is_wideband: bool) -> int:
        rates = [rate for part in parts for rate in part.rates]
        usual, lowest = min(HIGHEST_LEARNED_RATE, median_low(rates)), min(rates)
        if not is_wideband and (self.fmax or 0) <= NARROW_RATE / 2:
            usual = min(usual, NARROW_RATE)
        if self.narrowband == "upsample" or lowest >= usual:
            return usual
        if lowest >= 2 * self._cepstra(usual).fmax:
            return lowest
        name = min(parts, key=lambda part: min(part.rates)).lowest
        raise ValueError(
            f"{name} is sampled at {lowest} Hz, while most of the audio allows {usual} Hz "
            f"({sum(rate < usual for rate in rates)} of {len(rates)} recordings do not). Remove "
            f"those, or narrow everyone's band with sample_rate={lowest}."
        )

    def _cepstra(self, rate: int) -> Cepstra:
        check_choice(self, "scale", ["mel", "linear"])
        check_choice(self, "narrowband", ["refuse", "upsample"])
        check_choice(self, "vad", [True, False])
        check_choice(self, "restore", [True, False])
        check_number(self, "delta_order", whole=True, at_least=0, at_most=2)
        self._check_sample_rate()
        check_number(self, "n_coefficients", whole=True, at_least=1, at_most=256)
        check_number(
            self, "n_filters", whole=True, above=self.n_coefficients, at_most=512, optional=True
        )
        highest = (HIGHEST_RATE if self.narrowband == "upsample" else rate) / 2
        check_number(self, "fmax", above=0, at_most=highest, optional=True)
        fmax = self.fmax if self.fmax and self.fmax <= rate / 2 else _USABLE_BAND * rate / 2
        check_number(self, "fmin", at_least=0, below=fmax)
        check_number(self, "frame_length", at_least=0.002, at_most=1)
        check_number(self, "frame_step", at_least=0.001, at_most=1)
        check_number(self, "preemphasis", at_least=0, at_most=1)
        check_number(self, "dynamic_range", at_least=0, at_most=200)
        return Cepstra(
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
            float(self.dynamic_range),
            bool(self.restore),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.sample_rate is None
        return tags
