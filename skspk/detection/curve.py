"""The trade-off between misses and false accepts, from which the metrics are read.

The curve only turns where targets and impostors meet in the order of the scores. So scores are
counted in bins, each of one class alone or of tied scores.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression

from skspk.detection.cost import DetectionCost, primary_costs
from skspk.detection.trials import Scores, split_scores


def bin_edges(targets: NDArray, impostors: NDArray) -> NDArray:
    """From sorted scores, return edges: a bin holds the scores above one and up to the next."""
    # A target matters only if an impostor ties with it, or lies between it and a neighbour.
    below, up_to = impostors.searchsorted(targets), impostors.searchsorted(targets, "right")
    turns = np.ones(len(targets), dtype=bool)
    turns[1:-1] = below[:-2] != up_to[2:]
    corners = np.unique(targets[turns])
    edges = np.column_stack([np.nextafter(corners, -np.inf), corners]).ravel()
    return edges[1:] if corners[0] == -np.inf else edges  # nothing lies below minus infinity


class ErrorCurve(NamedTuple):
    """Error rates as the threshold rises from accepting every trial to rejecting every trial."""

    p_miss: NDArray
    p_fa: NDArray

    @classmethod
    def from_trials(
        cls, y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        targets, impostors = map(_sort, split_scores(y_true, y_score, sample_weight))
        edges = bin_edges(targets.values, impostors.values)

        def tally(values: NDArray, weights: NDArray | None) -> NDArray:
            ends = np.concatenate([[0], values.searchsorted(edges, "right"), [len(values)]])
            return np.diff(ends if weights is None else np.append(0, weights.cumsum())[ends])

        return cls.from_counts(tally(*targets), tally(*impostors))

    @classmethod
    def from_counts(cls, targets: NDArray, impostors: NDArray) -> Self:
        """Build the curve from the number or weight of trials in each bin, lowest scores first."""
        missed, rejected = np.append(0, targets.cumsum()), np.append(0, impostors.cumsum())
        p_miss, p_fa = missed / missed[-1], (rejected[-1] - rejected) / rejected[-1]
        has_moved = np.append(True, np.diff(p_miss - p_fa) > 0)
        return cls(p_miss[has_moved], p_fa[has_moved])

    def steps(self) -> tuple[NDArray, NDArray]:
        """Return the share of the targets, and of the impostors, on each segment."""
        return np.diff(self.p_miss), -np.diff(self.p_fa)

    def convex_hull(self) -> "ErrorCurve":
        """Pool segments until the likelihood ratio rises with the score."""
        targets, impostors = self.steps()
        total = targets + impostors
        corners = isotonic_regression(targets / total, weights=total).blocks
        return ErrorCurve(self.p_miss[corners], self.p_fa[corners])

    def equal_error_rate(self, method: str = "interpolate") -> float:
        if method not in ("interpolate", "rocch"):
            raise ValueError(f"method must be 'interpolate' or 'rocch', got {method!r}.")
        p_miss, p_fa = self.convex_hull() if method == "rocch" else self
        return float(np.interp(0, p_miss - p_fa, p_miss))

    def min_dcf(self, cost: DetectionCost) -> float:
        return float(cost(*self).min())

    def min_primary_cost(self, p_targets: ArrayLike) -> float:
        return float(np.mean([self.min_dcf(cost) for cost in primary_costs(p_targets)]))


def _sort(scores: Scores) -> Scores:
    if scores.weights is None:
        scores.values.sort()  # in place, which is much the quickest
        return scores
    order = scores.values.argsort()
    return Scores(scores.values[order], scores.weights[order])
