"""Fitting on a few clips of the background."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skspk import AudioFrontEnd, BackgroundSampler, CosineScorer, ScoreNormalizer, SpeakerSVM

RATE = 8000


class Describe(AudioFrontEnd):
    def transform(self, X):
        return np.array([[x.max(), len(x) / rate] for x, rate in map(self.read, X)])


def tones(seconds):
    """Each is known by its level: its row, plus one."""
    return [
        ((row + 1) * np.resize(np.float32([1, -1]), int(length * RATE)), RATE)
        for row, length in enumerate(seconds)
    ]


def fit(seconds, y, n_clips):
    svm = make_pipeline(Describe(), SpeakerSVM())
    return BackgroundSampler(svm, n_clips).fit(tones(seconds), y)


@pytest.mark.parametrize(
    ("background", "n_clips", "expected"),
    [
        ([12] * 9, 3, [2, 5, 8]),
        ([40, 40], 5, [2, 2, 3, 3, 3]),
        ([8, 0.2, 4], 300, [2, 2, 4]),
    ],
)
def test_clips_are_spread_over_the_background_and_enrolment_is_whole(background, n_clips, expected):
    svm = fit([30, *background], ["ann"] + ["-1"] * len(background), n_clips).estimator_[-1]
    assert_array_equal(svm.background_, [[level, 4] for level in expected])
    assert_array_equal(svm.models_["ann"]["vectors"], [[1, 30]])


def test_excluding_a_recording_excludes_its_clips():
    sampler = fit([30, 8, 8, 8], ["ann", "-1", "-1", "-1"], 6).excluding(np.array([1]))
    probes, y = np.array([[3.5, 4.0]]), np.array(["bob"])
    rest = SpeakerSVM().fit([[2, 4], [2, 4], [4, 4], [4, 4], [3.5, 4]], ["-1"] * 4 + ["bob"])
    found = sampler.score_models(probes, sampler.make_models(probes, y))
    assert_allclose(found, rest.score_matrix(probes), atol=1e-3)


def test_a_cohort_has_the_speakers_of_the_clips():
    system = BackgroundSampler(ScoreNormalizer(make_pipeline(Describe(), CosineScorer())), 6)
    system.fit(tones([8] * 4), ["-1", "ann", "-1", "-1"], speakers=["x", "ann", "y", "x"])
    assert len(system.estimator_.cohort_.classes_) == 2


def test_errors_name_the_cause():
    X, y = [*tones([4]), "missing.wav"], ["ann", "-1"]
    with pytest.raises(OSError, match=r"Utterance 1.*missing\.wav"):
        BackgroundSampler(make_pipeline(Describe(), CosineScorer())).fit(X, y)
    with pytest.raises(ValueError, match="takes audio"):
        BackgroundSampler(CosineScorer()).fit(np.eye(2), y)
    with pytest.raises(ValueError, match="n_clips"):
        fit([4, 4], y, 0)
