"""The trade-off between misses and false accepts, from which the metrics are read.

The curve only turns where targets and impostors meet in the order of the scores. So scores are
counted in bins, each of one class alone or of tied scores.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression

from skspk.detection.cost import DetectionCost
from skspk.detection.trials import split_scores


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
    def from_trials(cls, y_true: ArrayLike, y_score: ArrayLike) -> Self:
        targets, impostors = split_scores(y_true, y_score)
        targets.sort()
        impostors.sort()
        edges = bin_edges(targets, impostors)

        def count(scores: NDArray) -> NDArray:
            return np.diff(scores.searchsorted(edges, "right"), prepend=0, append=len(scores))

        return cls.from_counts(count(targets), count(impostors))

    @classmethod
    def from_counts(cls, targets: NDArray, impostors: NDArray) -> Self:
        """Build the curve from the number of trials in each bin, lowest scores first."""
        occupied = targets + impostors > 0
        missed = np.append(0, targets[occupied].cumsum())
        rejected = np.append(0, impostors[occupied].cumsum())
        return cls(missed / missed[-1], (rejected[-1] - rejected) / rejected[-1])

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
