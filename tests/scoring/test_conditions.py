"""Scores drawn from a known law, in channels whose effect is partly heard and partly hidden."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skspk.scoring.wrappers import conditions
from skspk.scoring.wrappers.conditions import Trials


def heard(n, seconds, noise):
    return np.tile([seconds, 80, 40 - noise], (n, 1)).astype(float)


def scene(rng, noise, seconds, hidden=0.0, n_speakers=12, n_tests=24, separation=4):
    is_target = np.arange(n_tests)[:, None] == np.arange(n_speakers)
    spread = (1 + noise / 20) * (1 + 1 / (1 + seconds))
    scores = noise / 4 + hidden + spread * rng.normal(separation * is_target)
    return Trials(
        scores, is_target, heard(n_tests, seconds, noise), heard(n_speakers, 9, noise), True
    )


@pytest.fixture(scope="module")
def learnt():
    rng = np.random.default_rng(0)
    trials = [
        scene(rng, max(0, rng.uniform(-20, 20)), rng.uniform(0.5, 8), rng.normal(0, 0.3))
        for _ in range(150)
    ]
    fitted, is_target, scores = conditions.fit_conditions(trials)
    return fitted, np.quantile(scores[~is_target], 0.99)


def in_company(fitted, t):
    return conditions.in_company(fitted, lambda _: t.scores, t.tests, t.speakers, None)


@pytest.mark.parametrize("seconds", [0.5, 8])
@pytest.mark.parametrize("noise", [0, 15])
def test_one_threshold_gives_one_rate_in_every_condition(learnt, noise, seconds):
    fitted, threshold = learnt
    t = scene(np.random.default_rng(1), noise, seconds, n_tests=2000)
    passes = conditions.alone(fitted, t.scores, t.tests[:, None], t.speakers) > threshold
    assert 0.003 < passes[~t.is_target].mean() < 0.025
    assert passes[t.is_target].mean() > 0.7


def test_a_system_that_misses_many_trades_some_caution_for_fewer_misses():
    rates = []
    for separation in (6, 2):
        rng = np.random.default_rng(4)
        noises = rng.uniform(-20, 20, 100).clip(0)
        trials = [scene(rng, n, 5, rng.normal(0, 0.3), separation=separation) for n in noises]
        fitted, t = conditions.fit_conditions(trials)[0], scene(rng, 15, 5, n_tests=2000)
        scores = conditions.alone(fitted, t.scores, t.tests[:, None], t.speakers)
        rates.append(np.mean(scores[~t.is_target] > 0))
    assert 1.2 * rates[0] < rates[1] < 0.05


def test_other_speakers_undo_a_lift_that_cannot_be_heard(learnt):
    fitted, threshold = learnt
    t = scene(np.random.default_rng(2), 0, 5, hidden=2, n_tests=2000)
    alone = conditions.alone(fitted, t.scores, t.tests[:, None], t.speakers)
    assert np.mean(alone[~t.is_target] > threshold) > 0.2
    assert np.mean(in_company(fitted, t)[~t.is_target] > threshold) < 0.03


@pytest.mark.parametrize("n_speakers", [2, 3, 12])
def test_a_speaker_enrolled_twice_is_not_held_against_themself(learnt, n_speakers):
    t = scene(np.random.default_rng(3), 0, 5, n_speakers=n_speakers)
    t.scores[:, 1] = 10
    before = in_company(learnt[0], t)[:, 0]
    t.scores[:, 1] = 1000
    assert_allclose(in_company(learnt[0], t)[:, 0], before)


def test_damage_beyond_any_in_training_only_lowers_a_score_and_by_a_bounded_amount(learnt):
    llrs = [
        conditions.alone(learnt[0], np.array([9.0]), heard(1, 5, noise), heard(1, 9, noise))[0]
        for noise in (0, 20, 40, 1e6)
    ]
    assert llrs == sorted(llrs, reverse=True)
    assert llrs[2] - llrs[3] < llrs[0] - llrs[1]
