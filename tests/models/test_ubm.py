import pickle
import tracemalloc

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from skspk import UBM, CepstralFeatures, CMSTransformer, FeatureWarper, MAPAdaptedGMM
from skspk.metrics import eer_scorer
from skspk.model_selection import SessionKFold


@pytest.mark.parametrize("geometry", oracles.GEOMETRIES.values(), ids=oracles.GEOMETRIES)
def test_parameters_are_recovered_from_samples(geometry):
    truth = oracles.random_ubm(5, 7, **{"spread": 6.0, **geometry})
    found = UBM(5).fit(truth.sample(30000)[0])
    order = found.predict(truth.means_)
    assert_allclose(found.weights_[order], truth.weights_, atol=0.01)
    assert_allclose((found.means_[order] - truth.means_) / truth.covariances_**0.5, 0, atol=0.1)
    assert_allclose(found.covariances_[order], truth.covariances_, rtol=0.12)


@pytest.mark.parametrize("n_components", [1, 3, 13, 100])
@pytest.mark.slow
def test_any_size_fits_speech_as_well_as_scikit_learn(features, n_components):
    frames = np.vstack(features)
    ours = UBM(n_components).fit(features)
    theirs = GaussianMixture(n_components, covariance_type="diag", random_state=0).fit(frames)
    assert ours.means_.shape == (n_components, 38)
    assert ours.score(frames) > theirs.score(frames) - 0.25


def test_a_large_mixture_finds_nearly_every_cluster():
    frames, labels, centres = make_blobs(20000, 8, centers=60, random_state=0, return_centers=True)
    truth = norm.logpdf(frames, centres[labels]).sum(axis=1).mean() - np.log(60)
    assert UBM(60).fit(frames).score(frames) > truth - 0.3


def test_one_warm_pass_is_one_em_step():
    ubm = oracles.random_ubm(9, 4)
    frames = oracles.speak(ubm, 3000, 1)
    counts, means, variances = oracles.moments(frames, *oracles.parameters(ubm))
    ubm.set_params(warm_start=True, max_iter=1).fit(frames)
    assert_allclose(ubm.weights_, counts / 3000, rtol=1e-4)
    assert_allclose(ubm.means_, means, atol=1e-4)
    assert_allclose(ubm.covariances_, variances, rtol=1e-4)


def test_likelihood_never_falls(features):
    history = UBM(24, max_iter=30, tol=0).fit(features).log_likelihood_history_
    assert len(history) == 30
    assert np.diff(history).min() > -1e-5


def test_stopping_early_warns(features):
    with pytest.warns(ConvergenceWarning):
        UBM(24, max_iter=2, tol=1e-9).fit(features)


def test_a_starved_component_is_put_to_work():
    frames = make_blobs(2000, 3, centers=4, random_state=0)[0]
    ubm = UBM(4, warm_start=True).fit(frames)
    ubm.means_[0] = 1e3
    assert ubm.fit(frames).weights_.min() > 0.05
    assert np.abs(ubm.means_).max() < 20


def test_constant_columns_and_repeated_frames_keep_variances_positive():
    frames = np.random.default_rng(0).normal(size=(2000, 3))
    frames[:, 1], frames[:700] = 1e4, frames[0]
    frames[:700, 1] = 1e4
    ubm = UBM(8).fit(frames)
    assert_allclose(ubm.means_[:, 1], 1e4)
    assert ubm.covariances_[:, [0, 2]].min() > 1e-4
    expected = oracles.log_likelihoods(frames + 0.5, *oracles.parameters(ubm))
    assert_allclose(ubm.score_samples(frames + 0.5), expected, rtol=1e-6)


def test_more_components_than_distinct_frames_is_an_error():
    with pytest.raises(ValueError, match="more than the distinct frames"):
        UBM(4).fit(np.tile(np.eye(3), (100, 1)))


def test_the_model_depends_on_neither_threads_nor_the_cut_into_utterances(features):
    usual = UBM(20).fit(features)
    with threadpool_limits(1):
        assert_array_equal(UBM(20).fit(np.vstack(features)).means_, usual.means_)
    assert not np.allclose(UBM(20, random_state=1).fit(features).means_, usual.means_)


def test_an_utterance_gets_one_result_and_a_row_gets_one(features):
    ubm = UBM(8).fit(features)
    by_frame = [ubm.score_samples(frames).mean() for frames in features[:3]]
    assert_allclose(ubm.score_samples(features[:3]), by_frame, rtol=1e-6)
    by_frame = [ubm.predict_proba(frames).mean(axis=0) for frames in features[:3]]
    assert_allclose(ubm.predict_proba(features[:3]), by_frame, atol=1e-5)


