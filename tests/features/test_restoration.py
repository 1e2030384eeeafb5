from pathlib import Path

import numpy as np
import pytest
import soxr
from numpy.testing import assert_allclose

from skspk import CepstralFeatures, ProsodicFeatures
from skspk.datasets import make_voices
from skspk.features import restoration, spectra
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.filters import Framing
from skspk.features.layers import load_weights
from skspk.features.recordings import Mono
from skspk.io import read_audio

RATE = 16000


def analyse(samples):
    return Analysis.of(Mono(np.float32(samples), RATE), packaged_analyser())


def cepstra(samples, restore, rate=RATE, **settings):
    settings = {"sample_rate": rate, "vad": False, "delta_order": 0} | settings
    front_end = CepstralFeatures(restore=restore, narrowband="upsample", **settings)
    return np.asarray(front_end.transform([(np.float32(samples), rate)])[0])


@pytest.fixture(scope="module")
def voice():
    samples = make_voices(1, n_background=0, sample_rate=RATE).data[0][0]
    return samples + np.float32(
        np.random.default_rng(0).normal(0, 0.02 * samples.std(), len(samples))
    )


@pytest.fixture(scope="module")
def speech(librispeech):
    """Of people whom the network has not heard."""
    return [read_audio(path)[0] for path in librispeech.data[librispeech.role == "test"][::130]]


def behind(samples, noise):
    noise = np.resize(noise, len(samples))
    return samples + noise * samples.std() / noise.std() / 10 ** (15 / 20)


DAMAGE = {
    "hiss": lambda x: behind(x, np.random.default_rng(0).normal(size=len(x))),
    "buzz": lambda x: behind(x, np.sign(np.sin(2 * np.pi * 700 * np.arange(RATE) / RATE))),
    "call": lambda x: soxr.resample(soxr.resample(x, RATE, 8000), 8000, RATE)[: len(x)],
}


def distance(first, second, rows):
    """The mean square between the loud frames' cepstra, less their means."""
    return np.var(first[rows] - second[rows], axis=0).mean()


def loud_rows(samples):
    energies = (np.lib.stride_tricks.sliding_window_view(samples, 400)[::160] ** 2).mean(axis=1)
    return np.flatnonzero(energies > np.quantile(energies, 0.4))


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_speech_comes_nearer_to_the_original(speech, damage):
    before, after = (
        sum(distance(cepstra(damage(x), restore), cepstra(x, False), loud_rows(x)) for x in speech)
        for restore in (False, True)
    )
    assert after < 0.8 * before


def test_clean_speech_stays_nearly_as_it_is(speech):
    for x in speech:
        plain, rows = cepstra(x, False), loud_rows(x)
        assert distance(cepstra(x, True), plain, rows) < 0.03 * plain[rows].var(axis=0).mean()


def test_the_network_matches_a_float64_loop():
    w = {name: np.float64(array) for name, array in load_weights("restoration").items()}
    levels = np.float32(np.random.default_rng(1).normal(-4, 2, (40, 64)))
    restorer = packaged_analyser().restorer
    pairs, outline = restorer.describe(np.float64(levels))
    hidden = pairs @ w["first"] + w["first_bias"] + outline @ w["outline"]
    for i, gap in enumerate(restorer.dilations):
        wide, bias = np.pad(hidden, ((gap, gap), (0, 0))), w[f"bias{i}"]
        seen = [np.tensordot(wide[t : t + 2 * gap + 1 : gap], w[f"taps{i}"]) for t in range(20)]
        hidden = hidden + np.maximum(seen + bias + hidden.mean(axis=0) @ w[f"whole{i}"], 0)
    out = hidden @ w["last"] + w["last_bias"]
    expected = (out[:, 128:] - pairs) / (1 + np.exp(-out[:, :128])) / 0.4
    assert_allclose(restorer.run(levels)[0].ravel(), expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("gain", [1e-6, 1e4])
def test_the_level_does_not_matter(voice, gain):
    assert_allclose(cepstra(gain * voice, True), cepstra(voice, True), atol=2e-3)


def test_a_spectrogram_in_blocks_gets_the_same_repair(voice, monkeypatch):
    whole = cepstra(np.tile(voice, 4), True)
    monkeypatch.setattr(spectra, "_MOST_KEPT_FRAMES", 0)
    assert_allclose(cepstra(np.tile(voice, 4), True), whole, atol=1e-5)


def test_another_framing_gets_the_repair_of_the_same_moment(voice):
    noisy = np.pad(DAMAGE["buzz"](voice), (3200, 0))
    front_end = CepstralFeatures(restore=True, sample_rate=RATE, delta_order=0)
    (usual,) = front_end.transform([(np.float32(noisy), RATE)])
    rows = np.rint((usual.times - 0.0125) * 200).astype(int)
    other, plain = (cepstra(noisy, restore, frame_step=0.005)[rows] for restore in (True, False))
    assert np.abs(other - usual).mean() < 0.3 * np.abs(plain - usual).mean()


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("seconds", [0.026, 0.05, 0.33, 7])
def test_any_length_and_rate_gives_finite_features_around_digital_silence(rate, seconds):
    samples = np.float32(np.random.default_rng(2).normal(size=int(rate * seconds)))
    samples[len(samples) // 3 : len(samples) // 2] = 0
    (frames,) = ProsodicFeatures(restore=True, sample_rate=rate).transform([(samples, rate)])
    assert len(frames)
    assert np.isfinite(frames).all()


def test_silence_and_huge_samples_get_their_usual_errors():
    assert analyse(np.zeros(RATE)).restoration is None
    front_end = CepstralFeatures(restore=True, sample_rate=RATE)
    with pytest.raises(ValueError, match="silent"):
        front_end.transform([np.zeros(RATE)])
    with pytest.raises(ValueError, match="large"):
        front_end.transform([np.random.default_rng(3).normal(0, 1e14, RATE)])


@pytest.mark.parametrize("sound", ["hiss", "tune"])
def test_long_stretches_of_other_sounds_are_dropped_and_the_times_kept(speech, sound):
    x, time = speech[0][: 3 * RATE], np.arange(8 * RATE) / RATE
    tune = 0.5 * np.sign(np.sin(2 * np.pi * 220 * 2 ** (time // 0.25 % 12 / 12) * time))
    other = x.std() * (
        tune if sound == "tune" else np.random.default_rng(4).normal(0, 0.03, len(time))
    )
    front_end = ProsodicFeatures(restore=True, sample_rate=RATE)
    plain, among = front_end.transform([x, np.concatenate([other, x, other, x, other])])
    assert len(among) == pytest.approx(2 * len(plain), rel=0.35)
    assert np.all(np.abs(among.times[:, None] - [9.5, 20.5]).min(axis=1) < 1.9)
    assert np.mean(among.times > 15) == pytest.approx(0.5, abs=0.1)


def test_the_weights_come_with_their_credits():
    credits = Path(restoration.__file__).with_name("networks.txt").read_text()
    assert all(name in credits for name in ("restoration.npz", "LibriSpeech", "ESC-10", "CC BY"))


def test_a_model_of_calls_gets_half_of_the_lowering_and_nothing_added(voice):
    audio = analyse(DAMAGE["buzz"](voice))
    whole = audio.restoration.repair
    half = audio.restored(Framing(8000, 200, 80, 0.97, True)).repair
    assert whole.added.any()
    assert not half.added.any()
    assert_allclose(half.kept[:, :200] ** 2, whole.kept[:, :200], rtol=1e-5)
