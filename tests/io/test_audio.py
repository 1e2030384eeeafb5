import io
import re
import struct
import wave

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from skspk.datasets import load_corpus
from skspk.io import Recording, audio_rate, read_audio

RATE = 16000
LEFT, RIGHT = np.random.default_rng(0).uniform(-0.4, 0.4, (2, 2 * RATE)).astype(np.float32)
TONE = (0.4 * np.sin(np.arange(2 * RATE) * 0.2)).astype(np.float32)


@pytest.fixture
def call(tmp_path):
    wavfile.write(tmp_path / "call.wav", RATE, np.c_[LEFT, RIGHT])
    return tmp_path / "call.wav"


def encode(path, samples, codec, container_options=None, codec_options=None):
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono", options=codec_options)
        frame = av.AudioFrame.from_ndarray(np.float32([samples]), format="fltp", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode())
    return path


SAMPLES = {  # rate, length and channels, as published with the files
    "scipy/*-20bit-extra.wav": (1234, 10, 1),
    "scipy/*-32bit-float-?e.wav": (44100, 441, 2),
    "scipy/*-4bytes*.wav": (44100, 4410, 1),
    "scipy/*-wavex.wav": (48000, 480, 2),
    "scipy/*-24bit*.wav": (8000, 5, 3),
    "scipy/*-5S-64bit.wav": (8000, 5, 3),
    "scipy/*-ulaw.wav": (8000, 9, 1),
    "scipy/*-1byteu.wav": (8000, 800, 2),
    "scipy/*-12bit.wav": (8000, 9, 4),
    "scipy/*-9S-5bit.wav": (8000, 9, 5),
    "lhotse/stereo.[wsm]*": (8000, 8000, 2),
    "lhotse/stereo.opus": (8000, 8043, 2),
    "lhotse/mono_c0.opus": (8000, 4043, 1),
    "lhotse/mono_c?.wav": (8000, 4000, 1),
    "pydrobert-speech/sin1k.*": (8000, 8000, 1),
    "pydub/*.m4a": (44100, 425984, 1),
    "../htk/test.wav": (16000, 23001, 1),
}


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_every_sample_file_is_read_or_refused_with_a_remedy(shared_data):
    folder = shared_data / "formats/audio"
    unread = set(folder.glob("*/*"))
    for pattern, (rate, length, n_channels) in SAMPLES.items():
        for path in folder.glob(pattern):
            unread.discard(path)
            samples, found = read_audio(path, channel=n_channels - 1)
            assert (samples.shape, samples.dtype) == ((length,), np.float32), path
            assert found == audio_rate(path) == rate
            with pytest.raises(ValueError, match="no channel"):
                read_audio(path, channel=n_channels)
            # scipy reads no µ-law, and RF64 only from 1.14 on.
            if path.suffix == ".wav" and "ulaw" not in path.name and "rf64" not in path.name:
                expected, _ = read_audio(wavfile.read(path)[::-1], channel=n_channels - 1)
                assert_allclose(samples, expected, atol=1e-7, err_msg=path.name)
    assert sorted(path.name[-9:-4] for path in unread) == ["36bit", "45bit", "53bit"]
    for path in unread:
        with pytest.raises(ValueError, match=rf"{path.name}.*encoding.*16-bit WAV"):
            read_audio(path)


@pytest.mark.parametrize(
    ("container", "subtype", "tolerance"),
    [
        ("WAV", "ULAW", 0.01),
        ("WAV", "ALAW", 0.01),
        ("WAV", "PCM_U8", 0.01),
        ("NIST", "ULAW", 0.01),
        ("FLAC", "PCM_24", 1e-6),
        ("OGG", "VORBIS", 0.05),
        ("MP3", "MPEG_LAYER_III", 0.05),
    ],
)
def test_encodings_give_the_same_stretch(tmp_path, container, subtype, tolerance):
    soundfile.write(path := tmp_path / "é 1", TONE, RATE, subtype, format=container)
    samples, _ = read_audio(Recording(path, start=1.25, end=1.75))
    assert_allclose(samples, TONE[20000:28000], atol=tolerance)


