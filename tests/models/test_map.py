import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from skspk import UBM, GMMMeanSupervector, MAPAdaptedGMM, score_matrix


@pytest.mark.parametrize("n_iter", [1, 3])
@pytest.mark.parametrize("adapt", ["m", "v", "w", "mv", "mw", "mvw"])
@pytest.mark.parametrize("geometry", oracles.GEOMETRIES.values(), ids=oracles.GEOMETRIES)
def test_adaptation_and_scores_match_float64(geometry, adapt, n_iter):
    ubm = oracles.random_ubm(20, 7, **geometry)
    prior, stds = oracles.parameters(ubm), np.sqrt(ubm.covariances_)
    X = [oracles.speak(ubm, 400, seed) for seed in range(2)]
    model = MAPAdaptedGMM(ubm, relevance_factor=5, n_iter=n_iter, adapt=adapt).fit(X, [0, 1])
    speakers = [oracles.map_adapt(frames, prior, 5, n_iter, adapt) for frames in X]
    weights, means, variances = map(np.array, zip(*speakers, strict=True))
    assert_allclose(model.weights_, weights, rtol=1e-4)
    assert_allclose((model.means_ - means) / stds, 0, atol=1e-4)
    assert_allclose(model.covariances_, variances, rtol=1e-4)

    tests = [X[0][:1], X[1][:150], oracles.speak(ubm, 100, 9)]
    for n_top in (None, 1, 5):
        expected = [[oracles.score(x, s, prior, n_top) for s in speakers] for x in tests]
        assert_allclose(model.set_params(n_top=n_top).score_matrix(tests), expected, atol=1e-4)


@given(
    st.integers(1, 40), st.integers(1, 40), st.lists(st.integers(1, 900), min_size=1, max_size=4)
)
def test_top_scores_match_for_any_number_of_speakers_and_lengths(n_speakers, n_top, lengths):
    ubm = oracles.random_ubm(30, 3)
    X = [oracles.speak(ubm, 50, seed) for seed in range(n_speakers)]
    model = MAPAdaptedGMM(ubm, n_top=n_top).fit(X, np.arange(n_speakers))
    tests = [oracles.speak(ubm, n, n) for n in lengths]
    last = ubm.weights_, model.means_[-1], ubm.covariances_
    expected = [oracles.score(x, last, oracles.parameters(ubm), n_top) for x in tests]
    assert_allclose(model.score_matrix(tests)[:, -1], expected, atol=1e-4)


def test_ratios_too_large_or_small_for_float32_are_scored():
    ubm = oracles.random_ubm(6, 3)
    X = [oracles.speak(ubm, 300, seed) + shift for seed, shift in enumerate([0, 20, -20])]
    model = MAPAdaptedGMM(ubm, n_top=3).fit(X, [0, 1, 2])
    speakers = [(ubm.weights_, means, ubm.covariances_) for means in model.means_]
    expected = [[oracles.score(x, s, oracles.parameters(ubm), 3) for s in speakers] for x in X]
    assert np.min(expected) < -100 < 100 < np.max(expected)
    assert_allclose(model.score_matrix(X), expected, rtol=1e-6, atol=1e-4)


def test_an_unadapted_model_scores_zero(features, voices):
    model = MAPAdaptedGMM(UBM(32), relevance_factor=1e15).fit(features, voices.target)
    assert_allclose(model.score_matrix(features), 0, atol=1e-6)


def test_scores_depend_on_neither_threads_nor_other_utterances(features, voices):
    model = MAPAdaptedGMM(UBM(32), n_iter=2).fit(features, voices.target)
    scores = model.score_matrix(features)
    with threadpool_limits(1):
        again = MAPAdaptedGMM(UBM(32), n_iter=2).fit(features, voices.target)
        assert_array_equal(again.score_matrix(features), scores)
    assert_allclose(model.score_matrix(features[7:8]), scores[7:8], atol=1e-6)


@pytest.fixture
def ubm():
    return oracles.random_ubm(12, 3)


@pytest.fixture
def X(ubm):
    return [oracles.speak(ubm, 200, seed) for seed in range(4)]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["b", "-1", "a", "-1"], ["a", "b"]),
        ([7, -1, -5, 7], [-5, 7]),
        (np.array(["b", -1, "+", "b"], dtype=object), ["+", "b"]),
        (pd.Series(["x", "-1", "-1", "x"], index=[9, 8, 7, 6]), ["x"]),
    ],
)
def test_the_background_is_found_by_its_label(X, labels, classes):
    model = MAPAdaptedGMM(UBM(4)).fit(X, labels)
    assert model.classes_.tolist() == classes
    assert score_matrix(model, X).shape == (4, len(classes))
    assert model.predict(X)[0] == np.asarray(labels)[0]


