import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import draw_vectors
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import skspk
from skspk import UBM, WCCN, IVectorExtractor, PLDAScorer, ScoreNormalizer, SpeakerLDA
from skspk.io import Trials
from skspk.metrics import equal_error_rate

TEXT_MODEL = "<Plda>  [ 1 2 ]\n [\n  2 0 \n  1 3 ]\n [ 4 0.5 ]\n</Plda> "


def trained(X, speakers, **settings):
    return PLDAScorer(**settings).fit(X, np.full(len(X), -1), speakers=speakers)


def covariances(scorer):
    inverse = np.linalg.inv(scorer.components_)
    return inverse * scorer.between_variances_ @ inverse.T, inverse @ inverse.T


def log_density(vectors, between, within):
    """Of centred vectors, if all are one speaker's."""
    n = len(vectors)
    covariance = np.kron(np.ones((n, n)), between) + np.kron(np.eye(n), within)
    return multivariate_normal(cov=covariance).logpdf(vectors.ravel())


@pytest.mark.parametrize("length_norm", [False, True])
def test_scores_are_the_exact_likelihood_ratios(length_norm):
    X, speakers = draw_vectors(40, 5, n_features=6)
    scorer, y = trained(X, speakers, length_norm=length_norm), np.repeat([0, 1, 2], [1, 4, 4])
    scorer.partial_fit(X[:9], y)
    centred, model = X - X.mean(axis=0), covariances(scorer)
    if length_norm:
        centred *= np.sqrt(6) / np.linalg.norm(centred, axis=1, keepdims=True)

    def ratio(own, test):
        apart = log_density(own, *model) + log_density(test[None], *model)
        return log_density(np.vstack([own, test]), *model) - apart

    expected = [[ratio(centred[:9][y == one], test) for one in range(3)] for test in centred[9:13]]
    assert_allclose(scorer.score_matrix(X[9:13]), expected, atol=1e-9)


def test_the_covariances_are_recovered_from_unequal_speakers():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(8000), rng.integers(1, 6, 8000))
    voices, sessions = np.array([[1, 0.5], [0, 0.7]]), np.array([[0.6, -1], [0.5, 0.8]])
    X = (
        rng.normal(size=(8000, 2))[speakers] @ voices
        + rng.normal(size=(len(speakers), 2)) @ sessions
    )
    found = covariances(trained(X, speakers, shrinkage=0, length_norm=False))
    assert_allclose(found, [voices.T @ voices, sessions.T @ sessions], atol=0.06)


@pytest.mark.parametrize("n_speakers", [4, 12, 200])
def test_chosen_shrinkage_suits_a_background_of_any_size(n_speakers):
    X, speakers = draw_vectors(300, 4, n_features=30)
    new, rows = X[800:], slice(4 * n_speakers)

    def eer(shrinkage):
        scorer = trained(X[rows], speakers[rows], shrinkage=shrinkage)
        scores = scorer.partial_fit(new[::4], range(100)).score_matrix(
            np.delete(new, np.s_[::4], 0)
        )
        return equal_error_rate(np.repeat(np.eye(100, dtype=bool), 3, axis=0), scores)

    assert eer("auto") < 1.5 * min(map(eer, [0.001, 0.1, 0.5, 0.9])) + 0.005


@pytest.mark.parametrize("length_norm", [True, "kaldi"])
def test_appending_equals_enrolling_at_once(length_norm):
    X, speakers = draw_vectors(30, 4)
    scorer = trained(X, speakers, length_norm=length_norm)
    expected = scorer.partial_fit(X[:8], speakers[:8]).score_matrix(X)
    scorer.partial_fit(X[[0, 4]], [0, 1], replace=True)
    scorer.partial_fit(X[[5, 1, 2, 6, 3, 7]], [1, 0, 0, 1, 0, 1], append=True)
    assert_allclose(scorer.score_matrix(X), expected, atol=1e-10)


@pytest.mark.parametrize("n_trials", [3, 70_000])
def test_trials_are_the_cells_of_the_matrix(n_trials):
    X, speakers = draw_vectors(100, 3)
    scorer = PLDAScorer(shrinkage=0.1).fit(X[1:], speakers[1:])
    rows, columns = np.random.default_rng(0).integers([300, 100], size=(n_trials, 2)).T
    scores = skspk.score_trials(scorer, X, columns, rows)
    assert_allclose(scores, scorer.score_matrix(X)[rows, columns], atol=1e-10)


