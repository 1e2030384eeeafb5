"""Seeded simulations of the channels that speech passes through."""

import hashlib
from typing import Any, Self

import numpy as np
import soxr
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skspk._base.validation import check_labels, check_number
from skspk.features._base import UtteranceTransformer
from skspk.features.recordings import Mono, list_recordings, map_recordings
from skspk.gmm.mixture import Array
from skspk.io import read_audio

_FILTER_SECONDS = 0.032
_N_GAINS = 7
_MU = 255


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
            return Mono(*self._simulate(samples, rate, session, own.spawn(1)[0]))

        return np.fromiter(map_recordings(simulate, recordings), object, len(recordings))

    def _seeded(self, key: bytes) -> np.random.Generator:
        return np.random.default_rng([self.random_state, *hashlib.sha256(key).digest()[:8]])

    def _simulate(
        self, samples: Array, rate: int, session: np.random.Generator, rng: np.random.Generator
    ) -> tuple[Array, int]:
        raise NotImplementedError

    def _colour_and_add_noise(
        self,
        samples: Array,
        rate: int,
        band: tuple[float, float],
        session: np.random.Generator,
        rng: np.random.Generator,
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
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.two_d_array = False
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
        self, samples: Array, rate: int, session: np.random.Generator, rng: np.random.Generator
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
        self, samples: Array, rate: int, session: np.random.Generator, rng: np.random.Generator
    ) -> tuple[Array, int]:
        from scipy.signal import oaconvolve

        n_taps = int(rate * session.uniform(0.1, 0.4))  # The time to decay by 60 dB.
        echoes = session.standard_normal(n_taps) * np.logspace(0, -3, n_taps)
        echoes *= 10 ** (-session.uniform(5, 20) / 20) / np.linalg.norm(echoes)
        echoes[0] = 1
        in_room = oaconvolve(samples, echoes.astype(np.float32))[: len(samples)]
        return self._colour_and_add_noise(in_room, rate, (0, rate / 2), session, rng), rate
