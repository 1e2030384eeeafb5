"""A few short clips in place of the background, for systems that are slow and learn little."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import spread
from skspk._base.cluster import placed_like
from skspk._base.labels import Rows, is_background
from skspk._base.models import Models
from skspk._base.validation import check_number
from skspk.features import AudioFrontEnd
from skspk.features.recordings import Mono, Simulated, list_recordings, map_recordings
from skspk.scoring.routing import Metadata, fit_system, metadata_at
from skspk.scoring.wrappers.background import BackgroundWrapper

_CLIP_SECONDS = 4.0


class BackgroundSampler(BackgroundWrapper):
    """Fit a system on a few short clips of the background, however large that is.

    A network takes minutes to embed hours of speech, and what follows it may need only a few
    hundred vectors. The clips last about 4 s, and are evenly spread over the background. Enrolled
    speech is left whole. ``X`` is audio.

    Parameters
    ----------
    estimator : Pipeline or wrapper
        A system that starts with an :class:`AudioFrontEnd`.
    n_clips : int, default=300
        The most clips to take.

    Attributes
    ----------
    classes_ : ndarray of shape (n_speakers,)
    estimator_ : the fitted system

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, BackgroundSampler, CepstralFeatures, GMMMeanSupervector, SpeakerSVM
    >>> from skspk.datasets import make_voices
    >>> voices = make_voices()
    >>> svm = make_pipeline(CepstralFeatures(), GMMMeanSupervector(UBM(8)), SpeakerSVM())
    >>> sampler = BackgroundSampler(svm, n_clips=10).fit(voices.data, voices.target)
    >>> len(sampler.estimator_[-1].background_)
    10
    """

    def __init__(self, estimator: Any, n_clips: int = 300) -> None:
        self.estimator = estimator
        self.n_clips = n_clips

    def _fit(self, X: Any, y: NDArray, metadata: Metadata) -> Models:
        check_number(self, "n_clips", whole=True, at_least=1)
        front_end, recordings = self._front_end(), list_recordings(X)
        enrolled, background = np.flatnonzero(~is_background(y)), np.flatnonzero(is_background(y))
        sources, clips = self._clips(front_end, recordings, background)
        self.background_sources_ = np.searchsorted(background, sources)
        rows = np.concatenate([enrolled, sources])
        metadata = metadata_at({"origins": np.arange(len(y))} | metadata, rows, len(y))
        X = placed_like(X, [recordings[row] for row in enrolled] + clips)
        return self._keep([fit_system(self.estimator, X, y[rows], metadata)])[0]

    def _clips(
        self, front_end: AudioFrontEnd, recordings: list[Any], background: Rows
    ) -> tuple[Rows, list[Mono]]:
        """The row that each clip is from, and the clips."""
        rows = spread(background, self.n_clips)
        if len(rows) == 0:
            return rows, []

        def cut(i: int, recording: Any) -> list[Mono]:
            pieces = front_end.read(recording).pieces(_CLIP_SECONDS)
            kept = spread(np.arange(len(pieces)), (self.n_clips + i) // len(rows))
            # Copies, so that a long recording is not kept for the sake of one clip.
            return [Simulated(pieces[k].samples.copy(), pieces[k].rate) for k in kept]

        clips = map_recordings(cut, [recordings[row] for row in rows], rows)
        return rows.repeat(list(map(len, clips))), [clip for own in clips for clip in own]
