"""The speed and memory of `auto` and `l1` on large tables, of `l1`'s grid, and of the hot loops."""

import argparse
import traceback
from contextlib import ExitStack

from benchmarks.scale import hot_loops, l1_grid, landmarks
from benchmarks.scale.targets import Bench, Trained

TARGETS = {
    target.__name__: target
    for target in (
        Bench.million,
        Bench.growth,
        Bench.memory,
        Bench.reading,
        Bench.workers,
        Bench.scoring,
        Bench.pages,
        Bench.retraining,
        Bench.fashion,
        Bench.embeddings,
        Bench.labels,
        Bench.paper,
        Bench.postgresql,
    )
}
OWN_TABLES = {"l1": l1_grid.main, "landmarks": landmarks.main, "hot-loops": hot_loops.main}
_SMALLEST_SIZE = 0.02
"""A table of 100,000 rows must keep more rows than its 1,000 labels."""


def main() -> None:
    every = [*TARGETS, *OWN_TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(every)}; by default all")
    parser.add_argument("--size", type=float, default=1, help="a factor on the targets' rows")
    args = parser.parse_args()
    names = args.names or every
    if unknown := [name for name in names if name not in every]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(every)}")
    if not _SMALLEST_SIZE <= args.size <= 1:
        parser.error(f"--size must be from {_SMALLEST_SIZE} to 1")

    targets = [name for name in names if name in TARGETS]
    failed = measure_targets(targets, args.size) if targets else []
    for name in names:
        if name in OWN_TABLES:
            OWN_TABLES[name]()
            print(flush=True)
    if failed:
        raise SystemExit(f"These could not be measured: {', '.join(failed)}")


def measure_targets(names: list[str], size: float) -> list[str]:
    """Give those that failed, which is no reason to lose the others."""
    failed = []
    print_header("Work", "Target", "Measured")
    with ExitStack() as services:
        bench = Bench(size, services)
        for name in names:
            try:
                for finding in TARGETS[name](bench):
                    print_row(*finding)
            except Exception:
                traceback.print_exc()
                failed.append(name)
        print_jobs(bench.jobs)
    return failed


def print_jobs(jobs: dict[str, Trained]) -> None:
    print()
    print_header(
        "Job",
        "Seconds",
        "Loading, saving",
        "GB: largest process, whole service",
        "Longest time without progress: seconds, stage",
        "Slowest write, s",
        "Accuracy, baseline's",
    )
    for work, trained in jobs.items():
        run = trained.run
        print_row(
            work,
            f"{run.seconds:.1f}",
            f"{run.stages['loading']:.1f}, {run.stages['saving']:.1f}",
            f"{run.peak_bytes / 1e9:.2f}, {run.service_bytes / 1e9:.2f}",
            "{:.1f}, {}".format(*run.longest_standstill),
            f"{run.slowest_write:.2f}",
            f"{trained.accuracy:.2f}, {trained.baseline_accuracy:.2f}",
        )
    print(flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
