"""Conversations: real meetings, and real patterns of turns filled with readers' voices."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from benchmarks.common import MANIFEST
from benchmarks.decisions import channels
from skspk.datasets import load_corpus
from skspk.io import Turn, read_rttm

DATA = MANIFEST.parent.parent
RATE, SECONDS, MOST_PEOPLE = 16000, 180, 7
# Settings were chosen on one half of the patterns, readers and meetings. The other is reported.
HALVES = {"choosing": slice(0, None, 2), "reporting": slice(1, None, 2), "all": slice(None)}
CORPORA = "librispeech", "phones", "commands", "languages"
CHANNELS = {
    "clean": lambda samples, rng: samples,
    "room": lambda samples, rng: channels._mix(
        channels.room(samples, rng)[0], rng.standard_normal(len(samples)), snr=20
    )[0],
    "gsm": lambda samples, rng: soxr.resample(*channels.gsm(samples, rng), RATE)[: len(samples)],
}


class Conversation(NamedTuple):
    name: str
    samples: NDArray
    turns: list[Turn]


def meetings(half: str) -> list[Conversation]:
    paths = sorted((DATA / "conversations" / "meetings").glob("*.ogg"))[HALVES[half]]
    return [
        Conversation(p.stem, soundfile.read(p, dtype="float32")[0], _turns(p.with_suffix(".rttm")))
        for p in paths
    ]


def _turns(path) -> list[Turn]:
    (turns,) = read_rttm(path).values()
    return turns


@cache
def readers(half: str) -> dict[str, list[list[str]]]:
    """The files of each session, the longest first, of readers whom no pretrained system knows."""
    corpus, found = load_corpus(MANIFEST), defaultdict(lambda: defaultdict(list))
    corpus = corpus[corpus.role != "background"]
    for path, speaker, session in zip(corpus.data, corpus.speaker, corpus.session, strict=True):
        found[str(speaker)][session].append(path)
    names = sorted(found)[HALVES[half]]
    return {name: sorted(found[name].values(), key=len, reverse=True) for name in names}


@cache
def speech_of(half: str, reader: str) -> NDArray:
    """All of a reader's speech at one level, less the pauses of over 0.2 s."""
    parts = []
    for session in readers(half)[reader]:
        samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in session])
        frames = samples[: len(samples) // 160 * 160].reshape(-1, 160)
        power = (frames**2).mean(axis=1)
        is_loud = power > max(0.003 * np.quantile(power, 0.9), 4 * np.quantile(power, 0.05))
        speech = frames[maximum_filter1d(is_loud, 21)].ravel()
        parts.append(0.05 * speech / speech.std())
    return np.concatenate(parts)


def patterns(half: str) -> list[tuple[str, list[Turn]]]:
    """The first three minutes of each real pattern, those with the most turns first."""
    found = []
    for path in sorted((DATA / "conversations" / "turns").glob("*.rttm"))[HALVES[half]]:
        turns = [Turn(a, min(b, SECONDS), who) for a, b, who in _turns(path) if a < SECONDS]
        if len({turn.speaker for turn in turns}) <= MOST_PEOPLE:
            found.append((path.stem, turns))
    return sorted(found, key=lambda pattern: -len(pattern[1]))


def fill(half: str, name: str, pattern: list[Turn], channel: str, seed: int) -> Conversation:
    """Give each person of a pattern a reader who has speech enough, and mix them in one channel."""
    rng, needs = np.random.default_rng(seed), defaultdict(float)
    for start, end, who in pattern:
        needs[who] += end - start
    free, mix, turns = list(rng.permutation(list(readers(half)))), np.zeros(SECONDS * RATE), []
    for who in sorted(needs, key=needs.get, reverse=True):
        reader = max(free, key=lambda name: min(len(speech_of(half, name)), needs[who] * RATE + 99))
        free.remove(reader)
        speech = speech_of(half, reader) * 10 ** (rng.uniform(-3, 3) / 20)
        for start, end, _ in (turn for turn in pattern if turn.speaker == who):
            first = round(start * RATE)
            said, speech = np.split(speech, [round(end * RATE) - first])
            mix[first : first + len(said)] += said
            turns += [Turn(start, start + len(said) / RATE, str(reader))] * (len(said) > 0)
    mix = mix[: round(max(turn.end for turn in turns) * RATE)]
    mix += 2e-4 * rng.standard_normal(len(mix))
    return Conversation(name, np.float32(CHANNELS[channel](np.float32(mix), rng)), sorted(turns))


def simulated(half: str, channel: str, size: int = 8) -> list[Conversation]:
    """Each channel has its own patterns, as far as there are enough, and its own readers."""
    first, found = list(CHANNELS).index(channel), patterns(half)
    rows = np.arange(first, first + size * len(CHANNELS), len(CHANNELS))
    return [fill(half, *found[row % len(found)], channel, int(row)) for row in rows]


def monologues(half: str, size: int = 21) -> list[Conversation]:
    """One reader in one session, with their own pauses, through each channel in turn."""
    found = []
    for row, (name, (session, *_)) in enumerate(list(readers(half).items())[:size]):
        samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in session])
        channel = list(CHANNELS.values())[row % len(CHANNELS)]
        samples = np.float32(channel(samples[: 60 * RATE], np.random.default_rng(row)))
        found.append(Conversation(name, samples, [Turn(0, len(samples) / RATE, name)]))
    return found


def clips(half: str, name: str, size: int = 200) -> tuple[NDArray, NDArray]:
    """Files outside a corpus's background, and their speakers: up to 14 of each in turn."""
    corpus, rng = load_corpus(DATA / name / "manifest.csv"), np.random.default_rng(0)
    corpus = corpus[corpus.role != "background"]
    groups = corpus.language if name == "languages" else corpus.speaker
    corpus = corpus[np.isin(groups, np.unique(groups)[HALVES[half]])]
    rows = [
        rng.permutation(np.flatnonzero(corpus.speaker == speaker))[:14]
        for speaker in rng.permutation(np.unique(corpus.speaker))
    ]
    rows = rng.permutation(np.concatenate(rows)[:size])
    return corpus.data[rows], corpus.speaker[rows]
