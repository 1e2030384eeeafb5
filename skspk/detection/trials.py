"""Validation of trials, for every metric and display."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Scores(NamedTuple):
    """The scores of one kind of trial, and their positive weights unless all count the same."""

    values: NDArray
    weights: NDArray | None

    def mean(self, losses: NDArray) -> float:
        return float(np.average(losses, weights=self.weights))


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


def check_weights(sample_weight: ArrayLike, is_target: NDArray[np.bool_]) -> NDArray:
    """Return a float64 weight for each trial."""
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != is_target.shape:
        raise ValueError(
            f"sample_weight has shape {weights.shape} but y_true has shape {is_target.shape}. "
            "Give one weight for each trial."
        )
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(
            f"sample_weight is {weights[wrong][0]} at index {np.argwhere(wrong)[0].tolist()}. "
            "Weights must be finite, and not negative."
        )
    for kind, own in [("target", is_target), ("impostor", ~is_target)]:
        if not weights.any(where=own):
            raise ValueError(f"sample_weight is 0 for every {kind} trial. Both kinds must count.")
    return weights


def split_scores(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None = None
) -> tuple[Scores, Scores]:
    """Return the targets and the impostors that count, in new 1-D arrays."""
    is_target, scores = check_trials(y_true, y_score)
    if sample_weight is None:
        return Scores(scores[is_target], None), Scores(scores[~is_target], None)
    weights = check_weights(sample_weight, is_target)
    targets, impostors = is_target & (weights > 0), ~is_target & (weights > 0)
    return Scores(scores[targets], weights[targets]), Scores(scores[impostors], weights[impostors])
