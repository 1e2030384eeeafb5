"""Names that look the same are the same, and no name can break a line of output."""

import unicodedata
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk._base.messages import quote

# What shows nothing although Unicode does not class it as formatting: the grapheme joiner,
# Hangul fillers and variation selectors.
_BLANK = frozenset(map(chr, [0x34F, 0x115F, 0x1160, 0x3164, 0xFFA0, *range(0xFE00, 0xFE10)]))
_CONTROLS_AND_BREAKS = ("Cc", "Zl", "Zp")


def normal_form(name: str) -> str:
    """Compose accents (NFC), make every kind of space plain, and drop invisible characters."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", "".join(map(_plain, name)))


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or character in _BLANK:
        return ""
    return " " if category == "Zs" else character


def clean_name(name: str) -> str:
    """Return a name's normal form, or refuse a name that cannot be shown on a line."""
    clean = normal_form(name)
    if not clean.isprintable() and any(
        unicodedata.category(character) in _CONTROLS_AND_BREAKS for character in clean
    ):
        fault = "has a line break, tab or control character"
    elif not clean.strip():
        fault = "is empty"
    elif clean != clean.strip():
        fault = "starts or ends with a space"
    else:
        return clean
    raise ValueError(f"The name {quote(str(name))} {fault}. Choose another.")


def normal_forms(labels: ArrayLike, spelling: Callable[[str], str] = normal_form) -> NDArray:
    """Respell the strings among some labels, copying only on a change."""
    labels = np.asarray(labels)
    if labels.dtype.kind not in "UOT":
        return labels
    old = labels.ravel().tolist()
    new = {name: spelling(name) for name in dict.fromkeys(old) if isinstance(name, str)}
    if all(name == renamed for name, renamed in new.items()):
        return labels
    dtype = str if labels.dtype.kind == "U" else labels.dtype  # NFC can lengthen a name
    return np.array([new.get(name, name) for name in old], dtype).reshape(labels.shape)
