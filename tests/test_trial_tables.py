import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import skspk
from skspk.datasets import Corpus
from skspk.features.analysis import Analysis, packaged_analyser
from skspk.features.recordings import Mono
from skspk.metrics import confidence_interval, equal_error_rate, error_rates, min_dcf, worst_trials
from skspk.model_selection import SessionKFold, cross_val_trials

FEW = {"n_resamples": 20}


@pytest.fixture
def corpus():
    """Vectors of 12 speakers, a stranger and 3 in the background, in 3 sessions of 2 each."""
    rng, person, visit = np.random.default_rng(0), np.arange(16).repeat(6), np.arange(96) // 2 % 3
    speaker = np.array([f"s{i:02}" for i in person])
    role = np.where(
        person > 12, "background", np.where((visit < 2) & (person < 12), "enroll", "test")
    )
    return Corpus(
        data=rng.normal(rng.normal(size=(16, 5))[person], 0.8),
        target=np.where(person > 12, "-1", speaker),
        speaker=speaker,
        session=np.strings.add(speaker, visit.astype(str)),
        utterance=np.arange(96).astype(str),
        role=role,
        sex=np.array(["f", "m"])[person % 2],
        age=6 + 2 * person,
        mic=np.array(["car", "home", "street"])[visit],
        snr=10.0 * visit,
    )


def fit(system, corpus):
    train = corpus[corpus.role != "test"]
    return system.fit(train.data, train.target)


@pytest.fixture
def trials(corpus):
    return skspk.trial_table(fit(skspk.CosineScorer(), corpus), corpus)


@pytest.mark.parametrize("system", [skspk.CosineScorer(), LinearSVC()], ids=str)
def test_each_row_has_its_own_score_and_metadata(corpus, system):
    frame = pd.DataFrame(skspk.trial_table(fit(system, corpus), corpus))
    rows = frame.test_utterance.astype(int).to_numpy()
    assert len(frame) == 12 * np.sum(corpus.role == "test")
    assert set(corpus.role[rows]) == {"test"}
    expected = skspk.score_trials(system, corpus.data, frame.enroll_speaker.tolist(), rows)
    assert frame.score.to_numpy() == pytest.approx(expected, abs=1e-6)
    assert frame.is_target.equals(frame.enroll_speaker == frame.test_speaker)
    assert frame.test_age.tolist() == corpus.age[rows].tolist()
    assert frame.enroll_age.tolist() == [6 + 2 * int(name[1:]) for name in frame.enroll_speaker]
    assert (set(frame.enroll_mic), set(frame.enroll_snr)) == ({"car, home"}, {5})


def test_test_rows_alone_describe_speakers_but_not_their_enrolment(corpus):
    tests = corpus[(corpus.mic != "car") & (corpus.speaker != "s00")]
    del tests["role"]
    trials = skspk.trial_table(fit(skspk.CosineScorer(), corpus), tests)
    assert [name for name in trials if "enroll" in name] == [
        "enroll_speaker",
        "enroll_sex",
        "enroll_age",
    ]
    assert len(trials.score) == 12 * np.sum(tests.target != "-1")
    assert trials.enroll_sex[:2].tolist() == ["", "m"]
    assert np.isnan(trials.enroll_age[0])


def test_the_length_of_speech_is_in_seconds_for_audio_and_frames_for_features():
    voices = skspk.datasets.make_voices(2, n_sessions=2, n_background=1)
    gmm = make_pipeline(skspk.CepstralFeatures(), skspk.MAPAdaptedGMM(skspk.UBM(2)))
    trials = skspk.trial_table(fit(gmm, voices), voices)
    analyses = [Analysis.of(Mono(*audio), packaged_analyser()) for audio in voices.data[:8]]
    seconds = np.array([analysis.speech.seconds for analysis in analyses])
    assert trials.test_speech_seconds[::2] == pytest.approx(seconds[[2, 3, 6, 7]])
    assert trials.enroll_speech_seconds[:2] == pytest.approx(
        [seconds[:2].sum(), seconds[4:6].sum()]
    )
    voices.data = gmm[0].transform(voices.data)
    trials = cross_val_trials(gmm[-1], voices)
    assert np.array_equal(cross_val_trials(gmm[-1], voices[:3] + voices[3:]).score, trials.score)
    assert trials.test_frames[0] == len(voices.data[2])
    assert trials.enroll_frames[0] == len(voices.data[0]) + len(voices.data[1])


