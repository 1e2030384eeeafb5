"""Histograms of target and impostor scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skspk.detection.trials import split_scores
from skspk.metrics.displays._common import Axes, TrialDisplay, axes_or_new, literal


@dataclass(kw_only=True, eq=False, repr=False)
class ScoreDistributionDisplay(TrialDisplay):
    """The densities of target and impostor scores, on common bins.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    targets : ndarray of shape (n_target_trials,)
        The scores of the target trials.
    impostors : ndarray of shape (n_impostor_trials,)
        The scores of the impostor trials.
    name : str, optional
        The system's name in the legend.

    Attributes
    ----------
    target_patch_, impostor_patch_ : matplotlib StepPatch
        The two histograms. Each has an area of 1, and leaves out infinite scores.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    Examples
    --------
    >>> import numpy as np
    >>> from skspk.metrics import ScoreDistributionDisplay
    >>> y_true = np.arange(5000) < 500
    >>> y_score = np.random.RandomState(0).normal(3 * y_true)
    >>> display = ScoreDistributionDisplay.from_predictions(y_true, y_score)
    >>> display.figure_.savefig("scores.png")
    """

    targets: NDArray
    impostors: NDArray
    name: str | None = None

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        name: str | None = None,
        ax: Axes | None = None,
        bins: int | ArrayLike = 50,
    ) -> Self:
        """Plot trials, with labels and scores as in :func:`equal_error_rate`.

        `name`, `ax` and `bins` are as in :meth:`plot`.
        """
        (targets, _), (impostors, _) = split_scores(y_true, y_score)
        return cls(targets=targets, impostors=impostors, name=name).plot(ax, bins=bins)

    def plot(
        self, ax: Axes | None = None, *, name: str | None = None, bins: int | ArrayLike = 50
    ) -> Self:
        """Draw on `ax` or a new figure, under `name`; `bins` is a count or the edges."""
        ax, name = axes_or_new(ax), self.name if name is None else name
        scores = np.append(self.targets, self.impostors)
        edges = np.histogram_bin_edges(scores[np.isfinite(scores)], bins)

        def draw(scores: NDArray, kind: str) -> Any:
            label = literal(name, f"{kind} ({len(scores):,})")
            histogram = np.histogram(scores, edges, density=True)
            return ax.stairs(*histogram, fill=True, alpha=0.55, label=label)

        self.target_patch_ = draw(self.targets, "targets")
        self.impostor_patch_ = draw(self.impostors, "impostors")
        ax.set(xlabel="Score", ylabel="Density")
        ax.margins(y=0.2)  # room for the legend
        ax.legend(loc="upper right")
        self.ax_, self.figure_ = ax, ax.figure
        return self
