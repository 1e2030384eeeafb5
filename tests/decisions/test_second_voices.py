import copy
import re

import numpy as np
import pytest
import soundfile

import skspk
from skspk.cli import main

RATE = 16000


@pytest.fixture(scope="module")
def empty():
    return skspk.load_pretrained()


@pytest.fixture
def files(readers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (ann, later), (bob, _) = readers[:2]
    parts = {"a": ann[: 6 * RATE], "b": later[: 6 * RATE], "bob": bob[: 6 * RATE]}
    parts["call"] = np.concatenate([ann[: 10 * RATE], bob[: 8 * RATE], ann[10 * RATE : 20 * RATE]])
    for name, samples in parts.items():
        soundfile.write(f"{name}.wav", samples, RATE)


@pytest.mark.usefixtures("files")
def test_two_people_in_turns_are_refused_with_the_times(empty):
    with pytest.raises(
        ValueError, match=r"call\.wav\): it holds a second voice.*Diarizer"
    ) as error:
        skspk.enroll(verifier := copy.copy(empty), ["call.wav"], "ann")
    times = re.search(r"at (\d+)-(\d+) s", str(error.value)).groups()
    assert np.allclose(list(map(int, times)), [10, 18], atol=2)
    assert len(verifier.classes_) == 0
    assert len(skspk.enroll(verifier, ["call.wav"], "ann", force=True).classes_) == 1


@pytest.mark.usefixtures("files")
def test_someone_elses_file_is_named_and_one_may_insist(empty, capsys):
    with pytest.raises(
        ValueError, match=r"Utterance 1 \(bob\.wav\): it is not the voice.*force=True"
    ):
        skspk.enroll(copy.copy(empty), ["a.wav", "bob.wav", "b.wav"], "ann")
    assert main(["enroll", "team.skspk", "ann", "a.wav", "b.wav"]) == 0
    append = ["enroll", "team.skspk", "ann", "bob.wav", "--append"]
    assert main(append) == 2
    assert "bob.wav" in capsys.readouterr().err
    assert main([*append, "--force"]) == 0


def test_one_voice_is_not_refused(empty, readers):
    for own in readers:
        skspk.enroll(verifier := copy.copy(empty), [(samples, RATE) for samples in own], "ann")
        assert len(verifier.classes_) == 1
