"""What requests cost on a dataset of five-row batches, as those add up."""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from statistics import median
from threading import Event

import numpy as np
import psutil
import psycopg

from benchmarks.service import Server, safelabel
from tests.support.postgres import Postgres, find_programs

DATASET = "/v1/datasets/fed"
_ROUNDS = 60
_FEED_SECONDS = 0.2


class Feed:
    def __init__(self, server: Server) -> None:
        self.server, self.batches = server, 0
        self._numbers, self._rng = count(), np.random.default_rng(0)
        server.call("POST", "/v1/datasets", json={"name": "fed"})

    def upload(self) -> None:
        rows = [
            {"id": f"r{n}", "label": "ab"[n % 2] if n % 5 == 0 else None}
            | {f"x{j}": n % 2 + x for j, x in enumerate(self._rng.normal(size=8))}
            for _, n in zip(range(5), self._numbers, strict=False)
        ]
        self.batches = self.server.call("POST", f"{DATASET}/batches", json=rows)["position"]

    def review(self) -> None:
        row = f"r{self._rng.integers(5 * self.batches)}"
        body = {"reviews": [{"id": row, "action": "relabel", "label": "a"}]}
        self.server.call("POST", f"{DATASET}/reviews", json=body)

    def get(self) -> None:
        self.server.call("GET", DATASET)

    def submit(self) -> None:
        self.server.submit("fed")


def cpu_milliseconds(feed: Feed, processes: Callable[[], list[psutil.Process]]) -> list[float]:
    """The mean of each request, sent in turn so that each follows a change."""
    requests, spent = (feed.upload, feed.review, feed.get, feed.submit), np.zeros(4)
    for _ in range(_ROUNDS):
        for at, request in enumerate(requests):
            watched = processes()
            before = _cpu_seconds(watched)
            request()
            spent[at] += _cpu_seconds(watched) - before
    return (1_000 * spent / _ROUNDS).tolist()


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def _backends(url: str) -> list[psutil.Process]:
    if not url:
        return []
    others = """SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'
        AND pid <> pg_backend_pid()"""
    with psycopg.connect(url) as connection:
        return [psutil.Process(pid) for (pid,) in connection.execute(others)]


def under_feed(feed: Feed) -> None:
    stop = Event()

    def keep_feeding() -> None:
        while not stop.wait(_FEED_SECONDS):
            feed.upload()

    def seconds(request: Callable[[], object]) -> float:
        time.sleep(_FEED_SECONDS / 3)
        start = time.perf_counter()
        request()
        return time.perf_counter() - start

    retype = {"columns": {"x0": "category"}}
    with ThreadPoolExecutor() as pool:
        feeding = pool.submit(keep_feeding)
        try:
            reviews = [seconds(feed.review) for _ in range(_ROUNDS)]
            patch = seconds(lambda: feed.server.call("PATCH", DATASET, json=retype))
            export = seconds(lambda: feed.server.http.get(f"{DATASET}/rows?format=csv"))
            erase = {"ids": ["r7"]}
            erasure = seconds(lambda: feed.server.call("POST", f"{DATASET}/erasures", json=erase))
        finally:
            stop.set()
        feeding.result()
    print(
        f"\nWith a batch every {_FEED_SECONDS} s, a review takes {median(reviews):.3f} s (at most "
        f"{max(reviews):.3f}), a change of type {patch:.1f} s, an export {export:.1f} s and an "
        f"erasure {erasure:.1f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[100, 1_000, 10_000])
    parser.add_argument("--postgresql", action="store_true", help="its CPU time is counted too")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        postgres = Postgres(find_programs()) if arguments.postgresql else None
        if postgres:
            stack.callback(postgres.remove)
        url = postgres.new_database() if postgres else ""
        server = stack.enter_context(safelabel(url, workers=0))

        def processes() -> list[psutil.Process]:
            return [psutil.Process(server.pid), *_backends(url)]

        feed = Feed(server)
        print("| Batches | Upload | Review | GET | Submission |\n|---|---|---|---|---|")
        for size in arguments.batches:
            while feed.batches < size:
                feed.upload()
            costs = " | ".join(f"{ms:.1f} ms" for ms in cpu_milliseconds(feed, processes))
            print(f"| {size:,} | {costs} |", flush=True)
        under_feed(feed)


if __name__ == "__main__":
    main()
