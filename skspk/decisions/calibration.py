"""From a system's scores to log-likelihood ratios, and from a false-accept rate to a threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from skspk._base.batch import spread
from skspk._base.labels import Rows
from skspk.decisions.side_information import SideInformation
from skspk.gmm.mixture import Array
from skspk.scoring.calibration import ScoreCalibrator

ENOUGH_TRIALS = 5
_MOST_IMPOSTORS_KEPT = 50_000

Cells = tuple[Rows, Rows]


class TooLittleError(ValueError):
    """There is too little to set a threshold by."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} Add speech, and other people's as background (the label -1). For "
            "audio, load_pretrained() and make_verifier() need none."
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps scores to ratios, once its side information, if it has any, has normalised them."""

    side_information: SideInformation | None
    calibrator: ScoreCalibrator
    #: The sorted ratios of the impostor trials that it was fitted on.
    impostor_llrs: Array
    #: A rate is read from those if they hold this many false accepts at it.
    enough_errors: int = 3

    @classmethod
    def fit(
        cls, side_information: SideInformation | None, is_target: NDArray[np.bool_], scores: Array
    ) -> Self:
        """Learn from held-out trials, whose scores are normalised already."""
        calibrator = ScoreCalibrator().fit(scores, is_target)
        if calibrator.coef_[0] <= 0:
            raise TooLittleError(
                "On held-out speech, the true class scored no higher than the impostors. Check the "
                "labels."
            )
        llrs = np.sort(calibrator.decision_function(scores[~is_target]))
        kept = spread(np.arange(len(llrs)), _MOST_IMPOSTORS_KEPT)
        return cls(side_information, calibrator, llrs[kept])

    def llrs(self, normalized: Array) -> Array:
        """The log-likelihood ratios of normalised scores."""
        return self.calibrator.coef_[0] * normalized + self.calibrator.intercept_

    def threshold(self, false_accept_rate: float) -> float:
        """The ratio that this share of the impostors reach."""
        llrs, rate = self.impostor_llrs, false_accept_rate
        supported = min(max(rate, self.enough_errors / len(llrs)), max(rate, 0.5))
        # Beyond the rates that the scores can show, their tail is taken to be Gaussian.
        beyond = llrs.std() * (ndtri(supported) - ndtri(rate))
        return float(np.nextafter(llrs[-1 - int(supported * len(llrs))], np.inf) + beyond)


def lack_of_trials(is_target: NDArray[np.bool_]) -> str:
    """Say if there are too few trials of either kind to calibrate on. Else return ``""``."""
    fewest = min(is_target.sum(), (~is_target).sum())
    if fewest < ENOUGH_TRIALS:
        return f"Calibration has only {fewest} target or impostor trial(s)."
    return ""
