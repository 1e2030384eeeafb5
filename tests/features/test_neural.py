"""Embeddings: the front end, the audio that it takes, and the estimator's life."""

import pickle

import dask.bag
import kaldi_native_fbank
import numpy as np
import pytest
import soundfile
import soxr
from networks import projection, tiny_network
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import skspk
from skspk import CosineScorer, NeuralEmbedder
from skspk.features.neural.network import Network

TINY = tiny_network().SerializeToString()


@pytest.fixture(scope="module")
def speech(voices):
    samples, rate = voices.data[0]
    return soxr.resample(samples, rate, 16000)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "private-name.onnx").write_bytes(TINY)
    return tmp_path / "private-name.onnx"


def embed(*waveforms, model=TINY, rate=16000, **settings):
    return NeuralEmbedder(model, **settings).fit_transform([(each, rate) for each in waveforms])


def by_kaldi(samples, window="povey", scale=1, rate=16000, n_bands=80):
    """What the tiny network makes of Kaldi's filter bank."""
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.frame_opts.samp_freq, options.mel_opts.num_bins = rate, n_bands
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(rate, samples * scale)
    bands = np.array([bank.get_frame(i) for i in range(bank.num_frames_ready)], np.float64)
    return np.abs((bands - bands.mean(axis=0)) @ projection(n_bands)).mean(axis=0)


WESPEAKER = {"window": "hamming", "scale": 2**15}


@pytest.mark.parametrize(
    ("file", "settings", "front_end"),
    [
        ({}, {}, {}),
        ({"normalize_samples": 0}, {}, {"scale": 2**15}),
        ({"framework": "wespeaker"}, {}, WESPEAKER),
        ({"framework": None}, {"framework": "wespeaker"}, WESPEAKER),
        ({"framework": None, "names": ("feats", "embs")}, {}, WESPEAKER),
        ({"framework": None, "names": ("feature", "embedding")}, {}, {}),
        ({"sample_rate": 8000, "n_bands": 40}, {}, {"rate": 8000, "n_bands": 40}),
        ({}, {"network_rate": 22050}, {"rate": 22050}),
    ],
)
def test_the_front_end_is_the_trainers(speech, file, settings, front_end):
    samples = np.pad(speech, 1000)  # The floor shows in the padding.
    model, rate = tiny_network(**file).SerializeToString(), front_end.get("rate", 16000)
    found = embed(samples, model=model, rate=rate, vad=False, **settings)
    assert found.dtype == np.float32
    assert_allclose(found[0], by_kaldi(samples, **front_end), rtol=1e-3)


def test_campplus_gives_the_reference_embeddings(shared_data):
    reference = np.load(shared_data / "networks" / "campplus-embeddings.npz")
    paths = [shared_data / "librispeech" / path for path in reference["paths"]]
    embedder = NeuralEmbedder(shared_data / "networks" / "campplus.onnx", vad=False)
    assert_allclose(embedder.fit_transform(paths), reference["embeddings"], atol=2e-3)
    shortest = soundfile.read(paths[0], 1600, start=16000)
    assert np.isfinite(embedder.set_params(vad=True).transform([shortest])).all()


def test_narrow_band_audio_is_upsampled(speech):
    narrow = soxr.resample(speech, 16000, 8000)
    expected = by_kaldi(soxr.resample(narrow, 8000, 16000))
    assert_allclose(embed(narrow, rate=8000, vad=False)[0], expected, rtol=1e-3)


def test_zeros_around_a_recording_change_nothing(speech):
    assert_array_equal(*embed(speech, np.pad(speech, (1234, 77))))


def test_a_faint_or_unscaled_recording_is_heard_alike(speech):
    unit = speech / speech.std()
    found = embed(*(unit * level for level in (1e-2, 1e-4, 1e-9, 1, 2**15, 2**28)))
    assert_allclose(found, found[[0, 0, 0, 3, 3, 3]], rtol=2e-3)


@pytest.mark.parametrize("level", [0, 1e-4])
def test_pauses_do_not_reach_the_network(speech, level, count_calls):
    pause = np.random.default_rng(0).normal(0, level, len(speech)).astype(np.float32)
    NeuralEmbedder(TINY).fit()
    runs = count_calls(Network, "embed")
    embed(np.concatenate([pause, speech, pause]))
    assert 0.5 < len(runs[0][1]) / (len(speech) / 160) < 1.05


