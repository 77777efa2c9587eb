"""A random forest from scikit-learn, and boosted trees from LightGBM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from scipy.special import softmax

from safelabel.arrays import Floats, Ints, Labels
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.candidate import CandidateKind
from safelabel.learning.auto.candidates.refitted import (
    Classifier,
    Refitted,
    Scorer,
    has_classes,
    has_enough,
)
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.numerics.tree_sum import NO_CHILD, Tree, TreeSum
from safelabel.learning.tasks.classification import centred_logs
from safelabel.learning.tasks.task import Task


@dataclass(frozen=True)
class Trees:
    untraced: str
    total: TreeSum
    gives_logs: bool
    """Of the probabilities, up to a constant. Otherwise it gives them as they are."""
    least_chance: float
    slope: float

    def __call__(self, rows: ScaledRows) -> Floats:
        totals = self.total(rows.table)
        chances = softmax(totals, axis=1) if self.gives_logs else totals
        return centred_logs(chances, self.least_chance) / self.slope

    def leverage(self, rows: ScaledRows) -> None:
        return None


@dataclass(frozen=True)
class Forest(Classifier):
    seed: int
    name = "random forest"

    def chances(
        self, rows: ScaledRows, labels: Ints, weights: Floats
    ) -> Callable[[ScaledRows], Floats]:
        forest = self._fit(rows, labels, weights, recipe.TRIAL_TREES)
        return lambda rows: forest.predict_proba(rows.table)[None]

    def final(
        self,
        rows: ScaledRows,
        labels: Ints,
        weights: Floats,
        setting: int,
        task: Task,
        scale: float,
    ) -> Trees:
        forest = self._fit(rows, labels, weights, recipe.FINAL_TREES)
        return Trees(self.name, TreeSum.of_forest(forest), False, recipe.LEAST_CHANCE, scale)

    def _fit(self, rows: ScaledRows, labels: Ints, weights: Floats, n_trees: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier  # Only training needs it.

        width = rows.table.shape[1]
        forest = RandomForestClassifier(
            n_trees,
            max_features=min(width, int(recipe.SPLIT_FEATURES_PER_ROOT * np.sqrt(width))),
            min_samples_leaf=1 + len(labels) // recipe.MOST_LEAVES,
            random_state=self.seed % 2**32,
        )
        return forest.fit(rows.table, labels, sample_weight=weights)


@dataclass(frozen=True)
class Boosting(Classifier):
    seed: int
    name = "boosted trees"

    def chances(
        self, rows: ScaledRows, labels: Ints, weights: Floats
    ) -> Callable[[ScaledRows], Floats]:
        booster = self._fit(rows, labels, weights, max(recipe.ROUNDS))

        def predict(rows: ScaledRows) -> Floats:
            logs = _staged(booster, rows, recipe.ROUNDS)
            chances: Floats = softmax(logs @ _classes_of_a_round(booster), axis=2)
            return chances

        return predict

    def final(
        self,
        rows: ScaledRows,
        labels: Ints,
        weights: Floats,
        setting: int,
        task: Task,
        scale: float,
    ) -> Trees:
        booster = self._fit(rows, labels, weights, recipe.ROUNDS[setting])
        trees = zip(booster.dump_model()["tree_info"], cycle(_classes_of_a_round(booster)))
        total = TreeSum.of([_from_lightgbm(tree["tree_structure"], its) for tree, its in trees])
        return Trees(self.name, total, True, recipe.LEAST_CHANCE, scale)

    def _fit(self, rows: ScaledRows, labels: Ints, weights: Floats, rounds: int) -> Any:
        n_classes = int(labels.max()) + 1
        objective = (
            {"objective": "multiclass", "num_class": n_classes}
            if n_classes > 2
            else {"objective": "binary"}
        )
        return _boost(rows, labels, weights, objective, rounds, self.seed)


@dataclass(frozen=True)
class RegressionTrees:
    untraced: str
    total: TreeSum

    def __call__(self, rows: ScaledRows) -> Floats:
        return self.total(rows.table)

    def leverage(self, rows: ScaledRows) -> None:
        return None


@dataclass(frozen=True)
class ExtraTrees:
    """Random cuts make a smoother function than a forest's do. One tree serves all tags."""

    seed: int
    name = "extra trees"

    def trial(
        self, rows: ScaledRows, labels: Labels, weights: Floats, task: Task, scale: float
    ) -> Scorer:
        forest = self._fit(rows, task.codes(labels), weights, recipe.TRIAL_TREES)
        return lambda rows: forest.predict(rows.table).reshape(1, len(rows), -1)

    def final(
        self,
        rows: ScaledRows,
        labels: Labels,
        weights: Floats,
        setting: int,
        task: Task,
        scale: float,
    ) -> RegressionTrees:
        forest = self._fit(rows, task.codes(labels), weights, recipe.FINAL_TREES)
        return RegressionTrees(self.name, TreeSum.of_forest(forest))

    def _fit(self, rows: ScaledRows, codes: Floats, weights: Floats, n_trees: int) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor  # Only training needs it.

        (count, width), n_outputs = rows.table.shape, codes.shape[1]
        tried = (
            recipe.SPLIT_FEATURES_PER_ROOT
            * np.sqrt(width)
            * (1 if n_outputs > 1 else recipe.MORE_FOR_NUMBERS)
        )
        # A leaf of one mistake would repeat it, whatever its weight.
        leaf = 0.5 + count * int(np.sqrt(n_outputs)) / recipe.MOST_LEAVES
        forest = ExtraTreesRegressor(
            n_trees,
            max_features=min(width, int(tried)),
            min_weight_fraction_leaf=min(leaf / count, 0.5),
            random_state=self.seed % 2**32,
        )
        return forest.fit(rows.table, codes if n_outputs > 1 else codes[:, 0], weights)


