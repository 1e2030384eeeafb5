"""Whether a recording holds speech, where, and in how wide a band."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from skspk._base.batch import runs_of
from skspk._base.frames import Sound
from skspk.features.activity import close_gaps
from skspk.features.bandwidth import measure_bandwidth
from skspk.features.filters import Framing
from skspk.features.recordings import Mono
from skspk.features.spectra import Spectrogram
from skspk.features.speech_network import FRAMES_A_STEP, SpeechNetwork
from skspk.gmm.mixture import Array

LEAST_SECONDS = 0.25
# Tones and noise move less than 0.1; speech, even over a noisy telephone, more than 0.3.
_LEAST_MOVEMENT = 0.16


@dataclass(frozen=True, eq=False)
class Speech:
    """What a `SpeechDetector` found in a recording.

    Attributes
    ----------
    seconds : float
        How much speech there is.
    problem : str
        Why no decision can be made on it, or ``""``.
    spans : ndarray of shape (n_phrases, 2)
        The second at which each phrase starts and ends.
    pauses : ndarray of shape (n_pauses, 2)
        The sample at which each long stretch without speech starts and ends.
    bandwidth : float
        How far up the sound reaches, in Hz: at most 8000, and 0 for silence.
    """

    seconds: float
    problem: str
    spans: NDArray = field(default_factory=lambda: np.empty((0, 2)))
    pauses: NDArray = field(default_factory=lambda: np.empty((0, 2), int))
    bandwidth: float = 0.0


@dataclass(frozen=True, eq=False)
class SpeechDetector:
    """Joins the steps that a network takes for speech into phrases.

    Evidence is log-odds summed over seconds. A phrase needs a little. A longer recording has more
    chances of a false alarm, and its best phrase needs more: so much a second, up to a limit.
    """

    network: SpeechNetwork
    gap_steps: int = 11
    least_evidence: float = 0.2
    evidence_a_second: float = 0.4
    ample_evidence: float = 2.0
    # Beside clear speech, a phrase with less evidence than this is more likely music or noise.
    share_of_best: float = 0.1
    long_pause_seconds: float = 1.5
    margin_seconds: float = 0.25

    @property
    def framing(self) -> Framing:
        """That of the spectrogram that it takes."""
        return self.network.framing

    @property
    def _step_seconds(self) -> float:
        return FRAMES_A_STEP * (self.framing.step / self.framing.rate)

    def detect(self, audio: Mono, spectrogram: Spectrogram) -> Speech:
        """Find the speech. Silence, noise and music give a ``problem``, and not an error."""
        samples, rate = spectrogram.samples, self.framing.rate
        if len(samples) == 0 and not audio.samples.any():
            return Speech(0.0, f"it has no speech: all {len(audio.samples)} samples are silent.")
        if len(samples) < LEAST_SECONDS * rate:
            return Speech(0.0, _too_little(np.floor(100 * len(samples) / rate) / 100))
        bands = spectrogram.band_powers(self.network.filters)
        if not (loudest := spectrogram.energies.max()) < 1e25:
            return Speech(0.0, "its samples are too large to be audio.")
        if loudest < 1e-25:
            return Speech(0.0, f"it has no speech: all {spectrogram.n_frames} frames are silent.")

        log_odds = self.network.log_odds(bands)
        phrases, in_phrase = self._find_phrases(log_odds)
        seconds = self._step_seconds * int(np.count_nonzero(in_phrase & (log_odds > 0)))
        if len(phrases):
            problem = _too_little(seconds) if seconds < LEAST_SECONDS else ""
            rows = np.flatnonzero(in_phrase.repeat(FRAMES_A_STEP))
        else:
            problem = "it has no speech: its sound is more like noise, a tone or music."
            rows = np.arange(spectrogram.n_frames)
        frame, middle = self.framing.step / rate, self.framing.length / rate / 2
        bandwidth = measure_bandwidth(samples, rate, rows * frame + middle)
        spans = spectrogram.start + phrases * self._step_seconds + (middle - frame / 2)
        pauses = np.round(self._long_pauses(spans, spectrogram) * audio.rate).astype(int)
        return Speech(seconds, problem, spans, pauses, min(bandwidth, audio.rate / 2))

    def _find_phrases(self, log_odds: Array) -> tuple[NDArray, NDArray[np.bool_]]:
        """Join steps of speech into phrases, and keep those that the network is sure enough of."""
        in_phrase, step = close_gaps(log_odds > 0, self.gap_steps), self._step_seconds
        phrases = runs_of(in_phrase)
        evidence = np.add.reduceat(np.maximum(log_odds, 0), phrases[:, 0]) * step
        needed = min(self.evidence_a_second * step * len(log_odds), self.ample_evidence)
        best = evidence.max(initial=0)
        least = np.clip(self.share_of_best * best, self.least_evidence, self.ample_evidence)
        is_sure = (evidence >= least) & (best >= needed)
        for first, end in phrases[~is_sure]:
            in_phrase[first:end] = False
        return phrases[is_sure], in_phrase

    def _long_pauses(self, spans: NDArray, spectrogram: Spectrogram) -> NDArray:
        # Digital silence at the ends is no pause, so that padding changes nothing.
        start, length = spectrogram.start, len(spectrogram.samples) / self.framing.rate
        pauses = np.concatenate([[start], spans.ravel(), [start + length]]).reshape(-1, 2)
        is_long = (pauses[:, 1] - pauses[:, 0] > self.long_pause_seconds) & (len(spans) > 0)
        pauses[1:, 0] += self.margin_seconds
        pauses[:-1, 1] -= self.margin_seconds
        return pauses[is_long]


def speech_problem(frames: Array) -> str:
    """Say if frames are too few to be speech or, like a tone's, too steady. Else return ``""``.

    This is all that can be told once the audio is gone.
    """
    sound = getattr(frames, "sound", None) or Sound()
    seconds = len(frames) * sound.frame_step
    if seconds < LEAST_SECONDS:
        return _too_little(seconds)
    if sound.movement < _LEAST_MOVEMENT:
        return "it has no speech: its sound is steady, like a tone or noise."
    return ""


def _too_little(seconds: float) -> str:
    return (
        f"its {seconds:.2f} s of sound are too little speech for a decision, "
        f"which needs {LEAST_SECONDS} s."
    )
