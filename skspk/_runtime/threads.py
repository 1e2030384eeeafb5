"""Threads over independent pieces of work, within the limit that the user or joblib has set."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Loads scipy's BLAS, so that the controller finds it.
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


_count_cores = cache(cpu_count)


def _set_limit(library: Any, limit: int) -> None:
    # threadpoolctl 3.8 heeds only the first thread that sets OpenBLAS's limit, until it lets go.
    let_go = getattr(library, "clear_controlling_thread", lambda force: None)
    let_go(force=True)
    library.set_num_threads(limit)
    let_go(force=True)


def _hold_blas() -> dict[Any, int]:
    """Limit BLAS to one thread, and return the limits that this changed."""
    blas = (each for each in _libraries().lib_controllers if each.user_api == "blas")
    held = {library: limit for library in blas if (limit := library.num_threads) != 1}
    for library in held:
        _set_limit(library, 1)
    return held


def _release(held: dict[Any, int]) -> None:
    while held:
        library, limit = held.popitem()
        if library.num_threads == 1:  # Otherwise the user has set another meanwhile.
            _set_limit(library, limit)


class _Cores:
    """Lends out the threads that BLAS was allowed, and holds BLAS to one meanwhile.

    joblib and Dask lower that allowance in their workers, as ``threadpool_limits`` does.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.callers: set[int] = set()
        self.held: dict[Any, int] = {}  # the limits that all threads share
        self.allowed = 1
        # They stay between jobs: a new thread tends to start on a busy core, with cold memory.
        self.helpers = ThreadPoolExecutor(thread_name_prefix="skspk", max_workers=os.cpu_count())

    @contextmanager
    def borrow(self) -> Iterator[int]:
        with self.lock:
            if not self.callers:
                limits = [each.num_threads for each in _libraries().lib_controllers]
                self.allowed = min([_count_cores(), *limits])
            # MKL and OpenMP builds keep a limit for each thread, which only it can put back.
            own = _hold_blas()
            shared = [each for each in own if getattr(each, "threading_layer", "") == "pthreads"]
            self.held |= {library: own.pop(library) for library in shared}
            self.callers.add(threading.get_ident())
            share = max(1, self.allowed // len(self.callers))
        try:
            yield share
        finally:
            with self.lock:
                self.callers.discard(threading.get_ident())
                _release(own)
                if not self.callers:
                    _release(self.held)

    def start_afresh(self) -> None:
        _release(self.held)  # The threads that held BLAS do not survive a fork.
        _Cores.__init__(self)


_cores = _Cores()
_this_thread = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _cores.lock.acquire(),
        after_in_parent=lambda: _cores.lock.release(),
        after_in_child=_cores.start_afresh,
    )


@contextmanager
def spare_threads() -> Iterator[int]:
    """Yield how many threads the caller may keep busy: one, in a worker of `thread_map`.

    Many small jobs in one such block pay once for setting the limits of BLAS.
    """
    if share := getattr(_this_thread, "share", 0):
        yield share
        return
    with _cores.borrow() as _this_thread.share:
        try:
            yield _this_thread.share
        finally:
            _this_thread.share = 0


def thread_map(
    function: Callable[[Item], Any],
    items: Sequence[Item],
    collect: Callable[[Iterable[Any]], Any] = list,
) -> Any:
    """Apply ``function`` to every item, and ``collect`` the results as they come, in order.

    The order makes sums independent of the number of threads.
    """
    if min(getattr(_this_thread, "share", 0), len(items)) == 1:
        return collect(map(function, items))
    with spare_threads() as n_threads:
        if min(n_threads, len(items)) <= 1:
            return collect(map(function, items))
        job = _Job(function, items)
        helpers = []
        # Once the main thread has ended there are no helpers, and the caller does it all.
        with suppress(RuntimeError):
            for _ in range(min(n_threads, len(items)) - 1):
                helpers.append(_cores.helpers.submit(job.help))
        _this_thread.share = 1
        try:
            return collect(job.results())
        finally:
            _this_thread.share = n_threads
            job.waiting.clear()
            wait([helper for helper in helpers if not helper.cancel()])


class _Job:
    """Items that the caller and its helpers take in turn."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.function = function
        self.outcomes: deque[Future] = deque(Future() for _ in items)
        self.waiting = deque(zip(items, self.outcomes, strict=True))

    def _do_next(self, held_back: type[BaseException]) -> bool:
        try:
            item, outcome = self.waiting.popleft()
        except IndexError:
            return False
        try:
            # In a context of its own, an item fares the same in any thread.
            outcome.set_result(Context().run(self.function, item))
        except held_back as error:
            self.waiting.clear()
            outcome.set_exception(error)
        return True

    def help(self) -> None:
        if not hasattr(_this_thread, "share"):
            _this_thread.share = 1
            with _cores.lock:
                _hold_blas()  # for the builds that keep a limit for each thread
        while self._do_next(BaseException):
            pass

    def results(self) -> Iterator[Any]:
        """Give them in order, and work while the next is not ready."""
        while self.outcomes:
            # An error waits for those of earlier items, but Ctrl-C must not.
            if self.outcomes[0].done() or not self._do_next(Exception):
                yield self.outcomes.popleft().result()
