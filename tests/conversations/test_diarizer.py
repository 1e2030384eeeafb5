import copy
import io
import json
import os

import numpy as np
import pandas as pd
import pytest
import soundfile
from networks import tiny_network
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import skspk
from skspk import Diarizer
from skspk.cli import main
from skspk.conversations import diarizer
from skspk.io import Recording, read_rttm, write_rttm
from skspk.metrics import der_scorer, diarization_error_rate

RATE = 16000


@pytest.fixture(scope="module")
def talk(readers):
    """Two of them take turns of 5 s, with a pause of 20 s in the middle."""
    samples, turns = np.random.default_rng(0).normal(0, 1e-4, 60 * RATE).astype(np.float32), []
    for turn, start in enumerate([0, 5, 10, 15, 40, 45, 50, 55]):
        samples[start * RATE :][: 5 * RATE] += readers[turn % 2][0][turn // 2 * 5 * RATE :][
            : 5 * RATE
        ]
        turns.append((start, start + 5, "ab"[turn % 2]))
    return samples, turns


@pytest.fixture(scope="module")
def plain():
    return Diarizer().fit()


@pytest.fixture(scope="module")
def found(plain, talk):
    return plain.predict([(talk[0], RATE)])[0]


def confusion(reference, turns):
    parts = diarization_error_rate(reference, turns, return_parts=True)
    assert parts["missed"] + parts["false_alarm"] < 0.25
    return parts["confusion"]


def test_turns_have_the_times_of_the_file(plain, talk, found, tmp_path):
    assert confusion(talk[1], found) < 0.03
    assert list(pd.DataFrame(found).columns) == ["start", "end", "speaker"]
    assert [found[0].speaker, found[-1].speaker] == [0, 1]
    soundfile.write(tmp_path / "talk.flac", talk[0], RATE)
    (late,) = plain.predict([Recording(tmp_path / "talk.flac", start=30)])
    assert confusion(talk[1][4:], late) < 0.03


def test_any_number_of_threads_gives_the_same_turns(plain, talk, found):
    with threadpool_limits(1):
        assert plain.predict([(talk[0], RATE)]) == [found]


def test_the_parts_of_a_long_recording_are_linked(plain, talk, monkeypatch):
    monkeypatch.setattr(diarizer, "_PART_SECONDS", 30)
    (turns,) = plain.predict([(talk[0], RATE)])
    assert {turn.speaker for turn in turns} == {0, 1}
    assert confusion(talk[1], turns) < 0.03


@pytest.mark.parametrize("n_speakers", [1, 3])
def test_a_given_count_is_kept(talk, n_speakers):
    (turns,) = Diarizer(n_speakers=n_speakers).fit_predict([(talk[0], RATE)])
    assert {turn.speaker for turn in turns} == set(range(n_speakers))


def test_little_or_no_speech_gets_a_plain_answer(plain, readers, shared_data):
    speech, music = readers[0][0], Recording(shared_data / "noise" / "music" / "trumpet.ogg")
    X = [(np.zeros(RATE), RATE), music, (speech[RATE:][:4800], RATE), (speech, RATE)]
    silence, tune, scrap, monologue = plain.predict(X)
    assert silence == tune == []
    assert len(scrap) <= 1
    assert {turn.speaker for turn in monologue} == {0}
    with pytest.raises(FileNotFoundError, match=r"Utterance 0: missing\.wav"):
        plain.predict(["missing.wav"])


def test_turns_enrol_someone_who_is_then_found_elsewhere(readers, found):
    verifier = skspk.load_pretrained().set_params(false_accept_rate=0.01)
    skspk.enroll(verifier, [turn for turn in found if turn.speaker == 1], "bob")
    # He speaks for 5 s of 35, in another session.
    other, later = readers[2][0], readers[1][1][: 5 * RATE]
    elsewhere = np.concatenate([other[: 15 * RATE], later, other[15 * RATE :]])
    with_him, without = Diarizer(verifier).fit_predict([(elsewhere, RATE), (other, RATE)])
    assert confusion([(0, 15, 0), (15, 20, 1), (20, 35, 0)], with_him) < 0.03
    assert {turn.speaker for turn in with_him} == {0, "bob"}
    assert {turn.speaker for turn in without} == {0}


def test_a_call_with_a_side_on_each_channel_needs_no_options(plain, readers):
    sides = np.zeros((2, 25 * RATE), np.float32)
    sides[0, : 15 * RATE], sides[1, 10 * RATE :] = (own[: 15 * RATE] for own, _ in readers[:2])
    sides /= 10 * sides.std(axis=1, keepdims=True)
    (turns,) = plain.predict([(sides + 0.01 * sides[::-1], RATE)])  # Each echoes in the other.
    assert confusion([(0, 15, "a"), (10, 25, "b")], turns) == 0
    verifier = skspk.enroll(skspk.load_pretrained(), [t for t in turns if t.speaker == 1], "b")
    assert verifier.verify([(later, RATE) for _, later in readers], "b").tolist() == [0, 1, 0]


def test_a_search_keeps_the_verifier_and_finds_the_better_threshold(talk, readers):
    verifier = skspk.enroll(skspk.load_pretrained(), [(readers[0][1], RATE)], "ann")
    assert clone(Diarizer(verifier)).fit().verifier_.classes_.tolist() == ["ann"]
    X, y = [(talk[0][: 20 * RATE], RATE)] * 2, [talk[1][:4]] * 2
    grid = {"min_seconds": [60, 4]}
    search = GridSearchCV(Diarizer(verifier), grid, scoring=der_scorer, cv=2).fit(X, y)
    assert search.best_params_ == {"min_seconds": 4}