@dataclass(frozen=True)
class BoostedNumbers:
    seed: int
    name = Boosting.name

    def trial(
        self, rows: ScaledRows, labels: Labels, weights: Floats, task: Task, scale: float
    ) -> Scorer:
        booster = self._fit(rows, task.codes(labels), weights, max(recipe.REGRESSION_ROUNDS))
        return lambda rows: _staged(booster, rows, recipe.REGRESSION_ROUNDS)

    def final(
        self,
        rows: ScaledRows,
        labels: Labels,
        weights: Floats,
        setting: int,
        task: Task,
        scale: float,
    ) -> RegressionTrees:
        booster = self._fit(rows, task.codes(labels), weights, recipe.REGRESSION_ROUNDS[setting])
        trees = (tree["tree_structure"] for tree in booster.dump_model()["tree_info"])
        return RegressionTrees(
            self.name, TreeSum.of([_from_lightgbm(each, np.ones(1)) for each in trees])
        )

    def _fit(self, rows: ScaledRows, codes: Floats, weights: Floats, rounds: int) -> Any:
        objective = {"objective": "huber", "alpha": 0.5, "num_leaves": 8}
        return _boost(rows, codes[:, 0], weights, objective, rounds, self.seed)


def _boost(
    rows: ScaledRows,
    labels: Labels,
    weights: Floats,
    objective: dict[str, Any],
    rounds: int,
    seed: int,
) -> Any:
    import lightgbm  # Only training needs it.

    # One thread each, as the folds run side by side.
    plumbing = {"seed": seed % 2**31, "num_threads": 1, "force_col_wise": True, "verbosity": -1}
    data = lightgbm.Dataset(rows.table, labels, weight=weights)
    return lightgbm.train(recipe.BOOSTING | objective | plumbing, data, rounds)


def _staged(booster: Any, rows: ScaledRows, rounds: Sequence[int]) -> Floats:
    """(stages, m, trees a round) the raw scores after each number of rounds."""
    gains = [
        booster.predict(rows.table, start, end - start, raw_score=True, num_threads=1)
        for start, end in pairwise((0, *rounds))
    ]
    return np.cumsum(gains, axis=0).reshape(len(gains), len(rows), -1)


def _from_lightgbm(root: dict[str, Any], its_class: Floats) -> Tree:
    nodes, children = [root], []
    for node in nodes:  # The list grows as it is read.
        if "leaf_value" in node:
            children.append((NO_CHILD, NO_CHILD))
        else:
            children.append((len(nodes), len(nodes) + 1))
            nodes += node["left_child"], node["right_child"]
    columns, bounds, values = (
        np.array([node.get(name, 0) for node in nodes], float)
        for name in ("split_feature", "threshold", "leaf_value")
    )
    return Tree(columns.astype(int), bounds, np.array(children), np.outer(values, its_class))


def _classes_of_a_round(booster: Any) -> Floats:
    """(trees, c). With two classes, a round's one tree adds to the second."""
    n_trees = booster.num_model_per_iteration()
    return np.eye(max(n_trees, 2))[-n_trees:]


def _suits_trees(labeled: Labeled) -> bool:
    has_few_classes = labeled.codes.shape[1] <= recipe.MOST_TREE_CLASSES
    return has_enough(labeled) and labeled.has_table and has_few_classes


def _suits_boosting(labeled: Labeled) -> bool:
    n_values, has_one_fit = (
        labeled.points.size * labeled.codes.shape[1],
        labeled.task.name != "multilabel",
    )
    return _suits_trees(labeled) and has_one_fit and n_values <= recipe.MOST_BOOSTED_VALUES


_PARTS = {"trees": Trees, "regression_trees": RegressionTrees, "tree_sum": TreeSum}

FOREST = CandidateKind(
    suits=_suits_trees,
    fit=lambda labeled, seed, report: Refitted.fit(
        (Forest if has_classes(labeled) else ExtraTrees)(seed), labeled, report
    ),
    parts=_PARTS,
)
BOOSTING = CandidateKind(
    suits=_suits_boosting,
    fit=lambda labeled, seed, report: Refitted.fit(
        (Boosting if has_classes(labeled) else BoostedNumbers)(seed), labeled, report
    ),
    parts=_PARTS,
    follows=True,
)
