"""Background speech for users who have little or none."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import BACKGROUND, Rows, is_background
from skspk._base.models import Models
from skspk._base.validation import check_number
from skspk.features import AudioFrontEnd
from skspk.features.recordings import Mono, list_recordings
from skspk.scoring.routing import Metadata, fit_system, metadata_at
from skspk.scoring.systems import audio_front_end
from skspk.scoring.wrappers.base import SystemWrapper

# Far enough from 1 that a copy has another pitch and vocal tract.
_SPEEDS = (0.88, 1.14, 0.8, 1.25, 0.92, 1.09)
_PIECE_SECONDS = 6.0


class Augmenter(SystemWrapper):
    """Make up a background, from sped-up and slowed-down copies of the training audio.

    A copy sounds like another person, so it can train a UBM and serve in a cohort. Copies are made
    in ``fit`` alone, and only while the background is short. ``X`` is audio. Whatever inside
    holds a recording out holds its copies out too.

    Parameters
    ----------
    estimator : Pipeline or wrapper
        A system that starts with an :class:`AudioFrontEnd`.
    background_seconds : float, default=1800
        Add copies until the background is this long, or every recording has six.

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

    def __init__(self, estimator: Any, *, background_seconds: float = 1800) -> None:
        self.estimator = estimator
        self.background_seconds = background_seconds

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        check_number(self, "background_seconds", at_least=0)
        front_end = audio_front_end(self.estimator)
        if front_end is None:
            raise ValueError("Augmenter needs a system that takes audio, as CepstralFeatures does.")
        recordings, background = list_recordings(X), is_background(y)
        copies = self._copies(front_end, recordings, background)
        sources = np.array([row for row, _, _ in copies], np.intp)
        # For each row of the background that the system sees, the row of ours that it came from.
        number = np.where(background, np.cumsum(background) - 1, -1)
        self.background_sources_ = np.concatenate([number[background], number[sources]])
        if copies:
            X = recordings + [audio for _, _, audio in copies]
            added = np.full(len(copies), str(BACKGROUND) if isinstance(y[0], str) else BACKGROUND)
            rows = np.concatenate([np.arange(len(y)), sources])
            metadata = metadata_at({"origins": np.arange(len(y))} | metadata, rows, len(y))
            for name in metadata.keys() & {"speakers", "sessions"}:
                metadata[name] = _rename(metadata[name], [""] * len(y) + [c[1] for c in copies])
            y = np.concatenate([y.astype(np.int64) if y.dtype.kind in "ub" else y, added])
        return self._keep([fit_system(self.estimator, X, y, metadata)])[0]

    def _copies(
        self, front_end: AudioFrontEnd, recordings: list[Any], background: NDArray[np.bool_]
    ) -> list[tuple[int, str, Mono]]:
        """Each copy's row, what it adds to the names of its speaker and session, and its audio."""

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
                    copies += [(row, f" x{speed}", piece) for piece in pieces]
                    missing -= _seconds(pieces)
        return copies

    def excluding(self, rows: Rows) -> Self:
        """This wrapper, with models that owe nothing to these rows or to their copies."""
        return super().excluding(np.flatnonzero(np.isin(self.background_sources_, rows)))

    @property
    def is_symmetric(self) -> bool:  # type: ignore[override]
        """Whether the system scores a pair the same either way round."""
        return self._classifier.is_symmetric


def _seconds(audio: Any) -> float:
    return sum(len(samples) / rate for samples, rate in audio)


def _rename(names: NDArray, suffixes: list[str]) -> NDArray:
    """Name the copies' speakers or sessions. What was unnamed stays so."""
    return np.char.add(names.astype(str), np.where(is_background(names), "", suffixes))