def test_a_verifier_that_cannot_describe_stretches_is_refused(pytestconfig):
    with pytest.raises(ValueError, match="dot products"):
        Diarizer(skspk.load(pytestconfig.rootpath / "tests/data/format-2/verifier.skspk")).fit()
    with pytest.raises(ValueError, match="must be fitted"):
        Diarizer(skspk.make_verifier()).fit()
    with pytest.raises(ValueError, match="not pyannote's segmentation"):
        Diarizer(segmentation=tiny_network().SerializeToString()).fit()


@pytest.fixture(scope="module")
def segmented():
    try:
        return Diarizer(segmentation="pyannote").fit()
    except OSError:
        if os.environ.get("CI"):
            raise
        pytest.skip("the hub cannot be reached")


@pytest.mark.slow
def test_the_hubs_network_finds_overlap_and_is_saved(segmented, readers):
    first, second = (own[: 20 * RATE] / own.std() / 20 for own, _ in readers[:2])
    mix = np.pad(first, (0, 15 * RATE)) + np.pad(second, (15 * RATE, 0))
    skspk.save(segmented, file := io.BytesIO())
    loaded = skspk.load(io.BytesIO(file.getvalue()))
    (turns,) = loaded.predict([(mix, RATE)])
    with threadpool_limits(1):
        assert segmented.predict([(mix, RATE)]) == [turns]
    assert confusion([(0, 20, "a"), (15, 35, "b")], turns) < 0.03
    assert max(t.end for t in turns if t.speaker == 0) > 3 + min(
        t.start for t in turns if t.speaker == 1
    )
    assert segmented.predict([(np.zeros(RATE), RATE)]) == [[]]
    assert len(clone(loaded).fit().predict([(first[RATE:][:4800], RATE)])[0]) <= 1


@pytest.mark.slow
def test_a_verifiers_network_describes_the_segments(talk, shared_data, count_calls):
    verifier = skspk.load_pretrained(network=shared_data / "networks" / "campplus.onnx")
    embedded = count_calls(skspk.NeuralEmbedder, "transform")
    (turns,) = Diarizer(verifier).fit_predict([(talk[0][: 20 * RATE], RATE)])
    assert embedded
    assert confusion(talk[1][:4], turns) < 0.05


def test_the_commands(talk, readers, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soundfile.write("talk.wav", talk[0], RATE)
    verifier = copy.copy(skspk.load_pretrained())
    skspk.save(skspk.enroll(verifier, [(readers[0][1], RATE)], "Ann Lee"), "team.skspk")
    assert (
        main(["diarize", "talk.wav", "gone.wav", "--model", "team.skspk", "--rttm", "a.rttm"]) == 2
    )
    table, error = capsys.readouterr()
    assert table.startswith("talk.wav: 2 speaker(s); Ann Lee for 0:")
    assert error.startswith("skspk: error: gone.wav does not exist")
    assert {turn.speaker for turn in read_rttm("a.rttm")["talk"]} == {"Ann_Lee", "0"}
    write_rttm("true.rttm", {"talk": talk[1]})
    assert main(["metrics", "a.rttm", "true.rttm", "--json"]) == 0
    expected = diarization_error_rate(talk[1], read_rttm("a.rttm")["talk"])
    assert json.loads(capsys.readouterr().out)["der"] == pytest.approx(expected)
    assert main(["diarize", "talk.wav", "--speakers", "1", "--json"]) == 0
    assert {turn["speaker"] for turn in json.loads(capsys.readouterr().out)[0]["turns"]} == {0}


def test_a_verifiers_limit_on_length_stops_neither_naming_nor_enrolling(readers, plain):
    (turns,) = plain.predict([(readers[0][0], RATE)])
    verifier = skspk.load_pretrained().set_params(max_seconds=15)
    skspk.enroll(verifier, [turn._replace(speaker="ann") for turn in turns], "ann")
    (later,) = Diarizer(verifier).fit_predict([(readers[0][1], RATE)])
    assert {turn.speaker for turn in later} == {"ann"}


def test_a_saved_diarizer_keeps_its_own_verifier_on_the_command_line(readers, tmp_path, capsys):
    fitted = Diarizer().fit()
    skspk.enroll(fitted.verifier_, [(readers[0][0][: 10 * RATE], RATE)], "ann")
    skspk.save(fitted, tmp_path / "model")
    soundfile.write(tmp_path / "a.wav", readers[0][1][: 10 * RATE], RATE)
    assert main(["diarize", str(tmp_path / "a.wav"), "--model", str(tmp_path / "model")]) == 0
    assert "1 speaker(s); ann for" in capsys.readouterr().out
    soundfile.write(tmp_path / "empty.wav", [], RATE)
    with pytest.raises(ValueError, match="has no samples"):
        fitted.predict([tmp_path / "empty.wav"])


def test_channels_that_leak_are_spaced_or_are_faint(plain, readers):
    a, b = (own[: 10 * RATE] / own.std() / 20 for own, _ in readers[:2])
    first, second = np.r_[a, 0 * b], np.r_[0 * a, b]
    leaking = np.c_[first + 0.3 * second, second + 0.3 * first]
    spaced = np.r_[np.c_[a, a], 0.3 * np.c_[b, np.roll(b, 12)]]
    faint = np.c_[first, 0.005 * second]
    leaked, apart, whispered = plain.predict([(x, RATE) for x in (leaking, spaced, faint)])
    for turns in (leaked, whispered):
        assert {(turn.speaker, turn.source.channel) for turn in turns} == {(0, 0), (1, 1)}
    verifier = skspk.enroll(skspk.load_pretrained(), [t for t in apart if t.speaker == 1], "bob")
    assert verifier.verify([(readers[1][1], RATE)], "bob")
