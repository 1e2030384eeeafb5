"""The rules that every wrapper keeps, on random nestings of them."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from nestings import (
    FIXED,
    HOLDING,
    METADATA,
    RULES,
    TESTS,
    WRAPPERS,
    NearestMean,
    Spy,
    X,
    Y,
    corpus,
    fit,
    nest,
    nestings,
    reloaded,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import LinearSVC

import skspk
from skspk import (
    NAP,
    UBM,
    CosineScorer,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    ScoreFusion,
    ScoreNormalizer,
    SpeakerSVM,
    Verifier,
    enroll,
    score_matrix,
    unenroll,
)
from skspk.io import Trials
from skspk.metrics import eer_scorer, equal_error_rate
from skspk.model_selection import SessionKFold
from skspk.scoring import make_trials


@settings(max_examples=15)
@given(nestings(WRAPPERS))
def test_a_wrapped_step_gets_what_it_would_outside(names):
    Spy.fits.clear()
    fit(nest(names, make_pipeline(Spy(), CosineScorer())))
    for name, expected in {"X": X, "y": Y, **METADATA}.items():
        assert_array_equal(Spy.fits[-1][name], expected)
    for seen in Spy.fits:  # Fits on a part get that part's metadata.
        rows = np.searchsorted(X[:, 0], seen["X"][:, 0], sorter=(order := X[:, 0].argsort()))
        assert_array_equal(seen["sessions"], METADATA["sessions"][order[rows]])


@settings(max_examples=25)
@given(nestings(FIXED, min_size=0, max_size=2), st.sampled_from(sorted(RULES)), st.integers(0, 99))
def test_enrolling_in_any_order_and_in_parts_equals_one_fit(names, rule, seed):
    X, y, metadata = corpus(n_enrolled=4, n_background=8)
    system, background = nest(names, RULES[rule]), y == -1
    expected = fit(system, X, y, metadata).score_matrix(TESTS)
    trained = fit(
        system, X[background], y[background], {k: v[background] for k, v in metadata.items()}
    )
    assert trained.score_matrix(TESTS).shape == (len(TESTS), 0)
    for rows in np.array_split(
        np.random.default_rng(seed).permutation(np.flatnonzero(~background)), 3
    ):
        trained = reloaded(enroll(trained, X[rows], y[rows], append=True))
    # A small cohort magnifies the float32 rounding of merged models, along with the score.
    assert_allclose(trained.score_matrix(TESTS), expected, rtol=1e-5, atol=1e-4)
    assert len(unenroll(trained, trained.classes_).classes_) == 0


@pytest.mark.parametrize(
    "rule",
    [*RULES.values(), CosineScorer(with_mean=False), skspk.PLDAScorer(), skspk.ResidualGMM(UBM(2))],
    ids=repr,
)
def test_training_alone_leaves_nobody_enrolled_and_enrolling_then_equals_a_fit(rule):
    X, y, _ = corpus(n_background=4)
    expected = clone(rule).fit(X, y).score_matrix(TESTS)
    for system in (clone(rule), clone(rule).fit(X + 1, y)):
        assert system.train(X, y).score_matrix(TESTS).shape == (len(TESTS), 0)
        assert_allclose(enroll(system, X[y >= 0], y[y >= 0]).score_matrix(TESTS), expected, 1e-5)


@settings(max_examples=15)
@given(nestings(WRAPPERS, max_size=2), st.sampled_from(["cosine", "svm", "map"]))
def test_saving_and_pickling_change_nothing(names, rule):
    system = fit(nest(names, RULES[rule]))
    twins = [reloaded(system), pickle.loads(pickle.dumps(system))]
    expected = enroll(system, TESTS[:2], 77).score_matrix(TESTS)
    for twin in twins:
        assert_allclose(enroll(twin, TESTS[:2], 77).score_matrix(TESTS), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["learn", "verifier"])
def test_what_holds_speech_out_trains_on_a_background_alone(name):
    X, y, metadata = corpus(n_enrolled=0, n_background=100)
    system = fit(WRAPPERS[name](CosineScorer()), X, y, metadata)
    assert len(system.classes_) == 0
    own = np.eye(2, dtype=bool).repeat(6, axis=0)
    scores = enroll(system, X[:12], np.repeat(["a", "b"], 6)).score_matrix(corpus(seed=1)[0][:12])
    assert scores[own].mean() > 0 > scores[~own].mean()


@pytest.mark.parametrize("method", ["z", "s"])
@pytest.mark.parametrize(
    "svm", [SpeakerSVM(), LinearSVC(), FIXED["fusion"](SpeakerSVM())], ids=repr
)
def test_an_svms_cohort_scores_as_strangers_do(svm, method):
    X, y, metadata = corpus(10, 60, n_sessions=1, n_features=400)
    system = ScoreNormalizer(svm, method).fit(X, y, speakers=metadata["speakers"])
    tests, speakers, _ = corpus(200, 0, n_sessions=1, n_features=400, seed=1)
    strangers = system.score_matrix(tests[speakers >= 70])
    assert abs(strangers.mean()) < 0.3
    assert 0.7 < strangers.std() < 1.4
    assert (
        equal_error_rate(*make_trials(system, tests[speakers < 10], speakers[speakers < 10])) == 0
    )


def test_equal_steps_are_fitted_apart():
    def select(labels):
        return make_pipeline(Relabel(SelectKBest(k=1), labels), CosineScorer())

    class Relabel(TransformerMixin, BaseEstimator):
        def __init__(self, step, column):
            self.step, self.column = step, column

        def fit(self, X, y):
            self.step_ = clone(self.step).fit(X, X[:, self.column] > 0)
            return self

        def transform(self, X):
            return self.step_.transform(X)

    fused = ScoreFusion([("a", select(3)), ("b", select(5))]).fit(X, Y)
    assert [s[0].step_.get_support(indices=True)[0] for s in fused.estimators_] == [3, 5]

    random = make_pipeline(GaussianRandomProjection(3), CosineScorer())
    a, b = ScoreFusion([("a", random), ("b", random)]).fit(X, Y).estimators_
    assert not np.allclose(a[0].components_, b[0].components_)


class OtherUBM(UBM):
    def _train(self, batch):
        return super()._train(batch.select(np.arange(40)))


def test_a_subclass_of_ubm_shares_no_cache_entry(tmp_path):
    systems = [(k.__name__, MAPAdaptedGMM(k(2, memory=tmp_path))) for k in (UBM, OtherUBM)]
    a, b = ScoreFusion(systems).fit(X, Y).estimators_
    assert not np.allclose(a.ubm_.means_, b.ubm_.means_)


@pytest.mark.parametrize("routing", [False, True])
def test_metadata_reaches_a_search_inside_a_wrapper_as_requested(routing, tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        renamed = NAP(2).set_fit_request(speakers="who", sessions=False)
    for nap, more in [(NAP(2), {}), (renamed, {"who": METADATA["speakers"] // 2})]:
        pipeline = make_pipeline(nap, CosineScorer(), memory=str(tmp_path))
        search = GridSearchCV(pipeline, {}, scoring=eer_scorer, cv=SessionKFold(2))
        with sklearn.config_context(enable_metadata_routing=routing):
            found = ScoreNormalizer(search).fit(X, Y, **METADATA, **more).estimator_.best_estimator_
        expected = NAP(2).fit(X, Y, **({"speakers": more["who"]} if more else METADATA))
        assert_allclose(found[0].components_, expected.components_)
    assert any(tmp_path.rglob("output.pkl"))
    with pytest.raises(TypeError, match="No step of this system asks for who"):
        ScoreNormalizer(CosineScorer()).fit(X, Y, who=Y)


@pytest.mark.parametrize(
    "inner",
    [make_pipeline(NAP(3), CosineScorer()), HOLDING["learn"](CosineScorer())],
    ids=["nap", "learn"],
)
def test_a_verifier_holds_the_system_that_plain_fitting_gives(inner):
    X, y, metadata = corpus(n_sessions=2)
    verifier = Verifier(inner).fit(X, y, **metadata)
    assert_allclose(
        score_matrix(verifier.estimator_, TESTS), fit(inner, X, y, metadata).score_matrix(TESTS)
    )


@pytest.mark.parametrize("first", [NAP(2), "passthrough"], ids=str)
def test_each_candidate_of_a_search_gets_the_metadata_that_it_takes(first):
    pipeline = Pipeline([("step", first), ("scorer", CosineScorer())])
    grid = {"step": ["passthrough", Spy(), NAP(2)]}
    Spy.fits.clear()
    search = GridSearchCV(
        pipeline, grid, scoring=eer_scorer, cv=SessionKFold(2), error_score="raise"
    )
    assert (
        len(reloaded(fit(clone(search).set_params(param_grid={"step": [NAP(2)]}))).classes_) == 24
    )
    fit(search)
    assert all(len(seen["speakers"]) == len(seen["X"]) for seen in Spy.fits)
    assert len(Spy.fits) >= 2


def test_odd_systems_fit_inside_a_wrapper_as_they_do_outside():
    class Named(NearestMean):
        def train(self, X, y, speakers=None):
            self.n_speakers_ = len(set(speakers))
            return super().train(X, y)

    systems = [("a", Named()), ("b", SpeakerSVM()), ("c", AdaBoostClassifier(n_estimators=2))]
    fusion = ScoreNormalizer(ScoreFusion(systems), "s").fit(X, Y, **METADATA).estimator_
    assert fusion.estimators_[0].n_speakers_ == 54

    copying, in_place = (
        ScoreNormalizer(make_pipeline(StandardScaler(copy=copy), CosineScorer()), "s").fit(X + 5, Y)
        for copy in (True, False)
    )
    assert_allclose(in_place.score_matrix(TESTS.copy()), copying.score_matrix(TESTS))
    with pytest.raises(ValueError, match="inconsistent"):
        copying.fit(X, Y[:3])
    assert len(copying.classes_) == 24


@pytest.mark.parametrize("container", [list, np.ndarray.tolist])
def test_a_symmetric_cohort_is_made_of_a_list_of_vectors_as_of_an_array(container):
    normalizer = ScoreNormalizer(CosineScorer(), "s")
    expected = normalizer.fit(X, Y, **METADATA).score_matrix(TESTS)
    assert_allclose(normalizer.fit(container(X), Y, **METADATA).score_matrix(TESTS), expected)


def test_a_frozen_svm_is_normalised_by_any_other_background():
    svm, cohort = SpeakerSVM().fit(X, Y), corpus(0, 99, seed=3)[0]
    scores = svm.score_matrix(cohort)
    normalizer = ScoreNormalizer(FrozenEstimator(svm), "z").fit(cohort, [-1] * len(cohort))
    expected = (svm.score_matrix(TESTS) - scores.mean(axis=0)) / scores.std(axis=0)
    assert_allclose(normalizer.score_matrix(TESTS), expected)


def test_an_svm_without_a_background_cannot_take_one_speaker_alone():
    svm = SpeakerSVM().fit(X[Y >= 0], Y[Y >= 0])
    with pytest.raises(ValueError, match="needs negatives"):
        enroll(svm, TESTS[:2], [0, 1], append=True)
    with pytest.raises(ValueError, match="needs negatives"):
        skspk.score_trial_list(svm, Trials(["a", "b"], ["b", "a"]), {"a": X[0], "b": X[9]})


def test_an_edit_scores_only_the_speaker_who_is_new(count_calls):
    normalizer = ScoreNormalizer(CosineScorer(), "s").fit(X, Y)
    scorings = count_calls(CosineScorer, "score_models")
    unenroll(enroll(normalizer, TESTS[:1], 77), 3)
    assert [list(models) for _, _, models in scorings] == [[77]]


def test_readers_always_score_the_claimed_speaker_while_others_come_and_go():
    verifier = Verifier(ScoreNormalizer(CosineScorer(), "s")).fit(X, Y, **METADATA)
    own = corpus(seed=1)[0][Y == 20]

    def edit(name):
        for _ in range(60):
            unenroll(enroll(verifier, TESTS[:1], name), name)
        enroll(verifier, TESTS[:1], name)

    expected = verifier.verify(own, 20, return_scores=True)[1]

    def read(_):
        scores = [verifier.verify(own, 20, return_scores=True)[1] for _ in range(300)]
        return np.allclose(scores, expected)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            edits, readings = pool.map(edit, [-5, -6]), pool.map(read, range(2))
            assert all(readings)
            list(edits)
    finally:
        sys.setswitchinterval(interval)
    assert verifier.classes_[:2].tolist() == [-6, -5]


@pytest.mark.parametrize("method", ["s", "as"])
@pytest.mark.parametrize("metadata", [{}, METADATA], ids=["utterances", "speakers"])
def test_pairs_need_nobody_enrolled_and_normalise_symmetrically(method, metadata):
    background = Y == -1
    system = ScoreNormalizer(CosineScorer(), method, cohort_size=10)
    system.fit(X[background], Y[background], **{k: v[background] for k, v in metadata.items()})
    vectors = {f"u{i}": x for i, x in enumerate(corpus(seed=2)[0])}
    a, b = np.random.default_rng(0).choice(list(vectors), (2, 2000))
    scores = skspk.score_trial_list(system, Trials(a, b), vectors)
    assert_allclose(skspk.score_trial_list(system, Trials(b, a), vectors), scores, atol=1e-9)
    assert_allclose(enroll(system, [vectors[a[0]]], "a").score_matrix([vectors[b[0]]]), scores[0])


@pytest.mark.parametrize("rule", [MAPAdaptedGMM(UBM(2), n_iter=2), MMIEWeightGMM(UBM(2))], ids=repr)
def test_rules_that_need_the_frames_refuse_to_append(rule):
    before = rule.fit(X, Y).models_
    with pytest.raises(ValueError, match=r"earlier frames.*replace=True"):
        enroll(rule, TESTS[:2], [0, 99], append=True)
    assert rule.models_ is before


def test_names_are_normalised_and_checked_where_they_enter():
    composed, decomposed = "Jos\u00e9 A", "Jose\u0301\u00a0A"
    scorer = CosineScorer().fit(np.eye(3), [composed, decomposed, "bob"])
    assert scorer.classes_.tolist() == [composed, "bob"]
    assert make_trials(scorer, np.eye(3)[:1], [decomposed])[0].tolist() == [[True, False]]
    for name in ("a\nb", "a\tb", " a", ""):
        with pytest.raises(ValueError, match="Choose another"):
            enroll(scorer, np.eye(3)[:1], name)
    assert unenroll(scorer, decomposed).classes_.tolist() == ["bob"]
