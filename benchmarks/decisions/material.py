"""The speech and the other sounds that decisions are measured on, cut into clips."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import soundfile
from numpy.typing import NDArray

from benchmarks.common import MANIFEST

DATA = MANIFEST.parent.parent
RATE = 16000
ENROLMENT_SECONDS, CLIP_SECONDS, ADULT_AGE = 15, 5, 16
HALVES = {"reporting": slice(1, None, 2), "choosing": slice(0, None, 2), "all": slice(None)}

Audio = tuple[NDArray, int]
Channel = Callable[[NDArray, np.random.Generator], Audio]


class Group(NamedTuple):
    """People who are tried against each other: the clips that enrol some, and everyone's tests."""

    enrolments: dict[str, list[Audio]]
    clips: list[Audio]
    speakers: NDArray


@dataclass(frozen=True)
class People:
    """Each speaker's speech at 16 kHz. Those with nothing to enrol on are always strangers."""

    enrolment: dict[str, NDArray]
    sessions: dict[str, list[NDArray]]

    def first(self, n_speakers: int) -> Self:
        """The same tests, with only the first speakers to enrol."""
        return replace(self, enrolment=dict(list(self.enrolment.items())[:n_speakers]))

    def enrolments(
        self, channel: Channel, n_clips: int = 1, seconds: float | None = None
    ) -> dict[str, list[Audio]]:
        """Each speaker's speech in ``n_clips`` equal parts, or the middle ``seconds`` of each."""
        rng = np.random.default_rng(0)
        return {
            name: [channel(middle(part, seconds), rng) for part in np.array_split(speech, n_clips)]
            for name, speech in self.enrolment.items()
        }

    def tests(
        self, channel: Channel, n_clips: int, seconds: float = CLIP_SECONDS
    ) -> tuple[list[Audio], NDArray]:
        """Up to ``n_clips`` of each speaker, from their sessions in turn; and their speakers."""
        rng, clips, speakers = np.random.default_rng(1), [], []
        # A short clip is the middle of a usual one, or many would be a file's opening silence.
        whole = max(seconds, CLIP_SECONDS)
        for name, sessions in self.sessions.items():
            in_turn = chain(*zip_longest(*(cut(own, whole) for own in sessions)))
            for clip in [clip for clip in in_turn if clip is not None][:n_clips]:
                clips.append(channel(middle(clip, seconds), rng))
                speakers.append(name)
        return clips, np.array(speakers)


def middle(samples: NDArray, seconds: float | None) -> NDArray:
    length = len(samples) if seconds is None else min(len(samples), round(seconds * RATE))
    return samples[(len(samples) - length) // 2 :][:length]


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
def readers(half: str = "reporting") -> People:
    """LibriSpeech's speakers. The choosing half chose the defaults, and the other is reported."""
    rows = _table(DATA / "librispeech" / "manifest.csv")
    enrolled, tested = (
        {row["speaker"] for row in rows if row["role"] == role} for role in ("enroll", "test")
    )
    chosen = {*sorted(enrolled)[HALVES[half]], *sorted(tested - enrolled)[HALVES[half]]}
    return _people("librispeech", (row for row in rows if row["speaker"] in chosen))


def _group(corpus: str, rows: Iterable[dict[str, str]]) -> Group:
    """The files as they are, each a clip."""
    enrolments, clips, speakers = defaultdict(list), [], []
    for row in rows:
        if row["role"] == "enroll":
            enrolments[row["speaker"]].append((read([DATA / corpus / row["path"]]), RATE))
        elif row["role"] == "test":
            clips.append((read([DATA / corpus / row["path"]]), RATE))
            speakers.append(row["speaker"])
    return Group(dict(enrolments), clips, np.array(speakers))


def _half_of(corpus: str, column: str, half: str) -> list[dict[str, str]]:
    """The rows outside the background that have every other value of a column."""
    rows = [row for row in _table(DATA / corpus / "manifest.csv") if row["role"] != "background"]
    chosen = sorted({row[column] for row in rows})[HALVES[half]]
    return [row for row in rows if row[column] in chosen]


@cache
def on_phones(half: str, who: str = "everyone") -> Group:
    """``"adults"``, ``"children"`` or ``"everyone"``. Each has one session, so misses are kind."""
    ages = {"children": range(ADULT_AGE), "adults": range(ADULT_AGE, 150), "everyone": range(150)}
    rows = _half_of("phones", "speaker", half)
    return _group("phones", (row for row in rows if int(row["age"]) in ages[who]))


@cache
def commands(half: str, words: str) -> Group:
    """Everyone enrols on one phrase, and is tested on the ``"same"`` words or on ``"other"``."""
    rows = _half_of("commands", "speaker", half)
    return _group("commands", (r for r in rows if r["role"] == "enroll" or r["words"] == words))


@cache
def single_words(half: str) -> Group:
    """As with digits: ten words enrol, each a clip, and a test is four of them, said again."""
    same, other, rng = commands(half, "same"), commands(half, "other"), np.random.default_rng(0)
    enrolments, clips = {}, []
    for name, (first, *_) in same.enrolments.items():
        again, more = (
            [g.clips[i] for i in np.flatnonzero(g.speakers == name)] for g in (same, other)
        )
        enrolled, later = (
            [word for samples, _ in files for word in np.array_split(samples, 5)]
            for files in ([first, more[0]], [*again[1:], *more[1:]])
        )
        enrolments[name] = [(word, RATE) for word in enrolled]
        for _ in range(5):
            clips.append((np.concatenate([later[i] for i in rng.permutation(20)[:4]]), RATE))
    return Group(enrolments, clips, np.repeat(list(enrolments), 5))


@cache
def languages(half: str) -> list[Group]:
    """The speakers of each language. Impostors of another would be too easy."""
    rows = _half_of("languages", "language", half)
    names = sorted({row["language"] for row in rows})
    return [_group("languages", (r for r in rows if r["language"] == name)) for name in names]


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
