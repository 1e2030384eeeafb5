"""Kaldi's log mel filter bank, with the settings that a network was trained on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skspk._base.messages import quote
from skspk.features.filters import Bank, Framing, make_filters
from skspk.features.recordings import Mono
from skspk.features.spectra import Spectrogram
from skspk.gmm.mixture import Array

if TYPE_CHECKING:
    from skspk.features.neural.network import Network

FRAME_LENGTH, FRAME_STEP = 0.025, 0.01
LOWEST_RATE, USUAL_RATE, HIGHEST_RATE = 8000, 16000, 48000
RATES = {"at_least": LOWEST_RATE, "at_most": HIGHEST_RATE}
# The window and the largest sample, from 3D-Speaker's speakerlab/process/processor.py and
# WeSpeaker's wespeaker/dataset/processor.py. Both leave all else at Kaldi's defaults.
FRAMEWORKS = {"3d-speaker": ("povey", 1.0), "wespeaker": ("hamming", 2.0**15)}
# Their own export scripts write no metadata, but name the input and the output.
_EXPORTERS = {("feature", "embedding"): "3d-speaker", ("feats", "embs"): "wespeaker"}
_PREEMPHASIS, _LOWEST_HZ = 0.97, 20.0
# Kaldi floors the bands at a fixed value, which would swallow a faint recording. Outside these
# powers, 40 dB below full scale and full scale, the floor follows the recording's level.
_USUAL_POWERS = 1e-4, 1.0


@dataclass(frozen=True)
class FilterBank:
    """The settings in which networks differ."""

    rate: int
    n_bands: int
    window: str
    full_scale: float

    def apply(self, audio: Mono) -> tuple[Array, Array]:
        """Return the log bands and the power of every whole frame, without dither."""
        length, step = int(FRAME_LENGTH * self.rate), int(FRAME_STEP * self.rate)
        framing = Framing(self.rate, length, step, _PREEMPHASIS, False, self.window)
        bank = Bank("kaldi", self.n_bands, _LOWEST_HZ, self.rate / 2)
        spectrogram = Spectrogram.of(audio, framing)
        bands = spectrogram.band_powers(make_filters(framing, bank))
        powers = spectrogram.energies / length
        power = powers.mean(dtype=np.float64)
        # Once the mean is subtracted, the scale of the samples shows only in the floor.
        floor = np.finfo(np.float32).eps / self.full_scale**2 * (power / power.clip(*_USUAL_POWERS))
        np.maximum(bands, np.float32(max(floor, 1e-35)), out=bands)
        return np.log(bands, out=bands).T, powers


def trained_filter_bank(
    network: "Network", framework: str | None, rate: int | None, is_fitted: bool
) -> FilterBank:
    """Follow the metadata, under sherpa-onnx's keys, and the arguments where there is none.

    A system that ``is_fitted`` without a rate was fitted at the usual one, and keeps it.
    """
    metadata = network.metadata
    framework = _settle(metadata.get("framework"), framework, "framework")
    framework = framework or _EXPORTERS.get(network.names)
    choices = " or ".join(map(repr, FRAMEWORKS))
    if framework is None:
        raise ValueError(f"it does not say what trained it. Pass framework={choices}.")
    if framework not in FRAMEWORKS:
        raise ValueError(f"it was trained by {quote(framework)}, not by {choices}.")
    if (kind := metadata.get("feature_normalize_type", "")) not in ("", "global-mean"):
        raise ValueError(f"it wants its bands normalised by {quote(kind)}, not by their means.")
    hertz = _settle(metadata.get("sample_rate"), rate, "network_rate")
    # Both frameworks use 80 bands at 16 kHz, and fewer for telephone speech.
    if not (hertz or is_fitted or network.n_bands == 80):
        raise ValueError(
            f"it does not say its sample rate, and has {network.n_bands} bands, not the 80 that "
            "are usual at 16 kHz. Pass network_rate=8000, or whichever rate it was trained at."
        )
    hertz = hertz or str(USUAL_RATE)
    if not (hertz.isdecimal() and LOWEST_RATE <= float(hertz) <= HIGHEST_RATE):
        raise ValueError(
            f"its sample rate, {quote(hertz)}, is not from {LOWEST_RATE} to {HIGHEST_RATE} Hz."
        )
    window, full_scale = FRAMEWORKS[framework]
    full_scale = {"0": 2.0**15, "1": 1.0}.get(metadata.get("normalize_samples", ""), full_scale)
    return FilterBank(int(hertz), network.n_bands, window, full_scale)


def _settle(stated: str | None, given: object, parameter: str) -> str | None:
    if given is None:
        return stated
    if stated not in (None, str(given)):
        raise ValueError(
            f"its metadata says {quote(stated)}, against {parameter}={given!r}. Leave that out."
        )
    return str(given)
