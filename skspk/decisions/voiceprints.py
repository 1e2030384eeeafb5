"""One speaker's model as bytes, which hold no audio and run no code.

A voiceprint is a mark, a line of JSON that lists its arrays, those arrays, and a SHA-256 of it all.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from skspk._base.models import Model
from skspk.scoring.systems import members_of, steps_of

FORMAT_VERSION = 1
_MARK = b"skspk voiceprint\n"
_DIGEST_BYTES = 32
# To fit in this, the largest arrays go to half precision, which moves a ratio by about 0.001.
_MOST_BYTES, _HEADER_BYTES = 200_000, 3000
_FEWEST_TO_HALVE = 4096
# A verifier never changes the system that it has trained, and its copies share it.
_digests: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def digest_of(system: Any) -> str:
    """Tell trained systems apart by all the arrays that they learnt, under whatever names."""
    if system not in _digests:
        digests = sorted(hashlib.sha256(array.tobytes()).digest() for array in _learnt(system))
        _digests[system] = hashlib.sha256(b"".join(digests)).hexdigest()[:16]
    return _digests[system]


def _learnt(system: Any) -> Iterator[NDArray]:
    for step in steps_of(system):
        for name, value in vars(step).items():
            if name.endswith("_") and isinstance(value, np.ndarray) and value.dtype != object:
                yield value
            elif name.endswith("_") and isinstance(value, BaseEstimator):
                yield from _learnt(value)
        for member in members_of(step):
            yield from _learnt(member)


def encode(model: Model, system_digest: str) -> bytes:
    """Write a model, marked with the trained system that it belongs to."""
    arrays, entries, parts = dict(_flatten(model, ())), [], []
    size = sum(array.nbytes for array in arrays.values()) + _HEADER_BYTES
    for path, array in sorted(arrays.items(), key=lambda item: (-item[1].nbytes, item[0])):
        stored, scale = array, 1.0
        if size > _MOST_BYTES and array.dtype.kind == "f" and array.size >= _FEWEST_TO_HALVE:
            # A power of two, so that exporting again changes nothing.
            scale = 2.0 ** max(math.frexp(np.abs(array).max())[1] - 15, 0)
            stored = (array / scale).astype("<f2")
            size -= array.nbytes - stored.nbytes
        entries.append([path, array.dtype.str, array.shape, stored.dtype.str, scale])
        parts.append(stored.tobytes())
    header = {"format": FORMAT_VERSION, "system": system_digest, "arrays": entries}
    content = b"".join([_MARK, json.dumps(header).encode(), b"\n", *parts])
    return content + hashlib.sha256(content).digest()


def _flatten(model: Model, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], NDArray]]:
    for name, value in model.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*path, name))
        elif (array := np.asarray(value)).dtype.kind in "biuf":
            yield (*path, name), array
        else:
            raise TypeError(f"A voiceprint holds only numbers, and this model's {name} is none.")


def decode(voiceprint: Any, system_digest: str) -> Model:
    """Read a model, unless it is damaged or belongs to another trained system."""
    if not isinstance(voiceprint, bytes | bytearray | memoryview):
        raise TypeError(f"A voiceprint is bytes, not {type(voiceprint).__name__}.")
    whole = bytes(voiceprint)
    content, digest = whole[:-_DIGEST_BYTES], whole[-_DIGEST_BYTES:]
    if not content.startswith(_MARK) or hashlib.sha256(content).digest() != digest:
        raise ValueError(
            "The voiceprint is truncated or damaged, or is not from export_speaker: its checksum "
            "does not match. Restore it from a backup, or enrol the speaker again."
        )
    line, _, data = content[len(_MARK) :].partition(b"\n")
    header = json.loads(line)
    if header["format"] != FORMAT_VERSION:
        raise ValueError("The voiceprint's format needs a newer skspk. Upgrade it.")
    if header["system"] != system_digest:
        raise ValueError(
            f"The voiceprint belongs to another trained system: {header['system']!s:.16}, where "
            f"this is {system_digest}. Load the verifier that exported it, or enrol again."
        )
    model: Model = {}
    start = 0
    for (*folders, name), dtype, shape, stored_dtype, scale in header["arrays"]:
        stored = np.frombuffer(data, stored_dtype, math.prod(shape), start).reshape(shape)
        if np.dtype(dtype).kind not in "biuf" or np.isnan(stored).any() or not math.isfinite(scale):
            raise ValueError("The voiceprint is damaged: it holds something other than numbers.")
        start, array, owner = start + stored.nbytes, stored.astype(dtype), model
        for folder in folders:
            owner = owner.setdefault(folder, {})
        owner[name] = (array if scale == 1 else array * scale)[()]
    return model
