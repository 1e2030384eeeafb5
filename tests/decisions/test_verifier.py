import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logit
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from skspk import (
    UBM,
    CosineScorer,
    MAPAdaptedGMM,
    Models,
    ScoreCalibrator,
    ScoreNormalizer,
    Verifier,
    enroll,
    score_matrix,
    score_trials,
)
from skspk.datasets import RoomChannel, make_voices
from skspk.decisions import simulated_trials
from skspk.metrics import cllr, min_cllr
from skspk.scoring import hold_out, make_trials


@pytest.mark.parametrize("p_target", [0.5, 0.05])
def test_calibration_minimises_the_prior_weighted_cross_entropy(p_target):
    rng = np.random.default_rng(0)
    is_target = np.arange(9000) < 3000
    scores = rng.gamma(3 + 4 * is_target[:, None], [1, 100], (9000, 2))

    def cost(line):
        log_odds = scores @ (line[:2] / [1, 100]) + line[2] + logit(p_target)
        misses, alarms = (
            np.logaddexp(0, -log_odds[is_target]),
            np.logaddexp(0, log_odds[~is_target]),
        )
        return p_target * misses.mean() + (1 - p_target) * alarms.mean()

    fitted = ScoreCalibrator(p_target).fit(scores, is_target)
    found = [*fitted.coef_ * [1, 100], fitted.intercept_]
    assert_allclose(found, minimize(cost, np.zeros(3), tol=1e-9).x, rtol=2e-3)


def test_separable_scores_get_finite_ratios():
    llrs = ScoreCalibrator().fit([0, 1, 5, 6], [0, 0, 1, 1]).decision_function([0, 3, 6])
    assert -30 < llrs[0] < -2
    assert_allclose(llrs[1:], [0, -llrs[0]], atol=1e-3)


