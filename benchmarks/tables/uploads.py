"""Time and memory of the API process, as it takes a large table, profiles it and scores it."""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.service import Server, safelabel

COLUMNS = 32
LABELS = 1_000
WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
    "parquet": pyarrow.parquet.write_table,
    "csv": pyarrow.csv.write_csv,
}


def make_table(n_rows: int) -> pa.Table:
    """Ids, a few labels, and numbers of 17 digits, which neither compress nor parse quickly."""
    values = np.random.default_rng(0).normal(size=(COLUMNS, n_rows))
    labels = pa.array(np.where(values[0] > 0, "yes", "no"), mask=np.arange(n_rows) >= LABELS)
    columns = {f"x{position}": column for position, column in enumerate(values)}
    return pa.table({"id": [f"row-{row}" for row in range(n_rows)], **columns, "label": labels})


def peak_megabytes(server: Server) -> float:
    """The kernel's own high-water mark of resident memory, since the process began."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1_024


def cpu_seconds(server: Server) -> float:
    times = psutil.Process(server.pid).cpu_times()
    return times.user + times.system


def report(server: Server, what: str, verb: str, path: str, file: Path | None = None) -> None:
    started, cpu_before = time.perf_counter(), cpu_seconds(server)
    with (
        file.open("rb") if file else nullcontext() as body,
        server.http.stream(verb, path, content=body) as answer,
    ):
        for _ in answer.raise_for_status().iter_raw():
            pass
    seconds, cpu = time.perf_counter() - started, cpu_seconds(server) - cpu_before
    print(
        f"| {what} | {seconds:.1f} s | {cpu:.1f} s | {peak_megabytes(server):,.0f} MB |", flush=True
    )


def measure(file: Path, title: str, *, then_use: bool) -> None:
    with safelabel() as server:
        server.call("POST", "/v1/datasets", json={"name": "large"})
        report(server, f"Upload {title}", "POST", "/v1/datasets/large/batches", file)
        if not then_use:
            return
        pyarrow.parquet.write_table(make_table(2 * LABELS), small := pa.BufferOutputStream())
        server.upload("small", small.getvalue().to_pybytes())
        predict = f"{server.train('small')}/predict?format={file.suffix[1:]}"
        report(server, "then score it", "POST", predict, file)
        report(server, "then count it", "GET", "/v1/datasets/large")
        report(server, "then profile it", "GET", "/v1/datasets/large/profile")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    arguments = parser.parse_args()
    print("| Work | Time | CPU time | Peak memory so far |\n|---|---|---|---|")
    for kind in arguments.formats:
        for n_rows in arguments.rows:
            with tempfile.TemporaryDirectory() as folder:
                WRITERS[kind](make_table(n_rows), file := Path(folder) / f"table.{kind}")
                size = file.stat().st_size / 2**20
                measure(
                    file,
                    f"{n_rows:,} × {COLUMNS} as {kind}, {size:,.0f} MB",
                    then_use=kind == "parquet" and n_rows == max(arguments.rows),
                )


if __name__ == "__main__":
    main()
