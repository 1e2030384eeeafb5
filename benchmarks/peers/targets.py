"""Each job's title, and how far ahead of the fastest peer it must be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.peers.agreement import Run
from benchmarks.peers.jobs import CLIP_SECONDS, Jobs


@dataclass(frozen=True)
class Job:
    title: str  # A format string over the fields of `Size`.
    runs: Callable[[Jobs], Iterator[Run]]
    must: float
    aim: float
    left_out: str = ""


JOBS = {
    "train": Job(
        "Train {components:,} components on {train_frames:,} frames",
        Jobs.train,
        14,
        25,
        "bob.learn.em would take many minutes: see its EM pass.",
    ),
    "em": Job(
        "One EM pass, {em_components:,} components, {train_frames:,} frames", Jobs.em, 4.4, 8
    ),
    "score": Job(
        "Score {test_frames:,} frames against {speakers} speakers, {components:,} components",
        Jobs.score,
        55,
        100,
    ),
    "warp": Job("Warp {warp_frames:,} frames, one core", Jobs.warp, 80, 150),
    "mfcc": Job("MFCCs of {minutes:g} minutes, one core", Jobs.mfcc, 2, 4),
    "ivectors": Job(
        "Train i-vectors of {rank} on {utterances:,} utterances, {ivector_components} components",
        Jobs.train_ivectors,
        8,
        20,
    ),
    "extract": Job("Extract {utterances:,} i-vectors", Jobs.extract_ivectors, 7, 20),
    "plda": Job("Score {trials:,} PLDA trials, {rank} dimensions", Jobs.plda, 35, 100),
    "verify": Job("Default verifier, {test_files} files to scores", Jobs.verify, 6, 10),
    "clip": Job(f"Default verifier, one {CLIP_SECONDS} s clip", Jobs.clip, 4.5, 10),
    "enrol": Job("Default verifier, enrolling on 3 × 5 s", partial(Jobs.enrol, n_clips=3), 2, 5),
    "enrol-one": Job("Default verifier, enrolling on 15 s", partial(Jobs.enrol, n_clips=1), 2, 5),
    "embed": Job("NeuralEmbedder, files to embeddings", Jobs.embed, 1.25, 2),
}
