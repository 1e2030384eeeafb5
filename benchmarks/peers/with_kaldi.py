"""Kaldi's programs, one job a core. Times include process starts and reading cached files."""

import io
import os
import re
import struct
import subprocess
import threading
import time
import wave
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Measurement, memory_mb
from benchmarks.peers.formulas import Model
from benchmarks.peers.worker import Watch, Work, in_blocks, n_cores, on_all_cores

_PREFIX = Path(os.environ["KALDI_PREFIX"])
_JOBS = range(n_cores())
_FLOATS = {b"F": np.dtype("<f4"), b"D": np.dtype("<f8")}
# Kaldi keeps the means in a first column of loadings, whose factor has a prior mean of this.
_PRIOR_OFFSET = 100.0
_running: set[int] = set()
_peaks = [0.0]


def describe() -> str:
    command = [_PREFIX / "bin" / "gmm-gselect", "--help"]
    said = subprocess.run(command, capture_output=True, env=os.environ | {"OPENBLAS_VERBOSE": "2"})
    kernel = re.search(r"Core: (\w+)", said.stderr.decode())
    packages = sorted(_PREFIX.glob("conda-meta/kaldi-*")) + sorted(_PREFIX.glob("*/libblas-*"))
    names = ", ".join(package.stem for package in packages)
    return f"{names} ({kernel[1]} kernel)" if kernel else names


def finish(measured: Measurement) -> None:
    """Read the results, off the clock, and count the programs' memory instead of Python's."""
    if callable(measured.result):
        measured.result = measured.result()
    measured.peak_mb = measured.added_mb = max(_peaks)


def _watch_memory() -> None:
    while True:
        _peaks.append(sum(memory_mb(process=pid) for pid in _running.copy()))
        time.sleep(0.02)


threading.Thread(target=_watch_memory, daemon=True).start()


def _run(command: str) -> None:
    program, *arguments = command.split()
    with subprocess.Popen([_PREFIX / "bin" / program, *arguments], stderr=subprocess.PIPE) as child:
        _running.add(child.pid)
        _, log = child.communicate()
        _running.discard(child.pid)
    if child.returncode:
        raise RuntimeError(f"{command} failed:\n{log.decode()[-2000:]}")


def _run_jobs(command: str, jobs: Sequence[int] = _JOBS) -> None:
    on_all_cores(_run, [command.replace("JOB", str(job)) for job in jobs])


def _pack_sizes(*sizes: int) -> bytes:
    return b"".join(struct.pack("<bi", 4, size) for size in sizes)


def _pack(array: NDArray, kind: bytes = b"F") -> bytes:
    header = kind + (b"V " if array.ndim == 1 else b"M ") + _pack_sizes(*array.shape)
    return header + array.astype(_FLOATS[kind]).tobytes()


def _unpack(file: BinaryIO) -> NDArray:
    dtype, ndim = _FLOATS[file.read(1)], {b"V ": 1, b"M ": 2}[file.read(2)]
    shape = struct.unpack("<" + "xi" * ndim, file.read(5 * ndim))
    return np.frombuffer(file.read(dtype.itemsize * int(np.prod(shape))), dtype).reshape(shape)


def _read_token(file: BinaryIO) -> bytes:
    return b"".join(iter(lambda: file.read(1).strip(b" "), b""))


def _entries(arrays: Iterable[NDArray]) -> list[bytes]:
    return [b"%06d \0B" % row + _pack(array) for row, array in enumerate(arrays)]


def _read_archive(path: str) -> list[NDArray]:
    with open(path, "rb") as file:
        return [_unpack(file) for _ in iter(lambda: _read_token(file) and file.read(2), b"")]


def _write_frames(utterances: list[NDArray]) -> None:
    """Write them all to one archive, and a share of them to each job's."""
    entries = _entries(utterances)
    Path("all.ark").write_bytes(b"".join(entries))
    for job, rows in enumerate(np.array_split(range(len(entries)), len(_JOBS))):
        Path(f"{job}.ark").write_bytes(b"".join(entries[row] for row in rows))


def _write_model(path: str, model: Model) -> None:
    parts = model.weights, model.means / model.variances, 1 / model.variances
    layout = b"\0B<DiagGMM> <WEIGHTS> %b<MEANS_INVVARS> %b<INV_VARS> %b</DiagGMM> "
    Path(path).write_bytes(layout % tuple(map(_pack, parts)))


