"""Audio that is joined, tagged, stale or damaged is read whole or refused, and never shortened."""

import io
import struct
import subprocess
import sys
import weakref
from functools import cache

import av
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from skspk import CepstralFeatures
from skspk.features.recordings import map_recordings
from skspk.io import Recording, _ffmpeg, audio_rate, read_audio

RATE = 16000
BY_LIBSNDFILE = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3"]
BY_FFMPEG = {  # container, codec and the container's options
    "opus": ("ogg", "libopus", {"fflags": "+bitexact"}),  # every link has the same serial number
    "oga": ("ogg", "flac", {}),
    "mka": ("matroska", "flac", {}),
    "bare mp3": ("mp3", "libmp3lame", {"write_xing": "0", "id3v2_version": "0"}),
    "tagged mp3": ("mp3", "libmp3lame", {}),
    "aac": ("adts", "aac", {}),
    "m4a": ("ipod", "aac", {}),
    "webm": ("webm", "libopus", {}),
}
KINDS = [*BY_LIBSNDFILE, *BY_FFMPEG]
PADDING = 0.16  # seconds that a lossy encoder may add


def tone(seconds, hertz=400, rate=RATE):
    noise = np.random.default_rng(0).normal(0, 0.01, round(seconds * rate))
    return (0.3 * np.sin(2 * np.pi * hertz / rate * np.arange(len(noise))) + noise).astype("f4")


@cache
def encode(kind, seconds, hertz=400, rate=RATE, n_channels=1, subtype=None):
    samples, file = np.tile(tone(seconds, hertz, rate), (n_channels, 1)), io.BytesIO()
    if kind not in BY_FFMPEG:
        soundfile.write(file, samples.T, rate, subtype, format=kind)
        return file.getvalue()
    name, codec, options = BY_FFMPEG[kind]
    layout = ["mono", "stereo"][n_channels - 1]
    with av.open(file, "w", name, options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


def pitch(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def id3v2(payload):
    frame = b"PRIV" + struct.pack(">IH", len(payload), 0) + payload
    return b"ID3\3\0\0" + bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0)) + frame


def ape(payload):
    item = struct.pack("<II", len(payload), 2) + b"Cover Art (Front)\0" + payload
    start = b"APETAGEX" + struct.pack("<III", 2000, len(item) + 32, 1)
    return start + b"\0\0\0\xa0" + bytes(8) + item + start + b"\0\0\0\x80" + bytes(8)


