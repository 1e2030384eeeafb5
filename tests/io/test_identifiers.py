import numpy as np
import pytest
import soundfile
from sklearn.pipeline import make_pipeline

import skspk
from skspk.io import Recording, Trials, read_audio, read_trials
from skspk.io.identifiers import Finder


class Waveform(skspk.AudioFrontEnd):
    def transform(self, X):
        return np.array([self.read(recording).samples for recording in X])


@pytest.mark.parametrize("by_corpus", [False, True])
def test_a_side_picks_its_channel(tmp_path, by_corpus):
    ann, bob = np.eye(8)[:2] / 2
    soundfile.write(tmp_path / "call.sph", np.column_stack([ann, bob]), 8000, format="NIST")
    (tmp_path / "trials").write_text("ann call a\nann call b\nbob call.sph A\nbob call.sph B\n")
    (tmp_path / "manifest.csv").write_text("path,speaker\ncall.sph,both\n")
    system = make_pipeline(Waveform(), skspk.CosineScorer())
    system.fit([(ann, 8000), (bob, 8000), (0 * ann, 8000)], ["ann", "bob", "-1"])
    recordings = skspk.datasets.load_corpus(tmp_path) if by_corpus else tmp_path
    scores = skspk.score_trial_list(system, read_trials(tmp_path / "trials"), recordings)
    assert scores.tolist() == [1, 0, 0, 1]


def test_a_listed_side_wins_and_a_missing_one_is_never_stood_in_for():
    sides = {"x:b": "b.wav", "y": Recording("y.sph", 0), "z": np.ones(3)}
    finder = Finder(sides, has_sides=True)
    assert (finder.find("x:b"), finder.find("y")) == ("b.wav", sides["y"])
    for name in Trials(["m", "m"], ["y", "z"], side=["b", "b"]).test.tolist():
        with pytest.raises(ValueError, match=f"names '{name}', which is not an utterance"):
            finder.find(name)


def test_identifiers_lead_to_files_however_their_accents_are_composed(tmp_path):
    soundfile.write(tmp_path / "e\u0301.wav", np.zeros(8), 8000)
    assert len(read_audio(Finder(tmp_path).find("\u00e9.wav"))[0]) == 8
    assert Finder({"e\u0301": 1}).find("\u00e9") == 1
    with pytest.raises(ValueError, match="a file under") as error:
        Finder(tmp_path).find("Z" * 5000)
    assert str(error.value).count("Z") <= 200


@pytest.mark.parametrize("by_corpus", [False, True])
def test_a_list_like_cn_celebs_is_scored(tmp_path, by_corpus):
    ann, bob = np.eye(8)[:2] / 2
    files = {"enroll/id1-enroll": ann, "test/id1-song-01": ann, "test/id2-vlog-01": bob}
    for name, samples in files.items():
        (path := tmp_path / "eval" / f"{name}.flac").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, 8000)
    (tmp_path / "eval" / "id1-enroll.txt").write_text("No audio, so no rival.")
    lines = "id1-enroll test/id1-song-01.wav 1\nid1-enroll test/id2-vlog-01.wav 0\n"
    (tmp_path / "trials.lst").write_text(lines)
    system = make_pipeline(Waveform(), skspk.CosineScorer()).fit([(0 * ann, 8000)], ["-1"])
    recordings = tmp_path
    if by_corpus:
        recordings = skspk.datasets.load_corpus(tmp_path, pattern="eval/*/{speaker}.flac")
    assert skspk.score_trial_list(system, tmp_path / "trials.lst", recordings).tolist() == [1, 0]


def test_a_name_that_is_not_exact_must_fit_one_recording():
    finder = Finder(
        {"ann/1.wav": 1, "bob/1.flac": 2, "bob/1.ogg": 3, "x/ann/2.5": 4, "1/a.sph": "s"}
    )
    assert list(map(finder.find, ["ann/1.m4a", "ann\\1.WAV", "bob/1.ogg", "2.5"])) == [1, 1, 3, 4]
    assert finder.find("a:b") == Recording("s", 1)
    for name in ("1.wav", "bob/1.wav"):
        with pytest.raises(ValueError, match=r"fits both .*'bob/1\.flac'"):
            finder.find(name)
    for name in ("nn/1.wav", "cyd/1.wav", "2", "ann"):
        with pytest.raises(ValueError, match="is not an utterance"):
            finder.find(name)
