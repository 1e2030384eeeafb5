"""Synthetic voices, so that examples and tests need no download."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, rfft, rfftfreq
from sklearn.utils import check_random_state, check_scalar

from skspk._base.labels import BACKGROUND
from skspk.datasets._corpus import Corpus

# A row is a phone: four formants in Hz, their levels in dB, the bandwidth in Hz, and voicing.
FORMANTS, LEVELS, BANDWIDTH, VOICING = slice(0, 4), slice(4, 8), 8, 9
VOWELS = [
    [280, 2250, 2950, 3500, 0, -14, -14, -22, 80, 1],  # beet
    [400, 1950, 2550, 3500, 0, -12, -15, -24, 80, 1],  # bit
    [530, 1850, 2500, 3500, 0, -10, -15, -24, 80, 1],  # bet
    [660, 1700, 2400, 3500, 0, -7, -15, -24, 90, 1],  # bat
    [730, 1100, 2450, 3400, 0, -3, -20, -26, 90, 1],  # father
    [550, 850, 2400, 3300, 0, -5, -24, -28, 80, 1],  # bought
    [300, 870, 2250, 3300, 0, -12, -26, -30, 80, 1],  # boot
    [490, 1350, 1700, 3300, 0, -8, -12, -28, 80, 1],  # bird
]
CONSONANTS = [
    [250, 1000, 2200, 3300, -6, -24, -26, -32, 100, 1],  # m
    [250, 1500, 2600, 3400, -6, -26, -24, -30, 100, 1],  # n
    [350, 1150, 2800, 3500, -4, -18, -22, -26, 90, 1],  # l
    [400, 1600, 3400, 4800, -45, -40, -22, -16, 400, 0],  # s
    [400, 1900, 2500, 3300, -45, -28, -16, -18, 300, 0],  # sh
    [400, 1200, 2300, 3500, -32, -28, -28, -26, 500, 0],  # f
]
PAUSE = [500, 1500, 2500, 3500, -70, -70, -70, -70, 100, 0]
PHONES = np.array([*VOWELS, *CONSONANTS, PAUSE], dtype=float)

HOP = 0.016  # seconds for which the vocal tract holds still
TYPICAL = {"f": (200, 1.12), "m": (115, 1.0)}  # pitch in Hz, and scale of the formants

# These set the difficulty: how much speakers differ, against how much sessions do.
TRACT_SPREAD, ACCENT_SPREAD, LEVEL_SPREAD_DB = 0.04, 0.04, 2.0
CHANNEL_SPREAD_DB, SNR_DB = 8.0, (25, 40)


class Voice(NamedTuple):
    """What a speaker keeps from one session to the next."""

    phones: NDArray
    pitch: float


class Channel(NamedTuple):
    """What a session adds: gains in dB at evenly spaced frequencies, and noise."""

    gains: NDArray
    snr: float


def make_voices(
    n_speakers: int = 8,
    *,
    n_sessions: int = 3,
    n_utterances: int = 2,
    n_background: int = 16,
    duration: float = 3.0,
    sample_rate: int = 8000,
    random_state: int | np.random.RandomState | None = 0,
) -> Corpus:
    """Generate a corpus of synthetic voices.

    Each speaker has their own pitch, vocal tract and way of saying each phone, and babbles
    random syllables. Each session has its own frequency response and noise, so features need
    normalising. Error rates on these voices say nothing about those on real speech.

    Parameters
    ----------
    n_speakers : int, default=8
        The number of speakers to enrol and test.
    n_sessions : int, default=3
        Sessions a speaker.
    n_utterances : int, default=2
        Utterances a session.
    n_background : int, default=16
        The number of background speakers, who have as much speech as the others.
    duration : float, default=3.0
        Seconds an utterance, at least 0.5.
    sample_rate : int, default=8000
        In Hz, at least 4000.
    random_state : int, RandomState or None, default=0
        With the same integer, asking for more speakers leaves the first ones as they were.

    Returns
    -------
    corpus : Corpus
        Arrays of shape ``((n_speakers + n_background) * n_sessions * n_utterances,)``, with the
        background last:

        - ``data``: pairs of float32 samples and their rate;
        - ``target``: the speaker's name, or ``"-1"`` for the background;
        - ``speaker``: the speaker's name, in the background too;
        - ``session``, ``utterance``: names such as ``"speaker00/0"`` and ``"speaker00/0/1"``;
        - ``sex``: ``"f"`` or ``"m"``;
        - ``role``: ``"background"``, ``"enroll"`` for a speaker's first session, or ``"test"``.

    Examples
    --------
    >>> from skspk.datasets import make_voices
    >>> corpus = make_voices(2, n_sessions=2, n_utterances=1, n_background=1)
    >>> corpus.target.tolist()
    ['speaker00', 'speaker00', 'speaker01', 'speaker01', '-1', '-1']
    >>> corpus.role.tolist()
    ['enroll', 'test', 'enroll', 'test', 'background', 'background']
    >>> samples, rate = corpus.data[0]
    >>> samples.shape, rate
    ((24000,), 8000)
    """
    check_scalar(n_speakers, "n_speakers", Integral, min_val=1)
    check_scalar(n_sessions, "n_sessions", Integral, min_val=1)
    check_scalar(n_utterances, "n_utterances", Integral, min_val=1)
    check_scalar(n_background, "n_background", Integral, min_val=0)
    check_scalar(duration, "duration", Real, min_val=0.5)
    check_scalar(sample_rate, "sample_rate", Integral, min_val=4000)
    seed = check_random_state(random_state).randint(2**31 - 1)

    audio, rows = [], []
    for background, count in enumerate([n_speakers, n_background]):
        for number in range(count):
            rng = np.random.default_rng([seed, background, number])
            speaker = f"{'background' if background else 'speaker'}{number:02}"
            target, sex = str(BACKGROUND) if background else speaker, "fm"[number % 2]
            voice = _draw_voice(sex, rng)
            for visit in range(n_sessions):
                session = f"{speaker}/{visit}"
                role = "background" if background else "test" if visit else "enroll"
                channel = Channel(rng.normal(0, CHANNEL_SPREAD_DB, 9), rng.uniform(*SNR_DB))
                for take in range(n_utterances):
                    audio.append((_speak(voice, channel, duration, sample_rate, rng), sample_rate))
                    rows.append((target, speaker, session, f"{session}/{take}", sex, role))

    fields = ["target", "speaker", "session", "utterance", "sex", "role"]
    columns = dict(zip(fields, np.transpose(rows), strict=True))
    return Corpus(data=np.fromiter(audio, dtype=object), **columns)


def _draw_voice(sex: str, rng: Generator) -> Voice:
    pitch, scale = TYPICAL[sex]
    phones, each_phone = PHONES.copy(), (len(PHONES), 4)
    phones[:, FORMANTS] *= scale * rng.lognormal(0, TRACT_SPREAD)
    phones[:, FORMANTS] *= rng.lognormal(0, ACCENT_SPREAD, each_phone)
    phones[:, LEVELS] += rng.normal(0, LEVEL_SPREAD_DB, each_phone)
    phones[:, BANDWIDTH] *= rng.lognormal(0, 0.15)
    return Voice(phones, pitch * rng.lognormal(0, 0.12))


def _babble(voice: Voice, times: NDArray, rng: Generator) -> NDArray:
    """Return the phone's parameters at each time, gliding through random syllables."""
    n_syllables = int(times[-1] / 0.15) + 2  # enough even if all are as short as can be
    consonants = len(VOWELS) + rng.integers(len(CONSONANTS), size=n_syllables)
    vowels = rng.integers(len(VOWELS), size=n_syllables)
    pauses = np.full(n_syllables, -1)
    lengths = rng.uniform([0.05, 0.1, 0.1], [0.1, 0.18, 0.3], (n_syllables, 3))
    lengths[:, 2] *= rng.random(n_syllables) < 0.25

    phones = voice.phones[np.column_stack([consonants, vowels, pauses]).ravel()]
    phones[:, FORMANTS] *= rng.lognormal(0, 0.02, (len(phones), 4))  # never the same twice
    held = phones[lengths.cumsum().searchsorted(times)]
    held[1:-1] = (held[:-2] + held[1:-1] + held[2:]) / 3
    return held.astype(np.float32)


