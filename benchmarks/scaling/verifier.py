"""The pretrained verifier, and the conversations that it splits."""

import copy
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV

import skspk
from benchmarks.common import (
    format_seconds,
)
from benchmarks.conversations.peer import NETWORK
from benchmarks.conversations.scaling import write_talk
from benchmarks.scaling.timing import (
    Rows,
    clips,
    command,
    corpus,
    growth_of,
    is_test,
    python,
    row,
    seconds_of,
)
from skspk.io import Recording, read_rttm, write_rttm
from skspk.metrics import diarization_error_rate


def crowd(team: skspk.Verifier, n_speakers: int) -> skspk.Verifier:
    """Another verifier, with the team's voiceprints under many numbers."""
    many = skspk.unenroll(copy.copy(team), team.classes_)
    for number in range(n_speakers):
        voiceprint = team.export_speaker(team.classes_[number % len(team.classes_)])
        many.import_speaker(str(number), voiceprint)
    return many


def verifier() -> Rows:
    audio, times = clips(1000), []
    for n in (10, 1000):
        team = skspk.enroll(skspk.load_pretrained(), audio[:n], np.arange(n))
        enrol = partial(skspk.enroll, team, audio[:3], 0, replace=True)
        verify = partial(team.verify, audio[-1:], 1)
        jobs = [enrol, verify, partial(team.identify, audio[-1:])]
        times.append([np.median([seconds_of(job) for _ in range(20)]) for job in jobs])
    names = ["`enroll` on 15 s", "`verify` on 5 s", "`identify` on 5 s"]
    for name, few, many in zip(names, *times, strict=True):
        is_bound = "identify" not in name
        job = f"Pretrained {name}, with 10 and with 1,000 enrolled"
        measured = f"{format_seconds(few)}, {format_seconds(many)}: {many / few:.1f}×"
        yield row(job, measured, "2×" * is_bound, many < 2 * few or not is_bound)
    team = skspk.enroll(skspk.load_pretrained(), audio[:10], np.arange(10))
    long = np.concatenate([samples for samples, _ in audio[:720]])
    halves = [
        (half, rate) for samples, rate in clips(200, 10) for half in np.array_split(samples, 2)
    ]
    jobs = {
        "`decide` on 100, then 1,000 clips": lambda k: team.decide(audio[: 100 * k]),
        "`transform` on 100, then 1,000 clips": lambda k: team.transform(audio[: 100 * k]),
        "`enroll` 20, then 200 speakers on two clips each": lambda k: skspk.enroll(
            copy.copy(team), halves[: 40 * k], 10 + np.arange(40 * k) // 2, force=True
        ),
        "Export and import 100, then 1,000 voiceprints": lambda k: crowd(team, 100 * k),
        "`compare` on 50, then 500 pairs": lambda k: team.compare(*[audio[: 50 * k]] * 2),
        "`verify` on 6 minutes, then an hour": lambda k: team.verify(
            [(long[: len(long) // 10 * k], audio[0][1])], 1
        ),
    }
    yield from growth_of(jobs)


def start_up() -> Rows:
    model, clip = Path(os.environ["SKSPK_SCRATCH"], "team.skspk"), corpus.data[is_test][0]
    team = skspk.enroll(skspk.load_pretrained(), clips(100), np.arange(100), force=True)
    yardstick = partial(seconds_of, partial(python, "import sklearn.pipeline, numba"))
    for n, most, most_mb in [(1, 1.3, 350), (2000, 1.6, np.inf)]:
        skspk.save(crowd(team, n), model)
        runs = [[yardstick(), *command("verify", model, "0", clip)] for _ in range(6)]
        base, verify, peak = np.min(runs, axis=0)
        yield row(
            f"`skspk verify` from a cold start, with {n:,} enrolled",
            f"{verify:.2f} s, {verify / base:.2f}× importing scikit-learn and numba; {peak:.0f} MB",
            f"{most}×",
            verify < most * base and peak < most_mb,
        )
    help_ = min(command("--help")[0] for _ in range(5))
    yield row("`skspk --help`", f"{help_:.2f} s", "0.3 s", help_ < 0.3)
    demo = "from skspk.cli import main; main(['demo'])"
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (seconds_of(partial(python, demo, NUMBA_CACHE_DIR=empty)) for _ in range(2))
    yield row(
        "Compiling, at the first `skspk demo`", f"{cold - warm:.1f} s", "15 s", cold - warm < 15
    )


def network() -> Rows:
    """Each in a new process, from after the imports that both need."""
    start = (
        "import time, onnx, onnxruntime, skspk; skspk.Verifier, skspk.NeuralEmbedder; "
        f"network, X = {str(NETWORK)!r}, {list(map(str, corpus.data[is_test][:2]))}; "
        "start = time.perf_counter(); "
    )
    jobs = [
        "skspk.NeuralEmbedder(network).fit_transform(X)",
        "skspk.enroll(skspk.load_pretrained(network), X[:1], 0).verify(X[1:], 0)",
    ]
    end = "; print(time.perf_counter() - start)"
    alone, whole = np.min([[float(python(start + j + end)) for j in jobs] for _ in range(4)], 0)
    job = "`load_pretrained(network=file)`, one enrolment and a first decision"
    measured = f"{whole:.2f} s, {whole / alone:.1f}× that network alone on those files"
    yield row(job, measured, "3×", whole < 3 * alone)


def conversations() -> Rows:
    folder = Path(os.environ["SKSPK_SCRATCH"])
    talks = {k: folder / f"talk{k}.wav" for k in (1, 10)}
    turns = {k: write_talk(path, 6 * k, 4) for k, path in talks.items()}
    diarizer, files = skspk.Diarizer().fit(), corpus.data[is_test]
    calls = [Recording(talks[10], start=30 * i, end=30 * i + 30) for i in range(100)]
    meetings = [folder / f"meeting{i}.wav" for i in range(10)]
    references = [write_talk(path, 3, 2 + i % 3) for i, path in enumerate(meetings)]

    def search(k: int) -> None:
        every = [(np.arange(0), np.arange(k))]
        grid = GridSearchCV(diarizer, {"threshold": [0.25, 0.35, 0.45]}, cv=every, refit=False)
        grid.fit(meetings[:k], np.fromiter(references[:k], object))

    def through_rttm(k: int) -> None:
        write_rttm(path := folder / "turns.rttm", {f"talk{i}": turns[10] for i in range(10 * k)})
        diarization_error_rate(read_rttm(path), read_rttm(path))

    def cluster_folder(k: int) -> None:
        with tempfile.TemporaryDirectory() as copies:
            for path in files[: 100 * k]:
                shutil.copy(path, copies)
            command("cluster", copies)

    jobs: dict[str, Callable[[int], Any]] = {
        "`Diarizer` on 6 minutes, then an hour": lambda k: diarizer.predict([talks[k]]),
        "`Diarizer` on 10, then 100 calls of 30 s": lambda k: diarizer.predict(calls[: 10 * k]),
        "A search of 3 thresholds on 3, then 30 minutes": search,
        "`skspk diarize` on 6 minutes, then an hour": lambda k: command("diarize", talks[k]),
        "RTTM written, read and scored, for 10, then 100 hours": through_rttm,
        "`SpeakerClustering` of 100, then 1,000 files": lambda k: skspk.SpeakerClustering().fit(
            files[: 100 * k]
        ),
        "`skspk cluster` on the same": cluster_folder,
    }
    yield from growth_of(jobs)
