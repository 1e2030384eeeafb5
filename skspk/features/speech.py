"""Whether a recording holds speech, where, and in how wide a band."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skspk._base.frames import Sound
from skspk.features.activity import close_gaps
from skspk.features.bandwidth import measure_bandwidth
from skspk.features.recordings import Decoded, Mono, shared
from skspk.features.spectra import band_powers, prepare
from skspk.features.speech_network import BANK, FRAMES_A_STEP, FRAMING, speech_log_odds
from skspk.gmm.mixture import Array

LEAST_SECONDS = 0.25
# Tones and noise move less than 0.1; speech, even over a noisy telephone, more than 0.3.
_LEAST_MOVEMENT = 0.16
_FRAME_SECONDS = FRAMING.step / FRAMING.rate
_STEP_SECONDS = FRAMES_A_STEP * _FRAME_SECONDS
_PHRASE_GAP_STEPS = 11
# Evidence is log-odds summed over seconds. A phrase needs a little. A longer recording has more
# chances of a false alarm, and its best phrase needs more: so much a second, up to a limit.
_LEAST_EVIDENCE, _EVIDENCE_A_SECOND, _AMPLE_EVIDENCE = 0.2, 0.4, 2.0
# Beside clear speech, a phrase with less evidence than this is more likely music or noise.
_SHARE_OF_BEST = 0.1
_LONG_PAUSE_SECONDS, _MARGIN_SECONDS = 1.5, 0.25


@dataclass(frozen=True, eq=False)
class Speech:
    """What `detect_speech` found in a recording.

    Attributes
    ----------
    seconds : float
        How much speech there is.
    problem : str
        Why no decision can be made on it, or ``""``.
    spans : ndarray of shape (n_phrases, 2)
        The second at which each phrase starts and ends.
    bandwidth : float
        How far up the sound reaches, in Hz: at most 8000, and 0 for silence.
    """

    seconds: float
    problem: str
    spans: NDArray
    bandwidth: float


def detect_speech(audio: Mono) -> Speech:
    """Find the speech in some audio. Silence, noise and music give a ``problem``, not an error."""
    return shared(audio, "speech", lambda: _detect(audio))


def drop_pauses(audio: Mono) -> Mono:
    """Cut out long stretches without speech. With none, or no speech, return ``audio`` itself."""
    if len(pauses := _long_pauses(audio)) == 0:
        return audio

    def cut() -> Mono:
        parts = np.split(audio.samples, pauses.ravel())
        rest = Mono(np.concatenate(parts[::2]), audio.rate)
        return Decoded.of(rest, audio.source, audio.row) if isinstance(audio, Decoded) else rest

    return shared(audio, "without pauses", cut)


def with_pauses(audio: Mono, times: NDArray) -> NDArray:
    """Turn seconds of ``drop_pauses(audio)`` into seconds of ``audio``."""
    starts, ends = _long_pauses(audio).T / audio.rate
    dropped = np.append(0, np.cumsum(ends - starts))
    return times + dropped[np.searchsorted(starts - dropped[:-1], times, "right")]


def _long_pauses(audio: Mono) -> NDArray:
    """The sample at which each starts and ends, ``(n_pauses, 2)``."""

    def find() -> NDArray:
        # Digital silence at the ends is no pause, so that padding changes nothing.
        spans, (samples, start) = detect_speech(audio).spans, prepare(audio, FRAMING)
        pauses = np.r_[start, spans.ravel(), start + len(samples) / FRAMING.rate].reshape(-1, 2)
        is_long = (pauses[:, 1] - pauses[:, 0] > _LONG_PAUSE_SECONDS) & (len(spans) > 0)
        pauses[1:, 0] += _MARGIN_SECONDS
        pauses[:-1, 1] -= _MARGIN_SECONDS
        return np.round(pauses[is_long] * audio.rate).astype(int)

    return shared(audio, "long pauses", find)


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


def _unusable(problem: str) -> Speech:
    return Speech(0.0, problem, np.empty((0, 2)), 0.0)


def _detect(audio: Mono) -> Speech:
    samples, start = prepare(audio, FRAMING)
    if len(samples) == 0 and not audio.samples.any():
        return _unusable(f"it has no speech: all {len(audio.samples)} samples are silent.")
    if len(samples) < LEAST_SECONDS * FRAMING.rate:
        return _unusable(_too_little(np.floor(100 * len(samples) / FRAMING.rate) / 100))
    bands, energies = band_powers(audio, samples, FRAMING, BANK)
    if not energies.max() < 1e25:
        return _unusable("its samples are too large to be audio.")
    if energies.max() < 1e-25:
        return _unusable(f"it has no speech: all {len(energies)} frames are silent.")

    log_odds = speech_log_odds(bands)
    phrases, in_phrase = _find_phrases(log_odds)
    seconds = _STEP_SECONDS * int(np.count_nonzero(in_phrase & (log_odds > 0)))
    if len(phrases):
        problem = _too_little(seconds) if seconds < LEAST_SECONDS else ""
        rows = np.flatnonzero(in_phrase.repeat(FRAMES_A_STEP))
    else:
        problem = "it has no speech: its sound is more like noise, a tone or music."
        rows = np.arange(len(energies))
    middle = FRAMING.length / FRAMING.rate / 2
    bandwidth = measure_bandwidth(samples, FRAMING.rate, rows * _FRAME_SECONDS + middle)
    spans = start + phrases * _STEP_SECONDS + (middle - _FRAME_SECONDS / 2)
    return Speech(seconds, problem, spans, min(bandwidth, audio.rate / 2))


def _find_phrases(log_odds: Array) -> tuple[NDArray, NDArray[np.bool_]]:
    """Join steps of speech into phrases, and keep those that the network is sure enough of."""
    in_phrase = close_gaps(log_odds > 0, _PHRASE_GAP_STEPS)
    phrases = np.flatnonzero(np.diff(in_phrase, prepend=False, append=False)).reshape(-1, 2)
    evidence = np.add.reduceat(np.maximum(log_odds, 0), phrases[:, 0]) * _STEP_SECONDS
    needed = min(_EVIDENCE_A_SECOND * _STEP_SECONDS * len(log_odds), _AMPLE_EVIDENCE)
    best = evidence.max(initial=0)
    least = np.clip(_SHARE_OF_BEST * best, _LEAST_EVIDENCE, _AMPLE_EVIDENCE)
    is_sure = (evidence >= least) & (best >= needed)
    for first, end in phrases[~is_sure]:
        in_phrase[first:end] = False
    return phrases[is_sure], in_phrase
