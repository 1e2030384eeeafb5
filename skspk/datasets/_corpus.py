"""The corpus that every loader returns."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from skspk._base.columns import Columns, count_table_rows
from skspk._base.labels import is_background


class Corpus(Columns):
    """A :class:`~sklearn.utils.Bunch` of arrays, with a row for each utterance.

    ``corpus[rows]`` is the corpus of some rows, chosen by a mask, row numbers or a slice.
    ``first + second`` joins two, in which a speaker's name must mean one person. A column that
    only one has is NaN or empty text in the other's rows.

    As in any Bunch, ``len`` and iteration are over the columns. ``len(corpus.data)`` counts
    utterances.

    Examples
    --------
    >>> from skspk.datasets import make_voices
    >>> corpus = make_voices(2, n_sessions=2, n_utterances=1, n_background=1)
    >>> tests = corpus[corpus.role == "test"]
    >>> tests.speaker.tolist()
    ['speaker00', 'speaker01']
    >>> (corpus[:1] + tests).role.tolist()
    ['enroll', 'test', 'test']
    """

    def __repr__(self) -> str:
        counts = [f"{count_table_rows(self):,} utterances"]
        counts += [f"{len(set(self[k])):,} {k}s" for k in ("speaker", "session") if k in self]
        return f"<Corpus of {', '.join(counts)}; columns: {', '.join(self)}>"

    def __add__(self, other: Mapping[str, Any]) -> Self:
        if not isinstance(other, Mapping):
            return NotImplemented
        if count_table_rows(self) and count_table_rows(other):
            first, second = _contents(self), _contents(other)
            if first != second:
                raise ValueError(f"A corpus of {first} cannot be joined to one of {second}.")
        joined = super().__add__(other)
        if "role" in joined:
            is_unmarked = (joined.role == "") & is_background(joined.target)
            joined["role"] = np.where(is_unmarked, "background", joined.role)
        return joined


def kind_of(corpus: Mapping[str, Any]) -> Literal["audio", "features", "vectors"]:
    if getattr(corpus["data"], "ndim", 1) == 2:
        return "vectors"
    return "features" if getattr(corpus["data"][0], "ndim", 0) == 2 else "audio"


def _contents(corpus: Mapping[str, Any]) -> str:
    kind = kind_of(corpus)
    return kind if kind == "audio" else f"{kind} with {corpus['data'][0].shape[-1]} values"
