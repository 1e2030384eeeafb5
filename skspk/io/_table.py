"""The one reader of text tables: manifests, trial lists and score files.

Every cell stays text until it is asked for as a number, so `007` and `NA` are names.
"""

import csv
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from skspk._base.columns import is_missing
from skspk._base.messages import quote

FilePath = str | os.PathLike[str]

_DELIMITERS = "\t;,| "
_HEAD = 50  # lines in which to look for the header and the delimiter
# A no-break space is part of a name, as it is to Kaldi.
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)', re.ASCII)
_QUOTED_OR_DECIMAL = re.compile(r'"[^"]*"|(?<!\S)[-+]?\d+,\d+(?:[eE][-+]?\d+)?(?!\S)')


@dataclass
class Table:
    """Columns of text, with the line that each row came from."""

    path: FilePath
    lines: list[int]
    columns: list[list[str]]
    named: dict[str, list[str]]  # empty if there is no header
    headed: list[tuple[str, list[str]]]  # every column that has a heading, as it is written

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def refuse_blanks(self, cells: list[str], name: str) -> None:
        if "" in cells:
            raise ValueError(
                f"{self.where(cells.index(''))}: the {name} is missing. "
                "Fill it in, or remove the line."
            )

    def numbers(self, cells: list[str], name: str) -> NDArray[np.float64]:
        """Parse cells with decimal points or decimal commas. An empty cell gives NaN."""
        values = np.array([to_number(cell) for cell in cells])
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if cells[row]:
                raise ValueError(
                    f"{self.where(row)}: the {name} {quote(cells[row])} is not a number. "
                    "Write it like 1234.5."
                )
        comma = next((row for row, cell in enumerate(cells) if "," in cell), None)
        if comma is not None and any("." in cell for cell in cells):
            raise ValueError(
                f"{self.where(comma)}: the {name} {quote(cells[comma])} has a comma where others "
                "have a point, so one may mark thousands. Write them all like 1234.5."
            )
        return values


def to_number(cell: str) -> float:
    """Parse a number, or return NaN."""
    try:
        return np.nan if "_" in cell else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def read_lines(path: FilePath) -> list[str]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}, line {line}: this is not UTF-8 text. "
            'If it is a table, save it as "CSV UTF-8".'
        ) from None
    if "\0" in text:
        raise ValueError(f'{path} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8").')
    return text.split("\n")


def read_table(
    path: FilePath, spellings: Mapping[str, Sequence[str]], required: Collection[str]
) -> Table:
    """Read a table, with or without a header.

    `spellings` gives the headings of each column, best first, in lower case without
    punctuation. The header is the first line to have all the `required` columns.
    """
    lines = read_lines(path)
    if re.search(r'^[ \t[]*\{\s*"[^"]', "\n".join(lines[:_HEAD]), re.M):
        table = _read_json_lines(path, lines, spellings)
        if missing := [name for name in required if name not in table.named]:
            raise ValueError(f"{path} has no key {missing[0]!r} in its lines. Add or rename it.")
        return table
    delimiter, n_skipped, header = _find_header(path, lines, spellings, required)
    if not header:
        delimiter = _guess_delimiter(lines, len(required))
    numbers: list[int] = []
    rows: list[tuple[str, ...]] = []
    for number, row in _split(path, lines, delimiter, n_skipped):
        is_title = not (rows or header or delimiter == " ") and sum(map(bool, row)) == 1
        if any(row) and row != header and not is_title:
            numbers.append(number)
            rows.append(tuple(row))  # the garbage collector soon stops tracking tuples
    if not rows:
        raise ValueError(f"{path} has no rows of data. Check that it is the right file.")
    width = len(header) or median_high(map(len, rows[:_HEAD]))
    for index, cells in enumerate(rows):
        if len(cells) != width:
            if any(cells[width:]) or delimiter == " ":
                raise ValueError(
                    f"{path}, line {numbers[index]}: found {len(cells)} fields, not {width}. "
                    f"Correct or remove the line; a value with {delimiter!r} in it needs "
                    "double quotes."
                )
            rows[index] = cells + ("",) * (width - len(cells))
    columns = [[cells[index] for cells in rows] for index in range(width)]
    named = {name: columns[index] for name, index in _locate(path, header, spellings).items()}
    headed = [pair for pair in zip(header, columns, strict=False) if pair[0]]
    return Table(path, numbers, [column for column in columns if any(column)], named, headed)


def _read_json_lines(path: FilePath, lines: list[str], spellings: Mapping) -> Table:
    rows: dict[int, dict] = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows[number] = {**json.loads(line, parse_float=str)}
        except (ValueError, TypeError, RecursionError):
            raise ValueError(f"{path}, line {number}: JSON needs a whole object a line.") from None
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    cells = ([row.get(key) for row in rows.values()] for key in keys)
    columns = [["" if is_missing(cell) else str(cell).strip() for cell in each] for each in cells]
    places = _locate(path, ["start" if key == "offset" else key for key in keys], spellings)
    named = {name: columns[index] for name, index in places.items()}
    return Table(path, list(rows), columns, named, list(zip(keys, columns, strict=True)))


def _split(
    path: FilePath, lines: list[str], delimiter: str, n_skipped: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each line."""
    if delimiter == " ":
        for number, line in enumerate(lines[n_skipped:], n_skipped + 1):
            words = line.split()
            if '"' in line or not line.isascii():
                pairs = _WORD.findall(line)
                words = [a.replace('""', '"') or b.strip() for a, b in pairs if a or b.strip()]
            yield number, words
        return
    ended = (line + "\n" for line in lines[n_skipped:])
    # Strict, or a stray quote would swallow the rest of the file.
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = n_skipped + 1
    try:
        for row in reader:
            yield number, [cell.strip() for cell in row]
            number = n_skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: {error}. Check its double quotes.") from None


def _find_header(
    path: FilePath,
    lines: list[str],
    spellings: Mapping[str, Sequence[str]],
    required: Collection[str],
) -> tuple[str, int, list[str]]:
    """Return the delimiter, line number and cells of the header."""
    for number, line in enumerate(lines[:_HEAD], 1):
        for delimiter in _DELIMITERS:
            cells = line.split(delimiter)
            if set(required) <= _locate(path, cells, spellings).keys():
                # Words in a title are no header for rows that have a true delimiter.
                if delimiter == " " and _guess_delimiter(lines[number:], len(required)) != " ":
                    continue
                return delimiter, number, next(_split(path, lines, delimiter, number - 1))[1]
    return " ", 0, []


def _locate(
    path: FilePath, header: list[str], spellings: Mapping[str, Sequence[str]]
) -> dict[str, int]:
    """Find the position of each known column. Case, punctuation and "(s)" do not count."""
    headings = [re.sub(r"\((s|sec|seconds)\)|[\W_]", "", cell.lower()) for cell in header]
    positions = {}
    for name, options in spellings.items():
        if found := next((option for option in options if option in headings), None):
            positions[name] = headings.index(found)
    if len(positions) > 1:
        for name, index in positions.items():
            if headings.count(headings[index]) > 1:
                raise ValueError(f"{path} has two {name} columns. Rename or remove one.")
    return positions


def _guess_delimiter(lines: list[str], n_columns: int) -> str:
    """Return the first delimiter that gives most lines enough columns."""
    head = [_QUOTED_OR_DECIMAL.sub("x", line.strip()) for line in lines[:_HEAD] if line.strip()]
    for delimiter in _DELIMITERS:
        if head and median_high(line.count(delimiter) for line in head) >= n_columns - 1:
            return delimiter
    return " "
