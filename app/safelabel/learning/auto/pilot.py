"""A quick first fit to numbers, which picks their scale and takes the weight off gross mistakes.

One price that is ten times too large would otherwise decide every choice between least-squares
fits. A wrong class or tag can do no such harm.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.auto import recipe
from safelabel.learning.auto.candidates.exact_ridge import BlockKernel, Gram, Ridge
from safelabel.learning.auto.candidates.refitted import has_enough
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.preparation import ROWS_AT_ONCE, from_labeled_rows
from safelabel.learning.centres import Centres
from safelabel.learning.holdout import Holdout
from safelabel.learning.method import TrainingSet
from safelabel.learning.scaling import Scaling
from safelabel.learning.tasks.regression import Regression
from safelabel.learning.tasks.spread import usual_residuals
from safelabel.threads import slices

_Score = Callable[[ScaledRows], Floats]


class _Trial(NamedTuple):
    task: Regression
    held_out: Floats
    """(points, 1) scores."""
    score: _Score


_Learn = Callable[[Floats, Floats], tuple[Floats, _Score]]
"""From codes and their weights to a trial's `held_out` and `score`."""


def piloted(training: TrainingSet, scaling: Scaling, seed: int) -> TrainingSet:
    if not isinstance(training.task, Regression):
        return training
    _, labeled = from_labeled_rows(training, scaling, seed)
    points, numbers = labeled.rows[: recipe.PILOT_POINTS], labeled.labels
    labels = numbers[labeled.first_labels[: len(points)]]
    size, ridges = (
        float(np.median(np.abs(numbers[numbers != 0]))),
        _ridges(points, labeled.has_table),
    )
    tasks = [Regression.of(numbers, bend * size) for bend in recipe.BENDS]
    best = _best([_try(ridge, task, labels) for task in tasks for ridge in ridges], labels)
    if labeled.has_table and has_enough(labeled):
        best = _best([best, _try(partial(_forest, points, seed), best.task, labels)], labels)

    beyond = labeled.rows[len(points) :]
    others = [best.score(beyond[part]) for part in slices(len(beyond), ROWS_AT_ONCE)]
    scores = np.concatenate([best.held_out, *others])[labeled.copy_of]
    weights = _weights(residuals := (best.task.codes(numbers) - scores)[:, 0], numbers)
    noise = max(float(np.average(np.abs(residuals), weights=weights)), recipe.LEAST_NOISE)
    supervision = training.supervision
    weights[supervision.is_confirmed] = 1
    task = Regression.of(numbers, best.task.bend, weights)
    task = replace(task, noise=noise * best.task.unit / task.unit)
    shares = weights if supervision.shares is None else weights * supervision.shares
    return replace(training, task=task).with_supervision(shares=shares)


def _ridges(points: ScaledRows, has_table: bool) -> list[_Learn]:
    centres = Centres.of(points)
    blocks = ["table"] * (has_table or not points.has_text) + ["ngrams"] * points.has_text
    blocks += ["embedding"] * (points.embedding is not None)
    distances, shares = centres.mutual_distances(blocks), dict.fromkeys(blocks, 1 / len(blocks))
    kernel = BlockKernel.of(shares, recipe.PILOT_SHARPNESS, distances)
    gram = Gram.of(kernel(distances))

    def learn(ridge: float, codes: Floats, weights: Floats) -> tuple[Floats, _Score]:
        fit = Ridge.fit(gram, weights, ridge, codes)
        held_out = fit.held_out(Holdout.separate(len(codes))) + fit.mean
        return (
            held_out,
            lambda rows: gram.centred(kernel.between(rows, centres)) @ fit.alpha,
        )

    return [partial(learn, ridge) for ridge in recipe.PILOT_RIDGES]


def _forest(points: ScaledRows, seed: int, codes: Floats, weights: Floats) -> tuple[Floats, _Score]:
    """It finds the one column that matters among many, such as the day of the week."""
    from sklearn.ensemble import ExtraTreesRegressor  # Only training needs it.

    forest = ExtraTreesRegressor(
        recipe.PILOT_TREES,
        max_features=min(points.table.shape[1], recipe.PILOT_COLUMNS),
        min_weight_fraction_leaf=recipe.PILOT_LEAF / len(codes),
        bootstrap=True,
        oob_score=True,
        random_state=seed % 2**32,
    ).fit(points.table, codes[:, 0], weights)
    return forest.oob_prediction_[:, None], lambda rows: forest.predict(rows.table)[:, None]


def _try(learn: _Learn, task: Regression, labels: Floats) -> _Trial:
    codes = task.codes(labels)
    held_out = np.zeros_like(codes)
    for _ in range(recipe.PILOT_ROUNDS):
        held_out, score = learn(codes, _weights((codes - held_out)[:, 0], labels))
    return _Trial(task, held_out, score)


def _best(trials: list[_Trial], labels: Floats) -> _Trial:
    """Errors are capped, as gross mistakes are far from every fit and would drown the rest."""
    errors = np.array([task.errors(task.guess(held_out), labels) for task, held_out, _ in trials])
    least = errors.min(axis=0)
    capped = np.minimum(errors, least + recipe.GROSS * usual_residuals(least, labels))
    return trials[int(capped.sum(axis=1).argmin())]


def _weights(residuals: Floats, labels: Floats) -> Floats:
    """Nearly 1 up to a few usual residuals, and then falling steeply."""
    sizes = np.abs(residuals) / (recipe.GROSS * usual_residuals(residuals, labels))
    return np.asarray(np.maximum(1 / (1 + sizes.clip(max=1e3) ** 6), 1e-4))
