"""Time skspk beside its peers, after checking that their results agree.

Exits with 1 if a peer is missing, results disagree, or a full run misses a "must".
"""

import argparse
import os
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.common import MANIFEST, blas_kernels, format_seconds, hardware, markdown_table
from benchmarks.peers.agreement import Run
from benchmarks.peers.jobs import QUICK, Jobs, Size
from benchmarks.peers.targets import JOBS
from benchmarks.peers.toolkits import ENVIRONMENTS, MODULES, OURS, Toolkits

PEERS = [name for name in MODULES if name != OURS]
NETWORK = MANIFEST.parent.parent / "networks" / "campplus.onnx"
NOTES = """\
A cell has the toolkit's best time and its peak resident memory; – means that it has no such
function or is left out; ~ is scaled up from a part; > did not reach the likelihood in that time.
Kaldi's times include starting its programs and their reading and writing of cached files, and its
memory is theirs together. Other memory is a whole Python process's, with its input."""


def fastest(runs: list[Run], toolkits: list[str]) -> Run | None:
    valid = [run for run in runs if (run.agrees or run.at_least) and not run.aside]
    chosen = [run for run in valid if run.toolkit in toolkits]
    return min(chosen, key=lambda run: run.measured.seconds, default=None)


def time_of(run: Run) -> str:
    return ("> " if run.at_least else "~" * run.scaled) + format_seconds(run.measured.seconds)


def cell(runs: list[Run], toolkit: str) -> str:
    if run := fastest(runs, [toolkit]):
        return f"{time_of(run)}, {run.measured.peak_mb:,.0f} MB"
    own = [run for run in runs if run.toolkit == toolkit]
    if not own:
        return "–"
    if not all(run.measured for run in own):
        return "missing"
    return f"({time_of(own[0])}, {'another analysis' if own[0].aside else 'DISAGREES'})"


def compare(runs: list[Run], must: float) -> tuple[str, bool]:
    """Our speed over that of the fastest peer, and whether it is enough."""
    ours, peer = fastest(runs, [OURS]), fastest(runs, PEERS)
    if not (ours and peer):
        return "no comparison", False
    ratio = peer.measured.seconds / ours.measured.seconds
    return f"{'> ' * peer.at_least}{ratio:.3g}× {peer.toolkit}", ratio >= must


def detail(run: Run, ours: Run) -> list[str]:
    if not (measured := run.measured):
        return [run.toolkit, run.settings, "", "", "", run.outcome]
    ratio = f"{measured.seconds / ours.measured.seconds:.1f}×"
    settings = run.settings + " (in no ratio)" * run.aside
    return [run.toolkit, settings, time_of(run), ratio, f"{measured.peak_mb:,.0f}", run.outcome]


def summarise(results: dict[str, list[Run]], size: Size) -> bool:
    """Print the ratios, and return whether they all meet their "must"."""
    rows = []
    for name, runs in results.items():
        job = JOBS[name]
        title, cells = job.title.format(**asdict(size)), [cell(runs, t) for t in [*PEERS, OURS]]
        ratio, met = compare(runs, job.must)
        rows.append([title, *cells, ratio, f"{job.must}×", f"{job.aim}×", "yes" if met else "NO"])
    header = ["Job", *PEERS, OURS, "Ratio to the fastest", "Must", "Aim", "Must met"]
    print("## Summary", markdown_table(header, rows), NOTES, sep="\n\n", end="\n\n")
    return all(row[-1] == "yes" for row in rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--manifest", type=Path, default=MANIFEST, help="a corpus with all three roles")
    add("--network", type=Path, default=NETWORK, help="CAM++, with sherpa-onnx's metadata")
    add(
        "--environments",
        type=Path,
        default=ENVIRONMENTS,
        metavar="DIR",
        help="where peers are installed",
    )
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    add("--cores", type=int, default=2)
    add("--quick", action="store_true", help="try it out on data too small for telling ratios")
    arguments = parser.parse_args()
    if not arguments.manifest.exists():
        parser.error(f"{arguments.manifest} does not exist. Name a corpus with --manifest.")
    if {"verify", "clip", "enrol", "enrol-one", "embed"} & {
        *arguments.jobs
    } and not arguments.network.exists():
        parser.error(f"{arguments.network} does not exist. Name a network with --network.")
    if not 1 <= arguments.cores <= len(os.sched_getaffinity(0)):
        parser.error(f"--cores must be from 1 to {len(os.sched_getaffinity(0))}.")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    size = QUICK if arguments.quick else Size()
    toolkits = Toolkits(arguments.environments, sorted(os.sched_getaffinity(0))[: arguments.cores])
    jobs, results = Jobs(toolkits, arguments.manifest, arguments.network, size), {}
    header = ["Toolkit", "Settings", "Time", "Over ours", "Peak MB", "Agreement"]
    for name in arguments.jobs:
        job = JOBS[name]
        runs = results[name] = list(job.runs(jobs))
        table = markdown_table(header, [detail(run, runs[0]) for run in runs])
        parts = [f"## {job.title.format(**asdict(size))}", table, job.left_out]
        print(*filter(None, parts), sep="\n\n", end="\n\n", flush=True)
    met = summarise(results, size)
    # Each toolkit names its own BLAS kernels, which need not be those of this process.
    print(hardware(arguments.cores).removesuffix(f", {blas_kernels()}"), end="\n\n")
    print(*(f"- {name}: {text}" for name, text in toolkits.descriptions.items()), sep="\n")
    if arguments.quick:  # On so few frames, held-out likelihoods differ by chance.
        results["train"] = [run for run in results.get("train", []) if not run.measured]
    every = [run for runs in results.values() for run in runs]
    sound = all(run.measured and (run.agrees or run.aside or run.at_least) for run in every)
    return 0 if sound and (met or arguments.quick) else 1


if __name__ == "__main__":
    sys.exit(main())
