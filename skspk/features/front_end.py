"""The base class by which a step says that it takes audio."""

import math
from typing import Any, Self

from sklearn.utils import Tags

from skspk._base.labels import Rows
from skspk._base.validation import check_number
from skspk.features._base import UtteranceTransformer
from skspk.features.recordings import Mono, map_recordings
from skspk.io import read_audio
from skspk.io._limits import at_most

HIGHEST_RATE = 384000


class AudioFrontEnd(UtteranceTransformer):
    """The base class of steps whose input is audio.

    Subclass it and write ``transform``. :class:`Verifier` and :class:`Augmenter` then know that
    the system takes recordings, and may pass it ``(samples, rate)`` pairs of their own making.
    Parameters named ``channel`` and ``sample_rate`` say how :meth:`read` reads. Several threads
    may call ``transform`` at once.

    Examples
    --------
    >>> import numpy as np
    >>> import skspk
    >>> class Loudness(skspk.AudioFrontEnd):
    ...     def transform(self, X):
    ...         return np.array([[self.read(recording).samples.std()] for recording in X])
    >>> Loudness().fit_transform([(np.array([-0.5, 0.5]), 8000)]).tolist()
    [[0.5]]
    """

    channel: int | str | None = None
    sample_rate: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn nothing."""
        return self

    def read(self, recording: Any) -> Mono:
        """Read anything that :func:`skspk.io.read_audio` takes, as a ``(samples, rate)`` pair."""
        if isinstance(recording, Mono):
            return recording
        return Mono(*read_audio(recording, channel=self.channel, sample_rate=self.sample_rate))

    def read_rows(
        self, recordings: list[Any], rows: Rows, max_seconds: float = math.inf
    ) -> list[Mono]:
        """Read some of a list of recordings, in parallel. An error names the row."""

        def read(_: int, recording: Any) -> Mono:
            with at_most(max_seconds):
                return self.read(recording)

        return map_recordings(read, [recordings[i] for i in rows], rows)

    def _check_sample_rate(self) -> None:
        limits = {"at_least": 1000, "at_most": HIGHEST_RATE}
        check_number(self, "sample_rate", whole=True, optional=True, **limits)

    def __sklearn_tags__(self) -> Tags:
        tags = taking_recordings(super().__sklearn_tags__())
        tags.requires_fit, tags.transformer_tags.preserves_dtype = False, []
        return tags


def taking_recordings(tags: Tags) -> Tags:
    """Say that an estimator's ``X`` is a list of recordings, and no table."""
    tags.input_tags.one_d_array = tags.input_tags.string = True
    tags.input_tags.two_d_array = False
    return tags
