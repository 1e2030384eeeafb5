"""Hundreds of components that overlap, so that each frame has many posteriors."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skspk import MAPAdaptedGMM
from skspk.gmm.statistics import accumulate
from skspk.gmm.tiles import select
from skspk.gmm.utterances import Utterances


def overlapping(n_components=270, n_features=21, seed=0, **geometry):
    """Two components are narrow, and some frames far out."""
    ubm = oracles.random_ubm(n_components, n_features, seed, spread=0.6, **geometry)
    ubm.covariances_[[5, -1], 2] *= 1e-3
    frames = oracles.speak(ubm, 6000, seed)
    frames[::500, 0] += 12 * np.sqrt(ubm.covariances_[:, 0].mean())
    return ubm, frames


@pytest.mark.parametrize("geometry", [{}, {"offset": 1e4, "scale": 1e-2}], ids=str)
@pytest.mark.parametrize("n_features", [21, 32, 39])
def test_statistics_match_float64(n_features, geometry):
    ubm, frames = overlapping(n_features=n_features, **geometry)
    stats, model = accumulate(ubm._mixture(), Utterances([frames])), oracles.parameters(ubm)
    counts, means, variances = oracles.moments(frames, *model)
    fed = counts > 3
    assert_allclose(stats.counts, counts, rtol=1e-4, atol=1e-4)
    assert_allclose(((stats.means - means) / np.sqrt(ubm.covariances_))[fed], 0, atol=1e-4)
    assert_allclose(((stats.variances - variances) / ubm.covariances_)[fed], 0, atol=1e-4)
    expected = oracles.log_likelihoods(frames, *model).mean()
    assert stats.log_likelihood / stats.n_frames == pytest.approx(expected, abs=1e-5)


@given(st.integers(256, 400), st.integers(20, 50), st.integers(1, 40), st.integers(0, 99))
def test_the_top_components_are_the_true_ones(n_components, n_features, n_top, seed):
    ubm, frames = overlapping(n_components, n_features, seed)
    log_joint = oracles.log_joint(frames[:100], *oracles.parameters(ubm))
    chosen, bits = select(ubm._mixture(), n_top, frames[:100])
    found = np.take_along_axis(log_joint, chosen, axis=1)
    assert_allclose(np.sort(found), np.sort(log_joint)[:, -n_top:], atol=1e-4)
    expected = found - np.logaddexp.reduce(found, axis=1, keepdims=True)
    assert_allclose(bits.view(np.float32), expected, atol=1e-4)


@pytest.mark.parametrize("adapt", ["m", "mvw"])
def test_adapted_models_score_as_in_float64(adapt):
    ubm, frames = overlapping()
    prior, tests = oracles.parameters(ubm), [frames[1:2], frames[-300:]]
    speaker = oracles.map_adapt(frames[:2000], prior, 16, 2, adapt)
    gmm = MAPAdaptedGMM(ubm, relevance_factor=16, n_iter=2, adapt=adapt).fit([frames[:2000]], [0])
    expected = [oracles.score(x, speaker, prior, gmm.n_top) for x in tests]
    assert_allclose(gmm.decision_function(tests), expected, atol=1e-4)


def test_a_frame_fares_the_same_among_any_neighbours():
    ubm, frames = overlapping()
    mixture = ubm._mixture()
    assert_array_equal(select(mixture, 10, frames)[:, 7:], select(mixture, 10, frames[7:]))
    whole, *parts = (
        accumulate(mixture, Utterances([x]), 8.0) for x in (frames, *np.split(frames, [7]))
    )
    assert_allclose((parts[0] + parts[1]).moments, whole.moments, atol=1e-9)
