"""Dates and times of day as features: a trend, and a place in each cycle that they go through."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from safelabel.features.cells import Cells, Doubles, Encoded, as_days
from safelabel.tables.schema import Column

_PERIODS = (1.0, 7.0, 365.2425)
MOST_DATE_FEATURES = 1 + 2 * len(_PERIODS)
_CYCLE_AMPLITUDE = 0.7
"""Each cycle then varies half as much as the trend."""

_DAY = 86_400


@dataclass(frozen=True)
class Date:
    """Its cycles are the day, the week and the year."""

    name: str
    median: float
    """In days since 1970."""
    spread: float
    ends: Doubles
    """The trend stops here, so that a placeholder such as 9999-12-31 is merely early or late."""
    periods: Doubles
    """In days, the cycles that the column goes through more than once."""
    amplitude: float

    @classmethod
    def fit(cls, name: str, cells: pa.ChunkedArray) -> Self:
        days = as_days(cells.drop_null())
        first, third = np.quantile(np.unique(days), [0.25, 0.75])
        ends = np.array([first, third]) + 2 * (third - first) * np.array([-1, 1])
        usual = days.clip(*ends)
        periods = [p for p in _PERIODS if np.ptp(usual) > 1.5 * p and np.ptp(days % p) > p / 20]
        spread = float(usual.std()) or 1.0
        return cls(
            name,
            float(np.median(days)),
            spread,
            ends,
            np.array(periods, np.float64),
            _CYCLE_AMPLITUDE,
        )

    @property
    def widths(self) -> list[tuple[Column, int]]:
        return [(Column(name=self.name, type="date"), 1 + 2 * len(self.periods))]

    def encode(self, cells: Cells) -> Encoded:
        days = cells.days(self.name)[:, None]
        angles = 2 * np.pi * (days % self.periods) / self.periods
        trend = (days.clip(*self.ends) - self.median) / self.spread
        cycles = self.amplitude * np.hstack([np.sin(angles), np.cos(angles)])
        return Encoded(np.nan_to_num(np.hstack([trend, cycles])))


@dataclass(frozen=True)
class TimeOfDay:
    """A place on the clock, where 23:59 is next to midnight, and a number."""

    name: str
    median: float

    @property
    def widths(self) -> list[tuple[Column, int]]:
        return [(Column(name=self.name, type="number"), 3)]

    def encode(self, cells: Cells) -> Encoded:
        days = cells.numbers((self.name,)) / _DAY
        circle = np.hstack([np.sin(2 * np.pi * days), np.cos(2 * np.pi * days)])
        # The number tells 25 hours from one, should the column turn out to hold durations.
        return Encoded(np.nan_to_num(np.hstack([2 * (days - self.median / _DAY), circle])))


def goes_round_the_clock(seconds: Doubles) -> bool:
    return bool(seconds.min() >= 0 and seconds.max() <= _DAY and np.ptp(seconds) > 0.75 * _DAY)
