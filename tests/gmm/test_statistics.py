import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skspk.gmm import kernels
from skspk.gmm.likelihood import log_likelihoods, posterior_matrix
from skspk.gmm.statistics import accumulate
from skspk.gmm.subspace import Subspace
from skspk.gmm.utterances import Utterances


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("geometry", oracles.GEOMETRIES.values(), ids=oracles.GEOMETRIES)
def test_likelihoods_and_statistics_match_float64(geometry, dtype):
    ubm = oracles.random_ubm(70, 7, **geometry)
    frames = oracles.speak(ubm, 9000, 1).astype(dtype)
    model, utterances = oracles.parameters(ubm), Utterances(np.array_split(frames, 7))
    expected = oracles.log_likelihoods(frames, *model)
    assert_allclose(log_likelihoods(ubm._mixture(), utterances), expected, atol=1e-4, rtol=0)

    stats = accumulate(ubm._mixture(), utterances)
    counts, means, variances = oracles.moments(frames, *model)
    assert_allclose(stats.counts, counts, rtol=1e-4)
    assert_allclose((stats.means - means) / np.sqrt(ubm.covariances_), 0, atol=1e-4)
    assert_allclose(stats.variances, variances, rtol=1e-4)
    assert stats.log_likelihood / stats.n_frames == pytest.approx(expected.mean(), abs=1e-4)


@pytest.mark.parametrize("std", [0.1, 0.01, 0.001])
def test_narrow_components_far_along_one_feature_match_float64(std):
    ubm = oracles.random_ubm(70, 7)
    ubm.means_[:9, 0], ubm.covariances_[:9, 0] = 2.3, std**2  # As at the highest pitch.
    frames = oracles.speak(ubm, 9000, 1).astype(np.float32)
    model, mixture = oracles.parameters(ubm), ubm._mixture()
    assert (mixture.panels is None) == (std < 0.01)
    expected = oracles.log_likelihoods(frames, *model)
    assert_allclose(log_likelihoods(mixture, Utterances([frames])), expected, atol=1e-4, rtol=0)
    variances = accumulate(mixture, Utterances([frames])).variances
    assert_allclose(variances, oracles.moments(frames, *model)[2], rtol=1e-4)


