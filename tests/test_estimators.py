"""What scikit-learn expects of every estimator."""

import functools
import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import skspk
from skspk import (
    NAP,
    UBM,
    Augmenter,
    CepstralFeatures,
    CMSTransformer,
    CosineScorer,
    FeatureWarper,
    GMMMeanSupervector,
    GMMWeightSupervector,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    NeuralEmbedder,
    RastaFilter,
    ScoreCalibrator,
    ScoreFusion,
    ScoreNormalizer,
    SpeakerSVM,
    SubspaceCompensator,
    Verifier,
)
from skspk._runtime.fingerprint import fingerprint
from skspk.datasets import RandomChannel, RoomChannel, TelephoneChannel
from skspk.gmm import speakers
from skspk.metrics import TrialScorer, eer_scorer, equal_error_rate, min_dcf, min_dcf_scorer
from skspk.model_selection import SessionKFold
from skspk.persistence.schema import SCHEMA


def with_background_and_sessions(fit):
    """The checks' tables have neither, so this repeats their rows as both."""

    @functools.wraps(fit)
    def fit_more(self, X, y):
        # Bad input meets the code that all wrappers share, before it is repeated.
        ScoreFusion([("only", self.estimator)]).fit(X, y)
        X, y = np.asarray(X), np.asarray(y).ravel()
        y = y.astype(int) if y.dtype.kind == "u" else y
        # Each speaker's later sessions are their mean, which cannot fail to score high.
        means = np.array([X[y == label].mean(axis=0) for label in y])
        background = np.full(len(y), "-1" if y.dtype.kind == "U" else -1)
        more, sessions = np.vstack([X, X, means, means]), np.repeat([0, 1, 1, 2], len(y))
        fit(self, more, np.concatenate([background, y, y, y]), sessions=sessions)
        return self.partial_fit(X, y, replace=True)

    return fit_more


ESTIMATORS = [
    CepstralFeatures(),
    skspk.ProsodicFeatures(),
    NeuralEmbedder("campplus"),
    skspk.Diarizer(),
    skspk.SpeakerClustering(),
    TelephoneChannel(),
    RandomChannel(),
    RoomChannel(),
    Augmenter(make_pipeline(CepstralFeatures(), MAPAdaptedGMM(UBM(2)))),
    skspk.BackgroundSampler(make_pipeline(CepstralFeatures(), MAPAdaptedGMM(UBM(2)))),
    CMSTransformer(with_std=True),
    RastaFilter(),
    FeatureWarper(),
    UBM(2),
    MAPAdaptedGMM(UBM(2)),
    MMIEWeightGMM(UBM(2)),
    skspk.ResidualGMM(UBM(2), n_directions=1),
    GMMWeightSupervector(UBM(2)),
    GMMMeanSupervector(UBM(2)),
    SubspaceCompensator(UBM(2), n_components=1),
    skspk.IVectorExtractor(UBM(2), 2, n_iter=2),
    NAP(1),
    skspk.SpeakerLDA(),
    skspk.WCCN(),
    skspk.ChannelWhitener(),
    SpeakerSVM(),
    CosineScorer(),
    skspk.PLDAScorer(),
    ScoreCalibrator(),
    ScoreFusion([("a", MAPAdaptedGMM(UBM(2))), ("b", CosineScorer())]),
    ScoreNormalizer(MAPAdaptedGMM(UBM(2)), "s"),
    Verifier(CosineScorer(), p_target=0.5),  # Else it would reject nearly all of a random table.
]


def expected_failures(estimator):
    if isinstance(estimator, CMSTransformer | RastaFilter | FeatureWarper | SubspaceCompensator):
        failures = {"check_methods_subset_invariance": "The rows are one utterance's frames."}
        if isinstance(estimator, RastaFilter):
            failures["check_methods_sample_order_invariance"] = "The rows are in order of time."
        return failures
    if isinstance(estimator, ScoreCalibrator):
        reason = "One system's scores may be 1-D."
        return {"check_fit1d": reason, "check_fit2d_predict1d": reason}
    if hasattr(estimator, "score_matrix"):
        return {"check_classifiers_classes": "The label -1 is the background, never a class."}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    if (kind := type(estimator)) in (ScoreNormalizer, Verifier):
        monkeypatch.setattr(kind, "fit", with_background_and_sessions(kind.fit))
    check(estimator)


def test_every_public_estimator_is_checked():
    public = [getattr(skspk, name) for name in skspk.__all__]
    for kind in (x for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)):
        is_base = kind in (skspk.AudioFrontEnd, skspk.SpeakerClassifier)
        assert is_base or kind in map(type, ESTIMATORS), kind
        assert is_base or kind.__name__ in SCHEMA, kind


GMM = MAPAdaptedGMM(UBM(16))
SEARCHES = [
    ([FeatureWarper(), GMM], {"mapadaptedgmm__n_iter": [1, 3]}),
    ([RastaFilter(), MMIEWeightGMM(UBM(16))], {"mmieweightgmm__criterion": ["mle", "mmie"]}),
    ([GMMWeightSupervector(UBM(16)), LinearSVC()], {"linearsvc__C": [0.1, 10]}),
    ([GMMMeanSupervector(UBM(16)), NAP(), CosineScorer()], {"nap__n_components": [1, 4]}),
    ([GMMMeanSupervector(UBM(16)), SpeakerSVM()], {"cmstransformer__with_std": [False, True]}),
    ([ScoreNormalizer(GMM)], {"scorenormalizer__method": ["z", "t"]}),
    (
        [ScoreFusion([("means", GMM), ("weights", MMIEWeightGMM(UBM(16)))])],
        {"scorefusion__weights__n_top": [1, 10]},
    ),
]


