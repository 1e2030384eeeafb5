"""The rules that wrappers keep around systems that take audio."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nestings import (
    FIXED,
    RULES,
    WRAPPERS,
    NearestMean,
    Spy,
    fit,
    nest,
    nestings,
    reloaded,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skspk
from skspk import (
    UBM,
    Augmenter,
    CosineScorer,
    ScoreFusion,
    ScoreNormalizer,
    Verifier,
    enroll,
    score_matrix,
    unenroll,
)
from skspk.datasets import RandomChannel


class Loudness(skspk.AudioFrontEnd):
    """A front end from outside the package. A recording's peak, which a copy keeps, marks it."""

    def transform(self, X):
        rows = []
        for samples, _ in map(self.read, X):
            power = np.abs(np.fft.rfft(samples - samples.mean(), 32768)[1:]) ** 2
            bands = np.log(power.reshape(16, -1).sum(axis=1))
            rows.append([samples.mean(), *bands - bands.mean()])
        return np.array(rows)


@pytest.fixture(scope="module")
def marked():
    """Voices whose recordings each have an offset of their own, which resampling keeps."""
    voices = skspk.datasets.make_voices(12, n_utterances=1, n_background=0, duration=1.5)
    voices.data = [(x - x.mean() + np.float32(i / 100), r) for i, (x, r) in enumerate(voices.data)]
    return voices


@settings(max_examples=12)
@given(names=nestings(["learn", "search", "kfold", "augmenter", "pipeline"], min_size=2))
def test_no_recording_or_copy_trains_what_scores_it(marked, names):
    wrappers = {
        "learn": lambda s: ScoreFusion([("a", s)], "learn"),
        "kfold": lambda s: GridSearchCV(s, {}, cv=2, error_score="raise"),
        "augmenter": lambda s: Augmenter(s, background_seconds=60),
    }
    system = make_pipeline(Loudness(), NearestMean())
    for name in ["learn", *dict.fromkeys(n for n in names if n != "learn")][
        : 2 + ("augmenter" in names[:2])
    ]:
        system = (wrappers.get(name) or WRAPPERS[name])(system)
    NearestMean.leaks.clear()
    Augmenter(system, background_seconds=60).fit(
        marked.data, marked.target, sessions=marked.session
    )
    assert NearestMean.leaks
    assert not set().union(*NearestMean.leaks)


OF_AUDIO = {
    "speeds": lambda s: Augmenter(s, background_seconds=45),
    "channels": lambda s: Augmenter(s, background_seconds=0, simulator=RandomChannel()),
    "sampler": lambda s: skspk.BackgroundSampler(s, n_clips=12),
}
AROUND_AUDIO = {name: FIXED[name] for name in ("t", "z", "as", "pipeline")} | {
    "fusion": lambda s: ScoreFusion([("a", s), ("b", s)], [2, 1])
}


@st.composite
def audio_nestings(draw):
    """A wrapper of audio, with perhaps another wrapper inside it and one outside."""
    inside, outside = (
        draw(nestings(OF_AUDIO | AROUND_AUDIO, min_size=0, max_size=1)) for _ in "io"
    )
    return [*inside, draw(st.sampled_from(sorted(OF_AUDIO))), *outside]


@pytest.fixture(scope="module")
def few_voices():
    return skspk.datasets.make_voices(3, n_utterances=1, n_background=5, duration=1.5)


def fit_audio(names, system, corpus):
    system = nest(names, system, OF_AUDIO | AROUND_AUDIO)
    metadata = {"speakers": corpus.speaker, "sessions": corpus.session}
    return fit(system, corpus.data, corpus.target, metadata)


@settings(max_examples=12)
@given(names=audio_nestings())
def test_a_wrapper_of_audio_changes_the_background_alone(few_voices, names):
    Spy.fits.clear()
    fit_audio(names, make_pipeline(Loudness(), Spy(), CosineScorer()), few_voices)
    own, seen = few_voices[few_voices.target != "-1"], Spy.fits[-1]
    given = {"y": own.target, "speakers": own.speaker, "sessions": own.session}
    for name, expected in (given | {"X": Loudness().transform(own.data)}).items():
        assert_array_equal(seen[name][seen["y"] != "-1"], expected)
    assert set(seen["speakers"][seen["y"] == "-1"]).isdisjoint(own.speaker)
    assert len(seen["y"]) != len(few_voices.target)


@settings(max_examples=12)
@given(names=audio_nestings(), rule=st.sampled_from(["cosine", "svm"]))
def test_a_wrapper_of_audio_enrols_again_in_parts_after_saving(few_voices, names, rule):
    front_end = skspk.CepstralFeatures(), skspk.GMMMeanSupervector(UBM(2))
    system = fit_audio(names, make_pipeline(*front_end, RULES[rule]), few_voices)
    own = few_voices[few_voices.target == system.classes_[1]]
    expected = system.score_matrix(few_voices.data[:4])
    system = unenroll(reloaded(system), own.target[0])
    for part in (own[1:], own[:1]):
        system = pickle.loads(pickle.dumps(enroll(system, part.data, part.target, append=True)))
    assert_allclose(system.score_matrix(few_voices.data[:4]), expected, atol=1e-3)


@pytest.mark.slow
def test_steps_from_outside_the_package_work_under_every_wrapper(voices, train, test):
    own = make_pipeline(Loudness(), NearestMean())
    system = Verifier(
        Augmenter(ScoreFusion([("own", ScoreNormalizer(own, "s"))]), background_seconds=200),
        n_channels=20,
    )
    system.fit(train.data, train.target)
    normalizer = system.estimator_.estimator_.named_estimators_.own
    plain = clone(own).fit(train.data, train.target)
    found, expected = (score_matrix(each, test.data) for each in (normalizer.estimator_, plain))
    # One synthetic voice repeats a syllable, which a verifier enrols only once.
    is_whole = system.classes_ != "speaker04"
    assert_allclose(found[:, is_whole], expected[:, is_whole])
    assert enroll(system, test.data[:1], "zoe").predict(test.data[:1]) == "zoe"
    with pytest.raises(ValueError, match=r"NearestMean keeps too little.*replace=True"):
        enroll(system, test.data[1:2], "zoe", append=True)
