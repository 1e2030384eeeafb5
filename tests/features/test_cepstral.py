import copy
import os
import pickle
from collections import OrderedDict

import librosa
import numpy as np
import pytest
import scipy.fft
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter, savgol_filter
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture

from skspk import CepstralFeatures, FeatureWarper
from skspk._base.caching import recent_results
from skspk._base.frames import agree
from skspk.datasets import make_voices
from skspk.features import spectra, spectral_kernels
from skspk.features.activity import find_speech
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.cepstra import Cepstra
from skspk.features.filters import Bank, Framing, make_filters
from skspk.features.recordings import Mono, Simulated
from skspk.io import Recording


@pytest.fixture
def noise():
    return np.random.default_rng(0).normal(0, 0.1, 16000 * 7).astype(np.float32)


@pytest.fixture(scope="module")
def wide():
    return list(make_voices(1, n_background=0, sample_rate=16000).data)


def resampled(audio, *rates):
    samples, rate = audio
    for new in rates:
        samples, rate = soxr.resample(samples, rate, new), new
    return samples, rate


def features_of(audio, **settings):
    return CepstralFeatures(**settings).fit_transform([audio])[0]


def centred_frames(samples, length, step):
    frames = sliding_window_view(np.float64(samples), length)[::step].T
    return frames - frames.mean(axis=0)


@pytest.mark.parametrize("scale", ["mel", "linear"])
def test_cepstra_and_deltas_match_librosa_and_scipy(noise, scale):
    frames = centred_frames(noise, 400, 160)
    frames -= 0.97 * np.vstack([frames[:1], frames[:-1]])
    power = np.abs(scipy.fft.rfft(frames * np.hamming(400)[:, None], 512, axis=0)) ** 2
    if scale == "mel":
        filters = librosa.filters.mel(sr=16000, n_fft=512, n_mels=40, fmin=20, fmax=7600)
    else:
        edges, hertz = np.linspace(20, 7600, 42), np.linspace(0, 8000, 257)
        filters = np.array([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(40)])
    # librosa.feature makes these same calls, but importing it compiles dozens of kernels.
    cepstra = scipy.fft.dct(np.log(filters @ power), axis=0, norm="ortho")[1:20]
    deltas = savgol_filter(cepstra, 5, polyorder=1, deriv=1, mode="nearest")
    doubles = savgol_filter(deltas, 5, polyorder=1, deriv=1, mode="nearest")
    found = features_of((noise, 16000), scale=scale, vad=False, delta_order=2)
    assert_allclose(found, np.vstack([cepstra, deltas, doubles]).T, atol=2e-3)


def test_frame_removal_drops_the_quietest_of_three_gaussians():
    rng = np.random.default_rng(0)
    levels = rng.permutation(rng.normal(np.repeat([-9, -4, 0], [300, 300, 600]), 1))
    mixture = GaussianMixture(3, random_state=0).fit(levels[:, None])
    expected = mixture.predict(levels[:, None]) != mixture.means_.argmin()
    assert np.mean(find_speech(np.exp(levels, dtype=np.float32)) == expected) > 0.99


def test_deltas_come_before_frame_removal(voices):
    kept, every = features_of(voices.data[0]), features_of(voices.data[0], vad=False)
    assert 0.4 < len(kept) / len(every) < 0.95
    assert set(map(bytes, kept)) < set(map(bytes, every))


def test_level_type_and_padding_do_not_matter(voices, tmp_path):
    samples, rate = voices.data[0]
    whole = np.round(samples / np.abs(samples).max() * 30000).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", np.column_stack([whole, whole]), rate)
    forms = [(whole / 3e6, rate), (np.pad(whole, 12345), rate), whole, tmp_path / "a.wav"]
    for frames in CepstralFeatures(sample_rate=rate).transform(forms):
        assert_allclose(frames, features_of((whole, rate)), atol=2e-3)


def test_the_rate_is_learned_and_lower_ones_are_refused(noise):
    assert CepstralFeatures().fit([(noise, 44100), (noise, 48000)]).sample_rate_ == 16000
    narrow = CepstralFeatures(vad=False).fit([(noise, 16000), (noise, 8000)])
    wide, plain = narrow.transform([(noise, 16000), (soxr.resample(noise, 16000, 8000), 8000)])
    assert_allclose(wide, plain, atol=1e-4)
    with pytest.raises(ValueError, match=r"Utterance 1: sampled at 8000 Hz.*sample_rate=8000"):
        CepstralFeatures().fit([(noise, 16000)]).transform([(noise, 16000), (noise, 8000)])
    with pytest.raises(NotFittedError):
        CepstralFeatures().transform([(noise, 16000)])


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(8000), "no speech"),
        (np.full(8000, 0.25), "no speech"),
        (np.full(20, 0.1), "too short"),
        (np.full(8000, np.nan), "NaN"),
        (np.empty(0), "no samples"),
        (None, "."),
    ],
)
def test_bad_audio_is_named_with_its_cause(voices, tmp_path, samples, cause):
    path = tmp_path / "bad.wav"
    if samples is None:
        path.write_text("not audio")
    else:
        soundfile.write(path, samples, 8000, subtype="FLOAT")
    with pytest.raises(ValueError, match=rf"Utterance 1.*bad\.wav.*{cause}"):
        CepstralFeatures().fit_transform([voices.data[0], path])


