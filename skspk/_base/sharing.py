"""Lets the systems inside a wrapper do equal work once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_done: ContextVar[dict | None] = ContextVar("done", default=None)
_is_needed_again = ContextVar("is_needed_again", default=False)


@contextmanager
def _setting(variable: ContextVar, value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def sharing() -> Any:
    """Remember the results of `once` until the outermost such block ends."""
    done = _done.get()
    return _setting(_done, {} if done is None else done)


def forgetting() -> Any:
    """Free what this block adds to the results when it ends, unless inside `keeping`."""
    return sharing() if _is_needed_again.get() else _setting(_done, dict(_done.get() or {}))


def keeping() -> Any:
    """Hold on to every result of this block, because the caller will ask for them again."""
    return _setting(_is_needed_again, True)


def once(work: Callable[[], Any], key: Callable[[], Hashable], *inputs: Any) -> Any:
    """Do ``work``, unless it was done under an equal ``key()`` for the very same ``inputs``."""
    done = _done.get()
    if done is None:
        return work()
    identity = key(), *map(id, inputs)
    if identity not in done:
        # Holding the inputs keeps their ids from being reused.
        done[identity] = work(), inputs
    return done[identity][0]
