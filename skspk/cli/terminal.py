"""Printing and Ctrl-C, handled so that the exit status always means what it says."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from skspk._base.messages import name_file

_CONTROLS_AND_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_LONG_WORD = re.compile(r"\S{200,}")


def write_lines(lines: Iterable[str], stream: TextIO | None) -> None:
    """Print, escaping what the stream cannot encode and what would start a line of its own."""
    if stream is None:  # closed by the caller
        return
    escaped = (_CONTROLS_AND_BREAKS.sub(lambda match: repr(match[0])[1:-1], s) for s in lines)
    text, encoding = "".join(f"{line}\n" for line in escaped), stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        with suppress(OSError):
            stream.close()  # or Python tries again as it exits, and changes the status
        raise OSError(f"Cannot print the result: {error.strerror or error}.") from None


def complain(kind: str, message: object) -> None:
    """Print one line on standard error, if it can be printed at all."""
    # The messages of the system and of other libraries quote their input whole.
    line = _LONG_WORD.sub(lambda match: name_file(match[0]), " ".join(str(message).splitlines()))
    with suppress(OSError, ValueError):
        write_lines([f"skspk: {kind}: {line}"], sys.stderr)


def describe(error: Exception) -> str:
    """Say what went wrong. An error that we did not expect keeps its type."""
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    is_expected = isinstance(error, ValueError | OSError | ImportError | TypeError)
    return str(error) if is_expected else repr(error)


@contextmanager
def interruptible() -> Iterator[None]:
    """See that Ctrl-C ends in KeyboardInterrupt.

    Compiled modules that are being imported turn it into other errors, and callbacks swallow it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    interrupted, report_unraisable = threading.Event(), sys.unraisablehook

    def interrupt(*_: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def stop_if_swallowed(unraisable: Any) -> None:
        if interrupted.is_set():
            os._exit(130)
        report_unraisable(unraisable)

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = stop_if_swallowed
    try:
        yield
    except Exception:
        if interrupted.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report_unraisable