def _read_model(path: str) -> Model:
    with open(path, "rb") as file:
        _read_token(file)
        parts = {_read_token(file): _unpack(file) for _ in range(4)}
    variances = 1 / parts[b"<INV_VARS>"].astype(np.float64)
    return Model(parts[b"<WEIGHTS>"], parts[b"<MEANS_INVVARS>"] * variances, variances)


def _iterate(old: str, new: str, selection: str = "", update: str = "") -> None:
    _run_jobs(f"gmm-global-acc-stats {selection} {old} ark:JOB.ark JOB.acc")
    _run(f"gmm-global-sum-accs sum.acc {' '.join(f'{job}.acc' for job in _JOBS)}")
    _run(f"gmm-global-est {update} {old} sum.acc {new}")


def train(watch: Watch, frames: NDArray, n_components: int, tuned: bool) -> None:
    _write_frames(in_blocks(frames))
    watch.restart()
    # Kaldi's recipes grow from half the components in 20 iterations. The program shows no model
    # before its last, so the tuned run ends it early and goes on pass by pass.
    _run(
        f"gmm-global-init-from-feats --num-gauss={n_components} --num-frames={len(frames)} "
        f"--num-gauss-init={n_components // 2} --num-iters={10 if tuned else 20} "
        f"--num-threads={len(_JOBS)} ark:all.ark ubm"
    )
    watch(lambda: _read_model("ubm"))
    while tuned:
        _iterate("ubm", "ubm")
        watch(lambda: _read_model("ubm"))


def em(frames: NDArray, model: Model, n_top: int | None = None, stored: bool = False) -> Work:
    def select() -> None:
        _run_jobs(f"gmm-gselect --n={n_top} old ark:JOB.ark ark:JOB.top")

    def work() -> Work:
        if n_top and not stored:
            select()
        selection = "--gselect=ark,s,cs:JOB.top" if n_top else ""
        no_floors = "--min-gaussian-occupancy=0 --min-gaussian-weight=0 --min-variance=1e-6"
        _iterate("old", "new", selection, no_floors)
        return lambda: _read_model("new")

    _write_frames(in_blocks(frames))
    _write_model("old", model)
    if stored:
        select()
    return work


def score(utterances: list[NDArray], model: Model, speakers: NDArray, n_top: int) -> Work:
    def apply(selection: str) -> None:
        program = f"gmm-global-get-frame-likes --average --gselect=ark,s,cs:{selection}"
        _run_jobs(f"{program} JOB.gmm ark:all.ark ark,t:JOB.likes", models)

    def read() -> NDArray:
        # Kaldi misreads a selection whose first and last indices happen to be n_top - 1 apart, as
        # a contiguous range. So the scores to check come from sorted selections, off the clock.
        _run("copy-gselect ark:all.top ark,t:sorted.top")
        lines = []
        for line in Path("sorted.top").read_text().splitlines():
            key, frames = line.split(maxsplit=1)
            chosen = (" ".join(sorted(each.split(), key=int)) for each in frames.split(";")[:-1])
            lines.append(f"{key} {' ; '.join(chosen)} ;\n")
        Path("sorted.top").write_text("".join(lines))
        apply("sorted.top")
        ubm, *others = (np.loadtxt(f"{job}.likes", usecols=1) for job in models)
        return np.transpose(others - ubm)

    def work() -> Work:
        _run_jobs(f"gmm-gselect --n={n_top} 0.gmm ark:JOB.ark ark:JOB.top")
        Path("all.top").write_bytes(b"".join(Path(f"{job}.top").read_bytes() for job in _JOBS))
        apply("all.top")
        return read

    _write_frames(utterances)
    models = range(1 + len(speakers))
    for job, means in enumerate([model.means, *speakers]):
        _write_model(f"{job}.gmm", model._replace(means=means))
    return work


