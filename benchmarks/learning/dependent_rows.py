"""The accuracy claimed, against that on new rows, where rows come in groups or drift with time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.preprocessing import scale

from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import draw_rows, percent_right
from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Features
from safelabel.learning.auto import fit as auto
from safelabel.learning.method import TrainingSet, no_progress
from safelabel.learning.near_copies import near_copies
from safelabel.learning.supervision import Supervision

SETS = ("australian", "german", "pima", "segment", "spambase", "vehicle", "phoneme", "satimage")
_PEOPLE, _COPIES, _JITTER = 60, 6, 0.05
_MOST_VISITS, _VISIT_JITTER = 8, 0.15
_PAST, _FUTURE = 400, 100
_MEMORY = 0.97
"""The share of a class's offset that lasts from one row to the next. Offsets that never faded would
carry the classes so far apart that every model was right.
"""


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    table = load(name)
    table = replace(table, features=scale(table.features))
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        for kind, draw in (("groups", _people), ("visits", _visits), ("time", _drifting)):
            declared, new_rows, truth = draw(table, rng)
            copies = near_copies(declared.features.blocks, declared.labels)
            declared = declared.with_supervision(near_copies=copies)
            undeclared = declared.with_supervision(groups=None, times=None)
            for told, training in (("declared", declared), ("undeclared", undeclared)):
                fit = auto.fit(training, auto.AutoParams(), 0, no_progress)
                predicted = fit.predictor.predict(Features.of(new_rows)).probabilities.argmax(
                    axis=1
                )
                claimed, real = 100 * fit.safety.model.accuracy, percent_right(predicted, truth)
                yield {"kind": kind, "told": told, "claimed": claimed, "real": real}


def _people(table: Table, rng: np.random.Generator) -> tuple[TrainingSet, Floats, Ints]:
    return _repeated(table, _COPIES, _JITTER, rng)


def _visits(table: Table, rng: np.random.Generator) -> tuple[TrainingSet, Floats, Ints]:
    """Some people have one row and some many, and their rows differ more."""
    return _repeated(table, rng.integers(1, _MOST_VISITS + 1, _PEOPLE), _VISIT_JITTER, rng)


def _repeated(
    table: Table, counts: Ints | int, jitter: float, rng: np.random.Generator
) -> tuple[TrainingSet, Floats, Ints]:
    people = draw_rows(table.truth, _PEOPLE, rng)
    rows, others = people.repeat(counts), np.delete(np.arange(len(table.truth)), people)
    features = rng.normal(table.features[rows], jitter)
    supervision = Supervision(np.arange(len(rows)), table.truth[rows], groups=rows)
    training = TrainingSet.of_classes(Features.of(features, table.blocks), supervision)
    return training, rng.normal(table.features[others], jitter), table.truth[others]


def _drifting(table: Table, rng: np.random.Generator) -> tuple[TrainingSet, Floats, Ints]:
    """Each class wanders by itself, so a row's neighbours in time give its class away."""
    rows = rng.permutation(len(table.truth))[: _PAST + _FUTURE]
    truth, past = table.truth[rows], np.arange(_PAST)
    steps = rng.normal(size=(len(rows), truth.max() + 1, table.features.shape[1]))
    # This gain lets the offsets vary as much as the columns do.
    offsets = lfilter([np.sqrt(1 - _MEMORY**2)], [1, -_MEMORY], steps, axis=0)
    features = table.features[rows] + offsets[np.arange(len(rows)), truth]
    training = TrainingSet.of_classes(
        Features.of(features[past], table.blocks), Supervision(past, truth[past], times=1.0 * past)
    )
    return training, features[_PAST:], truth[_PAST:]


def report(runs: pd.DataFrame) -> None:
    runs = runs.assign(gap=runs["claimed"] - runs["real"])
    print(runs.groupby(["kind", "told", "set"]).mean().round(1).to_string(), end="\n\n")
    by_setting = runs.drop(columns="set").groupby(["kind", "told"])
    print(by_setting.mean().assign(error=by_setting["gap"].sem()).round(1).to_string())
