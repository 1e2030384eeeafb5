"""One measurement, in a process of its own, and what the ``with_*`` modules need for it.

Each of those has a function for every job that its toolkit can do. The function sets up, untimed,
and returns the work to time. Training functions instead show each new model to a `Watch`.
"""

import importlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks import common
from benchmarks.peers.formulas import Model, log_likelihood

Work = Callable[[], Any]
# A few runs of some milliseconds could all fall in one disturbance.
_MOST_REPEATS = 50


class Stop(Exception):
    """Ends a toolkit's training loop from inside."""


class Watch:
    """Notes the time and held-out log-likelihood of each model, with the clock stopped."""

    def __init__(self, held_out: NDArray, target: float, deadline: float) -> None:
        self.held_out, self.target, self.deadline = held_out, target, deadline
        self.trace: list[tuple[float, float]] = []
        self.restart()

    def restart(self) -> None:
        """Leave what came before out of the time."""
        self.start = time.perf_counter()

    def __call__(self, model: Callable[[], Model]) -> None:
        seconds = time.perf_counter() - self.start
        # Spare BLAS threads would still be spinning when the clock runs again.
        with threadpool_limits(1, "blas"):
            value = log_likelihood(model(), self.held_out)
        self.trace.append((seconds, value))
        if value >= self.target or seconds >= self.deadline:
            raise Stop
        self.start = time.perf_counter() - seconds


def n_cores() -> int:
    return len(os.sched_getaffinity(0))


def on_all_cores(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Map in one thread a core, for toolkits whose own code would leave all but one idle."""
    with ThreadPoolExecutor(n_cores()) as pool:
        return list(pool.map(function, items))


def in_blocks(frames: NDArray, length: int = 500) -> list[NDArray]:
    """Views that are short enough for a toolkit's temporaries to stay in cache."""
    return np.split(frames, range(length, len(frames), length))


def measure_training(
    train: Callable[..., None],
    frames: NDArray,
    held_out: NDArray,
    n_components: int,
    target: float = np.inf,
    deadline: float = np.inf,
    **settings: Any,
) -> common.Measurement:
    """The result is the trace. A small model warms up, since a second full run would be long."""

    def trace(watch: Watch, frames: NDArray, n_components: int) -> list[tuple[float, float]]:
        with suppress(Stop):
            train(watch, frames, n_components, **settings)
        return watch.trace

    trace(Watch(held_out[:10], -np.inf, 0), frames[:4000], 16)
    before, traces = common.reset_peak_memory(), []
    while len(traces) < 3 and (not traces or traces[0][-1][0] < common.SHORT_SECONDS):
        traces.append(trace(Watch(held_out, target, deadline), frames, n_components))
    best, peak = min(traces, key=lambda each: each[-1][0]), common.memory_mb()
    return common.Measurement(best, best[-1][0], peak, peak - before)


def main(request: Path) -> None:
    module, job, arguments = pickle.loads(request.read_bytes())
    toolkit = importlib.import_module(f"benchmarks.peers.with_{module}")
    if job == "train":
        measured = measure_training(toolkit.train, **arguments)
    else:
        measured = common.measure(getattr(toolkit, job)(**arguments), _MOST_REPEATS)
    if hasattr(toolkit, "finish"):
        toolkit.finish(measured)
    request.write_bytes(pickle.dumps((measured, toolkit.describe())))


if __name__ == "__main__":
    # By its full name, so that the toolkits' modules and this process share one `Stop`.
    importlib.import_module("benchmarks.peers.worker").main(Path(sys.argv[1]))
