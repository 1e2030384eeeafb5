"""Reading and analysing each recording once, for all the front ends of a system."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from skspk._base.cluster import is_dask
from skspk._runtime.threads import spare_threads, thread_map
from skspk.features import AudioFrontEnd
from skspk.features.analysis import Analyser, Analysis
from skspk.features.recordings import Recordings, list_recordings
from skspk.features.stretches import Stretches
from skspk.scoring.systems import first_steps

# Bounds the audio and the spectrograms that are held at one time.
_SECONDS_AT_ONCE = 450
_FEWEST_AT_ONCE, _MOST_AT_ONCE = 4, 128
# So few stay in the processor's cache from the first stage to the last.
_IN_ONE_THREAD = 16


def common_reader(steps: list[Any]) -> AudioFrontEnd | None:
    """The first of some steps, if all of them are front ends that would read audio alike."""
    if not all(isinstance(step, AudioFrontEnd) for step in steps):
        return None
    ways = {(type(step).read, step.channel, step.sample_rate) for step in steps}
    return steps[0] if len(ways) == 1 else None


def analyser_of(steps: list[Any]) -> Analyser | None:
    """The networks that some front ends were fitted with, if any."""
    return next(filter(None, (getattr(step, "analyser_", None) for step in steps)), None)


def shared_runs(systems: list[Any], X: Any) -> Iterator[Any]:
    """Yield ``X`` in `analysed_runs` for some fitted systems, or else whole, as it is.

    Under a ``memory``, most files need not be read at all.
    """
    steps = [step for system in systems for step in first_steps(system)]
    is_remembered = any(getattr(step, "memory", None) is not None for step in steps)
    return analysed_runs(None if is_remembered else common_reader(steps), analyser_of(steps), X)


def analysed_runs(
    reader: AudioFrontEnd | None, analyser: Analyser | None, X: Any, max_seconds: float = np.inf
) -> Iterator[Any]:
    """Yield an `Analysis` of each recording, a few at a time. With no ``reader``, yield ``X``."""
    if reader is None or is_dask(X) or isinstance(X, Stretches):
        yield Recordings(X) if isinstance(X, Recordings) else X
        return
    recordings = list_recordings(X)
    if all(isinstance(recording, Analysis) for recording in recordings):
        yield Recordings(Analysis.of(recording, analyser) for recording in recordings)
        return
    start, size = 0, _FEWEST_AT_ONCE
    while len(rows := np.arange(start, min(start + size, len(recordings)))):
        run = zip(reader.read_rows(recordings, rows, max_seconds), rows.tolist(), strict=True)
        analyses = Recordings(Analysis.of(audio, analyser, recordings[i], i) for audio, i in run)
        seconds = np.mean([len(samples) / rate for samples, rate in analyses])
        yield analyses
        start += size
        size = int(np.clip(_SECONDS_AT_ONCE / seconds, 2, min(4 * size, _MOST_AT_ONCE)))


def is_analysed(run: Any) -> bool:
    """Whether a run is of analyses, and not some input as it was given."""
    return isinstance(run, Recordings) and isinstance(run[0], Analysis)


def map_runs(work: Callable[[Any, int], Any], runs: Iterable[Any]) -> list[Any]:
    """Give ``work`` a few analyses at a time, in threads, with the place of the first.

    A thread takes its few through every stage, so that none waits for another between stages.
    The runs are emptied.
    """
    few: dict[int, Recordings] = {}
    results, start = [], 0
    for run in runs:
        with spare_threads() as n_threads:
            if not is_analysed(run):
                return [work(run, 0)]
            size = min(-(-len(run) // n_threads), _IN_ONE_THREAD)
            few.update({start + i: Recordings(run[i:][:size]) for i in range(0, len(run), size)})
            start += len(run)
            run.clear()  # Each analysis is then freed as soon as it has been used.
            results += thread_map(lambda first: work(few.pop(first), first), list(few))
    return results