@pytest.mark.parametrize("method", [None, "s", "as"])
@pytest.mark.parametrize("length_norm", [True, "kaldi"])
def test_a_pair_scores_the_same_either_way_round(method, length_norm):
    X, speakers = draw_vectors(50, 3)
    scorer = PLDAScorer(shrinkage=0.1, length_norm=length_norm)
    system = ScoreNormalizer(scorer, method, cohort_size=20) if method else scorer
    system.fit(X[12:], np.full(138, -1), speakers=speakers[12:])
    vectors = dict(zip("abcdefghijkl", X, strict=False))
    sides = list("aadk"), list("bdel")
    forth, back = (
        skspk.score_trial_list(system, Trials(*s), vectors) for s in (sides, sides[::-1])
    )
    assert_allclose(forth, back, atol=1e-9)
    assert forth[1] < min(forth[[0, 2, 3]])


def test_no_vector_scores_nan():
    X, speakers = draw_vectors(10, 3)
    scorer = PLDAScorer().fit(X, speakers)
    assert np.isfinite(scorer.score_matrix(scorer.mean_[None])).all()
    with pytest.raises(ValueError, match="Utterance 1 has a value beyond"):
        scorer.score_matrix(X[:2] * [[1], [1e200]])


def test_a_background_without_names_is_refused_with_the_remedy():
    X, speakers = draw_vectors(50, 3)
    with pytest.raises(ValueError, match=r"5 enrolled speakers alone.*pldascorer__speakers="):
        PLDAScorer().fit(X, np.where(speakers < 5, speakers, -1))


def test_scores_agree_with_kaldi(shared_data):
    X = np.random.RandomState(0).standard_normal((7, 128))
    X[4], X[5] = X[0] + 0.5 * X[4], X[1] + 0.3 * X[5]
    X = X.round(4)
    # From ivector-mean, then ivector-plda-scoring --num-utts, of Kaldi 5.5.1172.
    expected = [[54.44424, -61.88496], [-42.14405, 5.150105], [-42.84869, -54.27725]]
    scorer = PLDAScorer.from_kaldi(shared_data / "formats/kaldi/vbx/plda")
    assert scorer.score_matrix(X).shape == (7, 0)
    y = ["ann", "bob", "bob", "bob"]
    for enrolled in (clone(scorer).fit(X[:4], y), skspk.enroll(scorer, X[:4], y)):
        assert_allclose(enrolled.score_matrix(X[4:]), expected, atol=1e-4, rtol=0)


def test_a_text_model_is_read(tmp_path):
    (tmp_path / "plda").write_text(TEXT_MODEL)
    scorer = PLDAScorer.from_kaldi(tmp_path / "plda")
    assert scorer.mean_.tolist() == [1, 2]
    assert scorer.components_.tolist() == [[2, 0], [1, 3]]
    assert scorer.between_variances_.tolist() == [4, 0.5]
    with pytest.raises(ValueError, match="3 features, but the PLDA model was trained on 2"):
        scorer.fit(np.eye(3), [0, 1, 2])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\0B<DiagGMM> ",
        b"\0B<Plda> DV \4\xff\xff\xff\x7f",
        *(TEXT_MODEL[:n].encode() for n in (7, 25, 46)),
        *(TEXT_MODEL.replace("0.5", wrong).encode() for wrong in ("", "-1", "nan")),
    ],
)
def test_a_damaged_model_is_refused_by_name(tmp_path, content):
    (tmp_path / "broken").write_bytes(content)
    with pytest.raises(ValueError, match="broken cannot be read as a Kaldi PLDA model"):
        PLDAScorer.from_kaldi(tmp_path / "broken")


def test_a_system_of_all_the_parts_tells_voices_apart_and_saves(features, voices, tmp_path):
    features, test = np.array([*features, None], object)[:-1], voices.role == "test"
    steps = IVectorExtractor(UBM(16), 20, n_iter=3), SpeakerLDA(), WCCN(), PLDAScorer()
    system = ScoreNormalizer(make_pipeline(*steps), "as", cohort_size=10)
    system.fit(features[~test], voices.target[~test], speakers=voices.speaker[~test])
    scores = system.score_matrix(features[test])
    assert equal_error_rate(voices.speaker[test, None] == system.classes_, scores) < 0.25
    skspk.save(system, tmp_path / "system")
    assert_array_equal(skspk.load(tmp_path / "system").score_matrix(features[test]), scores)


