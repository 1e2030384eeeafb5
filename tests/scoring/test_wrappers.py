import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from skspk import (
    UBM,
    Augmenter,
    FeatureWarper,
    GMMWeightSupervector,
    MAPAdaptedGMM,
    ScoreFusion,
    ScoreNormalizer,
    SpeakerSVM,
    enroll,
    load,
    save,
    score_matrix,
    unenroll,
)
from skspk.datasets import load_corpus
from skspk.features import front_end
from skspk.metrics import eer_scorer
from skspk.model_selection import SessionKFold


@pytest.mark.parametrize("by_speaker", [False, True])
@pytest.mark.parametrize("method", ["t", "z", "s", "as"])
def test_normalised_scores_match_their_definition(system, train, test, method, by_speaker):
    gmm, background = system().fit(train.data, train.target), train.target == "-1"
    owners = (train.speaker if by_speaker else train.utterance)[background]
    cohort = system(MAPAdaptedGMM(gmm[-1].ubm_)).fit(train.data[background], owners)
    raw, closest = score_matrix(gmm, test.data), slice(-5 if method == "as" else 0, None)
    t = np.sort(score_matrix(cohort, test.data), axis=1)[:, closest]
    z = np.sort(score_matrix(gmm, train.data[background]), axis=0)[closest]
    t_normed = (raw - t.mean(axis=1)[:, None]) / t.std(axis=1)[:, None]
    z_normed = (raw - z.mean(axis=0)) / z.std(axis=0)
    expected = {"t": t_normed, "z": z_normed}.get(method, (t_normed + z_normed) / 2)

    normalizer = ScoreNormalizer(system(), method, cohort_size=5 if method == "as" else None)
    normalizer.fit(train.data, train.target, speakers=train.speaker if by_speaker else None)
    assert_allclose(normalizer.score_matrix(test.data), expected, atol=1e-4)


def test_a_cohort_needs_a_background(system, test):
    with pytest.raises(ValueError, match="Add background speech"):
        ScoreNormalizer(system()).fit(test.data, test.target)


def test_the_cohort_can_be_capped(system, train):
    normalizer = ScoreNormalizer(system(), "s", cohort_size=5).fit(train.data, train.target)
    assert len(normalizer.cohort_.classes_) == len(normalizer.impostors_) == 5


@pytest.fixture
def systems(system):
    svm = system(GMMWeightSupervector(UBM(32)), LinearSVC(random_state=0))
    return [("gmm", ScoreNormalizer(system())), ("svm", ScoreNormalizer(svm))]


def test_fusion_is_the_weighted_mean(systems, train, test):
    gmm, svm = (score_matrix(clone(s).fit(train.data, train.target), test.data) for _, s in systems)
    fusion = ScoreFusion(systems, weights=[7, 3]).fit(train.data, train.target)
    assert_allclose(fusion.score_matrix(test.data), 0.7 * gmm + 0.3 * svm, atol=1e-9)
    assert_array_equal(fusion.named_estimators_.svm.classes_, fusion.classes_)


def test_a_fusion_decodes_each_recording_once(systems, manifest, count_calls):
    corpus = load_corpus(manifest)
    fusion = ScoreNormalizer(ScoreFusion(systems), "s").fit(corpus.data, corpus.target)
    decodings = count_calls(front_end, "read_audio")
    fusion.predict(corpus.data[:30])
    assert len(decodings) == 30


def test_systems_that_differ_share_nothing_that_differs(system, train, test):
    other = system().set_params(cmstransformer__with_std=True)
    fusion = ScoreFusion([("a", system()), ("b", other)], weights=[0, 1])
    expected = score_matrix(clone(other).fit(train.data, train.target), test.data)
    assert_array_equal(fusion.fit(train.data, train.target).score_matrix(test.data), expected)


@pytest.mark.parametrize("weights", [[1], [1, -1], "learnt", [np.nan, 1]])
def test_bad_weights_are_refused(systems, train, weights):
    with pytest.raises(ValueError, match="weights must be"):
        ScoreFusion(systems, weights).fit(train.data, train.target)


def test_learned_weights_favour_the_better_system(system, voices):
    poor = system().set_params(cepstralfeatures__n_coefficients=1, cepstralfeatures__fmin=3000)
    fusion = ScoreFusion(
        [("good", ScoreNormalizer(system())), ("poor", ScoreNormalizer(poor))], "learn"
    )
    good, poor = fusion.fit(voices.data, voices.target, sessions=voices.session).weights_
    assert good > 3 * abs(poor)


