"""Statistics of stretches add, and a verifier's raw score is a dot product."""

import copy

import numpy as np
import pytest
from networks import tiny_network
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import skspk
from skspk._base.rows import add_rows
from skspk.datasets import make_voices
from skspk.decisions.quality import Quality
from skspk.features import spectral_kernels
from skspk.features.analysis import Analysis
from skspk.features.recordings import Mono
from skspk.features.stretches import Stretches
from skspk.scoring.systems import accumulate, classifier_of, make_probes

RATE = 16000


@pytest.fixture(scope="module")
def verifier():
    return skspk.load_pretrained()


@pytest.fixture(scope="module")
def people():
    return make_voices(3, n_background=0, n_sessions=1, n_utterances=3, sample_rate=RATE)


@pytest.fixture
def talk(verifier, people):
    """One person for 3 s, a pause of 4 s, and another for 3 s."""
    first, second = (people.data[row][0][: 3 * RATE] for row in (0, 3))
    pause = np.random.default_rng(0).normal(0, 1e-3 * first.std(), 4 * RATE)
    audio = Mono(np.float32(np.concatenate([first, pause, second])), RATE)
    return Analysis.of(audio, verifier.quality_meter_.analyser)


@pytest.mark.parametrize("seed", range(3))
def test_the_sum_of_any_stretches_is_the_whole_recording(verifier, talk, seed):
    cuts = np.r_[0, np.sort(np.random.default_rng(seed).uniform(0, 10, 12)), 10]
    statistics = verifier.accumulate(Stretches(talk, np.column_stack([cuts[:-1], cuts[1:]])))
    found = verifier.compensate(add_rows(statistics, [np.arange(13)]))
    (systems, quality, (outlines, _)), whole = found, verifier.make_probes([talk])
    expected, whole_quality, (whole_outlines, _) = whole
    assert_allclose(quality[:, :3], whole_quality[:, :3], rtol=1e-6)
    assert_array_equal(outlines, whole_outlines)
    for ours, theirs in zip(systems, expected, strict=True):
        assert_allclose(ours, theirs, atol=2e-3)


def test_stretches_keep_the_recordings_times_and_cost_no_analysis(
    verifier, people, talk, count_calls
):
    verifier = skspk.enroll(copy.copy(verifier), people.data[[1, 4]], ["first", "second"])
    verifier.make_probes([talk])
    transforms = count_calls(spectral_kernels, "power_spectra")
    probes = verifier.make_probes(Stretches(talk, [(0, 3), [(7, 8), (8.5, 10)]]))
    assert verifier.score_models(probes, verifier.models_).argmax(axis=1).tolist() == [0, 1]
    systems, quality, _ = verifier.accumulate(Stretches(talk, [(4, 6)]))
    assert not any(own.any() for own in systems)
    assert Quality.of(quality).seconds.tolist() == [0]
    assert not transforms


def test_a_network_embeds_the_stretch_and_a_sum_is_the_mean(talk, people):
    embedder = skspk.NeuralEmbedder(tiny_network().SerializeToString())
    system = make_pipeline(embedder, skspk.CosineScorer()).fit(people.data, people.target)
    stretches = Stretches(talk, [(0, 2), (7, 9.5)])
    pieces = [(talk.samples[: 2 * RATE], RATE), (talk.samples[7 * RATE : 19 * RATE // 2], RATE)]
    expected = system[0].transform(pieces)
    assert_array_equal(make_probes(system, stretches), expected)
    total = add_rows(accumulate(system, stretches), [np.arange(2)])
    assert_allclose(classifier_of(system).compensate(total)[0], expected.mean(axis=0), rtol=1e-6)


def test_frames_add_by_being_joined(system, talk, people):
    gmm = system().fit(people.data, people.target)
    (joined,) = add_rows(accumulate(gmm, Stretches(talk, [(0, 1), (1, 10)])), [np.arange(2)])
    assert_array_equal(joined, gmm[:-1].transform([talk])[0])


def test_the_dot_product_of_two_vectors_is_the_raw_score(verifier, people):
    vectors = verifier.transform(people.data)
    raw = skspk.enroll(copy.copy(verifier).estimator_, people.data[:4], list("abcd"))
    assert_allclose(vectors @ vectors[:4].T, raw.score_matrix(people.data), rtol=1e-4, atol=1e-3)
    nearest = KNeighborsClassifier(1, metric="cosine").fit(vectors[::3], people.target[::3])
    assert_array_equal(nearest.predict(vectors), people.target)


def test_a_system_that_is_no_dot_product_has_no_transform(system):
    assert not hasattr(skspk.Verifier(system()), "transform")
    assert hasattr(skspk.make_verifier(network="campplus"), "transform")