def test_decisions_follow_scikit_learn(ubm, X):
    two = MAPAdaptedGMM(ubm).fit(X[:2], ["a", "b"])
    assert_allclose(two.decision_function(X), np.diff(two.score_matrix(X)).ravel())
    assert_allclose(two.predict_proba(X).sum(axis=1), 1)
    assert MAPAdaptedGMM(ubm).fit(X[:1], ["a"]).decision_function(X).shape == (4,)


def test_every_container_gives_the_same_scores_and_is_left_unchanged(ubm, X):
    model, original = MAPAdaptedGMM(ubm).fit(X, list("abcd")), np.array(X)
    lists = [x.tolist() for x in X]
    for container in (tuple(X), np.array(X), pd.Series(X), lists, list(map(np.asfortranarray, X))):
        assert_array_equal(model.score_matrix(container), model.score_matrix(X))
    assert_array_equal(X, original)


def test_partial_fit_equals_one_fit_and_leaves_the_others(ubm, X):
    model = MAPAdaptedGMM(ubm, adapt="mv").partial_fit(X[:2], ["b", "d"])
    before = model.score_matrix(X)
    model.partial_fit(X[2:], ["a long name", "c"])
    assert_array_equal(model.score_matrix(X)[:, [1, 3]], before)
    at_once = MAPAdaptedGMM(ubm, adapt="mv").fit(X, ["b", "d", "a long name", "c"])
    assert_array_equal(model.score_matrix(X), at_once.score_matrix(X))
    assert_array_equal(model.remove_speakers(["c", "a long name"]).score_matrix(X), before)


def test_an_enrolled_speaker_is_never_overwritten(ubm, X):
    model = MAPAdaptedGMM(ubm).fit(X[:2], ["a", "b"])
    with pytest.raises(ValueError, match="Speaker a is already enrolled"):
        model.partial_fit(X[2:], ["a", "c"])
    with pytest.raises(ValueError, match="mix text and numbers"):
        model.partial_fit(X[2:], [1, 2])
    assert model.classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.empty((0, 3)), "Utterance 2 is empty"),
        (np.full((5, 3), np.nan), "Utterance 2 contains NaN at frame 0"),
        (np.full((5, 3), -np.inf), "Utterance 2 contains -inf"),
        (np.ones((5, 4)), "Utterance 2 has 4 features, but utterance 0 has 3"),
        (np.ones(3), r"Utterance 2 has shape \(3,\)"),
        (np.full((5, 3), "x"), "Utterance 2 is not an array of real numbers"),
        (None, "Utterance 2 is not an array"),
    ],
)
def test_a_bad_utterance_is_named(ubm, X, bad, message):
    model = MAPAdaptedGMM(ubm).fit(X, list("abcd"))
    for call in (model.predict, lambda X: model.fit(X, list("abc"))):
        with pytest.raises(ValueError, match=message):
            call([*X[:2], bad])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 4, "compared with themself"),
        (["a", "b"], "4 utterances, but 2 labels"),
        (["a", None, "b", "b"], "utterance 1 has y=None"),
    ],
)
def test_bad_labels_are_explained(X, labels, message):
    with pytest.raises(ValueError, match=message):
        MAPAdaptedGMM(UBM(2)).fit(X, labels)


@pytest.mark.parametrize(
    ("X", "message"), [([], "no utterances"), (["a.wav"], "Start the pipeline with Cepstral")]
)
def test_other_things_than_frames_are_explained(X, message):
    with pytest.raises(ValueError, match=message):
        MAPAdaptedGMM().fit(X, ["a"] * len(X))


@pytest.mark.parametrize(
    "bad", [{"adapt": "x"}, {"n_iter": 0}, {"n_top": 1.5}, {"relevance_factor": np.nan}]
)
def test_a_bad_parameter_is_named(ubm, X, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MAPAdaptedGMM(ubm, **bad).fit(X, list("abcd"))


def test_supervector_distance_is_the_bound_on_the_divergence(ubm, X):
    a, b = GMMMeanSupervector(ubm, relevance_factor=3).fit_transform(X[:2])
    first, second = (oracles.map_adapt(x, oracles.parameters(ubm), 3, 1, "m")[1] for x in X[:2])
    bound = ubm.weights_ @ np.sum((first - second) ** 2 / ubm.covariances_, axis=1) / 2
    assert np.sum((a - b) ** 2) / 2 == pytest.approx(bound, rel=1e-4)
