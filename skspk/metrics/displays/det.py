"""The detection error trade-off curve."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from skspk.detection.cost import DetectionCost
from skspk.detection.curve import ErrorCurve
from skspk.metrics.displays._common import Axes, TrialDisplay, axes_or_new, literal

PERCENT_TICKS = [0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95, 99]
USUAL_RANGE = (0.001, 0.4)


@dataclass(kw_only=True, eq=False, repr=False)
class DetDisplay(TrialDisplay):
    """Misses against false accepts on normal-deviate axes, with the EER and minDCF marked.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`. The axes run from 0.1% to
    40%, and further if a marked point needs it. A point with a rate of zero cannot be drawn.

    Parameters
    ----------
    fpr, fnr : ndarray of shape (n_thresholds,)
        False-accept and miss rates as the threshold rises.
    name : str, optional
        The system's name in the legend.
    p_target, c_miss, c_fa : float, default=0.01, 10 and 1
        The costs of the minDCF point, as in :func:`min_dcf`.

    Attributes
    ----------
    line_, eer_marker_, min_dcf_marker_ : matplotlib Line2D
        The curve and its two points.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.metrics import DetDisplay
    >>> y_true = np.arange(5000) < 500
    >>> y_score = np.random.RandomState(0).normal(3 * y_true)
    >>> old = DetDisplay.from_predictions(y_true, y_score, name="old")
    >>> new = DetDisplay.from_predictions(y_true, y_score + y_true, name="new", ax=old.ax_)
    >>> new.figure_.savefig("det.png")
    """

    fpr: NDArray
    fnr: NDArray
    name: str | None = None
    p_target: float = 0.01
    c_miss: float = 10
    c_fa: float = 1

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        p_target: float = 0.01,
        c_miss: float = 10,
        c_fa: float = 1,
        **style: Any,
    ) -> Self:
        """Plot trials, with labels, scores and costs as in :func:`min_dcf`.

        `name`, `ax` and `style` are as in :meth:`plot`.
        """
        fnr, fpr = ErrorCurve.from_trials(y_true, y_score)
        display = cls(fpr=fpr, fnr=fnr, name=name, p_target=p_target, c_miss=c_miss, c_fa=c_fa)
        return display.plot(ax, **style)

    def plot(self, ax: Axes | None = None, *, name: str | None = None, **style: Any) -> Self:
        """Draw on `ax` or a new figure, under `name`; `style` sets the line's properties."""
        curve = ErrorCurve(self.fnr, self.fpr)
        costs = DetectionCost(self.p_target, self.c_miss, self.c_fa, normalize=True)(*curve)
        eer, best = curve.equal_error_rate(), costs.argmin()
        name = self.name if name is None else name
        label = literal(name, f"EER {eer:.2%}", f"minDCF {costs[best]:.3f}")

        ax, eps = axes_or_new(ax), np.finfo(float).eps
        misses, false_accepts = ndtri(np.clip(_subdivide(curve), eps, 1 - eps))
        (self.line_,) = ax.plot(false_accepts, misses, label=label)
        self.line_.set(**style)
        color, cheapest = self.line_.get_color(), _on_the_axes(self.fpr[best], self.fnr[best])
        (self.eer_marker_,) = ax.plot(*_on_the_axes(eer, eer), "o", color=color)
        (self.min_dcf_marker_,) = ax.plot(*cheapest, "s", color=color)
        _dress(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _on_the_axes(*rates: float) -> list[float]:
    """A rate of 0 lies at infinity, so it is drawn at the edge of the usual range."""
    return [ndtri(rate or USUAL_RANGE[0]) for rate in rates]


def _subdivide(curve: ErrorCurve) -> ErrorCurve:
    """Add points along the segments, as those of tied scores bend on normal-deviate axes."""
    along = curve.p_miss - curve.p_fa
    finer = np.union1d(along, np.linspace(-1, 1, 1001))
    return ErrorCurve(*(np.interp(finer, along, rates) for rates in curve))


def _dress(ax: Axes) -> None:
    """Label the axes, and frame the marked points of every curve on them."""
    ticks, labels = ndtri(np.divide(PERCENT_TICKS, 100)), [f"{tick:g}" for tick in PERCENT_TICKS]
    ax.set_xticks(ticks, labels)
    ax.set_yticks(ticks, labels)
    lines = [np.ravel(line.get_xydata()) for line in ax.lines]
    points = np.array([line for line in lines if line.size == 2])
    shown = np.append(points[np.isfinite(points)], ndtri(USUAL_RANGE))
    limits = shown.min() - 0.1, shown.max() + 0.1
    ax.set(xlim=limits, ylim=limits, xlabel="False accepts (%)", ylabel="Misses (%)")
    ax.set_aspect("equal")
    ax.grid(True, alpha=0.3)
    ax.legend(loc="best", title="● EER   ■ minDCF", fontsize="small", title_fontsize="small")
