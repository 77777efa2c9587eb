"""What a reviewer's time buys, with the true labels standing in for the reviewer.

Checking labels is scored on all unlabeled rows. Adding labels is scored on a third of them, which
is never offered for labeling.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import draw_rows, flip_a_fifth, percent_right
from benchmarks.learning.few_labels import MAIN
from safelabel.arrays import Ints
from safelabel.features.blocks import Features
from safelabel.learning.auto import fit as auto
from safelabel.learning.evaluation.audit import KeptRows, suggest
from safelabel.learning.method import Fit, TrainingSet, no_progress
from safelabel.learning.supervision import Supervision

ROWS, LABELS, CHECKED, ADDED = 1_500, 100, 20, 50


def measure(table: Table, rng: np.random.Generator) -> dict[str, float]:
    rows = draw_rows(table.truth, LABELS, rng)
    unlabeled = rng.permutation(np.delete(np.arange(len(table.truth)), rows))
    scored, offered = np.split(unlabeled, [len(unlabeled) // 3])

    def train(labeled: Ints, labels: Ints, reviewed: Ints) -> tuple[TrainingSet, Fit]:
        trusted = np.isin(labeled, reviewed)
        labels = np.where(trusted, table.truth[labeled], labels)
        training = TrainingSet.of_classes(
            Features.of(table.features, table.blocks), Supervision(labeled, labels, trusted)
        )
        return training, auto.fit(training, auto.AutoParams(), 0, no_progress)

    def gain(after: Fit, before: Fit, on: Ints) -> float:
        new, old = (fit.prediction.probabilities[on].argmax(axis=1) for fit in (after, before))
        return percent_right(new, table.truth[on]) - percent_right(old, table.truth[on])

    given, nothing = flip_a_fifth(table.truth[rows], rng), rows[:0]
    _, noisy = train(rows, given, nothing)
    riskiest = rows[np.argsort(-noisy.audit.risk, kind="stable")[:CHECKED]]
    doubtful = rows[np.argsort(np.abs(noisy.audit.risk - 0.5), kind="stable")[:CHECKED]]

    training, clean = train(rows, table.truth[rows], nothing)
    kept_rows = KeptRows.of(clean, training, ranks=np.arange(len(table.truth)), seed=0)
    visible = ~np.isin(kept_rows.ranks, scored)
    known = np.isin(kept_rows.ranks[visible], rows)
    picks = suggest(kept_rows.features[visible], kept_rows.margins[visible], known, ADDED)

    def after_labeling(added: Ints) -> float:
        labeled = np.sort(np.r_[rows, added])
        return gain(train(labeled, table.truth[labeled], nothing)[1], clean, scored)

    def after_checking(checked: Ints) -> float:
        return gain(train(rows, given, checked)[1], noisy, unlabeled)

    return {
        "check the riskiest": after_checking(riskiest),
        "check the most doubtful": after_checking(doubtful),
        "check at random": after_checking(rng.choice(rows, CHECKED, replace=False)),
        "label the suggested": after_labeling(kept_rows.ranks[visible][picks]),
        "label at random": after_labeling(offered[:ADDED]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=MAIN)
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    runs = []
    for name in arguments.sets:
        table = load(name)
        table = table.take(np.random.default_rng(0).permutation(len(table.truth))[:ROWS])
        for split in range(arguments.splits):
            rng = np.random.default_rng([split, *name.encode()])
            runs.append({"set": name, **measure(table, rng)})
    gains = pd.DataFrame(runs).set_index("set")
    print("Points of accuracy gained")
    print(gains.groupby("set").mean().round(1).to_string(), end="\n\n")
    print(gains.agg(["mean", "sem"]).round(2).to_string())


if __name__ == "__main__":
    main()
