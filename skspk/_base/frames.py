"""Frames that remember where they came from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

# The settings of each step that made some frames, first step first.
FrontEnd = tuple[str, ...]


class Frames(np.ndarray):
    """An utterance's array, with a note of its recording and of the settings that made it.

    Slices, copies, stacks and pickles keep the note. Arithmetic makes other features, and drops it.
    """

    front_end: FrontEnd = ()
    source: str = ""
    sound: Any = None  # What tells speech from a tone: a `features.speech.Sound`.

    def __array_finalize__(self, parent: Any) -> None:
        self.__dict__.update(getattr(parent, "__dict__", {}) if type(parent) is Frames else {})

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function is np.vstack or function is np.concatenate:
            notes = {getattr(part, "front_end", ()) for part in args[0]}
            if len(notes) == 1 and result.shape[1:] == self.shape[1:]:
                return with_note(np.asarray(result), self.front_end, "")
        return result

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return with_note, (np.asarray(self), self.front_end, self.source, self.sound)


def with_note(array: NDArray, front_end: FrontEnd, source: str, sound: Any = None) -> Frames:
    """View ``array`` as frames with a note."""
    frames = array.view(Frames)
    vars(frames).update(front_end=front_end, source=source, sound=sound)
    return frames


def describe_step(step: BaseEstimator, **settings: Any) -> str:
    """Write a step's line of the note. Equal settings give equal text, whatever their types."""

    def plain(value: Any) -> str:
        if value is None or isinstance(value, str):
            return str(value)
        return " ".join(f"{number:.10g}" for number in np.ravel(value).astype(float))

    listed = ", ".join(f"{name}={plain(value)}" for name, value in sorted(settings.items()))
    return f"{type(step).__name__}({listed})"


def agree(first: FrontEnd, second: FrontEnd) -> bool:
    """Compare the steps that both notes know of: frames read from a file have no early steps."""
    return all(a == b for a, b in zip(reversed(first), reversed(second), strict=False))


def name_utterance(row: int, source: str) -> str:
    """Name an utterance at the start of an error message."""
    return f"Utterance {row} ({source})" if source else f"Utterance {row}"
