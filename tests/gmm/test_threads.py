import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, get_ident

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from skspk._runtime.threads import spare_threads, thread_map


def nap(n):
    time.sleep(0.001 * (n % 3))
    return n


def count_threads(_=None):
    """The threads that take part in a job, and those that may."""
    with spare_threads() as allowed:
        return len(set(thread_map(lambda _: (nap(2), get_ident()), range(50 * allowed)))), allowed


def test_threads_obey_the_limit_and_restore_blas():
    before = threadpool_info()
    with threadpool_limits(1):
        assert set(thread_map(lambda _: get_ident(), range(20))) == {get_ident()}
    inside = thread_map(lambda _: threadpool_info(), range(4))
    assert {i["num_threads"] for info in inside for i in info if i["user_api"] == "blas"} == {1}
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda n: 1 / n, range(4))
    assert threadpool_info() == before


def test_results_come_in_order_for_each_of_several_callers():
    def nested(first):
        return thread_map(lambda n: thread_map(nap, [n, n + 1]), range(first, first + 30))

    with ThreadPoolExecutor(3) as callers:
        found = list(callers.map(nested, range(6)))
    assert found == [[[n, n + 1] for n in range(first, first + 30)] for first in range(6)]


def test_the_first_error_is_raised_and_no_work_outlives_the_call():
    started, ended = [], []

    def work(n):
        started.append(n)
        time.sleep(0.02 * (n == 5))
        ended.append(n)
        if n >= 5:
            raise ValueError(n)

    with pytest.raises(ValueError, match=r"^5$"):
        thread_map(work, range(10_000))
    assert sorted(started) == sorted(ended)
    assert len(ended) < 1000


def test_no_error_hides_an_interrupt():
    caller, was_interrupted = get_ident(), Event()

    def work(n):
        if get_ident() != caller:
            was_interrupted.wait(10)
            raise ValueError(n)
        if n > 0:
            was_interrupted.set()
            raise KeyboardInterrupt
        time.sleep(0.05)  # A helper takes the next item, and so fails earlier in the order.

    with pytest.raises(KeyboardInterrupt):
        thread_map(work, range(1000))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork.")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_process_gets_helpers_of_its_own():
    used, allowed = count_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_threads).get(60) == (used, allowed) == (allowed, allowed)
