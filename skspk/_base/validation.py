"""Input validation, written once for every estimator."""

from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from skspk._base.batch import Batch, size_of
from skspk._base.cluster import ClusterBatch, distribute, is_dask
from skspk._base.frames import FrontEnd, agree, name_utterance
from skspk._base.messages import quote, shorten
from skspk._base.padding import REMEDY, refuse_padded_frames, unmask
from skspk.gmm.mixture import Array
from skspk.gmm.utterances import Utterances

_LARGEST_VALUE = 1e15
_FLOATS = (np.float64, np.float32)


class ParameterError(ValueError):
    """An estimator's settings are wrong, whatever its input."""


def check_frames(estimator: BaseEstimator, X: Any, *, reset: bool) -> Batch:
    """Check utterances, or a 2-D run of frames, and record or compare the feature count."""
    if isinstance(X, Batch):  # One stage has checked it for the next.
        return X
    batch = _check_on_cluster(X) if is_dask(X) else _check_in_memory(X)
    if hasattr(X, "columns"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = batch.n_features
    expected = getattr(estimator, "n_features_in_", batch.n_features)
    if batch.n_features != expected:
        raise ValueError(
            f"X has {batch.n_features} features, but {type(estimator).__name__} is expecting "
            f"{expected} features as input, from utterance 0 on. Use the front end of training."
        )
    return batch


def holds_frames_in_rows(X: Any) -> bool:
    """Whether ``X`` is one 2-D run of frames, rather than a collection of utterances."""
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and X.dtype.kind in "OUT"):
        first = next(iter(X), np.empty((0, 0)))
        if _is_audio(first):
            raise ValueError("X holds audio, not frames. Start the pipeline with CepstralFeatures.")
        return all(_rank(item) < 2 for item in X) and len(X) > 0
    return getattr(X, "ndim", 2) != 3


def _rank(item: Any) -> int:
    if isinstance(item, list | tuple):
        return 1 + _rank(item[0]) if item else 1
    return item.ndim if isinstance(item, np.ndarray) else np.ndim(item)


def _is_audio(item: Any) -> bool:
    if isinstance(item, str | PathLike | bytes | bytearray | memoryview):
        return True
    if hasattr(item, "path") or hasattr(item, "read"):
        return True
    if isinstance(item, dict):
        return not item.keys().isdisjoint(["array", "bytes", "path"])
    return isinstance(item, tuple) and len(item) == 2 and _rank(item[0]) > _rank(item[1]) == 0


def _check_in_memory(X: Any) -> Batch:
    if holds_frames_in_rows(X):
        if np.ma.is_masked(X):
            raise ValueError("X has masked values. If they are padding, pass [utterance].")
        frames = check_array(X, dtype=_FLOATS, ensure_all_finite=False, input_name="X")
        _check_values(frames, "X")
        utterances = Utterances([frames], by_row=True)
        front_end = getattr(X, "front_end", ())
    else:
        arrays, front_end = _check_utterances(list(X), getattr(X, "ndim", 0) == 3)
        utterances = Utterances(arrays)
    n_features = utterances.arrays[0].shape[1]
    return Batch([utterances], np.array([size_of(utterances)]), n_features, front_end)


def _check_utterances(items: list[Any], is_3d: bool) -> tuple[list[Array], FrontEnd]:
    if not items:
        raise ValueError("X holds no utterances; at least one is needed.")
    arrays: list[Array] = []
    front_end: FrontEnd = ()
    for row, item in enumerate(items):
        name = name_utterance(row, getattr(item, "source", ""))
        frames = _as_floats(unmask(item, name), name)
        if frames.ndim != 2:
            raise ValueError(f"{name} has shape {frames.shape}, not (n_frames, n_features).")
        if frames.size == 0:
            raise ValueError(f"{name} is empty: its shape is {frames.shape}. Remove it.")
        if arrays and frames.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"{name} has {frames.shape[1]} features, but utterance 0 has {arrays[0].shape[1]}."
            )
        _check_values(frames, name)
        front_end = _merge_notes(front_end, getattr(item, "front_end", ()), name)
        arrays.append(frames)
    in_batch = (is_3d or len(arrays) > 1) and len(set(map(len, arrays))) == 1
    for row, (item, frames) in enumerate(zip(items, arrays, strict=True)):
        if not getattr(item, "front_end", ()):  # Our own front ends never pad.
            refuse_padded_frames(frames, name_utterance(row, ""), in_batch=in_batch)
    return arrays, front_end


