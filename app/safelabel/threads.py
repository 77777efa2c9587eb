"""Running pieces of numeric work side by side.

Sparse products and elementwise functions use one core, and decompositions gain little from a
second. All of them release the GIL, so whole pieces in threads keep every core busy.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")

Report = Callable[[float], None]
"""Told the share of a step that is done."""

_cores = threading.Lock()
"""Held while threads run, as the limit on BLAS's own threads is the whole process's."""
_least_threads = 1


def use_all_cores() -> None:
    """For a process that keeps BLAS to one thread, as many small requests need."""
    global _least_threads
    _least_threads = os.cpu_count() or 1


def no_report(done: float) -> None:
    """For steps that nobody watches."""


def part_of(report: Report, start: float, end: float) -> Report:
    """For a step that takes the whole from `start` to `end`."""
    return lambda done: report(start + (end - start) * done)


def in_turn(pieces: Sequence[Piece], report: Report) -> Iterator[tuple[Piece, Report]]:
    """Each piece, with a report for its equal part of the whole."""
    for done, piece in enumerate(pieces):
        yield piece, part_of(report, done / len(pieces), (done + 1) / len(pieces))


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def in_threads(
    work: Callable[[Piece], Result],
    pieces: Sequence[Piece],
    report: Report = no_report,
    at_most: int = sys.maxsize,
) -> list[Result]:
    """The results in order, from as many threads as BLAS is allowed. The caller's one reports."""
    results = []
    with _mapper(min(len(pieces), at_most)) as mapper:
        for result in mapper(work, pieces):
            results.append(result)
            report(len(results) / len(pieces))
    return results


def in_reporting_threads(
    work: Callable[[Piece, Report], Result], pieces: Sequence[Piece], report: Report, at_most: int
) -> list[Result]:
    """For long pieces that report as they go. `report` is told the mean, one call at a time."""
    shares, turn = [0.0] * len(pieces), threading.Lock()

    def run(place: int) -> Result:
        def report_own(done: float) -> None:
            with turn:
                shares[place] = done
                report(sum(shares) / len(shares))

        result = work(pieces[place], report_own)
        report_own(1)
        return result

    return in_threads(run, range(len(pieces)), at_most=at_most)


@lru_cache(1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can bring another."""
    return ThreadpoolController()


@contextmanager
def _mapper(
    at_most: int,
) -> Iterator[Callable[[Callable[[Piece], Result], Sequence[Piece]], Iterable[Result]]]:
    if at_most < 2 or not _cores.acquire(blocking=False):
        yield map
        return
    with ExitStack() as stack:
        stack.callback(_cores.release)
        libraries = _libraries(len(sys.modules))
        # The most, as some packages bring a BLAS that was built for one thread.
        count = max([_least_threads, *(each["num_threads"] for each in libraries.info())])
        stack.enter_context(libraries.limit(limits=1))
        # OpenMP keeps a limit for each thread.
        pool = ThreadPoolExecutor(
            min(count, at_most), initializer=lambda: libraries.limit(limits=1)
        )
        stack.callback(pool.shutdown, cancel_futures=True)
        yield pool.map if count > 1 else map
