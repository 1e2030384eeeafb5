"""Error rates on LibriSpeech, against the bounds that the project holds itself to."""

import numpy as np
import pytest
import soxr
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import skspk
from skspk import UBM, CepstralFeatures, MAPAdaptedGMM, MMIEWeightGMM
from skspk.io import read_audio
from skspk.metrics import cllr, equal_error_rate, min_cllr, min_dcf
from skspk.scoring import make_trials

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cepstra(librispeech):
    return CepstralFeatures().fit_transform(librispeech.data)


@pytest.fixture(scope="module")
def trials_of(librispeech):
    test, y = librispeech.role == "test", librispeech.target
    return lambda system, X: make_trials(system.fit(X[~test], y[~test]), X[test], y[test])


def test_warping_and_mean_map(cepstra, trials_of):
    trials = trials_of(make_pipeline(skspk.FeatureWarper(), MAPAdaptedGMM(UBM(512))), cepstra)
    assert (trials[0].size, trials[0].sum()) == (43870, 958)
    assert equal_error_rate(*trials) <= 0.04
    assert min_dcf(*trials) <= 0.18


def test_weights_alone(librispeech, cepstra, trials_of, tmp_path):
    X = skspk.CMSTransformer(with_std=True).transform(cepstra)
    # With a memory, the criteria share one alignment of the tests.
    ubm = UBM(1024, memory=tmp_path).fit(X[librispeech.role == "background"])
    for criterion in ("mle", "map", "mmie", "mmie_approx"):
        assert equal_error_rate(*trials_of(MMIEWeightGMM(ubm, criterion=criterion), X)) <= 0.15
    svm = make_pipeline(skspk.GMMWeightSupervector(ubm), LinearSVC())
    assert equal_error_rate(*trials_of(svm, X)) <= 0.067


def test_the_default_system_is_accurate_and_calibrates(librispeech):
    X, y, test = librispeech.data, librispeech.target, librispeech.role == "test"
    system = skspk.make_verifier().estimator.fit(X[~test], y[~test])
    y_true, y_score = make_trials(system, X[test], y[test])
    assert equal_error_rate(y_true, y_score) <= 0.025
    assert min_dcf(y_true, y_score) <= 0.105

    def half(first):
        rows = np.isin(y[test], system.classes_[first::2])
        return y_true[rows, first::2].ravel(), y_score[rows, first::2].ravel()

    calibrator = skspk.ScoreCalibrator().fit(*reversed(half(0)))
    y_true, llrs = half(1)[0], calibrator.decision_function(half(1)[1])
    assert cllr(y_true, llrs) < min_cllr(y_true, llrs) + 0.05


def test_a_threshold_that_is_learnt_on_real_speech_holds(librispeech):
    """One of the default system's GMMs, on a quarter of the background and of the speakers."""
    names = np.unique(librispeech.speaker[librispeech.role == "enroll"])[::4]
    enrolled = librispeech[(librispeech.role == "enroll") & np.isin(librispeech.speaker, names)]
    background, test = (librispeech[librispeech.role == r][::4] for r in ("background", "test"))
    _, gmm = skspk.make_verifier(64).estimator.estimator.estimators[0]
    verifier = skspk.Verifier(gmm, false_accept_rate=0.01, n_channels=20)
    verifier.fit(background.data, background.target, speakers=background.speaker)
    skspk.enroll(verifier, enrolled.data, enrolled.target)
    is_target, llrs = make_trials(verifier, test.data, test.target)
    assert np.mean(llrs[~is_target] >= verifier.threshold_) < 0.04
    assert np.mean(llrs[is_target] >= verifier.threshold_) > 0.8


def test_the_form_of_the_audio_hardly_matters(librispeech, read_speech):
    verifier = skspk.load_pretrained()
    for name in np.unique(librispeech.speaker[librispeech.role == "enroll"]):
        skspk.enroll(verifier, [(read_speech(name, "enroll", 15), 16000)], name)
    for path in librispeech.data[librispeech.role == "test"][::200]:
        samples, rate = read_audio(path)
        forms = [
            (np.round(samples * 32767).astype(np.int16), rate),
            (np.column_stack([samples, samples]), rate),
            (soxr.resample(samples, rate, 44100), 44100),
            (samples / 10, rate),
            (np.pad(samples, 3 * rate + 7), rate),
        ]
        original, *others = verifier.score_matrix([path, *forms])
        # Requantising or resampling can move a narrow recording's measured band by 100 Hz.
        for scores, most in zip(others, [0.75, 0.01, 0.75, 0.01, 0.01], strict=True):
            assert_allclose(scores, original, atol=most)


def test_two_speakers_and_no_background_keep_most_strangers_out(librispeech):
    enrols = librispeech.role == "enroll"
    pair = [librispeech.speaker[enrols & (librispeech.sex == sex)][0] for sex in "fm"]
    own = np.isin(librispeech.speaker, pair)
    rows = own & enrols
    verifier = skspk.make_verifier().fit(librispeech.data[rows], librispeech.target[rows])
    strangers, later = librispeech.data[~own][::20], own & ~enrols
    assert np.mean(verifier.score_matrix(strangers) >= verifier.threshold_) < 0.04
    assert verifier.verify(librispeech.data[later], librispeech.speaker[later]).mean() > 0.8
