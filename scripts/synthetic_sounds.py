"""Random sounds that are not speech, to train on."""

import numpy as np
from scipy.fft import irfft, rfft
from scipy.signal import oaconvolve

RATE = 8000
N = 4 * RATE
TIME = np.arange(N) / RATE


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def unit(sound):
    return sound / (sound.std() + 1e-12)


def wander(rng, per_second, n=N):
    """A random curve of unit spread, which turns so many times a second."""
    knots = rng.standard_normal(int(n / RATE * per_second) + 2)
    return np.interp(np.arange(n) * (per_second / RATE), np.arange(len(knots)), knots)


def colour(rng, sound, spread=10):
    """Pass a sound through fixed, random resonances."""
    spectrum = rfft(sound.astype(np.float32), N)
    knots = rng.normal(0, rng.uniform(0, spread), rng.integers(3, 30))
    place = np.linspace(0, 1, len(spectrum))
    decibels = np.interp(place**0.7, np.linspace(0, 1, len(knots)), knots)
    return irfft(spectrum * 10 ** ((decibels + rng.uniform(-30, 8) * place**0.5) / 20))[
        : len(sound)
    ]


def reverberate(rng, sound, rate=RATE):
    n_taps = int(rate * rng.uniform(0.15, 1.1))
    echoes = rng.standard_normal(n_taps) * np.logspace(0, -3, n_taps)
    echoes *= 10 ** (rng.uniform(-12, 12) / 20) / np.linalg.norm(echoes)
    echoes[0] = 1
    return oaconvolve(sound.astype(np.float32), echoes.astype(np.float32))[: len(sound)]


def timbre(rng):
    """The amplitudes of 200 harmonics."""
    numbers = np.arange(1, 201)
    amplitudes = numbers ** -rng.uniform(0, 2.2) * rng.lognormal(0, rng.uniform(0, 1), 200)
    amplitudes[1::2] *= rng.choice([1, 1, 1, 0.1])
    return amplitudes * (numbers <= rng.choice([1, 4, 10, 200, 200, 200, 200]))


def oscillate(pitch, amplitudes):
    harmonics = np.array(amplitudes[: max(1, int(0.55 * RATE / pitch.max()))])
    table = unit(irfft(np.r_[0, harmonics * 1j], 4096))
    return table[(np.cumsum(pitch) * (4096 / RATE)).astype(int) % 4096]


def envelope(n, attack, decay, release=0.02):
    time = TIME[:n]
    return (
        np.minimum(1, time / attack) * np.minimum(1, time[::-1] / release) * np.exp(-time / decay)
    )


def melody(rng):
    """One instrument: plucked, bowed or blown, with slides, vibrato and a brightness that moves."""
    sound, start, beat = np.zeros(2 * N), 0, log_uniform(rng, 0.07, 0.6)
    root, bright, legato = log_uniform(rng, 55, 900), timbre(rng), rng.uniform(0.5, 1.8)
    dull = bright * np.exp(-np.arange(200) * rng.uniform(0, 0.8))
    attack, decay = log_uniform(rng, 0.002, 0.12), log_uniform(rng, 0.08, 8)
    vibrato, slide = rng.choice([0, 0, 0.005, 0.02]), rng.choice([0, 0, 0.02, 0.06])
    rests, breath = rng.choice([0, 0.15, 0.4]), log_uniform(rng, 0.001, 0.15)
    while start < N:
        gap = int(RATE * beat * rng.choice([1, 1, 1, 2, 3]) * rng.uniform(0.9, 1.1))
        n = min(N, int(gap * legato))
        if start == 0 or rng.random() > rests:
            bend = vibrato * np.sin(36 * TIME[:n]) + rng.normal(0, slide) * np.exp(-TIME[:n] / 0.04)
            pitch = root * 2 ** (rng.integers(-7, 8) / 12) * (1 + bend)
            shape = envelope(n, attack, decay, attack + 0.01)
            note = shape * oscillate(pitch, bright) + (1 - shape) * oscillate(pitch, dull)
            note += breath * rng.standard_normal(n)
            sound[start : start + n] += note * shape * rng.lognormal(0, 0.4)
        start += gap
    return colour(rng, sound[:N])