def test_later_steps_name_the_file(manifest):
    path = next(manifest.parent.rglob("000.wav"))
    frames = features_of(path).copy()
    frames[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"Utterance 0 \(.*000\.wav\) contains NaN at frame 3"):
        FeatureWarper().transform([frames])


@pytest.mark.parametrize("X", ["a.wav", (np.ones(9), 8000), np.ones(9), Recording("a.wav")])
def test_a_lone_recording_must_be_put_in_a_list(X):
    with pytest.raises(ValueError, match=r"pass \[recording\]"):
        CepstralFeatures().fit(X)


def test_the_cache_serves_any_subset_and_is_never_stale(tmp_path, noise, count_calls, monkeypatch):
    paths = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for path, samples in zip(paths, np.split(noise, 2), strict=True):
        soundfile.write(path, samples, 16000)
    extractions = count_calls(Cepstra, "extract")
    cached = CepstralFeatures(memory=tmp_path / "cache")
    first = cached.fit_transform(paths)
    assert_array_equal(cached.fit_transform(paths[1:])[0], first[1])
    assert len(extractions) == 2
    monkeypatch.setattr(recent_results, "_results", OrderedDict())  # As in a new process.
    assert_array_equal(cached.transform(paths)[0], first[0])
    assert len(extractions) == 2

    cached.transform(paths[:1])[0][:] = 0
    assert_array_equal(cached.transform(paths[:1])[0], features_of(paths[0]))

    warped = FeatureWarper().transform(first)
    warped[0][:], first[0][:50] = 0, 0
    for frames in (first[0], cached.transform(paths)[0]):
        for warper in (FeatureWarper(), FeatureWarper(9)):
            assert_array_equal(warper.transform(frames), warper.transform(np.array(frames)))

    times = os.stat(paths[0])
    paths[0].write_bytes(paths[1].read_bytes())
    os.utime(paths[0], ns=(times.st_atime_ns, times.st_mtime_ns))
    assert_array_equal(cached.transform(paths[:1])[0], first[1])
    assert len(cached.transform([Recording(paths[0], end=1)])[0]) < 100
    assert cached.set_params(n_coefficients=5).transform(paths)[0].shape[1] == 10


@pytest.mark.parametrize(("length", "step"), [(2, 1), (16, 7), (200, 80), (256, 300), (1103, 441)])
def test_band_powers_match_numpy_for_any_framing(noise, length, step, monkeypatch):
    framing, bank = Framing(8000, length, step, 0, False), Bank("linear", 3, 0, 4e3)
    audio = Mono(noise[: length + 299 * step], 8000)
    frames = centred_frames(audio.samples, length, step)
    power = np.abs(np.fft.rfft(frames * np.hamming(length)[:, None], framing.n_fft, axis=0)) ** 2
    expected = make_filters(framing, bank).weights @ power
    for most_kept in (1000, 0):
        monkeypatch.setattr(spectra, "_MOST_KEPT_FRAMES", most_kept)
        spectrogram = spectra.Spectrogram.of(audio, framing)
        bands, energies = spectrogram.band_powers(make_filters(framing, bank)), spectrogram.energies
        assert_allclose(bands, expected, rtol=1e-4, atol=1e-9)
        assert_allclose(energies, np.sum(frames**2, axis=0), rtol=1e-4, atol=1e-9)


def test_analysed_audio_is_resampled_and_transformed_once(wide, count_calls):
    audio = Mono(*resampled(wide[0], 22050))
    steps = [
        CepstralFeatures(sample_rate=16000, **settings)
        for settings in ({}, {"scale": "linear"}, {"n_filters": 30, "delta_order": 2})
    ]
    alone = [step.transform([audio])[0] for step in steps]
    counts = count_calls(soxr, "resample"), count_calls(spectral_kernels, "power_spectra")
    analysis = Analysis.of(audio, packaged_analyser())
    assert not analysis.speech.problem
    for step, expected in zip(steps, alone, strict=True):
        assert_array_equal(step.transform([analysis])[0], expected)
    assert [len(calls) for calls in counts] == [1, 1]


