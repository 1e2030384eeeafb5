"""Measure whether decisions hold, and exit with 1 if a figure is outside what it must be."""

import argparse
import sys

import skspk
from benchmarks.common import markdown_table
from benchmarks.decisions.material import HALVES
from benchmarks.decisions.sections import ROWS, SECTIONS, Bench, Figure
from benchmarks.decisions.trials import FALSE_ACCEPT_RATE, with_only

LEGEND = """\
Asked for 1% false accepts; LibriSpeech enrols on 15 s and is tested on 5 s, unless stated, and the
other corpora use their files as they are. A cell is the figure (events/trials) [must; aim], and ✗
marks a missed must. False accepts are those of people who are not enrolled.
A refused clip is rejected, and so is every claim to a speaker refused at enrolment.
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decisions", description=__doc__)
    add = parser.add_argument
    add("--model", metavar="FILE", help="a saved verifier, in place of the pretrained one")
    add(
        "--network",
        metavar="PATH",
        help="apply a network's limits; without --model, add it to the pretrained verifier",
    )
    add("--half", choices=HALVES, default="reporting", help="of the speakers and languages")
    add("--sections", nargs="+", choices=SECTIONS)
    add("--rows", nargs="+", choices=ROWS, help="only these corpora or channels")
    add("--quick", action="store_true", help="4 clips of each speaker in place of 10")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    if args.model:
        verifier = with_only(skspk.load(args.model), [])
    else:
        verifier = skspk.load_pretrained(args.network)
    verifier.set_params(false_accept_rate=FALSE_ACCEPT_RATE)
    n_clips = 4 if args.quick else 10
    bench = Bench(verifier, args.network, args.half, n_clips, args.rows or ROWS)

    print(LEGEND)
    figures = []
    by_row = ["real", "channels", "held-out", "bands", "oddities"]
    for name in args.sections or (by_row if args.rows else SECTIONS):
        title, measure = SECTIONS[name]
        if rows := list(measure(bench)):
            table = markdown_table(list(rows[0]), [list(row.values()) for row in rows])
            print(f"## {title}\n\n{table}\n", flush=True)
            figures += [cell for row in rows for cell in row.values() if isinstance(cell, Figure)]
    n_missed = sum(not figure.holds for figure in figures)
    print(f"{n_missed} of {len(figures)} musts missed.")
    return int(n_missed > 0)


if __name__ == "__main__":
    sys.exit(main())
