"""Channels from 16 kHz samples to audio."""

import io
from functools import cache
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import linalg, signal

from benchmarks.decisions.material import (
    RATE,
    Audio,
    Channel,
    middle,
    on_phones,
    recordings,
    sounds,
)

CALL_RATE = 8000


def _rms(samples: NDArray) -> float:
    return float(np.sqrt(np.mean(samples**2)))


def _unclipped(samples: NDArray) -> NDArray:
    return (samples / max(1, np.abs(samples).max())).astype(np.float32)


def _mix(speech: NDArray, noise: NDArray, snr: float) -> Audio:
    return _unclipped(speech + noise * _rms(speech) / _rms(noise) / 10 ** (snr / 20)), RATE


def _excerpt(samples: NDArray, length: int, rng: Generator) -> NDArray:
    return samples[rng.integers(len(samples) - length) :][:length]


def _through_codec(samples: NDArray, rate: int, **codec: Any) -> Audio:
    file = io.BytesIO()
    soundfile.write(file, _unclipped(samples), rate, **codec)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")


def clean(speech: NDArray, rng: Generator) -> Audio:
    return speech, RATE


def call(speech: NDArray, rng: Generator) -> Audio:
    return soxr.resample(speech, RATE, CALL_RATE), CALL_RATE


def upsampled_call(speech: NDArray, rng: Generator) -> Audio:
    return soxr.resample(*call(speech, rng), RATE), RATE


def low_pass(speech: NDArray, rng: Generator) -> Audio:
    return _unclipped(signal.sosfilt(signal.butter(10, 5500, fs=RATE, output="sos"), speech)), RATE


def room(speech: NDArray, rng: Generator) -> Audio:
    """One room, whose echo is as strong as the direct sound and falls by 60 dB in 0.6 s."""
    decay = np.logspace(0, -3, round(0.6 * RATE))
    echo = np.random.default_rng(2).standard_normal(len(decay)) * decay
    response = np.r_[1, echo / np.linalg.norm(echo)] / np.sqrt(2)
    return _unclipped(signal.fftconvolve(speech, response)[: len(speech)]), RATE


def white_noise(speech: NDArray, rng: Generator) -> Audio:
    return _mix(speech, rng.standard_normal(len(speech)), snr=10)


def mp3(speech: NDArray, rng: Generator) -> Audio:
    """At 8 kbit/s, the lowest rate."""
    return _through_codec(
        speech, RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.99
    )


def gsm(speech: NDArray, rng: Generator) -> Audio:
    return _through_codec(*call(speech, rng), format="WAV", subtype="GSM610")


def _end_to_end(clips: list[NDArray]) -> NDArray:
    """Equally loud, less the digital silence that pads some, and twice, to outlast any speech."""
    return np.tile(np.concatenate([clip / _rms(clip) for clip in map(np.trim_zeros, clips)]), 2)


@cache
def _longest_recording(kind: str) -> NDArray:
    return _end_to_end(max(recordings()[kind].values(), key=len))


def one_place(kind: str) -> Channel:
    """Everyone speaks over some part of the same recording."""

    def add(speech: NDArray, rng: Generator) -> Audio:
        return _mix(speech, _excerpt(_longest_recording(kind), len(speech), rng), snr=15)

    return add


def many_places(*kinds: str) -> Channel:
    """Each clip has another recording behind it."""

    def add(speech: NDArray, rng: Generator) -> Audio:
        clips = sounds(rng.choice(kinds))
        noise = np.trim_zeros(clips[rng.integers(len(clips))])
        return _mix(speech, np.resize(noise, len(speech)), snr=15)

    return add


@cache
def _crowd() -> NDArray:
    """Eight voices at once, of people who are neither in the background nor among the readers."""
    voices = [samples / _rms(samples) for samples, _ in on_phones("all", "adults").clips]
    speech = np.concatenate(voices)
    return speech[: len(speech) // 8 * 8].reshape(8, -1).sum(axis=0)


def babble(speech: NDArray, rng: Generator) -> Audio:
    return _mix(speech, _excerpt(_crowd(), len(speech), rng), snr=15)


def hum(speech: NDArray, rng: Generator) -> Audio:
    """50 Hz and its harmonics up to 2 kHz, which fall by 6 dB an octave."""
    phase = np.linspace(0, 2 * np.pi, RATE // 50, endpoint=False) + rng.uniform(0, 2 * np.pi)
    period = sum(np.sin(k * phase) / k for k in range(1, 41))
    return _mix(speech, np.resize(period, len(speech)), snr=15)


def gain_control(speech: NDArray, rng: Generator) -> Audio:
    """Compress 4:1 from 25 dB below the mean level, following the level within 50 ms."""
    keep = np.exp(-1 / (0.05 * RATE))
    power = signal.lfilter([1 - keep], [1, -keep], (speech / _rms(speech)) ** 2)
    compressed = speech * np.maximum(power, 10**-2.5) ** (-3 / 8)
    return np.clip(0.1 * compressed / _rms(compressed), -1, 1).astype(np.float32), RATE


def whisper(speech: NDArray, rng: Generator) -> Audio:
    """Each 32 ms keeps its envelope, of order 18, and is excited by noise."""
    size, order = 512, 18
    window, whispered = signal.get_window("hann", size), np.zeros(len(speech))
    for start in range(0, len(speech) - size, size // 2):
        frame = speech[start : start + size] * window
        lags = np.correlate(frame, np.r_[frame, np.zeros(order)])[::-1]
        lags[0] = lags[0] * (1 + 1e-6) + 1e-12
        predictor = linalg.solve_toeplitz(lags[:-1], lags[1:])
        gain = np.sqrt((lags[0] - predictor @ lags[1:]) / size)
        noise = signal.lfilter([gain], np.r_[1, -predictor], rng.standard_normal(size))
        whispered[start : start + size] += noise * np.sqrt(window)
    return _unclipped(whispered), RATE


def wrong_rate(speech: NDArray, rng: Generator) -> Audio:
    """Samples at 22,050 Hz that are said to be at 16 kHz."""
    return soxr.resample(speech, RATE, 22050), RATE


def beep(seconds: float, decibels: float) -> Channel:
    """A tone of 1 kHz comes first, so much louder than the speech."""
    tone = np.sqrt(2) * np.sin(2 * np.pi * 1000 / RATE * np.arange(round(seconds * RATE)))

    def add(speech: NDArray, rng: Generator) -> Audio:
        return _unclipped(np.r_[tone * _rms(speech) * 10 ** (decibels / 20), speech]), RATE

    return add


def prompt(seconds: float) -> Channel:
    """One recorded voice comes first, after up to 20 ms of silence, so that no frames line up."""

    def add(speech: NDArray, rng: Generator) -> Audio:
        voice = middle(on_phones("all", "adults").clips[0][0], seconds)
        faint = rng.normal(0, 1e-3 * _rms(speech), rng.integers(RATE // 50))
        return _unclipped(np.r_[faint, voice * _rms(speech) / _rms(voice), speech]), RATE

    return add


def among_room_tone(speech: NDArray, rng: Generator) -> Audio:
    """Somewhere within 30 s of a dull noise, 20 to 40 dB below the speech."""
    tone = signal.lfilter([1], [1, -rng.uniform(0.8, 0.99)], rng.standard_normal(30 * RATE))
    tone *= _rms(speech) / _rms(tone) / 10 ** (rng.uniform(20, 40) / 20)
    _excerpt(tone, len(speech), rng)[:] += speech
    return _unclipped(tone), RATE