def impacts(rng):
    """Clicks, crackles, knocks, steps and drums."""
    sound, beat, is_regular = np.zeros(N), log_uniform(rng, 0.03, 0.9), rng.random() < 0.4
    for _ in range(rng.integers(1, 5)):
        decay = log_uniform(rng, 0.0005, 0.15)
        n = int(5 * decay * RATE)
        ring = oscillate(log_uniform(rng, 60, 3000) * (1 + rng.normal(0, 0.3) * TIME[:n]), [1.0])
        hit = unit(colour(rng, rng.standard_normal(n), 15)) + rng.choice([0, 0, 3]) * ring
        grid = np.arange(0, N, int(beat * RATE))
        onsets = (
            grid[rng.random(len(grid)) < 0.6] if is_regular else rng.integers(N, size=len(grid))
        )
        strikes = np.zeros(N)
        strikes[onsets] = rng.lognormal(0, 0.3 if is_regular else 1.2, len(onsets))
        sound += oaconvolve(strikes, hit * np.exp(-TIME[:n] / decay))[:N]
    return sound


def music(rng):
    parts = [melody(rng) for _ in range(rng.integers(2, 5))] + [impacts(rng)] * rng.integers(2)
    return sum(unit(part) * rng.lognormal(0, 0.6) for part in parts)


def engine(rng):
    """A rough buzz that revs up and down."""
    revs = wander(rng, log_uniform(rng, 0.3, 5)) * rng.uniform(0, 0.45)
    jitter = wander(rng, 80) * log_uniform(rng, 0.001, 0.05)
    buzz = oscillate(log_uniform(rng, 15, 450) * np.exp(revs + jitter), timbre(rng))
    roar = rng.standard_normal(N) * (1 + rng.random() * buzz) * log_uniform(rng, 0.02, 1.5)
    load = np.exp(revs * rng.uniform(0, 4) + wander(rng, 5) * rng.uniform(0, 0.4))
    return shifting(rng, buzz + roar, log_uniform(rng, 0.3, 3)) * load


def shifting(rng, sound, per_second):
    """Fade between two colourings of a sound."""
    share = 0.5 + 0.5 * np.tanh(wander(rng, per_second) * rng.uniform(0, 2))
    return share * unit(colour(rng, sound)) + (1 - share) * unit(colour(rng, sound))


def bursts(rng, shortest, longest):
    """An envelope that comes and goes."""
    gate, start = np.zeros(2 * N), 0
    while start < N:
        n = int(RATE * log_uniform(rng, shortest, longest))
        attack, release = log_uniform(rng, 0.005, 0.2, 2)
        gate[start : start + n] = envelope(n, attack, 3, release) * rng.lognormal(0, 0.5)
        start += n + int(RATE * log_uniform(rng, 0.03, 0.8))
    return gate[:N]


def calls(rng):
    """Sirens, squeaks, birds and other cries, above the pitch of speech."""
    contour = wander(rng, log_uniform(rng, 0.7, 14)) * rng.uniform(0.02, 0.22)
    jitter = wander(rng, 150) * log_uniform(rng, 0.001, 0.04)
    pitch = rng.choice([rng.uniform(400, 650), log_uniform(rng, 500, 3000)])
    sound = oscillate(pitch * np.exp(contour + jitter), timbre(rng))
    sound = shifting(rng, sound + rng.standard_normal(N) * log_uniform(rng, 0.003, 0.4), 3)
    return sound * (bursts(rng, *rng.choice([(0.05, 0.4), (0.3, 2)])) if rng.random() < 0.8 else 1)


def signals(rng):
    """Tones, beeps, dialling and hum."""
    period = log_uniform(rng, 0.1, 2)
    notes = (TIME / period).astype(int) * rng.integers(2)
    low, high = rng.choice([(45, 130), (100, 3500), (300, 2000)])
    sound = sum(
        oscillate(log_uniform(rng, low, high, 41)[notes], timbre(rng) if rng.integers(2) else [1.0])
        for _ in range(rng.integers(1, 3))
    )
    return sound * (TIME / period % 1 < rng.choice([0.2, 0.5, 0.5, 0.8, 1, 1]))


def steady_noise(rng):
    return colour(rng, rng.standard_normal(N), 6)


def gusts(rng):
    """Wind, waves, rustling and breath."""
    sound = shifting(rng, rng.standard_normal(N), log_uniform(rng, 0.5, 10))
    if rng.random() < 0.4:
        return sound * bursts(rng, 0.08, 1.5)
    return sound * np.exp(wander(rng, log_uniform(rng, 0.5, 30)) * rng.uniform(0.1, 1.3))


KINDS = [melody, melody, music, music, engine, engine, calls, impacts, signals, gusts]


def draw_sound(rng):
    """Four seconds of one kind of sound, perhaps in a room, perhaps clipped."""
    sound = unit(KINDS[rng.integers(len(KINDS))](rng))
    if rng.random() < 0.45:
        sound = unit(reverberate(rng, sound))
    return (np.tanh(sound) if rng.random() < 0.1 else sound).astype(np.float32)
