"""`auto` as a method. Where there is weak supervision, that is learned on top of the labels."""

from dataclasses import replace

import numpy as np

from safelabel.arrays import Ints
from safelabel.learning.auto import fit as from_labels
from safelabel.learning.auto import model, recipe
from safelabel.learning.auto.fit import AutoParams
from safelabel.learning.auto.preparation import student_rows
from safelabel.learning.auto.weak import fit as with_weak
from safelabel.learning.auto.weak import model as weak_model
from safelabel.learning.auto.weak.sources import score_sources
from safelabel.learning.auto.weak.teaching import taught_rows
from safelabel.learning.method import Fit, Method, Progress, RowScores, Size, Streaming, TrainingSet


def _fit(training: TrainingSet, params: AutoParams, seed: int, progress: Progress) -> Fit:
    if training.supervision.pairs or (training.supervision.has_weak and len(training.unlabeled)):
        return with_weak.fit(training, params, seed, progress)
    sources = score_sources(training, training.supervision.is_random, None, None)
    return replace(from_labels.fit(training, params, seed, progress), sources=sources)


def _weighted_rows(training: TrainingSet, seed: int) -> Ints:
    rows, pairs = student_rows(training, seed), training.supervision.pairs
    rows = np.union1d(rows, pairs.ends) if pairs else rows
    return np.r_[rows, taught_rows(training, seed)] if training.supervision.has_weak else rows


def _score(predictor: model.AutoModel | weak_model.WeakModel, training: TrainingSet) -> RowScores:
    if isinstance(predictor, weak_model.WeakModel):
        return weak_model.score_all(predictor, training)
    return model.score_all(predictor, training)


def _memory(size: Size) -> int:
    """An answer takes two bytes, and a row's posterior a few numbers for each class."""
    weak = size.sources and size.rows * (2 * size.sources + 24 * size.classes)
    paired = min(2 * size.pairs, size.rows) * 8 * recipe.PAIR_FEATURES
    return from_labels.peak_memory(size) + weak + paired + size.pairs * 160 * size.classes


AUTO = Method(
    name="auto",
    summary="Mixes kernels, trees and text models, weights every row, and can fall back.",
    params=AutoParams,
    fit=_fit,
    max_labels=recipe.MAX_LABELS,
    memory=_memory,
    has_baseline_pipeline=True,
    tasks=("classification", "regression", "multilabel"),
    streaming=Streaming(recipe.SAMPLED_ONE_IN * recipe.LARGEST_SAMPLE, _weighted_rows, _score),
)
