"""Recordings as bytes, open files and dicts."""

import io
import os
import pickle

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

from skspk import CepstralFeatures, CMSTransformer
from skspk.features.recordings import list_recordings
from skspk.io import Recording, _encoded, audio_rate, read_audio

RATE = 8000
SAMPLES = np.random.default_rng(0).integers(-9000, 9000, RATE).astype(np.int16)
SAMPLES[-4:] = 0  # numpy's own type for bytes would drop these


def wav(samples=SAMPLES):
    soundfile.write(file := io.BytesIO(), samples, RATE, format="WAV")
    return file.getvalue()


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    seek = tell = None


def at_its_end(data):
    file = io.BytesIO()
    file.write(data)
    return file


FORMS = {
    "bytes": wav,
    "bytearray": lambda: bytearray(wav()),
    "memoryview": lambda: memoryview(wav()),
    "file": lambda: io.BytesIO(wav()),
    "file just written": lambda: at_its_end(wav()),
    "pipe": lambda: Pipe(wav()),
    "array": lambda: {"array": SAMPLES, "sampling_rate": RATE, "path": "gone.wav"},
    "undecoded": lambda: {"bytes": wav(), "path": "gone.wav"},
    "recording": lambda: Recording(Pipe(wav())),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_audio_again_and_again(form, tmp_path):
    source = FORMS[form]()
    expected = CepstralFeatures(vad=False).fit_transform([(SAMPLES, RATE)])[0]
    for memory in (None, tmp_path):
        pipeline = make_pipeline(CepstralFeatures(vad=False, memory=memory))
        for frames in pipeline.fit([source]).transform([source, source]):
            assert_array_equal(frames, expected)
    (copy,) = pickle.loads(pickle.dumps(np.array(list_recordings([source]), dtype=object)))
    for item in (source, copy):
        assert_array_equal(read_audio(item)[0] * 32768, SAMPLES)
        assert audio_rate(item) == RATE
    with pytest.raises(ValueError, match=r"pass \[recording\]"):
        list_recordings(source)
    with pytest.raises(ValueError, match="holds audio, not frames"):
        CMSTransformer().fit([source])


def test_a_file_stays_open_where_it_was_and_is_read_afresh(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav())
    assert_array_equal(read_audio({"bytes": None, "path": path})[0] * 32768, SAMPLES)
    with open(path, "r+b") as file:
        file.seek(7)
        assert_array_equal(read_audio(file)[0] * 32768, SAMPLES)
        assert file.tell() == 7
        file.seek(0)
        file.write(wav(-SAMPLES))
        assert_array_equal(read_audio(file)[0] * 32768, -SAMPLES)
    with pytest.raises(ValueError, match=r"a\.wav is closed"):
        read_audio(file)
    with open(path) as file, pytest.raises(ValueError, match=r"a\.wav is open as text"):
        read_audio(file)


def test_a_pipe_is_read_up_to_a_limit_and_its_rest_is_never_taken_for_audio(monkeypatch):
    monkeypatch.setattr(_encoded, "MAX_PIPED_BYTES", len(wav()))
    assert_array_equal(read_audio(Pipe(wav()))[0] * 32768, SAMPLES)
    pipe = Pipe(wav() * 200)
    for _ in range(2):
        with pytest.raises(ValueError, match="The Pipe sends more than the 16,044 bytes"):
            read_audio(pipe)
    assert len(pipe.read()) > 100 * len(wav())
    assert len(read_audio(io.BytesIO(wav() * 2))[0]) == 2 * RATE

    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb") as sender:
        sender.write(wav() + b"!")
        sender.close()
        with pytest.raises(ValueError, match=f"/dev/fd/{reading} sends more"):
            read_audio(f"/dev/fd/{reading}")


def test_bytes_have_channels_and_times():
    recording = Recording(wav(np.c_[-SAMPLES, SAMPLES]), 1, 0.25, 0.5)
    assert_array_equal(read_audio(recording)[0] * 32768, SAMPLES[2000:4000])
    assert str(recording) == "<32,044 bytes>, channel 1, 0.25 s to 0.5 s"
    assert len(repr(recording)) < 100


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"#" * 9999, "<9,999 bytes> cannot be decoded"),
        (b"", "is empty"),
        ({"bytes": b"#" * 9999, "path": "upload.wav"}, "upload.wav cannot be decoded"),
        ("#" * 9999, "does not exist"),
        ({"#" * 9999: 1}, "no audio under its keys"),
        ({"#" * 9999}, "of type set"),
        ((SAMPLES, "#" * 9999), "sample rate of"),
        ((["#" * 9999] * 3, RATE), "integers or floats"),
        (Recording(wav(), "#" * 9999), "no channel"),
    ],
    ids=range(9),
)
def test_errors_name_the_utterance_and_quote_little(source, cause):
    with pytest.raises((ValueError, OSError), match=f"^Utterance 1.*{cause}") as error:
        CepstralFeatures(vad=False, sample_rate=RATE).transform([wav(), source])
    assert str(error.value).count("#") <= 200
    assert len(str(error.value)) < 450
