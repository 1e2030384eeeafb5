"""Scores drawn from a known law, in channels whose effect is partly measured and partly hidden."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skspk.decisions.side_information import Trials, fit_side_information


def quality(n, seconds, noise):
    return np.tile([seconds, 80, 40 - noise], (n, 1)).astype(float)


def trials_in(rng, noise, seconds, hidden=0.0, n_speakers=12, n_tests=24, separation=4):
    is_target = np.arange(n_tests)[:, None] == np.arange(n_speakers)
    spread = (1 + noise / 20) * (1 + 1 / (1 + seconds))
    scores = noise / 4 + hidden + spread * rng.normal(separation * is_target)
    return Trials(
        scores, is_target, quality(n_tests, seconds, noise), quality(n_speakers, 9, noise), True
    )


@pytest.fixture(scope="module")
def learnt():
    rng = np.random.default_rng(0)
    trials = [
        trials_in(rng, max(0, rng.uniform(-20, 20)), rng.uniform(0.5, 8), rng.normal(0, 0.3))
        for _ in range(150)
    ]
    fitted, is_target, scores = fit_side_information(trials)
    return fitted, np.quantile(scores[~is_target], 0.99)


def with_t_norm(fitted, t):
    return fitted.normalize_among(lambda _: t.scores, t.tests, t.speakers, None)


@pytest.mark.parametrize("seconds", [0.5, 8])
@pytest.mark.parametrize("noise", [0, 15])
def test_one_threshold_gives_one_rate_in_every_condition(learnt, noise, seconds):
    fitted, threshold = learnt
    t = trials_in(np.random.default_rng(1), noise, seconds, n_tests=2000)
    passes = fitted.normalize(t.scores, t.tests[:, None], t.speakers) > threshold
    assert 0.003 < passes[~t.is_target].mean() < 0.025
    assert passes[t.is_target].mean() > 0.7


def test_a_system_that_misses_many_trades_some_caution_for_fewer_misses():
    rates = []
    for separation in (6, 2):
        rng = np.random.default_rng(4)
        noises = rng.uniform(-20, 20, 100).clip(0)
        trials = [trials_in(rng, n, 5, rng.normal(0, 0.3), separation=separation) for n in noises]
        fitted, t = fit_side_information(trials)[0], trials_in(rng, 15, 5, n_tests=2000)
        scores = fitted.normalize(t.scores, t.tests[:, None], t.speakers)
        rates.append(np.mean(scores[~t.is_target] > 0))
    assert 1.2 * rates[0] < rates[1] < 0.05


def test_other_speakers_undo_a_lift_that_cannot_be_measured(learnt):
    fitted, threshold = learnt
    t = trials_in(np.random.default_rng(2), 0, 5, hidden=2, n_tests=2000)
    alone = fitted.normalize(t.scores, t.tests[:, None], t.speakers)
    assert np.mean(alone[~t.is_target] > threshold) > 0.2
    assert np.mean(with_t_norm(fitted, t)[~t.is_target] > threshold) < 0.03


@pytest.mark.parametrize("n_speakers", [2, 3, 12])
def test_a_speaker_enrolled_twice_is_not_held_against_themself(learnt, n_speakers):
    t = trials_in(np.random.default_rng(3), 0, 5, n_speakers=n_speakers)
    t.scores[:, 1] = 10
    before = with_t_norm(learnt[0], t)[:, 0]
    t.scores[:, 1] = 1000
    assert_allclose(with_t_norm(learnt[0], t)[:, 0], before)


def test_damage_beyond_any_in_training_only_lowers_a_score_and_by_a_bounded_amount(learnt):
    llrs = [
        learnt[0].normalize(np.array([9.0]), quality(1, 5, noise), quality(1, 9, noise))[0]
        for noise in (0, 20, 40, 1e6)
    ]
    assert llrs == sorted(llrs, reverse=True)
    assert llrs[2] - llrs[3] < llrs[0] - llrs[1]