TAGS = [id3v2, ape, lambda _: b"TAG" + b"A title".ljust(125, b"\0")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_joined_files_are_read_whole(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    parts = [
        (rng.choice([0.6, 1.0]), hertz, rng.choice([RATE, 24000][: 1 + seed]), rng.integers(1, 3))
        for hertz in (400, 700, 1100)
    ]
    parts = [(s, hertz, int(rate), int(n) if seed == 2 else 1) for s, hertz, rate, n in parts]
    data = b"".join(encode(kind, *part) for part in parts)
    samples, rate = read_audio(data)
    total = sum(part[0] for part in parts)
    assert rate == audio_rate(data)
    assert total - 0.001 <= len(samples) / rate <= total + 3 * PADDING * (kind != "OGG") + 0.001
    start = len(samples) / rate - 0.45
    for end in (None, start + 0.25):
        assert pitch(*read_audio(Recording(data, None, start, end))) == pytest.approx(1100, abs=9)


@pytest.mark.parametrize("first", ["WAV", "FLAC", "OGG", "MP3", "m4a"])
@pytest.mark.parametrize("second", ["WAV", "FLAC", "opus", "m4a", "tagged mp3"])
def test_different_formats_can_be_joined(first, second):
    samples, rate = read_audio(encode(first, 1.0) + encode(second, 1.0, 700))
    assert 2 <= len(samples) / rate <= 2 + 2 * PADDING
    assert pitch(samples[-rate // 2 :], rate) == pytest.approx(700, abs=9)


@pytest.mark.parametrize("kind", ["OGG", "oga"])
def test_an_ogg_whose_last_page_is_broken_is_refused(kind):
    with pytest.raises(ValueError, match="damaged"):
        read_audio(encode(kind, 3.0)[:-9] + b"123456789")


def test_a_raw_stream_that_ends_within_a_frame_is_refused():
    with pytest.raises(ValueError, match="is truncated"):
        read_audio(encode("aac", 1.0)[:3000])


@pytest.mark.parametrize("at", [0, 20, -1])
def test_one_packet_that_is_not_audio_is_passed_over(at):
    data = bytearray(encode("m4a", 3.0))
    with av.open(io.BytesIO(data)) as container:
        start, size = [(p.pos, p.size) for p in container.demux() if p.size][at]
    data[start : start + size] = b"\x55" * size
    assert len(read_audio(data)[0]) / RATE == pytest.approx(3, abs=0.07)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "m4a"])
def test_a_truncated_part_is_refused(kind):
    whole = encode(kind, 3.0)
    cut = whole[: len(whole) * 3 // 4]
    for data in (whole + cut, cut + whole):
        with pytest.raises(ValueError, match=r"truncated|damaged"):
            read_audio(data)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("W64", "NIST")])
def test_tags_are_not_audio_and_hide_none(kind, tmp_path):
    rng, data = np.random.default_rng(KINDS.index(kind)), encode(kind, 1.0)
    expected, rate = read_audio(data)
    for tag in TAGS:
        for size in (50, 3000, 70000):
            tagged = data + tag(rng.bytes(size))
            assert_allclose(read_audio(tagged)[0], expected, atol=1e-5)
            assert 2 <= len(read_audio(tagged + data)[0]) / rate + 0.07 <= 2.07 + 2 * PADDING
    for junk in (bytes(5000), b"\r\n--a boundary of a web form--\r\n" * 9):
        assert_allclose(read_audio(data + junk)[0], expected, atol=1e-5)
    if kind in ("WAV", "AIFF", "FLAC", "MP3", "bare mp3", "aac"):
        (path := tmp_path / "tagged").write_bytes(id3v2(rng.bytes(9000)) + data)
        for source in (path, path.read_bytes()):
            assert_allclose(read_audio(source)[0], expected, atol=1e-5)


@pytest.mark.parametrize("written", [0, 0.256, 0.768])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [(kind, None) for kind in BY_LIBSNDFILE[:8]]
    + [("WAV", subtype) for subtype in ("PCM_U8", "PCM_24", "FLOAT", "ULAW")],
)
def test_a_stale_header_hides_no_samples(kind, subtype, written):
    whole, early = (encode(kind, seconds, 400, RATE, 2, subtype) for seconds in (1.0, written))
    expected = soundfile.read(io.BytesIO(whole), dtype="float32")[0][:, 1]
    stale = early + whole[len(early) :]
    assert_array_equal(read_audio(stale, channel=1)[0], expected)
    assert_array_equal(read_audio(Recording(stale, 1, 0.5, 0.9))[0], expected[8000:14400])


@pytest.mark.parametrize("count", [0, 1, 4096, 9000, 12288])
def test_a_stale_flac_header_hides_no_samples(count):
    whole = encode("FLAC", 1.0)
    stale = whole[:22] + count.to_bytes(4) + whole[26:]
    assert_array_equal(read_audio(stale)[0], read_audio(whole)[0])


def test_a_stale_mp3_tag_hides_no_samples():
    whole, early = encode("MP3", 3.0), encode("MP3", 1.0)
    assert 3 <= len(read_audio(early[:200] + whole[200:])[0]) / RATE <= 3 + PADDING


def test_a_stale_header_over_a_block_codec_is_refused():
    whole, early = (encode("WAV", seconds, subtype="IMA_ADPCM") for seconds in (1.0, 0.3))
    with pytest.raises(ValueError, match="more than its header declares"):
        read_audio(early + whole[len(early) :])


