"""Signs of audio past what a header declares, where libsndfile and FFmpeg both stop unawares."""

import re
import zlib
from collections.abc import Iterator
from mmap import mmap

Content = bytes | mmap

_OGG_START = b"OggS\0\2"
# How files start: some bytes to search for, how far in they lie, and a pattern to make sure.
_STARTS = [
    (b"WAVE", 8, rb"(RIFF|RIFX|RF64)....WAVE"),
    (b"riff.\x91\xcf\x11", 0, rb""),
    (b"FORM", 0, rb"FORM....AIF[FC]"),
    (b".snd\0\0", 0, rb".{12}\0\0\0"),
    (b"caff\0\1\0\0", 0, rb""),
    (b"NIST_1A\n", 0, rb""),
    # Ogg and Matroska wrap FLAC's header.
    (b"fLaC", 0, rb"(?<!\x7fFLAC....)(?<!\x63\xa2.)fLaC[\0\x80]\0\0\x22"),
    (_OGG_START, 0, rb""),
    (b"ftyp", 4, rb"\0\0\0.ftyp(?!hei|avif|mif1)"),
    (b"\x1aE\xdf\xa3", 0, rb".{5,12}B\x86"),
    (b"0&\xb2u\x8ef\xcf\x11", 0, rb""),
    (b"#!AMR", 0, rb"#!AMR(-WB)?\n"),
    # A raw stream after another's APE tag, in whose pictures FFmpeg would lose its way.
    (b"APETAGEX", -32, rb"(?<=[\0\x80]\0{8})\xff[\xe0-\xff]"),
]
# These compressors keep the header of the file that they compressed.
_ARCHIVES = (b"wvpk", b"MAC ", b"ajkg")
_KNOWN_METADATA = re.compile(
    rb"ID3[\2-\4]|TAG|APETAGEX|LYRICSBEGIN|LIST|id3 |.{4}\xf3\xac\xd3|list"
)
_TEXT_OR_ZEROS = re.compile(rb"[\t\n\r -~]*+\0*+")
_CHUNK = re.compile(rb"[ -~]{4}(....)", re.S)
_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_ID3 = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", re.S)
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")


def file_starts(content: Content) -> list[int]:
    """Where each file begins, in files that were joined byte to byte. The first is at 0."""
    if content[:4] in _ARCHIVES:
        return [0]
    starts = list(_headers(content))
    # FFmpeg reads on through joined MP3s by itself, but not into one that follows another format.
    starts += _mp3s(content, min(starts, default=len(content)))
    return [0, *sorted({start for start in starts if start > body_start(content)})]


def body_start(content: Content) -> int:
    """Where a file starts, after its leading tag if it has one."""
    return _after_tag(content, 0) if _ID3.match(content) else 0


def holds_a_file(rest: bytes) -> bool:
    """Whether another file starts in the last bytes of one."""
    return bool([*_headers(rest), *_mp3s(rest, 0)])


def _headers(content: Content) -> Iterator[int]:
    for text, depth, pattern in _STARTS:
        at = max(depth, 0) - 1
        while (at := content.find(text, at + 1)) >= 0:
            # The streams of one Ogg file start on consecutive pages.
            page = content.rfind(b"OggS\0", 0, at) if text == _OGG_START else -1
            is_sibling = page >= 0 and content[page : page + len(text)] == text
            if re.compile(pattern, re.S).match(content, at - depth) and not is_sibling:
                yield at - depth


def _mp3s(content: Content, start: int) -> list[int]:
    tags = [tag.start() for tag in _ID3.finditer(content, start)]
    frames = {_after_tag(content, at): at for at in tags}
    tagged = [at for frame, at in frames.items() if _MP3_FRAME.match(content, frame)]
    return tagged + [at for at in _length_frames(content, start) if at not in frames]


def _length_frames(content: Content, start: int) -> Iterator[int]:
    """Encoders open an MP3 with an otherwise empty frame that gives its length."""
    for word in (b"Xing\0\0\0", b"Info\0\0\0"):
        at = start
        while (at := content.find(word, at + 1)) >= 0:
            for frame in (at - 4 - n_side for n_side in (9, 17, 32)):
                is_in_a_wav = content[max(0, frame - 8) : frame][:4] == b"data"
                is_empty = frame >= start and not any(content[frame + 4 : at])
                if is_empty and _MP3_FRAME.match(content, frame) and not is_in_a_wav:
                    yield frame


def _after_tag(content: Content, at: int) -> int:
    size = content[at + 6 : at + 10]
    return at + 10 + sum(byte << 7 * place for place, byte in enumerate(size[::-1]))


def is_metadata(rest: bytes) -> bool:
    """Whether the bytes after the declared samples are a chunk, a tag, text or padding."""
    if len(rest) < 8 or _TEXT_OR_ZEROS.fullmatch(rest) or rest[-32:-24] == b"APETAGEX":
        return True
    for at in (0, 1):  # Chunks start on even bytes.
        chunk = _CHUNK.match(rest, at)
        size = chunk and min(int.from_bytes(chunk[1], "little"), int.from_bytes(chunk[1], "big"))
        if _KNOWN_METADATA.match(rest, at) or (size is not None and size <= len(rest) - 8):
            return True
    return False


def flac_goes_on(content: Content, length: int) -> bool:
    """Whether a frame, or another file, seems to follow the frame in which ``length`` ends."""
    at = content.find(b"fLaC")
    n_frames = -(-length // max(16, int.from_bytes(content[at + 10 : at + 12], "big")))
    last = _flac_frame(n_frames - 1).search(content, at)
    if last is None:  # Its frames vary in size, so they are not numbered.
        return len(file_starts(content)) > 1
    rest = content[last.start() :]
    return bool(_flac_frame(n_frames).search(rest)) or holds_a_file(rest)


def _flac_frame(number: int) -> re.Pattern[bytes]:
    coded = chr(min(number, 0x10FFFF)).encode("utf-8", "surrogatepass")
    return re.compile(rb"\xff\xf8.." + re.escape(coded), re.S)


def ogg_end(content: Content) -> int | None:
    """Where an Ogg file's last page ends, or None if it is broken or others were lost after it."""
    at = content.rfind(b"OggS\0")
    table = at + 27
    if at < 0 or table > len(content):
        return None
    sizes = content[table : table + content[table - 1]]
    end = table + len(sizes) + sum(sizes)
    # Ogg's checksum is zlib's with every bit order reversed, over a page without the checksum.
    page = (content[at : at + 22] + bytes(4) + content[at + 26 : end]).translate(_MIRROR)
    checksum = (zlib.crc32(page, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4, "big").translate(_MIRROR)
    # Live recorders do not mark their last page, but nothing follows it.
    is_last = end == len(content) or content[at + 5] & 4
    return end if is_last and checksum == content[at + 22 : at + 26] else None
