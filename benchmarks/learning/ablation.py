"""What the weights do: the same fit with those of one kind of row all equal."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.learning.datasets import load
from benchmarks.learning.draws import draw_rows, flip_a_fifth, percent_right
from benchmarks.learning.few_labels import MAIN
from benchmarks.sentences import sentence_encoder
from benchmarks.tables import real_sets
from safelabel.arrays import Ints
from safelabel.features.blocks import Blocks, Features
from safelabel.features.cells import TableCells
from safelabel.features.pipeline import Pipeline
from safelabel.learning.auto import fit as auto
from safelabel.learning.auto import mixing
from safelabel.learning.auto.candidates import student
from safelabel.learning.method import Fit, TrainingSet, no_progress
from safelabel.learning.supervision import Supervision
from safelabel.tables.schema import Column, Notation

_TEXTS = {each.__name__: each for each in (real_sets.food_reviews, real_sets.fortunes)}
SETS = (*MAIN, *_TEXTS)
_ROWS, _LABELS = 1_500, 100
_EQUAL_IN = {"learned": (), "equal labels": (mixing,), "equal unlabeled": (student,)}


def measure(name: str, splits: int) -> Iterator[dict[str, Any]]:
    features, truth = _text(name) if name in _TEXTS else _numbers(name)
    for split in range(splits):
        rng = np.random.default_rng([split, *name.encode()])
        rows = draw_rows(truth, _LABELS, rng)
        given = flip_a_fifth(truth[rows], rng)
        training = TrainingSet.of_classes(features, Supervision(rows, given))
        fits = {variant: _fit(training, modules) for variant, modules in _EQUAL_IN.items()}
        weights, wrong = fits["learned"].weight[rows], given != truth[rows]
        yield {
            "kind": "text" if name in _TEXTS else "numbers",
            "weight of wrong": weights[wrong].mean() / weights[~wrong].mean(),
            **{variant: _accuracy(fit, training, truth) for variant, fit in fits.items()},
        }


def _fit(training: TrainingSet, equal_in: tuple[object, ...]) -> Fit:
    with ExitStack() as patches:
        for module in equal_in:
            patches.enter_context(patch.object(module, "l1_weight", lambda r, _: np.ones_like(r)))
        return auto.fit(training, auto.AutoParams(), 0, no_progress)


def _accuracy(fit: Fit, training: TrainingSet, truth: Ints) -> float:
    predicted = fit.prediction.probabilities.argmax(axis=1)
    return percent_right(predicted[training.unlabeled], truth[training.unlabeled])


def _numbers(name: str) -> tuple[Features, Ints]:
    table = load(name)
    table = table.take(np.random.default_rng(0).permutation(len(table.truth))[:_ROWS])
    return Features.of(table.features, table.blocks), table.truth


def _text(name: str) -> tuple[Features, Ints]:
    real = _TEXTS[name]()
    rows = real.rows.sample(_ROWS, random_state=0)
    values, truth = pa.table({"text": rows[real.text[0]].tolist()}), pd.factorize(rows["label"])[0]
    with sentence_encoder() as (chosen, embed):
        columns = [Column(name="text", type="text")]
        pipeline = Pipeline.fit(
            values, columns, Notation(), text_blocks=True, sentence_encoder=chosen
        )
        text = pipeline.transform(TableCells(values), embed)
    one_column = np.zeros(text.embedding.shape[1], int)
    return Features(Blocks(text.embedding, one_column), text), truth


def report(runs: pd.DataFrame) -> None:
    variants = list(_EQUAL_IN)
    print(runs.groupby(["kind", "set"])[variants].mean().round(1).to_string(), end="\n\n")
    losses = runs[variants].sub(runs["learned"], axis=0).groupby(runs["kind"])
    print(runs.groupby("kind")[[*variants, "weight of wrong"]].mean().round(2).to_string())
    print("Standard errors of the differences", losses.sem().round(2).to_string(), sep="\n")
