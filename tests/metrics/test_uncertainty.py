from functools import partial

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.svm import LinearSVC

from skspk.metrics import (
    cllr,
    compare_systems,
    confidence_interval,
    equal_error_rate,
    min_dcf,
    min_primary_cost,
)
from skspk.scoring import make_trials

FEW = {"n_resamples": 50}
METRICS = [
    equal_error_rate,
    partial(equal_error_rate, method="rocch"),
    min_dcf,
    partial(min_dcf, p_target=0.3, c_miss=1, normalize=False),
    partial(min_primary_cost, p_targets=[0.1, 0.3]),
]


def make_experiment(seed=0, n_speakers=12, n_strangers=2, n_utterances=5):
    """Targets are N(3, 2), half of the variance the speaker's; impostors are N(0, 1)."""
    rng = np.random.default_rng(seed)
    enrolled = np.arange(n_speakers)
    tested = np.arange(n_speakers + n_strangers).repeat(n_utterances)[:, None]
    labels = enrolled == tested
    scores = rng.normal(labels * rng.normal(3, 1, n_speakers))
    return labels, scores, {"enrolled": enrolled, "tested": tested}


@pytest.mark.parametrize("metric", METRICS)
def test_reweighting_equals_copying_the_drawn_speakers_trials(metric):
    labels, scores, speakers = make_experiment()
    a, b = scores.round(1), scores + np.random.default_rng(1).normal(size=scores.shape)
    enrolled, tested = np.broadcast_arrays(*speakers.values())
    rng, differences = np.random.RandomState(0), []
    for _ in range(20):
        drawn = list(enumerate(rng.randint(14, size=14)))
        rows = np.concatenate(
            [
                np.flatnonzero((enrolled == model) & (tested == voice))
                for i, model in drawn
                for j, voice in drawn
                if i == j or model != voice
            ]
        )
        first, second = (metric(labels.take(rows), system.take(rows)) for system in (a, b))
        differences.append(first - second)

    found = compare_systems(metric, labels, a, b, **speakers, n_resamples=20, confidence=0.8)
    assert found.value == metric(labels, a) - metric(labels, b)
    assert (found.low, found.high) == pytest.approx(np.quantile(differences, [0.1, 0.9]))


def test_intervals_cover_the_true_eer_about_as_often_as_they_claim():
    truth, covered = norm.sf(3 / (1 + np.sqrt(2))), []
    for seed in range(100):
        labels, scores, speakers = make_experiment(seed, n_speakers=25, n_utterances=20)
        _, low, high = confidence_interval(
            equal_error_rate, labels, scores, **speakers, confidence=0.8, n_resamples=60
        )
        covered.append(low <= truth <= high)
    assert 0.7 <= np.mean(covered) <= 0.92


def test_repeating_the_same_trials_adds_no_confidence():
    labels, scores, speakers = make_experiment()
    once = confidence_interval(min_dcf, labels, scores, **speakers, **FEW)
    assert once.low < once.value < once.high
    repeated = confidence_interval(min_dcf, [labels] * 9, [scores] * 9, **speakers, **FEW)
    assert repeated == pytest.approx(once)


def test_weights_equal_repeating_trials():
    labels, scores, speakers = make_experiment()
    repeats = np.random.default_rng(0).integers(3, size=labels.shape)
    rows = np.arange(labels.size).repeat(repeats.ravel())
    copies = {side: np.broadcast_to(ids, labels.shape).take(rows) for side, ids in speakers.items()}
    for function, systems in [
        (confidence_interval, [scores]),
        (compare_systems, [scores, -scores]),
    ]:
        found = function(min_dcf, labels, *systems, **speakers, **FEW, sample_weight=repeats)
        repeated = (array.take(rows) for array in (labels, *systems))
        assert found == pytest.approx(function(min_dcf, *repeated, **copies, **FEW))