def _excite(pitch: NDArray, voicing: NDArray, hop: int, rng: Generator) -> NDArray:
    """Return glottal pulses and breath, a row a hop; the pitch is in cycles a sample."""
    cycles = np.floor(pitch.repeat(hop).cumsum())
    pulses = (np.diff(cycles, prepend=0) > 0).reshape(-1, hop)
    breath = rng.standard_normal(pulses.shape, dtype=np.float32)
    height = (voicing / np.sqrt(pitch)).astype(np.float32)  # the same power at any pitch
    return height[:, None] * pulses + (1 - 0.9 * voicing[:, None]) * breath


def _resonate(phones: NDArray, frequencies: NDArray) -> NDArray:
    """Return the vocal tract's gain, of shape (n_hops, n_frequencies)."""
    detuning = (frequencies - phones[:, FORMANTS, None]) / phones[:, BANDWIDTH, None, None]
    return np.einsum("tk,tkf->tf", 10 ** (phones[:, LEVELS] / 20), 1 / (1 + detuning**2))


def _filter(source: NDArray, gains: NDArray) -> NDArray:
    """Apply a gain that varies with time, by overlap-add; the result is two hops shorter."""
    hop = source.shape[1]
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    frames = window * irfft(gains[:-1] * rfft(window * np.hstack([source[:-1], source[1:]])))
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()


def _speak(voice: Voice, channel: Channel, duration: float, rate: int, rng: Generator) -> NDArray:
    n_samples, hop = round(duration * rate), round(HOP * rate)
    times = np.arange(n_samples // hop + 3) * HOP
    frequencies = rfftfreq(2 * hop, 1 / rate).astype(np.float32)
    phones = _babble(voice, times, rng)
    intonation = 1 + 0.12 * np.sin(rng.uniform(3, 8) * times + rng.uniform(0, 2 * np.pi))
    source = _excite(voice.pitch * intonation / rate, phones[:, VOICING], hop, rng)

    decibels = np.interp(frequencies, np.linspace(0, 4000, len(channel.gains)), channel.gains)
    gains = _resonate(phones, frequencies) * 10 ** (decibels.astype(np.float32) / 20)
    speech = _filter(source, gains)[:n_samples]
    noise = 10 ** (-channel.snr / 20) * rng.standard_normal(n_samples, dtype=np.float32)
    samples = speech + speech.std() * noise
    return 0.5 * samples / np.abs(samples).max()
