"""Decode with FFmpeg, through PyAV, which is slow to import and is imported only when needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np

from skspk.io._encoded import Source, open_binary
from skspk.io._leftovers import holds_a_file
from skspk.io._limits import (
    CONVERT,
    END_TOLERANCE,
    HEADERLESS,
    TRUNCATED,
    check_limit,
    check_rate,
    check_size,
    falls_short,
)
from skspk.io._sound import Header, Sound, join

# Containers that hold their own audio. Playlists would make FFmpeg open other files or URLs.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dtshd,dv,eac3,flac,flv,live_flv,loas,matroska,"
    "mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,sox,swf,tak,truehd,tta,"
    "voc,w64,wav,wtv,wv"
)
# These declare no length, so FFmpeg only guesses it.
_RAW_STREAMS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3", "mpeg", "mpegts", "swf")
_TAG = re.compile(rb"ID3[\2-\4]|APETAGEX|TAG[^\1-\x1f]{30}")
# Bytes that are not audio can pass for a packet, but not for so many in a row.
_CONVINCING_RUN = 4
_LONGEST_FRAMING = 128  # bytes of a container's own between two packets


def read_header(source: Source) -> Header:
    with _open(source) as stream:
        codec = stream.codec_context
        return Header(check_rate(codec.rate), len(codec.layout.channels))


def decode(source: Source, rate: int | None = None) -> Sound:
    """Decode every packet, and bring the audio to one rate: by default, the header's."""
    with _open(source) as stream:
        import av

        codec = stream.codec_context
        rate, n_channels = rate or check_rate(codec.rate), len(codec.layout.channels)
        declared = int((stream.duration or 0) * stream.time_base * rate)
        if stream.container.format.name in _RAW_STREAMS:
            declared = 0
        check_size(declared, n_channels, rate)
        # Browsers' recordings get their duration from a clock, and may skip silences.
        clocked = (stream.container.duration or 0) / av.time_base
        clocked *= _is_audio_in(stream.container, "matroska,webm", "flv")
        sounds, seconds, reached, n_samples = [], 0.0, 0.0, 0
        for (_, layout, own_rate), frames in groupby(_frames(stream, source), _parameters):
            to_float, blocks = av.AudioResampler("flt", layout, own_rate), []
            for frame in frames:
                for block in to_float.resample(frame):
                    blocks.append(block.to_ndarray().reshape(block.samples, -1))
                seconds += frame.samples / own_rate
                reached = max(seconds, frame.time or 0)
                n_samples += frame.samples * len(frame.layout.channels)
                check_limit(seconds, n_samples)  # The header's rate and channels may not last.
                check_size(int(seconds * rate), n_channels, rate)
            sounds.append(Sound(np.concatenate(blocks), own_rate))
    if falls_short(seconds * rate, declared, rate) or reached < 0.9 * clocked - 0.5:
        raise ValueError(TRUNCATED)
    return join(sounds or [Sound(np.empty((0, n_channels), np.float32), rate)], rate)


def _is_audio_in(container: Any, *formats: str) -> bool:
    return container.format.name in formats and len(container.streams) == 1


def _parameters(frame: Any) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _frames(stream: Any, source: Source) -> Iterator[Any]:
    """Yield frames, passing over tags and stray packets, but not over lost audio."""
    import av

    n_bytes, seconds, lost = 0, 0.0, 0.0
    n_failed = 0  # bytes since the last audio
    position, sync = 0, b""  # the place and the first bytes of the last audio
    is_cut = False  # whether the last packet was the start of a frame
    doubtful: list[Any] = []  # the frames since the last packet that failed
    # Matroska's demuxer steps over damage in silence, which only the packets' places betray.
    is_dense = _is_audio_in(stream.container, "matroska,webm")
    end = None  # of the last packet
    for packet in stream.container.demux(stream):
        if is_dense and packet.size and packet.pos is not None:
            if end is not None and packet.pos - end > _LONGEST_FRAMING:
                n_failed += packet.pos - end
            end = max(end or 0, packet.pos) + packet.size
        try:
            frames = packet.decode()
        except av.FFmpegError:
            is_cut = not n_failed and (packet.is_corrupt or bytes(packet)[:2] == sync)
            n_failed, doubtful = n_failed + packet.size, []
            continue
        if not frames:
            continue
        is_cut = False
        if n_failed:
            doubtful += frames
            if len(doubtful) < _CONVINCING_RUN:
                continue
            frames, doubtful = doubtful, []
        n_bytes += packet.size * (len(frames) if n_failed else 1)
        seconds += sum(frame.samples / frame.sample_rate for frame in frames)
        if n_failed and not _holds_tag(source, position, packet.pos or 0):
            lost += n_failed * seconds / n_bytes
            if lost > END_TOLERANCE:
                raise ValueError(f"is damaged before {seconds:.1f} s. Copy it again, or {CONVERT}")
        n_failed, position, sync = 0, packet.pos or position, bytes(packet)[:2]
        yield from frames
    if is_cut:
        raise ValueError(f"is truncated: it ends within a frame. Copy it again, or {CONVERT}")
    if n_failed and not seconds:
        raise ValueError(f"is damaged: none of it can be decoded. Copy it again, or {CONVERT}")


def _holds_tag(source: Source, start: int, stop: int) -> bool:
    with open_binary(source) as file:
        file.seek(start)
        return bool(_TAG.search(file.read(max(0, stop - start))))


@contextmanager
def _open(source: Source) -> Iterator[Any]:
    """Yield the first audio stream of a local file."""
    import av

    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    # Before version 19, PyAV fails on tags that are not UTF-8, unless it is told otherwise.
    is_old = int(av.__version__.partition(".")[0]) < 19
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if is_old else {}
    # Given an open file, FFmpeg never takes the name for a URL.
    with open_binary(source) as file:
        is_sphere = (head := file.read(64)).startswith(b"NIST")
        convert = "convert it: sph2pipe -p -f wav FILE out.wav" if is_sphere else CONVERT
        file.seek(0)
        try:
            with av.open(file, "r", container_options=options, **lenient) as container:
                if not container.streams.audio or container.streams.audio[0].codec_context is None:
                    raise ValueError(
                        "has no audio in an encoding that soundfile or FFmpeg knows. "
                        + (f"To use it, {convert}" if is_sphere else "Export it as 16-bit WAV.")
                    )
                if not container.streams.audio[0].codec_context.rate:
                    raise OSError(0, "no sample rate")  # Some bytes passed for an MP3's frame.
                yield container.streams.audio[0]
        except (av.FFmpegError, OSError) as error:
            cause = f"it is damaged, or not audio in a known format. Remove it, or {convert}"
            if not holds_a_file(head):
                cause = f"it is headerless, damaged, or not audio in a known format. {HEADERLESS}"
            raise ValueError(f"cannot be decoded ({error.strerror}): {cause}") from error
