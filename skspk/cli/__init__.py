"""The ``skspk`` command: a thin layer over the public API.

Nothing heavy is imported until the arguments are parsed, and then only for the command in hand.
"""

import atexit
import gc
import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module

from skspk import show_progress
from skspk.cli.arguments import build_parser
from skspk.cli.terminal import complain, describe, interruptible, write_lines

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Return 0, or 1 for a rejected or unknown voice, or 2 for an error."""
    try:
        with interruptible():
            return _run(argv)
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # Status 1 means "rejected", so nothing may escape as a traceback.
        complain("error", describe(error))
        return 2


@contextmanager
def _uncollected() -> Iterator[None]:
    """Libraries last as long as the process, and searching them for garbage slows its start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _run(argv: Sequence[str] | None) -> int:
    args = build_parser().parse_args(argv)
    if (sys.argv if argv is None else argv).count("-") > 1:
        raise ValueError("Standard input can be read only once. Give - at most once.")
    with _uncollected() if argv is None else nullcontext():
        command = getattr(import_module(f"skspk.cli.{args.module}"), args.command)
    with show_progress(bool(sys.stderr and sys.stderr.isatty())), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain("warning", message)
        report = command(args)
    for error in report.errors:
        complain("error", error)
    write_lines([json.dumps(report.facts)] if args.json else report.lines, sys.stdout)
    return 2 if report.errors else report.status
