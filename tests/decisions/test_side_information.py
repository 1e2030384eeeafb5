"""Scores of a known law: noise that both sides have lifts them, and brevity spreads them."""

import numpy as np
import pytest

from skspk.decisions.side_information import Trials, fit_side_information


def draw(rng, n, noise, seconds, changed=None, separation=6):
    """Trials of 9 s enrolments. Where the changed voice is not given, it scores as a stranger."""
    noise, seconds = np.broadcast_arrays(noise, seconds, np.empty(n))[:2]
    is_target, ones = rng.random(n) < 0.1, np.ones(n)
    spread = 1 + 1 / np.sqrt(9 * seconds)
    scores = noise / 4 + separation * is_target + spread * rng.normal(size=n)
    changed = rng.normal(size=n) if changed is None else changed * ones
    tests = np.column_stack([seconds, 74 * ones, -noise, np.zeros((n, 4))])
    speakers = np.column_stack([9 * ones, 74 * ones, -noise, ones, ones, 6 * ones, changed])
    return Trials(scores, is_target, tests, speakers, np.zeros(n), noise == 0)


@pytest.fixture(scope="module")
def training():
    rng, n = np.random.default_rng(0), 40_000
    return draw(rng, n, rng.uniform(-20, 20, n).clip(0), rng.uniform(0.3, 8, n))


@pytest.fixture(scope="module", params=[True, False], ids=["general", "in domain"])
def fitted(training, request):
    return fit_side_information(training, is_general=request.param)


def passes(fitted, trials, repetition=0.0, wording=0.0):
    return fitted.normalize(trials.scores, trials.tests, trials.speakers, repetition, wording) > 0


@pytest.mark.parametrize("seconds", [0.4, 8])
@pytest.mark.parametrize("noise", [0, 15])
def test_one_percent_of_strangers_pass_in_every_condition(fitted, noise, seconds):
    trials = draw(np.random.default_rng(1), 20_000, noise, seconds)
    assert 0.006 < passes(fitted, trials)[~trials.is_target].mean() < 0.016
    assert passes(fitted, trials)[trials.is_target].mean() > 0.85


def test_a_lift_that_only_the_changed_voice_shows_is_undone(training):
    fitted = fit_side_information(training, is_general=True)
    hidden, shown = (draw(np.random.default_rng(2), 5000, 0, 5, changed) for changed in (0, 4))
    hidden.scores[:] += 4
    shown.scores[:] += 4
    assert passes(fitted, hidden)[~hidden.is_target].mean() > 0.5
    assert passes(fitted, shown)[~shown.is_target].mean() < 0.03
    assert passes(fitted, shown)[shown.is_target].mean() > 0.9


def test_damage_beyond_any_in_training_only_lowers_a_score_and_by_a_bounded_amount(fitted):
    rows = draw(np.random.default_rng(3), 4, [0, 15, 40, 1e6], 5, changed=0)
    scores = fitted.normalize(np.full(4, 9.0), rows.tests, rows.speakers, 0, 0)
    assert scores[0] > scores[1] > scores[2] == scores[3]


def test_noise_on_one_side_alone_lifts_nobody(fitted):
    clean, noisy = (draw(np.random.default_rng(4), 1, noise, 5) for noise in (0, 20))
    expected = fitted.normalize(clean.scores, clean.tests, clean.speakers, 0, 0)
    assert fitted.normalize(clean.scores, noisy.tests, clean.speakers, 0, 0) == expected


def test_in_its_own_domain_an_ordinary_changed_voice_moves_no_score(training):
    low, high = (draw(np.random.default_rng(5), 1, 0, 5, changed) for changed in (-1, 1.5))
    for is_general in (True, False):
        fitted = fit_side_information(training, is_general)
        scores = [fitted.normalize(t.scores, t.tests, t.speakers, 0, 0) for t in (low, high)]
        assert (scores[0] > scores[1]) == is_general


def test_a_side_with_no_speech_gets_a_finite_score(fitted):
    assert np.isfinite(fitted.normalize(np.ones(1), np.zeros((1, 7)), np.zeros((1, 7)), 0, 0))
