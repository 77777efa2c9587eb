"""python -m benchmarks.learning SUITE [--sets ...] [--splits N] [--keep FOLDER]"""

import argparse
import sys
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.learning import (
    ablation,
    decisions,
    dependent_rows,
    few_labels,
    flags,
    large_tables,
    misleading_rows,
)

SUITES = {
    "main": (few_labels, few_labels.MAIN, 6),
    "other": (few_labels, few_labels.OTHER, 3),
    "large": (large_tables, tuple(large_tables.NEW_ROWS), 2),
    "misleading": (misleading_rows, misleading_rows.SETS, 3),
    "dependent": (dependent_rows, dependent_rows.SETS, 3),
    "decisions": (decisions, decisions.SETS, 3),
    "flags": (flags, flags.SETS, 2),
    "ablation": (ablation, ablation.SETS, 2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the default learner on public data.")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    parser.add_argument("--splits", type=int, help="draws of the labels for each set")
    parser.add_argument("--keep", type=Path, help="folder to save runs in, and to resume from")
    args = parser.parse_args()
    suite, sets, splits = SUITES[args.suite]
    splits = args.splits or splits
    # The peers warn about small classes and convergence on nearly every run.
    warnings.filterwarnings("ignore", module="sklearn|cleanlab")

    tables = []
    for name in args.sets or sets:
        saved = args.keep and args.keep / f"{args.suite}-{name}-{splits}.csv"
        if saved and saved.exists():
            tables.append(pd.read_csv(saved))
            continue
        print(name, file=sys.stderr)
        tables.append(pd.DataFrame(suite.measure(name, splits)).assign(set=name))
        if saved:
            saved.parent.mkdir(parents=True, exist_ok=True)
            tables[-1].to_csv(saved, index=False)
    suite.report(pd.concat(tables, ignore_index=True))


if __name__ == "__main__":
    main()
