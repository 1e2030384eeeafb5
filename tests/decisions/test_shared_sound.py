"""What is not the voice adds no evidence: tones, prompts, repeated clips, and other speakers."""

import copy
import io
from importlib import import_module

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import skspk
from skspk.decisions.wording import _align

RATE, N_PEOPLE = 16000, 6


@pytest.fixture(scope="module")
def channels(benchmark_modules):
    return import_module("benchmarks.decisions.channels")


@pytest.fixture(scope="module")
def empty():
    return skspk.load_pretrained().set_params(false_accept_rate=0.01)


@pytest.fixture(scope="module")
def people(librispeech, read_speech):
    """Six readers: 15 s to enrol on, and 5 s of another session."""
    names = np.unique(librispeech.speaker[librispeech.role == "enroll"])[1::2][:N_PEOPLE]
    return [(read_speech(name, "enroll", 15), read_speech(name, "test", 5)) for name in names]


def as_clips(samples, n_clips=1):
    return [(part, RATE) for part in np.array_split(samples, n_clips)]


def try_everyone(empty, people, channel, n_clips=3):
    """Each test against each speaker, as log-likelihood ratios above the threshold."""
    rng, verifier = np.random.default_rng(0), copy.copy(empty)
    for name, (speech, _) in enumerate(people):
        skspk.enroll(verifier, [channel(x, rng) for x in np.array_split(speech, n_clips)], name)
    return verifier.score_matrix([channel(test, rng) for _, test in people]) - verifier.threshold_


@pytest.fixture(scope="module")
def plain(empty, people, channels):
    return try_everyone(empty, people, channels.clean)


@pytest.fixture(scope="module")
def chance(empty, people, plain):
    """How far scores move when each clip merely starts 35 ms later."""
    return np.abs(try_everyone(empty, people, lambda x, _: (x[560:], RATE)) - plain).mean()