@pytest.mark.parametrize("cv", [3, SessionKFold(3)], ids=str)
def test_out_of_fold_trials_are_those_of_each_folds_own_fit(corpus, cv):
    trials = cross_val_trials(skspk.CosineScorer(), corpus, cv=cv)
    assert set(trials.test_utterance) == set(corpus.utterance[corpus.target != "-1"])
    for fold, (train, test) in enumerate(
        SessionKFold(3).split(corpus.data, corpus.target, corpus.session)
    ):
        own, fitted = (
            trials[trials.fold == fold],
            skspk.CosineScorer().fit(corpus.data[train], corpus.target[train]),
        )
        assert own.score == pytest.approx(fitted.score_matrix(corpus.data[test]).ravel())
    assert not any(t in e for t, e in zip(trials.test_session, trials.enroll_session, strict=True))


def test_roles_make_the_default_split_and_the_background_is_never_tested(corpus, trials):
    by_role = pd.DataFrame(cross_val_trials(skspk.CosineScorer(), corpus))
    assert by_role.drop(columns="fold").equals(pd.DataFrame(trials))
    by_mic = cross_val_trials(
        skspk.CosineScorer(), corpus, cv=LeaveOneGroupOut(), groups=corpus.mic
    )
    assert len(by_mic.score) == 13 * 13 * 6


def test_speakers_reach_the_steps_that_take_them(corpus):
    system = make_pipeline(skspk.WCCN(), skspk.CosineScorer())
    train, test = corpus[corpus.role != "test"], corpus[corpus.role == "test"]
    trials = cross_val_trials(system, corpus)
    system.fit(train.data, train.target, wccn__speakers=train.speaker)
    assert trials.score == pytest.approx(skspk.score_matrix(system, test.data).ravel())


def test_leaks_and_mistakes_are_named(corpus, trials):
    system = fit(skspk.CosineScorer(), corpus)
    with pytest.raises(ValueError, match="no utterances to test"):
        skspk.trial_table(system, corpus[corpus.role != "test"])
    with pytest.raises(ValueError, match=r"no column 'height'.*sex"):
        skspk.trial_table(system, corpus, columns=["height"])
    with pytest.raises(ValueError, match="no column 'height'"):
        error_rates(trials, "height")
    with pytest.raises(ValueError, match="both the enrolled"):
        error_rates(trials, "utterance", same_group=True)
    with pytest.raises(ValueError, match="bins must"):
        error_rates(trials, "age", bins=0)
    corpus.session = corpus.speaker
    with pytest.warns(UserWarning, match="24 of the 30 test utterances"):
        skspk.trial_table(system, corpus)


@pytest.mark.parametrize("same_group", [False, True])
@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_a_groups_rates_are_those_of_its_trials(trials, same_group, kind):
    rates = error_rates(kind(trials), ["age", "sex"], bins=[18], same_group=same_group, **FEW)
    assert rates.age.tolist() == ["6 to 16"] * 2 + ["18 to 30"] * 2
    for row in pd.DataFrame(rates).itertuples():
        is_young = row.age == "6 to 16"
        own = trials[(trials.test_sex == row.sex) & ((trials.test_age < 18) == is_young)]
        if same_group:
            own = own[(own.enroll_sex == row.sex) & ((own.enroll_age < 18) == is_young)]
        who = {"enrolled": own.enroll_speaker, "tested": own.test_speaker, **FEW}
        eer, dcf = (
            confidence_interval(m, own.is_target, own.score, **who)
            for m in (equal_error_rate, min_dcf)
        )
        assert (row.eer, row.eer_low, row.eer_high) == eer
        assert (row.min_dcf, row.min_dcf_low, row.min_dcf_high) == dcf
        assert (row.speakers, row.targets, row.impostors) == (3, 6, len(own.score) - 6)


