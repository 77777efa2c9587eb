"""Watching a job on a running service: its time, memory and progress, and its model's accuracy."""

import io
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.learning.draws import percent_right
from benchmarks.scale.synthetic import as_parquet, draw
from benchmarks.service import Server, safelabel
from safelabel.arrays import Ints

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Run:
    server: Server
    version: str
    """Its path."""
    seconds: float
    """From submission until the version and all its samples were stored."""
    stages: Counter[str]
    """Seconds, as polling saw them."""
    peak_bytes: int
    """Of the largest process."""
    service_bytes: int
    """The most that the API, the worker and the fitting process were seen to hold together."""
    longest_standstill: tuple[float, str]
    """Its seconds and its stage."""
    slowest_write: float

    def score(self, table: bytes) -> pa.Table:
        path = f"{self.version}/predict?format=parquet"
        answer = self.server.http.post(path, content=table).raise_for_status()
        return pq.read_table(io.BytesIO(answer.content))

    def accuracies(self, table: bytes, truth: Ints) -> tuple[float, float]:
        """In percent, of the model and of its baseline."""
        scored = self.score(table)
        model, baseline = (
            scored[name].cast(pa.int64()).to_numpy() for name in ("label", "baseline")
        )
        return percent_right(model, truth), percent_right(baseline, truth)


@contextmanager
def warm_service(database_url: str = "", **environment: str) -> Iterator[Server]:
    """One whose worker has finished starting, and has seen none of the rows to come."""
    with safelabel(database_url, 1, **environment) as server:
        rows = draw(200, 4, 2)
        server.upload("warm-up", as_parquet(rows.features, rows.truth[:20]))
        server.train("warm-up")
        yield server


def watch(server: Server, dataset: str, **options: Any) -> Run:
    api = psutil.Process(server.pid)
    (worker,) = api.children()
    # Cancelling a job that has ended changes nothing, but has to wait its turn to write.
    ended = server.call("GET", "/v1/jobs", params={"status": "succeeded"})["items"][0]["id"]
    stages: Counter[str] = Counter()
    peak = together = 0
    standstill, slowest_write = (0.0, ""), 0.0
    submitted = datetime.now(UTC)
    seen_at = moved_at = time.perf_counter()
    job = server.call("GET", path := server.submit(dataset, **options))
    while job["status"] in ("queued", "running"):
        time.sleep(_POLL_SECONDS)
        before, job, now = job, server.call("GET", path), time.perf_counter()
        stages[before["stage"]] += now - seen_at
        seen_at, standstill = now, max(standstill, (now - moved_at, before["stage"]))
        if job["progress"] != before["progress"]:
            moved_at = now
        server.call("POST", f"/v1/jobs/{ended}/cancel")
        slowest_write = max(slowest_write, time.perf_counter() - now)
        with suppress(psutil.NoSuchProcess, OSError):  # The fitting process may be replaced.
            family = (api, worker, *worker.children())
            sizes = [each.memory_info().rss for each in family]
            peak = max(peak, *sizes, *map(high_water_mark, family[1:]))
            together = max(together, sum(sizes))
    if job["status"] != "succeeded":
        raise RuntimeError(f"The job is {job['status']}: {job['error']}")
    seconds = (datetime.fromisoformat(job["finished_at"]) - submitted).total_seconds()
    version = f"/v1/models/{job['model']}/versions/{job['version']}"
    return Run(server, version, seconds, stages, peak, together, standstill, slowest_write)


def high_water_mark(process: psutil.Process) -> int:
    """The kernel's own record, which misses no peak between two polls."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return 1_024 * int(found[1]) if found else 0
