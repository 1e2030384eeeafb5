"""Corpora: your own, public ones, synthetic ones, and simulated channels to pass them through."""

from skspk.datasets._corpus import Corpus
from skspk.datasets.corpus import load_corpus
from skspk.datasets.librispeech import fetch_librispeech
from skspk.datasets.voices import make_voices
from skspk.features.channels import RandomChannel, RoomChannel, TelephoneChannel

__all__ = [
    "Corpus",
    "RandomChannel",
    "RoomChannel",
    "TelephoneChannel",
    "fetch_librispeech",
    "load_corpus",
    "make_voices",
]
