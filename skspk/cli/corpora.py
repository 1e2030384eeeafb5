"""The corpus that a command's options describe."""

import os
from argparse import Namespace
from dataclasses import replace

import numpy as np

import skspk
from skspk._base.labels import BACKGROUND, is_background
from skspk._base.messages import name_file
from skspk.datasets._corpus import Corpus, kind_of
from skspk.io import Recording


def load(args: Namespace) -> Corpus:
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


def _with_background(corpus: Corpus, extra: Corpus) -> Corpus:
    own = set(map(_identity, corpus.data[~is_background(corpus.target)]))
    for name, item in zip(extra.utterance, extra.data, strict=True):
        if _identity(item) in own:
            raise ValueError(
                f"{name_file(name)} is in both the corpus and the background, which must be of "
                "other people. Choose another background."
            )
    extra["target"] = np.full(len(extra.data), str(BACKGROUND))
    extra["role"] = np.full(len(extra.data), "background")
    for name in ("speaker", "session"):  # two corpora may number their speakers alike
        extra[name] = np.strings.add("background/", extra[name])
    return corpus + extra


def _identity(item: str | Recording | np.ndarray) -> object:
    if isinstance(item, np.ndarray):
        return hash(item.tobytes())
    return os.path.realpath(item if isinstance(item, str) else str(item.path))
