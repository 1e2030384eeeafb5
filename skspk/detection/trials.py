"""Validation of trials, for every metric and display."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def check_trials(y_true: ArrayLike, y_score: ArrayLike) -> tuple[NDArray[np.bool_], NDArray]:
    """Return a mask of the target trials and the float64 scores, in the shape they came in."""
    labels, scores = np.asarray(y_true), np.asarray(y_score, dtype=np.float64)
    if labels.shape != scores.shape:
        raise ValueError(
            f"y_true has shape {labels.shape} but y_score has shape {scores.shape}. "
            "Give one label and one score for each trial."
        )
    is_target = labels == 1
    if (unknown := labels[~is_target & (labels != 0)]).size:
        raise ValueError(
            f"y_true holds {unknown[:1].tolist()[0]!r}, but must be 1 (or True) for a target trial "
            "and 0 (or False) for an impostor trial. To turn speaker labels into trials, use "
            "skspk.scoring.make_trials."
        )
    if is_target.all() or not is_target.any():
        raise ValueError(
            f"y_true has no {'impostor' if is_target.any() else 'target'} trials among its "
            f"{labels.size}. An error rate needs both target (1) and impostor (0) trials."
        )
    if (missing := np.isnan(scores)).any():
        raise ValueError(
            f"y_score is NaN for {missing.sum()} of {scores.size} trials, first at index "
            f"{np.argwhere(missing)[0].tolist()}. Score those trials or remove them."
        )
    return is_target, scores


def split_scores(y_true: ArrayLike, y_score: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return new 1-D arrays of the target scores and of the impostor scores."""
    is_target, scores = check_trials(y_true, y_score)
    return scores[is_target], scores[~is_target]