def dial_tones(speech, rng):
    time = np.arange(RATE // 4) / RATE
    tone = 8 * speech.std() * (np.sin(2 * np.pi * 770 * time) + np.sin(2 * np.pi * 1336 * time))
    return np.float32(np.r_[speech[:RATE], tone, speech[RATE:]]), RATE


@pytest.mark.parametrize("kind", ["beep", "loud beep", "dial tones"])
def test_a_tone_in_every_clip_changes_next_to_nothing(empty, people, channels, plain, chance, kind):
    kinds = {"beep": channels.beep(0.2, 12), "loud beep": channels.beep(0.5, 30)}
    found = try_everyone(empty, people, kinds.get(kind, dial_tones))
    assert np.abs(found - plain).mean() < 2 * chance
    assert abs(np.mean(found - plain)) < chance


@pytest.mark.parametrize(("seconds", "n_clips"), [(0.5, 3), (1, 1)])
def test_a_prompt_in_every_clip_lets_no_stranger_in(
    empty, people, channels, plain, seconds, n_clips
):
    found, is_own = (
        try_everyone(empty, people, channels.prompt(seconds), n_clips),
        np.eye(N_PEOPLE) > 0,
    )
    assert found[~is_own].mean() < plain[~is_own].mean() + 0.5
    assert np.sum(found[~is_own] > 0) <= 1
    assert np.sum(found[is_own] > 0) >= np.sum(plain[is_own] > 0) - 1


@pytest.mark.parametrize("kind", ["beep", "prompt"])
def test_nor_do_they_make_two_strangers_compare_alike(empty, people, channels, kind):
    channel = channels.beep(0.2, 12) if kind == "beep" else channels.prompt(1)
    rng = np.random.default_rng(0)
    clips = [channel(test, rng) for _, test in people]
    assert (empty.compare(clips[1:], clips[:-1]) < empty.threshold_).all()


def test_a_recording_still_matches_itself(empty, people):
    clips = as_clips(people[0][1])
    assert skspk.enroll(copy.copy(empty), clips, "ann").verify(clips, "ann").all()
    assert empty.compare(clips, clips) > empty.threshold_


def test_a_clip_counts_once_however_often_and_in_whatever_format_it_comes(empty, people):
    (clip,), tests = as_clips(people[0][0]), [(test, RATE) for _, test in people[:2]]
    soundfile.write(file := io.BytesIO(), 0.5 * clip[0][100:], RATE, format="MP3")
    expected = skspk.enroll(copy.copy(empty), [clip], "ann").score_matrix(tests)
    verifier = skspk.enroll(copy.copy(empty), [clip] * 3, "ann")
    assert_array_equal(verifier.score_matrix(tests), expected)
    for again in (clip, file.getvalue()):
        skspk.enroll(verifier, [again], "ann", append=True)
        assert_array_equal(verifier.score_matrix(tests), expected)
    probes = empty.make_probes([clip] * 2)
    twice = empty.with_models(empty.make_models(probes, np.array(["ann"] * 2)))
    assert_allclose(twice.score_matrix(tests), expected, atol=1e-4)


def test_a_score_owes_nothing_to_other_speakers_or_names(empty, people, plain):
    verifier = copy.copy(empty)
    for name, person in zip("zyxwvu", [0, 0, 0, 0, 1, 2], strict=True):
        skspk.enroll(verifier, as_clips(people[person][0], 3), name)
    found = verifier.score_matrix([(test, RATE) for _, test in people]) - verifier.threshold_
    assert_allclose(found, plain[:, [2, 1, 0, 0, 0, 0]], atol=1e-4)


def test_fitting_and_enrolling_give_the_same_scores(people, plain):
    X = [clip for speech, _ in people for clip in as_clips(speech, 3)]
    fitted = skspk.make_verifier(false_accept_rate=0.01).fit(X, np.arange(N_PEOPLE).repeat(3))
    found = fitted.score_matrix([(test, RATE) for _, test in people]) - fitted.threshold_
    assert_allclose(found, plain, atol=1e-4)


def test_a_speaker_is_the_same_and_as_small_in_any_order_of_appending(empty, people):
    clips = [clip for speech, _ in people[:2] for clip in as_clips(speech, 3)]
    # They are two people's, to make the enrolment long.
    whole, parts = skspk.enroll(copy.copy(empty), clips, "ann", force=True), copy.copy(empty)
    for clip in clips[::-1]:
        skspk.enroll(parts, [clip], "ann", append=True, force=True)
    extras = {name: own for name, own in whole.models_["ann"].items() if name != "model"}
    assert sum(own.nbytes for own in extras.values()) < 10_000
    for name, own in extras.items():
        assert_allclose(parts.models_["ann"][name], own, rtol=1e-5)


def test_a_brief_word_is_judged_with_the_others(empty, people):
    speech = people[0][0]
    loudest = np.convolve(speech[::16] ** 2, np.ones(220), "valid").argmax() * 16
    brief, words = (speech[loudest:][: int(0.22 * RATE)], RATE), as_clips(people[0][1], 3)
    with_it, without = (skspk.enroll(copy.copy(empty), X, "a") for X in ([*words, brief], words))
    assert 0.1 < np.subtract(*(v.models_["a"]["quality"][0] for v in (with_it, without))) <= 0.22
    with pytest.raises(ValueError, match=r"Utterance 0.*too little speech"):
        skspk.enroll(copy.copy(empty), [brief], "a")
    hiss = np.random.default_rng(0).normal(0, 0.1, len(brief[0])), RATE
    with pytest.raises(ValueError, match=r"Utterance 3.*speech"):
        skspk.enroll(copy.copy(empty), [*words, hiss], "a")


def test_the_alignment_is_the_best_of_all_paths():
    cosines, warp, jump = np.random.default_rng(0).integers(-99, 99, (5, 6), np.int32), 15, 70
    paths = np.indices((6,) * 5).reshape(5, -1).T
    moves = np.diff(paths)
    costs = np.select([moves == 1, (moves == 0) | (moves == 2)], [0, warp], jump).sum(axis=1)
    # A path starts on the diagonal at no cost, except in the first column.
    totals = cosines[np.arange(5), paths].sum(axis=1) - costs - warp * (paths[:, 0] == 0)
    assert _align(cosines, warp, jump) == totals.max()