def _as_floats(item: Any, name: str) -> Array:
    if isinstance(item, np.ndarray) and item.dtype in _FLOATS:
        return np.asarray(item)
    try:
        return np.asarray(item).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of real numbers: {shorten(error)}") from error


def _check_values(frames: Array, name: str) -> None:
    # Two reductions, which a NaN fails too, need no temporary the size of the frames.
    if not (frames.min() > -_LARGEST_VALUE and frames.max() < _LARGEST_VALUE):
        frame, feature = np.argwhere(~(np.abs(frames) < _LARGEST_VALUE))[0]
        value = frames[frame, feature]
        is_at_an_end = not np.any(np.abs(frames[[0, -1]]) < _LARGEST_VALUE, axis=1).all()
        raise ValueError(
            f"{name} contains {'NaN' if np.isnan(value) else value} at frame {frame}, feature "
            f"{feature}. Values must be finite and below {_LARGEST_VALUE:g}."
            + (f" Is it padding? {REMEDY}" if is_at_an_end else "")
        )


def _merge_notes(known: FrontEnd, note: FrontEnd, name: str) -> FrontEnd:
    if note != known and not agree(known, note):
        raise ValueError(
            f"{name} comes from a different front end than those before it: "
            f"{' > '.join(note)} against {' > '.join(known)}."
        )
    return max(known, note, key=len)


def _check_on_cluster(X: Any) -> Batch:
    pieces = distribute(X, _check_in_memory)
    if not pieces:
        raise ValueError("X holds no utterances; at least one is needed.")
    front_end: FrontEnd = ()
    for i, piece in enumerate(pieces):
        if piece.n_features != pieces[0].n_features:
            raise ValueError(
                f"Partition {i} has {piece.n_features} features, "
                f"but the first has {pieces[0].n_features}."
            )
        front_end = _merge_notes(front_end, piece.front_end, f"Partition {i}")
    sizes = np.concatenate([piece.sizes for piece in pieces])
    return ClusterBatch([p.parts[0] for p in pieces], sizes, pieces[0].n_features, front_end)


def check_labels(labels: Any, n_utterances: int | None, name: str = "y") -> NDArray:
    """Check one label for each utterance."""
    if labels is None:
        raise ValueError("Enrolment requires y to be passed, but the target y is None.")
    labels = np.asarray(labels)
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    if n_utterances not in (None, len(labels)):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: "
            f"{n_utterances} utterances, but {len(labels)} labels."
        )
    if labels.dtype.kind in "fO":
        for row, label in enumerate(labels):
            is_whole = (
                isinstance(label, Integral | float | np.floating) and float(label).is_integer()
            )
            if not (isinstance(label, str) or is_whole):
                raise ValueError(
                    f"Unknown label type: utterance {row} has {name}={shorten(label)}. A label is "
                    "a string or an integer, never continuous, NaN or infinite."
                )
    return labels


def check_number(
    estimator: object,
    name: str,
    *,
    whole: bool = False,
    above: float = -np.inf,
    at_least: float = -np.inf,
    below: float = np.inf,
    at_most: float = np.inf,
    optional: bool = False,
) -> None:
    """Check a numeric parameter, which may be ``None`` if ``optional``."""
    value = getattr(estimator, name)
    if value is None and optional:
        return
    # The plain types come first, as the abstract ones are slow to check.
    kinds = (int, Integral) if whole else (int, float, Real)
    is_number = isinstance(value, kinds) and not isinstance(value, bool)
    if not (is_number and above < value < below and at_least <= value <= at_most):
        bounds = {"above": above, "of at least": at_least, "below": below, "of at most": at_most}
        wanted = " and ".join(f"{word} {n:g}" for word, n in bounds.items() if np.isfinite(n))
        raise ParameterError(
            f"{name} of {type(estimator).__name__} must be {'None or ' * optional}"
            f"{'an integer' if whole else 'a number'} {wanted}, not {quote(value)}."
        )


def check_choice(estimator: object, name: str, choices: Any) -> None:
    """Check that a parameter is one of ``choices``."""
    value = getattr(estimator, name)
    if value not in list(choices):
        listed = ", ".join(map(repr, choices))
        raise ParameterError(
            f"{name} of {type(estimator).__name__} must be one of {listed}, not {quote(value)}."
        )
