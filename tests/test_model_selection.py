import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

from skspk.model_selection import SessionKFold


def make_labels(session_sizes):
    """One row an utterance; speakers share session names, and two background rows come first."""
    rows = [(-1, 0), (-1, 1)]
    for speaker, sizes in enumerate(session_sizes):
        rows += [(speaker, session) for session, size in enumerate(sizes) for _ in range(size)]
    return np.array(rows).T


def split(speakers, sessions, n_splits=2):
    return list(SessionKFold(n_splits).split(speakers, speakers, sessions))


corpora = st.lists(st.lists(st.integers(1, 6), min_size=1, max_size=7), max_size=8).map(
    lambda sizes: [*sizes, [1, 5], [2, 2]]
)


@given(corpora, st.integers(2, 4))
def test_folds_keep_their_promises(sizes, n_splits):
    speakers, sessions = make_labels(sizes)
    enrolled = {speaker for speaker, own in enumerate(sizes) if len(own) > 1}
    folds = split(speakers, sessions, n_splits)
    assert len(folds) == n_splits
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(2, len(speakers)))
    for train, test in folds:
        trained, tested = ({(speakers[i], sessions[i]) for i in rows} for rows in (train, test))
        assert not trained & tested
        assert set(speakers[train]) == enrolled | {-1}
        assert set(speakers[test]) & enrolled
        assert set(train) | set(test) >= set(np.flatnonzero(np.isin(speakers, [-1, *enrolled])))
    assert np.ptp([len(test) for _, test in folds]) <= max(map(max, sizes))


@given(corpora)
def test_row_order_does_not_matter(sizes):
    speakers, sessions = make_labels(sizes)
    order = np.random.default_rng(0).permutation(len(speakers))
    shuffled = split(speakers[order], sessions[order])
    for (_, test), (_, moved) in zip(split(speakers, sessions), shuffled, strict=True):
        assert set(test) == set(order[moved])


@pytest.mark.filterwarnings("error")
def test_it_says_when_each_file_stands_for_a_session():
    speakers = ["ann", "ann", "bob", "bob", "-1", "-1"]
    with pytest.warns(UserWarning, match="too kind"):
        split(speakers, ["ann/1.wav", "ann/2.wav", "bob/3.wav", "bob/4.wav", "x", "x"])
    assert split(speakers, ["ann/mon", "ann/tue", "bob/mon", "bob/tue", "x", "y"])


@pytest.mark.filterwarnings("ignore:Each utterance")
def test_series_with_mixed_labels_and_no_background_session():
    speakers = pd.Series([-1, "ann", "ann"], index=[7, 8, 9])
    train, test = split(speakers, pd.Series([None, "mon", "tue"]))[0]
    assert (train.tolist(), test.tolist()) == ([0, 2], [1])


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_passes_it_the_groups(routing):
    speakers, sessions = make_labels([[2, 2, 2]] * 2)
    search = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=SessionKFold(3))
    with config_context(enable_metadata_routing=routing):
        assert search.fit(speakers[:, None], speakers, groups=sessions).n_splits_ == 3


@pytest.mark.parametrize(
    ("speakers", "sessions", "n_splits", "message"),
    [
        ([0, 0], None, 2, "groups=corpus.session"),
        ([0, 0], [0], 2, "inconsistent numbers"),
        ([0, 0], [0, 1], 1, "n_splits == 1"),
        ([0, 0, 1], [0, 1, 0], 3, "no target trials.*Lower n_splits"),
        ([0, 1], [0, 1], 2, "no target trials.*second session"),
        ([-1, -1], [0, 1], 2, "no target trials"),
        ([0, 0], ["mon", None], 2, "Utterance 1 has no session"),
        ([0, 0], [np.nan, 1], 2, "Utterance 0 has no session"),
    ],
)
def test_impossible_splits_are_refused(speakers, sessions, n_splits, message):
    with pytest.raises(ValueError, match=message):
        split(speakers, sessions, n_splits)