@pytest.mark.parametrize(("steps", "grid"), SEARCHES, ids=[next(iter(g)) for _, g in SEARCHES])
@pytest.mark.slow
def test_a_parallel_search_equals_a_serial_one_and_pickles(system, voices, steps, grid):
    voices = voices[::2]  # One utterance of each session.
    scoring = {"eer": eer_scorer, "dcf": min_dcf_scorer}
    search = GridSearchCV(
        clone(system(*steps)), grid, scoring=scoring, refit="dcf", cv=SessionKFold(2)
    )
    serial, parallel = (
        clone(search).set_params(n_jobs=n).fit(voices.data, voices.target, groups=voices.session)
        for n in (1, 2)
    )
    eers = -serial.cv_results_["mean_test_eer"]
    assert np.all((eers >= 0) & (eers < 0.5))
    assert any(len(set(serial.cv_results_[f"split{i}_test_eer"])) > 1 for i in range(2))
    assert_allclose(-parallel.cv_results_["mean_test_eer"], eers)
    scores = skspk.score_matrix(parallel, voices.data[:5])
    assert_array_equal(
        skspk.score_matrix(pickle.loads(pickle.dumps(parallel)), voices.data[:5]), scores
    )


@pytest.mark.slow
def test_metadata_is_routed_through_a_search(system, voices):
    voices = voices[::2]
    with sklearn.config_context(enable_metadata_routing=True):
        normalizer = ScoreNormalizer(system())
        verifier = Verifier(normalizer, n_channels=20)
        grid = {"estimator__method": ["s"]}  # It needs both a cohort and impostors.
        search = GridSearchCV(verifier, grid, scoring=eer_scorer, cv=SessionKFold(2), n_jobs=2)
        search.fit(voices.data, voices.target, groups=voices.session, speakers=voices.speaker)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert len(search.best_estimator_.estimator_.cohort_.classes_) == 16


def test_a_search_with_memory_decodes_and_trains_once(manifest, tmp_path, count_calls):
    corpus = skspk.datasets.load_corpus(manifest)[::2]

    def search(memory):
        steps = (
            CepstralFeatures(memory=memory),
            FeatureWarper(),
            MAPAdaptedGMM(UBM(8, memory=memory)),
        )
        grid = {"mapadaptedgmm__relevance_factor": [4, 16]}
        scoring = TrialScorer({"eer": equal_error_rate, "dcf": min_dcf})
        found = GridSearchCV(
            make_pipeline(*steps), grid, scoring=scoring, refit="dcf", cv=SessionKFold()
        )
        return found.fit(corpus.data, corpus.target, groups=corpus.session).cv_results_

    expected = search(None)
    decodings, trainings = count_calls(CepstralFeatures, "read"), count_calls(UBM, "_train")
    scorings = count_calls(MAPAdaptedGMM, "score_matrix")
    assert_array_equal(search(tmp_path)["mean_test_eer"], expected["mean_test_eer"])
    assert (len(decodings), len(trainings), len(scorings)) == (len(corpus.data), 1, 4)


def test_the_ubm_cache_follows_frames_and_parameters(features, tmp_path):
    changed = [*features[:-1], features[-1] * 2]
    for X, settings in [(features, {}), (changed, {}), (features, {"random_state": 1})]:
        cached = UBM(4, memory=tmp_path, **settings).fit(X)
        assert_array_equal(cached.means_, UBM(4, **settings).fit(X).means_)


def test_remembered_steps_follow_edits_to_the_frames_and_the_ubm(manifest, tmp_path, count_calls):
    corpus = skspk.datasets.load_corpus(manifest)[::6]

    def scores(memory, edit, seed=0):
        frames = CepstralFeatures(memory=memory).fit_transform(corpus.data)
        frames[-1][3, 5] += edit
        warped = FeatureWarper().fit_transform(frames)
        warped[0][7] += edit
        gmm = MAPAdaptedGMM(UBM(16, random_state=seed, memory=memory), n_iter=2)
        return gmm.fit(warped, corpus.target).score_matrix(warped)

    for case in [(0, 0), (9, 0), (9, 1)]:
        assert_array_equal(scores(tmp_path, *case), scores(None, *case))
    spies = count_calls(FeatureWarper, "_normalize"), count_calls(speakers, "select")
    scores(tmp_path, 0)
    assert spies == ([], [])


def test_any_changed_byte_changes_a_fingerprint():
    content = np.random.default_rng(0).integers(256, size=1000, dtype=np.uint8)
    changed = content ^ (np.eye(1000, dtype=np.uint8) * 128)
    others = [content, content[::-1], content.reshape(10, -1), content.view(np.int8)]
    assert len({fingerprint(array) for array in [*changed, *others]}) == 1004
    assert fingerprint(content[::2]) == fingerprint(content[::2].copy())
