"""Reporting error rates, and the ``metrics`` command."""

from argparse import Namespace
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import skspk
from skspk import io
from skspk._base.messages import name_file
from skspk._runtime.files import replacing
from skspk.cli.reports import Report, check_output
from skspk.detection.error_rates import actual_dcf, cllr, equal_error_rate, min_cllr, min_dcf

#: The key, label and format of each figure.
FIGURES = [("eer", "EER", ".2%"), ("min_dcf", "minDCF", ".3f")]


def metrics(args: Namespace) -> Report:
    check_options(args)
    if args.scores.lower().endswith(".rttm"):
        return _report_diarization(args)
    scores = io.read_scores(args.scores, layout=args.layout)
    key = io.read_trials(args.key, layout=args.layout) if args.key else scores
    if key.target is None:
        raise ValueError(f"{args.key or args.scores} has no labels. Give a key that has them.")
    trials = io.join_scores(key, scores)
    rates = {"eer": [equal_error_rate(*trials)], "min_dcf": [min_dcf(*trials, **costs_of(args))]}
    facts, lines, *_ = report_error_rates(args, *trials, rates)
    facts["actual_dcf"] = actual_dcf(*trials, **costs_of(args))
    facts["cllr"], facts["min_cllr"] = cllr(*trials), min_cllr(*trials)
    as_ratios = "actDCF {actual_dcf:.3f}, Cllr {cllr:.3f}, minCllr {min_cllr:.3f}".format(**facts)
    return Report(facts, [*lines, f"As log-likelihood ratios: {as_ratios}"])


def _report_diarization(args: Namespace) -> Report:
    if args.key is None or args.det:
        raise ValueError("For turns, give two RTTM files, the reference last, and no --det.")
    reference, found = io.read_rttm(args.key), io.read_rttm(args.scores)
    facts = skspk.metrics.diarization_error_rate(
        reference, found, collar=args.collar, return_parts=True
    )
    lines = [
        f"Speech  {facts['seconds']:,.1f} s in {len(reference)} recording(s)",
        "DER     {der:.2%} (missed {missed:.2%}, false alarm {false_alarm:.2%}, "
        "confusion {confusion:.2%})".format(**facts),
    ]
    return Report(facts | {"collar": args.collar}, lines)


def costs_of(args: Namespace) -> dict[str, Any]:
    """The prior and the costs, as keyword arguments."""
    return {"p_target": args.p_target, "c_miss": args.c_miss, "c_fa": args.c_fa}


def check_options(args: Namespace) -> None:
    """Refuse bad costs, and a plot that cannot be drawn, before the work and not after it."""
    min_dcf([0, 1], [0, 1], **costs_of(args))
    if getattr(args, "det", None):
        if find_spec("matplotlib") is None:
            raise ImportError("--det needs matplotlib. Install it with: pip install matplotlib")
        if Path(args.det).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".eps"):
            raise ValueError(
                f"Cannot draw {name_file(args.det)}: use .png, .svg, .pdf, .jpg or .eps."
            )
        check_output(args.det)


def report_error_rates(
    args: Namespace, y_true: NDArray, y_score: NDArray, rates: Mapping[str, Any]
) -> Report:
    """Count the trials and give `rates`, a table of one row, with any intervals that it has."""
    n_trials, n_targets = y_true.size, int(y_true.sum())
    facts: dict[str, Any] = {"trials": n_trials, "targets": n_targets}
    facts["impostors"] = n_trials - n_targets
    lines = [f"Trials  {n_trials:,} ({n_targets:,} target, {n_trials - n_targets:,} impostor)"]
    for key, label, style in FIGURES:
        facts[key] = float(rates[key][0])
        lines.append(f"{label:8}{facts[key]:{style}}")
        if "problem" in rates and not rates["problem"][0]:
            low, high = float(rates[f"{key}_low"][0]), float(rates[f"{key}_high"][0])
            facts[f"{key}_interval"] = [low, high]
            lines[-1] += f" (95% interval {low:{style}} to {high:{style}})"
    if args.det:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5, 5), layout="constrained")
        skspk.metrics.DetDisplay.from_predictions(
            y_true, y_score, ax=figure.add_subplot(), **costs_of(args)
        )
        with replacing(args.det) as file:
            figure.savefig(file, format=Path(args.det).suffix[1:].lower(), dpi=130)
    return Report(facts | costs_of(args), lines)
