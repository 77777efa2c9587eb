"""Time the same jobs with this checkout and with an earlier commit, in turns."""

import argparse
import io
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scale.jobs import warm_service, watch
from benchmarks.scale.synthetic import as_parquet, draw, short_texts, spoil
from benchmarks.service import Server
from benchmarks.tables.real_sets import churn

ROOT = Path(__file__).parents[2]

Figures = dict[str, float]
"""Less is better."""


def text(server: Server, rows: pd.DataFrame) -> Figures:
    server.upload("warm-up-text", short_texts(100, n_labels=50))
    server.train("warm-up-text")  # It fetches the encoder.
    server.upload("d", _with_labels(rows[:3_000], 320))
    first = _seconds(partial(server.train, "d"))
    labels = rows.label[320:][rows.label[320:].isin(rows.label[:320])][:20]
    reviews = [{"id": f"r{row}", "action": "relabel", "label": y} for row, y in labels.items()]
    server.call("POST", "/v1/datasets/d/reviews", json={"reviews": reviews})
    return {
        "3,000 texts with 320 labels, s": first,
        "The same after 20 new labels, s": _seconds(partial(server.train, "d")),
    }


def table(server: Server, rows: pd.DataFrame) -> Figures:
    server.upload("warm-up-trees", _with_labels(rows[-300:], 100))
    server.train("warm-up-trees")  # It imports the libraries that grow them.
    server.upload("d", _with_labels(rows[:4_000], 2_000))
    return {"4,000 mixed rows with 2,000 labels, s": _seconds(partial(server.train, "d"))}


def million(server: Server) -> Figures:
    rows = draw(1_100_000, 32, 10)
    server.upload("d", as_parquet(rows.features[:1_000_000], spoil(rows.truth[:1_000])))
    run, new = watch(server, "d"), as_parquet(rows.features[-100_000:])
    seconds = float(np.median([_seconds(partial(run.score, new)) for _ in range(3)]))
    return {
        "A million rows, s": run.seconds,
        "Their largest process, GB": run.peak_bytes / 1e9,
        "Scoring 100,000 rows, s": seconds,
        "Errors on those, %": 100 - run.accuracies(new, rows.truth[-100_000:])[0],
    }


def _with_labels(rows: pd.DataFrame, count: int) -> bytes:
    places = np.arange(len(rows))
    labels = rows.label.astype(str).where(places < count)
    return rows.assign(id=[f"r{row}" for row in places], label=labels).to_parquet(index=False)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("names", nargs="*", help="some of text, table and million; by default all")
    parser.add_argument("--rounds", type=int, default=1, help="the median is shown")
    parser.add_argument(
        "--rows", type=Path, help="Parquet with every row's `label`, in place of our own"
    )
    args = parser.parse_args()

    @cache
    def rows(name: str) -> pd.DataFrame:
        if args.rows:
            return pd.read_parquet(args.rows)
        if name == "text":
            return pd.read_parquet(io.BytesIO(short_texts(3_000, 3_000)))
        return churn().rows.sample(frac=1, random_state=0, ignore_index=True)

    works: dict[str, Callable[[Server], Figures]] = {
        "text": lambda server: text(server, rows("text")),
        "table": lambda server: table(server, rows("table")),
        "million": million,
    }
    with tempfile.TemporaryDirectory() as earlier:
        files = subprocess.check_output(["git", "archive", args.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=files, check=True)
        print(f"| Work | {args.commit} | Now | Ratio |\n|---|---|---|---|")
        for name in args.names or works:
            runs = []
            for tree in (Path(earlier), ROOT) * args.rounds:
                with warm_service(PYTHONPATH=str(tree / "app"), SAFELABEL_AUTH="none") as server:
                    runs.append(works[name](server))
            for work in runs[0]:
                then, now = (np.median([run[work] for run in runs[side::2]]) for side in (0, 1))
                print(f"| {work} | {then:.2f} | {now:.2f} | {now / then:.2f} |", flush=True)


if __name__ == "__main__":
    main()
