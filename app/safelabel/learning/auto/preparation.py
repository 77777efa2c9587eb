"""Scaling the training rows, and choosing those that shape the kernels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Blocks, Features
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.method import TrainingSet
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.scaling import ApplicabilityDomain, Scaler, Scaling
from safelabel.threads import in_threads, slices

ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Scales:
    """The units of the features, and the region that the rows behind them cover."""

    scaler: Scaler
    domain: ApplicabilityDomain

    @classmethod
    def fit(cls, training: TrainingSet, scaling: Scaling, background: Ints | None = None) -> Self:
        scaler, table = _fit_scaler(training, scaling, background), training.table
        rescaled = np.empty(table.shape, dtype=np.float32)

        def rescale(rows: slice) -> None:
            rescaled[rows] = _rounded(scaler.rescale(table[rows]))

        in_threads(rescale, slices(len(table), ROWS_AT_ONCE))
        return cls(scaler, ApplicabilityDomain.fit(rescaled, training.task.prior(training.labels)))

    def rows(self, blocks: Blocks, memo: Memo | None = None) -> ScaledRows:
        table = _rounded(self.scaler.apply(blocks.table)).astype(np.float64)
        return ScaledRows(table, blocks.origins, blocks.ngrams, blocks.embedding, memo or Memo())

    def radii(self, blocks: Blocks) -> Floats:
        return self.domain.radii(self.scaler.rescale(blocks.table))


def from_labeled_rows(training: TrainingSet, scaling: Scaling, seed: int) -> tuple[Scales, Labeled]:
    """All that the baseline is given. No unlabeled row is read."""
    blocks = training.features[training.labeled].baseline()
    supervision = replace(training.supervision, labeled=np.arange(len(blocks)))
    alone = TrainingSet(Features(blocks), supervision, training.task)
    scales, rng = Scales.fit(alone, scaling), np.random.default_rng(seed)
    return scales, Labeled.merge(scales.rows(blocks), supervision, training.task, rng)


@dataclass(frozen=True)
class AllRows:
    scales: Scales
    labeled: Labeled
    """The baseline's points, on these scales."""
    sample: Ints
    """The rows that shape kernels, shuffled."""

    @classmethod
    def of(cls, training: TrainingSet, labeled: Labeled, scaling: Scaling, seed: int) -> Self:
        rng, blocks = np.random.default_rng(seed), training.features.blocks
        background = _background(training, rng)
        scales = Scales.fit(training, scaling, background)
        points = scales.rows(blocks[training.labeled[labeled.first_labels]])
        sample = _with_landmarks(training, labeled, rng) if background is None else background
        return cls(scales, replace(labeled, rows=points), sample)


@dataclass(frozen=True)
class Unlabeled:
    """The rows that get pseudo-labels. Copies are merged, or they would confirm each other."""

    rows: Ints
    copy_of: Ints
    firsts: Ints
    """A training row for each distinct one."""
    distinct: ScaledRows
    """On the baseline's scales, which unlabeled rows in a wrong unit cannot spoil."""

    @classmethod
    def draw(cls, training: TrainingSet, scales: Scales, labeled: Labeled, seed: int) -> Self:
        has_large_graphs = len(training.unlabeled) >= recipe.SAMPLE and not labeled.rows.has_text
        has_many_labels = len(labeled.points) > recipe.LANDMARKS
        room = recipe.STUDENT_ROWS // (4 if has_large_graphs else 2 if has_many_labels else 1)
        rows = np.sort(student_rows(training, seed)[:room])
        scaled = scales.rows(training.features[rows].baseline())
        _, first, copy_of = np.unique(
            scaled.identities(), axis=0, return_index=True, return_inverse=True
        )
        return cls(rows, copy_of, rows[first], scaled[first])


def student_rows(training: TrainingSet, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(training.unlabeled)[: recipe.STUDENT_ROWS]


def sample_size(n_unlabeled: int) -> int:
    return min(max(recipe.SAMPLE, n_unlabeled // recipe.SAMPLED_ONE_IN), recipe.LARGEST_SAMPLE)


def _background(training: TrainingSet, rng: np.random.Generator) -> Ints | None:
    """A sample of unlabeled rows alone, if there are enough.

    What is built on it stays the same when a label is changed or a labeled row is left out.
    """
    rows = training.unlabeled
    return (
        rng.choice(rows, sample_size(len(rows)), replace=False)
        if len(rows) >= recipe.SAMPLE
        else None
    )


def _with_landmarks(training: TrainingSet, labeled: Labeled, rng: np.random.Generator) -> Ints:
    """All rows, or a sample that includes the landmarks."""
    priority = rng.random(len(training.table))
    priority[training.labeled[labeled.first_labels[: recipe.LANDMARKS]]] = 0
    return rng.permutation(np.argsort(priority, kind="stable")[: recipe.SAMPLE])


def _fit_scaler(training: TrainingSet, scaling: Scaling, background: Ints | None) -> Scaler:
    """To the background, unless that would flatten a column that only labeled rows vary in."""
    blocks, labeled = training.features.blocks, training.labeled
    if background is not None:
        sample = blocks[background]

        def varies(table: Floats) -> Bools:
            return np.bincount(sample.origins, (table != sample.table[0]).any(axis=0)) > 0

        if not (varies(blocks.table[labeled]) & ~varies(sample.table)).any():
            blocks, labeled = sample, labeled[:0]
    scaler, table = Scaler.fit(blocks, scaling, labeled), blocks.table
    if scaling != "none":
        return scaler
    # One shift and one unit for all columns change no kernel, and suit single precision.
    unit = float(table.max()) - float(table.min()) or 1.0
    return replace(scaler, centre=table.mean(axis=0, dtype=np.float64), unit=unit * scaler.unit)


def _rounded(scaled: Floats) -> Floats:
    """Single precision, which hides the rounding that a change of units leaves behind."""
    return np.minimum(np.maximum(scaled, -1e12), 1e12).astype(np.float32)
