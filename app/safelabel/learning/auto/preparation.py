"""Scaling the training rows, and choosing those that shape the kernels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Extras, Texts
from safelabel.learning.auto import recipe
from safelabel.learning.auto.graph import ScaledRows
from safelabel.learning.auto.labeled import Labeled
from safelabel.learning.method import Scaling, TrainingSet
from safelabel.learning.numerics.memo import Memo
from safelabel.learning.numerics.threads import in_threads, slices
from safelabel.learning.scaling import ApplicabilityDomain, Scaler

ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Scales:
    """The units of the features, and the region that the rows behind them cover."""

    scaler: Scaler
    domain: ApplicabilityDomain

    @classmethod
    def fit(cls, training: TrainingSet, scaling: Scaling, background: Ints | None = None) -> Self:
        scaler, features = (
            _scaler(_rows_to_scale_by(training, background), scaling),
            training.features,
        )
        rescaled = np.empty(features.shape, dtype=np.float32)

        def rescale(rows: slice) -> None:
            rescaled[rows] = _rounded(scaler.rescale(features[rows]))

        in_threads(rescale, slices(len(features), ROWS_AT_ONCE))
        return cls(scaler, ApplicabilityDomain.fit(rescaled, training.labels))

    def rows(
        self, features: Floats, texts: Texts | None = None, memo: Memo | None = None
    ) -> ScaledRows:
        return ScaledRows(_rounded(self.scaler.apply(features)).astype(np.float64), texts, memo)

    def radii(self, features: Floats) -> Floats:
        return self.domain.radii(self.scaler.rescale(features))


def extras_of(training: TrainingSet, rows: Ints) -> Extras:
    return training.extras(rows) if training.extras else Extras(training.features[rows])


def from_labeled_rows(
    training: TrainingSet, scaling: Scaling, seed: int
) -> tuple[Scales, Labeled, Ints]:
    """All that the baseline is given: scales, labels and blocks. No unlabeled row is read."""
    extras = extras_of(training, training.labeled)
    blocks = training.extras.baseline_blocks if training.extras else training.blocks
    alone = replace(
        training,
        features=extras.baseline_features,
        blocks=blocks,
        labeled=np.arange(len(training.labeled)),
    )
    scales = Scales.fit(alone, scaling)
    rows = scales.rows(extras.baseline_features, extras.texts)
    return scales, Labeled.merge(rows, alone, np.random.default_rng(seed)), blocks


@dataclass(frozen=True)
class AllRows:
    scales: Scales
    labeled: Labeled
    """The baseline's points, on these scales."""
    sample: Ints
    """The rows that shape kernels, shuffled."""

    @classmethod
    def of(cls, training: TrainingSet, labeled: Labeled, scaling: Scaling, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        background = _background(training, rng)
        scales = Scales.fit(training, scaling, background)
        points = scales.rows(training.features[training.labeled[labeled.first_labels]])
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
        has_large_graphs = len(training.unlabeled) >= recipe.SAMPLE and not labeled.rows.texts
        matters_less = has_large_graphs or len(labeled.points) > recipe.LANDMARKS
        room = recipe.STUDENT_ROWS // (2 if matters_less else 1)
        rows = np.sort(student_rows(training, seed)[:room])
        extras = extras_of(training, rows)
        scaled = scales.rows(extras.baseline_features, extras.texts)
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
    priority = rng.random(len(training.features))
    priority[training.labeled[labeled.first_labels[: recipe.LANDMARKS]]] = 0
    return rng.permutation(np.argsort(priority, kind="stable")[: recipe.SAMPLE])


def _rows_to_scale_by(training: TrainingSet, background: Ints | None) -> TrainingSet:
    """The background, unless it would flatten a column that only labeled rows vary in."""
    if background is None:
        return training
    rows, nothing = training.features[background], background[:0]

    def varies(among: Floats) -> Bools:
        return np.bincount(training.blocks, (among != rows[0]).any(axis=0)) > 0

    if (varies(training.features[training.labeled]) & ~varies(rows)).any():
        return training
    return TrainingSet(rows, training.blocks, nothing, nothing)


def _scaler(training: TrainingSet, scaling: Scaling) -> Scaler:
    scaler, features = Scaler.fit(training, scaling), training.features
    if scaling != "none":
        return scaler
    # One shift and one unit for all columns change no kernel, and suit single precision.
    unit = float(features.max()) - float(features.min()) or 1.0
    return replace(scaler, centre=features.mean(axis=0, dtype=np.float64), unit=unit * scaler.unit)


def _rounded(scaled: Floats) -> Floats:
    """Single precision, which hides the rounding that a change of units leaves behind."""
    return np.minimum(np.maximum(scaled, -1e12), 1e12).astype(np.float32)
