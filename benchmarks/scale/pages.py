"""The time to read a large version's samples, under every filter and at every depth."""

import time
from itertools import product
from statistics import median
from typing import Any

from benchmarks.scale.jobs import Run

_REPEATS = 3


def slowest_page(run: Run, limit: int) -> float:
    report = run.server.call("GET", run.version)
    choices = {
        "labeled": (None, True, False),
        "flagged": (None, True, False),
        "min_risk": (None, 0.01, 0.99),
        "cursor": (None, report["rows"] // 2, max(report["rows"] - limit, 0)),
    }
    queries = (
        {name: value for name, value in zip(choices, values, strict=True) if value is not None}
        for values in product(*choices.values())
    )
    return max(_seconds(run, "samples", limit=limit, **query) for query in queries)


def slowest_sample(run: Run) -> float:
    """One row with its evidence, among twenty spread over the ranks."""
    n_rows = run.server.call("GET", run.version)["rows"]
    pages = (
        run.server.call("GET", f"{run.version}/samples", params={"cursor": cursor, "limit": 1})
        for cursor in range(0, n_rows, n_rows // 20)
    )
    return max(_seconds(run, f"samples/{page['items'][0]['id']}") for page in pages)


def _seconds(run: Run, path: str, **query: Any) -> float:
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        run.server.http.get(f"{run.version}/{path}", params=query).raise_for_status()
        times.append(time.perf_counter() - start)
    return median(times)
