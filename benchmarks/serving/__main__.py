"""One-row predictions beside a bare SVC route, and how they and a job share the processor.

Needs the load generator `wrk`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, make_classification

from benchmarks.service import Server, running, safelabel

LABELS = 100
ROUNDS = 3
SECONDS = 3
CONNECTIONS = 8

_SCRIPT = """
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", [==[%s]==], "application/json"
function done(summary)
  local errors = summary.errors
  local failed = errors.status + errors.timeout + errors.connect + errors.read + errors.write
  print(summary.requests / summary.duration * 1e6, failed)
end
"""


def throughput(server: Server, path: str, script: Path) -> float:
    url = str(server.http.base_url.join(path))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", f"--script={script}"]
    command += [f"--header=Authorization: {server.authorization}", url]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    per_second, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {url} failed")
    return per_second


def log_rates(ours: Server, model: str, path: str, script: Path) -> list[float]:
    """Requests a second with the prediction log on, and then off."""
    rates = []
    for is_on in (True, False):
        ours.call("PATCH", f"/v1/models/{model}", json={"log_predictions": is_on})
        rates.append(throughput(ours, path, script))
        time.sleep(1)  # The last entries are written.
    return rates


def latencies(server: Server, path: str, body: str, seconds: int = ROUNDS * SECONDS) -> list[float]:
    """Milliseconds for each request of one client, which sends the next when it has an answer."""
    connection = HTTPConnection("127.0.0.1", server.http.base_url.port)
    headers = {"Content-Type": "application/json", "Authorization": server.authorization}
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        connection.request("POST", path, body.encode(), headers)
        answer = connection.getresponse()
        content = answer.read()
        if answer.status != 200:
            raise RuntimeError(content)
        times.append(1000 * (time.perf_counter() - start))
    return times


def partly_labeled(features: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(features).add_prefix("x")
    rows = np.random.default_rng(0).choice(len(table), LABELS, replace=False)
    table.loc[rows, "label"] = truth[rows].astype(str)
    return table


def latencies_while_training(ours: Server, path: str, body: str) -> list[float]:
    """A job always waits behind the one that runs, however quick the machine is."""
    jobs = [ours.submit("large", seed=seed) for seed in range(2)]
    while ours.call("GET", jobs[0])["status"] == "queued":
        time.sleep(0.1)
    measured = []
    for _ in range(ROUNDS * SECONDS):
        measured += latencies(ours, path, body, seconds=1)
        if ours.call("GET", jobs[-1])["status"] != "queued":
            jobs.append(ours.submit("large", seed=len(jobs)))
    for job in reversed(jobs):
        ours.call("POST", f"{job}/cancel")
    time.sleep(4)  # The worker replaces its fitting process.
    return measured


def slowdown_beside_busy_programs(ours: Server, dataset: str) -> float:
    """Of a small job, with as many programs that never sleep as there are cores."""

    def seconds(seeds: range) -> float:
        start = time.perf_counter()
        for seed in seeds:
            ours.train(dataset, seed=seed)
        return time.perf_counter() - start

    seconds(range(1))
    idle, spin = seconds(range(1, 1 + ROUNDS)), [sys.executable, "-c", "while True: pass"]
    with ExitStack() as programs:
        for _ in range(os.cpu_count() or 1):
            programs.callback(programs.enter_context(subprocess.Popen(spin)).kill)
        return seconds(range(1 + ROUNDS, 1 + 2 * ROUNDS)) / idle


def compare(ours: Server, name: str, table: pd.DataFrame, folder: Path) -> dict[str, float]:
    file, script = folder / "table.parquet", folder / "request.lua"
    table.to_parquet(file)
    body = json.dumps({"rows": [table.drop(columns="label").iloc[0].to_dict()]})
    script.write_text(_SCRIPT % body)
    ours.upload(name, file.read_bytes())
    ours.train(name)
    path = f"/v1/models/{name}/versions/latest/predict"
    command = ["uvicorn", "--factory", "benchmarks.serving.bare:create_app"]
    with running(command, BENCHMARK_TABLE=str(file)) as bare:
        rounds = [
            (throughput(ours, path, script), throughput(bare, "/predict", script))
            for _ in range(ROUNDS)
        ]
    logged = [log_rates(ours, name, path, script) for _ in range(ROUNDS)]
    idle, busy = latencies(ours, path, body), latencies_while_training(ours, path, body)
    return {
        "safelabel, requests/s": median(first for first, _ in rounds),
        "bare SVC, requests/s": median(second for _, second in rounds),
        "cost of the log, %": median(100 * (1 - on / off) for on, off in logged),
        "p99 idle, ms": float(np.percentile(idle, 99)),
        "p99 while training, ms": float(np.percentile(busy, 99)),
        "slowest idle, ms": max(idle),
        "slowest while training, ms": max(busy),
        "a job beside busy programs, times": slowdown_beside_busy_programs(ours, name),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database")
    tables = {"breast-cancer": load_breast_cancer, "digits": load_digits}
    with safelabel(parser.parse_args().database_url) as ours, tempfile.TemporaryDirectory() as tmp:
        large = partly_labeled(*make_classification(100_000, 32, random_state=0))
        ours.upload("large", large.to_parquet())
        results = {
            name: compare(ours, name, partly_labeled(*loader(return_X_y=True)), Path(tmp))
            for name, loader in tables.items()
        }
    print(pd.DataFrame(results).round(1))


if __name__ == "__main__":
    main()
