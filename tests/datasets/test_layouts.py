"""Patterns, and folders that could be read in two ways."""

import re

import pytest

from skspk.datasets import load_corpus


@pytest.fixture
def tree(make):
    return lambda names: make(files=dict.fromkeys(names, ""))


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("*_{speaker}_*.wav", "7_jackson_3.wav", {"session": "jackson/7_jackson_3.wav"}),
        ("WAVE/{speaker}/*.wav", "WAVE/SPEAKER0001/a.WAV", {"speaker": "SPEAKER0001"}),
        ("{sex}/{speaker}/*", "Female/F01/a.wav", {"speaker": "F01", "sex": "f"}),
        ("**/{speaker}-{session}-*.flac", "x/y/84-121-0.flac", {"session": "84/121"}),
        ("**/{speaker}-*", "84-121-0.flac", {"speaker": "84"}),
        ("{speaker}_[0-9]*", "mary_ann_12.wav", {"speaker": "mary_ann"}),
        ("{speaker}[0-9]*", "ann12.wav", {"speaker": "ann"}),
        ("{speaker}/{speaker}_{session}_?.wav", "a_b/a_b_mon_1.wav", {"session": "a_b/mon"}),
        ("(x+) {role}.{speaker}.wav", "(x+) background.e\u0301.wav", {"speaker": "\u00e9"}),
        ("{role}/{speaker}.wav", "background/ann.wav", {"target": "-1"}),
    ],
)
def test_patterns(tree, pattern, name, expected):
    corpus = load_corpus(tree([name, "notes.txt"]), pattern=pattern)
    assert {column: corpus[column].item() for column in expected} == expected
    assert corpus.utterance.tolist() == [name]


@pytest.mark.parametrize(
    ("pattern", "names", "message"),
    [
        ("*.wav", ["a.wav"], "has no {speaker}"),
        ("{speaker}_{take}.wav", ["a_1.wav"], "no field '{take}'"),
        ("{speaker}*.wav", ["a1.wav"], "nothing shows where"),
        ("{speaker}[9-0].wav", ["a1.wav"], "bad range"),
        ("{speaker}_*.wav", ["a_1.wav", "old/b_1.wav"], "'old/b_1.wav' does not fit"),
        ("{speaker}_*.wav", ["bob_1.wav", "mary_ann_1.wav"], "could be 'mary' or 'mary_ann'"),
        ("{role}/{speaker}.wav", ["train/a.wav"], "the role 'train'"),
        (None, ["7_jackson_3.wav"], "pattern="),
    ],
)
def test_a_pattern_drops_and_guesses_nothing(tree, pattern, names, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_corpus(tree(names), pattern=pattern)


def nest(outer, inner, n_inner):
    return [f"{name}/{inner}{i}x{j}/a.wav" for i, name in enumerate(outer) for j in range(n_inner)]


@pytest.mark.parametrize(
    "names",
    [
        ["WAVE/SPEAKER0001/a.wav", "WAVE/SPEAKER0002/a.wav"],
        ["female/F01/a.wav", "male/M01/a.wav"],
        ["north/spk1/a.wav", "south/spk2/a.wav"],
        nest(["our-corpus"], "p", 3),
        nest([f"DR{n}" for n in range(1, 9)], "m", 20),  # TIMIT's regions
        nest(["ann", "bob", "cyd"], "clip", 30),
        nest(["enroll/women", "test/men"], "p", 2),
    ],
)
def test_a_doubt_is_named_with_the_patterns_that_settle_it(tree, names):
    root = tree(names)
    with pytest.raises(ValueError, match="a speaker, or is") as error:
        load_corpus(root)
    outer, inner = re.findall(r"'([^' ]*\{speaker\}[^' ]*)'", str(error.value))
    for pattern, depth in [(outer, -3), (inner, -2)]:
        speakers = load_corpus(root, pattern=pattern).speaker
        assert sorted(speakers) == sorted(name.split("/")[depth] for name in names)


def test_one_folder_of_everyones_files_is_not_a_speaker(tree):
    with pytest.raises(ValueError, match="is 'recordings' a speaker"):
        load_corpus(tree(["recordings/7_jackson_3.wav", "recordings/7_theo_3.wav"]))


@pytest.mark.parametrize(
    "names",
    [
        nest(map(str, range(12)), "", 4),  # LibriSpeech's chapters
        nest([f"id{n}" for n in range(12)], "video", 17),  # VoxCeleb's videos
        nest(["ann", "bob"], "room", 8),
        [f"{who}/2026-03-{day:02}/a.wav" for who in ("ann", "bob") for day in range(1, 31)],
        [f"ann/session{n}/a.wav" for n in range(30)],
        ["speaker01/a.wav", "speaker02/a.wav"],
    ],
)
def test_ordinary_corpora_raise_no_doubt(tree, names):
    assert sorted(load_corpus(tree(names)).speaker) == sorted(n.split("/")[0] for n in names)
