"""The detection cost function."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk.detection.trials import Scores


@dataclass(frozen=True)
class DetectionCost:
    """An application's prior and costs; called on error rates, it gives their expected cost."""

    p_target: float
    c_miss: float
    c_fa: float
    normalize: bool

    def __post_init__(self) -> None:
        if not 0 < self.p_target < 1:
            raise ValueError(f"p_target must lie strictly between 0 and 1, got {self.p_target}.")
        for name, cost in [("c_miss", self.c_miss), ("c_fa", self.c_fa)]:
            if not 0 < cost < np.inf:
                raise ValueError(f"{name} must be positive and finite, got {cost}.")

    @property
    def of_rejecting_all(self) -> float:
        return self.c_miss * self.p_target

    @property
    def of_accepting_all(self) -> float:
        return self.c_fa * (1 - self.p_target)

    @property
    def bayes_threshold(self) -> float:
        """The log-likelihood ratio at which accepting and rejecting cost the same."""
        return float(np.log(self.of_accepting_all / self.of_rejecting_all))

    def __call__(self, p_miss: ArrayLike, p_fa: ArrayLike) -> NDArray:
        cost = np.multiply(self.of_rejecting_all, p_miss) + np.multiply(self.of_accepting_all, p_fa)
        return cost / min(self.of_rejecting_all, self.of_accepting_all) if self.normalize else cost

    def of_decisions(self, targets: Scores, impostors: Scores, threshold: float) -> float:
        """The cost of accepting the scores at or above a threshold."""
        p_miss = targets.mean(targets.values < threshold)
        return float(self(p_miss, impostors.mean(impostors.values >= threshold)))


def primary_costs(p_targets: ArrayLike) -> list[DetectionCost]:
    """The costs whose mean is NIST's primary cost: one for each prior, with both errors alike."""
    if np.size(p_targets) == 0:
        raise ValueError("p_targets is empty. Give one prior or more, such as (0.01, 0.005).")
    return [DetectionCost(prior, 1, 1, normalize=True) for prior in np.ravel(p_targets).tolist()]
