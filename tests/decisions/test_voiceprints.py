import copy
import hashlib
import io
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skspk
from skspk.datasets import make_voices

DATA = Path(__file__).parent.parent / "data"


@pytest.fixture(scope="module")
def people():
    return make_voices(2, n_background=0, n_sessions=1, n_utterances=8, sample_rate=16000)


@pytest.fixture(scope="module")
def verifier(people):
    return skspk.enroll(skspk.load_pretrained(), people.data[:7], "ann")


@pytest.fixture(scope="module")
def voiceprint(verifier):
    return verifier.export_speaker("ann")


def test_it_is_small_scores_as_the_original_and_takes_more_speech(verifier, voiceprint, people):
    other = skspk.load_pretrained().import_speaker("Ann Lee", voiceprint)
    assert len(voiceprint) <= 200_000
    assert other.export_speaker("Ann Lee") == voiceprint
    X = people.data[7:10]
    assert_allclose(other.score_matrix(X), verifier.score_matrix(X), atol=0.02)
    longer = skspk.enroll(copy.copy(verifier), X[:1], "ann", append=True)
    skspk.enroll(other, X[:1], "Ann Lee", append=True)
    assert_allclose(other.score_matrix(X[1:]), longer.score_matrix(X[1:]), atol=0.02)


@pytest.mark.parametrize("name", ["verifier", "make_verifier"])
def test_it_outlives_saving_and_an_upgrade_of_the_format(name):
    old = skspk.load(DATA / "format-2" / f"{name}.skspk")
    clips = [(samples, 16000) for samples in np.load(DATA / "format-2.npz").values()]
    skspk.save(skspk.unenroll(copy.copy(old), old.classes_), file := io.BytesIO())
    new = skspk.load(io.BytesIO(file.getvalue()))
    for speaker in old.classes_:
        new.import_speaker(speaker, old.export_speaker(speaker))
    assert_allclose(new.score_matrix(clips), old.score_matrix(clips), atol=1e-6)


def test_a_voiceprint_of_format_1_still_opens():
    """The file never changes. It is the first speaker of that verifier."""
    verifier = skspk.load(DATA / "format-2" / "make_verifier.skspk")
    verifier.import_speaker("zoe", (DATA / "format-1.voiceprint").read_bytes())
    scores = verifier.score_matrix([(np.load(DATA / "format-2.npz")["plain"], 16000)])
    assert scores[0, -1] == pytest.approx(scores[0, 0], abs=1e-6)


def test_truncations_and_flipped_bits_are_refused(verifier, voiceprint):
    rng = np.random.default_rng(0)
    for place in [*range(0, 400, 7), *rng.integers(len(voiceprint), size=60), len(voiceprint) - 1]:
        flipped = bytearray(voiceprint)
        flipped[place] ^= 1 << rng.integers(8)
        for damaged in (flipped, voiceprint[:place]):
            with pytest.raises(ValueError, match="truncated or damaged"):
                verifier.import_speaker("bob", damaged)
    assert verifier.classes_.tolist() == ["ann"]


def test_another_system_or_a_later_format_is_named(verifier, voiceprint):
    with pytest.raises(ValueError, match="another trained system"):
        skspk.load(DATA / "format-2" / "make_verifier.skspk").import_speaker("ann", voiceprint)
    later = voiceprint[:-32].replace(b'"format": 1', b'"format": 2', 1)
    with pytest.raises(ValueError, match="newer skspk"):
        verifier.import_speaker("bob", later + hashlib.sha256(later).digest())


def test_no_one_is_overwritten_unasked(verifier, voiceprint, people):
    other = skspk.enroll(skspk.load_pretrained(), people.data[8:9], "ann")
    with pytest.raises(ValueError, match="already enrolled"):
        other.import_speaker("ann", voiceprint)
    assert other.import_speaker("ann", voiceprint, replace=True).verify(people.data[7:8], "ann")
    copy.copy(verifier).import_speaker("ann", voiceprint)
    with pytest.raises(ValueError, match="not enrolled"):
        verifier.export_speaker("bob")
