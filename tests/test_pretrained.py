import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skspk
from skspk import pretrained
from skspk.datasets import make_voices


def test_the_file_is_small_and_is_the_default_verifier_with_nobody_enrolled():
    verifier = skspk.load_pretrained()
    assert pretrained.FILE.stat().st_size < 20e6
    assert len(verifier.classes_) == 0
    assert pretrained._settings(verifier.estimator) == pretrained._settings(
        skspk.make_verifier().estimator
    )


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


def test_voices_that_are_all_alike_to_the_pretrained_system_raise_its_threshold(train, test):
    verifier = skspk.make_verifier(false_accept_rate=0.01).fit(train.data, train.target)
    strangers = make_voices(16, n_background=0, n_sessions=1, random_state=9).data
    assert verifier.is_pretrained_
    assert np.mean(verifier.score_matrix(strangers) >= verifier.threshold_) < 0.03
    assert verifier.verify(test.data, test.target).mean() > 0.6
