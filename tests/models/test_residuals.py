import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skspk import UBM, ResidualGMM, enroll, load, save
from skspk.metrics import equal_error_rate


def record(ubm, voice, channel, n_frames, rng):
    """Frames whose means are shifted by a voice of their own, and along the channels' one line."""
    stds = np.sqrt(ubm.covariances_)
    line = np.random.default_rng(100).normal(size=stds.shape)
    shift = 0.2 * np.random.default_rng(voice).normal(size=stds.shape) + channel * line
    chosen = rng.choice(len(stds), n_frames, p=ubm.weights_)
    return rng.normal((ubm.means_ + shift * stds)[chosen], stds[chosen])


def trained(ubm, channels=None, **params):
    rng = np.random.default_rng(0)
    background = [record(ubm, 1000 + i, rng.normal(0, 0.6), 300, rng) for i in range(48)]
    return ResidualGMM(ubm, **params).fit(background, [-1] * 48, channels)


@pytest.fixture(scope="module")
def ubm():
    return oracles.random_ubm(16, 7, spread=3.0)


def residual(model, frames):
    ubm, U = model.ubm_, np.float64(model.loadings_)
    gamma = oracles.posteriors(frames, *oracles.parameters(ubm))
    u = (frames[:, None] - ubm.means_) / np.sqrt(ubm.covariances_)
    sums = np.einsum("tc,tcf->cf", gamma, np.dstack([u, 0.5 * (u**2 - 1) / np.sqrt(2)]))
    counts = gamma.sum(axis=0)[:, None]
    precision = np.eye(len(U)) + np.einsum("kcf,lcf->kl", counts * U, U)
    factors = np.linalg.solve(precision, np.einsum("kcf,cf->k", U, sums))
    return np.hstack(
        [
            counts,
            model.gains_[:, None] * (sums - counts * np.tensordot(model.shares_ * factors, U, 1)),
        ]
    )


def vector(residual, relevance):
    counts, sums = residual[:, :1], residual[:, 1:]
    z, noise = sums / np.sqrt(counts + relevance), counts / (counts + relevance) * sums.shape[1]
    power, n = np.sum(z**2) / noise.sum() + 0.05, counts.mean()
    longest = np.sqrt(1.5 * power * sums.shape[1])
    z = np.array([row * min(1, longest / (np.linalg.norm(row) or 1)) for row in z])
    unit = z.ravel() / np.sqrt(np.sum(z**2) + 0.05 * noise.sum())
    coverage = np.mean(counts / (counts + 1)) / (n / (n + 1))
    strength = z.size**0.25 * (0.85 * (1 + n / 24) / power) ** 0.3
    return unit * strength * (coverage / 0.93) ** 1.1 * (1 + 24 / n) ** 0.42