@pytest.mark.parametrize("geometry", oracles.GEOMETRIES.values(), ids=oracles.GEOMETRIES)
@pytest.mark.parametrize("farthest", [1e3, 0.2])
def test_deviations_match_float64(geometry, farthest):
    ubm = oracles.random_ubm(9, 7, **geometry)
    frames, mixture = oracles.speak(ubm, 300, 1), ubm._mixture()
    posteriors = oracles.posteriors(frames, *oracles.parameters(ubm))
    u = (frames[:, None] - ubm.means_) / np.sqrt(ubm.covariances_)
    sums = np.einsum("tc,tcf->cf", posteriors, np.dstack([u, 0.4 * (u**2 - 1)]))
    bounds = farthest * posteriors.sum(axis=0)[:, None]
    found = accumulate(mixture, Utterances([frames])).deviations(mixture, 0.4, farthest)
    assert_allclose(found, sums.clip(-bounds, bounds), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("n_factors", [0, 1, 7])
def test_what_a_subspace_explains_matches_float64(dtype, n_factors):
    rng, ubm = np.random.default_rng(0), oracles.random_ubm(9, 7)._mixture()
    # The smallest rows are subnormal in float16.
    sizes = np.logspace(-6, 0, n_factors)[::-1, None]
    matrix = (rng.normal(size=(n_factors, 63)) * sizes).astype(dtype)
    counts, deviations, exact = rng.uniform(0, 5, 9), rng.normal(size=(9, 7)), matrix.astype(float)
    precision = np.eye(n_factors) + exact * counts.repeat(7) @ exact.T
    expected = np.linalg.solve(precision, exact @ deviations.ravel()) @ exact
    found = Subspace(ubm, matrix.reshape(n_factors, 9, 7)).explain(counts, deviations)
    assert_allclose(found.ravel(), expected, atol=1e-6)


def test_an_outlier_gets_its_true_likelihood():
    ubm = oracles.random_ubm(5, 3)
    frames = np.array([[0, 0, 0], [1e7, 0, -1e6], [300, 1, 1]], np.float32)
    expected = oracles.log_likelihoods(frames, *oracles.parameters(ubm))
    assert_allclose(ubm.score_samples(frames), expected, rtol=1e-6)


def test_a_frame_whose_square_overflows_float32_leaves_the_moments_finite():
    ubm = oracles.random_ubm(5, 3)
    frames = oracles.speak(ubm, 500, 1)
    frames[70] = 1e25
    assert np.isfinite(accumulate(ubm._mixture(), Utterances([frames])).moments).all()


def test_outliers_among_ordinary_frames_are_counted_once():
    ubm = oracles.random_ubm(5, 3)
    frames = oracles.speak(ubm, 500, 1)
    frames[[70, 499]] = 300
    stats, model = accumulate(ubm._mixture(), Utterances([frames])), oracles.parameters(ubm)
    counts, means, _ = oracles.moments(frames, *model)
    assert_allclose(stats.counts, counts, rtol=1e-4)
    assert_allclose(stats.means, means, atol=1e-4)
    assert stats.log_likelihood == pytest.approx(oracles.log_likelihoods(frames, *model).sum())


@given(st.integers(1, 130), st.integers(1, 20), st.integers(2, 300), st.integers(0, 99))
def test_statistics_add_and_posteriors_sum_to_one(n_components, n_features, n_frames, seed):
    ubm = oracles.random_ubm(n_components, n_features, seed)
    frames, mixture = oracles.speak(ubm, n_frames, seed), ubm._mixture()
    whole = accumulate(mixture, Utterances([frames]))
    first, second = (accumulate(mixture, Utterances([half])) for half in np.array_split(frames, 2))
    assert_allclose((first + second).moments, whole.moments, atol=1e-4)
    assert whole.counts.sum() == pytest.approx(n_frames, rel=1e-6)
    found = posterior_matrix(mixture, Utterances([frames])).toarray()
    assert_allclose(found, oracles.posteriors(frames, *oracles.parameters(ubm)), atol=1e-4)


@given(st.sampled_from([64, 128, 320]), st.integers(1, 63), st.integers(2, 999), st.integers(0, 99))
def test_top_components_are_the_largest_even_with_ties(width, n_top, n_values, seed):
    rows = np.random.default_rng(seed).integers(n_values, size=(5, width)).astype(np.float32) / 100
    chosen, log_posteriors = np.empty((5, n_top), np.int32), np.empty((5, n_top), np.float32)
    kernels.top_posteriors(rows, chosen, log_posteriors)
    assert_array_equal(chosen, np.sort(np.argsort(-rows, kind="stable")[:, :n_top]))
    assert_allclose(np.exp(log_posteriors).sum(axis=1), 1, rtol=1e-5)


def test_a_row_that_has_overflowed_chooses_no_stray_component():
    rows = np.float32([np.arange(64), np.full(64, np.nan)])
    chosen, log_posteriors = np.zeros((2, 3), np.int32), np.zeros((2, 3), np.float32)
    kernels.top_posteriors(rows, chosen, log_posteriors)
    assert chosen.tolist() == [[61, 62, 63], [0, 0, 0]]
    assert np.isnan(log_posteriors).tolist() == [[False] * 3, [True] * 3]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(1, 7), st.data())
def test_utterances_read_like_one_array(lengths, step, data):
    whole = np.arange(sum(lengths), dtype=float)[:, None]
    utterances = Utterances(np.split(whole, np.cumsum(lengths)[:-1]))
    assert_array_equal(np.vstack([utterances.frames(c) for c in utterances.chunks(step)]), whole)
    first = data.draw(st.integers(0, min(step, len(whole)) - 1))
    assert_array_equal(np.vstack(utterances.every(step, first).arrays), whole[first::step])
    assert_array_equal(utterances.take(np.arange(first, len(whole), step)), whole[first::step])