def test_a_saved_kaldi_model_still_survives_fitting(tmp_path):
    (tmp_path / "plda").write_text(TEXT_MODEL)
    skspk.save(PLDAScorer.from_kaldi(tmp_path / "plda"), tmp_path / "saved")
    scorer = clone(skspk.load(tmp_path / "saved")).fit(np.eye(2), [0, 1])
    assert scorer.components_.tolist() == [[2, 0], [1, 3]]


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """What ivector-mean, ivector-compute-lda and ivector-compute-plda made of random vectors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mean.vec").write_text(" [ 3.260417 -1.0155 1.862667 0.1775 ]\n")
    (tmp_path / "transform.mat").write_text(
        " [\n  1.63301 0.1676144 -0.1734752 0.1043015 2.492951e-07 \n"
        "  -0.02816858 1.541618 0.616627 -0.1722893 -3.264089e-08 \n"
        "  0.07704837 0.7759159 -1.470144 0.2636456 -1.75042e-07 ]\n"
    )
    (tmp_path / "plda").write_text(
        "<Plda>  [ -0.04300173 -0.005554018 0.05437894 ]\n [\n  -2.319056 -0.3570034 0.3422033 \n"
        "  -0.09275242 2.120154 0.250461 \n  0.1979197 -0.2213467 2.092448 ]\n"
        " [ 9.078491 2.257838 1.045788 ]\n</Plda> "
    )
    return tmp_path


@pytest.mark.usefixtures("recipe")
def test_raw_vectors_score_as_in_kaldis_recipe():
    X = np.array(
        [
            [6.79, -1.37, 3.19, 2.05],
            [7.14, -2.12, 3.23, -0.84],
            [5.69, -1.67, 3.07, 0.37],
            [8.4, -1.32, 2.31, 0.71],
            [6.04, -0.7, 2.67, 2.41],
            [5.81, -2.3, 2.9, 1.12],
            [2.27, -1.17, 2.08, 0.26],
        ]
    )
    # From the scoring command of egs/sre16/v2/run.sh, run with Kaldi 5.5.1172.
    expected = np.array([[2.41737, 2.301316], [1.760763, 2.350551], [-17.65831, -24.96741]])
    scorer = PLDAScorer.from_kaldi("plda", mean="mean.vec", transform="transform.mat")
    at_once = clone(scorer).fit(X[:4], ["ann", "bob", "bob", "bob"])
    skspk.save(skspk.enroll(scorer, X[:2], ["ann", "bob"]), "saved")
    appended = skspk.enroll(skspk.load("saved"), X[2:4], "bob", append=True)
    for system in (at_once, appended):
        assert_allclose(system.score_matrix(X[4:]), expected, atol=1e-4, rtol=0)
    pair = skspk.score_trial_list(scorer, Trials(["a"], ["b"]), {"a": X[0], "b": X[4]})
    assert_allclose(pair, expected[0, 0], atol=1e-4)


@pytest.mark.parametrize(
    ("matrix", "mean"), [("1 0 0\n0 1 0\n0 0 1", 1), ("1 0 0 2\n0 1 0 2\n0 0 1 2", 3)]
)
def test_a_transform_may_have_an_offset_or_be_left_out(recipe, matrix, mean):
    for name, text in {"ones": "1 1 1", "mean": f"{mean} " * 3, "matrix": f"\n{matrix}"}.items():
        (recipe / name).write_text(f" [ {text} ]\n")
    X = np.random.default_rng(0).normal(size=(4, 3))
    prepared = np.sqrt(3) * (X - 1) / np.linalg.norm(X - 1, axis=1, keepdims=True)
    expected = PLDAScorer.from_kaldi("plda").fit(prepared, range(4)).score_matrix(prepared)
    for files in ({"mean": "ones"}, {"mean": "mean", "transform": "matrix"}):
        scorer = PLDAScorer.from_kaldi("plda", **files).fit(X, range(4))
        assert_allclose(scorer.score_matrix(X), expected, atol=1e-9)


@pytest.mark.usefixtures("recipe")
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"transform": "transform.mat"}, "mean must be a file of one vector"),
        ({"mean": "transform.mat", "transform": "mean.vec"}, "one vector.*not transform.mat"),
        ({"mean": "mean.vec"}, "the 4 values of mean.vec to the PLDA model's 3"),
    ],
)
def test_a_recipes_files_must_fit_together(files, cause):
    with pytest.raises(ValueError, match=cause):
        PLDAScorer.from_kaldi("plda", **files)
