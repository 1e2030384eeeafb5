"""Decode audio files: by libsndfile where it can, and otherwise by FFmpeg.

Errors here are predicates ("is truncated..."), to which `naming` adds the subject.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from skspk._base.messages import name_file, shorten
from skspk.io._encoded import Encoded

Source = str | Encoded

MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_HOURS = 24
MAX_SAMPLES = 2**31  # over all channels: 8 GiB as float32
END_TOLERANCE = 0.1  # seconds; segment lists round their times, and codecs pad

_UNKNOWN_LENGTH = 2**63 - 1
# Containers that hold their own audio. Playlists would make FFmpeg open other files or URLs.
_FFMPEG_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,shn,w64,wav,wv"
)
_TRUNCATED = "is truncated or damaged: it holds less audio than it declares. Copy it again"
# libsndfile reads what is left of a cut file, and only its log tells.
_LOGGED_SIZE = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)", re.M
)
_STREAMED_SIZE = 0x7F000000  # programs that write to a pipe declare about 2 or 4 GiB


class Header(NamedTuple):
    rate: int
    n_channels: int


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put a subject before the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name_file(subject)} {error}") from error.__cause__


def check_rate(rate: Any) -> int:
    rate = rate.item() if isinstance(rate, np.ndarray | np.generic) else rate
    if not (isinstance(rate, Real) and MIN_RATE <= float(rate) <= MAX_RATE and rate % 1 == 0):
        raise ValueError(
            f"has a sample rate of {shorten(repr(rate), 20)}. "
            f"It must be a whole number of hertz from {MIN_RATE:,} to {MAX_RATE:,}."
        )
    return int(float(rate))


def read_header(path: Source) -> Header:
    if (file := _open_soundfile(path)) is not None:
        with file:
            return Header(check_rate(file.samplerate), file.channels)
    with _open_ffmpeg(path) as stream:
        return Header(check_rate(stream.rate), len(stream.layout.channels))


def decode(path: Source, start: float | None, end: float | None) -> tuple[NDArray[np.float32], int]:
    """Return samples, of shape (n_samples,) or (n_samples, n_channels), and their rate."""
    if (file := _open_soundfile(path)) is None:
        return _decode_ffmpeg(path, start, end)
    with file:
        if file.subtype == "MPEG_LAYER_III" and not _mp3_length_is_known(file, path):
            return _decode_ffmpeg(path, start, end)
        rate = check_rate(file.samplerate)
        first, last = _span(start, end, file.frames, rate)
        _check_size(last - first, file.channels, rate)
        # MP3 frames borrow bits from earlier ones, so the first few after a seek are lost.
        lead = min(first, rate) if file.format == "MP3" else 0
        try:
            if first:
                file.seek(first - lead)
            samples = file.read(lead + last - first, dtype="float32")[lead:]
        except soundfile.LibsndfileError as error:
            raise ValueError(f"{_TRUNCATED}, or {_convert(path)}") from error
        # The length of an MP3 may be an estimate.
        slack = END_TOLERANCE * rate + 0.01 * file.frames if file.format == "MP3" else 0
        if len(samples) < last - first - slack or _is_cut_short(file, path):
            raise ValueError(f"{_TRUNCATED}, or {_convert(path)}")
    return samples, rate


def _open(path: Source) -> IO[bytes]:
    return io.BytesIO(path) if isinstance(path, Encoded) else open(path, "rb")


def _check_file(path: str) -> None:
    if not os.path.exists(path):
        raise FileNotFoundError(f"{name_file(path)} does not exist. Check the path, or remove it.")
    if not os.path.isfile(path):
        raise ValueError("is not a file. Pass audio files; load_corpus lists those of a folder.")
    if not os.path.getsize(path):
        raise ValueError("is empty. Copy it again, or remove it.")
    if path.lower().endswith((".raw", ".pcm")):
        raise ValueError(
            "has no header to give its rate and encoding. "
            "Read it with numpy.fromfile, and pass a (samples, rate) pair."
        )


def _open_soundfile(path: Source) -> soundfile.SoundFile | None:
    target: Any
    if isinstance(path, Encoded):
        if not path:
            raise ValueError("is empty. Send it again, or remove it.")
        target = _open(path)
    else:
        _check_file(path)
        target = path if os.name == "nt" else os.fsencode(path)
    try:
        file = soundfile.SoundFile(target)
    except soundfile.LibsndfileError:
        return None
    if file.frames == _UNKNOWN_LENGTH:
        file.close()
        return None
    return file


def _span(start: float | None, end: float | None, length: int, rate: int) -> tuple[int, int]:
    """Turn times into the first sample, and the one after the last."""
    if start is None and end is None:
        return 0, length
    duration = length / rate
    start, end = start or 0, duration if end is None else end
    if not (0 <= start < duration and start < end <= duration + END_TOLERANCE):
        raise ValueError(
            f"is not a stretch of the file, which lasts {duration:g} s. "
            "Give a start and a later end within it, in seconds."
        )
    return round(start * rate), min(round(end * rate), length)


def _check_size(length: int, n_channels: int, rate: int) -> None:
    if length > MAX_HOURS * 3600 * rate or length * n_channels > MAX_SAMPLES:
        raise ValueError(
            f"declares {length / rate / 3600:,.1f} hours ({length * n_channels:,} samples), and "
            f"the limits are {MAX_HOURS} hours and {MAX_SAMPLES:,} samples. "
            "If its header is right, cut it into shorter recordings."
        )


def _is_cut_short(file: soundfile.SoundFile, path: Source) -> bool:
    if file.format == "NIST":
        return file.frames < _sphere_length(path)
    log = file.extra_info
    if file.format == "OGG":
        # Live recorders omit the end-of-stream bit too, but they finish their last page.
        return "lacks an end-of-stream bit" in log and "Junk after the last page" in log
    sizes = _LOGGED_SIZE.findall(log)
    return any(int(found) + 1 < int(declared) < _STREAMED_SIZE for declared, found in sizes)


def _mp3_length_is_known(file: soundfile.SoundFile, path: Source) -> bool:
    """Without a length tag, libsndfile assumes a constant bit rate and drops any audio beyond."""
    with _open(path) as stream:
        id3 = stream.read(10)
        id3_size = sum(byte << 7 * place for place, byte in enumerate(id3[:5:-1]))
        stream.seek(10 + id3_size if id3.startswith(b"ID3") else 0)
        data = stream.read(64).ljust(64)
        if b"Xing" in data or b"Info" in data:
            return True
        data += stream.read()
    # At a constant rate, frames start with the same three bytes, but for a padding bit.
    n_alike = sum(data.count(data[:2] + bytes([data[2] & ~2 | bit])) for bit in (0, 2))
    return (n_alike + 1) * (1152 if file.samplerate >= 32000 else 576) >= 0.99 * file.frames


def _sphere_length(path: Source) -> int:
    with _open(path) as file:
        match = re.search(rb"sample_count -i (\d+)", file.read(1024))
    return int(match[1]) if match else 0


def _convert(path: Source) -> str:
    if str(path).lower().endswith((".sph", ".wv1", ".wv2")):
        return "convert it: sph2pipe -p -f wav FILE out.wav"
    return "convert it: ffmpeg -i FILE out.flac"


@contextmanager
def _open_ffmpeg(path: Source) -> Iterator[Any]:
    """Yield the first audio stream of a local file."""
    try:
        import av
    except ImportError:
        raise ValueError(
            "is not audio that soundfile can decode. For M4A, shorten SPHERE, some MP3 and "
            f"others, pip install av (the ffmpeg extra), or {_convert(path)}"
        ) from None
    options = {"format_whitelist": _FFMPEG_FORMATS, "protocol_whitelist": "none"}
    # Before version 19, PyAV fails on tags that are not UTF-8, unless it is told otherwise.
    is_old = int(av.__version__.partition(".")[0]) < 19
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if is_old else {}
    try:
        # Given an open file, FFmpeg never takes the name for a URL.
        with (
            _open(path) as file,
            av.open(file, "r", container_options=options, **lenient) as container,
        ):
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                sphere = container.format.name == "nistsphere"
                raise ValueError(
                    "has no audio in an encoding that soundfile or FFmpeg knows. "
                    + (f"To use it, {_convert(path)}" if sphere else "Export it as 16-bit WAV.")
                )
            yield container.streams.audio[0]
    except (av.FFmpegError, OSError) as error:
        raise ValueError(
            f"cannot be decoded ({error.strerror}): it is damaged, or not audio in a known format. "
            f"Remove it, or {_convert(path)}"
        ) from error


def _decode_ffmpeg(
    path: Source, start: float | None, end: float | None
) -> tuple[NDArray[np.float32], int]:
    with _open_ffmpeg(path) as stream:
        import av

        rate, n_channels = check_rate(stream.rate), len(stream.layout.channels)
        declared = int((stream.duration or 0) * stream.time_base * rate)
        _check_size(declared, n_channels, rate)
        to_float = av.AudioResampler("flt", stream.layout, rate)
        blocks: list[NDArray] = [np.empty((0, n_channels), np.float32)]
        length = 0
        for frame in stream.container.decode(stream):
            for block in to_float.resample(frame):
                blocks.append(block.to_ndarray().reshape(-1, n_channels))
                length += block.samples
            _check_size(length, n_channels, rate)
        # Raw streams have no header, so FFmpeg only guesses their length.
        guessed = stream.container.format.name in ("aac", "ac3", "amr", "mp3")
    if not guessed and length < 0.99 * declared - END_TOLERANCE * rate:
        raise ValueError(f"{_TRUNCATED}, or {_convert(path)}")
    first, last = _span(start, end, length, rate)
    samples = np.concatenate(blocks)
    return (samples if last - first == length else samples[first:last].copy()), rate
