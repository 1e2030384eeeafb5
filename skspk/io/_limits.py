"""What any audio must satisfy. Errors are predicates ("is truncated..."), as in `_decode`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any

import numpy as np

from skspk._base.messages import shorten

MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_HOURS = 24
MAX_SAMPLES = 2**31  # over all channels: 8 GiB as float32
END_TOLERANCE = 0.1  # seconds by which codecs pad
MAX_OVERSHOOT = 0.5  # seconds by which a segment may pass the end of its file, as in Kaldi

CONVERT = "convert it: ffmpeg -i FILE out.flac"
TRUNCATED = (
    f"is truncated or damaged: it holds less audio than it declares. Copy it again, or {CONVERT}"
)
HEADERLESS = (
    "For headerless audio, such as telephony's mu-law (ULAW) or PCM (PCM_16), pass this pair:\n"
    '  layout = dict(format="RAW", subtype="ULAW", samplerate=8000, channels=1)\n'
    "  pair = soundfile.read(path, **layout)  # For bytes, io.BytesIO(content)."
)

# A limit on seconds alone would let a small file of many fast channels fill the memory.
_SAMPLES_A_SECOND, _FEWEST_SAMPLES = 96_000, 2**24
_max_seconds: ContextVar[float] = ContextVar("max_seconds", default=np.inf)


@contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Have this thread refuse longer audio, as soon as a header or the decoding shows it."""
    token = _max_seconds.set(seconds)
    try:
        yield
    finally:
        _max_seconds.reset(token)


def check_rate(rate: Any) -> int:
    rate = rate.item() if isinstance(rate, np.ndarray | np.generic) else rate
    if not (isinstance(rate, Real) and MIN_RATE <= float(rate) <= MAX_RATE and rate % 1 == 0):
        raise ValueError(
            f"has a sample rate of {shorten(repr(rate), 20)}. "
            f"It must be a whole number of hertz from {MIN_RATE:,} to {MAX_RATE:,}."
        )
    return int(float(rate))


def check_limit(seconds: float, n_samples: int) -> None:
    """Enforce `at_most`. The samples are counted over all channels."""
    if seconds > (limit := _max_seconds.get()) + END_TOLERANCE:
        raise ValueError(f"is longer than the limit of {limit:g} s. Pass a shorter recording.")
    if n_samples > (most := max((limit + 1) * _SAMPLES_A_SECOND, _FEWEST_SAMPLES)):
        raise ValueError(
            f"has more than the limit of {most:,.0f} samples over all its channels. "
            "Pass a shorter recording, or one with fewer channels or a lower rate."
        )


def check_size(length: int, n_channels: int, rate: int) -> None:
    check_limit(length / rate, length * n_channels)
    if length > MAX_HOURS * 3600 * rate or length * n_channels > MAX_SAMPLES:
        raise ValueError(
            f"declares {length / rate / 3600:,.1f} hours ({length * n_channels:,} samples), and "
            f"the limits are {MAX_HOURS} hours and {MAX_SAMPLES:,} samples. "
            "If its header is right, cut it into shorter recordings."
        )


def falls_short(length: float, declared: int, rate: int) -> bool:
    """Whether compressed audio is further short of its header than padding explains."""
    return length < 0.99 * declared - END_TOLERANCE * rate


def span(start: float | None, end: float | None, length: int, rate: int) -> tuple[int, int]:
    """Turn times into the first sample, and the one after the last."""
    if start is None and end is None:
        return 0, length
    duration = length / rate
    start, end = start or 0, duration if end is None else end
    if not (0 <= start < duration and start < end <= duration + MAX_OVERSHOOT):
        raise ValueError(
            f"is not a stretch of the file, which lasts {duration:g} s. "
            "Give a start and a later end within it, in seconds."
        )
    return round(start * rate), min(round(end * rate), length)