def test_audio_that_a_front_end_has_read_is_still_refused_for_its_band(wide):
    features = CepstralFeatures().fit(wide)
    call = resampled(resampled(wide[0], 8000), 16000)
    for X in ([call], [features.read(call)]):
        with pytest.raises(ValueError, match="nothing above 4 kHz"):
            features.transform(X)


def test_long_pauses_are_dropped_when_they_fill_the_recording(voices):
    samples, rate = voices.data[0]
    rumble = lfilter([1], [1, -0.97], np.random.default_rng(0).normal(size=30 * rate))
    rumble *= 0.1 * samples.std() / rumble.std()
    rumble[10 * rate : 13 * rate] += samples
    times = features_of((rumble, rate)).times
    assert np.mean((times > 10) & (times < 13)) > 0.95
    assert len(times) > 0.7 * len(features_of(voices.data[0]))


def test_times_locate_each_frame_in_the_recording(voices):
    samples, rate = voices.data[0]
    kept = features_of((np.pad(samples, (2 * rate, 0)), rate))
    every = features_of((samples, rate), vad=False)
    assert_allclose(every.times, 0.0125 + 0.01 * np.arange(len(every)))
    assert_array_equal(kept, every[np.round((kept.times - 2.0125) * 100).astype(int)])


def test_times_follow_the_rows_or_are_dropped(voices):
    frames = features_of(voices.data[0])
    copies = [frames.copy(), copy.deepcopy(frames), pickle.loads(pickle.dumps(frames))]
    for same in (
        *copies,
        frames.astype(float),
        frames[:, :5],
        *FeatureWarper().transform([frames]),
    ):
        assert_array_equal(same.times, frames.times)
    for rows in (slice(None, None, -1), frames[:, 0] > 0, [5, 2, 2]):
        assert_array_equal(frames[rows].times, frames.times[rows])
        assert_array_equal(frames[rows, 1:].times, frames.times[rows])
    for moved in (frames.T, frames[3], np.roll(frames, 1, axis=0), frames[None, :, 0]):
        assert moved.times is None


def test_a_few_narrow_files_do_not_lower_everyones_band(wide, tmp_path):
    soundfile.write(tmp_path / "call.wav", *resampled(wide[0], 8000))
    X = [*wide, tmp_path / "call.wav"]
    with pytest.raises(ValueError, match=r"Utterance 6 \(.*call\.wav.*1 of 7.*sample_rate=8000"):
        CepstralFeatures().fit(X)
    lenient = CepstralFeatures(narrowband="upsample")
    assert len(lenient.fit_transform(X)) == 7
    assert lenient.sample_rate_ == 16000
    assert CepstralFeatures(fmax=3800).fit(X).sample_rate_ == 8000


def test_an_upper_edge_beyond_the_rate_falls_only_where_narrow_audio_is_taken(wide):
    lenient = CepstralFeatures(sample_rate=6000, narrowband="upsample")
    (expected,) = lenient.fit_transform(wide[:1])
    assert_array_equal(lenient.set_params(fmax=3700).fit_transform(wide[:1])[0], expected)
    with pytest.raises(ValueError, match="fmax"):
        lenient.set_params(narrowband="refuse").fit(wide[:1])


def test_a_smaller_dynamic_range_hides_faint_noise(wide):
    samples, rate = wide[0]
    hiss = np.random.default_rng(0).normal(0, 0.01 * samples.std(), len(samples))
    X = [(samples, rate), (samples + hiss, rate)]
    usual, floored = (
        np.std(np.subtract(*CepstralFeatures(vad=False, dynamic_range=decibels).fit_transform(X)))
        for decibels in (60, 20)
    )
    assert floored < usual / 3


def test_calls_stored_at_a_high_rate_are_recognised(wide):
    calls = [resampled(audio, 8000, 16000) for audio in wide]
    assert CepstralFeatures().fit([*calls, *wide[:2]]).sample_rate_ == 8000
    trained = CepstralFeatures().fit([*wide, calls[0]])
    with pytest.raises(ValueError, match=r"Utterance 1: with nothing above 4 kHz"):
        trained.transform([wide[0], calls[0]])
    assert len(trained.transform([Simulated(*calls[0])])) == 1
    assert len(trained.set_params(narrowband="upsample").transform(calls)) == 6
    assert len(CepstralFeatures(sample_rate=16000).fit_transform(calls)) == 6


def test_notes_agree_unless_a_setting_that_both_have_differs():
    assert agree(("A(x=1, y=2 3)",), ("A(new=a, x=1, y=2 3)",))
    assert not agree(("A(x=1, y=2 3)",), ("A(new=a, x=1, y=2 4)",))
    assert not agree(("A(x=1)",), ("B(x=1)",))
