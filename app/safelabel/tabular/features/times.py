"""A time of day as a place on the clock, where 23:59 is next to midnight, and as a number."""

from dataclasses import dataclass

import numpy as np

from safelabel.tabular.features.protocol import Cells, Doubles, Encoded
from safelabel.tabular.schema import Column

_DAY = 86_400


@dataclass(frozen=True)
class TimeOfDay:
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
