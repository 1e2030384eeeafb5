import pickle

import dask
import dask.bag
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.special import softmax
from scipy.stats import norm
from sklearn import config_context
from threadpoolctl import threadpool_limits

from skspk import UBM, IVectorExtractor
from skspk.gmm import ivectors


@pytest.fixture(scope="module")
def drawn():
    """Utterances of many lengths from a model of rank 3, its UBM and its loadings."""
    rng = np.random.default_rng(0)
    means, loadings = 6 * rng.normal(size=(5, 4)), 0.3 * rng.normal(size=(5, 4, 3))
    utterances = []
    for length in rng.integers(1, 120, 300):
        own = means + loadings @ rng.normal(size=3)
        utterances.append(own[rng.integers(5, size=length)] + rng.normal(size=(length, 4)))
    ubm = UBM(5)
    ubm.weights_, ubm.means_, ubm.covariances_ = np.full(5, 0.2), means, np.ones((5, 4))
    return utterances, ubm, loadings


def posterior(ubm, loadings, frames):
    """The counts, deviations, and the mean and covariance of the factors, in float64."""
    stds, loadings = np.sqrt(ubm.covariances_), loadings.astype(np.float64)
    joint = np.log(ubm.weights_) + norm.logpdf(frames[:, None], ubm.means_, stds).sum(axis=2)
    shares = softmax(joint, axis=1)
    counts = shares.sum(axis=0)
    deviations = (shares.T @ frames - counts[:, None] * ubm.means_) / stds
    information = np.einsum("c,cfr,cfs->rs", counts, loadings, loadings, optimize=True)
    covariance = np.linalg.inv(np.eye(len(information)) + information)
    return counts, deviations, covariance @ np.tensordot(deviations, loadings), covariance


def gram(loadings):
    """What loadings mean, whatever their rotation."""
    rows = loadings.reshape(-1, loadings.shape[2])
    return rows @ rows.T


@pytest.mark.parametrize("rank", [1, 8, 15])
def test_vectors_are_the_posterior_means(features, rank):
    extractor = IVectorExtractor(UBM(8), rank, n_iter=3).fit(features[:40])
    tests = [*features[40:44], features[0][:1], np.tile(features[1][:1], (20_000, 1))]
    expected = [posterior(extractor.ubm_, extractor.loadings_, frames)[2] for frames in tests]
    assert_allclose(extractor.transform(tests), expected, atol=2e-4, rtol=1e-3)


def test_a_pass_is_em_with_minimum_divergence(drawn):
    utterances, ubm, _ = drawn
    before, after = (IVectorExtractor(ubm, 4, n_iter=n).fit(utterances) for n in (2, 3))
    parts = (posterior(ubm, before.loadings_, frames) for frames in utterances)
    counts, deviations, means, covariances = map(np.array, zip(*parts, strict=True))
    moments = covariances + means[:, :, None] * means[:, None]
    products = np.einsum("ucf,ur->cfr", deviations, means)
    loadings = products @ np.linalg.inv(np.tensordot(counts.T, moments, 1))
    loadings = loadings @ np.linalg.cholesky(moments.mean(axis=0))
    assert_allclose(gram(after.loadings_), gram(loadings), atol=1e-5)

    squares = np.einsum("ur,urs,us->", means, np.linalg.inv(covariances), means)
    gain = 0.5 * (squares + np.linalg.slogdet(covariances)[1].sum()) / counts.sum()
    assert after.log_likelihood_history_[-1] == pytest.approx(gain, rel=1e-4)


@pytest.mark.parametrize(("n_utterances", "rank"), [(1, 5), (3, 50), (60, 10)])
def test_the_objective_never_falls(features, n_utterances, rank):
    extractor = IVectorExtractor(UBM(8), rank, n_iter=15).fit(features[:n_utterances])
    assert np.diff(extractor.log_likelihood_history_).min() > -1e-6


def test_the_loadings_are_recovered(drawn):
    utterances, ubm, loadings = drawn
    found = IVectorExtractor(ubm, 3).fit(utterances).loadings_
    assert subspace_angles(found.reshape(-1, 3), loadings.reshape(-1, 3)).max() < 0.15
    assert np.linalg.norm(gram(found) - gram(loadings)) < 0.25 * np.linalg.norm(gram(loadings))


def test_a_component_that_saw_nothing_does_no_harm(drawn):
    utterances, ubm, _ = drawn
    extractor = IVectorExtractor(ubm, 3).fit(
        [frames * 0.01 + ubm.means_[0] for frames in utterances]
    )
    assert np.isfinite(extractor.transform(utterances)).all()


def test_only_the_background_is_learnt_from(drawn):
    utterances, ubm, _ = drawn
    labelled = IVectorExtractor(ubm, 3).fit(utterances[:60], [-1] * 50 + [7] * 10)
    assert_array_equal(labelled.loadings_, IVectorExtractor(ubm, 3).fit(utterances[:50]).loadings_)


def test_memory_threads_and_partitions_change_nothing(drawn, count_calls):
    utterances, ubm, _ = drawn

    def run(X):
        return IVectorExtractor(ubm, 3, n_iter=3).fit_transform(X)

    calls = count_calls(ivectors, "gather")
    expected, n_kept = run(utterances), len(calls)
    with config_context(working_memory=0), threadpool_limits(1):
        assert_array_equal(run(utterances), expected)
    assert (n_kept, len(calls) - n_kept) == (2 * 2, 2 * 4)
    with dask.config.set(scheduler="synchronous"):
        assert_allclose(
            run(dask.bag.from_sequence(utterances, npartitions=11)), expected, atol=1e-4
        )


def test_what_is_derived_is_neither_pickled_nor_stale(features):
    extractor = IVectorExtractor(UBM(4), 20, n_iter=1).fit(features[:10])
    size = len(pickle.dumps(extractor))
    extractor.transform(features[:1])
    assert len(pickle.dumps(extractor)) == size
    expected = IVectorExtractor(UBM(4), 20, n_iter=1).fit_transform(features[10:20])
    assert_array_equal(extractor.fit_transform(features[10:20]), expected)
