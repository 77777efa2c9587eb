"""How well flags find wrong labels of several kinds, beside cleanlab's, with 200 labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import scale

from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import draw_rows, fit_auto, flip_a_fifth
from benchmarks.learning.peers import cleanlab_audit
from safelabel.arrays import Floats, Ints

SETS = ("german", "magic", "optdigits", "phoneme", "pima", "satimage", "spambase", "vehicle")
_ROWS, _LABELS, _CONFUSED, _SEEN_OF_CLASS = 1_000, 200, 30, 10


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    whole = load(name)
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        table = whole.take(rng.permutation(len(whole.truth))[:_ROWS])
        rows = draw_rows(table.truth, _LABELS, rng)
        truth = table.truth[rows]
        for labels, given in {
            "clean": truth,
            "flipped": flip_a_fifth(truth, rng),
            "confused": _confused(table, rows, rng),
            "one vote": _one_vote(table, rows, rng),
        }.items():
            wrong = given != truth
            for tool, flagged in {
                "auto": fit_auto(table, rows, given).audit.flagged,
                "cleanlab": cleanlab_audit(scale(table.features)[rows], given)[1],
            }.items():
                counts = {"wrong": wrong.sum(), "flagged": flagged.sum()}
                yield {"labels": labels, "tool": tool, "caught": (flagged & wrong).sum(), **counts}


def _confused(table: Table, rows: Ints, rng: np.random.Generator) -> Ints:
    """Some get their likeliest wrong class, and the hard rows most often."""
    given = table.truth[rows]
    chances = _forest(table, np.delete(np.arange(len(table.truth)), rows), rows)
    chances[np.arange(len(rows)), given] = 0
    hardness = chances.max(axis=1) + 0.01
    moved = rng.choice(len(rows), _CONFUSED, replace=False, p=hardness / hardness.sum())
    chances[np.arange(len(rows)), given] = -1
    given[moved] = chances[moved].argmax(axis=1)
    return given


def _one_vote(table: Table, rows: Ints, rng: np.random.Generator) -> Ints:
    """Model-labelled: half are a novice's guess, who has seen ten rows of each class."""
    others = pd.Series(table.truth).drop(rows)
    chances = _forest(table, others.groupby(others).head(_SEEN_OF_CLASS).index.to_numpy(), rows)
    guesses = rng.multinomial(1, chances).argmax(axis=1)
    return np.where(rng.random(len(rows)) < 0.5, guesses, table.truth[rows])


def _forest(table: Table, seen: Ints, rows: Ints) -> Floats:
    forest = RandomForestClassifier(random_state=0).fit(table.features[seen], table.truth[seen])
    return forest.predict_proba(table.features[rows])


def report(runs: pd.DataFrame) -> None:
    means = runs.drop(columns="set").groupby(["labels", "tool"], sort=False).mean()
    found = 100 * pd.DataFrame(
        {
            "wrong": means["wrong"] / _LABELS,
            "flagged": means["flagged"] / _LABELS,
            "precision": means["caught"] / means["flagged"],
            "recall": means["caught"] / means["wrong"],
            "F1": 2 * means["caught"] / (means["flagged"] + means["wrong"]),
        }
    )
    print(found.round(1).to_string(na_rep=""))
