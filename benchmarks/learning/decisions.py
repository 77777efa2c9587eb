"""Accepting at a precision, novelty and discoveries, with 300 labels on up to 2,000 rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import draw_rows, flip
from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Features
from safelabel.learning.auto import fit as auto
from safelabel.learning.evaluation.decisions import CalibrationSet
from safelabel.learning.evaluation.discovery import discover
from safelabel.learning.evaluation.judges import Judges, Population
from safelabel.learning.method import TrainingSet, no_progress
from safelabel.learning.supervision import Supervision

SETS = (
    *("coil", "german", "letter", "magic", "optdigits", "penbased", "phoneme", "satimage"),
    *("segment", "spambase", "texture", "vehicle"),
)
_ROWS, _LABELS, _PRECISION = 2_000, 300, 0.9


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    whole = load(name)
    n_classes = whole.truth.max() + 1
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        table = whole.take(rng.permutation(len(whole.truth))[:_ROWS])
        rows = draw_rows(table.truth, _LABELS, rng)
        yield {"setting": "clean", **_run(table, rows, table.truth[rows])}
        given = flip(table.truth[rows], _LABELS // 20, rng)
        yield {"setting": "a twentieth wrong", **_run(table, rows, given)}
        if n_classes >= 4:
            known = np.flatnonzero(table.truth < n_classes - n_classes // 4)
            rows = known[draw_rows(table.truth[known], _LABELS, rng)]
            yield {"setting": "unknown classes", **_run(table, rows, table.truth[rows])}


def _run(table: Table, rows: Ints, given: Ints) -> dict[str, float]:
    training = TrainingSet.of_classes(
        Features.of(table.features, table.blocks), Supervision(rows, given)
    )
    fit, unlabeled = auto.fit(training, auto.AutoParams(), 0, no_progress), training.unlabeled
    record = CalibrationSet.of(Judges.of(fit, training), Population.of(fit, training, 0))
    truth = table.truth[unlabeled]
    prediction = fit.predictor.predict(Features.of(table.features[unlabeled]))
    right, sure = prediction.probabilities.argmax(axis=1) == truth, prediction.probabilities.max(1)
    accepted = record.threshold(_PRECISION, None, ()).accepts(prediction)
    groups = discover(fit, training, unlabeled)
    result = {
        "reached": 100.0 * (not accepted.any() or right[accepted].mean() >= _PRECISION),
        "accepted": 100 * accepted.mean(),
        "hindsight": 100 * _most_acceptable(sure, right),
        "any discovery": 100.0 * bool(groups),
    }
    if (unknown := truth > given.max()).any():
        found = np.concatenate([np.zeros(0, int), *groups])
        commonest = sum(np.bincount(truth[group]).max() for group in groups)
        result |= {
            "novelty auroc": 100 * roc_auc_score(unknown, prediction.novelty),
            "top probability auroc": 100 * roc_auc_score(unknown, -sure),
            "unknown rows found": 100 * unknown[found].sum() / unknown.sum(),
            "found rows unknown": 100 * unknown[found].mean() if groups else np.nan,
            "purity": 100 * commonest / len(found) if groups else np.nan,
        }
    return result


def _most_acceptable(confidence: Floats, right: Bools) -> float:
    precisions = right[np.argsort(-confidence)].cumsum() / np.arange(1, len(right) + 1)
    return float(np.flatnonzero(precisions >= _PRECISION).max(initial=-1) + 1) / len(right)


def report(runs: pd.DataFrame) -> None:
    print(runs.groupby(["setting", "set"]).mean().round(0).to_string(), end="\n\n")
    print(runs.drop(columns="set").groupby("setting").mean().T.round(1).to_string(na_rep=""))
