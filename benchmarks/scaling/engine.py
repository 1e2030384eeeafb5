"""Training, scoring and searching with the papers' GMM-UBM."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skspk
from benchmarks.common import (
    MANIFEST,
    format_seconds,
    measure,
    memory_mb,
    reset_peak_memory,
)
from benchmarks.scaling.timing import (
    Rows,
    command,
    corpus,
    features,
    growth_of,
    is_test,
    pipeline,
    row,
    seconds_of,
)
from skspk import UBM, CepstralFeatures, FeatureWarper, MAPAdaptedGMM, score_matrix
from skspk._runtime.heap import release_free_memory
from skspk.io import read_audio
from skspk.metrics import TrialScorer, equal_error_rate, min_dcf, min_dcf_scorer
from skspk.model_selection import SessionKFold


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
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        wait(remote := dask.array.from_array(frames, chunks=(100_000, -1)).persist())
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