def test_shorten_sphere(tmp_path):
    def rice(value, n_bits):
        return "0" * (value >> n_bits) + f"{value % 2**n_bits + 2**n_bits:b}"

    values = (TONE[:2048] * 2000).astype(int).tolist()
    # Type, channels, block size and three unused features; then blocks with no predictor.
    bits = "".join(rice(9, 2) + rice(field, 9) for field in (5, 1, 256, 0, 0, 0))
    for index, value in enumerate(values):
        bits += "" if index % 256 else rice(0, 2) + rice(9, 3)
        bits += rice(2 * value if value >= 0 else 2 * ~value + 1, 10)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        b"NIST_1A\n   1024\nsample_count -i 2048\nsample_n_bytes -i 2\nchannel_count -i 1\n"
        b"sample_byte_format -s2 01\nsample_rate -i 8000\n"
        b"sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    path = tmp_path / "a.sph"
    path.write_bytes(header.ljust(1024) + b"ajkg\2" + int(bits, 2).to_bytes(len(bits) // 8))
    assert_array_equal(read_audio(path)[0] * 32768, values)
    path.write_bytes(path.read_bytes().replace(b"-s26 pcm,", b"-s27 ulaw,"))
    with pytest.raises(ValueError, match="sph2pipe -p -f wav"):
        read_audio(path)


@pytest.mark.parametrize("bit_rate", [{"abr": "1", "b": "48k"}, {"b": "48k"}])
@pytest.mark.parametrize("order", [1, -1])
def test_mp3_without_a_length_tag_is_read_whole(tmp_path, bit_rate, order):
    samples = np.r_[LEFT, np.zeros(4 * RATE)][::order]
    path = encode(tmp_path / "a.mp3", samples, "libmp3lame", {"write_xing": "0"}, bit_rate)
    assert len(read_audio(path)[0]) == pytest.approx(len(samples), rel=0.03)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("webm", "libopus"), ("wma", "wmav2"), ("aac", "aac")]
)
def test_other_formats_go_through_ffmpeg(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", TONE, codec, codec_options={"b": "48k"})
    samples, rate = read_audio(path)
    assert rate == audio_rate(path)
    assert len(samples) / rate == pytest.approx(2, abs=0.15)
    assert samples.std() == pytest.approx(TONE.std(), rel=0.1)


def test_m4a_stretch_and_truncation(tmp_path):
    path = encode(tmp_path / "a.m4a", TONE, "aac", {"movflags": "faststart"})
    assert_allclose(read_audio(Recording(path, 0, 1, 1.5))[0], TONE[16000:24000], atol=0.05)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=r"a\.m4a is truncated"):
        read_audio(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.wav", "ffconcat version 1.0\nfile call.wav\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\ncall.wav\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_are_not_followed(call, monkeypatch, name, text):
    monkeypatch.chdir(call.parent)
    call.with_name(name).write_text(text)
    with pytest.raises(ValueError, match="not audio"):
        read_audio(name, channel=0)


@pytest.mark.parametrize(
    "container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "FLAC", "OGG", "MP3", "NIST"]
)
def test_truncated_files_are_refused(tmp_path, container):
    soundfile.write(path := tmp_path / "cut", LEFT, RATE, format=container)
    assert len(read_audio(path)[0]) == len(LEFT)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match="cut is truncated"):
        read_audio(path)


def test_wav_written_to_a_pipe_is_not_taken_for_truncated(call):
    data = bytearray(call.read_bytes())
    for offset in (4, data.index(b"data") + 4):
        data[offset : offset + 4] = b"\xff" * 4
    call.write_bytes(data)
    assert_array_equal(read_audio(call, channel=0)[0], LEFT)


