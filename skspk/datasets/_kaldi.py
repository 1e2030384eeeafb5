"""List a Kaldi data directory."""

import re
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

from numpy.typing import NDArray

from skspk._base.messages import name_file, quote
from skspk._base.names import normal_form
from skspk.datasets._commands import Decoding, UnknownCommand, read_command
from skspk.datasets._extras import Extras
from skspk.datasets._utterances import Utterance, read_speaker
from skspk.io import Recording
from skspk.io._decode import Header, read_header
from skspk.io.kaldi import Entry, find_file, is_command, read_entry, read_keyed

VECTOR_INDEXES = ("xvector.scp", "ivector.scp", "embedding.scp", "embeddings.scp")
_TIME = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SEGMENT = re.compile(rf"(\S+)\s+({_TIME})\s+(-?{_TIME})(?:\s+(\d{{1,9}}))?", re.ASCII)
_EXTRA_TABLE = re.compile(r"(?!spk2utt$|spk2gender$|utt2spk$)(spk|utt)2([\w-]+)")
_SIDES = {"a": 0, "1": 0, "b": 1, "2": 1}
_WIDE_BAND = 16_000  # Hz; front ends resample anything faster to this themselves


class _NoAudio(ValueError):
    """A recording is a command that we cannot stand in for, or there is no wav.scp."""


def is_kaldi(folder: Path) -> bool:
    return any((folder / n).exists() for n in ("utt2spk", "wav.scp", "feats.scp", *VECTOR_INDEXES))


def list_kaldi(
    folder: Path, features: bool, index: str | None = None
) -> tuple[list[Utterance], Extras]:
    """List the audio, or else the arrays. `index` chooses one ``.scp`` file."""
    directory = _Directory(folder)
    if not directory["utt2spk"]:
        raise ValueError(
            f"{folder} has no speakers. Write utt2spk, with an utterance and its speaker a line."
        )
    arrays = next((n for n in ("feats.scp", *VECTOR_INDEXES) if (folder / n).exists()), None)
    if features:
        index = index or arrays or "feats.scp"
    try:
        utterances = directory.utterances(index or "wav.scp")
    except (_NoAudio, FileNotFoundError):
        if index or arrays is None:
            raise
        utterances = directory.utterances(arrays)
    return utterances, directory.extras(utterances)


