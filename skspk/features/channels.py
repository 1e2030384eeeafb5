"""Seeded simulations of the channels that speech passes through."""

import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import fft
from sklearn.utils import Tags

from skspk._base.validation import check_labels, check_number
from skspk.features._base import UtteranceTransformer
from skspk.features.front_end import taking_recordings
from skspk.features.recordings import Simulated, list_recordings, map_recordings
from skspk.gmm.mixture import Array
from skspk.io import read_audio

_FILTER_SECONDS = 0.032
_N_GAINS = 7
_MU = 255
_CODEC_SECONDS = (0.012, 0.036)


class _Channel(UtteranceTransformer):
    gain_std: float
    snr_range: tuple[float, float]
    random_state: int

    def fit(self, X: Any, y: Any = None, sessions: ArrayLike | None = None) -> Self:
        """Do nothing: the simulation learns nothing."""
        return self

    def fit_transform(self, X: Any, y: Any = None, sessions: ArrayLike | None = None) -> Any:
        """The same as `transform`."""
        return self.transform(X, sessions)

    def transform(self, X: Any, sessions: ArrayLike | None = None) -> Any:
        """Return an object array with a ``(samples, rate)`` pair for each recording.

        Recordings with equal ``sessions`` share a channel; without them, each has its own. A
        result depends on the recording, its session and the seed, never on the other recordings.
        """
        check_number(self, "gain_std", at_least=0)
        check_number(self, "random_state", whole=True, at_least=0)
        recordings = list_recordings(X)
        names = None if sessions is None else check_labels(sessions, len(recordings), "sessions")

        def simulate(row: int, recording: Any) -> tuple[Array, int]:
            samples, rate = read_audio(recording)
            own = self._seeded(samples.tobytes())
            session = own if names is None else self._seeded(str(names[row]).encode())
            return Simulated(*self._simulate(samples, rate, session, own.spawn(1)[0]))

        return np.fromiter(map_recordings(simulate, recordings), object, len(recordings))

    def _seeded(self, key: bytes) -> Generator:
        return np.random.default_rng([self.random_state, *hashlib.sha256(key).digest()[:8]])

    def _simulate(
        self, samples: Array, rate: int, session: Generator, rng: Generator
    ) -> tuple[Array, int]:
        raise NotImplementedError

    def _colour_and_add_noise(
        self,
        samples: Array,
        rate: int,
        band: tuple[float, float],
        session: Generator,
        rng: Generator,
    ) -> Array:
        from scipy.signal import firwin2, oaconvolve  # Slow to import, and seldom needed.

        hertz = np.linspace(0, rate / 2, 257)
        passes = (band[0] <= hertz) & (hertz <= band[1])
        gains = session.normal(0, self.gain_std, _N_GAINS)
        response = 10 ** (np.interp(hertz, np.linspace(*band, _N_GAINS), gains) / 20)
        noise_colour = (1 + hertz / 200) ** -session.uniform(0, 1)
        snr = session.uniform(*self.snr_range)

        def shape(signal: Array, amplitudes: Array) -> Array:
            taps = firwin2(int(_FILTER_SECONDS * rate) | 1, hertz, amplitudes * passes, fs=rate)
            return oaconvolve(signal, taps.astype(np.float32), mode="same")

        speech = shape(samples, response)
        noise = shape(rng.standard_normal(len(samples), np.float32), noise_colour)
        return speech + noise * np.float32(10 ** (-snr / 20) * speech.std() / (noise.std() or 1))

    def __sklearn_tags__(self) -> Tags:
        tags = taking_recordings(super().__sklearn_tags__())
        tags.requires_fit = False
        return tags


class TelephoneChannel(_Channel):
    """Simulate a telephone call: 8 kHz, 300-3400 Hz, a handset, coloured noise and µ-law.

    Maps a list of paths or ``(samples, rate)`` pairs to ``(samples, 8000)`` pairs.

    Parameters
    ----------
    gain_std : float, default=5.0
        The spread, in dB, of a handset's gains at seven frequencies.
    snr_range : pair of float, default=(12, 30)
        Each session's signal-to-noise ratio is drawn from this range, in dB.
    random_state : int, default=0

    Examples
    --------
    >>> from skspk.datasets import TelephoneChannel, make_voices
    >>> voices = make_voices(sample_rate=16000)
    >>> calls = TelephoneChannel().transform(voices.data[:4], sessions=voices.session[:4])
    >>> samples, rate = calls[0]
    >>> calls.shape, rate
    ((4,), 8000)
    """

    def __init__(
        self,
        *,
        gain_std: float = 5.0,
        snr_range: tuple[float, float] = (12, 30),
        random_state: int = 0,
    ) -> None:
        self.gain_std = gain_std
        self.snr_range = snr_range
        self.random_state = random_state

    def _simulate(
        self, samples: Array, rate: int, session: Generator, rng: Generator
    ) -> tuple[Array, int]:
        samples = soxr.resample(samples, rate, 8000) if rate != 8000 else samples
        if len(samples) == 0:
            raise ValueError("it is too short to hold one sample at 8000 Hz. Remove it.")
        call = self._colour_and_add_noise(samples, 8000, (300, 3400), session, rng)
        return _through_mu_law(call / max(2 * np.abs(call).max(), 1e-30)), 8000