def test_absurd_headers_are_refused(tmp_path):
    soundfile.write(path := tmp_path / "long.flac", TONE, RATE)
    data = bytearray(path.read_bytes())
    data[21] |= 0x0F  # the top bits of the sample count
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"long\.flac declares .* 24 hours"):
        read_audio(path)
    with wave.open(str(path := tmp_path / "slow.wav"), "wb") as file:
        file.setparams((1, 2, 1, 0, "NONE", ""))
        file.writeframes(struct.pack("<2h", 1, 2))
    for function in (read_audio, audio_rate):
        with pytest.raises(ValueError, match=r"slow\.wav has a sample rate of 1\."):
            function(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.wav", b"", "empty"), ("a.wav", b"hello" * 99, "not audio"), ("a.raw", b"00", "no header")],
)
def test_unreadable_files_are_named(tmp_path, name, content, cause):
    with pytest.raises(FileNotFoundError, match=name):
        read_audio(tmp_path / name)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read_audio(tmp_path / name)


def test_recording_chooses_channel_and_times(call):
    samples, _ = read_audio(Recording(call, 1, 0.25, 1), channel=0)
    assert_array_equal(samples, RIGHT[4000:16000])
    assert_array_equal(read_audio(Recording(call, start=1, end=2.05), channel=0)[0], LEFT[RATE:])
    assert_allclose(read_audio(call, channel="mix")[0], (LEFT + RIGHT) / 2, atol=1e-7)
    with pytest.raises(ValueError, match=r"call\.wav has 2 channels.*channel=0"):
        read_audio(call)


@pytest.mark.parametrize(
    ("start", "end"), [(-1, 1), (1, 1), (1, 0.5), (2, None), (0, 3), (np.nan, 1), (0, np.inf)]
)
def test_times_outside_the_file_are_refused(call, start, end):
    recording = Recording(call, 0, start, end)
    with pytest.raises(ValueError, match=f"{re.escape(str(recording))}.*lasts 2 s"):
        read_audio(recording)


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        ([LEFT, LEFT], LEFT),
        ([LEFT, -LEFT], LEFT),
        ([0 * LEFT, LEFT], LEFT),
        ([RIGHT / 1000, LEFT], LEFT),
        ([LEFT, LEFT + RIGHT / 2], LEFT + RIGHT / 4),
        ([0 * LEFT, 0 * LEFT], 0 * LEFT),
    ],
)
def test_channels_with_one_sound_are_merged(channels, expected):
    for waveform in (np.array(channels), np.array(channels).T):
        assert_allclose(read_audio((waveform, RATE))[0], expected, atol=1e-6)


def test_a_shared_offset_does_not_hide_two_speakers():
    with pytest.raises(ValueError, match="different sounds"):
        read_audio((np.c_[LEFT, RIGHT] / 100 + 0.2, RATE))


@given(arrays(np.int16, st.integers(3, 50)))
@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_every_sample_type_has_one_scale(samples):
    wide = samples.astype(np.int32)
    for waveform in (
        samples,
        samples.astype(">i2"),
        samples.tolist(),
        wide << 16,
        (wide + 32768).astype(np.uint16),
        samples / 32768,
        np.c_[samples, samples],
    ):
        before = np.copy(waveform)
        assert_array_equal(read_audio(waveform, sample_rate=RATE)[0], samples / 32768)
        assert_array_equal(waveform, before)


def test_mono_float32_is_not_copied_and_a_pair_keeps_its_rate():
    samples, rate = read_audio((LEFT, 8000.0), sample_rate=RATE)
    assert np.shares_memory(samples, LEFT)
    assert rate == audio_rate([LEFT, np.int64(8000)]) == 8000
    assert type(rate) is int


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (LEFT, "set sample_rate"),
        ((RATE, LEFT), "Swap"),
        ((LEFT, 16), "rate of 16"),
        ((LEFT, np.nan), "rate of nan"),
        (([], RATE), "no samples"),
        (([0, np.nan], RATE), "NaN"),
        (([0, 1e300], RATE), "infinite"),
        ((np.zeros((2, 2, 2)), RATE), "1-D or 2-D"),
        ((["a"], RATE), "integers or floats"),
    ],
)
def test_bad_waveforms_are_explained(source, cause):
    with pytest.raises(ValueError, match=cause):
        read_audio(source)


