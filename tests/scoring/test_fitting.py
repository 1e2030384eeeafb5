"""A fusion's front ends are fitted on one pass over the audio."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skspk import (
    UBM,
    CepstralFeatures,
    CMSTransformer,
    MAPAdaptedGMM,
    ProsodicFeatures,
    ScoreFusion,
    ScoreNormalizer,
    score_matrix,
)
from skspk.datasets import load_corpus
from skspk.features import front_end
from skspk.features.restoration import Restorer
from skspk.io import read_audio
from skspk.scoring import fitting


@pytest.fixture
def corpus(manifest):
    return load_corpus(manifest)[::9]


@pytest.fixture
def members():
    front_ends = {
        "mel": CepstralFeatures(restore=True),
        "twin": CepstralFeatures(restore=True),
        "plain": CepstralFeatures("linear"),
        "pitch": ProsodicFeatures(restore=True, n_coefficients=12),
    }
    return [
        (name, make_pipeline(step, CMSTransformer(name == "twin"), MAPAdaptedGMM(UBM(8))))
        for name, step in front_ends.items()
    ]


def test_each_system_is_as_if_fitted_alone(members, corpus):
    members.insert(1, ("wrapped", ScoreNormalizer(members[2][1])))
    fusion = ScoreFusion(members).fit(corpus.data, corpus.target)
    for (_, given), fitted in zip(members, fusion.estimators_, strict=True):
        alone = clone(given).fit(corpus.data, corpus.target)
        assert repr(fitted) == repr(alone)
        assert_array_equal(*(score_matrix(s, corpus.data[:4]) for s in (fitted, alone)))
    assert not hasattr(members[0][1][0], "sample_rate_")


def test_a_recording_is_decoded_and_restored_once(members, corpus, count_calls):
    calls = count_calls(front_end, "read_audio"), count_calls(Restorer, "restore")
    surveys = count_calls(CepstralFeatures, "_is_narrow")
    ScoreFusion(members).fit(corpus.data, corpus.target)
    assert len(calls[0]) - len(surveys) == len(calls[1]) == len(corpus.data)


def test_a_table_of_paths_will_do_whatever_the_output_setting(members, corpus):
    expected = ScoreFusion(members).fit(corpus.data, corpus.target).score_matrix(corpus.data[:2])
    with config_context(transform_output="pandas"):
        fusion = ScoreFusion(members).fit(pd.DataFrame({"path": corpus.data}), corpus.target)
    assert_array_equal(fusion.score_matrix(corpus.data[:2]), expected)


def test_a_bad_recording_is_named_once(members, corpus):
    X = [*corpus.data[:5], (np.zeros(16000), 16000), *corpus.data[6:]]
    with pytest.raises(ValueError, match=r"^Utterance 5: it has no speech"):
        ScoreFusion(members).fit(X, corpus.target)


def test_features_that_find_no_room_are_made_later(members, corpus, count_calls, monkeypatch):
    expected = ScoreFusion(members).fit(corpus.data, corpus.target).score_matrix(corpus.data[:2])
    size = sum(frames.nbytes for frames in clone(members[0][1][0]).fit_transform(corpus.data))
    monkeypatch.setattr(fitting, "_MOST_WAITING_BYTES", 1.5 * size)
    calls = count_calls(Restorer, "restore")
    fusion = ScoreFusion(members).fit(corpus.data, corpus.target)
    assert len(corpus.data) < len(calls) < 3 * len(corpus.data)
    assert_array_equal(fusion.score_matrix(corpus.data[:2]), expected)


def test_a_later_pass_names_a_bad_recording_by_its_row(corpus, monkeypatch):
    X = [*corpus.data[:-1], (read_audio(corpus.data[-1])[0][::2], 4000)]
    steps = {
        way: CepstralFeatures(sample_rate=8000, narrowband=way) for way in ("upsample", "refuse")
    }
    members = [(way, make_pipeline(step, MAPAdaptedGMM(UBM(2)))) for way, step in steps.items()]
    size = sum(frames.nbytes for frames in steps["upsample"].transform(X))
    monkeypatch.setattr(fitting, "_MOST_WAITING_BYTES", size / 2)
    with pytest.raises(ValueError, match=rf"^Utterance {len(X) - 1}: sampled at 4000"):
        ScoreFusion(members).fit(X, corpus.target)