@pytest.mark.parametrize("geometry", oracles.GEOMETRIES.values(), ids=oracles.GEOMETRIES)
def test_scores_match_float64(geometry):
    ubm = oracles.random_ubm(8, 7, **{"spread": 3.0, **geometry})
    channels, rng = np.r_[np.arange(24) // 4, [-1] * 24], np.random.default_rng(1)
    model = trained(ubm, channels, n_directions=3, relevance_factor=3)
    assert model.shares_.tolist() == [1, 0.7, 0.7]
    X = [record(ubm, i % 2, 0.3, n, rng) for i, n in enumerate([200, 90, 3000, 400, 1])]
    enroll(model, X[:3], [0, 1, 0])
    found = [residual(model, frames) for frames in X]
    speakers = np.array([vector(found[0] + found[2], 3), vector(found[1], 3)])
    expected = np.array([vector(r, 3) for r in found]) @ speakers.T
    # Posteriors below exp(-8) are left out.
    assert_allclose(model.score_matrix(X), expected, atol=2e-3 * np.abs(expected).max())


def test_a_shared_channel_is_not_taken_for_the_voice(ubm):
    rng, voices = np.random.default_rng(2), np.arange(12)
    channels = np.where(voices < 6, 0.35, -0.35)
    enrolment = [record(ubm, v, c, 800, rng) for v, c in zip(voices, channels, strict=True)]
    tests = [record(ubm, v, -c, 400, rng) for v, c in zip(voices, channels, strict=True)]
    without, compensated = (
        equal_error_rate(np.eye(12) > 0, enroll(model, enrolment, voices).score_matrix(tests))
        for model in (trained(ubm, n_directions=0), trained(ubm, n_directions=2))
    )
    assert without > 0.3
    assert compensated < 0.05


def test_voices_that_share_a_channel_show_it_where_a_kind_of_voice_is_stronger(ubm):
    rng, stds = np.random.default_rng(7), np.sqrt(ubm.covariances_)
    line, kind = (np.random.default_rng(seed).normal(size=stds.shape) for seed in (100, 101))

    def speak(sex, channel):
        chosen = rng.choice(len(stds), 300, p=ubm.weights_)
        return rng.normal((ubm.means_ + (sex * kind + channel * line) * stds)[chosen], stds[chosen])

    channels = np.r_[np.arange(48) // 4, [-1] * 24]
    strengths = np.append(rng.normal(0, 0.15, 12), 0)[channels]
    X = [speak(0.3 * (-1) ** i, strength) for i, strength in enumerate(strengths)]
    for labels, expected in [(None, kind), (channels, line)]:
        first = ResidualGMM(ubm, n_directions=3).fit(X, [-1] * 72, labels).loadings_[0, :, :7]
        assert abs(np.corrcoef(first.ravel(), expected.ravel())[0, 1]) > 0.8


def test_a_channel_for_every_row_loses_no_direction(ubm):
    assert len(trained(ubm, np.arange(48) % 4, n_directions=6).loadings_) == 6


def test_a_pair_scores_the_same_either_way_and_appending_is_exact(ubm, tmp_path):
    rng = np.random.default_rng(3)
    X = [record(ubm, i, 0.2, n, rng) for i, n in enumerate([50, 500, 2000])]
    scores = enroll(trained(ubm), X, [0, 1, 2]).score_matrix(X)
    assert_allclose(scores, scores.T, atol=1e-5)

    save(enroll(trained(ubm), X[:2], "ann"), tmp_path / "model")
    appended = enroll(load(tmp_path / "model"), X[2:], "ann", append=True)
    assert_array_equal(appended.score_matrix(X), enroll(trained(ubm), X, "ann").score_matrix(X))


def test_more_speech_never_wears_a_target_score_away(ubm):
    model, rng = trained(ubm, n_directions=2), np.random.default_rng(4)
    enroll(model, [record(ubm, 0, 0, n, rng) for n in (2000, 20_000, 200_000)], [0, 1, 2])
    (scores,) = model.score_matrix([record(ubm, 0, 0, 1000, rng)])
    assert 0 < 0.9 * scores[0] < min(scores[1:])
    assert scores[2] == pytest.approx(scores[1], rel=0.2)


def test_components_whose_frames_repeat_get_less_say(ubm):
    rng = np.random.default_rng(5)
    X = [record(ubm, i, 0, 400, rng) for i in range(60)]
    X = [np.repeat(frames, np.where(ubm.predict(frames) == 3, 9, 1), axis=0) for frames in X]
    gains = ResidualGMM(ubm, n_directions=0).fit(X, [-1] * 60).gains_
    assert gains[3] / np.median(gains) == pytest.approx(1 / 3, rel=0.3)


def test_frames_that_crowd_into_few_components_count_for_less(ubm):
    model, rng = trained(ubm, n_directions=0), np.random.default_rng(6)
    frames = record(ubm, 0, 0, 4000, rng)
    X = [frames[:200], frames[ubm.predict(frames) < 4][:200]]
    even, crowded = np.diag(enroll(model, X, [0, 1]).score_matrix(X))
    assert crowded < even / 4


@pytest.mark.parametrize("value", [0.0, 1e14])
def test_strange_frames_score_finitely(features, value):
    model = ResidualGMM(UBM(4)).fit([np.array(x) for x in features[:20]], np.arange(20) % 2)
    assert np.isfinite(model.score_matrix([np.full((30, model.n_features_in_), value)])).all()
