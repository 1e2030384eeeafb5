"""Frames that remember where they came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

# The settings of each step that made some frames, first step first.
FrontEnd = tuple[str, ...]


@dataclass(frozen=True, order=True)
class Sound:
    """What tells speech from a tone or a scrap, once normalisers have stretched the cepstra.

    The defaults are for frames from elsewhere, of which nothing is known.
    """

    movement: float = np.inf  # How far the log spectrum strays between syllables, in nats.
    frame_step: float = 0.01


class Frames(np.ndarray):
    """An utterance's array, with a note of its recording and of the settings that made it.

    Slices, copies, stacks and pickles keep the note. Arithmetic makes other features, and drops it.
    ``times`` holds the middle of each frame, in seconds of the recording. It follows the rows
    through indexing, and is ``None`` after anything else that may move them.
    """

    front_end: FrontEnd = ()
    source: str = ""
    sound: Sound | None = None
    times: NDArray | None = None

    def __array_finalize__(self, parent: Any) -> None:
        if type(parent) is Frames:
            vars(self).update(vars(parent), times=None)

    def __getitem__(self, index: Any) -> Any:
        result = super().__getitem__(index)
        if self.times is not None and type(result) is Frames and result.ndim == self.ndim:
            parts = index if isinstance(index, tuple) else (index,)
            if parts and all(_keeps_its_axis(part) for part in parts):
                result.times = self.times[parts[0]]
        return result

    def copy(self, *args: Any, **kwargs: Any) -> Any:
        """Copy the array with its whole note."""
        return self._noting(super().copy(*args, **kwargs))

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        """Convert the array, keeping its whole note."""
        return self._noting(super().astype(*args, **kwargs))

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def _noting(self, same_rows: NDArray) -> NDArray:
        if type(same_rows) is Frames:
            same_rows.times = self.times
        return same_rows

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function is np.vstack or function is np.concatenate:
            notes = {getattr(part, "front_end", ()) for part in args[0]}
            if len(notes) == 1 and result.shape[1:] == self.shape[1:]:
                sounds = [getattr(part, "sound", None) for part in args[0]]
                liveliest = max(filter(None, sounds)) if all(sounds) else None
                return with_note(np.asarray(result), self.front_end, "", liveliest)
        return result

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return with_note, (np.asarray(self), self.front_end, self.source, self.sound, self.times)


def _keeps_its_axis(index: Any) -> bool:
    return isinstance(index, slice) or index is Ellipsis or np.ndim(index) == 1


def with_note(
    array: NDArray,
    front_end: FrontEnd,
    source: str,
    sound: Sound | None = None,
    times: NDArray | None = None,
) -> Frames:
    """View ``array`` as frames with a note."""
    frames = array.view(Frames)
    vars(frames).update(front_end=front_end, source=source, sound=sound, times=times)
    return frames


def describe_step(step: BaseEstimator, **settings: Any) -> str:
    """Write a step's line of the note. Equal settings give equal text, whatever their types."""

    def plain(value: Any) -> str:
        if value is None or isinstance(value, str):
            return str(value)
        if isinstance(value, int | float):
            return f"{value:.10g}"
        return " ".join(f"{number:.10g}" for number in np.ravel(value).astype(float).tolist())

    return join_step(type(step).__name__, {name: plain(value) for name, value in settings.items()})


def join_step(name: str, settings: dict[str, str]) -> str:
    """Write a step's name and settings as its line of the note."""
    return f"{name}({', '.join(f'{key}={value}' for key, value in sorted(settings.items()))})"


def split_step(line: str) -> tuple[str, dict[str, str]]:
    """The reverse of `join_step`."""
    name, _, listed = line.removesuffix(")").partition("(")
    return name, dict(item.split("=", 1) for item in listed.split(", ") if item)


def agree(first: FrontEnd, second: FrontEnd) -> bool:
    """Compare the steps that both notes know of: frames read from a file have no early steps."""
    return all(map(_steps_agree, reversed(first), reversed(second)))


def _steps_agree(first: str, second: str) -> bool:
    """A setting that only one side has was added by a later version, and says nothing."""
    if first == second:
        return True
    (our_name, ours), (their_name, theirs) = split_step(first), split_step(second)
    is_same_step = our_name == their_name
    return is_same_step and all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())


def name_utterance(row: int, source: str) -> str:
    """Name an utterance at the start of an error message."""
    return f"Utterance {row} ({source})" if source else f"Utterance {row}"
