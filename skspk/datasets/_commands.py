"""Work out what a command in ``wav.scp`` would put out, without running it.

Only options that are known to leave the sound alone, to pick or mix channels, or to resample are
understood. Any other makes the command unknown.
"""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from skspk._base.messages import quote

_STREAMS = ("-", "pipe:", "pipe:0", "pipe:1", "/dev/stdin", "/dev/stdout")
_QUIET = re.compile(r"\s2>\s*/dev/null(?=[\s|])")
_SHELL_SYNTAX = re.compile(r"[;&<>$`]")
_RATE = r"(?P<rate>\d{1,6}(?:\.\d+)?)(?P<kilo>k)?"
# The options that are understood, as patterns over one to three words.
_SPH2PIPE = [r"-f (wav|rif)", r"-p", r"-c (?P<from_one>[12])"]
_FLAC = [r"-[cdsf]+", r"--(decode|stdout|silent|totally-silent|force)"]
_FFMPEG_ANYWHERE = [
    r"-(v|loglevel|threads) \S+",
    r"-(nostdin|hide_banner|nostats|y|vn|sn|dn|bitexact)",
]
_FFMPEG_INPUT = [*_FFMPEG_ANYWHERE, r"-f (wav|flac|mp3|ogg)"]
_FFMPEG_OUTPUT = [
    *_FFMPEG_ANYWHERE,
    r"-f (wav|sox|flac)",
    r"-(acodec|c:a|codec:a) pcm_(s16|s24|s32|f32)le",
    r"-(ab|b:a) \S+",  # PCM has no bit rate to set
    r"-sample_fmt s(16|32)",
    r"-map_metadata -1",
    rf"-ar {_RATE}",
    r"-ac (?P<mix>(?P<last>1))",
    r"-map_channel 0\.0\.(?P<from_zero>\d\d?)",
    r"-(af|filter:a) pan=(mono|1c)\|c0=c(?P<from_zero>\d\d?)",
]
_SOX_INPUT = [r"-(q|V\d?|D|R)", r"--(no-dither|ignore-length)", r"(-t ?|--type[ =])(?!raw)\w+"]
_SOX_OUTPUT = [
    *_SOX_INPUT[:2],
    r"(-t ?|--type[ =])(wav|wavpcm|sox|flac)",
    r"(-b ?|--bits[ =])(16|24|32)",
    r"(-e ?|--encoding[ =])(signed(-integer)?|float(ing-point)?)",
    rf"(-r ?|--rate[ =]){_RATE}",
    r"(-c ?|--channels[ =])(?P<mix>(?P<last>1))",
]
_SOX_EFFECTS = [
    r"remix (?P<from_one>[1-9]\d?)",
    r"remix (?P<mix>-)",
    r"channels (?P<mix>1)",
    rf"rate( -[hv])? {_RATE}",
]
# What follows each program's name: lists of options, and between them the words that it needs.
_PROGRAMS: dict[str, list[list[str] | str]] = {
    "cat": ["INPUT"],
    "ffmpeg": [_FFMPEG_INPUT, "-i", "INPUT", _FFMPEG_OUTPUT, "OUTPUT", _FFMPEG_ANYWHERE],
    "flac": [_FLAC, "INPUT", _FLAC],
    "sox": [_SOX_INPUT, "INPUT", _SOX_OUTPUT, "OUTPUT", _SOX_EFFECTS],
    "sph2pipe": [_SPH2PIPE, "INPUT", _SPH2PIPE],
}
_Option = dict[str, str]


class UnknownCommand(ValueError):
    """The command does more than decode one file. The message says what."""


@dataclass(frozen=True)
class Decoding:
    """One file, with the channel taken from it and the lowest rate that it passes through."""

    file: str
    channel: int | str | None = None
    rate: float | None = None
    is_lenient: bool = False  # whether a mono file will do for any channel


def read_command(command: str) -> Decoding:
    """Follow a pipeline such as ``sph2pipe -c 2 a.sph | sox - -t wav - |``."""
    decoding = None
    for program, *words in _stages(command):
        name = PurePosixPath(program).name
        if name not in _PROGRAMS:
            raise UnknownCommand(f"we do not know the program {quote(name)}")
        source, options = _parse(words, _PROGRAMS[name])
        if (source in _STREAMS) == (decoding is None):
            raise UnknownCommand("it does not read exactly one file")
        decoding = decoding or Decoding(source, is_lenient=name == "sph2pipe")
        for option in options:
            decoding = _apply(decoding, option)
    assert decoding  # there is at least one stage
    return decoding


def _stages(command: str) -> list[list[str]]:
    command = _QUIET.sub("", command)
    if _SHELL_SYNTAX.search(command):
        raise UnknownCommand("it needs a shell")
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    stages: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "|":
                stages.append([])
            else:
                stages[-1].append(word)
    except ValueError:
        raise UnknownCommand("a quotation mark is not closed") from None
    if stages.pop() or not stages or not all(stages):
        raise UnknownCommand("it is not a pipeline that ends in |")
    return stages


def _apply(decoding: Decoding, option: _Option) -> Decoding:
    if "rate" in option:
        rate = float(option["rate"]) * (1000 if option["kilo"] else 1)
        return replace(decoding, rate=min(rate, decoding.rate or rate))
    if "mix" in option:
        return replace(decoding, channel="mix") if decoding.channel is None else decoding
    if not option:
        return decoding
    channel = int(option["from_one"]) - 1 if "from_one" in option else int(option["from_zero"])
    if decoding.channel is not None and channel:
        raise UnknownCommand("it picks a second channel where only one is left")
    return replace(decoding, channel=channel) if decoding.channel is None else decoding


def _take(words: list[str], known: list[str]) -> list[_Option]:
    """Remove the known options from the front of `words`, and return their fields."""
    options: list[_Option] = []
    while True:
        phrases = [" ".join(words[:length]) for length in (3, 2, 1) if length <= len(words)]
        matches = (re.fullmatch(option, phrase) for phrase in phrases for option in known)
        if (match := next(filter(None, matches), None)) is None:
            return options
        options.append(match.groupdict())
        del words[: len(phrases) - phrases.index(match.string)]


def _parse(words: list[str], grammar: list[list[str] | str]) -> tuple[str, list[_Option]]:
    """Return what a program reads, and what it does to it."""
    source, options = "", []
    for part in grammar:
        if isinstance(part, list):
            options += _take(words, part)
        elif not words:
            raise UnknownCommand("it names no input or no output")
        elif part == "INPUT" and (words[0] == "-" or not words[0].startswith("-")):
            source = words.pop(0)
        elif words[0] in (_STREAMS if part == "OUTPUT" else [part]):
            del words[0]
        else:
            break
    if words:
        raise UnknownCommand(f"{quote(words[0])} may change the sound")
    # The output is mixed down after channels are picked, wherever that option stands.
    return source, sorted(options, key=lambda option: "last" in option)
