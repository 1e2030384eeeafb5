from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.bayes_error_rate import fast_Bayes_error_rate
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from scipy.special import logit
from sklearn.metrics import roc_curve
from sklearn.utils import compute_sample_weight

from skspk.metrics import (
    actual_dcf,
    actual_primary_cost,
    cllr,
    equal_error_rate,
    min_cllr,
    min_dcf,
    min_primary_cost,
)

METRICS = [equal_error_rate, min_dcf, actual_dcf, cllr, min_cllr]
PRIMARY_COSTS = [min_primary_cost, actual_primary_cost]


def as_trials(targets, impostors):
    return np.repeat([1, 0], [len(targets), len(impostors)]), np.r_[targets, impostors]


def tied_trials(seed):
    rng = np.random.default_rng(seed)
    return as_trials(rng.normal(2, 2, 200).round(1), rng.normal(-1, 1.5, 900).round(1))


def rates_at_every_threshold(labels, scores):
    decisions = [scores >= threshold for threshold in np.unique(scores)] + [scores > np.inf]
    return [(np.mean(~accept[labels == 1]), np.mean(accept[labels == 0])) for accept in decisions]


few_scores = st.lists(st.sampled_from([-np.inf, -2, -1, 0, 1, 2, 3, np.inf]), min_size=1)
small_trials = st.builds(as_trials, few_scores, few_scores)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("nonsep", (0.116363636363636, 3.61833, 0.4030620105)), ("linsep", (0, 1.2097942129, 0))],
)
def test_published_values(shared_data, name, expected):
    files = (shared_data / "scores" / f"{name}-{side}.txt" for side in ["positives", "negatives"])
    trials = as_trials(*map(np.loadtxt, files))
    found = equal_error_rate(*trials, method="rocch"), cllr(*trials), min_cllr(*trials)
    assert found == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_llreval_on_tied_scores(seed):
    labels, scores = trials = tied_trials(seed)
    found = equal_error_rate(*trials, method="rocch"), cllr(*trials), min_cllr(*trials)
    assert found == pytest.approx(scoreslabels_2_eer_cllr_mincllr(scores, labels), abs=1e-6)
    bayes_error = fast_Bayes_error_rate(scores, labels, logit([0.2]))
    assert actual_dcf(*trials, p_target=0.2, c_miss=1, normalize=False) == pytest.approx(
        bayes_error[0]
    )


@given(small_trials)
def test_eer_is_where_scikit_learns_roc_crosses_the_diagonal(trials):
    p_fa, p_hit, _ = roc_curve(trials[0], trials[1].clip(-9, 9))
    assert equal_error_rate(*trials) == pytest.approx(np.interp(1, p_fa + p_hit, p_fa))


@given(small_trials)
def test_rocch_eer_is_the_best_mixture_of_two_thresholds(trials):
    crossings = [
        (fa1 * miss2 - fa2 * miss1) / (fa1 - miss1 + miss2 - fa2)
        for (miss1, fa1), (miss2, fa2) in combinations(rates_at_every_threshold(*trials), 2)
        if miss1 <= fa1 and miss2 >= fa2
    ]
    assert equal_error_rate(*trials, method="rocch") == pytest.approx(min(crossings))


@given(small_trials, st.sampled_from([0.001, 0.05, 0.5, 0.9]))
def test_min_dcf_is_the_cheapest_threshold(trials, prior):
    rates = rates_at_every_threshold(*trials)
    cheapest = min(3 * prior * miss + 2 * (1 - prior) * fa for miss, fa in rates)
    costs = {"p_target": prior, "c_miss": 3, "c_fa": 2}
    assert min_dcf(*trials, **costs, normalize=False) == pytest.approx(cheapest)
    assert min_dcf(*trials, **costs) == pytest.approx(cheapest / min(3 * prior, 2 * (1 - prior)))


@given(small_trials)
def test_calibration_can_only_lose(trials):
    assert min_dcf(*trials) <= actual_dcf(*trials) + 1e-12
    assert 0 <= min_cllr(*trials) <= min(cllr(*trials), 1) + 1e-12


def test_a_score_at_the_threshold_is_accepted():
    assert actual_dcf([1, 0], [2, 1], threshold=2) == 0
    assert actual_dcf([1, 0], [2, 1], threshold=1) == pytest.approx(9.9)


