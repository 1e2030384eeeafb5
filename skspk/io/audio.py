"""Files and arrays to one channel of float32 samples."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skspk._base.messages import shorten
from skspk._base.padding import unmask
from skspk.io._decode import Decoder, naming
from skspk.io._encoded import Encoded, Source, is_encoded, is_pipe, to_encoded
from skspk.io._limits import check_limit, check_rate

_SILENT_POWER = 1e-4  # 40 dB below the loudest channel
_SAME_SOUND_CORRELATION = 0.7
CHANNEL_NAMES = {"a": 0, "left": 0, "b": 1, "right": 1}
_MAX_AMPLITUDE = 2.0**32  # floats that hold unscaled integers are still audio


class SidesError(ValueError):
    """Channels carry different sounds, and none was chosen."""


@dataclass(frozen=True)
class Recording:
    """One channel, or one stretch, of an audio file.

    Parameters
    ----------
    path : str, path-like, bytes or binary file
        The audio file, or its content. An open file is read at once, from its start if it can
        seek, and is left open. The path of a pipe, such as ``/dev/stdin``, is read at once too.
    channel : int, "mix" or None, default=None
        The channel, counted from 0; see :func:`read_audio`.
    start, end : float or None, default=None
        Times in seconds. None is the file's own start or end.

    Examples
    --------
    >>> from skspk.io import Recording
    >>> print(Recording("call.sph", channel=1, start=2.5, end=30))
    call.sph, channel 1, 2.5 s to 30 s
    """

    path: Any
    channel: int | str | None = None
    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        if is_encoded(self.path) or is_pipe(self.path):
            object.__setattr__(self, "path", to_encoded(self.path))
        elif not isinstance(self.path, str | os.PathLike):
            raise ValueError(
                f"A Recording holds a path, bytes or an open file, not {type(self.path).__name__}."
            )

    def __str__(self) -> str:
        parts = [str(file_of(self))]
        if self.channel is not None:
            parts.append(f"channel {self.channel!s:.20}")
        if self.start is not None or self.end is not None:
            end = "the end" if self.end is None else f"{self.end:.10g} s"
            parts.append(f"{self.start or 0:.10g} s to {end}")
        return ", ".join(parts)


def file_of(recording: Recording) -> Source:
    """A recording's file: its path as text, or its content."""
    path = recording.path
    return path if isinstance(path, Encoded) else os.fsdecode(path)


@contextmanager
def lending(decoder: Decoder, recording: Recording) -> Iterator[Recording]:
    """Yield an equal recording, which in this block is read through a decoder that others share."""
    borrower = replace(recording)
    vars(borrower)["decoder"] = decoder
    try:
        yield borrower
    finally:
        del vars(borrower)["decoder"]


def _decoder_of(recording: Recording) -> Decoder:
    return vars(recording).get("decoder") or Decoder(file_of(recording))


def standard_form(source: Any) -> Any:
    """Turn bytes, open files, pipes and dicts into a `Recording` or a pair. Leave the rest."""
    if is_encoded(source) or is_pipe(source):
        return Recording(source)
    if not isinstance(source, Mapping):
        return source
    if source.get("array") is not None:
        rate = source.get("sampling_rate")
        return source["array"] if rate is None else (source["array"], rate)
    if is_encoded(source.get("bytes")):
        return Recording(to_encoded(source["bytes"], source.get("path")))
    if source.get("path") is not None:
        return Recording(source["path"])
    raise ValueError(
        f"The dict has no audio under its keys, {shorten(list(source))}. "
        'Give "array" and "sampling_rate", or "bytes", or "path".'
    )


def with_name(source: Any) -> tuple[Any, Any]:
    """The `standard_form`, in which a path too is a `Recording`; and what errors call it."""
    source = Recording(source) if isinstance(source, str | os.PathLike) else standard_form(source)
    return source, source if isinstance(source, Recording) else "The waveform"


def read_audio(
    source: Any, *, channel: int | str | None = None, sample_rate: int | None = None
) -> tuple[NDArray[np.float32], int]:
    """Read one channel of audio, at its own rate.

    Parameters
    ----------
    source : path, bytes, binary file, Recording, (samples, rate) pair, dict or waveform
        Bytes are the content of an audio file. A dict has the keys ``"array"`` and
        ``"sampling_rate"``, or ``"bytes"``, or ``"path"``. A waveform holds integers or floats,
        and has shape (n_samples,), (n_samples, n_channels) or (n_channels, n_samples).
    channel : int, "mix" or None, default=None
        A channel counted from 0, "A", "B", "left", "right", or "mix" for their mean.
        None merges channels that carry the same sound and refuses others, since a call has a
        speaker on each side. A :class:`Recording`'s own channel wins.
    sample_rate : int, default=None
        The rate of a bare waveform. Other sources know their own.

    Returns
    -------
    samples : ndarray of shape (n_samples,)
        float32, with full scale at 1. A mono float32 waveform is not copied.
    rate : int
        Samples a second.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.io import read_audio
    >>> read_audio((np.array([0, 16384, -32768], dtype=np.int16), 8000))
    (array([ 0. ,  0.5, -1. ], dtype=float32), 8000)
    """
    source, name = with_name(source)
    with naming(name):
        if isinstance(source, Recording):
            samples, rate = _decoder_of(source).read(source.start, source.end)
            channel = channel if source.channel is None else source.channel
        else:
            waveform, rate = _with_rate(source, sample_rate)
            check_limit(len(samples := _to_float(waveform)) / rate, 0)
        return _one_channel(samples, channel), rate