def _through_mu_law(samples: Array) -> Array:
    """Quantise to 8 bits on the µ-law curve, and expand again."""
    steps_per_nat = np.float32(127 / np.log1p(_MU))
    codes = np.round(np.log1p(_MU * np.abs(samples)) * steps_per_nat)
    return np.copysign(np.expm1(codes / steps_per_nat) / _MU, samples)


class RoomChannel(_Channel):
    """Simulate another room and microphone: reverberation, a frequency response and noise.

    Maps a list of paths or ``(samples, rate)`` pairs to pairs at the same rates. It stands in for
    a second session of a speaker who has only one.

    Parameters
    ----------
    gain_std : float, default=4.0
        The spread, in dB, of a microphone's gains at seven frequencies.
    snr_range : pair of float, default=(15, 40)
        Each session's signal-to-noise ratio is drawn from this range, in dB.
    random_state : int, default=0

    Examples
    --------
    >>> from skspk.datasets import RoomChannel, make_voices
    >>> recordings = make_voices().data[:2]
    >>> RoomChannel().transform(recordings)[0][0].shape == recordings[0][0].shape
    True
    """

    def __init__(
        self,
        *,
        gain_std: float = 4.0,
        snr_range: tuple[float, float] = (15, 40),
        random_state: int = 0,
    ) -> None:
        self.gain_std = gain_std
        self.snr_range = snr_range
        self.random_state = random_state

    def _simulate(
        self, samples: Array, rate: int, session: Generator, rng: Generator
    ) -> tuple[Array, int]:
        from scipy.signal import oaconvolve

        n_taps = int(rate * session.uniform(0.1, 0.4))  # The time to decay by 60 dB.
        echoes = session.standard_normal(n_taps) * np.logspace(0, -3, n_taps)
        echoes *= 10 ** (-session.uniform(5, 20) / 20) / np.linalg.norm(echoes)
        echoes[0] = 1
        in_room = oaconvolve(samples, echoes.astype(np.float32))[: len(samples)]
        return self._colour_and_add_noise(in_room, rate, (0, rate / 2), session, rng), rate


