"""100 labels, with half of the unlabeled rows noise, in a wrong unit, or of other classes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import draw_rows, fit_auto, percent_right
from safelabel.arrays import Floats

SETS = (
    *("coil", "digit1", "g241c", "german", "letter", "optdigits", "penbased", "satimage"),
    *("segment", "spambase", "texture", "usps", "vehicle", "wdbc"),
)
_ROWS = 1_500


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    whole = load(name)
    n_classes = whole.truth.max() + 1
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        shuffled = whole.take(rng.permutation(len(whole.truth)))
        table = shuffled.take(np.arange(min(_ROWS, len(whole.truth))))
        real = table.features
        shape = ((len(real) - 100) // 2, real.shape[1])
        noises = {
            "uniform noise": rng.uniform(real.min(axis=0), real.max(axis=0), shape),
            "gaussian noise": rng.normal(real.mean(axis=0), real.std(axis=0), shape),
            "wrong unit": real[-shape[0] :] * np.where(rng.random(shape[1]) < 0.6, 100, 1),
        }
        for setting, noise in noises.items():
            kept = table.take(np.arange(len(real) - len(noise)))
            yield {"setting": setting, **_run(kept, noise, rng)}
        if n_classes >= 4:
            known = shuffled.truth < n_classes // 2
            kept = shuffled.take(np.flatnonzero(known)[: (_ROWS + 100) // 2])
            strangers = shuffled.features[~known][: len(kept.truth) - 100]
            yield {"setting": "other classes", **_run(kept, strangers, rng)}


def _run(table: Table, intruders: Floats, rng: np.random.Generator) -> dict[str, float]:
    rows = draw_rows(table.truth, 100, rng)
    mixed = replace(table, features=np.r_[table.features, intruders])
    prediction = fit_auto(mixed, rows, table.truth[rows]).prediction
    real = np.delete(np.arange(len(table.truth)), rows)
    return {
        "auto": percent_right(prediction.probabilities[real].argmax(axis=1), table.truth[real]),
        "baseline": percent_right(prediction.baseline[real].argmax(axis=1), table.truth[real]),
    }


def report(runs: pd.DataFrame) -> None:
    cells = runs.groupby(["set", "setting"]).mean()
    gains = (cells["auto"] - cells["baseline"]).unstack()
    print("Points gained over the baseline", gains.round(1).to_string(), sep="\n", end="\n\n")
    print(gains.agg(["mean", "min"]).round(1).to_string())
