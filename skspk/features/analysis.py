"""A recording, analysed once for everything that needs it."""

from dataclasses import astuple, dataclass
from functools import cache
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from skspk._runtime.lazy import lazy
from skspk.features.filters import Framing
from skspk.features.recordings import Mono, Sourced
from skspk.features.restoration import Restoration, Restorer
from skspk.features.spectra import RepairedSpectrogram, Spectrogram
from skspk.features.speech import Speech, SpeechDetector
from skspk.features.speech_network import SpeechNetwork


@dataclass(frozen=True, eq=False)
class Analyser:
    """The two small networks that listen to a recording. A fitted system holds its own."""

    detector: SpeechDetector
    restorer: Restorer

    @lazy
    def digest(self) -> str:
        """A fingerprint, for the keys of a cache."""
        return joblib.hash(astuple(self))


@cache
def packaged_analyser() -> Analyser:
    """The networks that new systems are fitted with."""
    return Analyser(SpeechDetector(SpeechNetwork.packaged()), Restorer.packaged())


class Analysis(Sourced):
    """A recording's samples, speech and spectrograms, each worked out when it is first asked for.

    It is still a ``(samples, rate)`` pair, which any front end can take.
    """

    analyser: Any
    _spectrograms: dict[Framing, Spectrogram]
    _restored: dict[Framing, Spectrogram]
    #: What front ends have made of it, under their settings.
    features: dict[Any, Any]

    @classmethod
    def of(
        cls, audio: Mono, analyser: Analyser | None, source: Any = None, row: int = 0
    ) -> "Analysis":
        """Begin an analysis, unless ``audio`` is one that will do.

        Without an ``analyser`` it has plain spectrograms alone.
        """
        if isinstance(audio, Analysis):
            if analyser in (None, audio.analyser):
                return audio
            source, row = audio.source, audio.row
        analysis = cls(*audio)
        analysis.source, analysis.row = audio if source is None else source, row
        analysis.analyser, analysis._spectrograms, analysis._restored = analyser, {}, {}
        analysis.features = {}
        return analysis

    def spectrogram(self, framing: Framing) -> Spectrogram:
        """The power spectra of the frames."""
        if framing not in self._spectrograms:
            self._spectrograms[framing] = Spectrogram.of(self, framing)
        return self._spectrograms[framing]

    @lazy
    def band_powers(self) -> NDArray:
        """The unrestored power in the restorer's bands, ``(n_bands, n_frames)``."""
        filters = self.analyser.restorer.filters
        return self.spectrogram(filters.framing).band_powers(filters)

    @lazy
    def speech(self) -> Speech:
        """How much speech there is, where, and in how wide a band."""
        detector = self.analyser.detector
        return detector.detect(self, self.spectrogram(detector.framing))

    @lazy
    def restoration(self) -> Restoration | None:
        """What would undo noise, echoes and codecs; ``None`` for silence or less than a frame."""
        restorer = self.analyser.restorer
        return restorer.restore(self.spectrogram(restorer.framing))

    def restored(self, framing: Framing) -> Spectrogram:
        """The spectrogram after that restoration."""
        if self.restoration is None:
            return self.spectrogram(framing)
        if framing not in self._restored:
            original = self.spectrogram(framing)
            repair = self.restoration.repair_for(original)
            self._restored[framing] = RepairedSpectrogram(original, repair)
        return self._restored[framing]

    @property
    def without_pauses(self) -> "Analysis":
        """The recording less its long stretches without speech; itself, if it has none."""
        return self._shortened if len(self.speech.pauses) else self

    @lazy
    def _shortened(self) -> "Analysis":
        parts = np.split(self.samples, self.speech.pauses.ravel())
        return self.with_samples(np.concatenate(parts[::2]))

    def with_samples(self, samples: NDArray) -> "Analysis":
        """Begin again on an edited copy, which errors still name as this recording."""
        return Analysis.of(Mono(samples, self.rate), self.analyser, self.source, self.row)

    def with_pauses(self, times: NDArray) -> NDArray:
        """Turn seconds of `without_pauses` into seconds of the recording."""
        starts, ends = self.speech.pauses.T / self.rate
        dropped = np.append(0, np.cumsum(ends - starts))
        return times + dropped[np.searchsorted(starts - dropped[:-1], times, "right")]
