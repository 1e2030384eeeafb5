"""Where a network's bytes come from: a file, an array, or the Hugging Face hub."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skspk._base.messages import name_file, quote

_MOST_BYTES = 2**31 - 1  # The limit of ONNX's encoding.


class Published(NamedTuple):
    """A file on the hub."""

    repository: str
    revision: str
    file: str
    sha256: str


KNOWN_NETWORKS = {
    "campplus": Published(
        "csukuangfj/speaker-embedding-models",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    ),
    "wespeaker-resnet34": Published(
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "f0c48c298fd835726c27956a5d617bad7115627e",
        "voxceleb_resnet34_LM.onnx",
        "7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
    ),
}
KNOWN_SEGMENTATIONS = {
    "pyannote": Published(
        "onnx-community/pyannote-segmentation-3.0",
        "733a93b6473d019a773298e08cefa686894b1854",
        "onnx/model.onnx",
        "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    ),
}


def name_network(model: Any) -> str:
    """Name a network in an error message."""
    is_named = isinstance(model, str | os.PathLike)
    return f"the network {name_file(model)}" if is_named else "the network"


def read_network(model: Any, known: dict[str, Published] = KNOWN_NETWORKS) -> bytes:
    """Return the content of a known name, a path, bytes or an array of bytes."""
    if isinstance(model, bytes) or (isinstance(model, np.ndarray) and model.dtype == np.uint8):
        return bytes(model)
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            "A network must be a known name, a path or the bytes of an ONNX file, "
            f"not {type(model).__name__}."
        )
    if model in known:
        return _download(str(model), known[str(model)])
    if not os.path.isfile(model):
        raise FileNotFoundError(
            f"Cannot find {name_network(model)}: it is not a file, nor one of the known names, "
            f"{' and '.join(map(repr, known))}."
        )
    if os.path.getsize(model) > _MOST_BYTES:
        raise ValueError(f"Cannot use {name_network(model)}: no ONNX file is over 2 GiB.")
    return Path(model).read_bytes()


def _download(name: str, published: Published) -> bytes:
    # The hub's client and its downloader would report on the program that runs them.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    repository, revision, file, sha256 = published
    try:
        path = Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # Those of its HTTP libraries have no other base in common.
        raise OSError(
            f"Cannot download the network {name!r}: {quote(str(error.__cause__ or error))}. "
            f"Get {file} from {repository} on the Hugging Face hub, and pass its path."
        ) from error
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(
            f"The download of the network {name!r} is damaged or altered: its SHA-256 is not "
            f"{sha256}. Delete {path.resolve()} and try again."
        )
    return content