def test_constant_scores_are_useless():
    assert [metric([1, 0, 0], [0, 0, 0]) for metric in METRICS] == pytest.approx([0.5, 1, 1, 1, 1])


def test_neighbouring_floats_are_not_tied():
    below, above = np.nextafter(1.0, [0, 2])
    assert equal_error_rate([0, 1, 1], [below, 1, above]) == 0


def test_cllr_does_not_overflow():
    assert cllr([1, 0], [-1e4, -1e4]) == pytest.approx(1e4 / np.log(4))


@pytest.mark.parametrize("metric", METRICS)
def test_a_matrix_of_trials_is_left_alone_and_gives_a_float(metric):
    labels, scores = tied_trials(0)
    scores.flags.writeable = False
    found = metric(labels.reshape(-1, 10) == 1, scores.reshape(-1, 10))
    assert type(found) is float
    assert found == metric(labels, scores)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([1, 0], [0, np.nan], r"NaN for 1 of 2 trials, first at index \[1\]"),
        ([1, 1], [0, 1], "no impostor trials"),
        ([0, 0], [0, 1], "no target trials"),
        ([], [], "no target trials"),
        ([1, 0], [[0], [1]], r"shape \(2,\) but y_score has shape \(2, 1\)"),
        ([0, 1, 2], [0, 1, 2], "holds 2"),
        ([0, 1, np.nan], [0, 1, 2], "holds nan"),
        (["ann", "bob"], [0, 1], "holds 'ann'"),
    ],
)
def test_bad_trials_are_refused(metric, labels, scores, message):
    with pytest.raises(ValueError, match=message):
        metric(labels, scores)


@pytest.mark.parametrize(
    ("metric", "option", "value"),
    [
        (equal_error_rate, "method", "nearest"),
        (min_dcf, "p_target", 1),
        (min_dcf, "c_miss", 0),
        (actual_dcf, "c_fa", np.nan),
        (actual_dcf, "threshold", np.nan),
    ],
)
def test_bad_options_are_named(metric, option, value):
    with pytest.raises(ValueError, match=option):
        metric([1, 0], [1, 0], **{option: value})


@pytest.mark.parametrize("metric", METRICS + PRIMARY_COSTS)
def test_weights_equal_repeating_trials_whatever_their_scale(metric):
    for seed in range(5):
        labels, scores = tied_trials(seed)
        repeats = np.random.default_rng(seed).integers(4, size=len(labels))
        scores[0], repeats[0] = -np.inf, 0
        expected = metric(labels.repeat(repeats), scores.repeat(repeats))
        for weights in (repeats, repeats / 7):
            assert metric(labels, scores, sample_weight=weights) == pytest.approx(expected)


def test_a_weight_lost_in_rounding_counts_for_nothing():
    labels, scores = [0, 1, 0, 1, 0, 1], [1, 2, 3, 4, 5, 6]
    found = min_cllr(labels, scores, sample_weight=[1, 1, 1, 1e-30, 1e-30, 1])
    assert found == pytest.approx(min_cllr([0, 1, 0, 1], [1, 2, 3, 6]))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], r"shape \(2,\)"),
        ([1, -1, 1], r"-1.0 at index \[1\]"),
        ([1, 1, np.nan], "nan at"),
        ([0, 1, 1], "every target"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        equal_error_rate([1, 0, 0], [1, 2, 3], sample_weight=weights)


def test_the_primary_cost_is_nists_formula_over_equalised_partitions():
    labels, scores = tied_trials(0)
    partition = np.random.default_rng(0).random(len(labels)) < 0.2
    scores = 2 * scores + partition

    def cost(threshold, beta):
        parts = [(labels[own] == 1, scores[own] >= threshold) for own in (partition, ~partition)]
        return np.mean([np.mean(~yes[true]) + beta * np.mean(yes[~true]) for true, yes in parts])

    weights = compute_sample_weight("balanced", 2 * partition + labels)
    actual = np.mean([cost(np.log(beta), beta) for beta in (99, 199)])
    best = np.mean([min(cost(t, beta) for t in np.unique(scores)) for beta in (99, 19)])
    assert actual_primary_cost(labels, scores, sample_weight=weights) == pytest.approx(actual)
    found = min_primary_cost(labels, scores, p_targets=[0.01, 0.05], sample_weight=weights)
    assert found == pytest.approx(best)
    with pytest.raises(ValueError, match="p_targets is empty"):
        min_primary_cost(labels, scores, p_targets=[])
