"""The speech and the other sounds that decisions are measured on, cut into clips."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self

import numpy as np
import soundfile
from numpy.typing import NDArray

from benchmarks.common import MANIFEST

DATA = MANIFEST.parent.parent
RATE = 16000
ENROLMENT_SECONDS, CLIP_SECONDS, ADULT_AGE = 15, 5, 16
HALVES = {"confirming": slice(1, None, 2), "choosing": slice(0, None, 2), "all": slice(None)}

Audio = tuple[NDArray, int]
Channel = Callable[[NDArray, np.random.Generator], Audio]


@dataclass(frozen=True)
class People:
    """Each speaker's speech at 16 kHz. Those with nothing to enrol on are always strangers."""

    enrolment: dict[str, NDArray]
    sessions: dict[str, list[NDArray]]

    def first(self, n_speakers: int) -> Self:
        """The same tests, with only the first speakers to enrol."""
        return replace(self, enrolment=dict(list(self.enrolment.items())[:n_speakers]))

    def enrolments(self, channel: Channel) -> dict[str, Audio]:
        rng = np.random.default_rng(0)
        return {name: channel(speech, rng) for name, speech in self.enrolment.items()}

    def tests(
        self, channel: Channel, n_clips: int, seconds: float = CLIP_SECONDS
    ) -> tuple[list[Audio], NDArray]:
        """Up to ``n_clips`` of each speaker, from their sessions in turn; and their speakers."""
        rng, clips, speakers = np.random.default_rng(1), [], []
        # A short clip is the middle of a usual one, or many would be a file's opening silence.
        whole = max(seconds, CLIP_SECONDS)
        middle = slice(round((whole - seconds) / 2 * RATE), round((whole + seconds) / 2 * RATE))
        for name, sessions in self.sessions.items():
            in_turn = chain(*zip_longest(*(cut(own, whole)[:, middle] for own in sessions)))
            for clip in [clip for clip in in_turn if clip is not None][:n_clips]:
                clips.append(channel(clip, rng))
                speakers.append(name)
        return clips, np.array(speakers)


def cut(samples: NDArray, seconds: float) -> NDArray:
    """Whole clips that do not overlap, one in each row."""
    length = round(seconds * RATE)
    return samples[: len(samples) // length * length].reshape(-1, length)


def read(paths: Iterable[Path]) -> NDArray:
    """The files, end to end."""
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _people(corpus: str, rows: Iterable[dict[str, str]]) -> People:
    enrolment, sessions = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: row["speaker"]):
        path = DATA / corpus / row["path"]
        if row["role"] == "enroll":
            enrolment[row["speaker"]].append(path)
        elif row["role"] == "test":
            sessions[row["speaker"]][row["session"]].append(path)
    return People(
        {name: read(paths)[: ENROLMENT_SECONDS * RATE] for name, paths in enrolment.items()},
        {name: list(map(read, own.values())) for name, own in sessions.items()},
    )


@cache
def readers(half: str = "confirming") -> People:
    """LibriSpeech's speakers. The choosing half chose the defaults, and the other confirms them."""
    rows = _table(DATA / "librispeech" / "manifest.csv")
    enrolled, tested = (
        {row["speaker"] for row in rows if row["role"] == role} for role in ("enroll", "test")
    )
    chosen = {*sorted(enrolled)[HALVES[half]], *sorted(tested - enrolled)[HALVES[half]]}
    return _people("librispeech", (row for row in rows if row["speaker"] in chosen))


@cache
def on_phones(who: str = "everyone") -> People:
    """``"adults"``, ``"children"`` or ``"everyone"``. Each has one session, so misses are kind."""
    ages = {"children": range(ADULT_AGE), "adults": range(ADULT_AGE, 150), "everyone": range(150)}
    rows = _table(DATA / "phones" / "manifest.csv")
    return _people("phones", (row for row in rows if int(row["age"]) in ages[who]))


@cache
def recordings() -> dict[str, dict[str, list[NDArray]]]:
    """Clips without speech, by kind and source. Babies make two kinds, and each piece one."""
    rows = _table(DATA / "noise" / "credits.csv")
    babies = sorted({row["source"] for row in rows if row["kind"] == "baby"})
    found = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: row["path"]):
        path, kind, source = DATA / "noise" / row["path"], row["kind"], row["source"]
        clips = [read([path])]
        if kind == "music":
            kind, clips = f"music, {path.stem}", cut(clips[0], CLIP_SECONDS)
        elif kind == "baby":
            kind += ", first half" if source in babies[: len(babies) // 2] else ", second half"
        found[kind][source].extend(clips)
    return dict(found)


def sounds(kind: str) -> list[NDArray]:
    return list(chain(*recordings()[kind].values()))
