"""The back end for a network's embeddings: soft whitening, and cosines about the origin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import fractional_matrix_power
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline

from skspk import ChannelWhitener, CosineScorer


@pytest.mark.parametrize(("n_recordings", "n_features"), [(40, 6), (3, 20)])
def test_it_whitens_by_the_shrunk_second_moment(n_recordings, n_features):
    rng = np.random.default_rng(0)
    copies = rng.normal(1, 1, (n_recordings, 1, n_features)) + rng.normal(size=(3, n_features))
    copies += rng.normal(size=copies.shape)
    means = copies.mean(axis=1)
    within = np.cov((copies - means[:, None]).reshape(-1, n_features).T, bias=True)
    moment = within + 0.16 * means.T @ means / n_recordings
    shrunk = np.eye(n_features) + 2 * n_recordings * moment / np.trace(moment)

    order = rng.permutation(3 * n_recordings)
    X, origins = copies.reshape(-1, n_features)[order], np.arange(n_recordings).repeat(3)[order]
    found = ChannelWhitener().fit(X, origins=origins).transform(np.eye(n_features))
    assert_allclose(found, fractional_matrix_power(shrunk, -0.5), atol=1e-10)


def test_it_learns_nothing_from_the_enrolled():
    X, y = np.random.default_rng(0).normal(size=(30, 5)), np.repeat([-1, 0, 1], 10)
    expected = ChannelWhitener().fit(X[:10]).transform(X)
    assert_allclose(ChannelWhitener().fit_transform(X, y), expected)
    assert_array_equal(ChannelWhitener().fit_transform(X[10:], y[10:]), X[10:])


def test_strangers_who_share_a_channel_no_longer_look_alike():
    rng = np.random.default_rng(0)
    channel, voices = 2 * rng.normal(size=64), rng.normal(size=(240, 64))
    background = np.vstack([voices[40:], voices[40:] + channel])
    whitener = ChannelWhitener().fit(background, origins=np.tile(np.arange(200), 2))
    before, after = (
        cosine_similarity(X[:20], X[20:]).mean()
        for X in (voices[:40] + channel, whitener.transform(voices[:40] + channel))
    )
    assert before > 0.7
    assert after < 0.1


def test_cosines_about_the_origin_need_one_speaker_and_no_background():
    X = np.random.default_rng(0).normal(3, 1, (6, 4))
    system = make_pipeline(ChannelWhitener(), CosineScorer(with_mean=False)).fit(X[:1], ["ann"])
    assert_allclose(system[-1].score_matrix(X), cosine_similarity(X, X[:1]))
