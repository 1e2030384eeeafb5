"""The corpus, and the clocks that every section uses."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks.common import (
    MANIFEST,
    format_seconds,
    measure,
)
from skspk import UBM, CepstralFeatures, FeatureWarper, MAPAdaptedGMM
from skspk.datasets import load_corpus
from skspk.io import read_audio

Rows = Iterator[list[str]]
corpus = load_corpus(os.environ.get("SKSPK_CORPUS", MANIFEST))
is_test = corpus.role == "test"


def row(job: str, measured: str, target: str = "", is_met: bool = True) -> list[str]:
    return [job, measured, target + " **missed**" * (not is_met)]


def seconds_of(job: Callable[[], Any]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def python(code: str, **variables: str) -> str:
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def pipeline(memory: str | None = None) -> Any:
    gmm = MAPAdaptedGMM(UBM(512, memory=memory))
    return make_pipeline(CepstralFeatures(memory=memory), FeatureWarper(), gmm)


def features() -> Any:
    """The corpus's warped features, extracted once for all the sections."""
    path = Path(os.environ["SKSPK_SCRATCH"], "features.pickle")
    if not path.exists():
        path.write_bytes(pickle.dumps(pipeline()[:-1].fit_transform(corpus.data)))
    return pickle.loads(path.read_bytes())


def clips(n: int, seconds: float = 5) -> list[tuple[np.ndarray, int]]:
    """Clips of the background, repeated if they are too few."""
    audio = map(read_audio, corpus.data[corpus.role == "background"][:n])
    cut = [(samples[: int(seconds * rate)], rate) for samples, rate in audio]
    return (cut * n)[:n]


def growth_of(jobs: dict[str, Callable[[int], Any]]) -> Rows:
    for name, job in jobs.items():
        small = measure(partial(job, 1), 1).seconds
        large = min(seconds_of(partial(job, 10)) for _ in range(1 + (small < 0.3)))
        measured = f"{format_seconds(small)}, {format_seconds(large)}: {large / small:.1f}×"
        yield row(name, measured, "linear", large < 13 * small)


def command(*arguments: Any) -> tuple[float, float]:
    """The seconds that a command takes in a new process, and its peak megabytes."""
    code = (
        "import atexit, re, sys; from skspk.cli import main; "
        "atexit.register(lambda: print(re.search(r'VmHWM:\\s*(\\d+)', "
        "open('/proc/self/status').read())[1])); "
        f"sys.argv[1:] = {list(map(str, arguments))}; main()"
    )
    start = time.perf_counter()
    kilobytes = python(code).split()[-1]
    return time.perf_counter() - start, int(kilobytes) * 1024 / 1e6
