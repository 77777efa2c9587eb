"""Putting features on one scale, and telling rows that lie far from all training rows on it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from safelabel.arrays import Floats, Ints
from safelabel.features.blocks import Blocks
from safelabel.learning.numerics.distances import squared_distances, squared_norms

Scaling = Literal["auto", "standard", "none"]

_SAMPLE = 20_000
_WIDE_SAMPLE = 2_000
_TAIL = 0.005
_DEVIATIONS = 5.0

_BALLS, _ROWS_PER_BALL = 64, 16
"""Enough to follow the shape of a table, and few enough to cost a prediction next to nothing."""
_MARGIN = 2.0
"""New rows from the same source often lie a little beyond the farthest training row."""
_FADE_FROM = 3.0
"""In radii. Nearer than that, a row is only warned about."""
_FARTHEST = 1e15
"""Keeps squares finite."""


@dataclass(frozen=True)
class Scaler:
    centre: Floats
    unit: Floats
    low: Floats
    high: Floats
    """Scaled values are held between `low` and `high`."""

    @classmethod
    def fit(cls, blocks: Blocks, scaling: Scaling, labeled: Ints) -> Self:
        """To the block `table`: to its `labeled` rows and all the others, or a sample of many."""
        table, origins = blocks.table, blocks.origins
        width = table.shape[1]
        unbounded = np.full(width, np.inf)
        if scaling == "none":
            return cls(np.zeros(width), np.ones(width), -unbounded, unbounded)
        rows = _sample(table, labeled, _SAMPLE if scaling == "auto" else len(table))
        # Dividing by the largest value first keeps squares from overflowing or vanishing.
        largest = np.zeros(origins.max() + 1)
        np.maximum.at(largest, origins, np.abs(rows).max(axis=0))
        size = _or_one(largest)[origins]
        rows /= size
        if scaling == "standard":
            unit = _or_one(rows.std(axis=0) * (np.ptp(rows, axis=0) > 0))
            return cls(rows.mean(axis=0) * size, unit * size, -unbounded, unbounded)

        low, high = -unbounded, unbounded.copy()
        centre, unit = rows.mean(axis=0), np.ones(width)
        alone = np.bincount(origins)[origins] == 1
        centre[alone], unit[alone], low[alone], high[alone] = _number_scales(rows[:, alone])
        for column in np.unique(origins[~alone]):
            members = origins == column
            unit[members] = _shared_unit(rows[:, members])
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


def _sample(table: Floats, labeled: Ints, size: int) -> Floats:
    """The labeled rows and about `size` others, evenly spaced."""
    count = len(table)
    spaced = np.linspace(0, count - 1, min(size, count)).round().astype(int)
    return np.asarray(table[np.union1d(spaced, labeled)], dtype=np.float64)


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


def _shared_unit(features: Floats) -> float:
    """One unit for all features of a column, with which they sway distances as one number does.

    Squared distances vary with the Frobenius norm of the covariance, so that is set to one.
    """
    if features.shape[1] ** 2 > _WIDE_SAMPLE:
        features = features[:: -(-len(features) // _WIDE_SAMPLE)]
    centred = features - features[0]
    centred -= centred.mean(axis=0)
    product = centred.T @ centred if features.shape[1] < len(features) else centred @ centred.T
    return float(np.sqrt(np.linalg.norm(product) / len(features))) or 1.0


def _or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)


@dataclass(frozen=True)
class ApplicabilityDomain:
    """A few balls around the training rows, twice as wide as they need be to hold them."""

    centres: Floats
    radius: float
    prior: Floats
    """(c,) the probabilities of a row about which nothing is known."""
    fade_from: float

    @classmethod
    def fit(cls, features: Floats, prior: Floats) -> Self:
        """Each new ball goes to the row farthest from the others, so outliers get their own."""
        norms = squared_norms(features)

        def squared_from(point: Floats) -> Floats:
            squared: Floats = squared_distances(point[None], features, norms)[0]
            return squared

        centres = [features[np.argsort(norms)[len(norms) // 2]]]
        nearest = squared_from(centres[0])
        # On a table of few distinct rows the balls would otherwise shrink to points.
        least = np.median(nearest) / 16 or nearest.max()
        for _ in range(min(_BALLS - 1, len(features) // _ROWS_PER_BALL)):
            centres.append(features[nearest.argmax()])
            nearest = np.minimum(nearest, squared_from(centres[-1]))
        radius = _MARGIN * float(np.sqrt(max(nearest.max(), least))) or 1.0
        return cls(np.array(centres, dtype=np.float64), radius, prior, _FADE_FROM)

    def radii(self, features: Floats) -> Floats:
        """(m,) from the nearest ball's centre. Above 1, a row is unfamiliar."""
        bounded = np.minimum(np.maximum(features, -_FARTHEST), _FARTHEST)
        radii: Floats = np.sqrt(squared_distances(bounded, self.centres).min(axis=1)) / self.radius
        return radii

    def fade(self, probabilities: Floats, radii: Floats) -> Floats:
        """Far outside the balls, the prior is all that is known."""
        if radii.max(initial=0) <= self.fade_from:
            return probabilities
        kept = (self.fade_from / np.maximum(radii, self.fade_from))[:, None] ** 2
        faded: Floats = kept * probabilities + (1 - kept) * self.prior
        return faded
