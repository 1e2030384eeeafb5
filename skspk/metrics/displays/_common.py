"""What the displays share."""

from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from skspk.scoring.matrix import make_trials

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any


class TrialDisplay:
    """A display that is made from trials."""

    from_predictions: Any

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: ArrayLike, **options: Any) -> Self:
        """Plot every utterance of `X`, spoken by `y`, against a fitted estimator's speakers.

        The options are those of :meth:`from_predictions`.
        """
        return cls.from_predictions(*make_trials(estimator, X, y), **options)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plotting needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


def literal(*parts: object) -> str:
    """Join the parts that are not None into a label that matplotlib shows as it is."""
    text = ", ".join(str(part) for part in parts if part is not None).replace("$", r"\$")
    # A legend skips labels that start with an underscore; a zero-width space hides it.
    return "\u200b" + text if text.startswith("_") else text