def test_speakers_come_and_go_without_touching_the_others(system, train, test):
    svm = system(GMMWeightSupervector(UBM(32)), SpeakerSVM())
    fusion = ScoreFusion([("gmm", ScoreNormalizer(system(), "as")), ("svm", ScoreNormalizer(svm))])
    expected = fusion.fit(train.data, train.target).score_matrix(test.data)
    leaver = fusion.classes_[3]
    assert_allclose(unenroll(fusion, leaver).score_matrix(test.data), np.delete(expected, 3, 1))
    enroll(fusion, test.data[:2], [leaver] * 2)
    enroll(fusion, train.data[train.target == leaver], [leaver] * 2, replace=True)
    assert_allclose(fusion.score_matrix(test.data), expected, atol=1e-6)


def test_a_failed_enrolment_changes_nothing(systems, train, test):
    fusion = ScoreFusion(systems).fit(train.data, train.target)
    before = fusion.score_matrix(test.data)
    with pytest.raises(TypeError, match="LinearSVC trains all its speakers together"):
        enroll(fusion, test.data[:1], ["new"])
    assert_array_equal(fusion.score_matrix(test.data), before)


def test_sharing_tells_apart_what_only_looks_alike(features, voices):
    def fuse(*systems):
        fusion = ScoreFusion([(str(i), s) for i, s in enumerate(systems)])
        return fusion.fit(features, voices.target)

    windows = (make_pipeline(FeatureWarper(n), MAPAdaptedGMM(UBM(4))) for n in (901, 903))
    assert np.isfinite(fuse(*windows).score_matrix(features)).all()
    seeds = (MAPAdaptedGMM(UBM(8, random_state=np.random.RandomState(n))) for n in (1, 2))
    first, second = fuse(*seeds).estimators_
    assert not np.allclose(first.ubm_.means_, second.ubm_.means_)

    vectors = GMMWeightSupervector(UBM(8))
    plain = make_pipeline(vectors, FunctionTransformer(lambda X: X), SpeakerSVM())
    fusion = fuse(make_pipeline(vectors, StandardScaler(copy=False), SpeakerSVM()), plain)
    expected = score_matrix(clone(plain).fit(features, voices.target), features)
    assert_allclose(score_matrix(fusion.estimators_[1], features), expected)


def test_a_search_inside_a_wrapper_gets_the_sessions_and_can_be_saved(system, voices, tmp_path):
    search = GridSearchCV(
        system(), {"mapadaptedgmm__n_iter": [1, 2]}, scoring=eer_scorer, cv=SessionKFold()
    )
    sessions = np.where(voices.target == "-1", None, voices.session)
    normalizer = ScoreNormalizer(search).fit(voices.data, voices.target, sessions=sessions)
    save(normalizer, tmp_path / "model")
    assert_array_equal(
        load(tmp_path / "model").predict(voices.data), normalizer.predict(voices.data)
    )


def test_a_saved_cohort_needs_none_of_its_files(system, manifest, tmp_path):
    corpus = load_corpus(shutil.copytree(manifest.parent, tmp_path / "corpus"))
    normalizer = ScoreNormalizer(ScoreFusion([("gmm", system())]), "s")
    save(normalizer.fit(pd.Series(map(Path, corpus.data)), corpus.target), tmp_path / "model")
    shutil.rmtree(tmp_path / "corpus")
    assert len(unenroll(load(tmp_path / "model"), normalizer.classes_[0]).classes_) == 7


def test_changing_parameters_after_fit_corrupts_nothing(features, voices):
    normalizer = ScoreNormalizer(MAPAdaptedGMM(UBM(8), adapt="mv"), "s").fit(
        features, voices.target
    )
    before = normalizer.score_matrix(features)
    normalizer.set_params(method="as", cohort_size=3, estimator__adapt="m")
    unenroll(enroll(normalizer, features[:1], "new"), "new")
    assert_array_equal(normalizer.score_matrix(features), before)


def test_a_made_up_background_is_added_only_while_one_is_lacking(system, train):
    seconds = 3.0 * np.sum(train.target == "-1")
    cohorts = [
        Augmenter(ScoreNormalizer(system()), background_seconds=wanted)
        .fit(train.data, train.target)
        .estimator_.cohort_
        for wanted in (seconds - 1, seconds + 30)
    ]
    assert len(cohorts[0].classes_) == seconds / 3
    assert len(cohorts[1].classes_) - len(cohorts[0].classes_) == pytest.approx(
        30 / 3 * 0.88, abs=1
    )