@pytest.mark.parametrize("first", ["wav", "flac", "ogg"])
def test_an_untagged_mp3_after_another_format_is_read(first, tmp_path):
    paths = [tmp_path / f"a.{first}", tmp_path / "b.mp3"]
    for path, seconds in zip(paths, (1, 2), strict=True):
        soundfile.write(path, 0.3 * np.sin(np.arange(16000 * seconds) / 5), 16000)
    samples, rate = read_audio(b"".join(path.read_bytes() for path in paths))
    assert len(samples) / rate == pytest.approx(3, abs=0.1)


def write_tone(path, container, codec, rate=48000, layout="mono", bit_rate=None):
    """Two seconds of 500 Hz, in a little noise that fills an encoder's packets."""
    noise = np.random.default_rng(0).normal(
        0, 0.02, (len(av.AudioLayout(layout).channels), 2 * rate)
    )
    samples = np.float32(0.4 * np.sin(2 * np.pi * 500 / rate * np.arange(2 * rate)) + noise)
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        stream.bit_rate = bit_rate or 96_000
        frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux(stream.encode(frame) + stream.encode())


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        ("flv", ("flv", "aac")),
        ("flv", ("flv", "nellymoser", 16000)),
        ("eac3", ("eac3", "eac3")),
        ("ts", ("mpegts", "aac")),
        ("mpg", ("mpeg", "mp2")),
        ("rm", ("rm", "ac3")),
        ("tta", ("tta", "tta")),
        ("opus", ("ogg", "libopus", 48000, "stereo", 510_000)),
        ("opus", ("ogg", "libopus", 16000, "stereo", 510_000)),
    ],
)
def test_what_ffmpeg_writes_is_listed_and_read(tmp_path, suffix, settings):
    (tmp_path / "ann").mkdir()
    write_tone(tmp_path / "ann" / f"a.{suffix}", *settings)
    (path,) = load_corpus(tmp_path).data
    for source, seconds in [(path, 2), (Recording(path, start=1, end=1.5), 0.5)]:
        samples, rate = read_audio(source)
        assert rate == audio_rate(path)
        assert len(samples) / rate == pytest.approx(seconds, abs=0.06)
        assert np.abs(np.fft.rfft(samples, 4 * rate)).argmax() / 4 == pytest.approx(500, abs=1)


@pytest.mark.parametrize(
    "settings", [("flv", "pcm_mulaw", 8000), ("ogg", "libopus", 48000, "stereo", 510_000)]
)
def test_ffmpeg_does_not_excuse_a_missing_part(tmp_path, settings):
    write_tone(path := tmp_path / "a", *settings)
    data = path.read_bytes()
    damaged = data[:9000] + bytes(99) + data[9099:] if settings[0] == "ogg" else data[:9000]
    with pytest.raises(ValueError, match="truncated or damaged"):
        read_audio(damaged)


@pytest.mark.parametrize("subtype", ["ULAW", "ALAW", "PCM_16"])
def test_headerless_audio_is_named_with_two_lines_that_read_it(tmp_path, subtype):
    path = tmp_path / "call"
    # Quiet samples often start as an MP3's frame does.
    for seed in range(40):
        samples = np.r_[-1, np.random.default_rng(seed).normal(0, 9, 3999)].astype(np.int16)
        soundfile.write(path, samples, 8000, subtype, format="RAW")
        with pytest.raises(ValueError, match="headerless") as error:
            read_audio(path.read_bytes())
    _, *lines = str(error.value).replace('"ULAW"', repr(subtype)).splitlines()
    for source in (path, io.BytesIO(path.read_bytes())):
        exec("\n".join(map(str.strip, lines)), names := {"soundfile": soundfile, "path": source})
        found, rate = read_audio(names["pair"])
        assert rate == 8000
        assert_allclose(found * 32768, samples, atol=16)


def test_a_damaged_file_with_a_header_is_not_called_headerless(tmp_path):
    content = encode(tmp_path / "a.m4a", TONE, "aac").read_bytes()
    with pytest.raises(ValueError, match="it is damaged, or not audio"):
        read_audio(content[:999])
