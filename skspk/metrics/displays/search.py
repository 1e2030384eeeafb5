"""The results of a parameter search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skspk.metrics.displays._common import Axes, axes_or_new, literal


@dataclass(kw_only=True, eq=False, repr=False)
class SearchDisplay:
    """A search's mean test result against one parameter, with a line for each value of any other.

    Create one with :meth:`from_search`.

    Parameters
    ----------
    results : ndarray of shape (n_hue_values, n_x_values)
        NaN where no candidate succeeded.
    x : str
        The name of the parameter along the axis.
    hue : str or None
        The name of the one that tells lines apart, or None for a single line.
    x_values, hue_values : sequence
        Their values.
    ylabel : str
        What the results measure.
    name : str, optional
        The system's name in the legend.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        One for each value of `hue`.
    ax_, figure_ : matplotlib Axes and Figure
        Where they are drawn.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.pipeline import make_pipeline
    >>> from skspk import UBM, CepstralFeatures, CMSTransformer, MAPAdaptedGMM
    >>> from skspk.datasets import make_voices
    >>> from skspk.metrics import SearchDisplay, eer_scorer
    >>> from skspk.model_selection import SessionKFold
    >>> corpus = make_voices(4, n_background=2)
    >>> X = make_pipeline(CepstralFeatures(), CMSTransformer()).fit_transform(corpus.data)
    >>> grid = {"relevance_factor": [4, 8, 16], "n_iter": [1, 3]}
    >>> search = GridSearchCV(MAPAdaptedGMM(UBM(8)), grid, scoring=eer_scorer, cv=SessionKFold(2))
    >>> display = SearchDisplay.from_search(search.fit(X, corpus.target, groups=corpus.session))
    >>> display.results.shape
    (2, 3)
    """

    results: NDArray
    x: str
    hue: str | None
    x_values: Sequence
    hue_values: Sequence
    ylabel: str
    name: str | None = None

    @classmethod
    def from_search(
        cls,
        search: Any,
        *,
        x: str | None = None,
        hue: str | None = None,
        metric: str | None = None,
        name: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a fitted search, taking the best result over any other parameters.

        Parameters
        ----------
        search : fitted GridSearchCV or RandomizedSearchCV
            Negated scores, such as those of :data:`eer_scorer`, are shown as positive errors.
        x, hue : str, optional
            The parameter along the axis, and the one that tells lines apart. A step's prefix is
            needed only to settle an ambiguity. By default they are ``relevance_factor`` and
            ``n_iter`` if those were searched, or else the ones with the most values. A search
            over one parameter has one line.
        metric : str, optional
            A key of the search's `scoring`; by default the one it refits on, or else the first.
        name, ax
            As in :meth:`plot`.

        Returns
        -------
        SearchDisplay
            The display, already drawn.
        """
        check_is_fitted(search, "cv_results_")
        metric = _choose_metric(search, metric)
        candidates = search.cv_results_["params"]
        x, hue = _choose_parameters(candidates, x, hue)
        x_values, columns = _levels(candidates, x)
        hue_values, rows = _levels(candidates, hue) if hue else ([None], np.zeros_like(columns))

        results = np.full((len(hue_values), len(x_values)), np.nan)
        placed = (rows >= 0) & (columns >= 0)
        scores = search.cv_results_[f"mean_test_{metric}"]
        np.fmax.at(results, (rows[placed], columns[placed]), scores[placed])
        negated = not (scores > 0).any()
        return cls(
            results=np.abs(results) if negated else results,
            x=x,
            hue=hue,
            x_values=x_values,
            hue_values=hue_values,
            ylabel=f"Mean test {metric} ({'lower' if negated else 'higher'} is better)",
            name=name,
        ).plot(ax)

    def plot(self, ax: Axes | None = None, *, name: str | None = None) -> Self:
        """Draw on `ax` or a new figure, under `name`."""
        ax, name = axes_or_new(ax), self.name if name is None else name
        numeric = _are_numbers(self.x_values)
        positions = np.array(self.x_values) if numeric else np.arange(len(self.x_values))
        hues = [self.hue and f"{self.hue}={_show(value)}" for value in self.hue_values]
        self.lines_ = [
            ax.plot(positions, row, "o-", label=literal(name, hue))[0]
            for hue, row in zip(hues, self.results, strict=True)
        ]
        if 0 < 4 * positions[0] <= positions[-1]:
            ax.set_xscale("log")
            ax.set_xticks([], minor=True)
        ax.set_xticks(positions, [literal(_show(value)) for value in self.x_values])
        ax.set(xlabel=literal(self.x), ylabel=literal(self.ylabel))
        if name or self.hue:
            ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _choose_metric(search: Any, metric: str | None) -> str:
    keys = [key for key in search.cv_results_ if key.startswith("mean_test_")]
    metrics = [key.removeprefix("mean_test_") for key in keys]
    if metric is None:
        return search.refit if search.refit in metrics else metrics[0]
    if metric not in metrics:
        raise ValueError(f"The search has no metric {metric!r}. Choose among {metrics}.")
    return metric


def _choose_parameters(
    candidates: list[dict], x: str | None, hue: str | None
) -> tuple[str, str | None]:
    """Fill in whichever is not given, from the other parameters that were searched."""
    searched = _searched(candidates)
    given = [_find(name, searched) for name in (x, hue) if name]
    keys = [key for key in searched if key not in given]
    keys.sort(key=lambda key: -len(_levels(candidates, key)[0]))
    short = {key: key.rpartition("__")[2] for key in searched}
    left = [short[key] if list(short.values()).count(short[key]) == 1 else key for key in keys]
    left.sort(key=lambda name: (name != "relevance_factor", name != "n_iter"))
    if not (x or left):
        raise ValueError(f"No parameter is left for the x axis. The search has {searched}.")
    return x or left.pop(0), hue or next(iter(left), None)


def _searched(candidates: list[dict]) -> list[str]:
    return sorted({key for candidate in candidates for key in candidate})


def _find(parameter: str, searched: list[str]) -> str:
    """Return a parameter's name in full."""
    keys = [key for key in searched if key.endswith(f"__{parameter}")]
    if parameter not in searched and len(keys) != 1:
        raise ValueError(
            f"{parameter!r} matches {len(keys)} of the searched parameters. "
            f"Choose x and hue among {searched}."
        )
    return parameter if parameter in searched else keys[0]


def _levels(candidates: list[dict], parameter: str) -> tuple[list, NDArray]:
    """Return a parameter's distinct values, and each candidate's place among them (-1: unset)."""
    key = _find(parameter, _searched(candidates))
    values: list = []
    for candidate in candidates:
        if key in candidate and candidate[key] not in values:  # they need not be hashable
            values.append(candidate[key])
    if _are_numbers(values):
        values.sort()
    return values, np.array([values.index(own[key]) if key in own else -1 for own in candidates])


def _are_numbers(values: Iterable) -> bool:
    return all(isinstance(value, Real) and abs(float(value)) < np.inf for value in values)


def _show(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
