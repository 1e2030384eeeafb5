"""What a service must survive."""

import os
import tracemalloc

import numpy as np
import pytest
import soundfile

import skspk
from skspk.cli import main


def test_a_small_file_of_many_hours_is_refused_before_it_is_decoded(test, tmp_path):
    with soundfile.SoundFile(path := tmp_path / "long.flac", "w", 8000, 1) as file:
        for _ in range(62):
            file.write(np.zeros(60 * 8000, np.int16))
    verifier = skspk.enroll(skspk.load_pretrained(), test.data[:1], "ann")
    tracemalloc.start()
    try:
        for call in (verifier.identify, lambda X: skspk.enroll(verifier, X, "bob")):
            with pytest.raises(ValueError, match=r"long\.flac is longer than the limit of 3600 s"):
                call([path])
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert "limit of 1 s" in verifier.set_params(max_seconds=1).decide(test.data[:1])["problem"][0]
    assert verifier.set_params(max_seconds=None).decide(test.data[:1])["problem"][0] == ""


def test_appending_to_a_model_that_is_not_there_creates_none(test, tmp_path, capsys):
    soundfile.write(clip := tmp_path / "a.wav", *test.data[0])
    typo = tmp_path / "typo.skspk"
    assert main(["enroll", str(typo), "ann", str(clip), "--append"]) == 2
    assert "nothing to append to" in capsys.readouterr().err
    assert not typo.exists()


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a path for a pipe")
def test_fitting_and_transforming_reads_a_pipe_once(test, tmp_path):
    soundfile.write(clip := tmp_path / "a.wav", test.data[0][0][:8000], 8000)
    reading, writing = os.pipe()
    os.write(writing, clip.read_bytes())
    os.close(writing)
    try:
        (frames,) = skspk.CepstralFeatures().fit_transform([f"/dev/fd/{reading}"])
    finally:
        os.close(reading)
    np.testing.assert_array_equal(frames, skspk.CepstralFeatures().fit_transform([clip])[0])