def test_verbose_shows_a_progress_bar(features, capsys):
    UBM(4).fit(features)
    assert capsys.readouterr().err == ""
    UBM(4, verbose=True).fit(features)
    assert "100%" in capsys.readouterr().err


def test_memory_mapped_frames_are_not_copied(tmp_path):
    np.save(tmp_path / "frames.npy", np.random.default_rng(0).random((600_000, 38), np.float32))
    frames = np.load(tmp_path / "frames.npy", mmap_mode="r")
    UBM(2).fit(frames[:100])
    with threadpool_limits(2):
        tracemalloc.start()
        UBM(2).fit(frames)
        MAPAdaptedGMM(UBM(2)).fit(np.split(frames, 3), [-1, -1, 1])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < frames.nbytes / 4


def test_component_distances_match_their_integrals():
    ubm = oracles.random_ubm(3, 2)
    p, q = ([norm(ubm.means_[c, f], ubm.covariances_[c, f] ** 0.5) for f in (0, 1)] for c in (0, 2))

    def integrals(integrand):
        return np.array([quad(integrand, -15, 15, args=pair)[0] for pair in zip(p, q, strict=True)])

    overlaps = integrals(lambda x, a, b: np.sqrt(a.pdf(x) * b.pdf(x)))
    divergences = integrals(lambda x, a, b: a.pdf(x) * (a.logpdf(x) - b.logpdf(x)))
    assert ubm.component_distances()[0, 2] == pytest.approx(-np.log(overlaps).sum())
    matrix = ubm.component_distances("kullback_leibler")
    assert matrix[0, 2] == pytest.approx(divergences.sum())
    off_diagonal = matrix[~np.eye(3, dtype=bool)]
    assert ubm.mean_component_distance("kullback_leibler") == pytest.approx(off_diagonal.mean())


@pytest.fixture
def trained(features):
    return UBM(8).fit(features[:10])


@pytest.mark.parametrize(
    "give", [lambda u: u, clone, FrozenEstimator, lambda u: pickle.loads(pickle.dumps(u))]
)
def test_a_trained_ubm_is_used_as_it_is(trained, give, features, voices):
    model = clone(MAPAdaptedGMM(give(trained))).fit(features, voices.target)
    assert_array_equal(model.ubm_.means_, trained.means_)


def test_a_search_keeps_the_trained_ubms_that_it_lists(trained, features, voices):
    grid = {"ubm": [trained, UBM(4).fit(features[:5])]}
    search = GridSearchCV(MAPAdaptedGMM(), grid, scoring=eer_scorer, cv=SessionKFold(2), n_jobs=2)
    search.fit(features, voices.target, groups=voices.session)
    assert_array_equal(search.best_estimator_.ubm_.means_, grid["ubm"][search.best_index_].means_)


def test_an_unfitted_ubm_is_cloned_and_trained_on_the_background(features, voices):
    ubm = UBM(8)
    model = MAPAdaptedGMM(ubm).fit(features, voices.target)
    background = [x for x, label in zip(features, voices.target, strict=True) if label == "-1"]
    assert not hasattr(ubm, "means_")
    assert_array_equal(model.ubm_.means_, UBM(8).fit(background).means_)
    with pytest.raises(NotFittedError):
        MAPAdaptedGMM(FrozenEstimator(ubm)).fit(features, voices.target)


@pytest.mark.parametrize("change", [{"ubm__n_components": 4}, {"ubm__random_state": 3}])
def test_changing_a_trained_ubm_is_an_error(trained, change, features, voices):
    with pytest.raises(ValueError, match="changed after it was trained"):
        clone(MAPAdaptedGMM(trained)).set_params(**change).fit(features, voices.target)


def test_another_front_end_is_an_error_even_after_pickling_and_slicing(trained, voices):
    plain = CepstralFeatures().fit_transform(voices.data[:4])
    linear = CMSTransformer().transform(CepstralFeatures("linear").fit_transform(voices.data[:4]))
    for other in (plain, linear, FeatureWarper().transform(plain)):
        travelled = [frames[5:] for frames in pickle.loads(pickle.dumps(other))]
        with pytest.raises(ValueError, match="different front end"):
            MAPAdaptedGMM(trained).fit(travelled, [1, 1, 2, 2])
    from_files = CMSTransformer().transform([np.asarray(frames) for frames in plain])
    assert len(MAPAdaptedGMM(trained).fit(from_files, [1, 1, 2, 2]).classes_) == 2


def test_stacked_frames_keep_their_front_end_and_labels_pick_the_background(features, voices):
    ubm = UBM(4).fit(features, voices.target)
    stacked = UBM(4).fit(np.vstack(features[voices.target == "-1"]))
    assert_allclose(ubm.means_, stacked.means_, atol=1e-6)
    assert ubm.front_end_ == stacked.front_end_ != ()
