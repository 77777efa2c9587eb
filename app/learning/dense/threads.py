"""Independent tasks on a core each, which beats sharing every matrix product among the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from app.learning.dense.memory import MAX_THREADS

Report = Callable[[float], None]
"""Told the share of the work that is done."""

Task = TypeVar("Task")
Result = TypeVar("Result")


def in_threads(
    work: Callable[[Task, Report], Result], tasks: Sequence[Task], report: Report
) -> list[Result]:
    """Use as many threads as BLAS may. Only the calling thread calls `report`."""
    blas = ThreadpoolController().select(user_api="blas")
    allowed = min((library["num_threads"] for library in blas.info()), default=1)
    shares = [0.0] * len(tasks)

    def run(place: int) -> Result:
        result = work(tasks[place], partial(shares.__setitem__, place))
        shares[place] = 1
        return result

    pool = ThreadPoolExecutor(min(allowed, MAX_THREADS))
    with blas.limit(limits=1):
        futures = [pool.submit(run, place) for place in range(len(tasks))]
        try:
            while wait(futures, timeout=0.5).not_done:
                report(sum(shares) / len(shares))
        finally:
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
