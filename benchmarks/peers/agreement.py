"""Whether a toolkit did the same job as the others, so that its time may be compared."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import Measurement
from benchmarks.peers.formulas import Model

MARGIN = 0.03


@dataclass
class Run:
    """A line of the report. Only a toolkit that agrees, and is not an aside, enters a ratio."""

    toolkit: str
    settings: str = ""
    measured: Measurement | None = None
    outcome: str = ""
    agrees: bool = False
    aside: bool = False  # Not the same job: shown for information.
    scaled: bool = False  # Timed on a part.
    at_least: bool = False  # Stopped before the end, so that the time is a lower bound.


def largest(errors: NDArray) -> float:
    return float(np.abs(errors).max())


def is_untied(frames: NDArray) -> NDArray:
    def untied(values: NDArray) -> NDArray:
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        return counts[which] == 1

    return np.apply_along_axis(untied, 0, frames)


def parameter_error(found: Model, expected: Model, n_frames: int) -> float:
    """Of weights, means (in deviations) and variances, where no toolkit's floor applies."""
    if found.means.shape != expected.means.shape:
        return np.inf
    weights, _, variances = expected
    is_free = (weights * n_frames >= 3) & (variances > 0.02 * np.median(variances, axis=0)).all(1)
    units = weights[is_free], np.sqrt(variances[is_free]), variances[is_free]
    parts = zip(found, expected, units, strict=True)
    return largest(np.array([largest((a - b)[is_free] / unit) for a, b, unit in parts]))


def judge(run: Run, error: float, tolerance: float, what: str) -> None:
    run.agrees = bool(error <= tolerance)
    run.outcome = f"{error:.2g} {what}"
    if not (run.agrees or run.aside):
        run.outcome = f"DISAGREES: {run.outcome}, above {tolerance:g}"


def scale(run: Run, part: int, whole: int, unit: str) -> None:
    if part < whole:
        run.measured.seconds *= whole / part
        run.settings += f"{', ' if run.settings else ''}scaled up from {part:,} {unit}"
        run.scaled = True


def cut_trace(run: Run, target: float) -> Run | None:
    """The same training, had it been told to stop at the first model that was good enough."""
    trace = run.measured.result
    for index, (seconds, value) in enumerate(trace):
        if value >= target:
            measured = replace(run.measured, result=trace[: index + 1], seconds=seconds)
            return Run(run.toolkit, f"{run.settings}, stopped at the likelihood", measured)
    return None


def judge_training(run: Run, best: float) -> Run:
    trace = run.measured.result
    value = trace[-1][1]
    run.agrees = value >= best - MARGIN
    run.outcome = f"held-out log-likelihood {value:.3f}, {value - best:+.3f} from the best peer's"
    run.outcome += f", model {len(trace)} at full size" if len(trace) > 1 else ""
    run.outcome += "" if run.agrees else ": SHORT of it"
    return run
