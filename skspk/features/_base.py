"""What transformers of utterances have in common."""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import chain
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from skspk._base.batch import Batch
from skspk._base.caching import recall_by_content
from skspk._base.frames import Frames, with_note
from skspk._runtime.compiler import read_only
from skspk._runtime.threads import thread_map
from skspk.gmm.mixture import Array

_MOST_TASKS = 256


class UtteranceList(list):
    """A list that takes a mask or an array of rows as an index, as a corpus's columns do."""

    #: Whether they were made under ``memory=``, which then covers the normalisers that follow.
    is_remembered = False

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | slice) or np.ndim(index) == 0:
            return super().__getitem__(index)
        part = UtteranceList(self[row] for row in np.arange(len(self))[index].tolist())
        part.is_remembered = self.is_remembered
        return part


class UtteranceTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer whose output is utterances of different lengths, which no table can hold."""

    #: Whether they are frames that keep their ``times``, so that stretches can be cut from them.
    gives_frames = False

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn would make each subclass obey ``set_config(transform_output=)`` again.
        super().__init_subclass__(**options | {"auto_wrap_output_keys": None})

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        # Each call of `transform` notes the parameters, and a signature is slow to read.
        return super()._get_param_names()

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept ``Pipeline.set_output``. Utterances stay arrays, whatever ``transform`` says."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Pass on the names of the features, for ``Pipeline.get_feature_names_out``."""
        if input_features is None:
            count = getattr(self, "n_features_in_", 0)
            input_features = getattr(self, "feature_names_in_", [f"x{i}" for i in range(count)])
        return np.asarray(input_features, dtype=object)


def map_in_threads(function: Callable[[int], Any], n_utterances: int) -> UtteranceList:
    """Apply ``function`` to every row, in few enough tasks that short utterances cost little."""
    size = -(-n_utterances // _MOST_TASKS)
    runs = [range(i, min(i + size, n_utterances)) for i in range(0, n_utterances, size)]
    results = thread_map(lambda run: list(map(function, run)), runs)
    return UtteranceList(chain.from_iterable(results))


def map_frames(
    function: Callable[[Array], Array], X: Any, batch: Batch, step: str, key: Hashable = None
) -> Any:
    """Transform each checked utterance of ``X``, and add ``step`` to its note.

    A ``key`` that stands for ``function`` lets the results be remembered, if ``X`` is.
    """
    is_remembered = getattr(X, "is_remembered", False)
    (utterances,) = batch.parts
    front_end = (*batch.front_end, step)
    items = [X] if utterances.by_row else list(X)

    def apply(row: int) -> Array:
        frames = read_only(np.ascontiguousarray(utterances.arrays[row]))
        note = items[row] if isinstance(items[row], Frames) else Frames
        if is_remembered and key is not None:
            result = recall_by_content(key, [frames], lambda: function(frames)).copy()
        else:
            result = function(frames)
        return with_note(result, front_end, note.source, note.sound, note.times)

    results = map_in_threads(apply, len(items))
    results.is_remembered = is_remembered
    if not utterances.by_row:
        return results
    return results[0] if batch.front_end else np.asarray(results[0])
