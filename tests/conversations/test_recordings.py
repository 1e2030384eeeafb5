import shutil

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import skspk
from skspk import SpeakerClustering
from skspk.cli import main
from skspk.conversations import recordings
from skspk.datasets import load_corpus


@pytest.fixture(scope="module")
def clips(librispeech):
    """Four files each of five readers, in no order."""
    enrolled = librispeech[librispeech.role == "enroll"]
    names = np.unique(enrolled.speaker)[1::8]
    rows = np.concatenate([np.flatnonzero(enrolled.speaker == name)[:4] for name in names])
    rows = np.random.default_rng(0).permutation(rows)
    return enrolled.data[rows], enrolled.speaker[rows]


def test_it_counts_the_speakers_and_numbers_them_as_they_appear(clips):
    clusterer = clone(SpeakerClustering()).fit(clips[0])
    assert adjusted_rand_score(clips[1], clusterer.labels_) > 0.9
    assert list(dict.fromkeys(clusterer.labels_)) == list(range(clusterer.n_speakers_))


def test_one_speaker_one_recording_and_a_given_count(clips):
    X, y = clips
    assert SpeakerClustering().fit_predict(X[y == y[0]]).tolist() == [0] * 4
    assert SpeakerClustering().fit_predict(X[:1]).tolist() == [0]
    assert SpeakerClustering(n_speakers=7).fit(X).n_speakers_ == 7
    with pytest.raises(ValueError, match="There are 2 utterances"):
        SpeakerClustering(n_speakers=3).fit(X[:2])
    with pytest.raises(ValueError, match="to 20,000"):
        SpeakerClustering().fit(["unread.wav"] * 20_001)


def test_a_large_collection_is_folded_and_sampled_to_the_same_result(clips, monkeypatch):
    expected = SpeakerClustering().fit_predict(clips[0])
    monkeypatch.setattr(recordings, "_MOST_VALUES", 20 * 25_000)
    monkeypatch.setattr(recordings, "_CALIBRATED_RECORDINGS", 12)
    assert adjusted_rand_score(expected, SpeakerClustering().fit_predict(clips[0])) == 1


def test_a_verifier_of_vectors_that_is_no_dot_product_will_do():
    rng, y = np.random.default_rng(0), np.arange(60).repeat(6)
    X = rng.normal(size=(60, 20))[y] + rng.normal(0, 0.2, (len(y), 20))
    known = y < 55
    verifier = skspk.Verifier(skspk.PLDAScorer())
    verifier.fit(X[known], y[known], speakers=y[known], sessions=np.arange(known.sum()) % 3)
    assert adjusted_rand_score(y[~known], SpeakerClustering(verifier).fit_predict(X[~known])) == 1


def test_the_command_writes_a_manifest_and_names_what_it_leaves_out(clips, tmp_path, capsys):
    for number, path in enumerate(clips[0][:10]):
        shutil.copy(path, tmp_path / f"={number}, a.ogg")
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    assert main(["cluster", str(tmp_path)]) == 2
    assert "broken.wav is left out" in capsys.readouterr().err
    assert "\n=" not in (tmp_path / "speakers.csv").read_text().replace('"', "")
    corpus = load_corpus(tmp_path / "speakers.csv")
    numbers = [int(path.rpartition("=")[2][0]) for path in corpus.data]
    assert adjusted_rand_score(clips[1][numbers], corpus.speaker) == 1
    assert main(["cluster", str(tmp_path)]) == 2
    assert "exists already" in capsys.readouterr().err
