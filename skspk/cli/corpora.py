"""The corpus that a command's options describe."""

import os
from argparse import Namespace
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.utils import Bunch

import skspk
from skspk._base.labels import BACKGROUND, is_background
from skspk._base.messages import name_file
from skspk.io import Recording


def load(args: Namespace) -> Bunch:
    """The corpus, with its channel chosen and any further background."""
    corpus = skspk.datasets.load_corpus(args.corpus, pattern=args.pattern)
    for row, item in enumerate(corpus.data if args.channel is not None else []):
        recording = Recording(item) if isinstance(item, str) else item
        if isinstance(recording, Recording) and recording.channel is None:
            corpus.data[row] = replace(recording, channel=args.channel)
    if args.background is None:
        return corpus
    if args.background != "librispeech":
        extra = skspk.datasets.load_corpus(args.background, pattern=args.background_pattern)
    elif kind_of(corpus) == "audio":
        extra = skspk.datasets.fetch_librispeech(evaluation=[])
    else:
        raise ValueError(f"LibriSpeech is audio, and this corpus holds {kind_of(corpus)}.")
    return _with_background(corpus, extra)


def kind_of(corpus: Bunch) -> Literal["audio", "features", "vectors"]:
    if corpus.data.ndim == 2:
        return "vectors"
    return "features" if isinstance(corpus.data[0], np.ndarray) else "audio"


def is_test(corpus: Bunch) -> np.ndarray:
    return corpus.role == "test" if "role" in corpus else np.zeros(len(corpus.data), bool)


def _with_background(corpus: Bunch, extra: Bunch) -> Bunch:
    if (kind := kind_of(corpus)) != kind_of(extra):
        raise ValueError(f"The corpus holds {kind}, but the background holds {kind_of(extra)}.")
    if kind != "audio" and (size := corpus.data[0].shape[-1]) != extra.data[0].shape[-1]:
        raise ValueError(
            f"The corpus's {kind} have {size} values, the background's {extra.data[0].shape[-1]}."
        )
    own = set(map(_identity, corpus.data[~is_background(corpus.target)]))
    for name, item in zip(extra.utterance, extra.data, strict=True):
        if _identity(item) in own:
            raise ValueError(
                f"{name_file(name)} is in both the corpus and the background, which must be of "
                "other people. Choose another background."
            )
    n_rows = len(extra.data)
    columns = {
        "data": extra.data,
        "target": np.full(n_rows, str(BACKGROUND)),
        "role": np.full(n_rows, "background"),
        # Two corpora may number their speakers alike.
        **{name: np.strings.add("background/", extra[name]) for name in ("speaker", "session")},
    }
    return Bunch(**{n: np.concatenate([corpus[n], columns[n]]) for n in columns if n in corpus})


def _identity(item: str | Recording | np.ndarray) -> object:
    if isinstance(item, np.ndarray):
        return hash(item.tobytes())
    return os.path.realpath(item if isinstance(item, str) else str(item.path))
