"""Measure streams, voiceprints and the search for a second voice, on real speech."""

import argparse
import copy
import time
from collections.abc import Iterator

import numpy as np

import skspk
from benchmarks.common import markdown_table
from benchmarks.decisions import material
from benchmarks.decisions.channels import clean
from benchmarks.decisions.material import HALVES, RATE, Group

STREAM_SECONDS, CHUNK = 30, RATE // 10


def enrolled(empty: skspk.Verifier, clips: list, **options: bool) -> skspk.Verifier:
    return skspk.enroll(copy.copy(empty), clips, "claim", **options)


def is_refused(verifier: skspk.Verifier, clips: list, **options: bool) -> bool:
    try:
        enrolled(verifier, clips, **options)
    except ValueError as error:
        return "force=True" in str(error)
    return False


def share(events: list) -> str:
    return f"{np.mean(events):.1%} of {len(events)}"


def listen(verifier: skspk.Verifier, samples: np.ndarray) -> tuple[bool, float]:
    """Whether the claim is accepted, and after how many seconds of audio it is decided."""
    stream = verifier.stream("claim", RATE)
    for start in range(0, len(samples), CHUNK):
        if stream.add(samples[start : start + CHUNK]) != "undecided":
            break
    return stream.finish() == "accepted", (start + CHUNK) / RATE


def speakers_of(corpus: str, half: str) -> tuple[dict, list[tuple[str, np.ndarray]]]:
    """The enrolments, and up to 30 s of each later session."""
    if corpus == "librispeech":
        people = material.readers(half)
        sessions = [(name, one) for name, own in people.sessions.items() for one in own]
        enrolments = people.enrolments(clean)
    else:
        enrolments, clips, names = material.on_phones(half)
        sessions = [
            (name, np.concatenate([clips[row][0] for row in np.flatnonzero(names == name)]))
            for name in np.unique(names)
        ]
    return enrolments, [(n, x[: STREAM_SECONDS * RATE]) for n, x in sessions if len(x) > 10 * RATE]


def streams(empty: skspk.Verifier, half: str, n_strangers: int = 12) -> Iterator[dict]:
    for corpus in ("librispeech", "phones"):
        (enrolments, sessions), rng = speakers_of(corpus, half), np.random.default_rng(0)
        strangers, own, missed_on_10 = [], [], []
        for name, clips in enrolments.items():
            verifier = enrolled(empty, clips, force=True)
            others = [samples for who, samples in sessions if who != name]
            strangers += [
                listen(verifier, others[i]) for i in rng.permutation(len(others))[:n_strangers]
            ]
            for samples in (samples for who, samples in sessions if who == name):
                own.append(listen(verifier, samples))
                missed_on_10.append(not verifier.verify([(samples[: 10 * RATE], RATE)], "claim")[0])
        yield {
            "Streams of": corpus,
            "False accepts": share([accepted for accepted, _ in strangers]),
            "Misses": share([not accepted for accepted, _ in own]),
            "Misses of verify on 10 s": share(missed_on_10),
            "Median s to accept": np.median([seconds for accepted, seconds in own if accepted]),
            "Median s to reject": np.median([s for accepted, s in strangers if not accepted]),
        }


def stream_cost(empty: skspk.Verifier, half: str) -> Iterator[dict]:
    """Of a stream that stays in doubt to its end, which is the most."""
    enrolments, sessions = speakers_of("librispeech", half)
    name, samples = max(sessions, key=lambda session: (session[0] in enrolments, len(session[1])))
    verifier, times = enrolled(empty, enrolments[name], force=True), []
    for _ in range(5):
        stream, start = verifier.stream("claim", RATE), time.perf_counter()
        stream.threshold = np.inf
        for chunk in np.array_split(samples, len(samples) // CHUNK):
            stream.add(chunk)
        middle = time.perf_counter()
        verifier.verify([(samples, RATE)], "claim")
        times.append((middle - start, time.perf_counter() - middle))
    streamed, once = np.min(times, axis=0)
    yield {
        "Stream of 30 s, ms": round(1000 * streamed),
        "Over one verify": f"{streamed / once:.1f}×",
    }


def voiceprints(empty: skspk.Verifier, half: str) -> Iterator[dict]:
    enrolments, sessions = speakers_of("librispeech", half)
    original, imported, sizes = copy.copy(empty), copy.copy(empty), []
    for name, clips in enrolments.items():
        longer = [(samples, RATE) for who, samples in sessions if who == name]
        skspk.enroll(original, clips + longer[1:], name, force=True)
        sizes.append(len(voiceprint := original.export_speaker(name)))
        imported.import_speaker(name, voiceprint)
    X = [(samples[: 5 * RATE], RATE) for _, samples in sessions]
    change = np.abs(original.score_matrix(X) - imported.score_matrix(X)).max()
    yield {"Largest voiceprint, bytes": max(sizes), "Largest change of a ratio": f"{change:.4f}"}


def second_voices(empty: skspk.Verifier, half: str) -> Iterator[dict]:
    readers = material.readers(half)
    thirds = Group(readers.enrolments(clean, 3), *readers.tests(clean, 2))
    corpora = {
        "librispeech": [thirds],
        "phones": [material.on_phones(half)],
        "commands": [material.commands(half, "other")],
        "languages": material.languages(half),
    }
    for corpus, groups in corpora.items():
        found: dict[str, list[bool]] = {}
        for enrolments, tests, speakers in groups:
            people = list(enrolments.items())
            for (name, own), (_, other) in zip(people, people[1:] + people[:1], strict=True):
                verifier = enrolled(empty, own, force=True)
                later = [tests[row] for row in np.flatnonzero(speakers == name)[:1]]
                turns = [x for pair in zip(own, other, strict=False) for x, _ in pair]
                cases = {
                    "One speaker's files": (empty, own),
                    "… joined": (empty, [(np.concatenate([x for x, _ in own]), RATE)]),
                    "… a later one appended": (verifier, later),
                    "Two people in turns": (empty, [(np.concatenate(turns), RATE)]),
                    "One file of three another's": (empty, own[:2] + other[:1]),
                    "Another's appended": (verifier, other[:1]),
                }
                for title, (start, clips) in list(cases.items())[: 6 if len(people) > 1 else 3]:
                    refused = [is_refused(start, clips, append=True)] if clips else []
                    found.setdefault(title, []).extend(refused)
        yield {"Refused": corpus, **{title: share(events) for title, events in found.items()}}


SECTIONS = {each.__name__: each for each in (streams, stream_cost, voiceprints, second_voices)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service", description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="reporting", help="of the speakers")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    args = parser.parse_args()
    empty = skspk.load_pretrained().set_params(false_accept_rate=0.01)
    for name in args.sections:
        rows = list(SECTIONS[name](empty, args.half))
        print(markdown_table(list(rows[0]), [row.values() for row in rows]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
