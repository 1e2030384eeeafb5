import pickle

import numpy as np
import pytest
import soundfile
import soxr
from numpy.testing import assert_allclose
from scipy.signal import butter, firwin, oaconvolve, resample_poly, sosfilt

from skspk import CepstralFeatures, FeatureWarper
from skspk.datasets import TelephoneChannel, make_voices
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.bandwidth import is_narrow
from skspk.features.recordings import Mono
from skspk.features.speech import speech_problem

RATE = 16000
TIME = np.arange(3 * RATE) / RATE
HISS = np.random.default_rng(0).normal(size=30 * RATE)
NOT_SPEECH = {
    "nothing": np.empty(0),
    "silence": np.zeros(RATE),
    "offset": np.ones(RATE),
    "click": np.pad([1.0], RATE),
    "tone": np.sin(2 * np.pi * 440 * TIME),
    "beeps": np.sin(2 * np.pi * 1000 * TIME) * (TIME % 1 < 0.5),
    "hum": np.sin(2 * np.pi * 50 * TIME) + 0.01 * HISS[: len(TIME)],
    "siren": np.sin(2 * np.pi * 900 * TIME + 200 * np.sin(9 * TIME)),
    "scale": np.sign(np.sin(2 * np.pi * 220 * 2 ** (TIME // 0.25 / 12) * TIME)),
    "hiss": HISS,
    "padded hiss": np.pad(HISS[:8000], RATE),
}


def analyse(samples, rate=RATE, *origin):
    return Analysis.of(Mono(np.asarray(samples, np.float32), rate), packaged_analyser(), *origin)


def detect(samples, rate=RATE):
    return analyse(samples, rate).speech


@pytest.fixture(scope="module")
def voice():
    return make_voices(1, n_background=0, sample_rate=RATE).data[0][0]


@pytest.fixture(scope="module")
def among_pauses(voice):
    return np.float32(np.pad(voice, (10 * RATE, 17 * RATE)) + 0.001 * voice.std() * HISS)


@pytest.mark.parametrize("samples", NOT_SPEECH.values(), ids=NOT_SPEECH)
def test_other_sounds_have_a_problem_and_finite_measures(samples):
    found = detect(samples)
    assert "speech" in found.problem
    assert found.seconds == 0
    assert np.isfinite(found.bandwidth)


def test_synthetic_voices_are_speech_unless_too_short(voices, voice):
    assert min(detect(*audio).seconds for audio in voices.data) > 1.5
    assert "0.10 s of sound are too little speech" in detect(voice[8000:9600]).problem


def test_level_padding_rate_and_pauses_leave_the_measures_alone(voice, among_pauses):
    plain = detect(voice)
    for samples, rate in [
        (np.pad(1e-4 * voice, 12345), RATE),
        (soxr.resample(voice, RATE, 44100), 44100),
        (among_pauses, RATE),
    ]:
        found = detect(samples, rate)
        assert found.seconds == pytest.approx(plain.seconds, rel=0.15)
        assert found.bandwidth == pytest.approx(plain.bandwidth, rel=0.1)


def test_long_pauses_are_cut_and_nothing_else(voice, among_pauses):
    audio = analyse(among_pauses, RATE, "a.wav", 3)
    assert_allclose(audio.speech.spans.ravel()[[0, -1]], [10, 13], atol=0.3)
    cut = audio.without_pauses
    assert 3 < len(cut.samples) / RATE < 4
    assert np.sum(cut.samples**2) > 0.999 * np.sum(voice**2)
    assert (cut.source, cut.row) == ("a.wav", 3)
    for whole in (analyse(voice), analyse(HISS)):
        assert whole.without_pauses is whole


@pytest.mark.parametrize("edge", [3400, 5500, 7000])
def test_bandwidth_finds_the_edge_of_a_filter(voice, edge):
    limited = oaconvolve(voice, firwin(401, edge, window=("kaiser", 9), fs=RATE))
    assert detect(limited).bandwidth == pytest.approx(edge, abs=250)


def test_a_call_is_narrow_and_dull_speech_is_not(voice):
    call, _ = TelephoneChannel().transform([(voice, RATE)])[0]
    assert detect(call, 8000).bandwidth <= 4000
    assert is_narrow(soxr.resample(call, 8000, 48000), 48000)
    assert is_narrow(
        resample_poly(soxr.resample(voice, RATE, 8000), 2, 1, window=("kaiser", 8)), RATE
    )
    assert not is_narrow(oaconvolve(voice, firwin(401, 4400, window=("kaiser", 9), fs=RATE)), RATE)
    assert not is_narrow(sosfilt(butter(2, 1000, fs=RATE, output="sos"), voice), RATE)


def test_wide_band_synthetic_voices_are_never_narrow():
    corpus = make_voices(n_background=12, duration=1.0, sample_rate=RATE, random_state=1)
    assert not any(is_narrow(*audio) for audio in corpus.data)


def test_frames_alone_show_a_tone_or_a_scrap(voice):
    cepstra = CepstralFeatures(sample_rate=RATE).transform([voice, NOT_SPEECH["tone"]])
    speech, tone = pickle.loads(pickle.dumps(FeatureWarper().transform(cepstra)))
    assert speech_problem(speech) == ""
    assert "0.10 s" in speech_problem(speech[:10])
    assert "steady" in speech_problem(tone)
    assert "steady" in speech_problem(np.vstack([tone, tone]))


def test_real_speech_is_found_and_unheard_kinds_of_noise_are_not(shared_data):
    def refused(pattern, step):
        paths = sorted(shared_data.glob(pattern))[::step]
        return np.mean([bool(detect(*soundfile.read(p, 5 * RATE)).problem) for p in paths])

    assert refused("librispeech/test/**/*.ogg", 40) == refused("phones/test/**/*.ogg", 10) == 0
    assert min(refused("noise/fire/*.ogg", 2), refused("noise/chainsaw/*.ogg", 2)) >= 0.9