@pytest.mark.parametrize("kind", ["FLAC", "OGG", "opus", "oga", "MP3", "m4a", "webm"])
@pytest.mark.parametrize("seed", range(4))
def test_damage_within_a_file_shortens_nothing(kind, seed):
    rng, data = np.random.default_rng(seed), bytearray(encode(kind, 3.0))
    size, at = len(data) // 6, int(len(data) * rng.uniform(0.3, 0.7))
    data[at : at + size] = rng.bytes(size) if seed else bytes(size)
    with pytest.raises(ValueError, match="damaged"):
        read_audio(data)


@pytest.mark.parametrize("kind", ["WAV", "W64", "AIFF", "AU", "CAF"])
def test_every_codec_gives_libsndfiles_samples_and_any_stretch_of_them(kind, tmp_path):
    for subtype in soundfile.available_subtypes(kind).keys() - {"MPEG_LAYER_III"}:
        if "DWVW" in subtype:  # which soundfile cannot read
            continue
        with soundfile.SoundFile(path := tmp_path / "a", "w", 8000, 1, subtype, None, kind) as file:
            file.write(tone(1.013, rate=8000)[1:])
            if kind in ("WAV", "AIFF", "CAF"):
                file.comment = "A chunk after the samples. " * 9
        with soundfile.SoundFile(path) as file:
            expected = file.read(file.frames, "float32")
        assert_array_equal(read_audio(path)[0], expected, subtype)
        stretch, _ = read_audio(Recording(path, start=0.5, end=0.75))
        assert_array_equal(stretch, expected[4000:6000], subtype)


@pytest.mark.parametrize(
    "name",
    ["chained.ogg", "unfinished-header.wav", "rate-changes.mp3", "trailing-tag.mp3", "gsm.wav"],
)
def test_the_odd_files_hold_four_seconds(shared_data, name):
    path = shared_data / "formats/odd" / name
    samples, rate = read_audio(path)
    assert len(samples) / rate == pytest.approx(4, abs=0.1 if name.endswith("mp3") else 0)
    for start in (1, 3):
        stretch, _ = read_audio(Recording(path, start=start, end=start + 1))
        assert_allclose(stretch, samples[start * rate :][:rate], atol=1e-5)


@pytest.mark.parametrize("kind", ["WAV", "m4a"])
def test_a_segment_may_end_half_a_second_late(kind):
    data = encode(kind, 1.0)
    assert_array_equal(read_audio(Recording(data, 0, 0.5, 1.5))[0], read_audio(data)[0][8000:])
    with pytest.raises(ValueError, match="not a stretch"):
        read_audio(Recording(data, 0, 0.5, 1.6))


def test_segments_decode_their_file_once_and_let_it_go(tmp_path, monkeypatch):
    decode, decoded = _ffmpeg.decode, []

    def spy(source):
        sound = decode(source)
        decoded.append(weakref.ref(sound.samples))
        return sound

    monkeypatch.setattr(_ffmpeg, "decode", spy)
    (path := tmp_path / "a.m4a").write_bytes(encode("m4a", 3.0))
    files = {400: path, 700: encode("m4a", 3.0, 700)}
    segments = [Recording(files[f], 0, t, t + 0.5) for t in (0, 1, 2) for f in files]
    kept = map_recordings(lambda _, item: (item, pitch(*read_audio(item))), segments)
    assert kept == list(zip(segments, [400, 700] * 3, strict=True))
    assert [samples() for samples in decoded] == [None, None]
    CepstralFeatures(vad=False, sample_rate=RATE, memory=tmp_path).transform(segments)
    assert len(decoded) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory and sparse files")
def test_a_file_too_long_for_memory_is_named(tmp_path):
    header, size = encode("WAV", 0, rate=8000), 23 * 3600 * 8000 * 2
    with open(tmp_path / "day.wav", "wb") as file:
        file.write(header[:4] + struct.pack("<I", size + 36) + header[8:40])
        file.write(struct.pack("<I", size))
        file.truncate(44 + size)
    code = (
        "import resource, skspk.io\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))\n"
        "skspk.io.read_audio('day.wav')"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "day.wav does not fit in memory" in run.stderr.splitlines()[-1]
    with pytest.raises(MemoryError, match=r"Utterance 0 \(day\.wav\) does not fit"):
        map_recordings(lambda *_: np.empty(2**60, np.uint8), ["day.wav"])
