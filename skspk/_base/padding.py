"""Filler that brings the utterances of a batch to one length, and must not pass for speech."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

REMEDY = "Pass a list of arrays, each cut to its own length, or mask the filler."
# Some toolkits' RASTA filters start with four frames of zeros.
_FEWEST_LEADING_FRAMES, _FEWEST_TRAILING_FRAMES = 5, 2
_FEWEST_SAMPLES = 400


def unmask(array: Any, subject: str = "") -> Any:
    """Leave out the masked rows of a masked array. Anything else is returned as it is."""
    if not np.ma.is_masked(array) or array.ndim == 0:
        return array
    mask = array.mask.reshape(len(array), -1)
    if np.any(mask != mask[:, :1]):
        raise ValueError(
            f"{subject} has frames that are partly masked, as padding is not.".lstrip()
        )
    return array.data[~mask[:, 0]]


def refuse_padded_frames(frames: NDArray, name: str, *, in_batch: bool) -> None:
    """Refuse an utterance that starts or ends in zeros or, in a batch of one length, any filler."""
    if len(frames) < 4 or (frames[0, 0] != frames[1, 0] and frames[-1, 0] != frames[-2, 0]):
        return
    repeats = np.all(frames[1:] == frames[:-1], axis=1)
    n_leading, n_trailing = _count_leading(repeats), _count_leading(repeats[::-1])
    body = repeats[n_leading : len(repeats) - n_trailing]
    # Data that repeats itself elsewhere too is discrete, or holds digital silence.
    if len(body) < 2 or body.any():
        return
    for count, fewest, filler, verb in [
        (n_trailing + 1, _FEWEST_TRAILING_FRAMES, frames[-1], "ends"),
        (n_leading + 1, _FEWEST_LEADING_FRAMES, frames[0], "starts"),
    ]:
        if count >= fewest and (in_batch or not filler.any()):
            raise ValueError(f"{name} {verb} in padding: {count} identical frames. {REMEDY}")


def find_unpadded(waveforms: list[NDArray]) -> list[slice]:
    """The part of each 1-D waveform, in a batch of one length, that is not constant filler."""
    starts, ends = _count_filler(waveforms), _count_filler([w[::-1] for w in waveforms])
    return [slice(a, len(w) - b) for w, a, b in zip(waveforms, starts, ends, strict=True)]


def _count_filler(waveforms: list[NDArray]) -> list[int]:
    """Count leading filler: one value, of which the waveforms have different amounts."""
    openings = (w[:_FEWEST_SAMPLES] for w in waveforms if len(w) > _FEWEST_SAMPLES)
    filler = next((part[0] for part in openings if np.all(part == part[0])), None)
    if filler is None:
        return [0] * len(waveforms)
    # A waveform that is all filler is left whole, to be refused as the silence that it is.
    counts = [_count_leading(w == filler) % len(w) for w in waveforms]
    return counts if max(counts) - min(counts) >= _FEWEST_SAMPLES else [0] * len(waveforms)


def _count_leading(flags: NDArray[np.bool_]) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
