"""Measure who speaks when beside sherpa-onnx, and the grouping of recordings, on one core.

It exits with 1 if a figure is outside what it must be.
"""

import argparse
import copy
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import skspk
from benchmarks.common import hardware, markdown_table
from benchmarks.conversations import material
from benchmarks.conversations.material import CHANNELS, HALVES, RATE
from benchmarks.conversations.peer import NETWORK, run_sherpa
from benchmarks.peers.toolkits import ENVIRONMENTS
from skspk.conversations.turns import name_speakers
from skspk.metrics import diarization_error_rate
from skspk.metrics.diarization import match_speakers

PEER, GMMS, SEGMENTED, BOTH = "sherpa-onnx", "GMMs alone", "Segmentation, GMMs", "Both networks"
# The most mean DER, and the least speed, over the peer's.
MUSTS = {GMMS: (np.inf, 30), SEGMENTED: (1.0, 10), BOTH: (0.85, 4)}
ENOUGH_SECONDS = 10
missed: list[str] = []


def must(text: str, holds: bool) -> str:
    missed.extend([text] * (not holds))
    return text if holds else f"{text} ✗"


def main_speakers(turns: list) -> set:
    seconds: Counter = Counter()
    for start, end, speaker in turns:
        seconds[speaker] += end - start
    return {speaker for speaker, total in seconds.items() if total >= ENOUGH_SECONDS}


def run(diarizer: skspk.Diarizer, conversations: list) -> tuple[list, float]:
    X = [(conversation.samples, RATE) for conversation in conversations]
    diarizer.predict([(X[0][0][: 12 * RATE], RATE)])
    start = time.process_time()
    return diarizer.predict(X), time.process_time() - start


def diarisation(args: argparse.Namespace) -> str:
    sets = {name: material.simulated(args.half, name) for name in CHANNELS}
    sets["meetings"] = material.meetings(args.half)
    everything = [conversation for own in sets.values() for conversation in own]

    def measure(results: list[tuple[list, float]]) -> tuple[list[dict], float, float]:
        errors = [
            diarization_error_rate(
                {i: c.turns for i, c in enumerate(own)}, dict(enumerate(found)), return_parts=True
            )
            for own, (found, _) in zip(sets.values(), results, strict=True)
        ]
        found = [turns for own, _ in results for turns in own]
        pairs = zip(everything, found, strict=True)
        counted = np.mean([len(main_speakers(c.turns)) == len(main_speakers(t)) for c, t in pairs])
        seconds = sum(len(c.samples) for c in everything) / RATE
        return errors, counted, seconds / sum(spent for _, spent in results)

    def mean_der(errors: list[dict]) -> float:
        return np.mean([own["der"] for own in errors])

    def cells(errors: list[dict], most: float = np.inf) -> list[str]:
        return [
            must(
                f"{e['der']:.1%} ({e['confusion']:.1%})",
                name == "meetings" or e["confusion"] <= most,
            )
            for name, e in zip(sets, errors, strict=True)
        ]

    tried = [
        measure([run_sherpa(own, threshold, args.environments) for own in sets.values()])
        for threshold in args.thresholds
    ]
    errors, counted, peer_speed = min(tried, key=lambda result: mean_der(result[0]))
    rows = [
        [PEER, *cells(errors), f"{mean_der(errors):.1%}", f"{counted:.0%}", "", f"{peer_speed:.1f}"]
    ]
    peer_der, monologues = mean_der(errors), material.monologues(args.half)
    for name, diarizer in {
        GMMS: skspk.Diarizer(),
        SEGMENTED: skspk.Diarizer(segmentation="pyannote"),
        BOTH: skspk.Diarizer(skspk.load_pretrained(network=NETWORK), segmentation="pyannote"),
    }.items():
        errors, counted, speed = measure([run(diarizer.fit(), own) for own in sets.values()])
        alone = np.mean([len(main_speakers(t)) == 1 for t in run(diarizer, monologues)[0]])
        ratio, (most, least) = mean_der(errors) / peer_der, MUSTS[name]
        rows.append(
            [
                name,
                *cells(errors, 0.06 if name == GMMS else np.inf),
                must(f"{mean_der(errors):.1%} ({ratio:.2f}×)", ratio <= most),
                must(f"{counted:.0%}", counted >= 0.7),
                must(f"{alone:.0%}", alone >= 0.95),
                must(f"{speed:.0f} ({speed / peer_speed:.1f}×)", speed >= least * peer_speed),
            ]
        )
    titles = [f"DER (confusion), {name}" for name in sets]
    return markdown_table(["System", *titles, "Mean", "Count", "Of one", "Audio s a s"], rows)


def naming(args: argparse.Namespace) -> str:
    """Each reader is enrolled alone, on 15 s of their last session, and looked for everywhere."""
    verifier = skspk.load_pretrained().set_params(false_accept_rate=0.01)
    readers = {name: own for name, own in material.readers(args.half).items() if len(own) > 1}
    enrolled = {
        name: skspk.enroll(copy.copy(verifier), [(speech[-15 * RATE :], RATE)], name, force=True)
        for name in readers
        if len(speech := material.speech_of(args.half, name))
    }
    rows = []
    for channel in CHANNELS:
        named, absent = [], []
        for conversation in material.simulated(args.half, channel):
            (turns,) = skspk.Diarizer(verifier).fit_predict([(conversation.samples, RATE)])
            people = [[t for t in turns if t.speaker == who] for who in {t.speaker for t in turns}]
            matches = match_speakers(conversation.turns, turns)
            for name, own in enrolled.items():
                names = name_speakers(own, people, are_distinct=False)
                found = [
                    matches.get(p[0].speaker)
                    for p, n in zip(people, names, strict=True)
                    if n == name
                ]
                if name not in {turn.speaker for turn in conversation.turns}:
                    absent.append(bool(found))
                elif name in main_speakers(conversation.turns):
                    named.append(name in found)
        rows.append(
            [
                channel,
                must(f"{np.mean(named):.0%} of {len(named)}", np.mean(named) >= 0.8),
                must(f"{np.mean(absent):.1%} of {len(absent)}", np.mean(absent) <= 0.03),
            ]
        )
    return markdown_table(["Conversations", "Present and named", "Absent and named"], rows)


def grouping(args: argparse.Namespace) -> str:
    sets, rows = {name: material.clips(args.half, name) for name in material.CORPORA}, []
    for network, least in [(None, 0.8), (NETWORK, 0.9)]:
        clusterer = skspk.SpeakerClustering(skspk.load_pretrained(network=network))
        indices = [adjusted_rand_score(y, clusterer.fit_predict(X)) for X, y in sets.values()]
        mean = must(f"{np.mean(indices):.2f}", np.mean(indices) >= least)
        rows.append(["CAM++" if network else "GMMs", *(f"{index:.2f}" for index in indices), mean])
    return markdown_table(["Adjusted Rand index", *sets, "Mean"], rows)


SECTIONS = {"diarisation": diarisation, "naming": naming, "grouping": grouping}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conversations", description=__doc__)
    add = parser.add_argument
    add("--half", choices=HALVES, default="reporting", help="of the patterns, readers and meetings")
    add("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add("--thresholds", nargs="+", type=float, default=[0.8], help="the peer's; the best counts")
    add("--environments", type=Path, default=ENVIRONMENTS, help="where the peer is installed")
    args = parser.parse_args()
    print(hardware(1))
    with threadpool_limits(1):
        for name in args.sections:
            print(f"\n## {name.capitalize()}\n\n{SECTIONS[name](args)}", flush=True)
    print(f"\n{len(missed)} must(s) missed.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
