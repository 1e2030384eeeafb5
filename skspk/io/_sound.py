"""Decoded audio, and how stretches of it are put together."""

from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from skspk.io._limits import check_size


class Header(NamedTuple):
    rate: int
    n_channels: int


class Sound(NamedTuple):
    samples: NDArray[np.float32]  # (n_samples, n_channels)
    rate: int


def join(sounds: list[Sound], rate: int) -> Sound:
    """Put sounds end to end, at one rate. Mono goes to every channel."""
    if len(sounds) == 1 and sounds[0].rate == rate:
        return sounds[0]
    widths = {sound.samples.shape[1] for sound in sounds}
    if len(widths - {1}) > 1:
        raise ValueError(f"joins audio of {sorted(widths)} channels. Keep its parts apart.")
    check_size(sum(len(s.samples) * rate // s.rate for s in sounds), max(widths), rate)
    parts = [s.samples if s.rate == rate else soxr.resample(*s, rate) for s in sounds]
    return Sound(np.concatenate([np.broadcast_to(p, (len(p), max(widths))) for p in parts]), rate)