class _Directory(dict[str, dict[str, Entry]]):
    """The lists of a data directory, each read on first use. An absent one is empty."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # A recording has many segments.
        self.audio, self.is_mono = cache(self._audio), cache(_is_mono)

    def __missing__(self, name: str) -> dict[str, Entry]:
        self[name] = read_keyed(self.folder / name) if (self.folder / name).exists() else {}
        return self[name]

    def entry(self, name: str, key: str) -> Entry:
        if key not in self[name]:
            raise ValueError(
                f"{self.folder / name} has no line for {quote(key)}. "
                "Add one, or run Kaldi's utils/fix_data_dir.sh."
            )
        return self[name][key]

    def utterances(self, index: str) -> list[Utterance]:
        if index == "wav.scp" and not self[index]:
            raise _NoAudio(
                f"{self.folder} lists no audio, features or vectors. "
                "Add wav.scp, feats.scp or xvector.scp."
            )
        for name in self["segments" if index == "wav.scp" and self["segments"] else index]:
            self.entry("utt2spk", name)  # or the utterance would be dropped unnoticed
        sexes = {normal_form(name): entry.value for name, entry in self["spk2gender"].items()}
        utterances = []
        for name, entry in self["utt2spk"].items():
            speaker = read_speaker(*entry)
            recording, segment = self.segment(name)
            call, side = self.call(recording)
            data: str | Recording | NDArray
            if index == "wav.scp":
                data = self.part(name, segment, side)
            else:
                data = read_entry(self.entry(index, name), self.folder)
            utterances.append(Utterance(name, data, speaker, call, sex=sexes.get(speaker, "")))
        return utterances

    def extras(self, utterances: list[Utterance]) -> Extras:
        """Read tables such as ``spk2age`` and ``utt2lang``, which need not list everyone."""
        extras = []
        for path in sorted(self.folder.iterdir()):
            if not ((match := _EXTRA_TABLE.fullmatch(path.name)) and path.is_file()):
                continue
            try:
                values = {normal_form(key): entry.value for key, entry in self[path.name].items()}
            except ValueError as error:  # the corpus is usable without it
                warnings.warn(f"{error} Until then the table is left out.", stacklevel=4)
                continue
            keys = (u.speaker if match[1] == "spk" else normal_form(u.name) for u in utterances)
            extras.append((match[2], [values.get(key, "") for key in keys]))
        return extras

    def segment(self, name: str) -> tuple[str, Recording]:
        """Return an utterance's recording, and its part of that recording."""
        if not self["segments"]:
            return name, Recording(name)
        entry = self.entry("segments", name)
        match = _SEGMENT.fullmatch(entry.value)
        if not match or -1 != float(match[3]) <= float(match[2]):
            raise ValueError(
                f"{entry.where}: {quote(entry.value)} is not a segment. "
                "Write 'utterance recording start end', with times like 12.5, the earlier first."
            )
        recording, start, end, channel = match.groups()
        times = float(start), None if float(end) == -1 else float(end)
        return recording, Recording(recording, int(channel) if channel else None, *times)

    def call(self, recording: str) -> tuple[str, int | None]:
        """Return the call that a recording is one side of, and which side."""
        if not (entry := self["reco2file_and_channel"].get(recording)):
            return recording, None
        call, *side = entry.value.split()
        if len(side) != 1 or side[0].lower() not in _SIDES:
            raise ValueError(f"{entry.where}: write 'recording file side', with side A or B.")
        return call, _SIDES[side[0].lower()]

    def part(self, name: str, segment: Recording, side: int | None) -> str | Recording:
        """A segment's channel counts among those that the recording's command puts out."""
        path, channel = self.audio(str(segment.path))
        if channel is not None and segment.channel:
            raise ValueError(
                f"{self['segments'][name].where}: there is no channel {segment.channel}, as the "
                "recording's command puts out only one. Write 0, or nothing."
            )
        if channel is None:
            channel = segment.channel
        # Side B may already have been saved as a file of its own.
        if channel is None and side is not None and not self.is_mono(path):
            channel = side
        part = replace(segment, path=path, channel=channel)
        return path if part == Recording(path) else part

    def _audio(self, recording: str) -> tuple[str, int | str | None]:
        """Return a recording's file, and the channel that its command picks."""
        value, _ = entry = self.entry("wav.scp", recording)
        try:
            decoding = read_command(value) if is_command(value) else Decoding(value)
        except UnknownCommand as error:
            raise _refusal(entry, str(error)) from None
        if (found := find_file(decoding.file, self.folder)) is None:
            raise FileNotFoundError(
                f"{entry.where}: there is no file {name_file(decoding.file)}. Correct the path."
            )
        path, rate = str(found), decoding.rate
        if rate and rate < _WIDE_BAND and (header := _header(path)) and rate < header.rate:
            raise _refusal(entry, f"it lowers the rate from {header.rate} to {rate:g} Hz")
        # sph2pipe gives a mono file's only channel, whichever is asked for.
        is_moot = decoding.channel == 1 and decoding.is_lenient and _is_mono(path)
        return path, 0 if is_moot else decoding.channel


def _refusal(entry: Entry, reason: str) -> _NoAudio:
    return _NoAudio(
        f"{entry.where}: {quote(entry.value)} is a command, and commands are never run. We cannot "
        f"stand in for it: {reason}. Run it yourself, and name the WAV file that it makes."
    )


def _is_mono(path: str) -> bool:
    return (header := _header(path)) is not None and header.n_channels == 1


def _header(path: str) -> Header | None:
    try:
        return read_header(path)
    except ValueError:  # reported if the file is ever read
        return None
