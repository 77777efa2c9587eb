"""Putting features on one scale before distances are taken."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from safelabel.arrays import Floats
from safelabel.learning.contract import Scaling, TrainingSet

_SAMPLE = 20_000
_BLOCK_SAMPLE = 2_000
_TAIL = 0.005
_DEVIATIONS = 5.0


@dataclass(frozen=True)
class Scaler:
    centre: Floats
    unit: Floats
    low: Floats
    high: Floats
    """Scaled values are held between `low` and `high`."""

    @classmethod
    def fit(cls, training: TrainingSet, scaling: Scaling) -> Self:
        width = training.features.shape[1]
        unbounded = np.full(width, np.inf)
        if scaling == "none":
            return cls(np.zeros(width), np.ones(width), -unbounded, unbounded)
        rows = _sample(training, _SAMPLE if scaling == "auto" else len(training.features))
        # Dividing by the largest value first keeps squares from overflowing or vanishing.
        largest = np.zeros(training.blocks.max() + 1)
        np.maximum.at(largest, training.blocks, np.abs(rows).max(axis=0))
        size = _or_one(largest)[training.blocks]
        rows /= size
        if scaling == "standard":
            unit = _or_one(rows.std(axis=0) * (np.ptp(rows, axis=0) > 0))
            return cls(rows.mean(axis=0) * size, unit * size, -unbounded, unbounded)

        low, high = -unbounded, unbounded.copy()
        centre, unit = rows.mean(axis=0), np.ones(width)
        alone = np.bincount(training.blocks)[training.blocks] == 1
        centre[alone], unit[alone], low[alone], high[alone] = _number_scales(rows[:, alone])
        for block in np.unique(training.blocks[~alone]):
            members = training.blocks == block
            unit[members] = _block_unit(rows[:, members])
        return cls(centre * size, unit * size, (low - centre) / unit, (high - centre) / unit)

    def apply(self, features: Floats) -> Floats:
        return self.limit(self.rescale(features))

    def rescale(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            rescaled: Floats = (features - self.centre) / self.unit
        return rescaled

    def limit(self, rescaled: Floats) -> Floats:
        limited: Floats = np.minimum(np.maximum(rescaled, self.low), self.high)
        return limited


def _sample(training: TrainingSet, size: int) -> Floats:
    """The labeled rows and about `size` others, evenly spaced."""
    count = len(training.features)
    spaced = np.linspace(0, count - 1, min(size, count)).round().astype(int)
    return np.asarray(training.features[np.union1d(spaced, training.labeled)], dtype=np.float64)


def _number_scales(columns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The centre, unit and limits of each number column.

    The unit lies between the deviation, which blows up a column that is nearly always zero, and
    the range, which flattens one with long tails.
    """
    first, last = np.quantile(columns, [_TAIL, 1 - _TAIL], axis=0)
    span = np.where(last > first, last - first, np.ptp(columns, axis=0))
    fenced = columns.clip(first - span, last + span)
    mean, reach = fenced.mean(axis=0), _DEVIATIONS * fenced.std(axis=0)
    low = np.maximum(mean - reach, first - span)
    high = np.minimum(mean + reach, last + span)
    held = columns.clip(low, high)
    unit = np.sqrt(held.std(axis=0) * np.ptp(held, axis=0) / _DEVIATIONS)
    return held.mean(axis=0), _or_one(unit), low, high


def _block_unit(block: Floats) -> float:
    """One unit for a whole block, with which it sways distances as much as one column does.

    Squared distances vary with the Frobenius norm of the covariance, so that is set to one.
    """
    if block.shape[1] ** 2 > _BLOCK_SAMPLE:
        block = block[:: -(-len(block) // _BLOCK_SAMPLE)]
    centred = block - block[0]
    centred -= centred.mean(axis=0)
    product = centred.T @ centred if block.shape[1] < len(block) else centred @ centred.T
    return float(np.sqrt(np.linalg.norm(product) / len(block))) or 1.0


def _or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)
