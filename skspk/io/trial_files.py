"""Trial lists and score files in the layouts of Kaldi, VoxCeleb, NIST and other toolkits."""

import math
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skspk._base.messages import quote
from skspk._runtime.files import replacing
from skspk.io._table import FilePath, Table, read_table, to_number
from skspk.io.trials import SIDE_B, Trials, refuse_nan

# The columns that a file without a header can have.
_TRIAL_LAYOUTS = {
    "kaldi": ["enroll test", "enroll test label"],
    "voxceleb": ["enroll test", "label enroll test"],
    "nist": ["enroll test side", "enroll test side label", "enroll test", "enroll test label"],
}
_SCORE_LAYOUTS = {
    "kaldi": [
        "enroll test score",
        "enroll test score label",
        "enroll test label score",  # SpeechBrain
        "enroll test score label number number number number",  # WeSpeaker, after AS-norm
    ],
    "voxceleb": ["score enroll test", "label enroll test score"],
    "nist": ["enroll test side score", "enroll test score"],
}
_NIST_HEADINGS = {"enroll": "modelid", "test": "segmentid", "side": "side", "score": "LLR"}
_SPELLINGS = {
    "enroll": [
        "enroll",
        "enrol",
        "enrollid",
        "enrollment",
        "enrolment",
        "modelid",
        "model",
        "speaker",
    ],
    "test": ["test", "testid", "segmentid", "segment", "utterance"],
    "side": ["side", "channel"],
    "label": ["targettype", "label", "target", "key"],
    "score": ["score", "llr"],
}
_LABELS = {
    **dict.fromkeys(["target", "tgt", "true", "1"], True),
    **dict.fromkeys(["nontarget", "non-target", "imp", "impostor", "false", "0"], False),
}
_CHOICES = {"label": (_LABELS, "target or nontarget, or 1 or 0"), "side": (("a", "b"), "a or b")}
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"""(^|[,; ])('*"*[=+@-])""")
_ESCAPED_FORMULA = re.compile(r"""(^|[,; ])'('*"*[=+@-])""")


def read_trials(path: FilePath, *, layout: str | None = None) -> Trials:
    """Read a trial list, with or without its labels.

    Parameters
    ----------
    path : str or path-like
        A table whose header names its columns, or which has one of the layouts.
    layout : {"kaldi", "voxceleb", "nist"}, default=None
        ``enroll test [label]``, ``[label] enroll test`` or
        ``modelid segmentid [side] [targettype]``. Needed only if the file fits two.

    Returns
    -------
    trials : Trials
        Arrays of shape (n_trials,). A list with sides has ``side``, and side b of a
        segment is ``"segment:b"``.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skspk.io import read_trials
    >>> _ = Path("trials").write_text("007 1.wav target\\nNA 1.wav nontarget\\n")
    >>> trials = read_trials("trials")
    >>> trials.enroll.tolist(), trials.target.tolist()
    (['007', 'NA'], [True, False])
    """
    return _read(path, _TRIAL_LAYOUTS, layout, required=["enroll", "test"])


def read_scores(path: FilePath, *, layout: str | None = None) -> Trials:
    """Read a score file.

    Parameters
    ----------
    path : str or path-like
        A table whose header names its columns, or which has one of the layouts.
    layout : {"kaldi", "voxceleb", "nist"}, default=None
        ``enroll test score``, ``score enroll test`` or
        ``modelid segmentid [side] LLR``. Needed only if the file fits two.
        The files of SpeechBrain and WeSpeaker count as Kaldi's.

    Returns
    -------
    trials : Trials
        Arrays of shape (n_trials,), with ``score``, and ``target`` if the file has labels.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skspk.io import read_scores
    >>> _ = Path("scores.csv").write_text("ann;1.wav;2,5\\nbob;1.wav;-0,25\\n")
    >>> read_scores("scores.csv").score
    array([ 2.5 , -0.25])
    """
    return _read(path, _SCORE_LAYOUTS, layout, required=["enroll", "test", "score"])


def write_scores(
    path: FilePath, trials: Trials, scores: ArrayLike, *, layout: str = "kaldi"
) -> None:
    """Write a score file that :func:`read_scores` reads back exactly.

    Identifiers with spaces or separators are quoted, and an apostrophe guards
    any that a spreadsheet would run as a formula. A write that fails leaves the
    old file whole.

    Parameters
    ----------
    path : str or path-like
        The file to write. Its fields are separated by commas if its name ends
        in ``.csv``, and otherwise as the layout has them.
    trials : Trials
        What was scored.
    scores : array-like of shape (n_trials,)
        A score for each trial.
    layout : {"kaldi", "voxceleb", "nist"}, default="kaldi"
        ``enroll test score``, ``score enroll test``, or the tab-separated
        ``modelid segmentid [side] LLR`` under that header, with sides if the
        trials have them.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skspk.io import Trials, write_scores
    >>> write_scores("scores", Trials(["ann"], ["my call.wav"]), [2.5])
    >>> print(Path("scores").read_text())
    ann "my call.wav" 2.5
    """
    _check_layout(layout)
    values = np.asarray(scores, dtype=np.float64)
    if values.shape != (len(trials),):
        raise ValueError(f"Pass one score for each of {len(trials)} trials, not {values.shape}.")
    refuse_nan(trials, values)
    tests = trials.test.tolist()
    columns = {"enroll": _to_cells(trials.enroll.tolist()), "score": map(repr, values.tolist())}
    if layout == "nist" and (sides := _sides(trials)):
        columns["side"] = sides
        tests = [SIDE_B.sub("", test) for test in tests]
    columns["test"] = _to_cells(tests)
    names = [name for name in _SCORE_LAYOUTS[layout][0].split() if name in columns]
    header = [[_NIST_HEADINGS[name] for name in names]] if layout == "nist" else []
    rows = chain(header, zip(*(columns[name] for name in names), strict=True))
    delimiter = "," if Path(path).suffix.lower() == ".csv" else "\t" if layout == "nist" else " "
    with replacing(path) as file:
        file.writelines(f"{delimiter.join(row)}\n".encode() for row in rows)


