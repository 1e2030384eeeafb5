"""Background speech for users who have little or none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.labels import BACKGROUND, is_background
from skspk._base.validation import check_number
from skspk.features.recordings import Mono, list_recordings
from skspk.scoring._systems import audio_front_end, fit_system
from skspk.scoring._wrapper import Metadata, SystemWrapper

# Far enough from 1 that a copy has another pitch and vocal tract.
_SPEEDS = (0.88, 1.14, 0.8, 1.25, 0.92, 1.09)
_PIECE_SECONDS = 6.0


class Augmenter(SystemWrapper):
    """Make up a background, from sped-up and slowed-down copies of the training audio.

    A copy sounds like another person, so it can train a UBM and serve in a cohort. Copies are made
    in ``fit`` alone, and only while the background is short. ``X`` is audio.

    Parameters
    ----------
    estimator : Pipeline or wrapper
        A system that starts with :class:`CepstralFeatures`.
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

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> list[Any]:
        check_number(self, "background_seconds", at_least=0)
        front_end = audio_front_end(self.estimator)
        if front_end is None:
            raise ValueError("Augmenter needs a system that starts with CepstralFeatures.")
        recordings, background = list_recordings(X), is_background(y)

        def read_until(seconds: float, rows: NDArray) -> dict[int, Mono]:
            audio: dict[int, Mono] = {}
            for run in np.array_split(rows, -(-len(rows) // 32) or 1):
                if len(run) and _seconds(audio.values()) < seconds:
                    audio.update(zip(run, front_end.read_rows(recordings, run), strict=True))
            return audio

        sources = read_until(self.background_seconds, np.flatnonzero(background))
        missing = self.background_seconds - _seconds(sources.values())
        if missing <= 0:
            return [fit_system(self.estimator, X, y, **metadata)]
        sources |= read_until(
            missing, np.random.default_rng(0).permutation(np.flatnonzero(~background))
        )

        copies, origins = [], []
        for speed in _SPEEDS:
            for row, audio in sources.items():
                if missing > 0:
                    pieces = audio.at_speed(speed).pieces(_PIECE_SECONDS)
                    copies += pieces
                    origins += [(row, speed)] * len(pieces)
                    missing -= _seconds(pieces)
        added = np.full(len(copies), str(BACKGROUND) if isinstance(y[0], str) else BACKGROUND)
        labels = np.concatenate([y.astype(np.int64) if y.dtype.kind in "ub" else y, added])
        extended = {
            name: None if known is None else _extend(known, origins)
            for name, known in metadata.items()
        }
        return [fit_system(self.estimator, recordings + copies, labels, **extended)]


def _seconds(audio: Any) -> float:
    return sum(len(samples) / rate for samples, rate in audio)


def _extend(names: NDArray, origins: list[tuple[int, float]]) -> NDArray:
    """Name the copies' speakers or sessions. What was unnamed stays so."""
    names, unnamed = names.astype(str), is_background(names)
    return np.array([*names, *(names[r] if unnamed[r] else f"{names[r]} x{s}" for r, s in origins)])
