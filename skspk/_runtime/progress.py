"""Progress bars."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Self

_is_shown = ContextVar("is_shown", default=False)


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Show progress bars for reading audio and training UBMs, wherever in a system they are.

    Examples
    --------
    >>> import skspk
    >>> with skspk.show_progress():
    ...     features = skspk.CepstralFeatures().fit_transform(skspk.datasets.make_voices().data)
    """
    token = _is_shown.set(enabled)
    try:
        yield
    finally:
        _is_shown.reset(token)


class _Hidden(nullcontext):
    """Even a disabled tqdm is slow to make, beside the work on one clip."""

    n = total = 0

    def __enter__(self) -> Self:
        return self

    def update(self, n: int = 1) -> None:
        pass

    def set_postfix(self, **values: Any) -> None:
        pass


def progress_bar(name: str, total: int, verbose: bool = False) -> Any:
    """A bar that is drawn under `show_progress`, and stays on the screen if ``verbose``."""
    if not (verbose or _is_shown.get()):
        return _Hidden()
    from tqdm import tqdm

    return tqdm(desc=name, total=total, leave=bool(verbose))