def mfcc(waveforms: list[NDArray], rate: int) -> Work:
    def read() -> list[NDArray]:
        return [cepstra[:, 1:] for cepstra in _read_archive("mfcc.ark")]

    def work() -> Work:
        _run(
            f"compute-mfcc-feats --sample-frequency={rate} --dither=0 --window-type=hamming "
            f"--num-mel-bins=40 --high-freq={0.475 * rate} --num-ceps=20 --use-energy=false "
            "--cepstral-lifter=0 scp:wav.scp ark:mfcc.ark"
        )
        return read

    for row, samples in enumerate(waveforms):
        with wave.open(f"{row}.wav", "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    Path("wav.scp").write_text("".join(f"{row} {row}.wav\n" for row in range(len(waveforms))))
    return work


def _write_extractor(path: str, model: Model, loadings: NDArray, offset: float) -> None:
    matrices = np.concatenate([model.means[:, :, None] / offset, loadings], axis=2)
    size = model.means.shape[1]
    triangles = (np.diag(1 / each)[np.tril_indices(size)] for each in model.variances)
    parts = [
        b"\0B<IvectorExtractor> <w> " + _pack(np.empty((0, 0)), b"D"),
        b"<w_vec> " + _pack(model.weights, b"D") + b"<M> " + _pack_sizes(len(matrices)),
        *(_pack(matrix, b"D") for matrix in matrices),
        b"<SigmaInv> ",
        *(b"DP " + _pack_sizes(size) + each.astype("<f8").tobytes() for each in triangles),
        b"<IvectorOffset> " + struct.pack("<bd", 8, offset) + b"</IvectorExtractor> ",
    ]
    Path(path).write_bytes(b"".join(parts))


def _read_extractor(path: str) -> tuple[NDArray, NDArray]:
    """The means and the loadings."""
    content = Path(path).read_bytes()
    (offset,) = struct.unpack_from("<xd", content.rpartition(b"<IvectorOffset> ")[2])
    file = io.BytesIO(content.partition(b"<M> ")[2])
    loadings = np.array([_unpack(file) for _ in range(*struct.unpack("<xi", file.read(5)))])
    return offset * loadings[:, :, 0], loadings


def _align_for_ivectors() -> None:
    # The pruning of Kaldi's recipes.
    _run_jobs("gmm-global-get-post --n=20 --min-post=0.025 ubm ark:JOB.ark ark:JOB.post")


def train_ivectors(utterances: list[NDArray], model: Model, start: NDArray, n_iter: int) -> Work:
    def work() -> Work:
        _align_for_ivectors()
        for i in range(n_iter):
            _run_jobs(
                "ivector-extractor-acc-stats --update-variances=false --compute-auxf=false "
                f"{i}.ie ark:JOB.ark ark,s,cs:JOB.post JOB.acc"
            )
            _run(f"ivector-extractor-sum-accs {' '.join(f'{job}.acc' for job in _JOBS)} sum.acc")
            _run(
                f"ivector-extractor-est --gaussian-min-count=1 --num-threads={len(_JOBS)} "
                f"{i}.ie sum.acc {i + 1}.ie"
            )
        return lambda: _read_extractor(f"{n_iter}.ie")

    _write_frames(utterances)
    _write_model("ubm", model)
    _write_extractor("0.ie", model, start, _PRIOR_OFFSET)
    return work


def extract_ivectors(utterances: list[NDArray], model: Model, loadings: NDArray) -> Work:
    def work() -> Work:
        _align_for_ivectors()
        _run_jobs(
            "ivector-extract --compute-objf-change=false "
            "final.ie ark:JOB.ark ark,s,cs:JOB.post ark:JOB.vectors"
        )
        return lambda: np.concatenate([_read_archive(f"{job}.vectors") for job in _JOBS])[:, 1:]

    _write_frames(utterances)
    _write_model("ubm", model)
    _write_extractor("final.ie", model, loadings, 100 * _PRIOR_OFFSET)
    return work


def plda(
    pretrained: tuple, enrolment: NDArray, tests: NDArray, columns: NDArray, rows: NDArray
) -> Work:
    def work() -> Work:
        _run_jobs("ivector-plda-scoring plda ark:enrolment ark:tests JOB.trials JOB.scores")
        return lambda: np.concatenate([np.loadtxt(f"{job}.scores", usecols=2) for job in _JOBS])

    arrays = tuple(_pack(part, b"D") for part in pretrained)
    Path("plda").write_bytes(b"\0B<Plda> %b%b%b</Plda> " % arrays)
    Path("enrolment").write_bytes(b"".join(_entries(enrolment)))
    Path("tests").write_bytes(b"".join(_entries(tests)))
    for job, trials in enumerate(np.array_split(np.column_stack([columns, rows]), len(_JOBS))):
        np.savetxt(f"{job}.trials", trials, "%06d")
    return work