def test_numbers_are_cut_into_ranges_unless_they_are_few(trials):
    rates = error_rates(trials, "enroll_age", **FEW)
    assert rates.enroll_age.tolist() == ["6 to 10", "12 to 16", "18 to 22", "24 to 28"]
    assert error_rates(trials, "snr", **FEW).snr.tolist() == ["0", "10", "20"]
    assert len(error_rates(trials, ["age", "sex"], bins={"age": 2}, **FEW).eer) == 4


def test_small_and_unknown_groups_say_what_they_lack(trials):
    rates = error_rates(trials, "speaker")
    assert rates.problem.tolist() == ["intervals need 3 speakers"] * 12 + ["no target trials"]
    assert np.isnan(rates.eer).tolist() == [False] * 12 + [True]
    assert set(error_rates(trials, "speaker", same_group=True).problem[:12]) == {
        "no impostor trials"
    }
    frame = pd.DataFrame(trials).astype({"test_age": float})
    frame.loc[frame.test_age < 12, ["test_age", "test_sex"]] = np.nan
    for name in ("age", "sex"):
        rates = error_rates(frame, name, **FEW)
        assert (rates[name][-1], rates.speakers[-1]) == ("unknown", 3)
        assert rates.targets.sum() + rates.impostors.sum() == len(frame)


def test_the_worst_trials_are_low_targets_and_high_impostors(trials):
    frame = pd.DataFrame(trials)
    worst = [
        frame[frame.is_target].nsmallest(5, "score"),
        frame[~frame.is_target].nlargest(5, "score"),
    ]
    assert pd.DataFrame(worst_trials(trials)).equals(pd.concat(worst, ignore_index=True))
    assert worst_trials(frame, 100).is_target.tolist() == [True] * 24 + [False] * 76
    assert len(worst_trials(trials[trials.is_target]).score) == 10


def test_a_corpus_is_masked_and_joined_and_stays_a_bunch(corpus):
    corpus.DESCR, corpus.notes = "synthetic", list(range(96))
    is_female = corpus.sex == "f"
    for rows in (is_female, pd.Series(is_female), [5, -1, 5], slice(3, None, 2), []):
        part = pickle.loads(pickle.dumps(corpus[rows]))
        assert (type(part), len(part), part.DESCR) == (Corpus, len(corpus), "synthetic")
        assert np.array_equal(part["data"], corpus.data[rows])
        assert list(part.notes) == np.arange(96)[rows].tolist()
    whole = corpus[:40] + corpus[40:]
    assert all(np.array_equal(whole[name], column) for name, column in corpus.items())
    with pytest.raises(IndexError):
        corpus[is_female[1:]]
    with pytest.raises(KeyError, match="mask"):
        corpus[0]
    assert "role" in corpus
    assert not hasattr(corpus, "height")


def test_joining_fills_in_what_one_corpus_lacks(corpus):
    other = Corpus(data=corpus.data[:2], target=np.array(["x", "-1"]), snr=np.array(["low", ""]))
    joined = corpus[:1] + other
    assert joined.role.tolist() == ["enroll", "", "background"]
    assert (joined.sex.tolist(), joined.snr.tolist()) == (["f", "", ""], ["0", "low", ""])
    assert np.array_equal(joined.age, [6, np.nan, np.nan], equal_nan=True)
    other.data = other.data[:, :3]
    with pytest.raises(ValueError, match=r"vectors with 5 values.*vectors with 3"):
        corpus + other
