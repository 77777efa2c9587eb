"""300 labels on whole tables, scored on rows that training never saw."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.learning.datasets import load
from benchmarks.learning.draws import draw_rows, fit_auto, flip_a_fifth, percent_right
from benchmarks.learning.peers import label_spreading
from safelabel.features.blocks import Features

NEW_ROWS = {"letter": 2_000, "penbased": 1_992, "fashion-mnist": 10_000}


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    whole = load(name)
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        order = rng.permutation(len(whole.truth))
        new, table = whole.take(order[: NEW_ROWS[name]]), whole.take(order[NEW_ROWS[name] :])
        rows = draw_rows(table.truth, 300, rng)
        right = table.truth[rows]
        for setting, given in (("clean", right), ("a fifth wrong", flip_a_fifth(right, rng))):
            start = time.perf_counter()
            fit = fit_auto(table, rows, given)
            middle = time.perf_counter()
            # Each of these tables has one unit for all its columns, so the peer takes it as it is.
            spreading = label_spreading(table.features, rows, given)
            end = time.perf_counter()
            prediction = fit.predictor.predict(Features.of(new.features))
            yield {
                "setting": setting,
                "auto": percent_right(prediction.probabilities.argmax(axis=1), new.truth),
                "baseline": percent_right(prediction.baseline.argmax(axis=1), new.truth),
                "label_spreading": percent_right(spreading.predict(new.features), new.truth),
                "auto seconds": middle - start,
                "label_spreading seconds": end - middle,
            }


def report(runs: pd.DataFrame) -> None:
    print(runs.groupby(["set", "setting"]).mean().round(1).to_string())