def _sides(trials: Trials) -> list[str]:
    """The sides as the list had them, or as its identifiers imply. Empty if it has none."""
    if trials.side is not None:
        return trials.side.tolist()
    sides = ["b" if SIDE_B.search(test) else "a" for test in trials.test.tolist()]
    return sides if "b" in sides else []


def _to_cells(identifiers: list[str]) -> Iterable[str]:
    cells = {}
    for name in set(identifiers):
        if not name or name != name.strip() or re.search(r"[\0\t\r\n\ufeff]", name):
            raise ValueError(
                f"The identifier {quote(name)} is empty, starts or ends with a space, or has a tab "
                "or line break, so no table can hold it. Rename it."
            )
        cell = _FORMULA.sub(r"\1'\2", name).replace('"', '""')
        cells[name] = f'"{cell}"' if re.search(r'[\s,;|"]', cell) else cell
    return map(cells.__getitem__, identifiers)


def _from_cells(cells: list[str]) -> list[str]:
    return [_ESCAPED_FORMULA.sub(r"\1\2", cell) if "'" in cell else cell for cell in cells]


def _check_layout(layout: str) -> None:
    if layout not in _SCORE_LAYOUTS:
        raise ValueError(
            f"The layout {quote(layout)} is unknown. Use one of {list(_SCORE_LAYOUTS)}."
        )


def _read(
    path: FilePath, layouts: dict[str, list[str]], layout: str | None, required: list[str]
) -> Trials:
    if layout is not None:
        _check_layout(layout)
        layouts = {layout: layouts[layout]}
    table = read_table(path, _SPELLINGS, required)
    columns = table.named or _name_columns(table, layouts)
    for name, cells in columns.items():
        table.refuse_blanks(cells, name)
    for name, (choices, remedy) in _CHOICES.items():
        if unknown := {cell for cell in set(columns.get(name, ())) if cell.lower() not in choices}:
            row = next(row for row, cell in enumerate(columns[name]) if cell in unknown)
            raise ValueError(
                f"{table.where(row)}: the {name} {quote(columns[name][row])} is unknown. "
                f"Use {remedy}."
            )
    return Trials(
        _from_cells(columns["enroll"]),
        _from_cells(columns["test"]),
        [_LABELS[cell.lower()] for cell in columns["label"]] if "label" in columns else None,
        table.numbers(columns["score"], "score") if "score" in columns else None,
        columns.get("side"),
    )


def _name_columns(table: Table, layouts: dict[str, list[str]]) -> dict[str, list[str]]:
    """Choose the layout that the first rows fit best. A bad cell is reported later, by line."""
    options = list(dict.fromkeys(option for group in layouts.values() for option in group))
    fits = {
        option: _fit(option.split(), table.columns)
        for option in options
        if len(option.split()) == len(table.columns)
    }
    best = [option for option, fit in fits.items() if fit == max(fits.values()) and fit > 0]
    if not best:
        raise ValueError(
            f"{table.where(0)}: {quote([column[0] for column in table.columns])} is none of "
            f"{options}. Rearrange the columns, or name them so in a header."
        )
    if len(best) > 1:
        raise ValueError(
            f"{table.path} could be {best[0]!r} or {best[1]!r}. Pass layout= one of "
            f"{list(layouts)}, or name the columns in a header."
        )
    return dict(zip(best[0].split(), table.columns, strict=True))


def _fit(names: list[str], columns: list[list[str]]) -> int:
    """Rate column names: 0 unless most cells agree, and higher for more telling cells.

    Speakers may be numbered or lettered, so "1" or "a" tells less than "target" or "0.5" does.
    """
    if names[2:] == ["label", "score"] and all(map(str.isdigit, columns[-1][:1000])):
        return 0  # scores such as 0,25, split at their decimal commas
    fit = 1
    for name, column in zip(names, columns, strict=True):
        cells = [cell.lower() for cell in column[:1000]]
        if name in ("score", "number"):
            valid = [c for c in cells if c == "nan" or not math.isnan(to_number(c))]
        elif name in _CHOICES:
            valid = [cell for cell in cells if cell in _CHOICES[name][0]]
        elif {"target", "nontarget"}.issuperset(cells):
            return 0  # labels, taken for identifiers because a column is missing
        else:
            continue
        if 2 * len(valid) <= len(cells):
            return 0
        fit += any(len(cell) > 1 and not cell.isdigit() for cell in valid)
    return fit
