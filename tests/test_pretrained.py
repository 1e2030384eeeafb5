import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skspk
from skspk.datasets import make_voices
from skspk.pretrained.verifier import FILE
from skspk.recipe import is_default_system
from skspk.scoring.systems import members_of


def learnt_settings(system):
    """The plain parameters of a trained system, and of every part of it as that was trained."""
    found = [{k: v for k, v in system.get_params(deep=False).items() if np.isscalar(v)}]
    parts = [step for _, step in getattr(system, "steps", [])] or members_of(system)
    parts += [system.ubm] if hasattr(system, "ubm") else []
    return found + [settings for part in parts for settings in learnt_settings(part)]


def test_the_file_is_small_and_was_trained_as_the_recipe_says():
    verifier = skspk.load_pretrained()
    assert FILE.stat().st_size < 15e6
    assert len(verifier.classes_) == 0
    found, expected = map(learnt_settings, [verifier.estimator_, skspk.make_verifier().estimator])
    # The one difference: it has a larger background to simulate channels from.
    assert found[0].pop("simulated_seconds") > expected[0].pop("simulated_seconds")
    assert found == expected
    assert len(found) == 22


def test_the_pretrained_verifier_and_the_unfitted_one_are_one(test):
    def plain(verifier):
        return {k: v for k, v in verifier.get_params().items() if np.isscalar(v) or v is None}

    assert plain(clone(skspk.load_pretrained())) == plain(skspk.make_verifier())
    expected = skspk.enroll(skspk.load_pretrained(), test.data[:2], "ann").score_matrix(
        test.data[2:4]
    )
    fitted = skspk.load_pretrained().fit(test.data[:2], ["ann", "ann"])
    assert_allclose(fitted.score_matrix(test.data[2:4]), expected)


def everywhere(verifier, name, value):
    names = [key for key in verifier.get_params() if key.endswith(f"__{name}")]
    return verifier.set_params(**dict.fromkeys(names, value))


@pytest.mark.filterwarnings("error")
def test_equal_numbers_of_another_type_are_the_default_system(test):
    verifier = everywhere(skspk.make_verifier(np.int64(256)), "relevance_factor", 1.0)
    assert is_default_system(verifier.estimator)
    assert verifier.fit(test.data[:1], ["ann"]).is_pretrained_
    assert not is_default_system(everywhere(verifier, "relevance_factor", 2).estimator)


@pytest.mark.filterwarnings("ignore:.*pretrained system is used")
@pytest.mark.parametrize("has_memory", [False, True])
def test_the_channel_and_rate_say_how_to_read(test, tmp_path, has_memory):
    expected = skspk.enroll(skspk.load_pretrained(), test.data[:1], "a").score_matrix(
        test.data[1:2]
    )
    stereo = [np.column_stack([samples[::-1], samples]) for samples, _ in test.data[:2]]
    memory = tmp_path if has_memory else None
    fitted = everywhere(skspk.make_verifier(sample_rate=8000, memory=memory), "channel", 1)
    assert_allclose(fitted.fit(stereo[:1], ["a"]).score_matrix(stereo[1:]), expected)
    loaded = everywhere(everywhere(skspk.load_pretrained(), "channel", 1), "memory", memory)
    skspk.enroll(loaded, [(stereo[0], 8000)], "a")
    assert_allclose(loaded.score_matrix([(stereo[1], 8000)]), expected)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("relevance_factor", -1, "relevance_factor of ResidualGMM"),
        ("skip", [99], "lies outside"),
        ("n_filters", 300, "Lower n_filters"),
        ("n_coefficients", 23, "features"),
    ],
)
def test_a_bad_inner_parameter_is_an_error_and_no_clips_problem(test, name, value, message):
    verifier = skspk.enroll(skspk.load_pretrained(), test.data[:1], "ann")
    everywhere(verifier.trained_[0].trained_[0].trained_[0], name, value)
    with pytest.raises(ValueError, match=message):
        verifier.decide(test.data[:2], "ann")


def test_use_adds_nothing_to_a_pickle(test):
    verifier = skspk.enroll(skspk.load_pretrained(), test.data[:1], "ann")
    scores = verifier.score_matrix(test.data[1:3])
    content = pickle.dumps(verifier)
    assert len(content) < FILE.stat().st_size + 1.5e6
    assert_allclose(pickle.loads(content).score_matrix(test.data[1:3]), scores)


def test_one_speaker_and_no_background_start_from_the_pretrained_verifier(test):
    fitted = clone(skspk.make_verifier()).fit(test.data[:2], ["ann", "ann"])
    skspk.save(fitted, file := io.BytesIO())
    loaded = skspk.load(io.BytesIO(file.getvalue()))
    expected = skspk.enroll(skspk.load_pretrained(), test.data[:2], "ann")
    assert loaded.is_pretrained_
    assert_allclose(loaded.score_matrix(test.data[2:6]), expected.score_matrix(test.data[2:6]))


def test_settings_that_cannot_be_used_are_named_but_still_say_how_to_read(test):
    waveforms = [samples for samples, _ in test.data[:3]]
    with pytest.warns(UserWarning, match="pretrained system is used"):
        fitted = skspk.make_verifier(32, sample_rate=8000).fit(waveforms[:2], ["ann", "ann"])
    expected = skspk.enroll(skspk.load_pretrained(), test.data[:2], "ann")
    assert_allclose(fitted.score_matrix(waveforms[2:]), expected.score_matrix(test.data[2:3]))
    with pytest.raises(ValueError, match="12 people"):
        skspk.make_verifier(pretrained=False).fit(test.data[:2], ["ann", "ann"])


def test_calibrating_allows_for_voices_that_are_all_alike_to_the_pretrained_system(train, test):
    verifier = skspk.make_verifier(false_accept_rate=0.01).fit(train.data, train.target)
    verifier.calibrate(test.data[::2], test.target[::2])
    strangers = make_voices(16, n_background=0, n_sessions=1, random_state=9).data
    assert verifier.is_pretrained_
    assert np.mean(verifier.score_matrix(strangers) >= verifier.threshold_) < 0.03
    assert verifier.verify(test.data[1::2], test.target[1::2]).mean() > 0.6
