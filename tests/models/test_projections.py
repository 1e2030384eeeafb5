import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import draw_vectors
from scipy.linalg import subspace_angles
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from skspk import WCCN, CosineScorer, SpeakerLDA, score_matrix
from skspk.metrics import equal_error_rate

LEARNERS = [SpeakerLDA, WCCN]


def within(X, speakers):
    return np.mean([np.cov(X[speakers == one].T) for one in np.unique(speakers)], axis=0)


def test_lda_finds_the_directions_that_scikit_learn_does():
    X, speakers = draw_vectors(30, 6)
    ours = SpeakerLDA(4, shrinkage=0).fit(X, np.full(len(X), -1), speakers=speakers)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(X, speakers).scalings_
    assert subspace_angles(ours.components_.T, theirs[:, :4]).max() < 1e-8
    assert_allclose(within(ours.transform(X), speakers), np.eye(4), atol=1e-10)
    assert SpeakerLDA(10).fit_transform(X[:18], speakers[:18]).shape == (18, 2)


def test_wccn_whitens_each_speaker():
    X, speakers = draw_vectors(30, 6)
    whitened = WCCN(shrinkage=0).fit_transform(X, speakers)
    assert_allclose(within(whitened, speakers), np.eye(X.shape[1]), atol=1e-10)


@pytest.mark.parametrize("kind", LEARNERS)
def test_routed_speakers_cut_the_errors_of_cosine_scoring(kind):
    X, speakers = draw_vectors(150, 6)
    test = (speakers < 30) & (np.arange(len(X)) % 6 > 2)
    y, is_target = np.where(speakers < 30, speakers, -1), speakers[test, None] == np.arange(30)
    with config_context(enable_metadata_routing=True):
        system = make_pipeline(kind(), CosineScorer())
        system.fit(X[~test], y[~test], speakers=speakers[~test])
    plain = CosineScorer().fit(X[~test], y[~test])
    eers = [equal_error_rate(is_target, score_matrix(each, X[test])) for each in (system, plain)]
    assert eers[0] < 0.25 * eers[1]


@pytest.mark.parametrize("kind", LEARNERS)
def test_neither_unnamed_rows_nor_enrolled_ones_change_what_a_background_teaches(kind):
    X, speakers = draw_vectors(40, 4)
    expected = kind().fit(X[:100], speakers[:100]).components_
    unnamed = np.where(speakers < 25, speakers, -1)
    assert_allclose(kind().fit(X, unnamed).components_, expected)
    assert_allclose(kind().fit(X, speakers=unnamed).components_, expected)
    enrolled = np.where(speakers < 25, -1, speakers)
    assert_allclose(kind().fit(X, enrolled, speakers=speakers).components_, expected)


@pytest.mark.parametrize("kind", LEARNERS)
def test_what_cannot_be_learnt_from_is_refused_with_the_remedy(kind):
    X, speakers = draw_vectors(100, 3)
    for y in (np.full(300, -1), np.zeros(300, int)):
        with pytest.raises(ValueError, match=r"more than one class.*speakers=\.\.\."):
            kind().fit(X, y)
    for n_enrolled, n_rows in [(5, 20), (40, 300)]:
        with pytest.raises(ValueError, match=rf"the {n_enrolled} enrolled speakers alone"):
            kind().fit(X[:n_rows], np.where(speakers < n_enrolled, speakers, -1)[:n_rows])
    with pytest.raises(ValueError, match="each of the 300 has one"):
        kind().fit(X, np.arange(300))
    with pytest.raises(ValueError, match="all alike"):
        kind().fit(X[3 * speakers], speakers)
    with pytest.raises(ValueError, match="too few vectors for shrinkage=0"):
        kind(shrinkage=0).fit(X[:9], speakers[:9])
    with pytest.raises(ValueError, match="at most 4096 features"):
        kind().fit(np.zeros((6, 5000)), speakers[:6])


def test_shrinkage_falls_as_the_background_grows():
    X, speakers = draw_vectors(300, 3, n_features=40)
    few, many = (WCCN().fit(X[:n], speakers[:n]).shrinkage_ for n in (9, 900))
    assert many <= 0.05 < 0.5 <= few
