"""What findings name in real tables, how many planted faults they find, and what they cost.

Each table is trained as it is, and then with faults planted in it. The cost is processor time, as
a share of the rest of a job without its reading and saving.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from benchmarks.tables import real_sets
from safelabel.estimators.classifier import LocalEncoders
from safelabel.estimators.inputs import Layout, read_training_table
from safelabel.estimators.targets import Targets
from safelabel.learning.methods import METHODS
from safelabel.model import findings, report
from safelabel.model.training import Plan, train
from safelabel.schemas.audit import Finding

SETS = {each.__name__: each for each in real_sets.SETS if each is not real_sets.fortunes}
ROWS, LABELS, PLANTED = 3_000, 600, 10
_JUNK = "bcdfghjklmnpqrstvwxz"


def search(
    rows: pd.DataFrame, method: str, labels: int = LABELS
) -> tuple[list[Finding], float, float]:
    """The first rows are labeled. With the seconds of the findings, and of the rest."""
    targets = Targets.of(np.arange(len(rows)) < labels, rows["label"].to_numpy(str)[:labels], None)
    table = read_training_table(rows.drop(columns="label"), targets, Layout("id", None, None, {}))[
        0
    ]
    plan, start = Plan(METHODS[method], {}, 0, LocalEncoders("none")), time.process_time()
    trained = train(table, plan)
    report.describe(trained, plan, table, dataset="d", last_review=0, last_annotation=0)
    whole = time.process_time() - start
    found = findings.find(table, trained)
    seconds = time.process_time() - start - whole
    return found, seconds, whole - seconds


@dataclass
class Faults:
    """Plants them in `rows`, and remembers how to tell whether each was found."""

    rows: pd.DataFrame
    rng: np.random.Generator
    checks: dict[str, Callable[[list[Finding]], float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        features = self.rows.drop(columns="label")
        varied = features.loc[:, features.nunique() > 50]
        self.numbers = list(varied.select_dtypes("number"))
        self.rows = self.rows.astype(dict.fromkeys(self.numbers, float) | {"label": str})
        self.texts = [name for name in varied if varied[name].astype(str).str.len().mean() > 30]
        self._labeled = iter(self.rng.permutation(LABELS).reshape(-1, PLANTED))
        others = self.rng.permutation(np.arange(LABELS, len(self.rows)))
        self._unlabeled = iter(others[: 10 * PLANTED].reshape(-1, PLANTED))

    def in_rows(self) -> None:
        rows, rng = self.rows, self.rng
        self._copy("exact copy", "near_duplicates", next(self._unlabeled))

        near = self._copy("near copy", "near_duplicates", next(self._unlabeled))
        for name in self.numbers:
            spread = np.ptp(rows[name].quantile([0.25, 0.75]))
            rows.loc[near, name] += 0.005 * spread * rng.normal(size=PLANTED)
        for name in self.texts:
            rows.loc[near, name] += " thanks"

        clashing = self._copy("conflict", "conflicting_labels", next(self._labeled))
        classes = rows["label"].unique()
        rows.loc[clashing, "label"] = [
            rng.choice(classes[classes != label]) for label in rows.loc[clashing, "label"]
        ]

        far = next(self._unlabeled)
        self._expect_rows("outlier", "outlier", far)
        for row in far:
            if self.texts:
                words = ("".join(rng.choice(list(_JUNK), 6)) for _ in range(8))
                rows.loc[row, self.texts[0]] = " ".join(words)
            else:
                name = rng.choice(self.numbers)
                rows.loc[row, name] = 100 * np.quantile(rows[name][:LABELS].dropna().unique(), 0.9)

    def in_labels(self) -> None:
        """The commonest class is split in two at random, and a few of it become a third."""
        rows, rng = self.rows, self.rng
        common = rows["label"].mode()[0]
        draws = np.where(rows["label"] == common, rng.random(len(rows)), 1)
        rows["label"] = np.select([draws < 0.04, draws < 0.52], ["rare", "twin"], rows["label"])
        self._expect("rare class", "rare_class", classes={"rare"})
        self._expect("similar classes", "similar_classes", classes={common, "twin"})

    def a_slice(self) -> None:
        """One source in six labels at random."""
        rows, rng = self.rows, self.rng
        rows["source"] = rng.choice(list("abcdef"), len(rows))
        careless = rows["source"] == "a"
        rows.loc[careless, "label"] = rng.choice(rows["label"].unique(), careless.sum())
        self._expect("weak slice", "weak_slice", columns={"source"})

    def a_leak(self) -> None:
        codes = pd.factorize(self.rows["label"])[0]
        self.rows["outcome"] = codes + 0.1 * self.rng.normal(size=len(codes))
        self._expect("leak", "leaking_column", columns={"outcome"})

    def _copy(self, fault: str, kind: str, copies: np.ndarray) -> np.ndarray:
        originals = self.rows.loc[next(self._labeled)].set_axis(copies)
        self.rows.loc[copies] = originals
        self._expect_rows(fault, kind, copies)
        return copies

    def _expect_rows(self, fault: str, kind: str, rows: np.ndarray) -> None:
        self.checks[fault] = lambda found: np.isin(
            rows, [int(row) for each in found if each.kind == kind for row in each.ids]
        ).mean()

    def _expect(self, fault: str, kind: str, **named: set[str]) -> None:
        ((attribute, names),) = named.items()
        self.checks[fault] = lambda found: any(
            each.kind == kind and set(getattr(each, attribute)) == names for each in found
        )


def measure(rows: pd.DataFrame, method: str) -> dict[str, float]:
    found, seconds, rest = search(rows, method)
    named = {row for each in found for row in each.ids}
    figures = {"cost": seconds / rest, "named": len(named) / len(rows)}
    for plants in ((Faults.a_slice, Faults.in_rows), (Faults.in_labels,), (Faults.a_leak,)):
        faults = Faults(rows, np.random.default_rng(0))
        for plant in plants:
            plant(faults)
        found = search(faults.rows, method)[0]
        figures |= {fault: check(found) for fault, check in faults.checks.items()}
    return figures


def chance_findings(method: str, runs: int = 40) -> None:
    """In drawn tables that have no fault, but long tails and errors that fall at random."""
    kinds = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        classes = rng.integers(3, size=(n := 800))
        rows = pd.DataFrame(
            {
                **{f"x{at}": rng.normal(6 * (classes == at), 1) for at in range(3)},
                **{f"tail{at}": rng.lognormal(size=n) for at in range(3)},
                **{f"kind{at}": rng.choice(list("abcde"), n) for at in range(3)},
                "label": np.where(rng.random(n) < 0.2, rng.integers(3, size=n), classes),
            }
        )
        kinds += {each.kind for each in search(rows, method, 300)[0]}
    print(
        f"Of {runs} sound tables, those with a finding:", pd.Series(kinds).value_counts().to_dict()
    )


def growth(method: str) -> None:
    for n in (5_000, 20_000, 80_000):
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 20))).add_prefix("x")
        _, seconds, rest = search(rows.assign(label=rows["x0"] + rows["x1"] > 0), method)
        print(f"{n:,} rows of 20 numbers: {seconds:.2f} s, and the rest {rest:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--method", default="auto", choices=METHODS)
    arguments = parser.parse_args()
    results = {}
    for name in arguments.sets:
        rows = SETS[name]().rows.sample(frac=1, random_state=0)[:ROWS].reset_index(drop=True)
        results[name] = measure(rows, arguments.method)
    print("Percent: the cost, the rows named in the table as it is, and each fault's recall")
    print((100 * pd.DataFrame(results).astype(float)).round(1).to_string(), end="\n\n")
    chance_findings("rls")
    growth(arguments.method)


if __name__ == "__main__":
    main()
