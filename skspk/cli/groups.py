"""Reporting error rates by group."""

from argparse import Namespace
from math import isnan
from typing import Any

from skspk.cli.error_rates import FIGURES, costs_of
from skspk.cli.reports import Report, rows_of
from skspk.metrics import error_rates

_COUNTS = ["speakers", "targets", "impostors"]


def report_groups(args: Namespace, trials: Any, groupings: list[list[str]]) -> Report:
    """A table for each list of columns. JSON has no NaN, so there it is null."""
    tables, lines = {}, []
    for by in groupings:
        rates = error_rates(trials, by, same_group=args.same_group, **costs_of(args))
        rows = rows_of(rates)
        lines += ["", *_table(list(rates)[: len(set(by))], rows)]
        tables[",".join(by)] = [{k: v if v == v else None for k, v in row.items()} for row in rows]
    return Report({"by": tables} if tables else {}, lines)


def _table(by: list[str], rows: list[dict[str, Any]]) -> list[str]:
    cells = [[*by, *_COUNTS, *(f"{label} (95% interval)" for _, label, _ in FIGURES), ""]]
    for row in rows:
        names, counts = [str(row[name]) for name in by], [f"{row[name]:,}" for name in _COUNTS]
        figures = [_figure(row, key, style) for key, _, style in FIGURES]
        cells.append([*names, *counts, *figures, row["problem"]])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def _figure(row: dict[str, Any], key: str, style: str) -> str:
    value, low, high = row[key], row[f"{key}_low"], row[f"{key}_high"]
    if isnan(value):
        return "-"
    return f"{value:{style}}" + ("" if isnan(low) else f" ({low:{style}} to {high:{style}})")