def test_few_speakers_who_happen_to_be_easy_do_not_hide_the_hard_ones():
    truth, intervals = norm.sf(4.5 / (1 + np.sqrt(2))), []
    for seed in range(100):
        labels, scores, speakers = make_experiment(seed, n_speakers=8, n_utterances=60)
        scores += 1.5 * labels
        intervals.append(
            confidence_interval(equal_error_rate, labels, scores, **speakers, n_resamples=40)
        )
    _, low, high = np.transpose(intervals)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert np.median(high) < 4 * truth


def test_a_list_of_named_trials_equals_the_matrix():
    labels, scores, speakers = make_experiment()
    names = np.array(list("abcdefghijklmn"), dtype=object)
    named = {side: names[np.broadcast_to(ids, labels.shape).flat] for side, ids in speakers.items()}
    listed = confidence_interval(min_dcf, labels.ravel(), scores.ravel(), **named, **FEW)
    assert listed == confidence_interval(min_dcf, labels, scores, **speakers, **FEW)
    assert listed != confidence_interval(min_dcf, labels, scores, **speakers, **FEW, random_state=1)


def test_the_interval_scales_with_the_cost():
    labels, scores, speakers = make_experiment()
    raw = confidence_interval(partial(min_dcf, normalize=False), labels, scores, **speakers, **FEW)
    assert np.multiply(raw, 10) == pytest.approx(
        confidence_interval(min_dcf, labels, scores, **speakers, **FEW)
    )


def test_perfect_and_useless_systems_are_still_uncertain():
    labels, _, speakers = make_experiment()
    perfect = confidence_interval(equal_error_rate, labels, labels, **speakers)
    useless = confidence_interval(min_dcf, labels, ~labels, **speakers)
    assert perfect.low == perfect.value == 0 < perfect.high < 0.12
    assert useless.high == useless.value == 1 > useless.low > 0.9


def test_pairing_finds_a_gain_that_separate_intervals_hide():
    labels, scores, speakers = make_experiment(n_speakers=30)
    better = scores + 0.4 * labels
    old, new = (confidence_interval(min_dcf, labels, s, **speakers) for s in (scores, better))
    change = compare_systems(min_dcf, labels, better, scores, **speakers)
    assert new.high > old.low
    assert change.high < 0
    assert 0 < change.p_value < 0.05


@pytest.mark.parametrize("labels", [["+", "-1", "a", "b"], [-7, -1, 0, 4]])
def test_the_classes_of_a_classifier_that_keeps_the_background_name_the_columns(labels):
    X, y = np.random.default_rng(0).normal(np.eye(4).repeat(10, axis=0)), np.repeat(labels, 10)
    svm, is_tested = LinearSVC().fit(X, y), y != labels[1]
    trials, tested = make_trials(svm, X[is_tested], y[is_tested]), y[is_tested, None]
    interval = partial(confidence_interval, equal_error_rate, *trials, tested=tested, **FEW)
    assert interval(enrolled=svm.classes_) == interval(enrolled=np.delete(labels, 1))


def test_a_rescaled_system_is_no_different():
    labels, scores, speakers = make_experiment()
    assert compare_systems(min_dcf, labels, scores, 2 * scores, **speakers) == (0, 0, 0, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metric": cllr}, "metric must be"),
        ({"confidence": 95}, "confidence must"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"tested": np.arange(70)}, r"speakers\[:, None\]"),
        ({"enrolled": np.arange(12)[::-1]}, r"Trial \[0, 0\] is a target.*11.*0"),
        ({"enrolled": np.arange(12) - 1}, "background"),
        ({"y_true": make_experiment()[0] & (np.arange(12) < 2)}, "at least 3 speakers"),
    ],
)
def test_bad_input_is_refused(change, message):
    labels, scores, speakers = make_experiment()
    arguments = {"metric": min_dcf, "y_true": labels, "y_score": scores, **speakers}
    with pytest.raises(ValueError, match=message):
        confidence_interval(**arguments | change)
