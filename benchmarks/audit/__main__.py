"""What a reviewer's time buys, with the true labels standing in for the reviewer.

A third of each table's unlabeled rows is set aside for scoring, and is never offered for labeling.
"""

import argparse

import numpy as np
import pandas as pd

from app.learning.audit.atlas import Atlas
from app.learning.audit.suggestion import suggest
from app.learning.contract import Fit, Ints, TrainingSet, no_progress
from app.learning.methods import auto
from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import draw_rows, flip_a_fifth, percent_right
from benchmarks.learning.few_labels import MAIN

ROWS, LABELS, CHECKED, ADDED = 1_500, 100, 20, 50


def measure(table: Table, rng: np.random.Generator) -> dict[str, float]:
    rows = draw_rows(table.truth, LABELS, rng)
    unlabeled = rng.permutation(np.delete(np.arange(len(table.truth)), rows))
    scored, offered = np.split(unlabeled, [len(unlabeled) // 3])

    def train(labeled: Ints, labels: Ints, reviewed: Ints) -> tuple[TrainingSet, Fit, float]:
        trusted = np.isin(labeled, reviewed)
        labels = np.where(trusted, table.truth[labeled], labels)
        training = TrainingSet(table.features, table.blocks, labeled, labels, trusted)
        fit = auto.fit(training, auto.AutoParams(), 0, no_progress)
        predicted = fit.prediction.probabilities[scored].argmax(axis=1)
        return training, fit, percent_right(predicted, table.truth[scored])

    given, nothing = flip_a_fifth(table.truth[rows], rng), rows[:0]
    _, doubtful, noisy = train(rows, given, nothing)
    riskiest = rows[np.argsort(-doubtful.audit.risk, kind="stable")[:CHECKED]]

    training, fit, clean = train(rows, table.truth[rows], nothing)
    atlas = Atlas.of(fit, training, ranks=np.arange(len(table.truth)), seed=0)
    visible = ~np.isin(atlas.ranks, scored)
    known = np.isin(atlas.ranks[visible], rows)
    picks = suggest(atlas.features[visible], atlas.margins[visible], known, ADDED)

    def after_labeling(added: Ints) -> float:
        labeled = np.sort(np.r_[rows, added])
        return train(labeled, table.truth[labeled], nothing)[2] - clean

    return {
        "check the riskiest": train(rows, given, riskiest)[2] - noisy,
        "check at random": train(rows, given, rng.choice(rows, CHECKED, replace=False))[2] - noisy,
        "label the suggested": after_labeling(atlas.ranks[visible][picks]),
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
