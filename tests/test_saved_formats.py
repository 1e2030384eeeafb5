"""Files that released versions saved, with the scores that they gave. They never change."""

import io
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skspk
from skspk import load, save, score_matrix
from skspk.datasets import make_voices
from skspk.scoring import enrolled_speakers
from skspk.scoring.routing import fit_system

DATA = Path(__file__).parent / "data"
FORMAT_2 = sorted((DATA / "format-2").glob("*.skspk"))


def through_a_file(system):
    save(system, file := io.BytesIO())
    return load(io.BytesIO(file.getvalue()))


def test_a_file_of_format_1_still_opens_scores_and_enrols():
    expected = np.load(DATA / "format-1.npz")
    system, audio = load(DATA / "format-1.skspk"), [(expected["samples"], 8000)]
    assert_allclose(system.score_matrix(audio), expected["scores"], atol=1e-4)
    skspk.enroll(system, audio, ["new"])
    assert system.identify(audio).tolist() == ["new"]


OLD = sorted((DATA / "format-1").glob("*.skspk"))


@pytest.mark.parametrize("path", OLD, ids=[path.stem for path in OLD])
def test_each_system_of_format_1_scores_as_it_did_clones_and_takes_a_speaker(path, train):
    def on_the_right(audio):
        return (
            [(np.column_stack([x[::-1], x]), r) for x, r in audio]
            if "stereo" in path.stem
            else audio
        )

    expected = np.load(DATA / "format-1" / "scores.npz")
    audio = on_the_right([(np.load(DATA / "format-1.npz")["samples"], 8000)])
    for system in (load(path), through_a_file(load(path))):
        assert_allclose(score_matrix(system, audio), expected[path.stem], atol=1e-4)
        if hasattr(system, "threshold_"):
            assert system.threshold_ == expected[f"{path.stem}_threshold"]
        if "linear_svc" not in path.stem:
            first = system.classes_[0]
            with pytest.raises(ValueError, match=r"cannot be appended.*replace=True"):
                skspk.enroll(system, audio, first, append=True)
            with pytest.raises(ValueError, match="already enrolled"):
                skspk.enroll(system, audio, first)
            scores = score_matrix(skspk.enroll(system, audio, "zoe"), audio)
            assert_allclose(scores[:, :-1], expected[path.stem], atol=1e-4)
            assert scores.argmax() == 4
    assert len(clone(system).fit(on_the_right(train.data), train.target).classes_) == 8


@pytest.fixture(scope="module")
def clips():
    """One of them has a long pause."""
    return [(samples, 16000) for samples in np.load(DATA / "format-2.npz").values()]


@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_each_system_of_format_2_scores_as_it_did_and_takes_a_speaker(path, clips):
    expected = np.load(DATA / "format-2" / "scores.npz")
    for system in (load(path), through_a_file(load(path))):
        assert_allclose(score_matrix(system, clips), expected[path.stem], rtol=0, atol=1e-4)
        if hasattr(system, "threshold_"):
            assert system.threshold_ == expected[f"{path.stem}_threshold"]
        if "linear_svc" not in path.stem:
            scores = score_matrix(skspk.enroll(system, clips[:1], "zoe"), clips[:1])
            assert enrolled_speakers(system)[scores.argmax()] == "zoe"
            assert scores.size == 5


@pytest.mark.slow
@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_each_system_of_format_2_clones_and_fits_again(path):
    voices = make_voices(5, n_background=24, sample_rate=16000)
    metadata = {"speakers": voices.speaker, "sessions": voices.session}
    refitted = fit_system(clone(load(path)), voices.data, voices.target, metadata)
    assert len(enrolled_speakers(refitted)) == 5