def vectors(n_sessions, seed, speakers=range(30)):
    """Speakers whose sessions differ a lot, and whose utterances within one hardly at all."""
    rng = np.random.default_rng(seed)
    y = np.repeat(speakers, 3 * n_sessions)
    channels = np.repeat(rng.normal(size=(len(y) // 3, 40)), 3, axis=0)
    X = np.random.default_rng(0).normal(size=(999, 40))[y] + channels
    return X + rng.normal(0, 0.1, X.shape), y, np.arange(len(y)) // 3 % n_sessions


@pytest.fixture(scope="module")
def calibrated():
    X, y, sessions = vectors(2, 1, range(100))
    return Verifier(CosineScorer()).fit(X, y, sessions=sessions)


def test_calibration_holds_on_new_sessions_and_all_speech_is_enrolled(calibrated):
    trials = make_trials(calibrated, *vectors(5, 2, range(100))[:2])
    assert cllr(*trials) < min_cllr(*trials) + 0.05
    plain = CosineScorer().fit(*vectors(2, 1, range(100))[:2])
    assert_allclose(calibrated.estimator_.models_.stacked("total"), plain.models_.stacked("total"))


@pytest.mark.parametrize("rate", [0.05, 0.002])
def test_strangers_get_through_at_the_rate_asked_for(calibrated, rate):
    verifier = copy.copy(calibrated).set_params(false_accept_rate=rate)
    strangers = vectors(5, 3, range(100, 900))[0]
    assert np.mean(verifier.score_matrix(strangers) >= verifier.threshold_) == pytest.approx(
        rate, 0.4
    )
    assert np.mean(verifier.identify(strangers) != "unknown") < 1.5 * rate


def test_costs_give_the_bayes_threshold(calibrated):
    assert calibrated.threshold_ == pytest.approx(np.log(9.9))
    X, y, _ = vectors(2, 4)
    accepted, llrs = calibrated.verify(X, y, return_scores=True)
    assert_array_equal(llrs, calibrated.score_matrix(X)[np.arange(len(y)), y])
    assert_array_equal(accepted, llrs >= np.log(9.9))
    assert accepted.mean() > 0.7 > 0.1 > calibrated.verify(X, 99).mean()


def test_features_of_one_session_cannot_be_calibrated_on():
    X, y, sessions = vectors(1, 1)
    for metadata in ({}, {"sessions": sessions}):
        with pytest.raises(ValueError, match="needs a second session"):
            Verifier(CosineScorer()).fit(X, y, **metadata)


def test_a_frozen_system_is_only_calibrated(system, train, test):
    gmm = system().fit(train.data, train.target)
    verifier = Verifier(FrozenEstimator(gmm)).fit(test.data, test.target)
    y_true, y_score = map(np.ravel, make_trials(gmm, test.data, test.target))
    expected = ScoreCalibrator().fit(y_score, y_true).decision_function(y_score)
    assert_allclose(verifier.score_matrix(test.data).ravel(), expected)
    y_true, y_score = map(np.ravel, make_trials(gmm, test.data[::3], test.target[::3]))
    anew = ScoreCalibrator().fit(y_score, y_true).decision_function(y_score)
    before = verifier.score_matrix(test.data[::3]).ravel()
    verifier.calibrate(test.data[::3], test.target[::3])
    assert_allclose(verifier.score_matrix(test.data[::3]).ravel(), anew)
    assert not np.allclose(before, anew, rtol=0.01)
    assert len(enroll(verifier, test.data[:1], ["new"]).classes_) == len(gmm.classes_) + 1


@pytest.fixture(scope="module")
def verifier(system, train):
    return Verifier(system(), n_channels=20).fit(train.data, train.target)


def test_simulated_trials_leave_the_system_as_plain_fitting_would(verifier, system, train, test):
    expected = score_matrix(system().fit(train.data, train.target), test.data)
    # Enrolled anew, since the verifier leaves out a syllable that one synthetic voice repeats.
    own = train[train.role == "enroll"]
    trained = enroll(verifier.with_models(Models()).estimator_, own.data, own.target)
    assert_allclose(score_matrix(trained, test.data), expected)


@pytest.mark.slow
def test_one_stereo_recording_of_one_speaker_is_enough_with_a_background(system, train, test):
    def on_the_right(recordings):
        return [(np.column_stack([x[::-1], x]), rate) for x, rate in recordings]

    rows = np.append(np.flatnonzero(train.target == "-1"), np.flatnonzero(train.target != "-1")[0])
    gmm = system(MAPAdaptedGMM(UBM(32))).set_params(cepstralfeatures__channel=1)
    verifier = Verifier(gmm, n_channels=20).fit(on_the_right(train.data[rows]), train.target[rows])
    llrs, own = (
        verifier.decision_function(on_the_right(test.data)),
        test.target == train.target[rows[-1]],
    )
    assert llrs[own].mean() > llrs[~own].mean()


TIME = np.arange(24000) / 8000
NOT_SPEECH = {
    "silence": np.zeros(24000),
    "tone": np.sin(2 * np.pi * 440 * TIME),
    "beeps": np.sin(2 * np.pi * 1000 * TIME) * (TIME % 1 < 0.5),
    "hum": np.sin(2 * np.pi * 50 * TIME) + np.random.default_rng(0).normal(0, 0.01, 24000),
    "noise": np.random.default_rng(0).normal(0, 0.1, 24000),
    "padded noise": np.pad(np.random.default_rng(0).normal(0, 0.1, 4000), 8000),
    "50 ms": make_voices(1).data[0][0][8000:8400],
}


@pytest.mark.parametrize("samples", NOT_SPEECH.values(), ids=NOT_SPEECH)
def test_what_is_not_speech_is_never_accepted_or_enrolled(verifier, test, samples):
    X = [test.data[0], (samples, 8000)]
    claims = [verifier.classes_[0]] * 2
    for call in (
        verifier.identify,
        lambda X: verifier.verify(X, claims),
        lambda X: enroll(verifier, X, ["x"] * 2),
    ):
        with pytest.raises(ValueError, match=r"Utterance 1.*speech"):
            call(X)


@pytest.mark.slow
def test_the_speech_check_holds_wherever_the_verifier_stands(system, voices, train):
    inside = system(Verifier(MAPAdaptedGMM(UBM(16))))
    inside.fit(voices.data, voices.target, verifier__sessions=voices.session)
    channel = RoomChannel(snr_range=(60, 60))
    after_a_channel = Verifier(make_pipeline(channel, *system()), n_channels=20)
    after_a_channel.fit(train.data[::2], train.target[::2], speakers=train.speaker[::2])
    for name in ("tone", "50 ms"):
        for fitted in (inside, after_a_channel):
            with pytest.raises(ValueError, match=r"Utterance 0.*speech"):
                fitted.predict([(NOT_SPEECH[name], 8000)])
        with pytest.raises(ValueError, match=rf"Utterance {len(voices.data)}.*speech"):
            Verifier(system()).fit([*voices.data, (NOT_SPEECH[name], 8000)], [*voices.target, "x"])


def test_a_bare_utterance_is_not_decided_frame_by_frame(features, voices):
    verifier = Verifier(MAPAdaptedGMM(UBM(16))).fit(
        features, voices.target, sessions=voices.session
    )
    with pytest.raises(ValueError, match=r"pass \[utterance\]"):
        verifier.verify(features[0], verifier.classes_[0])


def test_a_frozen_part_is_never_calibrated_on_its_own_enrolment(system, train):
    frozen = FrozenEstimator(system().fit(train.data, train.target))
    with pytest.raises(ValueError, match="frozen part"):
        Verifier(ScoreNormalizer(frozen)).fit(train.data, train.target)


def test_calibrating_on_next_to_nothing_warns(verifier, test):
    with pytest.warns(UserWarning, match="only 1 target"):
        copy.copy(verifier).calibrate(test.data[:1], test.target[:1])


def test_too_few_people_are_refused_with_the_remedy(system):
    few = make_voices(5, n_background=0, n_sessions=1)
    with pytest.raises(ValueError, match=r"12 people.*about 5.*make_verifier"):
        Verifier(system()).fit(few.data, few.target)
    X, y, sessions = vectors(9, 1, range(2))
    with pytest.raises(ValueError, match="needs strangers"):
        Verifier(CosineScorer()).fit(X, y, sessions=sessions)


def test_a_system_that_would_reject_nearly_everyone_is_refused():
    X, y, sessions = vectors(2, 1, range(200))
    X += np.random.default_rng(5).normal(0, 6, X.shape)
    with pytest.raises(ValueError, match="rejects nearly everyone"):
        Verifier(CosineScorer()).fit(X, y, sessions=sessions)


def test_no_held_out_voice_trains_the_system_that_tries_it(system, voices, count_calls):
    fits, reads = count_calls(hold_out, "fit_systems"), count_calls(simulated_trials, "_read")
    rows = np.arange(0, len(voices.data), 2)
    X, speakers = voices.data[rows], voices.speaker[rows]
    fitted = Verifier(system(), n_channels=20).fit(X, [-1] * len(X), speakers=speakers)
    held = {speakers[row] for *_, own, _ in reads for row in own}
    assert len(held) == 8
    assert set(fits[0][3]["speakers"]) == set(speakers) - held
    assert len(fitted.classes_) == 0


def test_unnamed_recordings_of_one_person_do_not_wreck_the_threshold(verifier, test):
    verifier = copy.copy(verifier).set_params(false_accept_rate=0.01)
    strangers = make_voices(16, n_background=0, n_sessions=1, random_state=9).data
    assert np.mean(verifier.score_matrix(strangers) >= verifier.threshold_) < 0.05
    assert verifier.verify(test.data, test.target).mean() > 0.3


@pytest.mark.parametrize("n_enrolled", [1, 2, 3, 30])
def test_every_way_to_a_score_agrees(verifier, test, n_enrolled):
    people = make_voices(n_enrolled, n_background=0, n_sessions=1, n_utterances=1, duration=1.5)
    verifier = enroll(verifier.with_models(Models()), people.data, people.target)
    matrix = verifier.score_matrix(test.data[:3])
    rows, columns = np.arange(9) % 3, np.arange(9) * 7 % n_enrolled
    claims = verifier.classes_[columns]
    _, verified = verifier.verify(test.data[rows], claims, return_scores=True)
    assert_allclose(verified, matrix[rows, columns], atol=1e-4)
    assert_allclose(score_trials(verifier, test.data, claims, rows), verified, atol=1e-4)


def test_enrolling_in_parts_equals_enrolling_at_once(verifier, test):
    whole = enroll(copy.copy(verifier), test.data[:3], "new")
    parts = enroll(copy.copy(verifier), test.data[2:3], "new")
    enroll(parts, test.data[:2], "new", append=True)
    assert_allclose(
        parts.score_matrix(test.data[3:6]), whole.score_matrix(test.data[3:6]), atol=1e-4
    )


def test_a_comparison_is_symmetric_and_owes_nothing_to_other_speakers(verifier, test):
    A, B = test.data[:4], test.data[3:7]
    llrs = verifier.compare(A, B)
    assert_allclose(verifier.compare(B, A), llrs, atol=1e-4)
    assert_allclose(verifier.with_models(Models()).compare(A[:1], B[:1]), llrs[:1], atol=1e-4)


def test_one_path_outside_a_list_gets_the_same_error_from_every_decision(verifier, tmp_path):
    claim = verifier.classes_[0]
    for decide in (verifier.identify, verifier.decide, lambda X: verifier.verify(X, claim)):
        with pytest.raises(ValueError, match=r"For one recording, pass \[recording\]"):
            decide(tmp_path / "call.wav")
