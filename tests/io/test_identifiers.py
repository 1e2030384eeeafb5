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
