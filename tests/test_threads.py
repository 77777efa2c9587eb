import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from safelabel.threads import in_reporting_threads, in_threads


def library_threads(_=None):
    return max(library["num_threads"] for library in threadpool_info())


def test_pieces_run_side_by_side_on_one_core_each_and_come_back_in_order():
    both, reports = threading.Barrier(2, timeout=30), []

    def work(piece):
        both.wait()
        return in_threads(lambda factor: factor * piece, [1, 10]), library_threads()

    with threadpool_limits(2):
        results = in_threads(work, [1, 2], reports.append)
        assert library_threads() == 2

    assert results == [([1, 10], 1), ([2, 20], 1)]
    assert reports == [0.5, 1]


def test_long_pieces_report_their_mean_from_no_more_threads_than_asked():
    reports = []

    def work(_, report):
        report(0.5)
        return threading.get_ident()

    with threadpool_limits(2):
        threads = in_reporting_threads(work, [1, 2], reports.append, at_most=1)

    assert reports == [0.25, 0.5, 0.75, 1]
    assert threads == [threading.get_ident()] * 2


def test_a_failure_reaches_the_caller_and_gives_the_cores_back():
    with threadpool_limits(2):
        with pytest.raises(ZeroDivisionError):
            in_threads(lambda piece: 1 / piece, [1, 0, 2])

        assert library_threads() == 2
        assert in_threads(library_threads, [1, 2]) == [1, 1]
