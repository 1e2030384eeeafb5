import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skspk import (
    UBM,
    CepstralFeatures,
    CosineScorer,
    GMMWeightSupervector,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    ScoreFusion,
    ScoreNormalizer,
    enroll,
    score_matrix,
    score_trial_list,
    score_trials,
)
from skspk._base.labels import number_labels
from skspk.gmm import ratio_kernels
from skspk.io import Trials
from skspk.metrics import make_dcf_scorer


@pytest.mark.parametrize("classifier", [LinearSVC(), GaussianNB()], ids=repr)
@pytest.mark.parametrize(
    "labels", [["-1", "a"], ["+", "-1"], [3, 5], [-7, -1, 4], ["+", "-1", "a", "b"]]
)
def test_any_classifier_gives_a_column_for_each_speaker(classifier, labels):
    X = np.repeat(np.eye(len(labels)), 5, axis=0) + np.random.default_rng(0).normal(
        0, 0.1, (5 * len(labels), 1)
    )
    y = np.repeat(labels, 5)
    scores = score_matrix(classifier.fit(X, y), X)
    speakers = [label for label in labels if str(label) != "-1"]
    assert scores.shape == (len(X), len(speakers))
    assert_array_equal(y[scores.argmax(axis=0)], speakers)


def test_a_step_that_took_the_background_for_a_speaker_is_refused():
    X, y = np.random.default_rng(0).normal(size=(12, 3)), np.repeat([-1, 0, 1], 4)
    system = make_pipeline(LinearDiscriminantAnalysis(), CosineScorer())
    assert score_matrix(system.fit(X, y + 1), X).shape == (12, 3)
    with pytest.raises(ValueError, match="Use SpeakerLDA"):
        score_matrix(system.fit(X, y), X)


def test_a_scorer_counts_strangers_as_impostors(system, train, test):
    enrolled = train.target != train.target[train.target != "-1"][0]
    gmm = system().fit(train.data[enrolled], train.target[enrolled])
    targets = test.target[:, None] == gmm.classes_
    p_fa, p_hit, _ = roc_curve(targets.ravel(), gmm.decision_function(test.data).ravel())
    expected = np.min(0.2 * (1 - p_hit) + 0.8 * p_fa) / 0.2
    scorer = make_dcf_scorer(p_target=0.2, c_miss=1)
    assert scorer(gmm, test.data, test.target) == pytest.approx(-expected)


@pytest.mark.parametrize(
    "steps",
    [
        [MAPAdaptedGMM(UBM(16))],
        [MAPAdaptedGMM(UBM(16), n_top=None)],
        [MMIEWeightGMM(UBM(16), n_top=None)],
        [GMMWeightSupervector(UBM(16)), LinearSVC()],
        [ScoreFusion([("a", ScoreNormalizer(MAPAdaptedGMM(UBM(16)), "as"))])],
    ],
)
def test_trials_are_cells_of_the_matrix(system, train, test, steps):
    labels = np.where(train.target == "-1", "-1", train.utterance)
    labels[np.flatnonzero(labels == "-1")[:9]] = list("abcdefghi")  # More than one tile of 16.
    fitted = system(*steps).fit(train.data, labels)
    speakers = np.setdiff1d(labels, ["-1"])
    rows, columns = np.random.default_rng(0).integers([[20], [len(speakers)]], size=(2, 50))
    X = [*test.data[:20], "never read.wav"]
    expected = score_matrix(fitted, X[:20])[rows, columns]
    assert_allclose(score_trials(fitted, X, speakers[columns], rows), expected, atol=1e-5)


def test_a_trial_costs_the_same_however_many_are_enrolled(features, count_calls):
    model = MAPAdaptedGMM(UBM(16)).fit(features, np.arange(len(features)))
    passes = count_calls(ratio_kernels, "sum_ratios")
    score_trials(model, features, [40], [3])
    assert len(passes) == 1


@given(
    st.lists(st.integers(-1, 12), max_size=40), st.sampled_from([np.int8, np.int64, str, object])
)
def test_labels_are_numbered_as_numpy_numbers_them(labels, dtype):
    labels = np.array(labels, dtype)
    (names, codes), expected = number_labels(labels), np.unique(labels, return_inverse=True)
    assert_array_equal(names, expected[0], strict=True)
    assert_array_equal(codes, expected[1])


def test_a_classifier_scores_cells_by_their_numbers():
    scorer = CosineScorer(with_mean=False).fit(np.eye(2), ["ann", "bob"])
    assert_allclose(scorer.score_pairs([[1, 0], [3, 4]], [1, 1, 0], [0, 1, 1]), [0.6, 0.8, 0])
    with pytest.raises(ValueError, match="from 0 to 1"):
        scorer.score_pairs([[1, 0]], [0], [-1])


def test_a_list_may_name_speakers_and_files(system, train, voices):
    gmm = system().fit(train.data, train.target)
    speaker, (first, second, third) = gmm.classes_[2], voices.utterance[-3:]
    scores = score_trial_list(gmm, Trials([first, speaker, first], [third, second, second]), voices)
    assert len(gmm.classes_) == 8
    matrix = score_matrix(enroll(gmm, voices.data[-3:-2], ["zzz"]), voices.data[-2:])
    assert_allclose(scores, matrix[[1, 0, 0], [-1, 2, -1]], atol=1e-6)


def test_an_unknown_identifier_is_named_before_any_work(system, train, voices, count_calls):
    gmm = system().fit(train.data, train.target)
    decodings = count_calls(CepstralFeatures, "read")
    with pytest.raises(ValueError, match="'nobody', which is not an enrolled speaker or an utter"):
        score_trial_list(gmm, Trials([gmm.classes_[0], "nobody"], voices.utterance[:2]), voices)
    with pytest.raises(ValueError, match="Speaker 'nobody' is not enrolled"):
        score_trials(gmm, voices.data, ["nobody"], [0])
    assert not decodings
