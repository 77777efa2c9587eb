"""What a version says of itself when its labels are no clean random sample.

Each case trains on 1,500 rows through a running service, and is scored on up to 2,000 others.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score

from benchmarks import service
from benchmarks.learning.datasets import Table, load
from benchmarks.learning.draws import flip_a_fifth
from safelabel.arrays import Ints

SETS = ("letter", "magic", "optdigits", "phoneme", "satimage", "spambase")
ROWS, NEW_ROWS, LABELS, ROUND, GOLD, RARE_LABELS = 1_500, 2_000, 240, 60, 100, 500
PRECISION, RECALL = 0.9, 0.8

Figures = dict[str, Any]
_names = (f"d{number}" for number in itertools.count())


@dataclass(frozen=True)
class Trial:
    server: service.Server
    pool: Table
    new: Table

    def upload(self, rows: Ints, labels: Ints) -> str:
        table = _frame(self.pool).assign(id=range(len(self.pool.truth)), label=None)
        table.loc[rows, "label"] = labels.astype(str)
        self.server.upload(dataset := next(_names), table.to_parquet(index=False))
        return dataset

    def review(self, dataset: str, reviews: list[dict[str, Any]]) -> None:
        if reviews:
            self.server.call("POST", f"/v1/datasets/{dataset}/reviews", json={"reviews": reviews})

    def truly(self, row: dict[str, Any]) -> dict[str, Any]:
        return {"id": row["id"], "action": "relabel", "label": int(self.pool.truth[int(row["id"])])}

    def items(self, path: str, **query: Any) -> list[dict[str, Any]]:
        return self.server.call("GET", path, params=query)["items"]

    def predict(self, version: str, **query: Any) -> pd.DataFrame:
        body, query = _frame(self.new).to_parquet(index=False), {"precision": PRECISION, **query}
        answer = self.server.call("POST", f"{version}/predict", content=body, params=query)
        return pd.DataFrame(answer["predictions"]).astype({"label": int})

    def judge(self, case: str, version: str) -> Figures:
        answers = self.predict(version)
        right, accepted = answers["label"] == self.new.truth, answers["decision"] == "accept"
        overstated = 100 * (self.server.call("GET", version)["safety"]["accuracy"] - right.mean())
        low, high = self.items(f"{version}/coverage", precision=PRECISION)[0]["interval"]
        return {
            "case": case,
            "accuracy": 100 * right.mean(),
            "overstated": overstated,
            "off": abs(overstated),
            "accepted": 100 * accepted.mean(),
            "as foretold": 100.0 * (low <= accepted.mean() <= high),
            "kept": 100.0 * (not accepted.any() or right[accepted].mean() >= PRECISION),
        }


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(table.features).add_prefix("x")


def advised(trial: Trial) -> Iterator[Figures]:
    dataset = trial.upload(np.arange(ROUND), trial.pool.truth[:ROUND])
    for _ in range(LABELS // ROUND - 1):
        picks = trial.items(f"{trial.server.train(dataset)}/label-next", limit=ROUND)
        trial.review(dataset, list(map(trial.truly, picks)))
    yield trial.judge("advised", trial.server.train(dataset))


def from_elsewhere(trial: Trial) -> Iterator[Figures]:
    """The labels are on the rows that a forest finds easiest."""
    pool = trial.pool
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(pool.features, pool.truth)
    ease = pd.Series(forest.oob_decision_function_[np.arange(ROWS), pool.truth])
    rows = np.argsort(-ease.groupby(pool.truth).rank(pct=True, method="first").to_numpy())[:LABELS]
    dataset = trial.upload(rows, pool.truth[rows])
    yield trial.judge("easy rows", trial.server.train(dataset))
    drawn = trial.server.call("POST", f"/v1/datasets/{dataset}/gold-set", json={"size": GOLD})
    trial.review(dataset, list(map(trial.truly, drawn["items"])))
    yield trial.judge("easy rows and a gold set", trial.server.train(dataset))


def mended(trial: Trial, labels: Ints, case: str) -> Iterator[Figures]:
    """One reviewer knows the truth, one takes every suggestion, and one excludes every flag."""
    reviewers = {
        "checked": trial.truly,
        "followed": lambda row: {"id": row["id"], "action": "relabel", "label": row["suggested"]},
        "excluded": lambda row: {"id": row["id"], "action": "exclude"},
    }
    for name, decide in reviewers.items():
        version = trial.server.train(dataset := trial.upload(np.arange(LABELS), labels))
        if name == "checked":
            yield trial.judge(case, version)
        flagged = trial.items(f"{version}/samples", labeled=True, flagged=True, limit=LABELS)
        trial.review(dataset, list(map(decide, flagged)))
        yield trial.judge(f"{case}, flags {name}", trial.server.train(dataset))


def rare(server: service.Server, table: Table) -> Figures:
    """The second commonest class is thinned to a twentieth of the rows, against all others."""
    is_rare = table.truth == np.argsort(np.bincount(table.truth))[-2]
    kept = ~is_rare | (is_rare.cumsum() <= (~is_rare).sum() // 19)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(kept))
    trial = _split(server, Table(table.features, table.blocks, 1 * is_rare).take(rows))
    features, labels = trial.pool.features[:RARE_LABELS], trial.pool.truth[:RARE_LABELS]
    version = server.train(trial.upload(np.arange(RARE_LABELS), labels))
    answers, truth = trial.predict(version, min_recall=f"1:{RECALL}"), trial.new.truth
    accepted = answers["decision"] == "accept"
    forest = RandomForestClassifier(300, random_state=0).fit(features, labels)
    ours, theirs = answers["probabilities"].str["1"], forest.predict_proba(trial.new.features)[:, 1]
    samples = pd.DataFrame(trial.items(f"{version}/samples", labeled=True, limit=RARE_LABELS))
    return {
        "average precision": 100 * average_precision_score(truth, ours),
        "a forest's": 100 * average_precision_score(truth, theirs),
        "rare labels flagged": 100 * samples["flagged"][samples["label"] == "1"].mean(),
        "kept": 100.0 * ((accepted & (answers["label"] == 0))[truth == 1].mean() <= 1 - RECALL),
        "accepted": 100 * accepted.mean(),
    }


def _split(server: service.Server, table: Table) -> Trial:
    rows = np.arange(len(table.truth))
    return Trial(server, table.take(rows[:ROWS]), table.take(rows[ROWS : ROWS + NEW_ROWS]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--splits", type=int, default=2)
    arguments = parser.parse_args()
    runs, rare_runs = [], []
    with service.safelabel() as server:
        for name, split in itertools.product(arguments.sets, range(arguments.splits)):
            rng, table = np.random.default_rng([split, *name.encode()]), load(name)
            table = table.take(rng.permutation(len(table.truth)))
            trial, labels = _split(server, table), table.truth[:LABELS]
            runs += [*advised(trial), *from_elsewhere(trial), *mended(trial, labels, "random")]
            runs += mended(trial, flip_a_fifth(labels, rng), "a fifth wrong")
            rare_runs.append(rare(server, table))
    print(pd.DataFrame(runs).groupby("case", sort=False).mean().round(1).to_string(), end="\n\n")
    print(pd.DataFrame(rare_runs).mean().round(1).to_string())


if __name__ == "__main__":
    main()
