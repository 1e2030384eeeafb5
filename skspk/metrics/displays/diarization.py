"""A timeline of who speaks when."""

from dataclasses import dataclass
from typing import Any, Self

from skspk.io.turns import Turn, check_turns
from skspk.metrics.diarization import match_speakers
from skspk.metrics.displays._common import Axes, axes_or_new, literal

_REFERENCE_COLOUR = "0.65"


@dataclass(kw_only=True, eq=False, repr=False)
class DiarizationDisplay:
    """A row of turns for each speaker, over the reference's speaker whom they match.

    Create one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    turns : list of (start, end, speaker)
    reference : list of (start, end, speaker), optional

    Attributes
    ----------
    bars_, reference_bars_ : dict of matplotlib PolyCollection
        By speaker.
    ax_, figure_ : matplotlib Axes and Figure

    Examples
    --------
    >>> from skspk.metrics import DiarizationDisplay
    >>> turns, reference = [(0, 7, 0), (7, 9, 1)], [(0, 6, "ann"), (6, 10, "bob")]
    >>> display = DiarizationDisplay.from_predictions(turns, reference)
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['0 (ann)', '1 (bob)']
    """

    turns: Any
    reference: Any = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, recording: Any, reference: Any = None, *, ax: Axes | None = None
    ) -> Self:
        """Plot what a fitted :class:`~skspk.Diarizer` finds in one recording."""
        return cls.from_predictions(estimator.predict([recording])[0], reference, ax=ax)

    @classmethod
    def from_predictions(cls, turns: Any, reference: Any = None, *, ax: Axes | None = None) -> Self:
        """Plot one recording's turns, and those of its reference in grey."""
        return cls(turns=turns, reference=reference).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax` or a new figure."""
        turns = check_turns(self.turns)
        reference = [] if self.reference is None else check_turns(self.reference, "the reference")
        found, true, matches = _bars(turns), _bars(reference), match_speakers(reference, turns)
        rows = [(name, matches.get(name)) for name in found]
        rows += [(None, name) for name in true if name not in matches.values()]
        is_new, ax = ax is None, axes_or_new(ax)
        self.bars_, self.reference_bars_, labels = {}, {}, []
        for y, (ours, theirs) in enumerate(rows):
            if ours is not None:
                height = 0.5 if reference else 0.8
                self.bars_[ours] = ax.broken_barh(found[ours], (y - 0.4, height), color=f"C{y}")
            if theirs is not None:
                bars = ax.broken_barh(true[theirs], (y + 0.15, 0.25), color=_REFERENCE_COLOUR)
                self.reference_bars_[theirs] = bars
            name = "none" if ours is None else ours
            labels.append(literal(name if theirs in (None, ours) else f"{name} ({theirs})"))
        ax.set_yticks(range(len(rows)), labels)
        title = "Speaker (reference, in grey)" if reference else "Speaker"
        ax.set(xlabel="Seconds", ylabel=title, ylim=(max(len(rows), 1) - 0.5, -0.5))
        if is_new:
            ax.figure.set_size_inches(10, max(2.5, 1 + 0.45 * len(rows)))  # type: ignore[union-attr]
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _bars(turns: list[Turn]) -> dict[Any, list[tuple[float, float]]]:
    bars: dict[Any, list[tuple[float, float]]] = {}
    for start, end, speaker in sorted(turns, key=lambda turn: turn.start):
        bars.setdefault(speaker, []).append((start, end - start))
    return bars
