"""More background speech: other voices for users who have few, and other channels."""

from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skspk._base.cluster import placed_like
from skspk._base.labels import BACKGROUND, is_background
from skspk._base.models import Models
from skspk._base.validation import check_number
from skspk._runtime.threads import thread_map
from skspk.features import AudioFrontEnd
from skspk.features.recordings import Mono, list_recordings, naming_utterance, source_of
from skspk.gmm.mixture import Array
from skspk.scoring.routing import Metadata, fit_system, metadata_at
from skspk.scoring.wrappers.background import BackgroundWrapper

# Far enough from 1 that a copy has another pitch and vocal tract.
_SPEEDS = (0.88, 1.14, 0.8, 1.25, 0.92, 1.09)
_PIECE_SECONDS = 6.0
_EXCERPT_SECONDS = 4.0
_MOST_EACH, _COPIES_A_CHANNEL = 2, 6


class _Copy(NamedTuple):
    """The row that a copy came from, what it adds to that row's names, and its audio."""

    row: int
    speakers: str
    sessions: str
    audio: Any
    channel: str = ""


class _Compact(tuple):
    """A simulated ``(samples, rate)`` pair in 16 bits, since hours of them are held at once."""

    is_simulated = True

    @classmethod
    def of(cls, samples: Array, rate: int) -> Self:
        loudest = max(float(np.abs(samples).max()), 1e-30)
        return cls((np.rint(samples * (32767 / loudest)).astype(np.int16), rate))


