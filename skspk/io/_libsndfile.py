"""Decode with libsndfile, which is fast and can seek, but believes a file's header."""

import io
import os
import re
from contextlib import suppress
from typing import IO

import numpy as np
import soundfile
from soundfile import SoundFile

from skspk.io import _ffmpeg
from skspk.io._encoded import Encoded, Source, content_of, open_binary
from skspk.io._leftovers import body_start, flac_goes_on, holds_a_file, is_metadata, ogg_end
from skspk.io._limits import (
    END_TOLERANCE,
    TRUNCATED,
    check_rate,
    check_size,
    falls_short,
    span,
)
from skspk.io._sound import Sound, join

_UNKNOWN_LENGTH = 2**63 - 1
# libsndfile reads what is left of a cut file, and only its log tells.
_LOGGED_SIZE = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)", re.M
)
_STREAMED_SIZE = 0x7F000000  # programs that write to a pipe declare about 2 or 4 GiB
_SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3}
_SAMPLE_BYTES |= {"PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
# The containers whose header gives a length, with their usual byte order.
_BYTE_ORDERS = dict.fromkeys(["WAV", "WAVEX", "RF64"], "LITTLE")
_BYTE_ORDERS |= dict.fromkeys(["AIFF", "AU", "CAF"], "BIG")
# In these, a file that is joined on throws out the length or the seeking of the whole.
_MISLED_BY_JOINS = ("OGG", "NIST", "W64")
_BARE_HEADER = 128  # bytes, at most; also the size of an ID3v1 tag


def open_file(source: Source) -> SoundFile | None:
    """Open a file, unless libsndfile does not know its format or its length."""
    try:
        if isinstance(source, Encoded):
            file = SoundFile(_open_stream(source))
        else:
            file = SoundFile(source if os.name == "nt" else os.fsencode(source))
    except soundfile.LibsndfileError:
        return None
    # Headerless samples that start with -1 pass for layer I. FFmpeg looks at more than one frame.
    if file.frames == _UNKNOWN_LENGTH or file.subtype == "MPEG_LAYER_I":
        file.close()
        return None
    return file


def is_inside(file: SoundFile, end: float | None) -> bool:
    """Whether a stretch ends before the place where a header could be wrong."""
    is_declared = end is not None and end * file.samplerate <= file.frames
    return is_declared and file.seekable() and file.format not in _MISLED_BY_JOINS


def is_all_declared(file: SoundFile, source: Source) -> bool:
    """Whether the file can seek, and surely holds no audio but what its header declares."""
    if file.format == "FLAC":
        with content_of(source) as content:
            return not flac_goes_on(content, file.frames)
    if file.format in _MISLED_BY_JOINS:
        with content_of(source) as content:
            if file.format == "OGG" and ogg_end(content) != len(content):
                return False
            return file.seekable() and content.find(content[:6], 1) < 0
    if file.subtype not in _SAMPLE_BYTES:
        return False
    size = len(source) if isinstance(source, Encoded) else os.path.getsize(source)
    if size - file.frames * file.channels * _SAMPLE_BYTES[file.subtype] <= _BARE_HEADER:
        return True
    rest = _rest_of(source)
    return is_metadata(rest) and not holds_a_file(rest)


def read_stretch(
    file: SoundFile, source: Source, start: float | None, end: float | None
) -> Sound | None:
    """Seek to a stretch of the declared samples, and read it. None if it is not all there."""
    rate = check_rate(file.samplerate)
    _refuse_if_cut(file, source)
    first, last = span(start, end, file.frames, rate)
    check_size(last - first, file.channels, rate)
    return _read(file, first, last)


def _read(file: SoundFile, first: int, last: int) -> Sound | None:
    # MP3 frames borrow bits from earlier ones, so the first few after a seek are lost.
    lead = min(first, file.samplerate) if _is_mpeg(file) else 0
    try:
        if first:
            file.seek(first - lead)
        samples = file.read(lead + last - first, "float32", always_2d=True)[lead:]
    except soundfile.LibsndfileError:
        return None
    return Sound(samples, file.samplerate) if len(samples) == last - first else None


def read_all(file: SoundFile, source: Source) -> Sound:
    """Read the declared samples of one file, and any that follow them."""
    rate, declared = check_rate(file.samplerate), file.frames
    _refuse_if_cut(file, source)
    if _is_mpeg(file):
        return _read_mpeg(source, rate)
    check_size(declared, file.channels, rate)
    if (sound := _read(file, 0, declared)) is None:
        # libsndfile also gives up on some good files, such as Opus with the largest packets.
        with suppress(ValueError):
            if len((sound := _ffmpeg.decode(source, rate)).samples) >= declared - 1:
                return sound
        raise ValueError(TRUNCATED)
    if file.format == "FLAC":
        with content_of(source) as content:
            goes_on = flac_goes_on(content, declared)
        return _ffmpeg.decode(source) if goes_on else sound
    if file.format not in _BYTE_ORDERS or is_metadata(rest := _rest_of(source)):
        return sound
    if file.subtype not in _SAMPLE_BYTES:
        raise ValueError(
            f"has {len(rest):,} bytes more than its header declares, perhaps as it was never "
            "closed. Repair it: ffmpeg -ignore_length 1 -i FILE out.flac"
        )
    order = _BYTE_ORDERS[file.format] if file.endian == "FILE" else file.endian
    with SoundFile(io.BytesIO(rest), "r", rate, file.channels, file.subtype, order, "RAW") as more:
        check_size(declared + more.frames, file.channels, rate)
        return join([sound, Sound(more.read(dtype="float32", always_2d=True), rate)], rate)


def _open_stream(source: Source) -> IO[bytes]:
    """Open without any leading tag, which throws out libsndfile's seeks in a Python stream."""
    stream = open_binary(source)
    body = body_start(stream.read(10))
    stream.seek(body)
    if not body:
        return stream
    with stream:
        return io.BytesIO(stream.read())


def _is_mpeg(file: SoundFile) -> bool:
    return file.subtype.startswith("MPEG")


def _rest_of(source: Source) -> bytes:
    """The bytes that are left when libsndfile has come to the last declared sample."""
    with _open_stream(source) as stream, SoundFile(stream) as file:
        if file.subtype in _SAMPLE_BYTES:
            file.seek(file.frames)
        else:
            file.read(file.frames, "int16")
        return stream.read()


def _read_mpeg(source: Source, rate: int) -> Sound:
    """libsndfile stops at a length that may be a guess, or the first part's, and at a new rate."""
    with _open_stream(source) as stream:
        content = stream.read()
    with io.BytesIO(content) as stream, SoundFile(stream) as file:
        declared = file.frames
        check_size(declared, file.channels, rate)
        try:
            sound = Sound(file.read(declared, "float32", always_2d=True), rate)
            n_left = len(stream.read())
        except soundfile.LibsndfileError:
            sound, n_left = Sound(np.empty((0, file.channels), np.float32), rate), len(content)
    if n_left > _BARE_HEADER:
        found = _ffmpeg.decode(source, rate)
        if len(found.samples) > len(sound.samples) + END_TOLERANCE * rate:
            sound = found
    if falls_short(len(sound.samples), declared, rate):
        # A guess grows with the size of the file. A length from a tag does not.
        with SoundFile(io.BytesIO(content + bytes(4096))) as longer:
            if longer.frames == declared:
                raise ValueError(TRUNCATED)
    return sound


def _refuse_if_cut(file: SoundFile, source: Source) -> None:
    log = file.extra_info
    if file.format == "NIST":
        with open_binary(source) as stream:
            count = re.search(rb"sample_count -i (\d+)", stream.read(1024))
        is_cut = count is not None and file.frames < int(count[1])
    elif file.format == "OGG":
        # A capture of a broadcast has a hole too, but no broken page.
        is_cut = "reports a hole" in log and "Corrupted bitstream" in log
    else:
        sizes = _LOGGED_SIZE.findall(log)
        is_cut = any(int(found) + 1 < int(stated) < _STREAMED_SIZE for stated, found in sizes)
    if is_cut:
        raise ValueError(TRUNCATED)
