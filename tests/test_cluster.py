import os
import signal

import dask.array as da
import dask.bag as db
import joblib
import numpy as np
import pytest
from dask.distributed import Client
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skspk import (
    UBM,
    Augmenter,
    GMMMeanSupervector,
    MAPAdaptedGMM,
    MMIEWeightGMM,
    ResidualGMM,
    ScoreFusion,
    ScoreNormalizer,
    SpeakerSVM,
    Verifier,
    score_matrix,
    score_trials,
)
from skspk._base.cluster import ClusterBatch
from skspk.metrics import eer_scorer
from skspk.model_selection import SessionKFold


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        yield client


@pytest.mark.slow
def test_arrays_and_bags_give_the_ubm_of_one_process(client, features):
    expected = UBM(32).fit(features)
    bag = db.from_sequence(features, npartitions=20)
    with_a_gap = db.concat([bag, bag.filter(lambda _: False)])
    for X in (da.from_array(np.vstack(features), chunks=(5000, 20)), with_a_gap):
        assert_allclose(UBM(32).fit(X).means_, expected.means_, atol=1e-6)
    assert_allclose(expected.score_samples(bag), expected.score_samples(features), rtol=1e-7)


def test_growth_fetches_its_small_samples_once(client, count_calls):
    frames = np.random.default_rng(0).normal(size=(300_000, 2))
    trips = count_calls(ClusterBatch, "_compute")
    found = UBM(40).fit(da.from_array(frames, chunks=70_001))
    assert len(trips) <= 4 + found.n_iter_
    assert_allclose(found.means_, UBM(40).fit(frames).means_, atol=1e-6)


def test_distinct_frames_are_counted_over_all_the_chunks():
    frames = da.from_array(np.eye(3).repeat(50, axis=0), chunks=(50, -1))
    assert len(UBM(3).fit(frames).means_) == 3
    with pytest.raises(ValueError, match="more than the distinct frames"):
        UBM(4).fit(frames)


@pytest.mark.parametrize(
    "steps",
    [
        [MAPAdaptedGMM(UBM(4), n_iter=2)],
        [MMIEWeightGMM(UBM(4))],
        [GMMMeanSupervector(UBM(4)), SpeakerSVM()],
        [ScoreNormalizer(MAPAdaptedGMM(UBM(4)), "s")],
    ],
)
def test_a_pipeline_takes_a_bag_of_recordings(client, system, train, test, steps):
    train = train[::3]
    expected = score_matrix(clone(system(*steps)).fit(train.data, train.target), test.data)
    fitted = clone(system(*steps)).fit(db.from_sequence(train.data, npartitions=5), train.target)
    bag = db.from_sequence(test.data, npartitions=3)
    assert_allclose(score_matrix(fitted, bag), expected, atol=2e-3)
    trials = score_trials(fitted, bag, fitted.classes_[[-1, -2]], [30, 2])
    assert_allclose(trials, expected[[30, 2], [-1, -2]], atol=2e-3)


@pytest.mark.slow
def test_a_verifier_with_copies_takes_a_bag(client, system, train, test):
    train, test = train[::2], test[::4]
    augmented = Augmenter(system(ResidualGMM(UBM(16))), background_seconds=180)
    verifier = Verifier(ScoreFusion([("only", augmented)]), n_channels=20)
    expected = clone(verifier).fit(train.data, train.target).score_matrix(test.data)
    verifier.fit(db.from_sequence(train.data, npartitions=2), train.target)
    bag = db.from_sequence(test.data, npartitions=2)
    assert_allclose(verifier.score_matrix(bag), expected, atol=0.02)
    assert verifier.identify(bag).tolist() == verifier.identify(test.data).tolist()


def test_a_search_runs_on_the_cluster(client, system, voices):
    grid, voices = {"mapadaptedgmm__n_iter": [1, 2]}, voices[::2]
    search = GridSearchCV(system(), grid, scoring=eer_scorer, cv=SessionKFold(2), n_jobs=-1)
    with joblib.parallel_config(backend="dask"):
        search.fit(voices.data, voices.target, groups=voices.session)
    serial = (
        clone(search).set_params(n_jobs=1).fit(voices.data, voices.target, groups=voices.session)
    )
    assert_allclose(search.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])


def test_training_survives_a_killed_worker(client, features, monkeypatch):
    accumulate, victims, passes = ClusterBatch.accumulate, [], iter(range(1000))

    def kill_at_the_tenth_pass(*args):
        if next(passes) == 10:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            victims.append(client.run(os.getpid)[holder])
            os.kill(victims[0], signal.SIGKILL)
        return accumulate(*args)

    monkeypatch.setattr(ClusterBatch, "accumulate", kill_at_the_tenth_pass)
    found = UBM(32).fit(db.from_sequence(features, npartitions=4))
    assert victims[0] not in client.run(os.getpid, on_error="ignore").values()
    assert_allclose(found.means_, UBM(32).fit(features).means_, atol=1e-6)
