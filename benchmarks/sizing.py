"""The time and memory of whole jobs, from submission to the stored model."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import psutil
from sklearn.datasets import make_classification

from benchmarks.service import Server, safelabel

JOBS = [
    # method, rows, columns, labels
    ("auto", 1_500, 241, 100),
    ("l1", 1_500, 241, 100),
    ("auto", 100_000, 32, 300),
    ("auto", 100_000, 32, 20_000),
]


def table(rows: int, columns: int, labels: int) -> bytes:
    features, truth = make_classification(rows, columns, n_informative=10, random_state=0)
    frame = pd.DataFrame(features).add_prefix("x")
    return frame.assign(label=pd.Series(truth[:labels], dtype=str)).to_parquet()


def measure(server: Server, dataset: str, method: str) -> tuple[float, int]:
    """Seconds, and the peak in MB of the largest of the worker's processes."""
    start, peak = time.perf_counter(), 0
    family = psutil.Process(server.pid).children(recursive=True)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(server.train, dataset, method=method)
        while not training.done():
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, *(process.memory_info().rss for process in family))
            time.sleep(0.05)
        training.result()
    return time.perf_counter() - start, peak >> 20


def main() -> None:
    with safelabel() as server:
        server.upload("small", table(200, 20, 20))
        for number, (method, *shape) in enumerate(JOBS):
            server.train("small")  # so that the worker has finished starting
            server.upload(f"table{number}", table(*shape))
            seconds, megabytes = measure(server, f"table{number}", method)
            print(method, *shape, f"{seconds:.1f} s", f"{megabytes} MB", flush=True)


if __name__ == "__main__":
    main()
