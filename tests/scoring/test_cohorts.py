"""T-norm over a cohort of several tiles of speakers."""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import oracles
import pytest
from numba.core.codegen import get_host_cpu_features
from numpy.testing import assert_allclose

from skspk import MAPAdaptedGMM, MMIEWeightGMM, ScoreNormalizer

N_COHORT = 110
HAS_AVX2 = "+avx2" in get_host_cpu_features()


def normalizer(classifier=MAPAdaptedGMM, n_features=13, n_cohort=N_COHORT, **options):
    """Return it fitted on three speakers and a cohort, and some tests."""
    ubm = oracles.random_ubm(24, n_features)
    X = [oracles.speak(ubm, 60, seed) for seed in range(n_cohort + 8)]
    fitted = ScoreNormalizer(classifier(ubm, **options))
    return fitted.fit(X[:-5], [0, 1, 2] + [-1] * n_cohort), [*X[-5:], X[0][:1]]


def t_norm(fitted, tests):
    """By the definition, in float64."""
    frames, ends = np.vstack(tests), np.cumsum([len(x) for x in tests])[:-1]

    def scores(gmm):
        models = list(zip(gmm.weights_, gmm.means_, gmm.covariances_, strict=True))
        ubm = oracles.parameters(gmm.ubm_)
        ratios = np.column_stack([oracles.log_ratios(frames, m, ubm, gmm.n_top) for m in models])
        return np.array([own.mean(axis=0) for own in np.split(ratios, ends)])

    cohort = scores(fitted.cohort_)
    return (scores(fitted.estimator_) - cohort.mean(axis=1)[:, None]) / cohort.std(axis=1)[:, None]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_features": 1},
        {"n_features": 38},
        {"adapt": "mvw"},
        {"n_top": None},
        {"relevance_factor": 200},
        {"classifier": MMIEWeightGMM},
    ],
    ids=str,
)
def test_t_norm_matches_its_definition(options):
    fitted, tests = normalizer(**options)
    expected = t_norm(fitted, tests)
    assert_allclose(fitted.score_matrix(tests), expected, atol=1e-4)
    rows, columns = [4, 0, 4], [2, 1, 0]
    assert_allclose(fitted.score_pairs(tests, rows, columns), expected[rows, columns], atol=1e-4)


def test_a_score_does_not_depend_on_where_the_chunks_begin():
    fitted, tests = normalizer()
    long = np.vstack(tests * 20)
    assert_allclose(
        *(fitted.score_matrix(X)[-1] for X in ([long], [tests[0], long])), atol=1e-11, rtol=0
    )


def test_short_utterances_match_the_definition():
    fitted, tests = normalizer()
    short = [frames[:10] for frames in tests]
    assert_allclose(fitted.score_matrix(short), t_norm(fitted, short), atol=1e-5)


def test_a_subclass_scores_its_cohort_in_its_own_way():
    class Squashed(MAPAdaptedGMM):
        def score_models(self, probes, models):
            return np.tanh(3 * super().score_models(probes, models))

    fitted, tests = normalizer(Squashed)
    own, cohort = (gmm.score_matrix(tests).T for gmm in (fitted.estimator_, fitted.cohort_))
    assert_allclose(fitted.score_matrix(tests).T, (own - cohort.mean(axis=0)) / cohort.std(axis=0))


def test_far_frames_overflow_nothing_and_leave_their_neighbours_alone():
    fitted, tests = normalizer()
    far = tests[0].copy()
    far[::7, 3] += 3000
    scores = fitted.score_matrix([*tests, far])
    assert_allclose(scores[:-1], fitted.score_matrix(tests), atol=1e-5)
    assert_allclose(scores[-1:], t_norm(fitted, [far]), atol=1e-4)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="These are x86's instructions.")
@pytest.mark.parametrize("features", ["", "+avx2,+fma"][: 1 + HAS_AVX2])
@pytest.mark.slow
def test_older_processors_give_the_same_scores(features, cache):
    fitted, tests = normalizer()
    code = (
        "import pickle, sys; fitted, tests = pickle.load(sys.stdin.buffer); "
        "pickle.dump(fitted.score_matrix(tests), sys.stdout.buffer)"
    )
    folder = cache.mkdir(f"kernels{features}")  # Later runs compile only what has changed.
    target = {"CPU_NAME": "x86-64", "CPU_FEATURES": features, "CACHE_DIR": str(folder)}
    output = subprocess.check_output(
        [sys.executable, "-c", code],
        input=pickle.dumps((fitted, tests)),
        env=os.environ | {f"NUMBA_{name}": value for name, value in target.items()},
    )
    assert_allclose(pickle.loads(output), t_norm(fitted, tests), atol=1e-4)