def audio_rate(source: Any, *, sample_rate: int | None = None) -> int:
    """Return the sample rate of some audio, without decoding it.

    Parameters
    ----------
    source : path, bytes, binary file, Recording, (samples, rate) pair, dict or waveform
        As for :func:`read_audio`.
    sample_rate : int, default=None
        The rate of a bare waveform.

    Returns
    -------
    rate : int
        Samples a second.

    Examples
    --------
    >>> import soundfile
    >>> from skspk.io import audio_rate
    >>> soundfile.write("hush.wav", [0.0] * 100, 8000)
    >>> audio_rate("hush.wav")
    8000
    """
    source, name = with_name(source)
    with naming(name):
        if isinstance(source, Recording):
            return _decoder_of(source).header().rate
        return _with_rate(source, sample_rate)[1]


def _with_rate(source: Any, sample_rate: int | None) -> tuple[Any, int]:
    if isinstance(source, tuple | list | np.ndarray) and getattr(source, "ndim", 1) == 1:
        is_array = [hasattr(item, "__len__") and np.ndim(item) > 0 for item in source[:3]]
        if is_array == [True, False]:
            return source[0], check_rate(source[1])
        if is_array == [False, True]:
            raise ValueError("is a (rate, samples) pair. Swap them: (samples, rate).")
    if not isinstance(source, Sequence) and not hasattr(source, "__array__"):
        raise ValueError(
            f"is of type {type(source).__name__}, which is not audio. "
            "Pass a path, bytes, an open file or a (samples, rate) pair."
        )
    if sample_rate is None:
        raise ValueError("has no sample rate. Pass a (samples, rate) pair, or set sample_rate.")
    return source, check_rate(sample_rate)


def _to_float(waveform: Any) -> NDArray[np.float32]:
    """Scale a waveform, and put its channels, if any, in columns."""
    if np.ma.is_masked(waveform):
        waveform = unmask(max(waveform, waveform.T, key=len))
    try:
        samples = np.asarray(waveform)
    except ValueError as error:
        raise ValueError("has rows of different lengths. Pass one waveform at a time.") from error
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise ValueError(
            f"has shape {samples.shape} and dtype {shorten(samples.dtype)}. "
            "Pass a 1-D or 2-D array of integers or floats."
        )
    if samples.ndim == 2 and len(samples) < samples.shape[1]:
        samples = samples.T
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):  # reported later, as infinite samples
            return samples.astype(np.float32, copy=False)
    bits = 8 * samples.itemsize
    scaled = samples.astype(np.float32)
    if samples.dtype.kind == "u":
        scaled -= 2.0 ** (bits - 1)
    elif bits > 16 and np.abs(scaled).max(initial=0) <= 2**15:
        bits = 16  # a list of 16-bit samples becomes int64, and would be scaled to silence
    scaled *= 2.0 ** (1 - bits)
    return scaled


def _one_channel(samples: NDArray[np.float32], channel: int | str | None) -> NDArray[np.float32]:
    if not samples.size:
        raise ValueError("has no samples. Remove it.")
    n_channels = 1 if samples.ndim == 1 else samples.shape[1]
    channel = CHANNEL_NAMES.get(str(channel).lower(), channel)
    if isinstance(channel, Integral) and 0 <= int(channel) < n_channels:
        samples = samples if samples.ndim == 1 else samples[:, int(channel)]
    elif channel not in (None, "mix"):
        raise ValueError(
            f"has no channel {channel!r:.20}: it has {n_channels}, counted from 0. "
            'Choose one of those, or "mix".'
        )
    # NaN fails both comparisons.
    if not (samples.min() >= -_MAX_AMPLITUDE and samples.max() <= _MAX_AMPLITUDE):
        raise ValueError(
            "has NaN, infinite or absurdly large samples. "
            "If they are padding, cut them off; otherwise repair or remove it."
        )
    if samples.ndim == 1 or n_channels == 1:
        return np.ascontiguousarray(samples.reshape(-1))
    weights = np.full(n_channels, 1 / n_channels) if channel == "mix" else _merge_weights(samples)
    return np.einsum("tc,c->t", samples, weights.astype(np.float32))


def _merge_weights(samples: NDArray[np.float32]) -> NDArray[np.float64]:
    """Weights that average the sounding channels, provided that they carry one sound."""
    blocks = np.array_split(samples, 1 + len(samples) // 2**16)  # float64, in little memory
    mean = sum(block.sum(axis=0, dtype=np.float64) for block in blocks) / len(samples)
    scatter = np.zeros((samples.shape[1],) * 2)
    for block in blocks:
        centred = block - mean
        scatter += centred.T @ centred
    power = scatter.diagonal()
    sounding = power >= _SILENT_POWER * power.max()
    first = sounding.argmax()
    alike = np.abs(scatter[first]) >= _SAME_SOUND_CORRELATION * np.sqrt(power[first] * power)
    if not alike[sounding].all():
        raise SidesError(
            f"has {len(power)} channels with different sounds, perhaps different speakers. "
            "Choose one with channel=0 or channel=1 (in a Recording or CepstralFeatures, as a "
            'manifest\'s channel column, or as --channel), or average them with "mix".'
        )
    # A channel wired the other way round would cancel the rest.
    return np.where(scatter[first] < 0, -1.0, 1.0) * sounding / sounding.sum()