class Augmenter(BackgroundWrapper):
    """Add to the background: copies of the training audio at other speeds, and in other channels.

    A copy at another speed sounds like another person, so it can train a UBM and serve in a cohort;
    those are made only while the background is short. A copy in another channel shows the system
    what is not the voice. Copies are made in ``fit`` alone. ``X`` is audio. Steps that take
    ``origins`` learn which recording each copy came from, and whatever inside holds a recording out
    holds its copies out too. Steps that take ``channels`` learn which copies share one.

    Parameters
    ----------
    estimator : Pipeline or wrapper
        A system that starts with an :class:`AudioFrontEnd`.
    background_seconds : float, default=1800
        Add copies at other speeds until the background is this long, or every recording has six.
    simulator : transformer, default=None
        Such as :class:`~skspk.datasets.RandomChannel`. Excerpts of the background, 4 s each, pass
        through it, six in each session. By default none do.
    simulated_seconds : float, default=6000
        The most audio to simulate. No recording gives more than two excerpts.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimator_ : the fitted system

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, Augmenter, CepstralFeatures, MAPAdaptedGMM, ScoreNormalizer
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices(3, n_background=0)
    >>> tnorm = ScoreNormalizer(make_pipeline(CepstralFeatures(), MAPAdaptedGMM(UBM(16))))
    >>> Augmenter(tnorm).fit(voices.data, voices.target).score_matrix(voices.data[:2]).shape
    (2, 3)
    """

    def __init__(
        self,
        estimator: Any,
        *,
        background_seconds: float = 1800,
        simulator: Any = None,
        simulated_seconds: float = 6000,
    ) -> None:
        self.estimator = estimator
        self.background_seconds = background_seconds
        self.simulator = simulator
        self.simulated_seconds = simulated_seconds

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        check_number(self, "background_seconds", at_least=0)
        check_number(self, "simulated_seconds", at_least=0)
        front_end, recordings, background = self._front_end(), list_recordings(X), is_background(y)
        copies = self._speed_copies(front_end, recordings, background)
        if self.simulator is not None:
            real = [_Copy(i, "", "", item) for i, item in enumerate(recordings) if background[i]]
            copies += self._channel_copies(front_end, real + copies)
        sources = np.array([copy.row for copy in copies], np.intp)
        number = np.where(background, np.cumsum(background) - 1, -1)
        self.background_sources_ = np.concatenate([number[background], number[sources]])
        if copies:
            X = placed_like(X, recordings + [copy.audio for copy in copies])
            added = np.full(len(copies), str(BACKGROUND) if isinstance(y[0], str) else BACKGROUND)
            rows = np.concatenate([np.arange(len(y)), sources])
            defaults = {"origins": np.arange(len(y)), "channels": np.full(len(y), BACKGROUND)}
            metadata = metadata_at(defaults | metadata, rows, len(y))
            channels = np.array([""] * len(y) + [copy.channel for copy in copies])
            given = metadata["channels"]
            given = np.where(is_background(given), str(BACKGROUND), given.astype(str))
            metadata["channels"] = np.where(channels == "", given, channels)
            for name in metadata.keys() & {"speakers", "sessions"}:
                suffixes = [""] * len(y) + [getattr(copy, name) for copy in copies]
                metadata[name] = _rename(metadata[name], suffixes)
            y = np.concatenate([y.astype(np.int64) if y.dtype.kind in "ub" else y, added])
        return self._keep([fit_system(self.estimator, X, y, metadata)])[0]

    def _speed_copies(
        self, front_end: AudioFrontEnd, recordings: list[Any], background: NDArray[np.bool_]
    ) -> list[_Copy]:
        def read_until(seconds: float, rows: NDArray) -> dict[int, Mono]:
            audio: dict[int, Mono] = {}
            for run in np.array_split(rows, -(-len(rows) // 32) or 1):
                if len(run) and _seconds(audio.values()) < seconds:
                    audio.update(zip(run, front_end.read_rows(recordings, run), strict=True))
            return audio

        sources = read_until(self.background_seconds, np.flatnonzero(background))
        missing, copies = self.background_seconds - _seconds(sources.values()), []
        enrolled = np.random.default_rng(0).permutation(np.flatnonzero(~background))
        sources |= read_until(missing, enrolled)
        for speed in _SPEEDS:
            for row, audio in sources.items():
                if missing > 0:
                    pieces = audio.at_speed(speed).pieces(_PIECE_SECONDS)
                    copies += [_Copy(row, f" x{speed}", f" x{speed}", piece) for piece in pieces]
                    missing -= _seconds(pieces)
        return copies

    def _channel_copies(self, front_end: AudioFrontEnd, background: list[_Copy]) -> list[_Copy]:
        """Pass excerpts through channels. Those that share one lie far apart in the corpus."""
        n_copies = min(int(self.simulated_seconds / _EXCERPT_SECONDS), _MOST_EACH * len(background))
        chosen = np.arange(n_copies) * len(background) // max(n_copies, 1)
        used, firsts, shares = np.unique(chosen, return_index=True, return_counts=True)
        n_channels = max(_MOST_EACH, n_copies // _COPIES_A_CHANNEL)

        def copies_of(i: int) -> list[_Copy]:
            source, rng = background[used[i]], np.random.default_rng(i)
            names = [f"channel {(firsts[i] + k) % n_channels}" for k in range(shares[i])]
            with naming_utterance(source.row, source_of(source.audio)):
                whole = front_end.read(source.audio)
                simulated = self.simulator.transform(
                    [_excerpt(whole, rng) for _ in names], sessions=names
                )
            return [
                source._replace(
                    sessions=f"{source.sessions} {name}", audio=_Compact.of(*audio), channel=name
                )
                for name, audio in zip(names, simulated, strict=True)
            ]

        return list(chain(*thread_map(copies_of, range(len(used)))))


def _excerpt(audio: Mono, rng: np.random.Generator) -> Mono:
    """A few seconds around a place drawn by loudness, so that they are never a pause alone."""
    samples, rate = audio
    size, energy = int(_EXCERPT_SECONDS * rate), np.cumsum(samples[::16] ** 2, dtype=np.float64)
    middle = 16 * int(np.searchsorted(energy, rng.random() * energy[-1]))
    start = max(0, min(middle - size // 2, len(samples) - size))
    return Mono(samples[start : start + size], rate)


def _seconds(audio: Any) -> float:
    return sum(len(samples) / rate for samples, rate in audio)


def _rename(names: NDArray, suffixes: list[str]) -> NDArray:
    """Name the copies' speakers or sessions. What was unnamed stays so."""
    return np.char.add(names.astype(str), np.where(is_background(names), "", suffixes))
