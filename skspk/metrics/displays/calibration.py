"""What it costs to take scores for log-likelihood ratios."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from skspk.detection.cost import primary_costs
from skspk.detection.curve import ErrorCurve
from skspk.detection.error_rates import cllr, min_cllr
from skspk.detection.trials import split_scores
from skspk.metrics.displays._common import Axes, TrialDisplay, axes_or_new, literal

PRIOR_TICKS = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99]
N_PRIORS = 200


@dataclass(kw_only=True, eq=False, repr=False)
class CalibrationDisplay(TrialDisplay):
    """The actual and the minimum detection cost against the prior: a Bayes error-rate plot.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`. The gap between the two
    lines is what calibration loses. Above 1, the scores do worse than the prior alone.

    Parameters
    ----------
    p_targets : ndarray of shape (n_priors,)
        The priors, with ``c_miss = c_fa = 1``.
    actual, minimum : ndarray of shape (n_priors,)
        :func:`actual_dcf` and :func:`min_dcf` at each.
    cllr, min_cllr : float
        Those metrics, for the legend.
    name : str, optional
        The system's name in the legend.

    Attributes
    ----------
    actual_line_, minimum_line_ : matplotlib Line2D
        The two costs, against the prior's log-odds.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.metrics import CalibrationDisplay
    >>> y_true = np.arange(5000) < 500
    >>> llrs = np.random.RandomState(0).normal(np.where(y_true, 4.5, -4.5), 3)
    >>> right = CalibrationDisplay.from_predictions(y_true, llrs, name="calibrated")
    >>> bold = CalibrationDisplay.from_predictions(y_true, 3 * llrs, name="bold", ax=right.ax_)
    >>> bold.figure_.savefig("calibration.png")
    """

    p_targets: NDArray
    actual: NDArray
    minimum: NDArray
    cllr: float
    min_cllr: float
    name: str | None = None

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot trials, with labels and log-likelihood ratios as in :func:`cllr`.

        `name` and `ax` are as in :meth:`plot`.
        """
        p_targets = expit(np.linspace(logit(PRIOR_TICKS[0]), logit(PRIOR_TICKS[-1]), N_PRIORS))
        costs = primary_costs(p_targets)
        hull = ErrorCurve.from_trials(y_true, y_score).convex_hull()
        p_miss, p_rejected = (
            np.sort(scores).searchsorted([cost.bayes_threshold for cost in costs]) / len(scores)
            for scores, _ in split_scores(y_true, y_score)
        )
        return cls(
            p_targets=p_targets,
            actual=np.array([cost(p_miss[i], 1 - p_rejected[i]) for i, cost in enumerate(costs)]),
            minimum=np.array([hull.min_dcf(cost) for cost in costs]),
            cllr=cllr(y_true, y_score),
            min_cllr=min_cllr(y_true, y_score),
            name=name,
        ).plot(ax)

    def plot(self, ax: Axes | None = None, *, name: str | None = None) -> Self:
        """Draw on `ax` or a new figure, under `name`."""
        ax, name = axes_or_new(ax), self.name if name is None else name
        log_odds = logit(self.p_targets)
        label = literal(name, f"Cllr {self.cllr:.3f}", f"minCllr {self.min_cllr:.3f}")
        (self.actual_line_,) = ax.plot(log_odds, self.actual, label=label)
        color = self.actual_line_.get_color()
        (self.minimum_line_,) = ax.plot(log_odds, self.minimum, "--", color=color)
        ax.axhline(1, color="grey", linewidth=0.8)
        ax.set_xticks(logit(PRIOR_TICKS), [f"{tick:g}" for tick in PRIOR_TICKS])
        ax.set(xlim=log_odds[[0, -1]], ylim=(0, 1.2))
        ax.set(xlabel="Prior probability of a target", ylabel="Normalised detection cost")
        ax.grid(True, alpha=0.3)
        ax.legend(title="— actual   - - minimum", fontsize="small", title_fontsize="small")
        self.ax_, self.figure_ = ax, ax.figure
        return self