class RandomChannel(_Channel):
    """Simulate any channel: each session draws its own mix of what recordings go through.

    A session may get a room, a microphone's response, a band limit such as the telephone's,
    steady or fluctuating noise, distortion, µ-law and the artefacts of a lossy codec. About one in
    eight is left nearly clean. Maps a list of recordings to ``(samples, rate)`` pairs of the same
    rates and lengths.

    Parameters
    ----------
    gain_std : float, default=5.0
        The typical spread, in dB, of a microphone's gains.
    snr_range : pair of float, default=(5, 40)
        A noisy session's signal-to-noise ratio is drawn from this range, in dB.
    noises : list of recordings, default=None
        Half of the noisy sessions get one of these, and the rest get synthetic noise. A file is
        read each time that it is drawn, so ``(samples, rate)`` pairs are faster.
    random_state : int, default=0

    Examples
    --------
    >>> from skspk.datasets import RandomChannel, make_voices
    >>> recordings = make_voices().data[:3]
    >>> copies = RandomChannel().transform(recordings, sessions=["hall", "hall", "car"])
    >>> copies[0][0].shape == recordings[0][0].shape
    True
    """

    def __init__(
        self,
        *,
        gain_std: float = 5.0,
        snr_range: tuple[float, float] = (5, 40),
        noises: Sequence[Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.gain_std = gain_std
        self.snr_range = snr_range
        self.noises = noises
        self.random_state = random_state

    def _simulate(
        self, samples: Array, rate: int, session: Generator, rng: Generator
    ) -> tuple[Array, int]:
        is_harsh = session.random() > 1 / 8
        in_room, is_noisy, is_narrow, is_clipped, is_companded, is_coded = is_harsh & (
            session.random(6) < (0.35, 0.5, 0.4, 0.15, 0.1, 0.25)
        )
        # Every linear stage is a product in one long spectrum.
        size = fft.next_fast_len(len(samples) + (rate if in_room else rate // 16), real=True)
        hertz = fft.rfftfreq(size, 1 / rate).astype(np.float32)
        spectrum = fft.rfft(samples, size)
        spectrum *= _random_response(hertz, self.gain_std * session.uniform(0, 1.5), session)
        if in_room:
            spectrum *= fft.rfft(_random_room(rate, session), size)
        band = _random_band(hertz, session) if is_narrow else np.float32(1)
        spectrum *= band
        if is_noisy:
            snr, is_in_band = session.uniform(*self.snr_range), session.random() < 0.8
            noise = self._noise(hertz, size, rate, session, rng) * (band if is_in_band else 1)
            # The noise fills the padding too, where there is no speech.
            gain = 10 ** (-snr / 20) * np.sqrt(size / len(samples)) * np.linalg.norm(spectrum)
            spectrum += noise * np.float32(gain / (np.linalg.norm(noise) or 1))
        heard = fft.irfft(spectrum, size)[: len(samples)]
        heard /= max(2 * np.abs(heard).max(), 1e-30)
        if is_clipped:
            limit = np.float32(np.exp(session.uniform(-0.4, 1.6)) * heard.std() + 1e-30)
            is_soft = session.random() < 0.5
            heard = limit * np.tanh(heard / limit) if is_soft else heard.clip(-limit, limit)
        if is_coded:
            heard = _through_random_codec(heard, rate, session)
        return (_through_mu_law(heard) if is_companded else heard), rate

    def _noise(
        self, hertz: Array, size: int, rate: int, session: Generator, rng: Generator
    ) -> Array:
        """The spectrum of ``size`` samples of a session's noise."""
        if self.noises is not None and len(self.noises) and session.random() < 0.5:
            recording = self.noises[int(session.integers(len(self.noises)))]
            noise = soxr.resample(*read_audio(recording), rate)
            return fft.rfft(np.resize(np.roll(noise, rng.integers(len(noise))), size))
        noise = rng.random(size, np.float32) - np.float32(0.5)
        if session.random() < 0.4:
            n_swells = 2 + int(size / rate * np.exp(session.uniform(0, 3)))
            noise *= _stretch(10 ** (rng.normal(0, session.uniform(2, 9), n_swells) / 20), size)
        colour = (1 + hertz / 200) ** -max(0, session.uniform(-0.3, 1.3))
        return fft.rfft(noise) * colour * _random_response(hertz, session.uniform(0, 7), session)


def _stretch(values: Array, size: int) -> Array:
    """Interpolate evenly spaced values to ``size`` of them."""
    places = np.linspace(0, len(values) - 1, size)
    return np.interp(places, np.arange(len(values)), values).astype(np.float32)


def _random_response(hertz: Array, gain_std: float, rng: Generator) -> Array:
    """Amplitudes with a few bumps, closer together at low frequencies."""
    gains = rng.normal(0, gain_std, rng.integers(3, 14))
    knots = hertz[-1] * np.linspace(0, 1, len(gains)) ** 1.7
    return np.exp(np.interp(hertz, knots, gains * np.log(10) / 20).astype(np.float32))


def _random_room(rate: int, rng: Generator) -> Array:
    """An impulse response, in which the high frequencies die first."""
    n_taps = int(rate * rng.uniform(0.1, 0.9))  # The time to decay by 60 dB.
    white = rng.standard_normal(n_taps + 3, np.float32)
    low = (white[3:] + white[2:-1] + white[1:-2] + white[:-3]) / 4
    fall = np.linspace(0, np.log(1e-3), n_taps, dtype=np.float32)
    echoes = low * np.exp(fall) + (white[3:] - low) * np.exp(fall * rng.uniform(1, 1.8))
    echoes *= 10 ** (rng.uniform(-15, 12) / 20) / np.linalg.norm(echoes)
    echoes[0] = 1
    return echoes


def _random_band(hertz: Array, rng: Generator) -> Array:
    """The amplitudes of a telephone's band, of audio that was once at 8 kHz, or of any other."""
    low, high = [
        (rng.uniform(150, 400), rng.uniform(3200, 3800)),
        (0, rng.uniform(3600, 4000)),
        (max(0, rng.uniform(-300, 300)), rng.uniform(2800, 7800)),
    ][rng.choice(3, p=(0.25, 0.25, 0.5))]
    depth, slope = rng.uniform(40, 120), np.exp(rng.uniform(-3.5, -0.5))  # In dB, and dB/Hz.
    loss = np.maximum(slope * (hertz - high), 40 * (low - hertz) / (low + 1)).clip(0, depth)
    return np.exp(loss * (-np.log(10) / 20)).astype(np.float32)


def _through_random_codec(samples: Array, rate: int, rng: Generator) -> Array:
    """Quantise short spectra coarsely, which adds noise under the peaks and leaves holes."""
    hop = 32 * max(1, round(rng.uniform(*_CODEC_SECONDS) * rate / 32))
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    blocks = np.pad(samples, (hop, hop + -len(samples) % hop)).reshape(-1, hop)
    frames = np.hstack([blocks[:-1], blocks[1:]]) * window
    bands = fft.dct(frames, norm="ortho").reshape(len(frames), 16, -1)
    power = np.einsum("fbk,fbk->fb", bands, bands) / bands.shape[2] + np.float32(1e-20)
    # The step follows a band's level, down to floors set by the frame and by the recording.
    own, frame, recording = (10 ** (rng.uniform((-10, -30, -55), (4, 10, -18)) / 10)).tolist()
    steps = np.sqrt(own * power + frame * power.mean(1, keepdims=True) + recording * power.mean())
    bands = np.rint(bands / steps[..., None]) * steps[..., None]
    frames = fft.idct(bands.reshape(frames.shape), norm="ortho") * window
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(samples)]