def test_long_audio_is_the_mean_of_bounded_pieces(count_calls):
    samples = np.random.default_rng(0).normal(0, 0.1, 160 * 9000 + 240).astype(np.float32)
    samples *= np.linspace(0.5, 2, len(samples), dtype=np.float32) ** 2
    thirds = [samples[160 * start :][: 160 * 3000 + 240] for start in (0, 3000, 6000)]
    expected = embed(*thirds, vad=False).mean(axis=0)
    runs = count_calls(Network, "embed")
    assert_allclose(embed(samples, vad=False)[0], expected, rtol=1e-3)
    assert [len(run[1]) for run in runs] == [3000] * 3


@pytest.mark.parametrize("seed", range(10))
def test_odd_audio_gives_finite_values(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1600, 9000)
    click = np.eye(1, n, rng.integers(n - 400))[0]
    sounds = click, np.sin(np.arange(n) * np.pi / 8), rng.normal(size=n), np.arange(n) % 900 > 450
    for sound in sounds:
        assert np.isfinite(embed(sound * 10 ** rng.uniform(-9, 8))).all()


@pytest.mark.parametrize("vad", [True, False])
@pytest.mark.parametrize(
    ("samples", "cause"),
    [(np.zeros(8000), "silent"), (np.full(8000, 0.3), "silent"), (np.eye(1, 799)[0], "99 ms")],
)
def test_unusable_audio_is_refused_by_name(speech, tmp_path, samples, cause, vad):
    soundfile.write(tmp_path / "bad.wav", samples, 8000)
    with pytest.raises(ValueError, match=rf"Utterance 1 \(.*bad.wav\): .*{cause}"):
        NeuralEmbedder(TINY, vad=vad).fit_transform([(speech, 16000), tmp_path / "bad.wav"])


def test_threads_bags_and_bare_waveforms_change_nothing(voices):
    X, embedder = list(voices.data[:5]), NeuralEmbedder(TINY).fit()
    with threadpool_limits(1):
        expected = embedder.transform(X)
    assert expected.shape == (5, len(embedder.get_feature_names_out()))
    assert_allclose(embedder.transform(X), expected, rtol=1e-5)
    assert_allclose(embedder.transform(X[:1]), expected[:1], rtol=1e-5)
    bag = embedder.transform(dask.bag.from_sequence(X, npartitions=2))
    assert_allclose(bag.compute(scheduler="threads"), expected, rtol=1e-5)
    bare = NeuralEmbedder(TINY, sample_rate=X[0][1]).fit_transform([X[0][0]])
    assert_allclose(bare, expected[:1], rtol=1e-5)


def test_memory_follows_the_audio_the_network_and_the_settings(speech, path, tmp_path, count_calls):
    clip, reads = tmp_path / "clip.wav", count_calls(NeuralEmbedder, "read")

    def check(n_reads, **settings):
        expected = NeuralEmbedder(path, **settings).fit_transform([clip])
        reads.clear()
        cached = NeuralEmbedder(path, memory=tmp_path / "cache", **settings).fit_transform([clip])
        assert_array_equal(cached, expected)
        assert len(reads) == n_reads

    soundfile.write(clip, speech, 16000)
    check(1)
    check(0)
    check(1, vad=False)
    check(1, network_rate=8000)
    path.write_bytes(tiny_network(seed=1).SerializeToString())
    check(1)
    soundfile.write(clip, speech[::2], 16000)
    check(1)


def test_a_fitted_embedder_needs_no_file(path, voices):
    X = voices.data[:2]
    with pytest.raises(NotFittedError):
        NeuralEmbedder(path).transform(X)
    embedder = NeuralEmbedder(path).fit(X)
    expected, template = embedder.transform(X), NeuralEmbedder(path).self_contained()
    path.unlink()
    assert embedder.network_.tobytes() == TINY
    assert_array_equal(pickle.loads(pickle.dumps(embedder)).transform(X), expected)
    for whole in (template, embedder.self_contained()):
        assert clone(whole).model is whole.model
        assert_array_equal(clone(whole).fit_transform(X), expected)


@pytest.mark.parametrize("wrap", [lambda system: system, skspk.ScoreNormalizer])
def test_a_saved_system_holds_its_network_once_and_refits(wrap, path, tmp_path, train, test):
    system = wrap(make_pipeline(NeuralEmbedder(path), CosineScorer())).fit(train.data, train.target)
    expected = skspk.score_matrix(system, test.data)
    skspk.save(system, tmp_path / "system.skspk")
    path.unlink()
    content = (tmp_path / "system.skspk").read_bytes()
    assert (content.count(TINY), content.count(path.name.encode())) == (1, 0)
    loaded = skspk.load(tmp_path / "system.skspk")
    for each in (loaded, clone(loaded).fit(train.data, train.target)):
        assert_array_equal(skspk.score_matrix(each, test.data), expected)
