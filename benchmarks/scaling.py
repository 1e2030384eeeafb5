"""Time skspk through each of its interfaces, on small, large and oddly shaped inputs.

Each section runs in a process of its own. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import has_fit_parameter

import skspk
from benchmarks.common import (
    MANIFEST,
    format_seconds,
    hardware,
    markdown_table,
    measure,
    memory_mb,
    reset_peak_memory,
)
from skspk import UBM, CepstralFeatures, FeatureWarper, MAPAdaptedGMM, score_matrix
from skspk._base.rows import take_rows
from skspk._runtime.heap import release_free_memory
from skspk.datasets import RandomChannel, RoomChannel, TelephoneChannel, load_corpus
from skspk.io import read_audio
from skspk.metrics import TrialScorer, equal_error_rate, min_dcf, min_dcf_scorer
from skspk.model_selection import SessionKFold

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


def command_line() -> Rows:
    for system, most_seconds in [("gmm", 45), ("best", 90)]:
        manifest = os.environ.get("SKSPK_CORPUS", MANIFEST)
        seconds, peak = command("evaluate", manifest, "--system", system)
        yield row(
            f"`skspk evaluate --system {system}`",
            f"{seconds:.0f} s, {peak:,.0f} MB",
            f"{most_seconds} s, 1,500 MB",
            seconds < most_seconds and peak < 1500,
        )


def search() -> Rows:
    X, y, cv = corpus.data, corpus.target, SessionKFold(2)
    train, test = next(cv.split(X, y, corpus.session))
    pipeline().fit(X[::40], y[::40]).predict(X[:2])
    one = seconds_of(lambda: min_dcf_scorer(pipeline().fit(X[train], y[train]), X[test], y[test]))
    grid = {"mapadaptedgmm__relevance_factor": [2, 4, 8, 16, 32], "mapadaptedgmm__n_iter": [1, 3]}
    yield row("One fit and score, from audio", format_seconds(one))
    scoring = TrialScorer({"eer": equal_error_rate, "dcf": min_dcf})
    with tempfile.TemporaryDirectory() as empty:
        found = GridSearchCV(pipeline(empty), grid, scoring=scoring, refit="dcf", cv=cv)
        whole = seconds_of(partial(found.fit, X, y, groups=corpus.session))
    job = "Search of 5 × 2 × 2 folds and a refit, from an empty cache"
    yield row(job, f"{whole:.1f} s, {whole / one:.1f}× that", "3×", whole < 3 * one)


def t_norm() -> Rows:
    X, y = features(), corpus.target
    train, test = ([X[i] for i in np.flatnonzero(rows)] for rows in (~is_test, is_test))
    normalizer = skspk.ScoreNormalizer(MAPAdaptedGMM(UBM(512))).fit(train, y[~is_test])
    plain, normed = (
        measure(partial(system.score_matrix, test), 2).seconds
        for system in (normalizer.estimator_, normalizer)
    )
    job = f"T-norm's scoring, {len(normalizer.cohort_.classes_):,} cohort models"
    measured = f"{format_seconds(normed)}, {normed / plain:.1f}× the time without"
    yield row(job, measured, "9×", normed < 9 * plain)


def clips(n: int, seconds: float = 5) -> list[tuple[np.ndarray, int]]:
    """Clips of the background, repeated if they are too few."""
    audio = map(read_audio, corpus.data[corpus.role == "background"][:n])
    cut = [(samples[: int(seconds * rate)], rate) for samples, rate in audio]
    return (cut * n)[:n]


def verifier() -> Rows:
    audio, times = clips(1000), []
    for n in (10, 1000):
        team = skspk.enroll(skspk.load_pretrained(), audio[:n], np.arange(n))
        enrol = partial(skspk.enroll, team, audio[:3], 0, replace=True)
        verify = partial(team.verify, audio[-1:], 1)
        jobs = [enrol, verify, partial(team.identify, audio[-1:])]
        times.append([np.median([seconds_of(job) for _ in range(40)]) for job in jobs])
    names = ["`enroll` on 15 s", "`verify` on 5 s", "`identify` on 5 s"]
    for name, few, many in zip(names, *times, strict=True):
        is_bound = "identify" not in name
        job = f"Pretrained {name}, with 10 and with 1,000 enrolled"
        measured = f"{format_seconds(few)}, {format_seconds(many)}: {many / few:.1f}×"
        yield row(job, measured, "2×" * is_bound, many < 2 * few or not is_bound)
    team = skspk.enroll(skspk.load_pretrained(), audio[:10], np.arange(10))
    long = np.concatenate([samples for samples, _ in audio[:720]])
    jobs = {
        "`decide` on 100, then 1,000 clips": lambda k: team.decide(audio[: 100 * k]),
        "`compare` on 50, then 500 pairs": lambda k: team.compare(*[audio[: 50 * k]] * 2),
        "`verify` on 6 minutes, then an hour": lambda k: team.verify(
            [(long[: len(long) // 10 * k], audio[0][1])], 1
        ),
    }
    yield from growth_of(jobs)


def growth_of(jobs: dict[str, Callable[[int], Any]]) -> Rows:
    for name, job in jobs.items():
        small, large = (measure(partial(job, k), 1).seconds for k in (1, 10))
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


def latency() -> Rows:
    X = features()
    ubm = UBM(512).fit(X[::10])
    samples, rate = max(map(read_audio, corpus.data[is_test][:20]), key=lambda a: len(a[0]))
    for n, most in [(1, 0.005), (1000, 0.04)]:
        gmm = MAPAdaptedGMM(ubm).fit(X[:n], np.arange(n))
        system = make_pipeline(CepstralFeatures(sample_rate=rate), FeatureWarper(), gmm)
        job = partial(system.decision_function, [samples[: 5 * rate]])
        median = np.median([seconds_of(job) for _ in range(100)])
        name = f"Verify 5 s of audio against {n:,} speaker(s), median"
        yield row(name, format_seconds(median), format_seconds(most), median < most)
    yield row(
        "1,000 speakers × 1,000 utterances",
        format_seconds(measure(partial(gmm.score_matrix, X[-1000:])).seconds),
    )
    for n in (100, 1000, 10_000):
        trials = np.random.default_rng(0).integers(1000, size=(2, n))
        job = partial(skspk.score_trials, gmm, X[-1000:], *trials)
        yield row(f"{n:,} of those trials", format_seconds(measure(job).seconds))


def start_up() -> Rows:
    model, clip = Path(os.environ["SKSPK_SCRATCH"], "team.skspk"), corpus.data[is_test][0]
    command("enroll", model, "ann", *corpus.data[is_test][1:4])
    yardstick = partial(seconds_of, partial(python, "import sklearn.pipeline, numba"))
    runs = [
        [yardstick(), *command("verify", model, "ann", clip), command("--help")[0]]
        for _ in range(6)
    ]
    base, verify, peak, help_ = np.min(runs, axis=0)
    measured = (
        f"{verify:.2f} s, {verify / base:.2f}× importing scikit-learn and numba; {peak:.0f} MB"
    )
    yield row(
        "`skspk verify` from a cold start",
        measured,
        "1.3×, 350 MB",
        verify < 1.3 * base and peak < 350,
    )
    yield row("`skspk --help`", f"{help_:.2f} s", "0.3 s", help_ < 0.3)
    demo = "from skspk.cli import main; main(['demo'])"
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (seconds_of(partial(python, demo, NUMBA_CACHE_DIR=empty)) for _ in range(2))
    yield row(
        "Compiling, at the first `skspk demo`", f"{cold - warm:.1f} s", "15 s", cold - warm < 15
    )


def noisy_copies(frames: np.ndarray, n_frames: int) -> np.ndarray:
    """Real frames, repeated with a little noise."""
    out, rng = np.empty((n_frames, frames.shape[1]), np.float32), np.random.default_rng(0)
    for start in range(0, n_frames, len(frames)):
        part = out[start : start + len(frames)]
        part[:] = frames[: len(part)] + 0.05 * rng.standard_normal(part.shape, np.float32)
    return out


def large_ubm() -> Rows:
    frames = noisy_copies(np.vstack(features()), 3_000_000)
    UBM(2).fit(frames[:1000])
    for n in (300_000, 3_000_000):
        release_free_memory()  # Or training would reuse it unseen.
        before, ubm = reset_peak_memory(), UBM(2048)
        seconds, added = seconds_of(partial(ubm.fit, frames[:n])), memory_mb() - before
        measured = f"{seconds:.0f} s ({ubm.n_iter_} full passes), {added:.0f} MB beyond the frames"
        yield row(f"Train 2,048 components on {n:,} frames", measured, "300 MB", added < 300)


def growth() -> Rows:
    X = features()
    ubm, labels = UBM(512).fit(X[::10]), np.arange(len(X))
    short = [frames[i : i + 30] for frames in X for i in range(0, len(frames) - 29, 30)][:20_000]
    gmm = MAPAdaptedGMM(ubm).fit(X[:41], labels[:41])
    speech = np.concatenate([read_audio(path)[0] for path in corpus.data[::10]])
    system = make_pipeline(CepstralFeatures(sample_rate=16000), FeatureWarper(), gmm)
    recording = np.resize(speech, 3 * 3600 * 16000)

    def enrol_and_score(n_speakers: int) -> None:
        MAPAdaptedGMM(ubm).fit(X[:n_speakers], np.arange(n_speakers)).score_matrix(X[:100])

    def warp_and_score(n_utterances: int) -> None:
        plain = [np.asarray(frames) for frames in short[:n_utterances]]
        gmm.score_matrix(FeatureWarper().transform(plain))

    jobs: dict[str, Callable[[int], Any]] = {
        "Score 240, then 2,400 utterances": lambda k: gmm.score_matrix(X[:240] * k),
        "Enrol and score 200, then 2,000 speakers": lambda k: enrol_and_score(200 * k),
        "Warp and score 2,000, then 20,000 utterances of 0.3 s": lambda k: warp_and_score(2000 * k),
        "Score one recording of 18 minutes, then 3 hours": lambda k: score_matrix(
            system, [recording[: len(recording) // 10 * k]]
        ),
    }
    yield from growth_of(jobs)


def error_rates() -> Rows:
    rng = np.random.default_rng(0)
    y_true = rng.random(10_000_000) < 0.1
    y_score = rng.normal(3.0 * y_true)
    took = measure(lambda: (equal_error_rate(y_true, y_score), min_dcf(y_true, y_score)))
    measured = f"{format_seconds(took.seconds)}, {took.peak_mb:.0f} MB in all"
    is_met = took.seconds < 3 and took.peak_mb < 1000
    yield row("EER and minDCF of 10 million scores", measured, "3 s, 1,000 MB", is_met)


def cluster() -> Rows:
    import dask.array
    from dask.distributed import Client, wait

    frames = np.vstack(features())
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        parts = client.scatter(np.array_split(frames, 4))
        shapes = [part.shape for part in np.array_split(frames, 4)]
        blocks = map(partial(dask.array.from_delayed, dtype=frames.dtype), parts, shapes)
        remote = dask.array.concatenate(list(blocks))
        wait(parts)
        for X in (frames, remote):
            UBM(2).fit(X)
        here, there = UBM(1024), UBM(1024)
        share = (
            measure(partial(here.fit, frames)).seconds / measure(partial(there.fit, remote)).seconds
        )
    gap = np.abs(here.means_ - there.means_).max()
    job = f"Train 1,024 components on {len(frames):,} frames, two Dask workers"
    measured = f"{share:.0%} of one process's speed; means within {gap:.0e}"
    yield row(job, measured, "70%", share > 0.7 and gap < 1e-4)


def estimators() -> Rows:
    """Each estimator on every twentieth speaker of the corpus, and then on every second."""
    places = np.empty(len(is_test), int)
    for rows in (corpus.role == "background", corpus.role != "background"):
        places[rows] = np.unique(corpus.speaker[rows], return_inverse=True)[1]
    used = np.flatnonzero(places % 2 == 0)
    part, X = corpus[used], features()[used]
    is_small, is_use = places[used] % 20 == 0, is_test[used]

    def times(estimator: Any, data: Any, chosen: np.ndarray) -> tuple[float, float]:
        fitted, train = clone(estimator), np.flatnonzero(chosen & ~is_use)
        inputs = [take_rows(data, rows) for rows in (train, np.flatnonzero(chosen & is_use))]
        named = {"speakers": part.speaker[train]} if has_fit_parameter(fitted, "speakers") else {}
        fit = seconds_of(partial(fitted.fit, inputs[0], part.target[train], **named))
        use = next(m for m in ("score_matrix", "transform", "score_samples") if hasattr(fitted, m))
        return fit, seconds_of(partial(getattr(fitted, use), inputs[1]))

    for name, estimator, data in estimator_cases(part.data, X):
        # The first run only warms up.
        _, small, large = (times(estimator, data, rows) for rows in (is_small, is_small, used >= 0))
        yield timing_row(name, small, large)
    is_target = np.arange(100_000) % 41 == 0
    scores, calibrator = np.random.default_rng(0).normal(3.0 * is_target), skspk.ScoreCalibrator()
    small, large = (
        (
            seconds_of(partial(calibrator.fit, scores[::step], is_target[::step])),
            seconds_of(partial(calibrator.decision_function, scores[::step])),
        )
        for step in (10, 1)
    )
    yield timing_row("`ScoreCalibrator`, on 100,000 scores", small, large)


def timing_row(name: str, small: tuple[float, float], large: tuple[float, float]) -> list[str]:
    """The milliseconds to fit, and then to use."""
    return [
        name,
        *(f"{1000 * a:,.0f} / {1000 * b:,.0f}" for a, b in zip(small, large, strict=True)),
    ]


def estimator_cases(paths: Any, X: Any) -> Iterator[tuple[str, Any, Any]]:
    """A name, an estimator and its input."""
    ubm, audio = UBM(512).fit(X[::5]), list(map(read_audio, paths))
    gmm, extractor = MAPAdaptedGMM(ubm), skspk.IVectorExtractor(ubm, 100)
    weighted, plain = skspk.MMIEWeightGMM(ubm), make_pipeline(*pipeline()[:-1], gmm)
    to_weights, to_means = skspk.GMMWeightSupervector(ubm), skspk.GMMMeanSupervector(ubm)
    by_input = {
        "Ogg files": (paths, [CepstralFeatures()]),
        "waveforms": (
            audio,
            [
                *(CepstralFeatures(), skspk.ProsodicFeatures()),
                *(TelephoneChannel(), RoomChannel(), RandomChannel()),
                *(skspk.Augmenter(plain), skspk.BackgroundSampler(plain), skspk.Verifier(plain)),
            ],
        ),
        "frames": (
            X,
            [
                *(skspk.CMSTransformer(True), skspk.RastaFilter(), FeatureWarper(), UBM()),
                *(skspk.SubspaceCompensator(ubm), gmm, weighted, skspk.ResidualGMM(ubm)),
                *(to_weights, to_means, extractor, skspk.ScoreNormalizer(gmm)),
                skspk.ScoreFusion([("means", gmm), ("weights", weighted)]),
            ],
        ),
        "i-vectors": (
            clone(extractor).fit(X[::2]).transform(X),
            [skspk.SpeakerLDA(), skspk.WCCN(), skspk.ChannelWhitener(), skspk.PLDAScorer()],
        ),
        "mean supervectors": (
            clone(to_means).fit_transform(X),
            [skspk.NAP(), skspk.CosineScorer()],
        ),
        "weight supervectors": (clone(to_weights).fit_transform(X), [skspk.SpeakerSVM()]),
    }
    for kind, (data, members) in by_input.items():
        for estimator in members:
            yield f"`{type(estimator).__name__}`, on {kind}", estimator, data


SECTIONS = {
    section.__name__: section
    for section in (
        command_line,
        search,
        t_norm,
        verifier,
        latency,
        start_up,
        large_ubm,
        growth,
        error_rates,
        cluster,
        estimators,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    names, tables = parser.parse_args().sections, defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            code = f"import json, benchmarks.scaling as s; print(json.dumps(list(s.{name}())))"
            header = (
                ("Estimator", "Fit, ms", "Use, ms")
                if name == "estimators"
                else ("Job", "Measured", "Target")
            )
            start = time.perf_counter()
            tables[header] += json.loads(python(code, SKSPK_SCRATCH=scratch))
            print(f"{name}: done in {time.perf_counter() - start:.0f} s", file=sys.stderr)
    for header, rows in tables.items():
        print(markdown_table(header, rows), end="\n\n")
    print(hardware())
    return int(any("missed" in cells[-1] for rows in tables.values() for cells in rows))


if __name__ == "__main__":
    sys.exit(main())
